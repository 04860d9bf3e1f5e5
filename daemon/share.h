// The fair-share policy, as pure functions of times in seconds. scheduler.c applies it.
//
// The user with the least decayed usage for their weight has the best claim. So that yesterday's long job does not hold
// up today's short one, a user who comes with work goes first for as long as a small credit lasts.
#pragma once

typedef struct {
    double time_slice;
    double half_life;
} Policy;

// One user's standing.
typedef struct {
    double weight;
    double usage;      // device time, decayed
    double credit;     // device time that the user may still have out of turn
    double head_start; // what is left of the credit that the user arrived with, before paying for the switch
    double arrived_at; // when the user came with work, while they go first; else 0
    bool has_work;
} Share;

// A job's turn on a device.
typedef struct {
    double held;        // for how long it has been stepping
    double switch_cost; // of storing it and loading it again
    bool on_credit;     // its user went first on arriving
} Tenure;

Share share_new(double weight, Policy policy);

// Lets `seconds` pass, in which the user had `devices` devices.
void share_advance(Share *share, double seconds, unsigned devices, Policy policy);

// Says whether the user has a job that runs or could. `now` is above 0.
void share_set_work(Share *share, bool has_work, double now, Policy policy);

// Whether `share` has the better claim to the next turn.
bool share_precedes(const Share *share, const Share *other);

// Whether the holder of a device must make way for another user, whose next job is `fresh` if it has never run.
bool share_preempts(const Share *waiter, bool fresh, const Share *holder, Tenure tenure, Policy policy);

// Call it when the holder is told to.
void share_pay_for_switch(Share *waiter, Share *holder, Tenure tenure);
