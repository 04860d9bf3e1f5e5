// Keys along a Hilbert curve, on which any run of bodies is compact. They only have to be roughly right: the order of
// the bodies sets the direct sum's speed and not its accuracy.
#pragma once

#include "kernels/cuda/center.cuh"

constexpr uint32_t HILBERT_KEY_BITS = 24;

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
    const Frame frame = frame_centered(task, options);
    const Body sample = frame_enter(&frame, frame_sample(task)), body = frame_enter(&frame, task.bodies[index]);
    const float offset[3] = {(float)body.x, (float)body.y, (float)body.z};
    const float radius = fmaxf(fmaxf(fabsf((float)sample.x), fabsf((float)sample.y)), fabsf((float)sample.z));
    const float reach = 3 * group_median(radius), cells = 1 << HILBERT_KEY_BITS / (options.planar ? 2 : 3);
    uint32_t cell[3];
#pragma unroll
    for (int axis = 0; axis < 3; axis++) {
        const float squeezed = offset[axis] * rsqrtf(fmaf(offset[axis], offset[axis], reach * reach));
        cell[axis] = (uint32_t)fminf(__saturatef((squeezed + 1) / 2) * cells, cells - 1);
    }
    return options.planar ? hilbert_index<2>(cell) : hilbert_index<3>(cell);
}
