// The CPU as a device.
#pragma once

#include "kernels/backend.h"
#include "kernels/step/team.h"

#include <omp.h>

typedef struct {
    Device base;
    int threads;
    const Model *model;
} CpuDevice;

// Inside a parallel region.
static inline Team team_of_threads(void) {
    Team team = {(uint32_t)omp_get_thread_num(), (uint32_t)omp_get_num_threads(), 0};
    return team;
}

void cpu_gas_step(Team team, const Model *model, System *system, const Order *order);
uint32_t cpu_fleet_berths(const Device *device, const Model *model, uint64_t count);
bool cpu_run_fleet(Device *device, const Model *model, const Fleet *fleet, GError **error);

extern const Solver cpu_direct;
extern const TreeBackend cpu_tree;

// The threads that a direct sum over this many bodies can keep busy.
int cpu_direct_threads(const CpuDevice *device, uint32_t count);
