// The direct sum as a solver: it packs the bodies, runs the pair loop, and reads the sums.
#include "kernels/cuda/gather.cuh"
#include "kernels/cuda/launch.cuh"
#include "kernels/cuda/solvers.cuh"
#include "kernels/cuda/symmetric.cuh"

enum : uint32_t { BLOCK_THREADS = 256, GATHER_TARGETS = 4 };

// A body's sum gets one term from each row before its own and from each share of that row, or two in fp64.
// Past this count the words could overflow, and the sum is gathered instead.
enum : uint32_t { SYMMETRIC_MOST = ACCUMULATOR_MOST_TERMS / 4 * ROW_TARGETS };

static_assert(3 * ACCUMULATOR_WORDS * sizeof(uint64_t) + sizeof(uint32_t) <= sizeof(Outcome), "the scratch is enough");
static_assert(sizeof(Point<float>) == sizeof(Field) && sizeof(Point<double>) == sizeof(Field), "points fit in fields");

struct DirectState {
    PairsControl *control;
    uint32_t serial, resident_warps;
};

template <typename Real> __global__ void pack_kernel(const Pairs pairs, const FieldOptions options) {
    const FieldTask task = *pairs.task;
    const uint32_t index = blockIdx.x * blockDim.x + threadIdx.x;
    bool scattered = false;
    if (index < task.count) {
        const Frame frame = frame_choose(task.bodies, task.count, &options);
        if (index == 0)
            pairs.control->frame = frame;
        const Body body = task.bodies[index];
        point_set((Point<Real> *)task.fields + index, frame_enter(&frame, body));
        scattered = body_gap(body, task.bodies[0]) > 0;
        for (uint32_t word = 0; word < (options.planar ? 2 : 3) * ACCUMULATOR_WORDS; word++)
            pairs.sums[(size_t)word * pairs.stride + index] = 0;
        pairs.spoiled[index] = 0;
    }
    if (__syncthreads_or(scattered) && threadIdx.x == 0)
        pairs.control->scattered = pairs.serial;
}

__global__ void read_kernel(const Pairs pairs, const FieldOptions options, uint32_t first) {
    const FieldTask task = *pairs.task;
    const uint32_t index = first + blockIdx.x * blockDim.x + threadIdx.x, lane = threadIdx.x % GROUP_LANES;
    Field field = {0, 0, 0, 0};
    bool held = true;
    if (index < task.count && pairs.control->scattered == pairs.serial) {
        const Frame frame = pairs.control->frame;
        const size_t axis = (size_t)ACCUMULATOR_WORDS * pairs.stride;
        const double strength = options.equal_strength ? task.bodies[0].strength * frame.per_strength : 1;
        field.x = strength * accumulator_read(pairs.sums + index, pairs.stride);
        field.y = strength * accumulator_read(pairs.sums + axis + index, pairs.stride);
        field.z = options.planar ? 0 : strength * accumulator_read(pairs.sums + 2 * axis + index, pairs.stride);
        held = !pairs.spoiled[index] && frame_holds(field, fabs(strength) * accumulator_weakest(options.precise));
        field = frame_leave(&frame, field);
    }
    for (uint32_t redo = __ballot_sync(ALL_LANES, !held); redo != 0; redo &= redo - 1) {
        const uint32_t owner = __ffs((int)redo) - 1;
        Field exact = field_exact(lane, task.bodies, task.count, index - lane + owner, options.softening);
        if (lane == owner)
            field = exact;
    }
    if (index < task.count)
        task.fields[index] = field;
}

template <typename Real>
__global__ void __launch_bounds__(BLOCK_THREADS)
    gather_kernel(const FieldTask *queued, const FieldOptions options, uint32_t first, uint32_t end) {
    const FieldTask task = *queued;
    if (task.count == 0)
        return;
    const Gather gather = {task.bodies,
                           task.fields,
                           task.count,
                           first,
                           count_min(end, task.count),
                           options.softening,
                           frame_choose(task.bodies, task.count, &options)};
    gather_fields<Real, GATHER_TARGETS, true>(team_of_grid(), gather);
}

static uint32_t blocks_for(uint32_t items, uint32_t per_block) {
    return (items + per_block - 1) / per_block;
}

// Queues `launch(first, end)` for pieces of a range, with a heartbeat between them.
template <typename Function>
static bool in_pieces(CudaDevice *device, const FieldRequest *request, uint64_t total, uint64_t pieces, uint64_t grain,
                      GError **error, Function launch) {
    const uint64_t size = ((total + pieces - 1) / pieces + grain - 1) / grain * grain;
    for (uint64_t first = 0; first < total; first += size)
        if ((first > 0 && !cuda_heartbeat(device, request->host, error)) || !launch(first, MIN(first + size, total)))
            return false;
    return true;
}

static bool gather_all(CudaDevice *device, const FieldRequest *request, GError **error) {
    const FieldOptions &options = request->options;
    const uint32_t per_block = BLOCK_THREADS / GROUP_LANES * GATHER_TARGETS;
    const uint32_t pieces = cuda_pieces(device, 25.0 * options.most * options.most, options.precise);
    return in_pieces(device, request, options.most, pieces, per_block, error, [&](uint32_t first, uint32_t end) {
        Launch shape = {blocks_for(end - first, per_block), BLOCK_THREADS, BLOCK_THREADS * GATHER_SHARED_PER_THREAD};
        return cuda_launch(device, options.precise ? gather_kernel<double> : gather_kernel<float>, shape, error,
                           request->task, options, first, end);
    });
}

using PairsKernel = void (*)(Pairs, uint64_t);

static const PairsKernel pairs_kernels[2][2][2] = {
    // by precise, planar, equal_strength
    {{pairs_kernel<float, false, false>, pairs_kernel<float, false, true>},
     {pairs_kernel<float, true, false>, pairs_kernel<float, true, true>}},
    {{pairs_kernel<double, false, false>, pairs_kernel<double, false, true>},
     {pairs_kernel<double, true, false>, pairs_kernel<double, true, true>}},
};

static bool state_create(CudaDevice *device, PairsKernel kernel, void **slot, GError **error) {
    uint32_t blocks = 0;
    if (!cuda_resident_blocks(device, (const void *)kernel, {0, PAIRS_WARPS * GROUP_LANES}, &blocks, error))
        return false;
    auto *control = (PairsControl *)device->base.backend->allocate(&device->base, sizeof(PairsControl), error);
    if (!control)
        return false;
    const DirectState state = {control, 0, blocks * PAIRS_WARPS};
    *slot = g_memdup2(&state, sizeof state);
    return CUDA_CHECK(cudaMemsetAsync(control, 0, sizeof *control, device->stream), error);
}

static bool direct_evaluate(Device *base, void **slot, const FieldRequest *request, GError **error) {
    auto *device = (CudaDevice *)base;
    const FieldOptions &options = request->options;
    if (options.potentials || options.most > SYMMETRIC_MOST)
        return gather_all(device, request, error);
    const PairsKernel kernel = pairs_kernels[options.precise][options.planar][options.equal_strength];
    if (!*slot && !state_create(device, kernel, slot, error))
        return false;
    auto *state = (DirectState *)*slot;
    auto *sums = (unsigned long long *)request->scratch;
    // Keeping a warp's words on whole sectors takes a little more than the sums' share of the scratch.
    const uint32_t stride = blocks_for(options.most, 4) * 4;
    const Pairs pairs = {
        request->task,   state->control,       sums, (uint32_t *)(sums + 3ull * ACCUMULATOR_WORDS * stride), stride,
        ++state->serial, state->resident_warps};

    const double operations = 10.0 * options.most * options.most;
    const uint32_t pieces = cuda_pieces(device, operations, options.precise);
    const uint64_t blocks = triangle_of(options.most, state->resident_warps).shares / PAIRS_WARPS;
    return cuda_launch(device, options.precise ? pack_kernel<double> : pack_kernel<float>,
                       {blocks_for(options.most, BLOCK_THREADS), BLOCK_THREADS}, error, pairs, options) &&
           in_pieces(device, request, blocks, pieces, 1, error,
                     [&](uint64_t first, uint64_t end) {
                         return cuda_launch(device, kernel, {(uint32_t)(end - first), PAIRS_WARPS * GROUP_LANES}, error,
                                            pairs, first);
                     }) &&
           // Reading is quick unless many sums have to be done again, which costs several times the pair loop.
           in_pieces(device, request, options.most, pieces > 1 ? 8ull * pieces : 1, BLOCK_THREADS, error,
                     [&](uint32_t first, uint32_t end) {
                         return cuda_launch(device, read_kernel,
                                            {blocks_for(end - first, BLOCK_THREADS), BLOCK_THREADS}, error, pairs,
                                            options, first);
                     });
}

static void direct_free(Device *device, void *state) {
    device->backend->release(device, ((DirectState *)state)->control);
    g_free(state);
}

const Solver cuda_direct = {direct_evaluate, direct_free};
