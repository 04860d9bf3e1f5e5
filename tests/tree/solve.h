// Runs bodies through a job with `solver: tree`, and measures what comes out.
#pragma once

#include "tests/engine/harness.h"
#include "tests/tree/clouds.h"

typedef struct {
    const Body *bodies; // under gravity if every strength is positive, and in 2 dimensions if every z is 0
    uint32_t count;
    double softening, tolerance;
    bool precise;
} Problem;

typedef struct {
    double step;     // the error of the forces that a step applies
    Errors output;   // those of `output.forces`
    double reported; // the job's own force_error
} Solution;

// The job's particles, at rest. Free with g_free.
Particle *problem_rows(Problem problem);

// A job of steps so short that nothing moves. Free with g_free.
char *problem_job(Problem problem, uint32_t steps, const char *output);

Solution problem_solve(Device *device, Problem problem, uint32_t samples);
