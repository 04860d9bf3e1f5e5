// The CPU back end: plain memory, and operations run by OpenMP threads.
#include "kernels/cpu/device.h"

#include "kernels/step/operations.h"

#include <stdlib.h>

// Fewer do not repay the barriers.
constexpr int PARTICLES_PER_THREAD = 1024;
constexpr int GAS_PARTICLES_PER_THREAD = 64;

static void cpu_close(Device *device) {
    g_free(device);
}

static void *cpu_allocate(Device *, size_t bytes, GError **error) {
    void *memory = g_try_malloc(bytes);
    if (!memory)
        g_set_error(error, NBODY_ERROR, NBODY_ERROR_FAILED, "out of memory");
    return memory;
}

static void cpu_release(Device *, void *memory) {
    g_free(memory);
}

static bool cpu_copy(Device *, void *to, const void *from, size_t bytes, GError **) {
    if (bytes > 0)
        memcpy(to, from, bytes);
    return true;
}

static bool cpu_select(Device *device, const Model *model, GError **) {
    ((CpuDevice *)device)->model = model;
    return true;
}

static bool cpu_run(Device *device, Operation operation, System *system, const Order *order, GError **) {
    const CpuDevice *cpu = (const CpuDevice *)device;
    bool in_gas = operation == OPERATION_GAS_STEP;
    int threads =
        CLAMP((int)(order->most / (in_gas ? GAS_PARTICLES_PER_THREAD : PARTICLES_PER_THREAD)), 1, cpu->threads);
    if (order->sums_forces)
        threads = MAX(threads, cpu_direct_threads(cpu, order->most));
#pragma omp parallel num_threads(threads)
    if (in_gas)
        cpu_gas_step(team_of_threads(), cpu->model, system, order);
    else
        operation_run(operation, team_of_threads(), cpu->model, system, order);
    return true;
}

static void cpu_provoke_fault(Device *) {
    abort();
}

static const Backend cpu_backend = {
    .close = cpu_close,
    .allocate = cpu_allocate,
    .release = cpu_release,
    .upload = cpu_copy,
    .download = cpu_copy,
    .copy = cpu_copy,
    .select = cpu_select,
    .run = cpu_run,
    .fleet_berths = cpu_fleet_berths,
    .run_fleet = cpu_run_fleet,
    .provoke_fault = cpu_provoke_fault,
    .team_direct_most = 4096,
    .window_fewest = 2048,
    .solvers = {[SOLVER_DIRECT] = &cpu_direct},
    .tree = &cpu_tree,
};

Device *cpu_open(int threads, uint64_t memory) {
    CpuDevice *cpu = g_new0(CpuDevice, 1);
    cpu->threads = threads > 0 ? threads : omp_get_max_threads();
    cpu->base.backend = &cpu_backend;
    cpu->base.processors = (uint32_t)cpu->threads;
    cpu->base.memory = memory;
    g_snprintf(cpu->base.name, sizeof cpu->base.name, "CPU, %d thread%s", cpu->threads, cpu->threads == 1 ? "" : "s");
    return &cpu->base;
}
