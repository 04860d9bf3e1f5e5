// The direct sum without Newton's third law. A warp takes a few targets and its lanes share out the sources, so a few
// hundred bodies keep a whole GPU busy and no sum is shared between warps. It serves small populations from inside the
// step's own kernel, and potentials at any size.
#pragma once

#include "kernels/cuda/point.cuh"
#include "kernels/step/exact.h"
#include "kernels/step/tiles.h"

// Sources pass through dynamic shared memory, this many for each thread of the block at a time.
enum : uint32_t { GATHER_SOURCES_PER_THREAD = 2, GATHER_SHARED_PER_THREAD = GATHER_SOURCES_PER_THREAD * sizeof(Body) };

// A block of any size stages up to FEW_BODIES at once.
enum : uint32_t {
    FEW_BODIES = 128,
    FEW_THREADS = 256,
    FEW_AT_ONCE = 4,
    GATHER_SHARED_LEAST = FEW_BODIES * sizeof(Body)
};

struct Gather {
    const Body *bodies;
    Field *fields;
    uint32_t count;
    uint32_t first, end, stride; // targets
    double softening;
    Frame frame;
};

// A lane adds sources lane, lane + 32 and so on, so a target's sum does not depend on the team or on `targets`.
// With `potentials`, which is also used for large counts, each stage's sums are carried on in fp64.
template <typename Real, int targets, bool potentials> TEAM_FUNCTION void gather_fields(Team team, const Gather &task) {
    using Half = typename Point<Real>::Half;
    extern __shared__ float4 gather_stage[];
    const bool precise = sizeof(Real) == sizeof(double);
    const uint32_t stage_size = GATHER_SOURCES_PER_THREAD * blockDim.x;
    Half *firsts = (Half *)gather_stage, *seconds = firsts + stage_size;
    const Real softening_squared = (Real)frame_floored_softening(&task.frame, precise);

    for (uint32_t pass = task.first; pass < task.end; pass += team.groups * targets) {
        const uint32_t own = pass + team.group * targets;
        const bool busy = own < task.end;
        if (!__syncthreads_or(busy))
            break;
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
                if (base > 0)
                    __syncthreads();
                for (uint32_t i = threadIdx.x; i < staged; i += blockDim.x) {
                    Point<Real> point;
                    point_set(&point, frame_enter(&task.frame, task.bodies[base + i]));
                    firsts[i] = point.first;
                    seconds[i] = point.second;
                }
                __syncthreads();
            }
            Real potential[targets] = {};
#pragma unroll 2
            for (uint32_t i = team.lane; i < (busy ? staged : 0); i += GROUP_LANES) {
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
            }
#pragma unroll
            for (int k = 0; k < (potentials ? targets : 0); k++) {
                total[k] = {total[k].x + sum[k].x, total[k].y + sum[k].y, total[k].z + sum[k].z,
                            total[k].potential + potential[k]};
                sum[k] = {};
            }
        }

#pragma unroll
        for (int k = 0; k < targets; k++) {
            if (own + k >= task.end)
                break;
            Field field = potentials ? field_group_sum(total[k])
                                     : Field{group_sum(sum[k].x), group_sum(sum[k].y), group_sum(sum[k].z), 0};
            field = frame_holds(field, FRAME_WEAKEST_FIELD)
                        ? frame_leave(&task.frame, field)
                        : field_exact(team.lane, task.bodies, task.count, (own + k) * task.stride, task.softening);
            if (team.lane == 0)
                task.fields[(own + k) * task.stride] = field;
        }
    }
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

// For a few bodies the time goes on latency, so FEW_THREADS take them all in one pass, as many lanes to a target as
// fit; a smaller team makes several. The lanes follow from the count alone, and so the sums do not depend on the team.
template <typename Real> TEAM_FUNCTION void gather_few(Team team, const Gather &task) {
    using Half = typename Point<Real>::Half;
    extern __shared__ float4 gather_stage[];
    Half *firsts = (Half *)gather_stage, *seconds = firsts + FEW_BODIES;
#pragma unroll 1
    for (uint32_t i = threadIdx.x; i < task.count; i += blockDim.x) {
        Point<Real> point;
        point_set(&point, frame_enter(&task.frame, task.bodies[i]));
        firsts[i] = point.first;
        seconds[i] = point.second;
    }
    __syncthreads();
    const uint32_t shift = min(__clz((int)task.count - 1) - __clz(FEW_THREADS - 1), 5), lanes = 1 << shift;
#pragma unroll 1
    for (uint32_t group = team.group; group * GROUP_LANES >> shift < task.count; group += team.groups) {
        const uint32_t own = (group * GROUP_LANES + team.lane) >> shift, first = team.lane & (lanes - 1);
        const Point<Real> target = {firsts[count_min(own, task.count - 1)], seconds[count_min(own, task.count - 1)]};
        const Real softening_squared = (Real)frame_floored_softening(&task.frame, sizeof(Real) == sizeof(double));
        Triple<Real> sum = {};
        for (uint32_t base = first; base < task.count; base += FEW_AT_ONCE * lanes) {
#pragma unroll
            for (uint32_t k = 0; k < FEW_AT_ONCE; k++) {
                const uint32_t i = base + k * lanes, place = i < task.count ? i : base;
                const Point<Real> source = {firsts[place], seconds[place]};
                const Triple<Real> d = point_difference(target, source);
                const Real strength = i < task.count ? point_strength(source) : 0;
                add_scaled<false>(&sum, inverse_cube(softened_square<false>(d, softening_squared)) * strength, d);
            }
        }
        for (uint32_t distance = lanes / 2; distance > 0; distance /= 2)
            sum = {sum.x + __shfl_xor_sync(ALL_LANES, sum.x, distance),
                   sum.y + __shfl_xor_sync(ALL_LANES, sum.y, distance),
                   sum.z + __shfl_xor_sync(ALL_LANES, sum.z, distance)};
        const Field total = {sum.x, sum.y, sum.z, 0};
        const bool writes = first == 0 && own < task.count;
        Field field = frame_leave(&task.frame, total);
        gather_redo(task.bodies, task.count, task.softening, !writes || frame_holds(total, FRAME_WEAKEST_FIELD), own,
                    &field);
        if (writes)
            task.fields[own] = field;
    }
}

TEAM_FUNCTION void team_direct(Team team, const Body *bodies, Field *fields, uint32_t count,
                               const FieldOptions *options) {
    if (count < 2) {
        if (count == 1 && team_leads(team))
            fields[0] = {0, 0, 0, 0};
        return;
    }
    const uint32_t targets = options->stride == 1 ? count : count / options->stride;
    const Gather task = {
        bodies, fields, count, 0, targets, options->stride, options->softening, frame_choose(bodies, count, options)};
    if (count <= FEW_BODIES)
        options->precise ? gather_few<double>(team, task) : gather_few<float>(team, task);
    else if (options->precise && targets > team.groups)
        gather_fields<double, 2, false>(team, task);
    else if (options->precise)
        gather_fields<double, 1, false>(team, task);
    else if (targets > 2 * team.groups)
        gather_fields<float, 4, false>(team, task);
    else if (targets > team.groups)
        gather_fields<float, 2, false>(team, task);
    else
        gather_fields<float, 1, false>(team, task);
}
