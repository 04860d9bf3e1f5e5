// The parts of the CUDA back end that have files of their own.
#pragma once

#include "kernels/backend.h"

// Warps that run replicas of their own; a step's registers allow no more.
enum : uint32_t { CUDA_BERTHS_PER_MULTIPROCESSOR = 16 };

enum : uint32_t { CUDA_TEAM_DIRECT_MOST = 6144 };

extern const Solver cuda_direct;
extern const TreeBackend cuda_tree;

bool cuda_select(Device *device, const Model *model, GError **error);
bool cuda_run(Device *device, Operation operation, System *system, const Order *order, GError **error);
bool cuda_run_fleet(Device *device, const Model *model, const Fleet *fleet, GError **error);
