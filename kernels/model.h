// From a job to the tables that a device reads.
#pragma once

#include "kernels/step/model.h"
#include "proto/job.h"

void model_init(Model *model, const Nbody__Job *job, const Particle *file_rows);

Shape model_shape(const Model *model, const Nbody__Job *job, const Nbody__Group *group);

// Whether the job can add particles.
bool model_creates(const Model *model);
