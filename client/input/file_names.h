// The names that a job and its input files get in a result folder.
#pragma once

#include "proto/job.h"

// Makes the job's file entries describe their rows as loaded: each names a file of its own in inputs/, in the job's
// units and with no offsets. Doing it again changes nothing.
void job_adopt_inputs(Nbody__Job *job);

// A name that a user chose, as the name of a file that is not hidden, an option or in another folder.
char *file_name_from(const char *name);

// The last part of a path, without its suffix.
char *file_stem(const char *path);
