// Finding and opening devices.
#include "kernels/backend.h"

#include <unistd.h>

#ifndef NBODY_HAVE_CUDA
int cuda_count(GError **) {
    return 0;
}

Device *cuda_open([[maybe_unused]] int index, GError **error) {
    g_set_error(error, NBODY_ERROR, NBODY_ERROR_FAILED,
                "this build has no CUDA back end: install the CUDA toolkit and build again, or use --backend cpu");
    return nullptr;
}
#endif

int device_count_gpus(GError **error) {
    return cuda_count(error);
}

Device *device_open(BackendKind kind, int index, int threads, uint64_t host_limit, GError **error) {
    uint64_t memory = MIN((uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE), host_limit);
    Device *device = kind == BACKEND_CUDA ? cuda_open(index, error) : cpu_open(threads, memory);
    if (device)
        device->host_room = memory / 2;
    return device;
}

void device_close(Device *device) {
    if (device)
        device->backend->close(device);
}

const char *device_name(const Device *device) {
    return device->name;
}

uint64_t device_memory(const Device *device) {
    return device->memory;
}

void device_provoke_fault(Device *device) {
    device->backend->provoke_fault(device);
}
