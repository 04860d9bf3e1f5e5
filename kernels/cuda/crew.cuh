// A fleet that is run by crews.
#pragma once

#include "kernels/cuda/launch.cuh"

bool cuda_run_crews(CudaDevice *device, const Model *model, const Fleet *fleet, GError **error);
