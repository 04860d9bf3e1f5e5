// Follows one job's stream, through lost connections, with no gap or repeat.
#pragma once

#include "client/output/results.h"
#include "client/requests.h"

typedef struct {
    uint64_t id;
    bool waits;                // until the job ends; otherwise the stream stops at the results so far
    bool shows_progress;       // on standard error
    bool prints_json;          // a line on standard output for each change
    bool cancels_on_interrupt; // the first SIGINT cancels the job, and the stream goes on to its end
    Results *results;          // may be null
} Following;

// Gives the job as it stood at the stream's end. A signal that signals_catch noted ends it with an error.
Nbody__JobInfo *follow_job(Connection *connection, const Following *following, GError **error);
