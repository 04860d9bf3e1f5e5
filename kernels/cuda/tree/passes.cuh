// The passes of the tree solver on a GPU. Each queues its kernels for at most `most` bodies.
#pragma once

#include "kernels/cuda/launch.cuh"
#include "kernels/step/team.h"
#include "kernels/tree/plan.h"

constexpr int WARP = GROUP_LANES;

// A step takes some thirty short kernels, so each is launched early.
static inline Launch shape_of_pass(uint32_t blocks, uint32_t threads) {
    return {.blocks = blocks, .threads = threads, .early = true};
}

static __device__ __forceinline__ bool part_descends(const Tree *tree, Part part) {
    return tree_stands(tree) && part.layer <= tree_start_layer(tree->state->top);
}

// The work space that cuda_tree_shape needs as Tree.spare.
bool cuda_tree_shape_bytes(uint32_t most, size_t *bytes, GError **error);

// Sorts the bodies, finds the cells and sums their multipoles. It swaps some of the tree's buffers.
bool cuda_tree_shape(CudaDevice *device, Tree *tree, uint32_t most, GError **error);

// The descent: a part's lists, then its locals, and then, if it is of leaves, its fields.
bool cuda_tree_lists(CudaDevice *device, const Tree *tree, Part part, GError **error);
bool cuda_tree_far(CudaDevice *device, const Tree *tree, Part part, const FieldOptions *options, GError **error);
bool cuda_tree_near(CudaDevice *device, const Tree *tree, Part part, const FieldOptions *options, GError **error);

// A doubtful body's walk is long, so a launch that starts one late ends with the device idle. Where the leaves take
// more than a launch or two, such bodies wait for one of their own. That changes no result.
static inline bool doubtful_wait(uint32_t leaf_parts) {
    return leaf_parts > 2;
}

// One of the pieces of the bodies that wait.
bool cuda_tree_alone(CudaDevice *device, const Tree *tree, uint32_t piece, uint32_t pieces, const FieldOptions *options,
                     GError **error);
