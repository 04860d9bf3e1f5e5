// A lab for whole-program tests: a temporary working directory with a real daemon, real clients and separate uids.
// Each test program runs as `PROGRAM cpu|cuda [PATTERN]`. What these functions return lasts until the test ends.
#pragma once

#include "daemon/common.h"

#include <inttypes.h>
#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <stddef.h>
#include <string.h>
#include <sys/types.h>
#include <unistd.h>

#include <cmocka.h>

// ME is whoever runs the tests, and so an admin. The others need root, and have no accounts.
constexpr uid_t ME = (uid_t)-1;
enum { ALICE = 61001, BOB, CAROL, DAEMON_USER };

// Nothing in a test takes this many seconds unless it has hung.
constexpr int LAB_PATIENCE = 180;

extern const char *lab_backend;

#define LAB_TEST(test) cmocka_unit_test_setup_teardown(test, lab_open, lab_close)
int lab_open(void **state);
int lab_close(void **state);

// Gives the program's exit status: 77 if the back end is not there.
int lab_run(int argc, char **argv, const struct CMUnitTest *tests, size_t count);

void lab_need_root(void);
bool lab_has_gpu(void);

// A whole number from the environment, for runs that are longer than CI's.
unsigned lab_setting(const char *name, unsigned otherwise);

// Frees `value` when the test ends, or at lab_collect, and returns it.
void *lab_keep(void *value, GDestroyNotify destroy);
size_t lab_mark(void);
void lab_collect(size_t mark); // frees what was kept since lab_mark

const char *text(const char *format, ...) G_GNUC_PRINTF(1, 2);
const char *lab_program(const char *name); // the path of one of the project's programs
const char *lab_read(const char *path);    // "" if there is no such file
void lab_write(const char *path, const char *contents);
unsigned lab_count_files(const char *folder);
void lab_sleep(double seconds);

// A figure in kB from /proc/PID/status, such as VmRSS.
uint64_t process_memory(pid_t pid, const char *field);
bool process_is_gone(pid_t pid);

// AddressSanitizer holds on to freed memory, so under it any size passes.
#ifdef __SANITIZE_ADDRESS__
#define assert_memory_within(kilobytes, most) ((void)(kilobytes), (void)(most))
#else
#define assert_memory_within(kilobytes, most) assert_in_range((kilobytes), 1, (most))
#endif

// Polls until the condition holds.
#define AWAIT(condition)                                                                                               \
    for (double deadline = seconds_monotonic() + LAB_PATIENCE; !(condition);)                                          \
    lab_wait(deadline, #condition, __FILE__, __LINE__)
void lab_wait(double deadline, const char *condition, const char *file, int line);

#define assert_contains(whole, part) lab_contains((whole), (part), __FILE__, __LINE__)
void lab_contains(const char *whole, const char *part, const char *file, int line);

// The daemon listens at "socket", keeps its state in "state" and logs to "log".
// `settings` are lines of its configuration file, starting in [daemon].
void daemon_configure(const char *settings);
void daemon_start(const char *settings);
void daemon_launch(const char *command_line); // without waiting for it to answer
void daemon_start_again(void);
void daemon_stop(int signal_number); // it must end cleanly, unless the signal is SIGKILL
pid_t daemon_pid(void);
