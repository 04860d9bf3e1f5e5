// The formats in which snapshots and the final state can be written. A format is one file and one line of the table in
// results.c.
#pragma once

#include "client/output/folder.h"
#include "proto/results.pb-c.h"

typedef struct {
    const char *name;             // for --format
    const char *file_patterns[4]; // globs for the files that it writes, ending in null

    // Called once the job is known, even if no record comes. It gets each file from the folder, which outlives the
    // writer.
    void *(*open)(Folder *folder, const Nbody__Job *job, GError **error);
    // Takes SNAPSHOT and FINAL records in order, with no row repeated, with arrays as long as `rows` says, and with
    // species that the job has. A state ends with a record that has no `more`. The arrays need not be aligned.
    bool (*write)(void *writer, const Nbody__Job *job, const Nbody__Record *record, GError **error);
    // Drops a state that is not whole. Frees the writer even if it fails.
    bool (*close)(void *writer, GError **error);
} ParticleFormat;

extern const ParticleFormat particle_format_openpmd, particle_format_csv;
