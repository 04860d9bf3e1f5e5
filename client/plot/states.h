// The snapshots and the last state in a result folder, in either format, as samples of points in a plane.
#pragma once

#include "client/openpmd/openpmd.h"

typedef struct {
    double place[2];
    float weight; // of all the particles that this point stands for
    uint32_t species;
} Point;

typedef struct {
    double time;
    GArray *points;
    float least_weight;
    uint64_t particles; // about how many were sampled from
} Cloud;

typedef struct States States;

// Succeeds, with no states, if the folder has none.
States *states_open(const char *folder, const Nbody__Job *job, GError **error);
void states_close(States *states);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(States, states_close)

size_t states_count(const States *states);

// Reads about `most` of a state's particles at random, or all if they are no more, projected on two of the axes 0 to 2.
bool states_sample(States *states, size_t index, const int axes[2], size_t most, Cloud *cloud, GError **error);
