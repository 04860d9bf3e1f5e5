// The passes of the tree solver on a GPU. Each queues its kernels for at most `most` bodies.
#pragma once

#include "kernels/cuda/launch.cuh"
#include "kernels/tree/plan.h"

enum { WARP = 32 };
#define WHOLE_WARP 0xffffffffU

// A share of a layer's cells, so that no launch lasts long.
struct Part {
    uint32_t layer, index, count;
};

struct CellRange {
    uint32_t first, end;
};

static __device__ __forceinline__ bool part_descends(const Tree *tree, Part part) {
    return tree_stands(tree) && part.layer <= tree_start_layer(tree->state->top);
}

static __device__ __forceinline__ CellRange part_cells(const Tree *tree, Part part) {
    uint32_t first = tree_layer_first(tree, part.layer);
    uint32_t each = (tree_layer_end(tree, part.layer) - first + part.count - 1) / part.count;
    uint32_t end = min(first + each * (part.index + 1), tree_layer_end(tree, part.layer));
    return {min(first + each * part.index, end), end};
}

// The work space that cuda_tree_shape needs as Tree.spare.
bool cuda_tree_shape_bytes(uint32_t most, size_t *bytes, GError **error);

// Sorts the bodies, finds the cells and sums their multipoles. It swaps some of the tree's buffers.
bool cuda_tree_shape(CudaDevice *device, Tree *tree, uint32_t most, GError **error);

// The descent: a part's lists, and then its locals.
bool cuda_tree_lists(CudaDevice *device, const Tree *tree, Part part, GError **error);
bool cuda_tree_far(CudaDevice *device, const Tree *tree, Part part, const FieldOptions *options, GError **error);

bool cuda_tree_near(CudaDevice *device, const Tree *tree, Part part, const FieldOptions *options, GError **error);
