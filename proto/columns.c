#include "proto/columns.h"

#include "proto/job_limits.h"

constexpr int TILE_ROWS = 128; // which stay in the first-level cache while each column takes its word

static uint64_t word_of(const char *particles, size_t row, size_t word) {
    uint64_t value;
    memcpy(&value, particles + row * sizeof(Particle) + word * sizeof value, sizeof value);
    return value;
}

void *record_set_particles(Nbody__Record *record, const void *particles) {
    size_t rows = record->rows, lengths[PARTICLE_WORDS];
    uint64_t differences[PARTICLE_WORDS] = {};
    for (size_t row = 1; row < rows; row++)
        for (size_t word = 0; word < PARTICLE_WORDS; word++)
            differences[word] |= word_of(particles, row, word) ^ word_of(particles, 0, word);
    ProtobufCBinaryData *columns = g_malloc(PARTICLE_WORDS * (sizeof *columns + rows * sizeof(uint64_t)));
    uint64_t *words = (uint64_t *)(columns + PARTICLE_WORDS);
    for (size_t word = 0; word < PARTICLE_WORDS; word++) {
        lengths[word] = differences[word] ? rows : MIN(rows, 1);
        columns[word] = (ProtobufCBinaryData){lengths[word] * sizeof *words, (uint8_t *)(words + word * rows)};
    }
    for (size_t first = 0; first < rows; first += TILE_ROWS)
        for (size_t word = 0; word < PARTICLE_WORDS; word++)
            for (size_t row = first, end = MIN(lengths[word], first + TILE_ROWS); row < end; row++)
                words[word * rows + row] = word_of(particles, row, word);
    record->n_particles = PARTICLE_WORDS;
    return record->particles = columns;
}

bool record_has_particles(const Nbody__Record *record) {
    for (size_t word = 0; word < record->n_particles; word++)
        if (record->particles[word].len != sizeof(uint64_t) &&
            record->particles[word].len != record->rows * sizeof(uint64_t))
            return false;
    return record->n_particles == PARTICLE_WORDS;
}

bool record_check_species(const Nbody__Record *record, size_t species_count, GError **error) {
    for (size_t row = 0; record->n_particles > 0 && row < record->rows; row++)
        if (record_species(record, row) >= MIN(species_count, JOB_MAX_SPECIES))
            return refuse(error, NBODY_ERROR_FAILED, "the daemon sent a particle of no species that the job has");
    return true;
}

Particle record_particle(const Nbody__Record *record, size_t row) {
    union {
        uint64_t words[PARTICLE_WORDS];
        Particle particle;
    } as;
    for (size_t word = 0; word < PARTICLE_WORDS; word++)
        as.words[word] = column_word(record->particles[word], row);
    return as.particle;
}
