// One particle's flight through fields that are held for a while.
#pragma once

#include "kernels/physics/vector.h"

typedef struct {
    Vector position, velocity;
} Motion;

typedef struct {
    Vector acceleration; // by everything but the magnetic field
    Vector gyration;     // charge / mass times the magnetic field
    bool magnetic;       // whether gyration is other than zero
} Push;

// Boris's scheme: half a kick, a rotation that keeps the speed exactly, and half a kick.
PORTABLE Vector motion_kick(Vector velocity, const Push *push, double duration) {
    if (!push->magnetic)
        return vector_add_scaled(velocity, duration, push->acceleration);
    Vector before = vector_add_scaled(velocity, duration / 2, push->acceleration);
    Vector tangent = vector_scale(push->gyration, duration / 2);
    Vector midway = vector_add(before, vector_cross(before, tangent));
    Vector after = vector_add_scaled(before, 2 / (1 + vector_dot(tangent, tangent)), vector_cross(midway, tangent));
    return vector_add_scaled(after, duration / 2, push->acceleration);
}

// Where forces are evaluated for a step of this duration: the end of leapfrog's first drift.
PORTABLE Vector motion_midpoint(Motion start, double duration) {
#ifdef __CUDA_ARCH__
    return vector_add_scaled(start.position, duration / 2, start.velocity);
#else
    // A step and the start of a batch must agree on it, and a CPU's compiler may fuse the sum in only one of them.
    volatile Vector drift = vector_scale(start.velocity, duration / 2);
    return vector_add(start.position, vector(drift.x, drift.y, drift.z));
#endif
}

// Drift, kick, drift. Positions and velocities stay in step, so nothing but them is carried from step to step.
PORTABLE Motion motion_leapfrog(Motion start, const Push *push, double duration) {
    Motion end;
    end.velocity = motion_kick(start.velocity, push, duration);
    end.position = vector_add_scaled(motion_midpoint(start, duration), duration / 2, end.velocity);
    return end;
}

// A leapfrog step's path is the parabola that has its two ends and their velocities.
typedef struct {
    Motion start, end;
    double duration;
} Flight;

PORTABLE Vector flight_position(const Flight *flight, double time) {
    Vector change = vector_subtract(flight->end.velocity, flight->start.velocity);
    Vector mean_velocity = vector_add_scaled(flight->start.velocity, time / (2 * flight->duration), change);
    return vector_add_scaled(flight->start.position, time, mean_velocity);
}

// False too for values whose squares overflow, since forces and energies take those.
PORTABLE bool motion_is_finite(Motion motion) {
    return isfinite(vector_dot(motion.position, motion.position) + vector_dot(motion.velocity, motion.velocity));
}
