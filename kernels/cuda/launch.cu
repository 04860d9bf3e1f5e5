#include "kernels/cuda/launch.cuh"

bool cuda_check(cudaError_t result, const char *call, GError **error) {
    if (result == cudaSuccess)
        return true;
    (void)cudaGetLastError(); // so that a later check does not see it again
    return refuse(error, result == cudaErrorMemoryAllocation ? NBODY_ERROR_FAILED : NBODY_ERROR_DEVICE,
                  "CUDA: %s, in %.*s", cudaGetErrorString(result), (int)strcspn(call, "("), call);
}

static cudaFuncAttributes *attributes_of(CudaDevice *device, const void *kernel, GError **error) {
    auto *known = (cudaFuncAttributes *)g_hash_table_lookup(device->attributes, kernel);
    if (known)
        return known;
    cudaFuncAttributes attributes;
    if (!CUDA_CHECK(cudaFuncGetAttributes(&attributes, kernel), error))
        return nullptr;
    known = (cudaFuncAttributes *)g_memdup2(&attributes, sizeof attributes);
    g_hash_table_insert(device->attributes, (void *)kernel, known);
    return known;
}

static bool prepare(CudaDevice *device, const void *kernel, Launch shape, GError **error) {
    const cudaDeviceProp *limits = &device->properties;
    cudaFuncAttributes *attributes = attributes_of(device, kernel, error);
    if (!attributes)
        return false;
    size_t shared = attributes->sharedSizeBytes + shape.shared_bytes;
    if (shape.threads == 0 ||
        shape.threads > (uint32_t)MIN(attributes->maxThreadsPerBlock, limits->maxThreadsPerBlock) ||
        shape.blocks > (uint32_t)limits->maxGridSize[0] || shared > limits->sharedMemPerBlockOptin)
        return refuse(error, NBODY_ERROR_FAILED,
                      "%s cannot run %u blocks of %u threads with %zu bytes of shared memory", limits->name,
                      shape.blocks, shape.threads, shared);
    if (shape.shared_bytes <= (size_t)attributes->maxDynamicSharedSizeBytes)
        return true;
    attributes->maxDynamicSharedSizeBytes = (int)shape.shared_bytes;
    return CUDA_CHECK(
        cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, (int)shape.shared_bytes), error);
}

bool cuda_launch_packed(CudaDevice *device, const void *kernel, Launch shape, void **arguments, GError **error) {
    if (shape.blocks == 0)
        return true;
    if (!prepare(device, kernel, shape, error))
        return false;
    cudaLaunchAttribute options[] = {{cudaLaunchAttributeCooperative},
                                     {cudaLaunchAttributeProgrammaticStreamSerialization}};
    options[0].val.cooperative = shape.cooperative;
    options[1].val.programmaticStreamSerializationAllowed = 1;
    bool early = shape.early && attributes_of(device, kernel, error)->ptxVersion >= 90;
    cudaLaunchConfig_t config = {shape.blocks, shape.threads, shape.shared_bytes, device->stream, options, 1U + early};
    return CUDA_CHECK(cudaLaunchKernelExC(&config, kernel, arguments), error);
}

bool cuda_resident_blocks(CudaDevice *device, const void *kernel, Launch shape, uint32_t *blocks, GError **error) {
    int each = 0;
    if (!prepare(device, kernel, shape, error) ||
        !CUDA_CHECK(
            cudaOccupancyMaxActiveBlocksPerMultiprocessor(&each, kernel, (int)shape.threads, shape.shared_bytes),
            error))
        return false;
    *blocks = (uint32_t)(each * device->properties.multiProcessorCount);
    return true;
}

bool cuda_heartbeat(CudaDevice *device, const EngineHost *host, GError **error) {
    return CUDA_CHECK(cudaStreamSynchronize(device->stream), error) && engine_heartbeat(host, error);
}

uint32_t cuda_pieces(const CudaDevice *device, double operations, bool fp64) {
    const double seconds = 0.06;
    return 1 + (uint32_t)fmin(operations / (device->flops[fp64] * seconds), 1e9);
}
