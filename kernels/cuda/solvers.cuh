// The parts of the CUDA back end that have files of their own.
#pragma once

#include "kernels/backend.h"

constexpr uint32_t CUDA_TEAM_DIRECT_MOST = 6144;

extern const Solver cuda_direct;
extern const TreeBackend cuda_tree;

bool cuda_select(Device *device, const Model *model, GError **error);
bool cuda_run(Device *device, Operation operation, System *system, const Order *order, GError **error);
uint32_t cuda_fleet_berths(const Device *device, const Model *model, uint64_t count);
bool cuda_run_fleet(Device *device, const Model *model, const Fleet *fleet, GError **error);
