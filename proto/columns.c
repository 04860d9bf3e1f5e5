#include "proto/columns.h"

#include "proto/job_limits.h"

enum { TILE_ROWS = 128 }; // which stay in the first-level cache while each column takes its word

void *record_set_particles(Nbody__Record *record, const void *particles) {
    size_t rows = record->rows;
    ProtobufCBinaryData *columns = g_malloc(PARTICLE_WORDS * (sizeof *columns + rows * sizeof(uint64_t)));
    uint64_t *words = (uint64_t *)(columns + PARTICLE_WORDS);
    for (size_t first = 0; first < rows; first += TILE_ROWS)
        for (size_t word = 0; word < PARTICLE_WORDS; word++)
            for (size_t row = first; row < MIN(rows, first + TILE_ROWS); row++)
                memcpy(&words[word * rows + row],
                       (const char *)particles + row * sizeof(Particle) + word * sizeof *words, sizeof *words);
    for (size_t word = 0; word < PARTICLE_WORDS; word++) {
        uint64_t *column = words + word * rows;
        bool is_uniform = rows > 0 && memcmp(column, column + 1, (rows - 1) * sizeof *column) == 0;
        columns[word] = (ProtobufCBinaryData){(is_uniform ? 1 : rows) * sizeof *column, (uint8_t *)column};
    }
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
