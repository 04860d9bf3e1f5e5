// The direct sum with Newton's third law, in fp32, for bodies that are sorted in space.
//
// A warp holds a tile of neighbouring targets. Measure targets t and sources s from the tile's centre, and let
// D = |s|^2 + softening^2. A pair's softened squared distance is then D (1 + |t|^2 / D - 2 t.s / D). For a source
// well clear of the tile little cancels in that bracket, and it is a dot product. With w = bracket^(-3/2), a target's
// field is
//     t sum(w m / D^(3/2)) - sum(w m s / D^(3/2)),
// and a source's is alike. So the brackets and both sums are products of matrices, which go to the tensor cores, and
// only w is left to make pair by pair. The few strips that come near the tile go to pairs_meet.
#pragma once

#include "kernels/cuda/pairs.cuh"
#include "kernels/cuda/tensor.cuh"

constexpr uint32_t TILE_LANE_TARGETS = 4;
constexpr uint32_t SORTED_BLOCKS = 3; // on a multiprocessor
constexpr uint32_t TILE_TARGETS = TILE_LANE_TARGETS * GROUP_LANES;
constexpr uint32_t TILE_BANDS = TILE_TARGETS / 16; // of targets: a matrix's side
constexpr uint32_t RING_ROW_BODIES = PAIRS_WARPS * TILE_TARGETS;
constexpr uint32_t CHUNK_SOURCES = PAIRS_THREADS; // that a block meets between barriers
constexpr uint32_t ROW_CHUNKS = RING_ROW_BODIES / CHUNK_SOURCES;

// How many tile radii from the centre a source is clear. The bracket is then 1/9 or more, and is off by about 2e-7.
constexpr float CLEAR_RADII = 1.5f;

// Rows of targets lie on a ring. Each meets itself, the half of the ring ahead of it, and any bodies past the last row.
// A block takes one part of that: every `parts`-th chunk, so that the near ones, which are slow and lie together, are
// spread out.
struct Ring {
    uint32_t rows, parts;
};

PORTABLE Ring ring_of(uint32_t targets) {
    const uint32_t rows = divide_up(targets, RING_ROW_BODIES);
    // Enough blocks to keep the last wave short, and few enough chunks in each to keep its sums in fp32 short.
    return {rows, rows < 64 ? rows / 2 + 1 : rows / 64 + 32};
}

// What a lane's body brings to the products, on its way from one lane to those that need it.
struct Operands {
    uint4 factors[2][GROUP_LANES]; // of the bracket: they pair high with high, high with low, low with high, 1 with 1
    uint4 moments[GROUP_LANES];    // strength times (position, 1), interleaved
    float4 sums[GROUP_LANES];      // and the way back
};

// A warp's shared memory.
struct TileStage {
    Triple<float> near_sums[TILE_TARGETS];
    union {
        Strip<float> strip;
        Operands operands;
    };
};

// Lengths in its operands are in radii, and strengths in units of `strength`.
struct Tile {
    const Point<float> *points;
    uint32_t first, count; // the first target, and all the points
    uint4 factors[TILE_BANDS];
    uint2 moments[TILE_BANDS];
    float2 sums[TILE_BANDS]; // in lane 4g + t: moment t of the band's targets g and g + 8
    Triple<float> center;
    float radius, per_radius, strength, per_strength, softening_squared;
};

// Past the count, the last point stands in, with no strength.
TEAM_FUNCTION Point<float> tile_load(const Tile &tile, uint32_t index) {
    const Point<float> *place = tile.points + count_min(index, tile.count - 1);
    Point<float> point = {__ldg(&place->first), __ldg(&place->second)};
    point.first.w = index < tile.count ? point.first.w : 0;
    return point;
}

TEAM_FUNCTION Triple<float> tile_offset(const Tile &tile, const Point<float> &point) {
    return point_difference(point, {{tile.center.x, tile.center.y, tile.center.z, 0}, {}});
}

// The power of two in which the greatest of the lanes' sizes is 256 to 512, high in fp16's range; and its reciprocal.
TEAM_FUNCTION float group_unit(float size, float *reciprocal) {
#if __CUDA_ARCH__ >= 800
    const uint32_t greatest = __reduce_max_sync(ALL_LANES, __float_as_uint(size));
#else
    const uint32_t greatest = __float_as_uint(group_max(size));
#endif
    const uint32_t bits = max(greatest & 0x7f800000, 9 << 23) - (8 << 23);
    *reciprocal = __uint_as_float(0x7f000000 - bits);
    return __uint_as_float(bits);
}

// The factors of 16 lanes' bodies: each half of the factors of the first 8, and of the next 8.
TEAM_FUNCTION uint4 operands_factors(const Operands &operands, uint32_t first, uint32_t lane) {
    return tensor_load<false>(&operands.factors[lane / 16][first + lane % 16]);
}

// Sets the centre, the radius and the unit of strength.
TEAM_FUNCTION void tile_measure(Tile &tile, const Point<float> own[TILE_LANE_TARGETS]) {
    const auto greatest = [&](auto of) {
        float value = of(own[0]);
#pragma unroll
        for (uint32_t c = 1; c < TILE_LANE_TARGETS; c++)
            value = fmaxf(value, of(own[c]));
        return group_max(value);
    };
    const auto middle = [&](float float4::*axis) {
        return (greatest([&](auto &point) { return point.first.*axis; }) -
                greatest([&](auto &point) { return -(point.first.*axis); })) /
               2;
    };
    tile.center = {middle(&float4::x), middle(&float4::y), middle(&float4::z)};
    tile.radius = sqrtf(greatest(
        [&](auto &point) { return softened_square<false>(tile_offset(tile, point), (float)SOFTENING_FLOOR(false)); }));
    tile.per_radius = 1 / tile.radius;
    tile.strength = group_unit(greatest([](auto &point) { return fabsf(point_strength(point)); }), &tile.per_strength);
}

TEAM_FUNCTION Triple<float> tile_place(const Tile &tile, const Point<float> &target) {
    const Triple<float> at = tile_offset(tile, target);
    return {at.x * tile.per_radius, at.y * tile.per_radius, at.z * tile.per_radius};
}

TEAM_FUNCTION void tile_begin(Tile &tile, TileStage &stage, uint32_t lane) {
    Point<float> own[TILE_LANE_TARGETS];
#pragma unroll
    for (uint32_t c = 0; c < TILE_LANE_TARGETS; c++) {
        own[c] = tile_load(tile, tile.first + lane + c * GROUP_LANES);
        stage.near_sums[lane + c * GROUP_LANES] = {};
    }
    tile_measure(tile, own);
#pragma unroll
    for (uint32_t c = 0; c < TILE_LANE_TARGETS; c++) {
        const Triple<float> t = tile_place(tile, own[c]);
        const Halves xy = halves_of(t.x, t.y), zw = halves_of(t.z, softened_square<false>(t, 0.0f));
        const float strength = point_strength(own[c]) * tile.per_strength;
        __syncwarp();
        stage.operands.factors[0][lane] = {xy.high, zw.high, xy.low, zw.low};
        stage.operands.factors[1][lane] = {xy.high, zw.high, HALF_ONE, 0};
        stage.operands.moments[lane] = halves_interleaved({strength * t.x, strength * t.y, strength * t.z, strength});
        __syncwarp();
        const uint4 moments = tensor_load<true>(&stage.operands.moments[lane]);
#pragma unroll
        for (uint32_t half = 0; half < 2; half++) {
            tile.factors[2 * c + half] = operands_factors(stage.operands, 16 * half, lane);
            tile.moments[2 * c + half] = half ? uint2{moments.z, moments.w} : uint2{moments.x, moments.y};
            tile.sums[2 * c + half] = {};
        }
    }
}

// Both return the tile's effect on this lane's source.
template <bool planar>
TEAM_FUNCTION Triple<float> tile_meet_near(const Tile &tile, TileStage &stage, Point<float> source, uint32_t lane) {
    Row<float, TILE_LANE_TARGETS> row = {{}, {}, tile.softening_squared};
#pragma unroll
    for (uint32_t c = 0; c < TILE_LANE_TARGETS; c++)
        row.target[c] = tile_load(tile, tile.first + lane + c * GROUP_LANES);
    const Triple<float> reaction = pairs_meet<planar, false, false>(row, stage.strip, source, lane);
#pragma unroll
    for (uint32_t c = 0; c < TILE_LANE_TARGETS; c++)
        add_scaled<planar>(&stage.near_sums[lane + c * GROUP_LANES], 1.0f, row.sum[c]);
    return reaction;
}

// The weights of 16 sources, in rows, with a band of targets: their high parts, and their low ones.
TEAM_FUNCTION void tile_weigh(uint4 sources, uint4 targets, uint4 weights[2]) {
    uint2 high[2], low[2];
#pragma unroll
    for (int side = 0; side < 2; side++) {
        float4 bracket = {};
        tensor_add_product(&bracket, sources, side ? uint2{targets.y, targets.w} : uint2{targets.x, targets.z});
        tensor_split(
            {inverse_cube(bracket.x), inverse_cube(bracket.y), inverse_cube(bracket.z), inverse_cube(bracket.w)},
            &high[side], &low[side]);
    }
    weights[0] = {high[0].x, high[0].y, high[1].x, high[1].y};
    weights[1] = {low[0].x, low[0].y, low[1].x, low[1].y};
}

// The sums of 16 bodies, whose moments lie across the lanes, for those bodies' own lanes.
TEAM_FUNCTION void operands_return(Operands &operands, uint32_t first, uint32_t lane, float2 sums) {
    ((float *)&operands.sums[first])[lane] = sums.x;
    ((float *)&operands.sums[first + 8])[lane] = sums.y;
}

TEAM_FUNCTION Triple<float> tile_meet_clear(Tile &tile, Operands &operands, Triple<float> at, float square,
                                            float strength, uint32_t lane) {
    const float inverse = inverse_root_float(square + tile.softening_squared), size = tile.radius * inverse;
    const Triple<float> toward = {at.x * inverse, at.y * inverse, at.z * inverse};
    const Halves xy = halves_of(-2 * size * toward.x, -2 * size * toward.y);
    const Halves zw = halves_of(-2 * size * toward.z, size * size);
    const float per_square = inverse * inverse, pull = strength * per_square;
    float per_unit;
    const float unit =
        group_unit(fabsf(pull) * fmaxf(fmaxf(fabsf(toward.x), fabsf(toward.y)), fabsf(toward.z)), &per_unit);
    const float scaled = pull * per_unit;
    __syncwarp();
    operands.factors[0][lane] = {xy.high, zw.high, xy.high, zw.high};
    operands.factors[1][lane] = {xy.low, zw.low, HALF_ONE, 0};
    operands.moments[lane] =
        halves_interleaved({scaled * toward.x, scaled * toward.y, scaled * toward.z, scaled * size});
    __syncwarp();

    const uint4 factors[2] = {operands_factors(operands, 0, lane), operands_factors(operands, 16, lane)};
    const uint4 moments = tensor_load<true>(&operands.moments[lane]);
    float4 source_sums[2] = {};
#pragma unroll
    for (uint32_t band = 0; band < TILE_BANDS; band++) {
        float4 sum = {};
#pragma unroll
        for (uint32_t half = 0; half < 2; half++) {
            uint4 weights[2];
            tile_weigh(factors[half], tile.factors[band], weights);
#pragma unroll
            for (int part = 1; part >= 0; part--) {
                tensor_add_product(&source_sums[half], weights[part], tile.moments[band]);
                tensor_add_product(&sum, tensor_transposed(weights[part]),
                                   half ? uint2{moments.z, moments.w} : uint2{moments.x, moments.y});
            }
        }
        // Tensor cores round toward zero, so long sums are kept outside them.
        tile.sums[band] = {fmaf(unit, sum.x + sum.y, tile.sums[band].x), fmaf(unit, sum.z + sum.w, tile.sums[band].y)};
    }
#pragma unroll
    for (uint32_t half = 0; half < 2; half++) {
        const float4 sum = source_sums[half];
        operands_return(operands, 16 * half, lane, {sum.x + sum.y, sum.z + sum.w});
    }
    __syncwarp();
    const float4 sum = operands.sums[lane];
    const float scale = tile.strength * per_square;
    return {scale * fmaf(toward.x, sum.w, -size * sum.x), scale * fmaf(toward.y, sum.w, -size * sum.y),
            scale * fmaf(toward.z, sum.w, -size * sum.z)};
}

// The whole sum of target lane + 32 c.
TEAM_FUNCTION Triple<float> tile_sum(const Tile &tile, TileStage &stage, uint32_t c, uint32_t lane) {
    __syncwarp();
    operands_return(stage.operands, 0, lane, tile.sums[2 * c]);
    operands_return(stage.operands, 16, lane, tile.sums[2 * c + 1]);
    __syncwarp();
    const float4 sum = stage.operands.sums[lane];
    const Triple<float> t = tile_place(tile, tile_load(tile, tile.first + lane + c * GROUP_LANES));
    const Triple<float> near = stage.near_sums[lane + c * GROUP_LANES];
    return {near.x + fmaf(t.x, sum.w, -sum.x), near.y + fmaf(t.y, sum.w, -sum.y), near.z + fmaf(t.z, sum.w, -sum.z)};
}

template <bool planar>
__global__ void __launch_bounds__(PAIRS_THREADS, SORTED_BLOCKS) sorted_kernel(const Pairs pairs, uint64_t first_block) {
    __shared__ TileStage stages[PAIRS_WARPS];
    __shared__ Triple<float> reactions[2][PAIRS_WARPS][CHUNK_SOURCES]; // for even and odd turns
    cuda_await_earlier();
    const uint32_t count = pairs.task->count, lane = threadIdx.x % GROUP_LANES;
    const uint32_t warp = __shfl_sync(ALL_LANES, threadIdx.x / GROUP_LANES, 0);
    const uint32_t targets = count / pairs.bodies_each;
    const Ring ring = ring_of(targets);
    const uint32_t block = (uint32_t)first_block + blockIdx.x;
    if (count < pairs.sorted_fewest || block >= ring.rows * ring.parts || pairs.control->scattered != pairs.serial)
        return;
    const uint32_t row = block % ring.rows;
    // Of two rows that face each other across the ring, the first takes their pairs.
    const uint32_t ring_chunks = ROW_CHUNKS * (1 + (ring.rows - (2 * row >= ring.rows)) / 2);
    const uint32_t around = ring.rows * RING_ROW_BODIES;
    const uint32_t chunks = ring_chunks + (count > around ? divide_up(count - around, CHUNK_SOURCES) : 0);

    TileStage &stage = stages[warp];
    Tile tile = {(const Point<float> *)pairs.task->fields, row * RING_ROW_BODIES + warp * TILE_TARGETS, count};
    tile.softening_squared = (float)frame_floored_softening(&pairs.control->frame, false);
    tile_begin(tile, stage, lane);
    const float clear_square = CLEAR_RADII * CLEAR_RADII * tile.radius * tile.radius;

    const auto first_source = [&](uint32_t chunk) {
        const uint32_t ahead = row * RING_ROW_BODIES + chunk * CHUNK_SOURCES;
        return chunk >= ring_chunks ? around + (chunk - ring_chunks) * CHUNK_SOURCES
               : ahead < around     ? ahead
                                    : ahead - around;
    };
    for (uint32_t chunk = block / ring.rows, turn = 0; chunk < chunks; chunk += ring.parts, turn ^= 1) {
        const uint32_t first = first_source(chunk);
        prefetch(tile.points + count_min(first_source(chunk + ring.parts) + threadIdx.x, count - 1));
#pragma unroll 1
        for (uint32_t index = lane; index < CHUNK_SOURCES; index += GROUP_LANES) {
            const Point<float> source = tile_load(tile, first + index);
            const Triple<float> at = tile_offset(tile, source);
            const float square = softened_square<planar>(at, 0.0f);
            reactions[turn][warp][index] =
                __all_sync(ALL_LANES, square > clear_square)
                    ? tile_meet_clear(tile, stage.operands, at, square, point_strength(source), lane)
                    : tile_meet_near<planar>(tile, stage, source, lane);
        }
        __syncthreads();
        // Within its own row a pair comes up twice, once with each body as the target.
        if (chunk >= ROW_CHUNKS) {
            Triple<float> reaction = reactions[turn][0][threadIdx.x];
#pragma unroll
            for (uint32_t other = 1; other < PAIRS_WARPS; other++)
                add_scaled<planar>(&reaction, 1.0f, reactions[turn][other][threadIdx.x]);
            pairs_flush<planar>(pairs, first + threadIdx.x, targets, reaction);
        }
    }
#pragma unroll
    for (uint32_t c = 0; c < TILE_LANE_TARGETS; c++)
        pairs_flush<planar>(pairs, tile.first + lane + c * GROUP_LANES, targets, tile_sum(tile, stage, c, lane));
}
