// The self-check's sample: which bodies are in it, and the fp64 sum that they are compared with.
#pragma once

#include "kernels/physics/pair.h"

constexpr int SAMPLE_BODIES = 1024;

typedef struct {
    Field exact[SAMPLE_BODIES], found[SAMPLE_BODIES];
} Sample;

typedef struct {
    const FieldTask *task;
    uint32_t count, stride; // the task's bodies, of which every stride-th may be taken
    uint64_t step;
    double softening;
    Sample *sample; // in the back end's memory
} SampleRequest;

// RMS relative errors, over the first `count` of a sample. One that is not a number is given as infinite.
double sample_force_error(const Sample *sample, uint32_t count);
double sample_potential_error(const Sample *sample, uint32_t count);

PORTABLE uint32_t sample_size(const SampleRequest *request) {
    uint32_t count = request->count / request->stride;
    return count < SAMPLE_BODIES ? count : (uint32_t)SAMPLE_BODIES;
}

// One body from each of sample_size equal runs, so that every group of particles has its share. They differ by step.
// Items past the sample's size repeat its last.
PORTABLE uint32_t sample_index(const SampleRequest *request, uint32_t item) {
    uint64_t count = request->count / request->stride, size = sample_size(request);
    item = item < size ? item : (uint32_t)size - 1;
    uint64_t first = item * count / size, end = (item + 1) * count / size;
    uint64_t mixed = (request->step * SAMPLE_BODIES + item) * UINT64_C(0x9e3779b97f4a7c15);
    mixed = (mixed ^ mixed >> 32) * UINT64_C(0x9e3779b97f4a7c15);
    return (uint32_t)(first + ((mixed >> 32) * (end - first) >> 32)) * request->stride;
}

// One pair in fp64, with no branch. For a body's pair with itself, pass a strength of 0.
PORTABLE void pair_add_fp64(double dx, double dy, double dz, double strength, double softening_squared, double *x,
                            double *y, double *z, double *potential) {
    double inverse = inverse_root_double(SOFTENED_SQUARE(dx, dy, dz, softening_squared));
    double term = strength * inverse, size = term * inverse * inverse;
    *x = MUL_ADD(size, dx, *x);
    *y = MUL_ADD(size, dy, *y);
    *z = MUL_ADD(size, dz, *z);
    *potential += term;
}
