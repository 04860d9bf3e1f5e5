// A warp's fp32 sums over the pairs of a leaf's bodies and their near sources.
//
// The warp is 8 groups of 4 lanes. Each group holds the whole leaf, 4 bodies to a slot, and takes an eighth of the
// sources. So a leaf costs what its bodies do, rounded up to 4 and not to 32.
#pragma once

#include "kernels/cuda/tree/walk.cuh"
#include "kernels/tree/near.h"

constexpr int GROUP = 4;
constexpr int GROUPS = WARP / GROUP;
constexpr int SLOTS = LEAF_BODIES / GROUP;
constexpr int RUNS_MAX = 3 * WARP;

// In shared memory.
struct Pairs {
    NearBody own[WARP]; // the last one again, where the leaf has fewer
    NearBody tile[WARP];

    // Source leaves wait here as runs of bodies, laid end to end and cut into tiles of 32.
    uint32_t starts[RUNS_MAX + 4]; // for each tile, a bit for each body that starts a run
    uint32_t bases[RUNS_MAX];      // for each run, from a place in that order to one in Tree.bodies
};

struct Waiting {
    uint32_t runs, bodies;
};

struct Pair {
    int square; // the bits of the squared distance, which are in the same order
    float steepness;
};

template <bool potentials>
TEAM_FUNCTION Pair add_pair(NearBody target, NearBody source, float softening_squared, float *x, float *y, float *z,
                            float *potential) {
    const NearPair pair = near_pair(target, source, softening_squared);
    *x = fmaf(pair.size, pair.x, *x);
    *y = fmaf(pair.size, pair.y, *y);
    *z = fmaf(pair.size, pair.z, *z);
    if (potentials)
        *potential += pair.potential;
    return {__float_as_int(pair.square), fabsf(pair.size)};
}

// This lane's body's sum over the others in its leaf.
template <bool potentials>
TEAM_FUNCTION Field pairs_within(const Pairs *pairs, const Target *leaf, int *least_square, float *steepness) {
    float x = 0, y = 0, z = 0, potential = 0, steep = 0;
    uint32_t count = leaf->cell.end - leaf->cell.first, self = min(lane_index(), count - 1);
    NearBody target = pairs->own[self];
#pragma unroll 4
    for (uint32_t other = 0; other < count - 1; other++) {
        Pair pair = add_pair<potentials>(target, pairs->own[other + (other >= self)], leaf->softening_squared, &x, &y,
                                         &z, &potential);
        *least_square = min(*least_square, pair.square);
        steep += pair.steepness;
    }
    *steepness = steep;
    return {x, y, z, potential};
}

// Each lane brings `count` bodies from `first` on, or none. There must be room for 32 more runs.
TEAM_FUNCTION void pairs_queue(Pairs *pairs, Waiting *waiting, uint32_t first, uint32_t count) {
    if (waiting->runs == 0) {
        for (uint32_t tile = lane_index(); tile <= RUNS_MAX; tile += WARP)
            pairs->starts[tile] = 0;
        __syncwarp();
    }
    uint32_t end = waiting->bodies + warp_sum_through(count), start = end - count;
    uint32_t bringing = __ballot_sync(ALL_LANES, count > 0);
    if (count > 0) {
        pairs->bases[waiting->runs + lanes_below(bringing)] = first - start;
        atomicOr(&pairs->starts[start / WARP], 1U << start % WARP);
    }
    *waiting = {waiting->runs + __popc(bringing), __shfl_sync(ALL_LANES, end, WARP - 1)};
    __syncwarp();
}

// This lane's body's sum over the `total` bodies that wait. Only with `watches` is *least_square kept.
template <bool potentials, bool watches>
TEAM_FUNCTION Field pairs_sum(const Tree *tree, Pairs *pairs, const Target *leaf, uint32_t total, int *least_square) {
    uint32_t count = leaf->cell.end - leaf->cell.first;
    const uint32_t *bases = pairs->bases;
    auto fetch = [&](uint32_t tile) {
        uint32_t starts = pairs->starts[tile], base = bases[(int)starts_through(starts) - 1];
        bases += __popc(starts);
        return tree->bodies[base + min(tile * WARP + lane_index(), total - 1)];
    };
    float x[SLOTS] = {}, y[SLOTS] = {}, z[SLOTS] = {}, potential[SLOTS] = {};
    const NearBody *own = &pairs->own[lane_index() % GROUP];
    Body next = fetch(0);
    for (uint32_t tile = 0; tile * WARP < total; tile++) {
        // The last tile is filled with its last body, with no strength.
        NearBody mine = near_body(&leaf->cell, next), sources[GROUP];
        mine.strength = tile * WARP + lane_index() < total ? mine.strength : 0;
        pairs->tile[lane_index()] = mine;
        __syncwarp();
        UNROLLED for (int source = 0; source < GROUP; source++) {
            sources[source] = pairs->tile[source * GROUPS + lane_index() / GROUP];
        }
        next = fetch(tile + 1); // arrives while this tile is summed
        __syncwarp();
        UNROLLED for (int slot = 0; slot < SLOTS; slot++) {
            NearBody target = own[slot * GROUP];
            int squares[GROUP];
            UNROLLED for (int source = 0; source < GROUP; source++) {
                squares[source] = add_pair<potentials>(target, sources[source], leaf->softening_squared, &x[slot],
                                                       &y[slot], &z[slot], &potential[slot])
                                      .square;
            }
            if (watches)
                *least_square =
                    __vimin3_s32(__vimin3_s32(*least_square, squares[0], squares[1]), squares[2], squares[3]);
            if ((slot + 1) * GROUP >= count)
                break;
        }
    }
    warp_fold<SLOTS, GROUP>(x);
    warp_fold<SLOTS, GROUP>(y);
    warp_fold<SLOTS, GROUP>(z);
    if (potentials)
        warp_fold<SLOTS, GROUP>(potential);
    return {x[0], y[0], z[0], potential[0]};
}
