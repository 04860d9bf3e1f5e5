// The last pass. A warp takes a leaf, sums the sources that were too near for its locals, and hands its fields over.
#include "kernels/cuda/tree/alone.cuh"
#include "kernels/cuda/tree/pairs.cuh"

constexpr int WARPS = 8;
constexpr int BLOCKS = 2;

// A lane's sums for its body. They wait in shared memory, which leaves the registers to the pairs.
struct __align__(16) Sums {
    Field pairs;
    float distant[4]; // from cells that each body accepts though its leaf could not
};

struct Shared {
    Sums sums[WARP];
    float steepness[WARP]; // see body_is_doubtful
    Pairs pairs;
    WalkStack stack;
};

// This lane's body. Spare lanes take the last one again.
TEAM_FUNCTION uint32_t place_in(const Target *leaf) {
    return min(leaf->cell.first + lane_index(), leaf->cell.end - 1);
}

// Adds the multipoles of each lane's cell, if it has one that every body accepts. Gives whether it has to be opened.
template <bool potentials>
TEAM_FUNCTION bool add_cells(const Tree *tree, const Target *leaf, uint32_t my_cell, Sums *sums) {
    bool open = false;
    if (my_cell != NO_CELL) {
        UNROLLED for (int quad = 0; quad < QUADS(TERMS_BELOW(POINT_ORDER)); quad++) {
            prefetch(multipole_quad(tree, my_cell, quad));
        }
    }

    for (uint32_t lanes = __ballot_sync(ALL_LANES, my_cell != NO_CELL); lanes; lanes &= lanes - 1) {
        uint32_t lane = TRAILING_ZEROS(lanes), index = __shfl_sync(ALL_LANES, my_cell, lane);
        Target point = target_at(*leaf, tree->bodies[place_in(leaf)], place_in(leaf));
        Cell source = tree->cells[index];
        float offset[3], multipoles[MULTIPOLE_TERMS];
        cell_seen_from(&point.cell, source.x, source.y, source.z, offset);
        if (!__all_sync(ALL_LANES, target_accepts(tree, POINT_ORDER, &point, &source, offset))) {
            open |= lane == lane_index();
            continue;
        }
        Separation separation;
        lanes_load_source(tree, POINT_ORDER, index, &point, offset, 0, &separation, multipoles);
        expansion_translate(POINT_ORDER, 1, potentials, &separation, multipoles, sums->distant);
    }
    return open;
}

TEAM_FUNCTION void add_pairs_precisely(const Tree *tree, const Target *leaf, uint32_t first, uint32_t count,
                                       Sums *sums) {
    Field sum = sums->pairs;
    for (uint32_t lanes = __ballot_sync(ALL_LANES, count > 0); lanes; lanes &= lanes - 1) {
        int lane = TRAILING_ZEROS(lanes);
        body_add_precisely(tree, place_in(leaf), __shfl_sync(ALL_LANES, first, lane),
                           __shfl_sync(ALL_LANES, first + count, lane), &sum);
    }
    sums->pairs = sum;
}

// Gives false if fp32 could not resolve or hold some pair.
template <bool potentials>
TEAM_FUNCTION bool sum_sources(const Tree *tree, uint32_t index, const Target *leaf, bool precise, Shared *shared) {
    Sums *sums = &shared->sums[lane_index()];
    Walk walk = {sources_of_cell(tree, LIST_DEFERRED, 0, index), &shared->stack, 0};
    int least_square = __float_as_int(INFINITY);
    *sums = {};
    shared->steepness[lane_index()] = 0;
    if (precise)
        add_pairs_precisely(tree, leaf, leaf->cell.first, lane_index() == 0 ? leaf->cell.end - leaf->cell.first : 0,
                            sums);
    else
        sums->pairs = pairs_within<potentials>(&shared->pairs, leaf, &least_square, &shared->steepness[lane_index()]);
    while (walk_goes_on(&walk)) {
        Waiting waiting = {0, 0};
        while (walk_goes_on(&walk) && waiting.runs <= RUNS_MAX - WARP) {
            uint32_t source_index = walk_take(&walk);
            Cell source = tree->cells[source_index == NO_CELL ? index : source_index];
            bool is_leaf = cell_is_leaf(&source);
            uint32_t count = is_leaf && source_index != NO_CELL ? source.end - source.first : 0;
            if (precise)
                add_pairs_precisely(tree, leaf, source.first, count, sums);
            else
                pairs_queue(&shared->pairs, &waiting, source.first, count);
            walk_open(&walk, add_cells<potentials>(tree, leaf, is_leaf ? NO_CELL : source_index, sums), &source);
        }
        if (waiting.runs == 0)
            continue;
        Field sum = leaf->softening_squared >= leaf_least_square(tree, &leaf->cell)
                        ? pairs_sum<potentials, false>(tree, &shared->pairs, leaf, waiting.bodies, &least_square)
                        : pairs_sum<potentials, true>(tree, &shared->pairs, leaf, waiting.bodies, &least_square);
        sums->pairs = field_sum(sums->pairs, sum);
    }
    return __all_sync(ALL_LANES, __int_as_float(least_square) >= leaf_least_square(tree, &leaf->cell));
}

template <bool potentials, bool queues> TEAM_FUNCTION void sum_leaf(const Tree *tree, uint32_t index, Shared *shared) {
    Target leaf = leaf_target(tree, index);
    prefetch(local_quads(tree, index) + min(lane_index(), QUADS(LOCAL_TERMS) - 1));
    prefetch(&tree->origins[place_in(&leaf)]);
    __syncwarp();
    shared->pairs.own[lane_index()] = near_body(&leaf.cell, tree->bodies[place_in(&leaf)]);
    __syncwarp();
    bool precise = !leaf_may_be_quick(tree, &leaf);
    while (!sum_sources<potentials>(tree, index, &leaf, precise, shared) && !precise)
        precise = true;

    float locals[LOCAL_TERMS];
    quads_load(local_quads(tree, index), 1, LOCAL_TERMS, locals);
    const Sums *sums = &shared->sums[lane_index()];
    Field field =
        body_add_locals(tree, &leaf.cell, locals, place_in(&leaf), field_add_locals(sums->pairs, sums->distant));
    float size = field_size(field);
    bool has_body = leaf.cell.first + lane_index() < leaf.cell.end,
         doubtful = body_is_doubtful(tree, &leaf, shared->steepness[lane_index()], size);
    if (has_body && !doubtful)
        body_hand_over(tree, potentials, place_in(&leaf), field);
    if (has_body && doubtful && queues)
        doubtful_queue(tree, {index, place_in(&leaf), size});
    for (uint32_t lanes = queues ? 0 : __ballot_sync(ALL_LANES, has_body && doubtful); lanes; lanes &= lanes - 1)
        doubtful_settle<potentials>(tree, &leaf, leaf.cell.first + TRAILING_ZEROS(lanes),
                                    __shfl_sync(ALL_LANES, size, TRAILING_ZEROS(lanes)), &shared->stack);
}

template <bool potentials, bool queues>
static __global__ void __launch_bounds__(WARPS *WARP, BLOCKS)
    near_kernel(const __grid_constant__ Tree tree, Part part) {
    extern __shared__ Shared shared[];
    cuda_await_earlier();
    if (tree_stands(&tree) && !tree.task->failure)
        warps_share(&tree, part, [&](uint32_t index, uint32_t later) {
            while_fetching(&tree, LIST_DEFERRED, 0, later,
                           [&] { sum_leaf<potentials, queues>(&tree, index, &shared[threadIdx.x / WARP]); });
        });
}

template <bool potentials>
static __global__ void __launch_bounds__(WARPS *WARP, BLOCKS)
    alone_kernel(const __grid_constant__ Tree tree, uint32_t piece, uint32_t pieces) {
    __shared__ WalkStack stacks[WARPS];
    cuda_await_earlier();
    const uint32_t count = tree_stands(&tree) && !tree.task->failure ? tree.state->doubtful : 0;
    const uint32_t warp = threadIdx.x / WARP, warps = WARPS * gridDim.x;
    for (uint32_t index = piece * warps + warp * gridDim.x + blockIdx.x; index < count; index += pieces * warps) {
        const Doubtful body = doubtful_at(&tree, index);
        const Target leaf = leaf_target(&tree, body.leaf);
        doubtful_settle<potentials>(&tree, &leaf, body.place, body.size, &stacks[warp]);
    }
}

bool cuda_tree_near(CudaDevice *device, const Tree *tree, Part part, const FieldOptions *options, GError **error) {
    static void (*const kernels[2][2])(Tree, Part) = {{near_kernel<false, false>, near_kernel<false, true>},
                                                      {near_kernel<true, false>, near_kernel<true, true>}};
    Launch shape = shape_for_sharing(device, BLOCKS, WARPS);
    shape.shared_bytes = WARPS * sizeof(Shared);
    return cuda_launch(device, kernels[options->potentials][doubtful_wait(part.count)], shape, error, *tree, part);
}

bool cuda_tree_alone(CudaDevice *device, const Tree *tree, uint32_t piece, uint32_t pieces, const FieldOptions *options,
                     GError **error) {
    return cuda_launch(device, options->potentials ? alone_kernel<true> : alone_kernel<false>,
                       shape_for_sharing(device, BLOCKS, WARPS), error, *tree, piece, pieces);
}
