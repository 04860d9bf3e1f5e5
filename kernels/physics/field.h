// What a force solver is given and what it gives back. Solvers know nothing of laws, units or species.
#pragma once

#include "kernels/physics/portable.h"

typedef struct __attribute__((aligned(16))) {
    double x, y, z;
    double strength; // weight times charge or mass; of either sign, or 0
} Body;

// With d = this body's position - another's, and s^2 = |d|^2 + softening^2, sums over the other bodies:
//   (x, y, z) = sum of strength d / s^3,    potential = sum of strength / s.
// A pair with s = 0 adds nothing.
typedef struct __attribute__((aligned(16))) {
    double x, y, z;
    double potential;
} Field;

// One evaluation. It lives in the back end's memory, as the arrays do, because the count is only known there.
typedef struct {
    const Body *bodies; // finite, in no spatial order
    Field *fields;      // one for each body, in the same order
    uint32_t count;     // 0 when the batch has halted: a solver then does nothing, quickly
    uint32_t failure;   // a solver that lacks room sets it, and the step is dropped and done again after it has grown
} FieldTask;

// What the host knows when it queues an evaluation.
typedef struct {
    double softening;
    bool planar;         // every z is 0
    bool precise;        // `precision: double`
    bool potentials;     // Field.potential is wanted too; otherwise it is left undefined
    bool equal_strength; // every body has the same strength
    double strongest;    // the largest size of strength that the job starts with or creates
    uint32_t most;       // no fewer than the task's count. It follows the batches, so no arithmetic may depend on it
    uint32_t stride;     // only every stride-th body, from the first, is a target: the fields of the rest are not read
} FieldOptions;

// The body at this place in an order that has the targets first.
PORTABLE uint32_t body_of_rank(uint32_t rank, uint32_t targets, uint32_t stride) {
    return rank < targets ? rank * stride : rank - targets + (rank - targets) / (stride - 1) + 1;
}

PORTABLE Field field_sum(Field a, Field b) {
    Field sum = {a.x + b.x, a.y + b.y, a.z + b.z, a.potential + b.potential};
    return sum;
}
