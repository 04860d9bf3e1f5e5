// Turns a job file, its particle files and the command line into resolved jobs.
#pragma once

#include "proto/job.h"

constexpr int SWEEP_MAX_JOBS = 100000;

typedef struct {
    Nbody__Job *job;
    GBytes *rows;      // the Particles of its files; the very same object as the job before has, if they share them
    char **settings;   // what sets it apart in its sweep: "KEY=VALUE"
    bool has_own_seed; // as opposed to a drawn one
} LoadedJob;

void loaded_job_free(void *pointer);

// `path` may be "-". `settings` are "KEY=VALUE" and `sweeps` "KEY=A,B,C"; either may be null.
// Gives a LoadedJob for each combination, with the last sweep's key varying fastest.
GPtrArray *job_file_load(const char *path, char **settings, char **sweeps, GError **error);

// For a result folder's job.yaml, which says how many rows each particle file has.
Nbody__Job *job_file_load_without_rows(const char *path, GError **error);
