// Writes a job file.
#pragma once

#include "proto/job.h"

// Reading the text gives the same job, to the last bit of each number.
char *job_to_yaml(const Nbody__Job *job);
