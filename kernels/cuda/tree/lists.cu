// Sorts each target's sources into those that it accepts and those that it defers. A warp takes a target.
// This waits on memory, so it is a kernel of its own, with few registers and many warps.
#include "kernels/cuda/tree/walk.cuh"

constexpr int WARPS = 8;
constexpr int BLOCKS = 4;
constexpr int CHUNK_SOURCES = 4 * WARP;

// Sources wait until they fill a chunk.
struct Queues {
    uint32_t sources[LIST_KINDS][CHUNK_SOURCES + WARP];
    WalkStack stack;
};

struct List {
    uint32_t last_chunk, waiting;
};

TEAM_FUNCTION float find_per_allowance(const Tree *tree, uint32_t layer, uint32_t index, const Target *target,
                                       Sources run) {
    Quad inherited = layer_inherits(tree, layer) ? *local_quads(tree, index) : Quad{};
    float gradient[3] = {0, 0, 0};
    while (run.count > 0) {
        uint32_t source = sources_take(&run, 0);
        if (source != NO_CELL)
            estimate_add(tree, target, source, gradient);
    }
    UNROLLED for (int axis = 0; axis < 3; axis++) {
        gradient[axis] = group_sum(gradient[axis]) + inherited.term[1 + axis];
    }
    return target_per_allowance(tree, target, gradient);
}

// The lanes that `add` bring a source each.
TEAM_FUNCTION void list_add(Queues *queues, ListKind kind, List *list, bool add, uint32_t source) {
    uint32_t adding = __ballot_sync(ALL_LANES, add);
    if (add)
        queues->sources[kind][list->waiting + lanes_below(adding)] = source;
    list->waiting += __popc(adding);
}

// Stores the last `count` sources that wait.
TEAM_FUNCTION void list_write(const Tree *tree, uint32_t layer, const Queues *queues, ListKind kind, List *list,
                              uint32_t chunk, uint32_t count) {
    list->last_chunk = chunk;
    list->waiting -= count;
    for (uint32_t item = lane_index(); item < count && chunk != NO_LIST; item += WARP)
        tree->lists[list_store(kind, layer)][chunk + CHUNK_HEADER + item] = queues->sources[kind][list->waiting + item];
}

// Stores the full chunks, or else all that waits. A lane for each kind reserves its chunk, so that they wait together.
TEAM_FUNCTION void lists_write(const Tree *tree, uint32_t layer, const Queues *queues, List *deferred, List *accepted,
                               bool all) {
    auto ready = [&](const List *list) {
        return list->waiting >= CHUNK_SOURCES ? CHUNK_SOURCES : all ? list->waiting : 0;
    };
    bool defers = lane_index() == LIST_DEFERRED;
    uint32_t count = defers ? ready(deferred) : ready(accepted),
             chunk = defers ? deferred->last_chunk : accepted->last_chunk;
    if (lane_index() < LIST_KINDS && count > 0)
        chunk = list_extend(tree, list_store((ListKind)lane_index(), layer), chunk, count);
    list_write(tree, layer, queues, LIST_DEFERRED, deferred, __shfl_sync(ALL_LANES, chunk, LIST_DEFERRED),
               ready(deferred));
    list_write(tree, layer, queues, LIST_ACCEPTED, accepted, __shfl_sync(ALL_LANES, chunk, LIST_ACCEPTED),
               ready(accepted));
    __syncwarp();
}

TEAM_FUNCTION void make_lists(const Tree *tree, uint32_t layer, uint32_t index, Queues *queues) {
    Target target = target_for(tree, layer, index);
    Walk walk = {sources_inherited(tree, layer, index), &queues->stack, 0};
    target.per_allowance = find_per_allowance(tree, layer, index, &target, sources_to_estimate(tree, layer, walk.run));
    target.worst = worst_inherited(tree, layer, index);
    List deferred = {NO_LIST, 0}, accepted = {NO_LIST, 0};
    do {
        while (walk_goes_on(&walk) && max(deferred.waiting, accepted.waiting) < CHUNK_SOURCES) {
            uint32_t taken = walk_take(&walk);
            Cell source = tree->cells[taken == NO_CELL ? index : taken]; // which the target never accepts
            float offset[3];
            cell_seen_from(&target.cell, source.x, source.y, source.z, offset);
            Verdict verdict = target_judge(tree, layer, &target, &source, offset);
            verdict = taken == NO_CELL ? VERDICT_IGNORE : verdict;
            list_add(queues, LIST_ACCEPTED, &accepted, verdict == VERDICT_ACCEPT, taken);
            list_add(queues, LIST_DEFERRED, &deferred, verdict == VERDICT_DEFER, taken);
            walk_open(&walk, verdict == VERDICT_OPEN, &source);
        }
        lists_write(tree, layer, queues, &deferred, &accepted, !walk_goes_on(&walk));
    } while (walk_goes_on(&walk) || deferred.waiting + accepted.waiting > 0);
    float worst = group_max(target.worst);
    if (lane_index() == 0) {
        tree->notes[index].worst = worst;
        tree->notes[index].lists[LIST_DEFERRED] = deferred.last_chunk;
        tree->notes[index].lists[LIST_ACCEPTED] = accepted.last_chunk;
        tree->notes[index].per_allowance = target.per_allowance;
    }
}

static __global__ void __launch_bounds__(WARPS *WARP, BLOCKS)
    lists_kernel(const __grid_constant__ Tree tree, Part part) {
    __shared__ Queues queues[WARPS];
    cuda_await_earlier();
    if (part_descends(&tree, part))
        warps_share(&tree, part, [&](uint32_t index, uint32_t) {
            make_lists(&tree, part.layer, index, &queues[threadIdx.x / WARP]);
        });
}

bool cuda_tree_lists(CudaDevice *device, const Tree *tree, Part part, GError **error) {
    return cuda_launch(device, lists_kernel, shape_for_sharing(device, BLOCKS, WARPS), error, *tree, part);
}
