// Sums each target's locals from the sources that it accepted. A warp takes a target, and its lanes a source each.
#include "kernels/cuda/tree/walk.cuh"

constexpr int WARPS = 8; // as many as a multiprocessor has registers for

// Sums the lanes' locals and the inherited ones. A leaf keeps them, and any other cell hands them down, a child a lane.
TEAM_FUNCTION void finish_locals(const Tree *tree, uint32_t layer, uint32_t index, float *locals, Quad *shared) {
    float *own = (float *)local_quads(tree, index), inherited[(LOCAL_TERMS + WARP - 1) / WARP];
    UNROLLED for (uint32_t term = 0; term < LOCAL_TERMS; term += WARP) {
        bool has = layer_inherits(tree, layer) && term + lane_index() < LOCAL_TERMS;
        inherited[term / WARP] = has ? own[term + lane_index()] : 0;
    }
    warp_fold<LOCAL_TERMS, 1>(locals);
    float *sums = layer == 0 ? own : (float *)shared;
    UNROLLED for (uint32_t term = 0; term < LOCAL_TERMS; term += WARP) {
        if (term + lane_index() < LOCAL_TERMS)
            sums[term + lane_index()] = locals[term / WARP] + inherited[term / WARP];
    }
    if (layer == 0)
        return;
    __syncwarp();
    Cell cell = tree->cells[index];
    for (uint32_t child = cell.child + lane_index(); child < cell.child_end; child += WARP) {
        quads_load(shared, 1, LOCAL_TERMS, locals);
        locals_hand_down(tree, &cell, child, locals);
    }
    __syncwarp();
}

template <bool potentials>
TEAM_FUNCTION void sum_locals(const Tree *tree, uint32_t layer, uint32_t index, Quad *shared) {
    Target target = target_for(tree, layer, index);
    Sources run = sources_of_cell(tree, LIST_ACCEPTED, layer, index);
    float locals[LOCAL_TERMS] = {};
    // Each source's index arrives while the one before it is translated.
    for (uint32_t next = sources_take(&run, 0); __any_sync(ALL_LANES, next != NO_CELL);) {
        uint32_t taken = next;
        next = sources_take(&run, 0);
        if (taken == NO_CELL)
            continue;
        const Cell *source = &tree->cells[taken];
        float offset[3], multipoles[MULTIPOLE_TERMS];
        Separation separation;
        cell_seen_from(&target.cell, source->x, source->y, source->z, offset);
        lanes_load_source(tree, ORDER, taken, &target, offset, 0, &separation, multipoles);
        expansion_translate(ORDER, ORDER, potentials, &separation, multipoles, locals);
    }
    finish_locals(tree, layer, index, locals, shared);
}

template <bool potentials>
static __global__ void __launch_bounds__(WARPS *WARP, 1) far_kernel(const __grid_constant__ Tree tree, Part part) {
    __shared__ Quad shared[WARPS][QUADS(LOCAL_TERMS)];
    cuda_await_earlier();
    if (!part_descends(&tree, part))
        return;
    if (blockIdx.x == 0 && threadIdx.x == 0)
        lists_drop_passing(&tree);
    warps_share(&tree, part, [&](uint32_t index, uint32_t later) {
        while_fetching(&tree, LIST_ACCEPTED, part.layer, later,
                       [&] { sum_locals<potentials>(&tree, part.layer, index, shared[threadIdx.x / WARP]); });
    });
}

bool cuda_tree_far(CudaDevice *device, const Tree *tree, Part part, const FieldOptions *options, GError **error) {
    return cuda_launch(device, options->potentials ? far_kernel<true> : far_kernel<false>,
                       shape_for_sharing(device, 1, WARPS), error, *tree, part);
}
