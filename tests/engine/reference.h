// Forces against a long-double sum that shares no code with the engine.
#pragma once

#include "tests/engine/harness.h"

G_BEGIN_DECLS

typedef struct {
    const char *law;       // "gravity" or "coulomb"
    const char *precision; // "mixed" or "double"
    const char *solver;
    bool natural;
    int dimensions;
    double softening;
} Setting;

// RMS over particles of |computed - exact| / |exact|. An exact 0 counts as an error of 1 unless it is met exactly.
typedef struct {
    double step;      // of the accelerations that a step applies
    double output;    // of those in `output.forces`
    double potential; // of the potentials there, relative to the sum of the terms' sizes
    double worst;     // the greatest single error of an acceleration
} ForceErrors;

// Evaluates the forces on these particles, and checks an even sample of at most `sample` of them.
ForceErrors reference_errors(Device *device, Setting setting, const Particle *rows, size_t count, size_t sample);

G_END_DECLS
