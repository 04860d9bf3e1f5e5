// A record's particles, which travel by column: one for each 64-bit word of a Particle. Most particles share their
// mass, charge, weight and species, so a column of equal words is cut to one.
#pragma once

#include "proto/error.h"
#include "proto/results.pb-c.h"
#include "proto/rows.h"

#include <string.h>

constexpr int PARTICLE_WORDS = sizeof(Particle) / sizeof(uint64_t);

// Gives the record its `rows` particles, which need not be aligned. Free the result with g_free after the record.
[[nodiscard]] void *record_set_particles(Nbody__Record *record, const void *particles);

// Whether the record has every column, at a length that suits its `rows`.
bool record_has_particles(const Nbody__Record *record);
bool record_check_species(const Nbody__Record *record, size_t species_count, GError **error);

static inline uint64_t column_word(ProtobufCBinaryData column, size_t row) {
    uint64_t word;
    memcpy(&word, column.data + (column.len > sizeof word ? row * sizeof word : 0), sizeof word);
    return word;
}

Particle record_particle(const Nbody__Record *record, size_t row);

static inline uint32_t record_species(const Nbody__Record *record, size_t row) {
    return (uint32_t)column_word(record->particles[offsetof(Particle, species) / sizeof(uint64_t)], row);
}
