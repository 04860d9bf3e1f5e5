// The tree solver on a GPU: the order of its passes, and the sums of its self-check.
#include "kernels/cuda/solvers.cuh"
#include "kernels/cuda/tree/passes.cuh"

constexpr int SAMPLE_THREADS = 128;
constexpr int SAMPLE_SLICES = 128;

// Each sampled body's sum over a slice of all the bodies.
struct SampleSlices {
    Field sums[SAMPLE_SLICES][SAMPLE_BODIES];
};

static bool spare_bytes(uint32_t most, size_t *bytes, GError **error) {
    if (!cuda_tree_shape_bytes(most, bytes, error))
        return false;
    *bytes = MAX(*bytes, sizeof(SampleSlices));
    return true;
}

static bool evaluate(Device *base, Tree tree, const FieldRequest *request, GError **error) {
    const double operations_per_body = 4e4; // in the passes over the leaves, at the default tolerance
    CudaDevice *device = (CudaDevice *)base;
    uint32_t most = request->options.most;
    uint32_t pieces = cuda_pieces(device, operations_per_body * tree.accuracy.cost * most, false);
    if (!cuda_tree_shape(device, &tree, most, error))
        return false;
    for (uint32_t layer = tree_start_layer(tree_top_layer(most)) + 1; layer-- > 0;)
        for (Part part = part_first(layer, MAX(pieces, tree.parts)); part.count > part.index; part.index++)
            if ((pieces > 1 && !cuda_heartbeat(device, request->host, error)) ||
                !cuda_tree_lists(device, &tree, part, error) ||
                !cuda_tree_far(device, &tree, part, &request->options, error) ||
                (layer == 0 && !cuda_tree_near(device, &tree, part, &request->options, error)))
                return false;
    for (uint32_t piece = 0; piece < pieces && doubtful_wait(MAX(pieces, tree.parts)); piece++)
        if ((pieces > 1 && !cuda_heartbeat(device, request->host, error)) ||
            !cuda_tree_alone(device, &tree, piece, pieces, &request->options, error))
            return false;
    return true;
}

// Adds the bodies from `first` up to `end`, a tile to each slice in turn.
static __global__ void __launch_bounds__(SAMPLE_THREADS)
    slices_kernel(SampleRequest request, uint32_t first, uint32_t end, SampleSlices *slices) {
    __shared__ Body tile[SAMPLE_THREADS];
    uint32_t slice = blockIdx.x % SAMPLE_SLICES, item = blockIdx.x / SAMPLE_SLICES * SAMPLE_THREADS + threadIdx.x;
    uint32_t index = sample_index(&request, item);
    const Body *bodies = request.task->bodies;
    Body body = bodies[index];
    Field sum = first > 0 ? slices->sums[slice][item] : Field{0, 0, 0, 0};
    for (uint32_t base = first + slice * SAMPLE_THREADS; base < end; base += SAMPLE_SLICES * SAMPLE_THREADS) {
        uint32_t count = min(end - base, SAMPLE_THREADS);
        __syncthreads();
        tile[threadIdx.x] = bodies[base + min(threadIdx.x, count - 1)];
        __syncthreads();
#pragma unroll 4
        for (uint32_t other = 0; other < count; other++)
            pair_add_fp64(body.x - tile[other].x, body.y - tile[other].y, body.z - tile[other].z,
                          base + other == index ? 0 : tile[other].strength, request.softening * request.softening,
                          &sum.x, &sum.y, &sum.z, &sum.potential);
    }
    slices->sums[slice][item] = sum;
}

static __global__ void sample_kernel(SampleRequest request, const SampleSlices *slices) {
    uint32_t item = blockIdx.x * blockDim.x + threadIdx.x;
    Field exact = {0, 0, 0, 0};
    for (int slice = 0; slice < SAMPLE_SLICES; slice++)
        exact = field_sum(exact, slices->sums[slice][item]);
    request.sample->exact[item] = exact;
    request.sample->found[item] = request.task->fields[sample_index(&request, item)];
}

static bool sample(Device *base, const Tree *tree, const SampleRequest *request, const EngineHost *host,
                   GError **error) {
    const double operations_per_pair = 25;
    const uint32_t blocks = SAMPLE_BODIES / SAMPLE_THREADS;
    CudaDevice *device = (CudaDevice *)base;
    auto *slices = (SampleSlices *)tree->spare;
    uint32_t parts = cuda_pieces(device, operations_per_pair * SAMPLE_BODIES * request->count, true);
    for (uint32_t first = 0, each = request->count / parts + 1; first < request->count; first += each)
        if ((parts > 1 && !cuda_heartbeat(device, host, error)) ||
            !cuda_launch(device, slices_kernel, {blocks * SAMPLE_SLICES, SAMPLE_THREADS}, error, *request, first,
                         MIN(first + each, request->count), slices))
            return false;
    return cuda_launch(device, sample_kernel, {blocks, SAMPLE_THREADS}, error, *request, slices);
}

const TreeBackend cuda_tree = {
    .spare_bytes = spare_bytes,
    .evaluate = evaluate,
    .sample = sample,
    .even_count = 26000,
};
