// openPMD 1.1 files in HDF5. Loading HDF5 takes longer than a whole `nbody submit`, so the code in this folder is a
// module of its own, which nbody loads when it first meets such a file.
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

typedef struct {
    OpenPmdWriter *(*create)(const char *path, const Nbody__Job *job, GError **error);
    // Takes records as a ParticleFormat does. A state appears in the file when it is whole.
    bool (*write)(OpenPmdWriter *writer, const Nbody__Record *record, GError **error);
    // Frees the writer even if it fails.
    bool (*finish)(OpenPmdWriter *writer, GError **error);

    OpenPmdFile *(*open)(const char *path, GError **error);
    bool (*select)(OpenPmdFile *file, uint64_t step, GError **error);
    // Gives values for one real particle, in SI or natural units.
    bool (*read)(OpenPmdFile *file, size_t species, OpenPmdQuantity quantity, uint64_t first, size_t count,
                 double *values, GError **error);
    void (*close)(OpenPmdFile *file);
} OpenPmd;

// Loads the module, once.
const OpenPmd *openpmd_load(GError **error);
