// Shows a job's progress on standard error: a bar on a terminal, and ever sparser lines otherwise.
#pragma once

#include "proto/protocol.pb-c.h"

// Starts zeroed.
typedef struct {
    bool has_started, has_bar;
    Nbody__JobInfo__State state; // with the next, what was last announced
    unsigned reason_hash;
    double next_line, line_interval; // seconds on the monotonic clock
    double rate, pace;               // steps, and the share of the job, per second of running since the sample below
    double sample_running, sample_fraction;
    uint64_t sample_steps;
} ProgressView;

void progress_show(ProgressView *view, const Nbody__JobInfo *info);

// Takes the bar away, so that a line can be printed.
void progress_clear(ProgressView *view);

// One line on where the job stands: its state, the reason and its counts.
void progress_report(const Nbody__JobInfo *info);
