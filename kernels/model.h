// From a job to the tables that a device reads.
#pragma once

#include "kernels/step/system.h"
#include "proto/job.h"

void model_init(Model *model, const Nbody__Job *job, const Particle *file_rows);

// For an entry of `particles` whose ids start at `first`. That of a file has no shape.
Order model_populate_order(const Model *model, const Nbody__Job *job, const Nbody__Group *group, uint32_t first);

// By weight, of the species that Model.carrier names.
double model_starting_electrons(const Model *model, const Nbody__Job *job, const Particle *file_rows);

// Whether the job can add particles.
bool model_creates(const Model *model);
