// The parts of the CUDA back end that have files of their own.
#pragma once

#include "kernels/backend.h"

extern const Solver cuda_direct;
extern const TreeBackend cuda_tree;

bool cuda_select(Device *device, const Model *model, GError **error);
bool cuda_run(Device *device, Operation operation, System *system, const Order *order, GError **error);
