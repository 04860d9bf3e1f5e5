// Particle files: what their columns mean, whatever the format. A format is one function and one line of the table in
// particle_file.c.
#pragma once

#include "client/input/units.h"
#include "proto/job.h"

typedef enum {
    COLUMN_X,
    COLUMN_Y,
    COLUMN_Z,
    COLUMN_VX,
    COLUMN_VY,
    COLUMN_VZ,
    COLUMN_MASS,
    COLUMN_CHARGE,
    COLUMN_WEIGHT,
    COLUMN_REPLICA,
    COLUMN_SPECIES, // those before it are numbers
    COLUMN_IGNORED,
    COLUMN_UNKNOWN,
} Column;

// The rows of a job's files, one file after another.
typedef struct {
    Particle *rows;
    uint32_t *lines; // where each row is in its file
    size_t count, capacity;
} ParticleRows;

typedef struct {
    const char *path;
    Nbody__Job *job; // not yet resolved: reading declares the species that only the file names
    const Nbody__Group *group;
    const char *default_species; // null if each row must name its own
    ParticleRows *rows;

    // The format sets these before particle_file_begin.
    bool has[COLUMN_IGNORED];
    bool states_units; // its values are in the job's units unless the entry's `units` says otherwise

    UnitScale scales[COLUMN_WEIGHT];
    bool divides; // whether any scale does, since that is slow
    double offsets[COLUMN_MASS];
    double replica;
    size_t first_row;
    int last_species;
    struct {
        char text[JOB_MAX_SPECIES_NAME_BYTES];
        size_t length;
    } spellings[JOB_MAX_SPECIES]; // how the file last wrote each of the job's species
} ParticleFile;

// Appends the file's rows, in the job's units and with the entry's center and velocity added.
bool particle_file_read(ParticleFile *file, GError **error);

// For the formats.

// What a column of this name holds, with the entry's `columns` applied.
Column particle_file_column(const ParticleFile *file, const char *name);
const char *particle_column_name(Column column);
char *particle_column_advice(const char *unknown_name);

bool particle_file_begin(ParticleFile *file, GError **error);

// Makes room for this many more rows, for a format that knows their number.
bool particle_file_reserve(ParticleFile *file, uint64_t count, GError **error);

// `values` is read where the file has the column. `species` need not be terminated, and may be empty.
// `line` is where the row is, for errors.
bool particle_file_add(ParticleFile *file, const double values[COLUMN_SPECIES], const char *species,
                       size_t species_length, size_t line, GError **error);

// The same in two parts, for a format that fills rows on several threads and counts them itself. The first sets
// `last_species`, and need not be called for a row with the species and replica of an earlier one.
typedef struct {
    const double *values;
    const bool *has;
    uint32_t stride; // between a row's values
    uint32_t species;
} RowSource;

bool particle_file_admit(ParticleFile *file, double replica, const char *species, size_t species_length, size_t line,
                         GError **error);
void particle_file_fill(const ParticleFile *file, const RowSource *source, size_t index, size_t line);

bool particles_csv_read(ParticleFile *file, GError **error);
bool particles_openpmd_read(ParticleFile *file, GError **error);
