// openPMD 1.1 files in HDF5.
#pragma once

#include "proto/job.h"
#include "proto/results.pb-c.h"

typedef enum {
    OPENPMD_X,
    OPENPMD_Y,
    OPENPMD_Z,
    OPENPMD_VX,
    OPENPMD_VY,
    OPENPMD_VZ,
    OPENPMD_MASS,
    OPENPMD_CHARGE,
    OPENPMD_WEIGHT,
    OPENPMD_REPLICA,
    OPENPMD_ID,
    OPENPMD_QUANTITIES,
} OpenPmdQuantity;

typedef struct {
    char *name;
    uint64_t count;
    bool has[OPENPMD_QUANTITIES];
} OpenPmdSpecies;

// A file that is being read.
typedef struct {
    GArray *steps;   // of its states, as ascending uint64_t; there is at least one
    bool is_natural; // its numbers are in a job's natural units

    // The state that was selected last.
    double time;
    size_t species_count;
    OpenPmdSpecies species[JOB_MAX_SPECIES];
} OpenPmdFile;

typedef struct OpenPmdWriter OpenPmdWriter;

OpenPmdWriter *openpmd_create(const char *draft, const Nbody__Job *job, GError **error);
// Sets the path to which the draft moves once it holds a state. It comes before the first record, if at all.
void openpmd_name(OpenPmdWriter *writer, const char *path);
// Takes records as a ParticleFormat does. A state appears in the file when it is whole. A failure to write may be
// reported by a later call.
bool openpmd_write(OpenPmdWriter *writer, const Nbody__Record *record, GError **error);
// Frees the writer even if it fails.
bool openpmd_finish(OpenPmdWriter *writer, GError **error);

OpenPmdFile *openpmd_open(const char *path, GError **error);
bool openpmd_select(OpenPmdFile *file, uint64_t step, GError **error);
// Gives values for one real particle, in SI or natural units.
bool openpmd_read(OpenPmdFile *file, size_t species, OpenPmdQuantity quantity, uint64_t first, size_t count,
                  double *values, GError **error);
void openpmd_close(OpenPmdFile *file);
