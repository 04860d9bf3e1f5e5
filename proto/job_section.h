// What the files that resolve a job's sections share. A new section is one file and one line of the table in job.c.
#pragma once

#include "proto/fields.h"
#include "proto/job.h"

typedef struct {
    Nbody__Job *job;
    char scope[96]; // the key under which the checks are running: "rules.0"
    char **key;
    GError **error;
} JobCheck;

void job_enter(JobCheck *check, const char *format, ...) G_GNUC_PRINTF(2, 3);

// Blames `key` within the scope, or the scope itself if it is null, and gives false.
void job_blame(JobCheck *check, const char *key, const char *format, ...) G_GNUC_PRINTF(3, 4);
#define job_refuse(...) (job_blame(__VA_ARGS__), false)

// Gives a vector its three elements. In two dimensions z must be zero, unless `along_z`, when x and y must be.
bool job_resolve_vector(JobCheck *check, const char *key, size_t *count, double **vector, bool along_z);

// Checks that the name is given and the job has this species, and adds it if it is built in.
bool job_use_species(JobCheck *check, const char *key, const char *name);

// Uses a species of which the job makes particles, and which therefore needs a mass of its own.
bool job_make_species(JobCheck *check, const char *key, const char *name);

bool job_text_is_plain(const char *text);
bool job_accelerates_charges(const Nbody__Job *job);

// The key of a wall that a ball of radius `margin` round the point reaches past, or null.
const char *job_wall_crossed(const Nbody__Job *job, const double point[3], double margin);

// What a gas asks of a row of a particle file.
bool job_check_gas_row(const Nbody__Job *job, const Particle *row, GError **error);

// The sections. Every double is finite and every enumeration valid by the time they run.
bool job_resolve_species(JobCheck *check);
bool job_resolve_walls(JobCheck *check);
bool job_resolve_gas(JobCheck *check);
bool job_resolve_particles(JobCheck *check);
bool job_resolve_sources(JobCheck *check);
bool job_resolve_rules(JobCheck *check);
bool job_complete_species(JobCheck *check);

static inline bool vector_is_zero(const double vector[3]) {
    return vector[0] == 0 && vector[1] == 0 && vector[2] == 0;
}
