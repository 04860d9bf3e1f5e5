// The descent through one layer. A warp takes a target, and its lanes judge and translate a source each.
#include "kernels/cuda/tree/walk.cuh"

#ifndef FAR_WARPS
#define FAR_WARPS 2
#endif
#ifndef FAR_BLOCKS
#define FAR_BLOCKS 6
#endif
enum { WARPS = FAR_WARPS, DEFERRED_MAX = 5 * WARP };

struct __align__(16) Accepted {
    float offset[3];
    uint32_t index;
};

// Accepted sources wait until there is one for every lane, and deferred ones until they fill a chunk.
struct Queues {
    Accepted accepted[2 * WARP];
    uint32_t deferred[DEFERRED_MAX];
    WalkStack stack;
};

template <int order>
WARP_FUNCTION float find_allowance(const Tree *tree, uint32_t layer, const Target *target, Sources run,
                                   const float *locals) {
    float gradient[3] = {0, 0, 0};
    while (run.count > 0) {
        uint32_t index = sources_take(tree, &run);
        if (index != NO_CELL)
            estimate_add(tree, order, target, index, gradient);
    }
    UNROLLED for (int axis = 0; axis < 3; axis++) {
        UNROLLED for (int by = 1; by < WARP; by *= 2) {
            gradient[axis] += __shfl_xor_sync(WHOLE_WARP, gradient[axis], by);
        }
        gradient[axis] += locals[1 + axis];
    }
    return target_allowance(tree, layer, target, gradient);
}

WARP_FUNCTION uint32_t store_deferred(const Tree *tree, const Queues *queues, uint32_t count, uint32_t list) {
    if (lane_index() == 0)
        list = list_extend(tree, list, count);
    list = __shfl_sync(WHOLE_WARP, list, 0);
    for (uint32_t item = lane_index(); item < count && list != NO_LIST; item += WARP)
        tree->lists[list + CHUNK_HEADER + item] = queues->deferred[item];
    __syncwarp();
    return list;
}

template <int order>
WARP_FUNCTION void translate(const Tree *tree, const Target *target, Accepted source, float *locals) {
    Separation separation;
    float multipoles[MULTIPOLE_TERMS(order)];
    lanes_load_source(tree, order, source.index, target, source.offset, 0, &separation, multipoles);
    expansion_translate(order, LOCAL_TERMS(order), &separation, multipoles, locals);
}

template <int order> WARP_FUNCTION void descend_to(const Tree *tree, uint32_t layer, uint32_t index, Queues *queues) {
    Target target = target_for(tree, layer, index);
    float locals[LOCAL_TERMS(order)] = {0}; // each lane sums its own sources, and the first has the parent's too
    Walk walk = {target_inherit(tree, order, layer, &target, index, locals), &queues->stack, 0};
    target.allowance = find_allowance<order>(tree, layer, &target, walk.run, locals);
    UNROLLED for (int term = 0; term < LOCAL_TERMS(order); term++) {
        locals[term] = lane_index() == 0 ? locals[term] : 0;
    }

    uint32_t accepted = 0, deferred = 0, list = NO_LIST;
    while (walk_goes_on(&walk) || accepted > 0) {
        while (walk_goes_on(&walk) && accepted < WARP) {
            Accepted mine;
            mine.index = walk_take(tree, &walk);
            Cell source = tree->cells[mine.index == NO_CELL ? index : mine.index];
            cell_seen_from(&target.cell, source.x, source.y, source.z, mine.offset);
            Verdict verdict = target_judge(tree, order, layer, &target, &source, mine.offset);
            verdict = mine.index == NO_CELL ? VERDICT_IGNORE : verdict;
            uint32_t accepting = __ballot_sync(WHOLE_WARP, verdict == VERDICT_ACCEPT);
            uint32_t deferring = __ballot_sync(WHOLE_WARP, verdict == VERDICT_DEFER);
            if (verdict == VERDICT_ACCEPT)
                queues->accepted[accepted + lanes_below(accepting)] = mine;
            if (verdict == VERDICT_DEFER)
                queues->deferred[deferred + lanes_below(deferring)] = mine.index;
            accepted += __popc(accepting);
            deferred += __popc(deferring);
            walk_open(&walk, verdict == VERDICT_OPEN, &source);
            if (deferred > DEFERRED_MAX - WARP || (deferred > 0 && !walk_goes_on(&walk))) {
                list = store_deferred(tree, queues, deferred, list);
                deferred = 0;
            }
        }
        uint32_t taken = min(accepted, WARP);
        accepted -= taken;
        if (lane_index() < taken)
            translate<order>(tree, &target, queues->accepted[accepted + lane_index()], locals);
        __syncwarp();
    }

    warp_fold<LOCAL_TERMS(order), 1>(locals);
    float *stored = (float *)local_quads(tree, order, index);
    UNROLLED for (uint32_t first = 0; first < LOCAL_TERMS(order); first += WARP) {
        if (first + lane_index() < LOCAL_TERMS(order))
            stored[first + lane_index()] = locals[first / WARP];
    }
    if (lane_index() == 0) {
        tree->notes[index].list = list;
        tree->notes[index].allowance = target.allowance;
    }
}

template <int order>
static __global__ void __launch_bounds__(WARPS *WARP, order == ORDER_LOW ? FAR_BLOCKS : 8 / WARPS)
    far_kernel(const __grid_constant__ Tree tree, Part part) {
    __shared__ Queues queues[WARPS];
    if (!tree_stands(&tree) || part.layer >= tree.state->top)
        return;
    CellRange cells = part_cells(&tree, part);
    uint32_t warp = threadIdx.x / WARP;
    for (uint32_t index = cells.first + blockIdx.x * WARPS + warp; index < cells.end; index += gridDim.x * WARPS)
        descend_to<order>(&tree, part.layer, index, &queues[warp]);
}

bool cuda_tree_far(CudaDevice *device, const Tree *tree, Part part, uint32_t most, GError **error) {
    auto kernel = tree->accuracy.order == ORDER_LOW ? far_kernel<ORDER_LOW> : far_kernel<ORDER_HIGH>;
    return cuda_launch(device, kernel, {part_blocks(part, most, WARPS), WARPS * WARP}, error, *tree, part);
}
