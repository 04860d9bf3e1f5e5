// The direct sum as a solver: it sorts and packs the bodies, runs the pair loop, and reads the sums.
#include "kernels/cuda/gather.cuh"
#include "kernels/cuda/hilbert.cuh"
#include "kernels/cuda/launch.cuh"
#include "kernels/cuda/solvers.cuh"
#include "kernels/cuda/sorted.cuh"
#include "kernels/cuda/symmetric.cuh"

#include <cub/device/device_radix_sort.cuh>

constexpr uint32_t BLOCK_THREADS = 256;
constexpr uint32_t GATHER_TARGETS = 4;

// A body's sum gets one term from each row before its own and from each share of that row, or two in fp64.
// Past this count the words could overflow, and the sum is gathered instead.
constexpr uint32_t SYMMETRIC_MOST = ACCUMULATOR_MOST_TERMS / 4 * ROW_BODIES;

// From this count, sorting the bodies pays.
constexpr uint32_t SORTED_FEWEST = 28672;

static_assert(3 * ACCUMULATOR_WORDS * sizeof(uint64_t) + 2 * sizeof(uint32_t) < sizeof(Outcome),
              "the scratch is enough");
static_assert(sizeof(Point<float>) == sizeof(Field) && sizeof(Point<double>) == sizeof(Field), "points fit in fields");

struct DirectState {
    PairsControl *control;
    uint32_t serial, resident_warps;
};

// Targets come first. Past the count, keys are the greatest there is. The sort is stable, so those stay at the end.
__global__ void key_kernel(const FieldTask *queued, const FieldOptions options, uint32_t *keys, uint32_t *indexes) {
    cuda_await_earlier();
    const FieldTask task = *queued;
    const uint32_t index = blockIdx.x * blockDim.x + threadIdx.x;
    const uint32_t key = task.count > 0 ? hilbert_key(task, options, count_min(index, task.count - 1)) : 0;
    if (index < options.most) {
        keys[index] = index >= task.count   ? UINT32_MAX
                      : options.stride == 1 ? key
                                            : key >> 1 | (index % options.stride > 0) << (HILBERT_KEY_BITS - 1);
        indexes[index] = index;
    }
}

TEAM_FUNCTION uint32_t body_of_point(const Pairs &pairs, uint32_t count, uint32_t point) {
    return count >= pairs.sorted_fewest ? pairs.order[point]
                                        : body_of_rank(point, count / pairs.bodies_each, pairs.bodies_each);
}

template <typename Real> __global__ void pack_kernel(const Pairs pairs, const FieldOptions options) {
    cuda_await_earlier();
    const FieldTask task = *pairs.task;
    const uint32_t index = blockIdx.x * blockDim.x + threadIdx.x;
    if (blockIdx.x * blockDim.x >= task.count)
        return;
    const Body body = task.bodies[body_of_point(pairs, task.count, count_min(index, task.count - 1))];
    const bool scattered = body_gap(body, task.bodies[0]) > 0;
    const Frame frame = frame_centered(task, options);
    if (index < task.count) {
        if (index == 0)
            pairs.control->frame = frame;
        point_set((Point<Real> *)task.fields + index, frame_enter(&frame, body));
        for (uint32_t word = 0; word < (options.planar ? 2 : 3) * ACCUMULATOR_WORDS; word++)
            pairs.sums[(size_t)word * pairs.stride + index] = 0;
        pairs.spoiled[index] = 0;
    }
    if (__syncthreads_or(scattered) && threadIdx.x == 0)
        pairs.control->scattered = pairs.serial;
}

__global__ void read_kernel(const Pairs pairs, const FieldOptions options, uint32_t first) {
    cuda_await_earlier();
    const FieldTask task = *pairs.task;
    const uint32_t index = first + blockIdx.x * blockDim.x + threadIdx.x;
    const bool is_target = index < task.count / options.stride;
    const uint32_t body = is_target ? body_of_point(pairs, task.count, index) : 0;
    Field field = {0, 0, 0, 0};
    bool held = true;
    if (is_target && pairs.control->scattered == pairs.serial) {
        const Frame frame = pairs.control->frame;
        const size_t axis = (size_t)ACCUMULATOR_WORDS * pairs.stride;
        const bool left_out = options.equal_strength && task.count < pairs.sorted_fewest;
        const double strength = (options.precise ? PAIRS_UNIT<double> : PAIRS_UNIT<float>)*(
            left_out ? task.bodies[0].strength * frame.per_strength : 1);
        field.x = strength * accumulator_read(pairs.sums + index, pairs.stride);
        field.y = strength * accumulator_read(pairs.sums + axis + index, pairs.stride);
        field.z = options.planar ? 0 : strength * accumulator_read(pairs.sums + 2 * axis + index, pairs.stride);
        held = !pairs.spoiled[index] &&
               frame_holds(&frame, options.precise, frame_enter_roughly(&frame, task.bodies[body]), field,
                           fabs(strength) * accumulator_weakest(options.precise));
        field = frame_leave(&frame, field);
    }
    gather_redo(task.bodies, task.count, options.softening, held, body, &field);
    if (is_target)
        task.fields[body] = field;
}

template <typename Real>
__global__ void __launch_bounds__(BLOCK_THREADS, sizeof(Real) == sizeof(float) ? 2 : 1)
    gather_kernel(const FieldTask *queued, const FieldOptions options, uint32_t first, uint32_t end) {
    const FieldTask task = *queued;
    if (task.count == 0)
        return;
    Gather gather = gather_of(task.bodies, task.fields + (size_t)first * options.stride, task.count, &options);
    gather.first = first;
    gather.end = count_min(end, gather.end);
    gather_fields<Real, GATHER_TARGETS, true>(team_of_grid(), gather);
}

// A thread for each item.
static Launch launch_for(uint32_t items) {
    return {divide_up(items, BLOCK_THREADS), BLOCK_THREADS, 0, false, true};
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
    const uint32_t per_block = BLOCK_THREADS / GROUP_LANES * GATHER_TARGETS, targets = options.most / options.stride;
    const uint32_t pieces = cuda_pieces(device, 25.0 * targets * options.most, options.precise);
    return in_pieces(device, request, targets, pieces, per_block, error, [&](uint32_t first, uint32_t end) {
        Launch shape = {divide_up(end - first, per_block), BLOCK_THREADS, BLOCK_THREADS * GATHER_SHARED_PER_THREAD};
        return cuda_launch(device, options.precise ? gather_kernel<double> : gather_kernel<float>, shape, error,
                           request->task, options, first, end);
    });
}

using PairsKernel = void (*)(Pairs, uint64_t);

static const PairsKernel symmetric_kernels[2][2][2] = {
    // by precise, planar, equal_strength
    {{symmetric_kernel<float, false, false>, symmetric_kernel<float, false, true>},
     {symmetric_kernel<float, true, false>, symmetric_kernel<float, true, true>}},
    {{symmetric_kernel<double, false, false>, symmetric_kernel<double, false, true>},
     {symmetric_kernel<double, true, false>, symmetric_kernel<double, true, true>}},
};

static bool state_create(CudaDevice *device, PairsKernel kernel, void **slot, GError **error) {
    uint32_t blocks = 0;
    if (!cuda_resident_blocks(device, (const void *)kernel, {0, PAIRS_THREADS}, &blocks, error))
        return false;
    auto *control = (PairsControl *)device->base.backend->allocate(&device->base, sizeof(PairsControl), error);
    if (!control)
        return false;
    const DirectState state = {control, 0, blocks * PAIRS_WARPS};
    *slot = g_memdup2(&state, sizeof state);
    return CUDA_CHECK(cudaMemsetAsync(control, 0, sizeof *control, device->stream), error);
}

// The sort works in the room of the sums, which are not yet in use.
static bool sort_bodies(CudaDevice *device, const Pairs &pairs, const FieldOptions &options, GError **error) {
    uint32_t *keys = (uint32_t *)pairs.sums, *sorted_keys = keys + pairs.stride, *indexes = sorted_keys + pairs.stride;
    void *work = indexes + pairs.stride;
    size_t work_bytes = (char *)pairs.spoiled - (char *)work;
    return cuda_launch(device, key_kernel, launch_for(options.most), error, pairs.task, options, keys, indexes) &&
           CUDA_CHECK(cub::DeviceRadixSort::SortPairs(work, work_bytes, keys, sorted_keys, indexes, pairs.order,
                                                      options.most, 0, HILBERT_KEY_BITS, device->stream),
                      error);
}

static bool direct_evaluate(Device *base, void **slot, const FieldRequest *request, GError **error) {
    auto *device = (CudaDevice *)base;
    const FieldOptions &options = request->options;
    if (options.potentials || options.most > SYMMETRIC_MOST)
        return gather_all(device, request, error);
    const PairsKernel kernel = symmetric_kernels[options.precise][options.planar][options.equal_strength];
    if (!*slot && !state_create(device, kernel, slot, error))
        return false;
    auto *state = (DirectState *)*slot;
    auto *sums = (unsigned long long *)request->scratch;
    // Keeping a warp's words on whole sectors takes a little more than the sums' share of the scratch.
    const uint32_t stride = divide_up(options.most, 4) * 4;
    auto *spoiled = (uint32_t *)(sums + 3ull * ACCUMULATOR_WORDS * stride);
    const uint32_t sorted_fewest = options.precise ? UINT32_MAX : SORTED_FEWEST;
    const Pairs pairs = {request->task, state->control, sums,   spoiled,         spoiled + stride,
                         sorted_fewest, options.stride, stride, ++state->serial, state->resident_warps};

    // The count is known on the device alone, so where either kernel might serve it both are queued, and one returns.
    const bool sorts = options.most >= sorted_fewest;
    const Triangle triangle = triangle_of(MIN(options.most, sorted_fewest - 1), options.stride, state->resident_warps);
    const Ring ring = ring_of(options.most / options.stride);
    const uint32_t pieces = cuda_pieces(device, 10.0 * options.most * options.most, options.precise);
    const auto run_pairs = [&](PairsKernel which, uint64_t blocks, uint32_t launches) {
        return in_pieces(device, request, blocks, launches, 1, error, [&](uint64_t first, uint64_t end) {
            return cuda_launch(device, which, {(uint32_t)(end - first), PAIRS_THREADS, 0, false, true}, error, pairs,
                               first);
        });
    };
    return (!sorts || sort_bodies(device, pairs, options, error)) &&
           cuda_launch(device, options.precise ? pack_kernel<double> : pack_kernel<float>, launch_for(options.most),
                       error, pairs, options) &&
           run_pairs(kernel, triangle.shares / PAIRS_WARPS, sorts ? 1 : pieces) &&
           (!sorts ||
            run_pairs(options.planar ? sorted_kernel<true> : sorted_kernel<false>, ring.rows * ring.parts, pieces)) &&
           // Reading is quick unless many sums have to be done again, which costs several times the pair loop.
           in_pieces(device, request, options.most / options.stride, pieces > 1 ? 8ull * pieces : 1, BLOCK_THREADS,
                     error, [&](uint32_t first, uint32_t end) {
                         return cuda_launch(device, read_kernel, launch_for(end - first), error, pairs, options, first);
                     });
}

static void direct_free(Device *device, void *state) {
    device->backend->release(device, ((DirectState *)state)->control);
    g_free(state);
}

const Solver cuda_direct = {direct_evaluate, direct_free};
