#include "daemon/share.h"

#include <math.h>

// A turn lasts this many times the cost of ending it, so that switching takes under 5% of a device's time.
static const double turn_per_switch = 25;

// A job that has never run may well be a short one, so it waits only this many seconds of another's turn.
static const double short_turn = 0.25;

// After this many slices away, a user goes first once, whatever the past: yesterday's long job does not hold up today's
// short one. Coming and going to exploit this gains under a tenth of the time.
static const double absence_in_slices = 10;

Share share_new(double weight) {
    return (Share){.weight = weight, .served_at = -INFINITY};
}

void share_decay(Share *share, double seconds, double half_life) {
    share->usage *= exp2(-seconds / half_life);
}

void share_charge(Share *share, double seconds, double now) {
    share->usage += seconds;
    share->served_at = now;
}

void share_wake(Share *share, double now, double time_slice) {
    share->arrived = now - share->served_at >= absence_in_slices * time_slice;
}

bool share_precedes(const Share *share, const Share *other) {
    if (share->arrived != other->arrived)
        return share->arrived;
    return share->usage / share->weight < other->usage / other->weight;
}

bool share_preempts(const Share *waiter, bool fresh, const Share *holder, Tenure tenure, double time_slice) {
    if (!share_precedes(waiter, holder))
        return false;
    if (waiter->arrived)
        return tenure.held >= fmin(short_turn, time_slice);
    double turn = fresh && !tenure.on_arrival ? fmin(short_turn, time_slice) : time_slice;
    return tenure.held >= fmax(turn, turn_per_switch * tenure.switch_cost);
}
