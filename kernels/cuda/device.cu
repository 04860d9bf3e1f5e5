// The CUDA back end: finding and opening a GPU, and its memory.
#include "kernels/cuda/launch.cuh"
#include "kernels/cuda/solvers.cuh"

static CudaDevice *cuda_of(Device *device) {
    return (CudaDevice *)device;
}

// Failures while giving things back can only be logged. After a fault they are expected, and the process is ending.
static void log_failure(cudaError_t result, const char *call) {
    g_autoptr(GError) error = nullptr;
    if (!cuda_check(result, call, &error))
        g_debug("%s", error->message);
}

static void cuda_close(Device *base) {
    CudaDevice *device = cuda_of(base);
    if (device->stream)
        log_failure(cudaStreamDestroy(device->stream), "cudaStreamDestroy");
    g_hash_table_unref(device->attributes);
    g_free(device);
}

static void *cuda_allocate(Device *, size_t bytes, GError **error) {
    void *memory = nullptr;
    return CUDA_CHECK(cudaMalloc(&memory, bytes), error) ? memory : nullptr;
}

static void cuda_release(Device *device, void *memory) {
    log_failure(cudaStreamSynchronize(cuda_of(device)->stream), "cudaStreamSynchronize");
    log_failure(cudaFree(memory), "cudaFree");
}

// From pageable memory, the call returns once the bytes have been staged.
template <cudaMemcpyKind direction>
static bool cuda_copy(Device *device, void *to, const void *from, size_t bytes, GError **error) {
    cudaStream_t stream = cuda_of(device)->stream;
    return (bytes == 0 || CUDA_CHECK(cudaMemcpyAsync(to, from, bytes, direction, stream), error)) &&
           (direction != cudaMemcpyDeviceToHost || CUDA_CHECK(cudaStreamSynchronize(stream), error));
}

static __global__ void fault_kernel(int *nowhere) {
    *nowhere = 1;
}

static void cuda_provoke_fault(Device *device) {
    if (cuda_launch(cuda_of(device), fault_kernel, {1, 1}, nullptr, (int *)sizeof(int)))
        log_failure(cudaStreamSynchronize(cuda_of(device)->stream), "cudaStreamSynchronize");
}

static const Backend cuda_backend = {
    .close = cuda_close,
    .allocate = cuda_allocate,
    .release = cuda_release,
    .upload = cuda_copy<cudaMemcpyHostToDevice>,
    .download = cuda_copy<cudaMemcpyDeviceToHost>,
    .copy = cuda_copy<cudaMemcpyDeviceToDevice>,
    .select = cuda_select,
    .run = cuda_run,
    .fleet_berths = cuda_fleet_berths,
    .run_fleet = cuda_run_fleet,
    .provoke_fault = cuda_provoke_fault,
    .team_direct_most = CUDA_TEAM_DIRECT_MOST,
    .window_fewest = 256,
    .solvers = {&cuda_direct},
    .tree = &cuda_tree,
};

// CUDA cannot tell a missing GPU from one that it fails to reach. One is ours to use if we have its device file, or if
// the kernel lists it and the driver's library is here; a container that was given no GPU has neither.
static bool gpu_is_present() {
    int driver = 0;
    g_autoptr(GDir) listed = g_dir_open("/proc/driver/nvidia/gpus", 0, nullptr);
    return g_file_test("/dev/nvidia0", G_FILE_TEST_EXISTS) ||
           (listed && g_dir_read_name(listed) && cudaDriverGetVersion(&driver) == cudaSuccess && driver > 0);
}

int cuda_count(GError **error) {
    int count = 0;
    cudaError_t result = cudaGetDeviceCount(&count);
    if (result == cudaSuccess)
        return count;
    bool hidden_on_purpose = result == cudaErrorNoDevice && g_getenv("CUDA_VISIBLE_DEVICES");
    if (hidden_on_purpose || !gpu_is_present())
        return 0;
    g_set_error(error, NBODY_ERROR, NBODY_ERROR_FAILED,
                "the GPU does not start (%s): check the NVIDIA driver with nvidia-smi, or use --backend cpu",
                cudaGetErrorString(result));
    return -1;
}

static bool start(CudaDevice *device, int index, GError **error) {
    int kilohertz = 0, fp64_ratio = 0;
    cudaDeviceProp *properties = &device->properties;
    if (!CUDA_CHECK(cudaSetDevice(index), error) || !CUDA_CHECK(cudaGetDeviceProperties(properties, index), error) ||
        !CUDA_CHECK(cudaDeviceGetAttribute(&kilohertz, cudaDevAttrClockRate, index), error) ||
        !CUDA_CHECK(cudaDeviceGetAttribute(&fp64_ratio, cudaDevAttrSingleToDoublePrecisionPerfRatio, index), error) ||
        !CUDA_CHECK(cudaStreamCreateWithFlags(&device->stream, cudaStreamNonBlocking), error))
        return false;
    int capability = 10 * properties->major + properties->minor;
    if (capability < 75 || !properties->cooperativeLaunch)
        return refuse(error, NBODY_ERROR_FAILED, "%s is too old: it takes compute capability 7.5, or --backend cpu",
                      properties->name);
    device->flops[0] = 1e3 * kilohertz * properties->multiProcessorCount * (capability <= 80 ? 64 : 128);
    device->flops[1] = device->flops[0] / MAX(fp64_ratio, 1);
    device->base.processors = (uint32_t)properties->multiProcessorCount;
    device->base.memory = properties->totalGlobalMem;
    g_strlcpy(device->base.name, properties->name, sizeof device->base.name);
    return true;
}

Device *cuda_open(int index, GError **error) {
    int count = cuda_count(error);
    if (count >= 0 && index >= count)
        g_set_error(error, NBODY_ERROR, NBODY_ERROR_FAILED, "there is no NVIDIA GPU %d here: use --backend cpu", index);
    if (index >= count)
        return nullptr;
    CudaDevice *device = g_new0(CudaDevice, 1);
    device->base.backend = &cuda_backend;
    device->attributes = g_hash_table_new_full(nullptr, nullptr, nullptr, g_free);
    if (start(device, index, error))
        return &device->base;
    cuda_close(&device->base);
    return nullptr;
}
