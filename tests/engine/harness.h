// Runs a job on the engine and keeps all that it emits. A misuse, or a broken promise about records, aborts.
#pragma once

#include "kernels/engine.h"

G_BEGIN_DECLS

typedef struct {
    Nbody__Job *job;
    Particle *file_rows;
    Engine *engine; // null if it could not be created
    EngineHost host;
    EngineStatus status;
    GError *error;

    char **columns;
    GArray *series;                       // doubles, row by row
    GArray *signal, *replicas;            // the same
    GArray *snapshots, *final, *absorbed; // of Particle
    GArray *forces;                       // of Force, for the final state
    GArray *absorbed_times;               // doubles
    uint64_t next_snapshot;               // the least step that it may have
    uint64_t rows[16];                    // taken so far, by kind
} Run;

// Opens "cpu" or "cuda". Gives null where there is no GPU.
Device *harness_open(const char *backend, int threads);

// `rows` are those of the job's `file` entries, whose `count` the YAML gives.
Run *run_create(Device *device, const char *yaml, const Particle *rows, uint64_t memory_limit);
// Advances in calls of at most `batch` steps until the job is done or has failed, and emits its closing records.
void run_complete(Run *run, uint64_t batch);
// Both of the above.
G_GNUC_PRINTF(3, 4) Run *run_job(Device *device, const Particle *rows, const char *format, ...);
void run_free(Run *run);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Run, run_free)

// Replaces the engine by one loaded from its checkpoint. With `yaml`, that job carries on in place of the run's own.
void run_reload(Run *run, Device *device, const char *yaml);

size_t run_series_rows(const Run *run);
// A negative row counts from the end.
double run_series(const Run *run, long row, const char *column);
const Particle *run_particle(const Run *run, size_t index); // of the final state
// Whether two runs emitted the same bytes.
bool run_same(const Run *a, const Run *b);

G_END_DECLS
