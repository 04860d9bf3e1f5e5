// The gas's part of a model: its numbers and its species. Its tables come from tables.h.
#pragma once

#include "kernels/step/model.h"
#include "proto/job.h"

void gas_model_init(Model *model, const Nbody__Job *job);
