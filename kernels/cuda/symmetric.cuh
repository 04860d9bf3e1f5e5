// The direct sum with Newton's third law, for bodies in any order and in either precision. Warps take equal shares of
// the triangle of pairs.
#pragma once

#include "kernels/cuda/pairs.cuh"

constexpr uint32_t LANE_TARGETS = ROW_BODIES / GROUP_LANES;
constexpr uint32_t SHARE_STRIPS = 32; // about the most that one warp takes: it bounds the length of a sum in fp32

// The triangle of pairs as a sequence of strips: each row of targets meets the strips from its own first one on.
PORTABLE uint64_t strips_before_row(uint32_t row, uint32_t strips) {
    return (uint64_t)row * strips - (uint64_t)LANE_TARGETS * row * (row - 1ull) / 2;
}

struct Triangle {
    uint32_t strips, rows;
    uint64_t total;  // strips in the sequence
    uint64_t shares; // equal parts of it, a warp each: a whole number of waves
};

PORTABLE Triangle triangle_of(uint32_t count, uint32_t bodies_each, uint32_t resident_warps) {
    Triangle triangle = {divide_up(count, GROUP_LANES), divide_up(count / bodies_each, ROW_BODIES), 0, 0};
    triangle.total = strips_before_row(triangle.rows, triangle.strips);
    uint64_t wave = (uint64_t)resident_warps * SHARE_STRIPS;
    triangle.shares = (triangle.total + wave - 1) / wave * resident_warps;
    return triangle;
}

// High parts are off by about 3.5e-8 of their size, and a force by 1.5 times that over the pair's distance.
// At this ratio of distance to size, that is 8e-6; typical pairs are far further apart.
constexpr float NEAR_RATIO = 1.0f / 160;

// The bits of the squared distance under which a pair with this target needs its low parts.
TEAM_FUNCTION uint32_t near_bits_of(const Point<float> &point) {
    Triple<float> position = {point.first.x, point.first.y, point.first.z};
    return __float_as_uint(softened_square<false>(position, 0.0f) * (NEAR_RATIO * NEAR_RATIO));
}

// In fp32 a strip is first met with the high parts of the coordinates alone. That is accurate unless a pair is near for
// its distance from the origin. The strip is then met again with the low parts, as the next ones are until one has no
// such pair. A lane has target `own`, and every 32nd from there.
template <bool planar, bool equal>
TEAM_FUNCTION Triple<float> symmetric_meet(Row<float, LANE_TARGETS> &row, Strip<float> &strip, Point<float> source,
                                           const Point<float> *points, uint32_t own, uint32_t count, uint32_t near_bits,
                                           bool *is_near) {
    const uint32_t lane = threadIdx.x % GROUP_LANES;
    if (!*is_near) {
        Row<float, LANE_TARGETS> trial = row;
        trial.least = UINT32_MAX;
        const Triple<float> reaction = pairs_meet<planar, equal, true>(trial, strip, source, lane);
        if (__all_sync(ALL_LANES, trial.least >= near_bits)) {
            row = trial;
            return reaction;
        }
    }
#pragma unroll
    for (uint32_t k = 0; k < LANE_TARGETS; k++)
        row.target[k].second = pairs_load(points, own + k * GROUP_LANES, count).second;
    row.least = UINT32_MAX;
    const Triple<float> reaction = pairs_meet<planar, equal, false>(row, strip, source, lane);
    *is_near = __any_sync(ALL_LANES, row.least < near_bits);
    return reaction;
}

// One row with strips `first` to `end`.
template <typename Real, bool planar, bool equal>
TEAM_FUNCTION void symmetric_row(const Pairs &pairs, uint32_t count, Strip<Real> &strip, uint32_t row_index,
                                 uint32_t first, uint32_t end) {
    constexpr bool precise = sizeof(Real) == sizeof(double);
    const uint32_t lane = threadIdx.x % GROUP_LANES, own = row_index * ROW_BODIES + lane;
    const Point<Real> *points = (const Point<Real> *)pairs.task->fields;
    const uint32_t targets = count / pairs.bodies_each, own_strips_end = (row_index + 1) * LANE_TARGETS;
    Row<Real, LANE_TARGETS> row;
    [[maybe_unused]] uint32_t near_bits = 0;
    row.softening_squared = (Real)frame_floored_softening(&pairs.control->frame, precise);
#pragma unroll
    for (uint32_t k = 0; k < LANE_TARGETS; k++) {
        row.target[k] = pairs_load(points, own + k * GROUP_LANES, count);
        row.sum[k] = {};
        if constexpr (!precise)
            near_bits = max(near_bits, own + k * GROUP_LANES < count ? near_bits_of(row.target[k]) : 0);
    }
    [[maybe_unused]] bool is_near = first < own_strips_end;
    for (uint32_t index = first; index < end; index++) {
        const uint32_t source = index * GROUP_LANES + lane;
        const Point<Real> point = pairs_load(points, source, count);
        prefetch(points + count_min(source + GROUP_LANES, count - 1));
        Triple<Real> reaction;
        if constexpr (precise)
            reaction = pairs_meet<planar, equal, false>(row, strip, point, lane);
        else
            reaction = symmetric_meet<planar, equal>(row, strip, point, points, own, count, near_bits, &is_near);
        // Within its own row a pair comes up twice, once with each body as the target.
        if (index >= own_strips_end)
            pairs_flush<planar>(pairs, source, targets, reaction);
    }
#pragma unroll
    for (uint32_t k = 0; k < LANE_TARGETS; k++)
        pairs_flush<planar>(pairs, own + k * GROUP_LANES, targets, row.sum[k]);
}

template <typename Real, bool planar, bool equal>
__global__ void __launch_bounds__(PAIRS_THREADS, 3) symmetric_kernel(const Pairs pairs, uint64_t first_block) {
    __shared__ Strip<Real> strips[PAIRS_WARPS];
    cuda_await_earlier();
    const uint32_t count = pairs.task->count, warp = __shfl_sync(ALL_LANES, threadIdx.x / GROUP_LANES, 0);
    if (count >= pairs.sorted_fewest || pairs.control->scattered != pairs.serial)
        return;
    const Triangle triangle = triangle_of(count, pairs.bodies_each, pairs.resident_warps);
    const uint64_t share = (first_block + blockIdx.x) * PAIRS_WARPS + warp;
    if (share >= triangle.shares)
        return;
    const uint64_t each = triangle.total / triangle.shares, longer = triangle.total % triangle.shares;
    const uint64_t start = share * each + min(share, longer);
    uint32_t left = (uint32_t)each + (share < longer);

    uint32_t row = 0;
    for (uint32_t above = triangle.rows; above - row > 1;) {
        uint32_t middle = (row + above) / 2;
        (strips_before_row(middle, triangle.strips) <= start ? row : above) = middle;
    }
    uint32_t first = row * LANE_TARGETS + (uint32_t)(start - strips_before_row(row, triangle.strips));
    while (left > 0) {
        uint32_t end = count_min(first + left, triangle.strips);
        symmetric_row<Real, planar, equal>(pairs, count, strips[warp], row, first, end);
        left -= end - first;
        first = ++row * LANE_TARGETS;
    }
}
