// The direct sum without Newton's third law. A warp takes a few targets and its lanes share out the sources, so a few
// hundred bodies keep a whole GPU busy and no sum is shared between warps. It serves small populations from inside the
// step's own kernel, and potentials at any size.
#pragma once

#include "kernels/cuda/point.cuh"
#include "kernels/step/exact.h"
#include "kernels/step/tiles.h"

// Sources pass through dynamic shared memory, this many for each thread of the block at a time.
constexpr uint32_t GATHER_SOURCES_PER_THREAD = 2;
constexpr uint32_t GATHER_SHARED_PER_THREAD = GATHER_SOURCES_PER_THREAD * sizeof(Body);

// A block of any size stages up to FEW_BODIES at once.
constexpr uint32_t FEW_BITS = 7;
constexpr uint32_t FEW_BODIES = 1 << FEW_BITS;
constexpr uint32_t FEW_AT_ONCE = 4;
constexpr uint32_t GATHER_SHARED_LEAST = FEW_BODIES * sizeof(Body);

struct Gather {
    const Body *bodies;
    Field *fields; // from the first target's on
    uint32_t count;
    uint32_t first, end, stride; // targets
    double softening;
    Frame frame;
    uint32_t threads;    // this many of each block's first take part
    uint32_t stage_size; // sources in dynamic shared memory, a multiple of GROUP_LANES
};

// All targets, by all threads.
TEAM_FUNCTION Gather gather_of(const Body *bodies, Field *fields, uint32_t count, const FieldOptions *options) {
    return {bodies,
            fields,
            count,
            0,
            options->stride == 1 ? count : count / options->stride,
            options->stride,
            options->softening,
            frame_choose(bodies, count, options),
            blockDim.x,
            GATHER_SOURCES_PER_THREAD * blockDim.x};
}

// Threads that take no part call it too, from wherever they are.
TEAM_FUNCTION void gather_sync() {
    __barrier_sync_count(1, blockDim.x);
}

template <int at_once, typename Half>
TEAM_FUNCTION void gather_stage_sources(const Gather &task, uint32_t base, uint32_t count, Half *firsts,
                                        Half *seconds) {
#pragma unroll 1
    for (uint32_t first = threadIdx.x; first < count; first += at_once * task.threads) {
        Body bodies[at_once];
#pragma unroll
        for (uint32_t k = 0; k < at_once; k++)
            bodies[k] = task.bodies[base + count_min(first + k * task.threads, count - 1)];
#pragma unroll
        for (uint32_t k = 0, i = first; k < at_once && i < count; k++, i += task.threads) {
            Point<decltype(Half::x)> point;
            point_set(&point, frame_enter(&task.frame, bodies[k]));
            firsts[i] = point.first;
            seconds[i] = point.second;
        }
    }
    gather_sync();
}

// The last resort, for each lane whose sum did not hold. A whole warp calls it.
TEAM_FUNCTION void gather_redo(const Body *bodies, uint32_t count, double softening, bool held, uint32_t body,
                               Field *field) {
    const uint32_t lane = threadIdx.x % GROUP_LANES;
    for (uint32_t redo = __ballot_sync(ALL_LANES, !held); redo != 0; redo &= redo - 1) {
        const uint32_t owner = __ffs((int)redo) - 1;
        const Field exact = field_exact(lane, bodies, count, __shfl_sync(ALL_LANES, body, owner), softening);
        if (lane == owner)
            *field = exact;
    }
}

// Each lane that `has_sum` stores the field of its body. A whole warp calls it.
template <typename Real>
TEAM_FUNCTION void gather_store(const Gather &task, bool has_sum, uint32_t body, RoughBody target, Field sum) {
    const bool held = frame_holds(&task.frame, sizeof(Real) == sizeof(double), target, sum, FRAME_WEAKEST_FIELD);
    Field field = frame_leave(&task.frame, sum);
    gather_redo(task.bodies, task.count, task.softening, held | !has_sum, body, &field);
    if (has_sum)
        task.fields[body - task.first * task.stride] = field;
}

// A lane adds sources lane, lane + 32 and so on, so a target's sum does not depend on the team or on `targets`.
// With `potentials`, which is also used for large counts, each stage's sums are carried on in fp64.
template <typename Real, int targets, bool potentials, int at_once = 1>
TEAM_FUNCTION void gather_fields(Team team, const Gather &task) {
    using Half = typename Point<Real>::Half;
    extern __shared__ float4 gather_stage[];
    const bool precise = sizeof(Real) == sizeof(double);
    const uint32_t stage_size = task.stage_size, first_group = team.spans_blocks ? blockIdx.x : 0;
    Half *firsts = (Half *)gather_stage, *seconds = firsts + stage_size;
    const Real softening_squared = (Real)frame_floored_softening(&task.frame, precise);

    for (uint32_t pass = task.first; pass + first_group * targets < task.end; pass += team.groups * targets) {
        const uint32_t own = pass + team.group * targets;
        const bool busy = own < task.end;
        Point<Real> target[targets];
        Triple<Real> sum[targets] = {};
        Field total[targets] = {};
#pragma unroll
        for (int k = 0; k < targets; k++)
            point_set(&target[k],
                      frame_enter(&task.frame, task.bodies[count_min(own + k, task.end - 1) * task.stride]));

        for (uint32_t base = 0; base < task.count; base += stage_size) {
            const uint32_t staged = count_min(stage_size, task.count - base);
            if (pass == task.first || task.count > stage_size) {
                if (base > 0 || pass > task.first)
                    gather_sync();
                gather_stage_sources<at_once>(task, base, staged, firsts, seconds);
            }
            Real potential[targets] = {};
            const auto meet = [&](uint32_t i) {
                const Point<Real> source = {firsts[i], seconds[i]};
#pragma unroll
                for (int k = 0; k < targets; k++) {
                    Triple<Real> d = point_difference(target[k], source);
                    Real square = softened_square<false>(d, softening_squared);
                    Real weight = inverse_cube(square) * point_strength(source);
                    add_scaled<false>(&sum[k], weight, d);
                    if (potentials && base + i != (own + k) * task.stride && square > (Real)SOFTENING_FLOOR(precise))
                        potential[k] = fma(weight, square, potential[k]);
                }
            };
            // Every lane has a source in a whole round, so those overlap with no branch between them.
            constexpr int overlap = at_once == 1 ? 2 : targets < 4 ? 8 / targets : 4;
            const uint32_t sources = busy ? staged : 0, rounds = sources / GROUP_LANES;
#pragma unroll overlap
            for (uint32_t round = 0; round < rounds; round++)
                meet(round * GROUP_LANES + team.lane);
            if (team.lane < sources % GROUP_LANES)
                meet(rounds * GROUP_LANES + team.lane);
#pragma unroll
            for (int k = 0; k < (potentials ? targets : 0); k++) {
                total[k] = {total[k].x + sum[k].x, total[k].y + sum[k].y, total[k].z + sum[k].z,
                            total[k].potential + potential[k]};
                sum[k] = {};
            }
        }

        // Lane k finishes target k.
        RoughBody rough = {};
        Triple<Real> kept = {};
        Field carried = {};
#pragma unroll
        for (int k = 0; k < targets; k++) {
            const bool is_mine = k == 0 || team.lane == k;
            rough = is_mine ? point_rough(target[k]) : rough;
            if (potentials) {
                const Field all = field_group_sum(total[k]);
                carried = is_mine ? all : carried;
            } else {
                const Triple<Real> all = {group_sum(sum[k].x), group_sum(sum[k].y), group_sum(sum[k].z)};
                kept = is_mine ? all : kept;
            }
        }
        gather_store<Real>(task, team.lane < targets && own + team.lane < task.end, (own + team.lane) * task.stride,
                           rough, potentials ? carried : Field{kept.x, kept.y, kept.z, 0});
    }
}

// For a few bodies the time goes on latency, so FEW_BODIES threads take them all in one pass; a smaller team makes
// several. A target has as many lanes as fit, or as leave each FEW_AT_ONCE sources. That follows from the count alone,
// and so the sums do not depend on the team.
template <typename Real, int at_once> TEAM_FUNCTION void gather_few(Team team, const Gather &task) {
    using Half = typename Point<Real>::Half;
    extern __shared__ float4 gather_stage[];
    Half *firsts = (Half *)gather_stage, *seconds = firsts + FEW_BODIES;
    if (at_once > 1 && task.count <= GROUP_LANES) {
        // Each of a roomy kernel's four warps stages them all for itself, and needs no barrier.
        firsts += team.group * GROUP_LANES;
        seconds += team.group * GROUP_LANES;
        Point<Real> point;
        point_set(&point, frame_enter(&task.frame, task.bodies[count_min(team.lane, task.count - 1)]));
        firsts[team.lane] = point.first;
        seconds[team.lane] = point.second;
        __syncwarp();
    } else {
        gather_stage_sources<1>(task, 0, task.count, firsts, seconds);
    }
    const int bits = 32 - __clz((int)task.count - 1);
    const uint32_t shift = max(min((int)FEW_BITS - bits, bits - 2), 0), lanes = 1 << shift;
    const uint32_t end = task.end * task.stride; // it takes every body as a target
#pragma unroll 1
    for (uint32_t group = team.group; task.first + (group * GROUP_LANES >> shift) < end; group += team.groups) {
        const uint32_t own = task.first + ((group * GROUP_LANES + team.lane) >> shift), first = team.lane & (lanes - 1);
        const Point<Real> target = {firsts[count_min(own, task.count - 1)], seconds[count_min(own, task.count - 1)]};
        const Real softening_squared = (Real)frame_floored_softening(&task.frame, sizeof(Real) == sizeof(double));
        Triple<Real> sum = {};
        const auto meet = [&](uint32_t i, bool is_real) {
            const Point<Real> source = {firsts[i], seconds[i]};
            const Triple<Real> d = point_difference(target, source);
            const Real strength = is_real ? point_strength(source) : 0;
            add_scaled<false>(&sum, inverse_cube(softened_square<false>(d, softening_squared)) * strength, d);
        };
        uint32_t base = first;
#pragma unroll 1
        for (uint32_t rounds = at_once > 1 ? (task.count >> shift) / at_once : 0; rounds > 0; rounds--) {
#pragma unroll
            for (uint32_t k = 0; k < at_once; k++, base += lanes)
                meet(base, true);
        }
#pragma unroll 1
        for (; base < task.count; base += FEW_AT_ONCE * lanes) {
#pragma unroll
            for (uint32_t k = 0, i = base; k < FEW_AT_ONCE; k++, i += lanes)
                meet(i < task.count ? i : base, i < task.count);
        }
        for (uint32_t distance = lanes / 2; distance > 0; distance /= 2)
            sum = {sum.x + __shfl_xor_sync(ALL_LANES, sum.x, distance),
                   sum.y + __shfl_xor_sync(ALL_LANES, sum.y, distance),
                   sum.z + __shfl_xor_sync(ALL_LANES, sum.z, distance)};
        gather_store<Real>(task, first == 0 && own < end, own, point_rough(target), {sum.x, sum.y, sum.z, 0});
    }
}

// For two bodies or more. A `roomy` kernel has few warps, with many registers each.
template <bool roomy> TEAM_FUNCTION void gather_run(Team team, const Gather &task, bool precise) {
    constexpr int at_once = roomy ? 8 : 1;
    const uint32_t targets = task.end - task.first;
    if (task.count <= FEW_BODIES)
        precise ? gather_few<double, roomy ? 2 : 1>(team, task) : gather_few<float, at_once>(team, task);
    else if (precise && targets > team.groups)
        gather_fields<double, 2, false, at_once>(team, task);
    else if (precise)
        gather_fields<double, 1, false, at_once>(team, task);
    else if (roomy && targets > 4 * team.groups)
        gather_fields<float, 6, false, at_once>(team, task);
    else if (targets > 2 * team.groups)
        gather_fields<float, 4, false, at_once>(team, task);
    else if (targets > team.groups)
        gather_fields<float, 2, false, at_once>(team, task);
    else
        gather_fields<float, 1, false, at_once>(team, task);
}

TEAM_FUNCTION void team_direct(Team team, const Body *bodies, Field *fields, uint32_t count,
                               const FieldOptions *options) {
    if (count > 1)
        gather_run<false>(team, gather_of(bodies, fields, count, options), options->precise);
    else if (count == 1 && team_leads(team))
        fields[0] = {0, 0, 0, 0};
}
