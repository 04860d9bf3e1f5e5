// What the direct sum's kernels with Newton's third law share: their sums, and a warp's meeting with a strip.
//
// A warp holds a row of targets in registers and meets sources a strip of 32 at a time. Each lane starts on a
// different source and all move on by one, 32 times, passing that source's partial sum to the next lane. So a pair is
// computed once, and feeds both of its bodies without leaving the registers.
#pragma once

#include "kernels/cuda/accumulator.cuh"
#include "kernels/cuda/launch.cuh"
#include "kernels/cuda/point.cuh"
#include "kernels/step/tiles.h"

constexpr uint32_t PAIRS_WARPS = 4; // in a block
constexpr uint32_t PAIRS_THREADS = PAIRS_WARPS * GROUP_LANES;
constexpr uint32_t ROW_BODIES = 256; // a body's sum gets a term for each this many others

// Where a row or a strip is padded: its terms underflow to 0.
constexpr double NOWHERE = 0x1p60;

struct PairsControl {
    Frame frame;
    uint32_t scattered; // the serial number of the last evaluation in which not all bodies coincided
};

struct Pairs {
    const FieldTask *task; // its `fields` hold the bodies as Points until the sums are read
    PairsControl *control;
    unsigned long long *sums; // by point: [axis][word][stride]
    uint32_t *spoiled;        // by point: a term did not fit in its sum
    uint32_t *order;          // by point: its body, from sorted_fewest bodies on. Targets come first in any case
    uint32_t sorted_fewest;
    uint32_t bodies_each; // FieldOptions.stride
    uint32_t stride;
    uint32_t serial;
    uint32_t resident_warps;
};

template <typename Real>
TEAM_FUNCTION Point<Real> pairs_load(const Point<Real> *points, uint32_t index, uint32_t count) {
    Point<Real> point;
    point_set(&point, Body{NOWHERE, NOWHERE, 0, 0});
    return index < count ? points[index] : point;
}

template <bool planar, typename Real>
TEAM_FUNCTION void pairs_flush(const Pairs &pairs, uint32_t point, uint32_t targets, Triple<Real> sum) {
    if (point >= targets)
        return;
    const size_t axis = (size_t)ACCUMULATOR_WORDS * pairs.stride;
    bool fits = accumulator_add(pairs.sums + point, pairs.stride, sum.x);
    fits &= accumulator_add(pairs.sums + axis + point, pairs.stride, sum.y);
    if (!planar)
        fits &= accumulator_add(pairs.sums + 2 * axis + point, pairs.stride, sum.z);
    if (!fits)
        pairs.spoiled[point] = 1;
}

// A strip in shared memory, twice over so that a lane's walk round it never wraps.
template <typename Real> struct Strip {
    typename Point<Real>::Half first[2 * GROUP_LANES], second[2 * GROUP_LANES];
};

// Swaps neighbours. A source's x and a target's then lie in different banks of registers, and are read in one cycle.
TEAM_FUNCTION float4 strip_crossed(float4 half) {
    return {half.y, half.x, half.w, half.z};
}

TEAM_FUNCTION double2 strip_crossed(double2 half) {
    return half;
}

// A lane's targets and their sums.
template <typename Real, int targets> struct Row {
    Point<Real> target[targets];
    Triple<Real> sum[targets];
    Real softening_squared;
    uint32_t least; // in fp32, the bits of the least softened square that has come up
};

// A pair's weight is 1 / s^3 in units of this.
template <typename Real> constexpr double PAIRS_UNIT = sizeof(Real) == sizeof(double) ? 1.875 : 1;

TEAM_FUNCTION float pairs_weight(float square) {
    return inverse_cube(square);
}

// The series of inverse_cube_double with its square completed, which saves a multiplication.
TEAM_FUNCTION double pairs_weight(double square) {
    const double estimate = inverse_root_estimate(square);
    const double squared = estimate * estimate, shifted_miss = fma(-square, squared, 1.4);
    return squared * estimate * fma(shifted_miss, shifted_miss, 1 / 1.875 - 0.16);
}

// With `equal`, strengths are left out, and with `rough` the low parts of fp32 coordinates are.
// Returns the row's effect on this lane's source.
template <bool planar, bool equal, bool rough, typename Real, int targets>
TEAM_FUNCTION Triple<Real> pairs_meet(Row<Real, targets> &row, Strip<Real> &strip, Point<Real> own, uint32_t lane) {
    __syncwarp();
    strip.first[lane] = strip.first[lane + GROUP_LANES] = strip_crossed(own.first);
    if (!rough)
        strip.second[lane] = strip.second[lane + GROUP_LANES] = strip_crossed(own.second);
    __syncwarp();
    Triple<Real> reaction = {};
#pragma unroll 4
    for (uint32_t turn = 0; turn < GROUP_LANES; turn++) {
        const Point<Real> source = {strip_crossed(strip.first[lane + turn]), strip_crossed(strip.second[lane + turn])};
        Triple<Real> d[targets];
        Real square[targets];
#pragma unroll
        for (int k = 0; k < targets; k++) {
            if constexpr (rough) {
                const float4 high = row.target[k].first;
                d[k] = {high.x - source.first.x, high.y - source.first.y, high.z - source.first.z};
            } else {
                d[k] = point_difference(row.target[k], source);
            }
            square[k] = softened_square<planar>(d[k], row.softening_squared);
            // Positive floats order as their bits do, and Hopper takes the least of three integers in one instruction.
            if (sizeof(Real) == sizeof(float) && k % 2 == 1)
                row.least = __vimin3_u32(row.least, __float_as_uint(square[k - 1]), __float_as_uint(square[k]));
        }
#pragma unroll
        for (int k = 0; k < targets; k++) {
            const Real weight = pairs_weight(square[k]);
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
