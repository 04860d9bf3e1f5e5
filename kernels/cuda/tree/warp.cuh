// What the lanes of a warp do together, and how warps share a layer's cells.
#pragma once

#include "kernels/cuda/tree/passes.cuh"
#include "kernels/tree/expansion.h"

TEAM_FUNCTION uint32_t lane_index() {
    return threadIdx.x % WARP;
}

// How many of the lanes below this one are in a mask.
TEAM_FUNCTION uint32_t lanes_below(uint32_t mask) {
    return __popc(mask & ((1U << lane_index()) - 1));
}

TEAM_FUNCTION uint32_t warp_sum_through(uint32_t value) {
    uint32_t total;
    return group_scan(value, &total) + value;
}

// How many of a word's bits are at or below this lane's.
TEAM_FUNCTION uint32_t starts_through(uint32_t starts) {
    return __popc(starts << (WARP - 1 - lane_index()));
}

// Sums `count` values over the lanes that differ in the bits from `bit` up, and deals the sums out among those lanes:
// each exchange halves what a lane holds. With n such lanes, values[i] of the k-th of them is then sum n i + k.
template <int count, int bit> TEAM_FUNCTION void warp_fold(float *values) {
    if constexpr (bit < WARP) {
        bool odd = lane_index() & bit;
        UNROLLED for (int pair = 0; 2 * pair < count; pair++) {
            float first = values[2 * pair], second = 2 * pair + 1 < count ? values[2 * pair + 1] : 0;
            values[pair] = (odd ? second : first) + __shfl_xor_sync(ALL_LANES, odd ? first : second, bit);
        }
        warp_fold<(count + 1) / 2, 2 * bit>(values);
    }
}

// Deals a part's cells out to the warps of a grid that the device holds at once. A block takes runs of
// neighbours, whose sources its cache then shares, and each of its warps takes the next cell when it is free.
// `work` is given the cell, and one that the block will take a little later.
template <typename Work> TEAM_FUNCTION void warps_share(const Tree *tree, Part part, Work work) {
    constexpr int RUNS = 64; // for each block, at least
    constexpr int RUN_BITS_MAX = 6;
    constexpr int AHEAD = 16;
    __shared__ uint32_t tickets;
    if (threadIdx.x == 0)
        tickets = 0;
    __syncthreads();
    CellRange cells = part_cells(tree, part);
    uint32_t run_bits = min(31 - __clz((int)((cells.end - cells.first) / (RUNS * gridDim.x) | 1)), RUN_BITS_MAX);
    auto cell_of = [&](uint32_t ticket) {
        uint32_t run = (ticket >> run_bits) * gridDim.x + blockIdx.x;
        return cells.first + (run << run_bits) + (ticket & ((1U << run_bits) - 1));
    };
    for (;;) {
        uint32_t ticket = __shfl_sync(ALL_LANES, lane_index() == 0 ? atomicAdd(&tickets, 1) : 0, 0);
        if (cell_of(ticket) >= cells.end)
            return;
        if (cell_is_wanted(tree, cell_of(ticket)))
            work(cell_of(ticket), min(cell_of(ticket + AHEAD), cells.end - 1));
    }
}

static inline Launch shape_for_sharing(const CudaDevice *device, uint32_t blocks_each, uint32_t warps) {
    return shape_of_pass(blocks_each * device->properties.multiProcessorCount, warps * WARP);
}
