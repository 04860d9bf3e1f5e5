// A job on a private daemon, which keeps its state in the result folder so that the same command carries it on.
#pragma once

#include "client/run.h"

// `backend` may be null.
bool local_run_check_backend(const char *backend, GError **error);

// `jobs` holds one LoadedJob. What it sets in `run` is the caller's to free, on failure too.
bool local_run_start(Run *run, const Options *options, const GPtrArray *jobs, GError **error);

// Deletes the results and the checkpoints of the run in a folder, if it holds one.
bool local_run_clear(const char *path, GError **error);
