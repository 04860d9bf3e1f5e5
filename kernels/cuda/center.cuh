// A frame whose origin is in the middle of the bodies, where fp32 resolves the most of them.
#pragma once

#include "kernels/physics/pair.h"
#include "kernels/step/team.h"

constexpr uint32_t SAMPLE_LANES = 27;

// A median of medians of three, over a warp's first SAMPLE_LANES lanes.
TEAM_FUNCTION float group_median(float value) {
#pragma unroll
    for (uint32_t distance = 1; distance < SAMPLE_LANES; distance *= 3) {
        const float a = __shfl_down_sync(ALL_LANES, value, distance),
                    b = __shfl_down_sync(ALL_LANES, value, 2 * distance);
        value = fmaxf(fminf(a, b), fminf(fmaxf(a, b), value));
    }
    return __shfl_sync(ALL_LANES, value, 0);
}

// A body for each lane.
TEAM_FUNCTION Body frame_sample(const FieldTask &task) {
    return task.bodies[(uint64_t)task.count * (threadIdx.x % GROUP_LANES % SAMPLE_LANES) / SAMPLE_LANES];
}

// As frame_choose, with the origin at the sample's median. A whole warp calls it.
TEAM_FUNCTION Frame frame_centered(const FieldTask &task, const FieldOptions &options) {
    Frame frame = frame_choose(task.bodies, task.count, &options);
    const Body sample = frame_enter(&frame, frame_sample(task));
    const Vector median =
        vector(group_median((float)sample.x), group_median((float)sample.y), group_median((float)sample.z));
    double length;
    power_of_two_below(frame.per_length, &length);
    if (!options.precise)
        frame.origin = vector_add_scaled(frame.origin, length, median);
    return frame;
}
