// The last pass. A warp takes a leaf, sums the sources that were too near for its locals, and hands its fields over.
//
// For the pairs, the warp is 8 groups of 4 lanes. Each group holds the whole leaf, 4 bodies to a slot, and takes an
// eighth of the sources. So a leaf costs what its bodies do, rounded up to 4 and not to 32.
#include "kernels/cuda/tree/walk.cuh"

#ifndef NEAR_WARPS
#define NEAR_WARPS 2
#endif
#ifndef NEAR_BLOCKS
#define NEAR_BLOCKS 8
#endif
enum { WARPS = NEAR_WARPS, GROUP = 4, GROUPS = WARP / GROUP, SLOTS = LEAF_BODIES / GROUP };

// Bodies are x, y, z from the leaf's centre, and strength.
struct Shared {
    float4 own[WARP]; // the last one again, where the leaf has fewer
    float4 tile[WARP];
    uint32_t run_bases[WARP];
    WalkStack stack;
};

struct Leaf {
    Target target;
    uint32_t count, place; // of this lane's body
};

// One lane's sums, for its own body.
struct Sums {
    Field pairs;
    float distant[4]; // from cells that each body accepts though its leaf could not
    int least_square; // of the pairs that this lane has summed, as bits, which are in the same order
};

WARP_FUNCTION float4 seen_from(const Cell *leaf, Body body) {
    return {(float)(body.x - leaf->x), (float)(body.y - leaf->y), (float)(body.z - leaf->z), (float)body.strength};
}

WARP_FUNCTION float4 padding() {
    return {PADDING_DISTANCE, 0, 0, 0};
}

// Gives the bits of the squared distance.
template <bool potentials>
WARP_FUNCTION int add_pair(float4 target, float4 source, float softening_squared, float *x, float *y, float *z,
                           float *potential) {
    float dx = target.x - source.x, dy = target.y - source.y, dz = target.z - source.z;
    float square = SOFTENED_SQUARE(dx, dy, dz, softening_squared), inverse = inverse_root(square);
    float term = source.w * inverse, size = term * (inverse * inverse);
    *x = fmaf(size, dx, *x);
    *y = fmaf(size, dy, *y);
    *z = fmaf(size, dz, *z);
    if (potentials)
        *potential += term;
    return __float_as_int(square);
}

template <bool potentials> WARP_FUNCTION void add_own_pairs(const Leaf *leaf, const Shared *shared, Sums *sums) {
    float x = 0, y = 0, z = 0, potential = 0;
    float4 target = shared->own[lane_index()];
    uint32_t self = leaf->place - leaf->target.cell.first;
#pragma unroll 4
    for (uint32_t other = 0; other < leaf->count; other++) {
        float4 source = shared->own[other];
        if (other != self)
            sums->least_square =
                min(sums->least_square,
                    add_pair<potentials>(target, source, leaf->target.softening_squared, &x, &y, &z, &potential));
    }
    sums->pairs = {x, y, z, potential};
}

// Each lane brings `count` bodies from `first` on, or none. They are packed into tiles of 32.
template <bool potentials>
WARP_FUNCTION void add_pairs(const Tree *tree, const Leaf *leaf, uint32_t first, uint32_t count, Shared *shared,
                             Sums *sums) {
    uint32_t end = warp_sum_through(count), start = end - count, total = __shfl_sync(WHOLE_WARP, end, WARP - 1);
    uint32_t run = lanes_below(__ballot_sync(WHOLE_WARP, count > 0)), runs_before = 0;
    if (total == 0)
        return;
    if (count > 0)
        shared->run_bases[run] = first - start;
    __syncwarp();
    auto fetch = [&](uint32_t base) {
        uint32_t starts = run_starts(count > 0, start, base);
        uint32_t run_base = shared->run_bases[runs_before + starts_through(starts) - 1];
        runs_before += __popc(starts);
        return tree->bodies[run_base + min(base + lane_index(), total - 1)];
    };

    float4 targets[SLOTS];
    float x[SLOTS] = {0}, y[SLOTS] = {0}, z[SLOTS] = {0}, potential[SLOTS] = {0};
    UNROLLED for (int slot = 0; slot < SLOTS; slot++) {
        targets[slot] = shared->own[slot * GROUP + lane_index() % GROUP];
    }
    Body next = fetch(0);
    for (uint32_t base = 0; base < total; base += WARP) {
        shared->tile[lane_index()] = base + lane_index() < total ? seen_from(&leaf->target.cell, next) : padding();
        __syncwarp();
        float4 sources[GROUP];
        UNROLLED for (int source = 0; source < GROUP; source++) {
            sources[source] = shared->tile[source * GROUPS + lane_index() / GROUP];
        }
        next = fetch(base + WARP); // arrives while this tile is summed
        __syncwarp();
        UNROLLED for (int slot = 0; slot < SLOTS; slot++) {
            if (slot * GROUP >= leaf->count)
                break;
            int squares[GROUP];
            UNROLLED for (int source = 0; source < GROUP; source++) {
                squares[source] = add_pair<potentials>(targets[slot], sources[source], leaf->target.softening_squared,
                                                       &x[slot], &y[slot], &z[slot], &potential[slot]);
            }
            sums->least_square =
                __vimin3_s32(__vimin3_s32(sums->least_square, squares[0], squares[1]), squares[2], squares[3]);
        }
    }
    warp_fold<SLOTS, GROUP>(x);
    warp_fold<SLOTS, GROUP>(y);
    warp_fold<SLOTS, GROUP>(z);
    if (potentials)
        warp_fold<SLOTS, GROUP>(potential);
    sums->pairs = field_sum(sums->pairs, {x[0], y[0], z[0], potential[0]});
}

WARP_FUNCTION void add_pairs_precisely(const Tree *tree, const Leaf *leaf, uint32_t first, uint32_t count, Sums *sums) {
    for (uint32_t lanes = __ballot_sync(WHOLE_WARP, count > 0); lanes; lanes &= lanes - 1) {
        int lane = TRAILING_ZEROS(lanes);
        body_add_precisely(tree, leaf->place, __shfl_sync(WHOLE_WARP, first, lane),
                           __shfl_sync(WHOLE_WARP, first + count, lane), &sums->pairs);
    }
}

// Adds the multipoles of each lane's cell, if it has one that every body accepts. Gives whether it has to be opened.
template <int order> WARP_FUNCTION bool add_cells(const Tree *tree, const Leaf *leaf, uint32_t my_cell, Sums *sums) {
    bool open = false;
    for (uint32_t lanes = __ballot_sync(WHOLE_WARP, my_cell != NO_CELL); lanes; lanes &= lanes - 1) {
        uint32_t lane = TRAILING_ZEROS(lanes), index = __shfl_sync(WHOLE_WARP, my_cell, lane);
        Target point = target_at(leaf->target, tree->bodies[leaf->place]);
        Cell source = tree->cells[index];
        float offset[3], multipoles[MULTIPOLE_TERMS(order)];
        cell_seen_from(&point.cell, source.x, source.y, source.z, offset);
        if (!__all_sync(WHOLE_WARP, target_accepts(tree, order, &point, &source, offset))) {
            open |= lane == lane_index();
            continue;
        }
        Separation separation;
        lanes_load_source(tree, order, index, &point, offset, 0, &separation, multipoles);
        expansion_translate(order, 4, &separation, multipoles, sums->distant);
    }
    return open;
}

template <int order, bool potentials> WARP_FUNCTION void sum_leaf(const Tree *tree, uint32_t index, Shared *shared) {
    Leaf leaf = {target_for(tree, 0, index)};
    const Cell *cell = &leaf.target.cell;
    leaf.target.allowance = tree->notes[index].allowance;
    leaf.count = cell->end - cell->first;
    leaf.place = min(cell->first + lane_index(), cell->end - 1);
    Sources list = sources_in(tree, tree->notes[index].list);
    __syncwarp();
    shared->own[lane_index()] = seen_from(cell, tree->bodies[leaf.place]);
    __syncwarp();

    Sums sums;
    for (bool precise = !leaf_may_be_quick(tree, &leaf.target);; precise = true) {
        sums = {{0, 0, 0, 0}, {0, 0, 0, 0}, __float_as_int(INFINITY)};
        if (precise)
            body_add_precisely(tree, leaf.place, cell->first, cell->end, &sums.pairs);
        else
            add_own_pairs<potentials>(&leaf, shared, &sums);
        for (Walk walk = {list, &shared->stack, 0}; walk_goes_on(&walk);) {
            uint32_t source_index = walk_take(tree, &walk);
            Cell source = tree->cells[source_index == NO_CELL ? index : source_index];
            bool is_leaf = cell_is_leaf(&source);
            walk_open(&walk, add_cells<order>(tree, &leaf, is_leaf ? NO_CELL : source_index, &sums), &source);
            uint32_t count = is_leaf && source_index != NO_CELL ? source.end - source.first : 0;
            if (precise)
                add_pairs_precisely(tree, &leaf, source.first, count, &sums);
            else
                add_pairs<potentials>(tree, &leaf, source.first, count, shared, &sums);
        }
        if (precise || __all_sync(WHOLE_WARP, __int_as_float(sums.least_square) >= leaf_least_square(tree, cell)))
            break;
    }

    float locals[LOCAL_TERMS(order)];
    quads_load(local_quads(tree, order, index), 1, LOCAL_TERMS(order), locals);
    if (lane_index() < leaf.count)
        body_finish(tree, order, cell, locals, leaf.place, sums.pairs, sums.distant);
}

template <int order, bool potentials>
static __global__ void __launch_bounds__(WARPS *WARP, NEAR_BLOCKS)
    near_kernel(const __grid_constant__ Tree tree, Part part) {
    __shared__ Shared shared[WARPS];
    if (!tree_stands(&tree) || tree.task->failure)
        return;
    CellRange cells = part_cells(&tree, part);
    uint32_t warp = threadIdx.x / WARP;
    for (uint32_t index = cells.first + blockIdx.x * WARPS + warp; index < cells.end; index += gridDim.x * WARPS)
        sum_leaf<order, potentials>(&tree, index, &shared[warp]);
}

bool cuda_tree_near(CudaDevice *device, const Tree *tree, Part part, const FieldOptions *options, GError **error) {
    static void (*const kernels[2][2])(Tree, Part) = {{near_kernel<ORDER_LOW, false>, near_kernel<ORDER_LOW, true>},
                                                      {near_kernel<ORDER_HIGH, false>, near_kernel<ORDER_HIGH, true>}};
    return cuda_launch(device, kernels[tree->accuracy.order == ORDER_HIGH][options->potentials],
                       {part_blocks(part, options->most, WARPS), WARPS * WARP}, error, *tree, part);
}
