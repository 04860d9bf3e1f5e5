// OPERATION_GAS_STEP on a GPU.
#pragma once

#include "kernels/cuda/launch.cuh"

bool cuda_gas_select(CudaDevice *device, const Model *model, GError **error);
bool cuda_gas_step(CudaDevice *device, System *system, const Order *order, GError **error);
