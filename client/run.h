// A job that has been handed to a daemon, and the folder that its results go to.
#pragma once

#include "client/follow.h"

// Starts zeroed.
typedef struct {
    Connection *connection;
    Folder *folder;
    char *identity;
    uint64_t id;
} Run;

void run_clear(Run *run);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Run, run_clear)

// Follows the job into its folder, then reports on it and prints the folder.
Nbody__JobInfo *run_follow(const Run *run, const Options *options, const ParticleFormat *format, Following following,
                           GError **error);
