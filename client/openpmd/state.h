// The HDF5 side of writing: a file, and the state that is being added to it. A failure leaves its cause in errno, or 0.
#pragma once

#include "client/openpmd/column.h"
#include "client/openpmd/openpmd.h"

// The first twelve follow the words of a Particle.
enum { VELOCITY = 3, MASS = 6, REPLICA = 11, MOMENTUM, ACCELERATION = MOMENTUM + 3, COLUMNS = ACCELERATION + 4 };
static_assert(offsetof(Particle, mass) == MASS * 8 && offsetof(Particle, replica) == REPLICA * 8 + 4, "see above");

// One column of some rows of a species.
typedef union {
    uint64_t values[CHUNK_ROWS];
    double reals[CHUNK_ROWS];
} Chunk;

typedef struct StateWriter StateWriter;

StateWriter *state_writer_create(const char *draft, const Nbody__Job *job);
// Drops a state that has not ended, and writes nothing if an earlier call `has_failed`. Frees the writer even if it
// fails.
bool state_writer_close(StateWriter *writer, bool has_failed);

// A state is: begin; for each species any number of full chunks, and a last one of fewer rows; end.
bool state_begin(StateWriter *writer, double time, bool has_forces);
bool state_add_rows(StateWriter *writer, size_t species, Chunk chunks[COLUMNS], size_t rows);
bool state_end(StateWriter *writer, uint64_t step, const char *path); // to which the first state moves the draft
