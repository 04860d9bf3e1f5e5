// The fair-share policy, as pure functions of times in seconds. scheduler.c applies it.
#pragma once

#include <stdbool.h>

// One user's standing.
typedef struct {
    double weight;
    double usage;     // device time, decayed
    double served_at; // when the user last had a device
    bool arrived;     // has come with work after a long absence, and has not had a turn since
} Share;

// A job's turn on a device.
typedef struct {
    double held;        // for how long it has been stepping
    double switch_cost; // of storing it and loading it again
    bool on_arrival;    // it was given to a user who had just arrived
} Tenure;

Share share_new(double weight);
void share_decay(Share *share, double seconds, double half_life);
void share_charge(Share *share, double seconds, double now);

// Call it when a user who had nothing to run has something.
void share_wake(Share *share, double now, double time_slice);

// Whether `share` has the better claim to the next turn.
bool share_precedes(const Share *share, const Share *other);

// Whether the holder of a device must make way for another user, whose next job is `fresh` if it has never run.
bool share_preempts(const Share *waiter, bool fresh, const Share *holder, Tenure tenure, double time_slice);
