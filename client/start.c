// As a static nbody starts, the C library writes to some thirty pages of its data to relocate it. Each write would be a
// page fault, so the linker sends the start here, where one call makes them all writable.
#include <stdint.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#pragma GCC visibility push(hidden)
extern char startup_data[] __asm__("__init_array_start");
extern char startup_data_end[]; // from cmake/startup.cmake

typedef int Start(void *main, int count, char **words, void *init, void *fini, void *loader_fini, void *stack_end);
Start start_library __asm__("__real___libc_start_main");
Start start_program __asm__("__wrap___libc_start_main");
#pragma GCC visibility pop

// There is no errno yet, nor a stack guard, so it cannot call madvise(). If Linux refuses, the faults do the work.
__attribute__((no_stack_protector)) int start_program(void *main, int count, char **words, void *init, void *fini,
                                                      void *loader_fini, void *stack_end) {
#if defined(__x86_64__) && defined(MADV_POPULATE_WRITE)
    uintptr_t first = (uintptr_t)startup_data & ~(uintptr_t)4095;
    long call = SYS_madvise;
    __asm__ volatile("syscall"
                     : "+a"(call)
                     : "D"(first), "S"((uintptr_t)startup_data_end - first), "d"((long)MADV_POPULATE_WRITE)
                     : "rcx", "r11", "memory");
#endif
    return start_library(main, count, words, init, fini, loader_fini, stack_end);
}
