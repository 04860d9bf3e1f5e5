// The pair loop of the direct sum with Newton's third law.
//
// A warp holds a row of 256 targets in registers and meets sources a strip of 32 at a time. Each lane starts on a
// different source and all move on by one, 32 times, passing that source's partial sum to the next lane. So a pair is
// computed once, and feeds both of its bodies without leaving the registers.
//
// In fp32 a pair is first taken from the high parts of its coordinates alone. That is accurate unless the two are near
// each other for their distance from the origin. The loop notices those pairs, and takes them again with the low parts.
#pragma once

#include "kernels/cuda/accumulator.cuh"
#include "kernels/cuda/point.cuh"
#include "kernels/step/tiles.h"

#ifndef PAIR_TARGETS
#define PAIR_TARGETS 8
#endif
#ifndef PAIR_BLOCKS
#define PAIR_BLOCKS 4
#endif
#ifndef PAIR_UNROLL
#define PAIR_UNROLL 4
#endif
enum : uint32_t {
    LANE_TARGETS = PAIR_TARGETS,
    ROW_TARGETS = LANE_TARGETS * GROUP_LANES,
    PAIRS_WARPS = 4,   // in a block
    SHARE_STRIPS = 32, // about the most that one warp takes: it bounds the length of a sum in fp32
};

// High parts are off by about 3.5e-8 of their size, and a force by 1.5 times that over the pair's distance.
// At this ratio of distance to size, that is 8e-6; typical pairs are far further apart.
#define NEAR_RATIO (1.0f / 160)

// Where a row or a strip is padded: its terms underflow to 0.
#define NOWHERE 0x1p60

struct PairsControl {
    Frame frame;
    uint32_t scattered; // the serial number of the last evaluation in which not all bodies coincided
};

struct Pairs {
    const FieldTask *task; // its `fields` hold the bodies as Points until the sums are read
    PairsControl *control;
    unsigned long long *sums; // [axis][word][stride]
    uint32_t *spoiled;        // by body: a term did not fit in its sum
    uint32_t stride;
    uint32_t serial;
    uint32_t resident_warps;
};

// The triangle of pairs as a sequence of strips: each row meets the strips from its own first one to the last.
static __host__ __device__ __forceinline__ uint64_t strips_before_row(uint32_t row, uint32_t strips) {
    return (uint64_t)row * strips - (uint64_t)LANE_TARGETS * row * (row - 1ull) / 2;
}

struct Triangle {
    uint32_t strips, rows;
    uint64_t total;  // strips in the sequence
    uint64_t shares; // equal parts of it, a warp each: a whole number of waves
};

static __host__ __device__ __forceinline__ Triangle triangle_of(uint32_t count, uint32_t resident_warps) {
    Triangle triangle = {(count + GROUP_LANES - 1) / GROUP_LANES, (count + ROW_TARGETS - 1) / ROW_TARGETS, 0, 0};
    triangle.total = strips_before_row(triangle.rows, triangle.strips);
    uint64_t wave = (uint64_t)resident_warps * SHARE_STRIPS;
    triangle.shares = (triangle.total + wave - 1) / wave * resident_warps;
    return triangle;
}

template <typename Real>
TEAM_FUNCTION Point<Real> pairs_load(const Point<Real> *points, uint32_t index, uint32_t count) {
    Point<Real> point;
    point_set(&point, Body{NOWHERE, NOWHERE, 0, 0});
    return index < count ? points[index] : point;
}

template <bool planar, typename Real>
TEAM_FUNCTION void pairs_flush(const Pairs &pairs, uint32_t body, uint32_t count, Triple<Real> sum) {
    if (body >= count)
        return;
    const size_t axis = (size_t)ACCUMULATOR_WORDS * pairs.stride;
    bool fits = accumulator_add(pairs.sums + body, pairs.stride, sum.x);
    fits &= accumulator_add(pairs.sums + axis + body, pairs.stride, sum.y);
    if (!planar)
        fits &= accumulator_add(pairs.sums + 2 * axis + body, pairs.stride, sum.z);
    if (!fits)
        pairs.spoiled[body] = 1;
}

// A strip in shared memory, twice over so that a lane's walk round it never wraps.
template <typename Real> struct Strip { typename Point<Real>::Half first[2 * GROUP_LANES], second[2 * GROUP_LANES]; };

template <typename Real> struct Row {
    Point<Real> target[LANE_TARGETS]; // in fp32 only the first halves stay in registers
    Triple<Real> sum[LANE_TARGETS];
    const Point<Real> *own; // this lane's first target, for its low parts; the next is GROUP_LANES on
    uint32_t near_bits;     // of the squared distance under which a pair needs low parts
};

template <bool planar>
TEAM_FUNCTION void pairs_separate(const Row<double> &row, const Strip<double> &, uint32_t, const Point<double> &source,
                                  double softening_squared, uint32_t, Triple<double> *d, double *square) {
#pragma unroll
    for (uint32_t k = 0; k < LANE_TARGETS; k++) {
        d[k] = point_difference(row.target[k], source);
        square[k] = softened_square<planar>(d[k], softening_squared);
    }
}

template <bool planar>
TEAM_FUNCTION void pairs_separate(const Row<float> &row, const Strip<float> &strip, uint32_t place,
                                  const Point<float> &source, float softening_squared, uint32_t real_targets,
                                  Triple<float> *d, float *square) {
    // Positive floats order as their bits do, and Hopper takes the least of three integers in one instruction.
    uint32_t least = UINT32_MAX;
#pragma unroll
    for (uint32_t k = 0; k < LANE_TARGETS; k++) {
        const float4 target = row.target[k].first;
        d[k] = {target.x - source.first.x, target.y - source.first.y, target.z - source.first.z};
        square[k] = softened_square<planar>(d[k], softening_squared);
        if (k % 2 == 1)
            least = __vimin3_u32(least, __float_as_uint(square[k - 1]), __float_as_uint(square[k]));
    }
#ifndef PAIR_UNGUARDED
    if (__builtin_expect(__any_sync(ALL_LANES, least < row.near_bits), false)) {
        const Point<float> whole = {source.first, strip.second[place]};
#pragma unroll
        for (uint32_t k = 0; k < LANE_TARGETS; k++) {
            const Point<float> target = {row.target[k].first,
                                         k < real_targets ? row.own[k * GROUP_LANES].second : float4{}};
            d[k] = point_difference(target, whole);
            square[k] = softened_square<planar>(d[k], softening_squared);
        }
    }
#endif
}

// Returns the strip's effect on this lane's source. With `equal`, strengths are left out of both sums.
template <typename Real, bool planar, bool equal>
TEAM_FUNCTION Triple<Real> pairs_meet(Row<Real> &row, const Strip<Real> &strip, uint32_t lane, Real softening_squared,
                                      uint32_t real_targets) {
    Triple<Real> reaction = {};
    constexpr int unroll = PAIR_UNROLL;
#pragma unroll unroll
    for (uint32_t turn = 0; turn < GROUP_LANES; turn++) {
        const Point<Real> source = {strip.first[lane + turn], strip.second[lane + turn]};
        Triple<Real> d[LANE_TARGETS];
        Real square[LANE_TARGETS];
        pairs_separate<planar>(row, strip, lane + turn, source, softening_squared, real_targets, d, square);
#pragma unroll
        for (uint32_t k = 0; k < LANE_TARGETS; k++) {
            Real weight = inverse_cube(square[k]);
            add_scaled<planar>(&row.sum[k], equal ? weight : weight * point_strength(source), d[k]);
            add_scaled<planar>(&reaction, equal ? -weight : -weight * point_strength(row.target[k]), d[k]);
        }
        reaction.x = __shfl_sync(ALL_LANES, reaction.x, lane + 1);
        reaction.y = __shfl_sync(ALL_LANES, reaction.y, lane + 1);
        if (!planar)
            reaction.z = __shfl_sync(ALL_LANES, reaction.z, lane + 1);
    }
    return reaction;
}

TEAM_FUNCTION uint32_t near_bits_of(const Point<float> &point) {
    Triple<float> position = {point.first.x, point.first.y, point.first.z};
    return __float_as_uint(softened_square<false>(position, 0.0f) * (NEAR_RATIO * NEAR_RATIO));
}

TEAM_FUNCTION uint32_t near_bits_of(const Point<double> &) {
    return 0;
}

// One row with strips `first` to `end`.
template <typename Real, bool planar, bool equal>
TEAM_FUNCTION void pairs_row(const Pairs &pairs, uint32_t count, Strip<Real> &strip, uint32_t row_index, uint32_t first,
                             uint32_t end) {
    const uint32_t lane = threadIdx.x % GROUP_LANES, own = row_index * ROW_TARGETS + lane;
    const Point<Real> *points = (const Point<Real> *)pairs.task->fields;
    const Real softening_squared = (Real)frame_floored_softening(&pairs.control->frame, sizeof(Real) == sizeof(double));
    const uint32_t real_targets = own < count ? divide_up(count - own, GROUP_LANES) : 0;
    Row<Real> row;
    row.own = points + own;
    row.near_bits = 0;
#pragma unroll
    for (uint32_t k = 0; k < LANE_TARGETS; k++) {
        row.target[k] = pairs_load(points, own + k * GROUP_LANES, count);
        row.sum[k] = {};
        row.near_bits = max(row.near_bits, k < real_targets ? near_bits_of(row.target[k]) : 0);
    }
    for (uint32_t index = first; index < end; index++) {
        const uint32_t body = index * GROUP_LANES + lane;
        const Point<Real> source = pairs_load(points, body, count);
        __syncwarp();
        strip.first[lane] = strip.first[lane + GROUP_LANES] = source.first;
        strip.second[lane] = strip.second[lane + GROUP_LANES] = source.second;
        __syncwarp();
        Triple<Real> reaction = pairs_meet<Real, planar, equal>(row, strip, lane, softening_squared, real_targets);
        // Within its own row a pair comes up twice, once with each body as the target.
        if (index >= (row_index + 1) * LANE_TARGETS)
            pairs_flush<planar>(pairs, body, count, reaction);
    }
#pragma unroll
    for (uint32_t k = 0; k < LANE_TARGETS; k++)
        pairs_flush<planar>(pairs, own + k * GROUP_LANES, count, row.sum[k]);
}

template <typename Real, bool planar, bool equal>
__global__ void __launch_bounds__(PAIRS_WARPS *GROUP_LANES, sizeof(Real) == sizeof(float) ? PAIR_BLOCKS : 2)
    pairs_kernel(const Pairs pairs, uint64_t first_block) {
    __shared__ Strip<Real> strips[PAIRS_WARPS];
    const uint32_t count = pairs.task->count, warp = __shfl_sync(ALL_LANES, threadIdx.x / GROUP_LANES, 0);
    const Triangle triangle = triangle_of(count, pairs.resident_warps);
    const uint64_t share = (first_block + blockIdx.x) * PAIRS_WARPS + warp;
    if (share >= triangle.shares || pairs.control->scattered != pairs.serial)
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
        pairs_row<Real, planar, equal>(pairs, count, strips[warp], row, first, end);
        left -= end - first;
        first = ++row * LANE_TARGETS;
    }
}
