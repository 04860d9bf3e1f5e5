// A warp's walk through a list of sources and the cells that it opens, 32 at a time and in a fixed order.
#pragma once

#include "kernels/cuda/tree/passes.cuh"
#include "kernels/tree/descent.h"

#define WARP_FUNCTION static __device__ __forceinline__
#define NO_CELL UINT32_MAX

WARP_FUNCTION uint32_t lane_index() {
    return threadIdx.x % WARP;
}

// How many of the lanes below this one are in a mask.
WARP_FUNCTION uint32_t lanes_below(uint32_t mask) {
    return __popc(mask & ((1U << lane_index()) - 1));
}

WARP_FUNCTION uint32_t warp_sum_through(uint32_t value) {
    UNROLLED for (uint32_t by = 1; by < WARP; by *= 2) {
        uint32_t below = __shfl_up_sync(WHOLE_WARP, value, by);
        value += lane_index() >= by ? below : 0;
    }
    return value;
}

// Runs of items are laid end to end, a run or none to each lane. Gives a bit for each of the 32 items from `base` on
// that starts a run.
WARP_FUNCTION uint32_t run_starts(bool has_run, uint32_t start, uint32_t base) {
    uint32_t bits = has_run && start - base < WARP ? 1U << (start - base) : 0;
#if __CUDA_ARCH__ >= 800
    return __reduce_or_sync(WHOLE_WARP, bits);
#else
    UNROLLED for (int by = 1; by < WARP; by *= 2) {
        bits |= __shfl_xor_sync(WHOLE_WARP, bits, by);
    }
    return bits;
#endif
}

// How many of those bits are at or below this lane's.
WARP_FUNCTION uint32_t starts_through(uint32_t starts) {
    return __popc(starts << (WARP - 1 - lane_index()));
}

// Sums `count` values over the lanes that differ in the bits from `bit` up, and deals the sums out among those lanes:
// each exchange halves what a lane holds. With n such lanes, values[i] of the k-th of them is then sum n i + k.
template <int count, int bit> WARP_FUNCTION void warp_fold(float *values) {
    if constexpr (bit < WARP) {
        bool odd = lane_index() & bit;
        UNROLLED for (int pair = 0; 2 * pair < count; pair++) {
            float first = values[2 * pair], second = 2 * pair + 1 < count ? values[2 * pair + 1] : 0;
            values[pair] = (odd ? second : first) + __shfl_xor_sync(WHOLE_WARP, odd ? first : second, bit);
        }
        warp_fold<(count + 1) / 2, 2 * bit>(values);
    }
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

WARP_FUNCTION bool walk_goes_on(const Walk *walk) {
    return walk->height > 0 || walk->run.count > 0;
}

// Takes up to 32 sources off a list: this lane's, or NO_CELL.
WARP_FUNCTION uint32_t sources_take(const Tree *tree, Sources *run) {
    uint32_t index = lane_index() < run->count ? sources_at(tree, *run, lane_index()) : NO_CELL;
    if (run->count > WARP) {
        run->first += WARP;
        run->count -= WARP;
    } else {
        *run = sources_after(tree, *run);
    }
    return index;
}

WARP_FUNCTION uint32_t walk_take(const Tree *tree, Walk *walk) {
    if (walk->height == 0)
        return sources_take(tree, &walk->run);
    bool has_range = lane_index() < walk->height;
    CellRange *mine = &walk->stack->ranges[has_range ? walk->height - 1 - lane_index() : 0];
    CellRange range = has_range ? *mine : CellRange{0, 0};
    uint32_t end = warp_sum_through(range.end - range.first), start = end - (range.end - range.first);
    uint32_t owner = starts_through(run_starts(has_range, start, 0)) - 1;
    uint32_t index = __shfl_sync(WHOLE_WARP, range.first - start, owner) + lane_index();
    uint32_t total = __shfl_sync(WHOLE_WARP, end, WARP - 1);
    if (start < WARP && end > WARP)
        mine->first = range.first + WARP - start;
    walk->height -= __popc(__ballot_sync(WHOLE_WARP, has_range && end <= WARP));
    __syncwarp();
    return lane_index() < total ? index : NO_CELL;
}

// The lanes that `open` push their source's children. The lowest lanes have the deepest sources, so theirs go on top.
WARP_FUNCTION void walk_open(Walk *walk, bool open, const Cell *source) {
    uint32_t opening = __ballot_sync(WHOLE_WARP, open);
    walk->height += __popc(opening);
    if (open)
        walk->stack->ranges[walk->height - 1 - lanes_below(opening)] = {source->child, source->child_end};
    __syncwarp();
}
