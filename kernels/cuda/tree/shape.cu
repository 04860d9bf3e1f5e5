// Builds the tree. The count is known only on the device, so the sort takes `most` keys, padded with the greatest.
#include "kernels/tree/shape.h"

#include "kernels/cuda/tree/passes.cuh"
#include "kernels/tree/summary.h"

#include <cub/block/block_reduce.cuh>
#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_scan.cuh>
#include <thrust/iterator/transform_iterator.h>

constexpr int THREADS = 256;
constexpr int BOUNDS_BLOCKS = 512;
constexpr int SUMMARY_THREADS = WARP;
constexpr int SUMMARY_CELLS = SUMMARY_THREADS / CELL_LANES;

static __device__ uint32_t thread_index() {
    return blockIdx.x * blockDim.x + threadIdx.x;
}

struct MergeBounds {
    __device__ Bounds operator()(Bounds a, Bounds b) const {
        return bounds_merge(a, b);
    }
};

static __device__ Bounds block_bounds(Bounds mine) {
    using Reduce = cub::BlockReduce<Bounds, THREADS>;
    __shared__ Reduce::TempStorage storage;
    return Reduce(storage).Reduce(mine, MergeBounds());
}

static __global__ void __launch_bounds__(THREADS) bounds_kernel(const FieldTask *task, Bounds *parts) {
    cuda_await_earlier();
    if (task->count == 0)
        return;
    Bounds bounds = bounds_of(task->bodies[0]);
#pragma unroll 4
    for (uint32_t index = thread_index(); index < task->count; index += gridDim.x * THREADS)
        bounds = bounds_merge(bounds, bounds_of(task->bodies[index]));
    bounds = block_bounds(bounds);
    if (threadIdx.x == 0)
        parts[blockIdx.x] = bounds;
}

static __global__ void __launch_bounds__(THREADS)
    begin_kernel(const __grid_constant__ Tree tree, const Bounds *parts, uint32_t part_count) {
    cuda_await_earlier();
    // After a failure, the rest of the state has to last until the host has read it.
    if (tree.task->count == 0 || tree.task->failure) {
        tree.state->count = 0;
        return;
    }
    Bounds bounds = parts[0];
    for (uint32_t part = threadIdx.x; part < part_count; part += THREADS)
        bounds = bounds_merge(bounds, parts[part]);
    bounds = block_bounds(bounds);
    if (threadIdx.x == 0)
        tree_begin(&tree, bounds, tree.task->count);
}

static __global__ void keys_kernel(const __grid_constant__ Tree tree, uint32_t most, uint32_t word, bool unsorted,
                                   uint64_t *keys) {
    cuda_await_earlier();
    uint32_t place = thread_index();
    if (place >= most)
        return;
    uint32_t index = unsorted ? place : tree.sorted[place];
    if (unsorted)
        tree.sorted[place] = place;
    keys[place] = place < tree.state->count ? tree_key(&tree, index, word) : UINT64_MAX;
}

static __global__ void marks_kernel(const __grid_constant__ Tree tree, uint32_t layers) {
    cuda_await_earlier();
    uint32_t word = thread_index() / WARP, height = tree_height(&tree, thread_index());
    for (uint32_t layer = 0; layer < layers; layer++) {
        uint32_t marks = __ballot_sync(ALL_LANES, height > layer);
        if (threadIdx.x % WARP == 0 && word < tree.mark_words)
            tree.marks[(size_t)layer * tree.mark_words + word] = marks;
    }
    if (thread_index() == 0)
        tree.marks[(size_t)layers * tree.mark_words] = 0; // the scan reads it for the total
}

static __global__ void link_kernel(const __grid_constant__ Tree tree) {
    cuda_await_earlier();
    tree_link(&tree, thread_index());
}

static __global__ void __launch_bounds__(SUMMARY_THREADS)
    summary_kernel(const __grid_constant__ Tree tree, uint32_t layer) {
    cuda_await_earlier();
    if (!tree_stands(&tree) || layer > tree.state->top)
        return;
    uint32_t end = tree_layer_end(&tree, layer), lane = threadIdx.x % CELL_LANES;
    for (uint32_t first = tree_layer_first(&tree, layer) + blockIdx.x * SUMMARY_CELLS; first < end;
         first += gridDim.x * SUMMARY_CELLS) {
        uint32_t index = first + threadIdx.x / CELL_LANES;
        tree_summarise(&tree, layer, min(index, end - 1), lane, index < end && lane == 0);
    }
}

// With no work space, these two only say how much they need.
static cudaError_t sort_keys(Tree *tree, uint32_t most, size_t *bytes, cudaStream_t stream) {
    cub::DoubleBuffer<uint64_t> keys(tree->keys[0], tree->keys[1]);
    cub::DoubleBuffer<uint32_t> indices(tree->sorted, tree->sorting);
    cudaError_t result = cub::DeviceRadixSort::SortPairs(tree->spare, *bytes, keys, indices, most,
                                                         (int)tree_unsorted_bits(tree), KEY_WORD_BITS, stream);
    tree->keys[0] = keys.Current();
    tree->keys[1] = keys.Alternate();
    tree->sorted = indices.Current();
    tree->sorting = indices.Alternate();
    return result;
}

struct CountBits {
    __device__ uint32_t operator()(uint32_t word) const {
        return __popc(word);
    }
};

static cudaError_t rank_marks(const Tree *tree, uint32_t most, size_t *bytes, cudaStream_t stream) {
    return cub::DeviceScan::ExclusiveSum(tree->spare, *bytes, thrust::make_transform_iterator(tree->marks, CountBits()),
                                         tree->ranks, (uint32_t)tree_rank_count(most), stream);
}

bool cuda_tree_shape_bytes(uint32_t most, size_t *bytes, GError **error) {
    Tree tree = {};
    tree.key_bits = KEY_BITS;
    size_t for_sort = 0, for_ranks = 0;
    if (!CUDA_CHECK(sort_keys(&tree, most, &for_sort, nullptr), error) ||
        !CUDA_CHECK(rank_marks(&tree, most, &for_ranks, nullptr), error))
        return false;
    *bytes = MAX(BOUNDS_BLOCKS * sizeof(Bounds), MAX(for_sort, for_ranks));
    return true;
}

static bool sort_bodies(CudaDevice *device, Tree *tree, uint32_t most, Launch each_body, GError **error) {
    uint32_t words = tree_key_words(tree);
    for (uint32_t word = words; word-- > 0;) {
        size_t bytes = tree->room.spare_bytes;
        if (!cuda_launch(device, keys_kernel, each_body, error, *tree, most, word, word + 1 == words, tree->keys[0]) ||
            !CUDA_CHECK(sort_keys(tree, most, &bytes, device->stream), error))
            return false;
    }
    for (uint32_t word = 1; word < words; word++)
        if (!cuda_launch(device, keys_kernel, each_body, error, *tree, most, word, false, tree->keys[word]))
            return false;
    return true;
}

bool cuda_tree_shape(CudaDevice *device, Tree *tree, uint32_t most, GError **error) {
    Launch each_body = shape_of_pass(most / THREADS + 1, THREADS);
    uint32_t parts = MIN(each_body.blocks, (uint32_t)BOUNDS_BLOCKS), layers = tree_top_layer(most) + 1;
    size_t bytes = tree->room.spare_bytes;
    tree->mark_words = tree_mark_words(most);
    if (!cuda_launch(device, bounds_kernel, shape_of_pass(parts, THREADS), error, tree->task, (Bounds *)tree->spare) ||
        !cuda_launch(device, begin_kernel, shape_of_pass(1, THREADS), error, *tree, (Bounds *)tree->spare, parts) ||
        !sort_bodies(device, tree, most, each_body, error) ||
        !cuda_launch(device, marks_kernel, each_body, error, *tree, layers) ||
        !CUDA_CHECK(rank_marks(tree, most, &bytes, device->stream), error) ||
        !cuda_launch(device, link_kernel, each_body, error, *tree))
        return false;
    for (uint32_t layer = 0; layer < layers; layer++) {
        auto blocks = (uint32_t)(most / (tree_layer_bodies(layer) * 5 / 8 * SUMMARY_CELLS)) + 4; // cells are 2/3 full
        if (!cuda_launch(device, summary_kernel, shape_of_pass(blocks, SUMMARY_THREADS), error, *tree, layer))
            return false;
    }
    return true;
}
