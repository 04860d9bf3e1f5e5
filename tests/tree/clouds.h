// Distributions of bodies that are hard for a tree, and the measure of a solver's error on them.
#pragma once

#include "kernels/physics/field.h"

#include <glib.h>

G_BEGIN_DECLS

typedef struct {
    const char *name;
    Body (*draw)(GRand *random, uint32_t index, uint32_t count); // with strengths of about 1
    double softening;
} Cloud;

extern const Cloud clouds[];
extern const size_t cloud_count;

const Cloud *cloud_named(const char *name);

// Free with g_free.
Body *cloud_draw(const Cloud *cloud, uint32_t count, uint32_t seed);

// Several clouds, each moved, scaled and weighted at random.
Body *cloud_mixture(uint32_t count, uint32_t seed, double *softening);

// fp64 sums for evenly spaced bodies.
typedef struct {
    uint32_t count, stride;
    Field *fields;
} Exact;

Exact exact_create(const Body *bodies, uint32_t count, double softening, uint32_t samples);
void exact_free(Exact sums);

// RMS relative errors. A value under 1% of the median is measured against that. NaN gives NaN.
typedef struct {
    double force, potential;
} Errors;

Errors exact_compare(Exact sums, const Field *fields);

G_END_DECLS
