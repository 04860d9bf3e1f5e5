// Keys along a Hilbert curve, on which any run of bodies is compact. They only have to be roughly right: the order of
// the bodies sets the direct sum's speed and not its accuracy.
#pragma once

#include "kernels/physics/pair.h"
#include "kernels/step/team.h"

enum : uint32_t { HILBERT_KEY_BITS = 24 };

// The median over a warp's lanes.
TEAM_FUNCTION float group_median(float value) {
    const uint32_t lane = threadIdx.x % GROUP_LANES;
    uint32_t rank = 0;
#pragma unroll
    for (uint32_t other = 0; other < GROUP_LANES; other++) {
        const float theirs = __shfl_sync(ALL_LANES, value, other);
        rank += theirs < value || (theirs == value && other < lane);
    }
    return __shfl_sync(ALL_LANES, value, __ffs((int)__ballot_sync(ALL_LANES, rank == GROUP_LANES / 2)) - 1);
}

// Skilling's transform (AIP Conference Proceedings 707, 381), and then the coordinates' bits interleaved.
template <int axes> TEAM_FUNCTION uint32_t hilbert_index(uint32_t cell[3]) {
    constexpr int bits = HILBERT_KEY_BITS / axes;
    uint32_t index = 0;
#pragma unroll
    for (int bit = bits - 1; bit >= 0; bit--) {
#pragma unroll
        for (int axis = 0; axis < axes; axis++) {
            const uint32_t below = (1u << bit) - 1, set = cell[axis] >> bit & 1;
            const uint32_t swapped = set ? 0 : (cell[0] ^ cell[axis]) & below;
            cell[0] ^= set ? below : swapped;
            cell[axis] ^= swapped;
            index = index << 1 | (set ^ (index & 1)); // undoes a Gray code
        }
    }
    return index;
}

// The key of body `index`; a whole warp calls it. The grid is centred on a sample's median and is nearly even out to
// three of its median radii, and all of space beyond is squeezed in, so outliers do not coarsen it.
TEAM_FUNCTION uint32_t hilbert_key(const FieldTask &task, const FieldOptions &options, uint32_t index) {
    const Frame frame = frame_choose(task.bodies, task.count, &options);
    const Body sample =
        frame_enter(&frame, task.bodies[(uint64_t)task.count * (threadIdx.x % GROUP_LANES) / GROUP_LANES]);
    const Body body = frame_enter(&frame, task.bodies[index]);
    const float sampled[3] = {(float)sample.x, (float)sample.y, (float)sample.z};
    float offset[3] = {(float)body.x, (float)body.y, (float)body.z}, radius = 0;
#pragma unroll
    for (int axis = 0; axis < 3; axis++) {
        const float center = group_median(sampled[axis]);
        radius = fmaxf(radius, fabsf(sampled[axis] - center));
        offset[axis] -= center;
    }
    const float reach = 3 * group_median(radius), cells = 1 << HILBERT_KEY_BITS / (options.planar ? 2 : 3);
    uint32_t cell[3];
#pragma unroll
    for (int axis = 0; axis < 3; axis++) {
        const float squeezed = offset[axis] * rsqrtf(fmaf(offset[axis], offset[axis], reach * reach));
        cell[axis] = (uint32_t)fminf(__saturatef((squeezed + 1) / 2) * cells, cells - 1);
    }
    return options.planar ? hilbert_index<2>(cell) : hilbert_index<3>(cell);
}
