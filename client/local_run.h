// A job on a private daemon, which keeps its state in the result folder so that the same command carries it on.
#pragma once

#include "client/follow.h"

// A job that has been handed to a daemon, and where its results go.
typedef struct {
    Connection *connection;
    Folder *folder;
    char *identity;
    uint64_t id;
} Run;

// `jobs` holds one LoadedJob. What it sets in `run` is the caller's to free, on failure too.
bool local_run_start(Run *run, const Options *options, const GPtrArray *jobs, GError **error);
