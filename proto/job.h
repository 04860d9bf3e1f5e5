// The one place where a job gets its defaults and is validated. The client and the daemon both call it.
#pragma once

#include "proto/error.h"
#include "proto/job.pb-c.h"
#include "proto/job_limits.h"
#include "proto/rows.h"

G_BEGIN_DECLS

// CODATA 2018, in SI units.
constexpr double GRAVITATIONAL_CONSTANT = 6.67430e-11;
constexpr double COULOMB_CONSTANT = 8.9875517923e9;
constexpr double ELEMENTARY_CHARGE = 1.602176634e-19;
constexpr double ELECTRON_MASS = 9.1093837015e-31;

// Fills in the defaults and validates. The job must have been allocated with malloc, as unpacking does. Afterwards:
//  - `name`, `seed` and every section are present, except the single walls that the job does not have;
//  - every vector has three elements;
//  - `species` lists every species in use, the built-in electron too, each with a mass and a charge.
// Resolving a resolved job changes nothing. On failure *key, if asked for, names the key at fault: "rules.0.spread".
bool job_resolve(Nbody__Job *job, char **key, GError **error);

// The index of a species in a job that need not be resolved. It is added if it is new, with a mass and a charge only
// if it is built in.
int job_species_declare(Nbody__Job *job, const char *name);

// Why a species cannot have this name, or null.
const char *job_species_name_fault(const char *name);

// The rest take a resolved job.

// Checks rows that were read from the job's particle files: finite, inside the walls, of a known species and so on.
// On failure *bad_row is the index of the row at fault.
bool job_check_rows(const Nbody__Job *job, const Particle *rows, size_t count, size_t *bad_row, GError **error);

// Whether a job that has started as `before` may carry on as `after`: only its end and its population limit may differ.
bool job_check_extension(const Nbody__Job *before, const Nbody__Job *after, GError **error);

// The index of a species in job->species, or -1.
int job_species_index(const Nbody__Job *job, const char *name);

// The number of steps to the job's end: `time.steps`, or enough to reach `time.end`, whichever is fewer.
uint64_t job_step_count(const Nbody__Job *job);

// The particles that the job starts with, and how many of those come from files.
uint64_t job_initial_count(const Nbody__Job *job);
uint64_t job_file_row_count(const Nbody__Job *job);

// The conducting wall, or null. Between two conducting plates a job has a signal.
const Nbody__Wall *job_conductor(const Nbody__Job *job);
bool job_has_signal(const Nbody__Job *job);

// The bodies that a solver is given for each particle: itself, and its mirror in each conducting plate.
uint32_t job_bodies_each(const Nbody__Job *job);

// Device memory that this many particles need, in bytes.
uint64_t job_memory_need(const Nbody__Job *job, uint64_t particles);

G_END_DECLS
