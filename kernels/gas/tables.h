// From a job's cross sections to the tables of kernels/physics/gas.h.
#pragma once

#include "kernels/step/model.h"
#include "proto/job.h"

// One block of host memory that holds all the tables.
typedef struct {
    char *block;
    size_t bytes;
    size_t component_columns, rates_per_word, rates, processes, process_columns; // offsets; the bands come first
} GasTables;

// Also fills in model->gas.components, and adds to `notes` what had to be corrected.
GasTables gas_tables_build(Model *model, const Nbody__Job *job, GPtrArray *notes);

// Points the model at a copy of the block.
void gas_tables_bind(const GasTables *tables, const char *copy, Gas *gas);
