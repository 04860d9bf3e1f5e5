// A warp's walk through a list of sources and the cells that it opens, 32 at a time and in a fixed order.
#pragma once

#include "kernels/cuda/tree/warp.cuh"
#include "kernels/tree/descent.h"

constexpr uint32_t NO_CELL = UINT32_MAX;

// Runs of items are laid end to end, a run or none to each lane. Gives a bit for each of the first 32 items
// that starts a run.
TEAM_FUNCTION uint32_t run_starts(bool has_run, uint32_t start) {
    uint32_t bits = has_run && start < WARP ? 1U << start : 0;
#if __CUDA_ARCH__ >= 800
    return __reduce_or_sync(ALL_LANES, bits);
#else
    UNROLLED for (int by = 1; by < WARP; by *= 2) {
        bits |= __shfl_xor_sync(ALL_LANES, bits, by);
    }
    return bits;
#endif
}

// Does `work`, and meanwhile fetches what a later target's work starts with: a chain of loads that few warps cannot
// hide.
template <typename Work>
TEAM_FUNCTION void while_fetching(const Tree *tree, ListKind kind, uint32_t layer, uint32_t later, Work work) {
    constexpr int SECTOR_WORDS = 8;
    constexpr int FETCHED_WORDS = 64;
    prefetch(lane_index() < QUADS(LOCAL_TERMS) ? (void *)(local_quads(tree, later) + lane_index())
                                               : (void *)&tree->cells[later]);
    uint32_t chunk = cell_is_wanted(tree, later) ? tree->notes[later].lists[kind] : NO_LIST;
    work();
    if (chunk != NO_LIST && lane_index() * SECTOR_WORDS < FETCHED_WORDS)
        prefetch(&tree->lists[list_store(kind, layer)][chunk + lane_index() * SECTOR_WORDS]);
}

// The stack holds the children of opened cells, as ranges, the deepest on top. Ranges of one depth are pushed only when
// all the earlier ones of that depth have gone, 32 at most at a time, so it cannot overflow.
struct WalkStack {
    CellRange ranges[WARP * (LAYERS_MAX - 1)];
};

struct Walk {
    Sources run;
    WalkStack *stack; // in shared memory
    uint32_t height;
};

TEAM_FUNCTION bool walk_goes_on(const Walk *walk) {
    return walk->height > 0 || walk->run.count > 0;
}

// The lanes from `first_lane` on take a source each off a list. Gives this lane's, or NO_CELL.
TEAM_FUNCTION uint32_t sources_take(Sources *run, uint32_t first_lane) {
    uint32_t item = lane_index() - first_lane, taken = min(run->count, WARP - first_lane);
    uint32_t index = item < taken ? sources_at(*run, item) : NO_CELL;
    run->first += taken;
    run->count -= taken;
    if (run->count == 0)
        *run = sources_after(*run);
    return index;
}

// The stack's sources come first, and the list fills the lanes that are left.
TEAM_FUNCTION uint32_t walk_take(Walk *walk) {
    uint32_t index = NO_CELL, total = 0;
    if (walk->height > 0) {
        bool has_range = lane_index() < walk->height;
        CellRange *mine = &walk->stack->ranges[has_range ? walk->height - 1 - lane_index() : 0];
        CellRange range = has_range ? *mine : CellRange{0, 0};
        uint32_t end = warp_sum_through(range.end - range.first), start = end - (range.end - range.first);
        uint32_t owner = starts_through(run_starts(has_range, start)) - 1;
        index = __shfl_sync(ALL_LANES, range.first - start, owner) + lane_index();
        total = __shfl_sync(ALL_LANES, end, WARP - 1);
        if (start < WARP && end > WARP)
            mine->first = range.first + WARP - start;
        walk->height -= __popc(__ballot_sync(ALL_LANES, has_range && end <= WARP));
        __syncwarp();
    }
    if (total >= WARP)
        return index;
    uint32_t listed = sources_take(&walk->run, total);
    return lane_index() < total ? index : listed;
}

// The lanes that `open` push their source's children. The lowest lanes have the deepest sources, so theirs go on top.
TEAM_FUNCTION void walk_open(Walk *walk, bool open, const Cell *source) {
    uint32_t opening = __ballot_sync(ALL_LANES, open);
    walk->height += __popc(opening);
    if (open)
        walk->stack->ranges[walk->height - 1 - lanes_below(opening)] = {source->child, source->child_end};
    __syncwarp();
}
