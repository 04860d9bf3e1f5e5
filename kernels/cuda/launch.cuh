// A GPU, the check of a CUDA call's result, and the one way to launch a kernel.
#pragma once

#include "kernels/backend.h"

#include <cuda_runtime.h>

struct CudaDevice {
    Device base;
    cudaDeviceProp properties;
    cudaStream_t stream;    // all work goes through it
    double flops[2];        // multiply-adds a second, in fp32 and in fp64
    GHashTable *attributes; // of cudaFuncAttributes, by kernel
};

// Lack of memory is NBODY_ERROR_FAILED. Any other failure is NBODY_ERROR_DEVICE.
bool cuda_check(cudaError_t result, const char *call, GError **error);
#define CUDA_CHECK(call, error) cuda_check((call), #call, (error))

struct Launch {
    uint32_t blocks; // 0 launches nothing
    uint32_t threads;
    size_t shared_bytes; // dynamic
    bool cooperative;    // the grid will synchronise
    bool early;          // the kernel starts with cuda_await_earlier, so it may start before the last one has ended
};

// Waits until the kernels that were queued earlier have ended.
static __device__ __forceinline__ void cuda_await_earlier() {
#if __CUDA_ARCH__ >= 900
    cudaGridDependencySynchronize();
#endif
}

// Checks the shape against the device's limits and the kernel's own, and queues the kernel.
bool cuda_launch_packed(CudaDevice *device, const void *kernel, Launch shape, void **arguments, GError **error);

template <typename Type> struct Exactly {
    using Is = Type;
};

template <typename... Parameters>
bool cuda_launch(CudaDevice *device, void (*kernel)(Parameters...), Launch shape, GError **error,
                 typename Exactly<Parameters>::Is... arguments) {
    void *pointers[] = {(void *)&arguments..., nullptr};
    return cuda_launch_packed(device, (const void *)kernel, shape, pointers, error);
}

// How many blocks of a kernel the device holds at once.
bool cuda_resident_blocks(CudaDevice *device, const void *kernel, Launch shape, uint32_t *blocks, GError **error);

// Waits for what is queued, and then gives the host its heartbeat.
bool cuda_heartbeat(CudaDevice *device, const EngineHost *host, GError **error);

// Into how many launches to cut work of this many multiply-adds, so that each is well under a tenth of a second.
uint32_t cuda_pieces(const CudaDevice *device, double operations, bool fp64);
