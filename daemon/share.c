#include "daemon/share.h"

#include <math.h>

// A turn lasts this many times the cost of ending it, so that switching takes under 5% of a device's time.
constexpr double TURN_PER_SWITCH = 25;

// A job that has never run may well be a short one, so it waits only this many seconds of another's turn.
constexpr double SHORT_TURN = 0.25;

// Credit grows at this rate, up to one slice. It pays for the switches that it causes too, so a user who keeps coming
// and going takes no more than this part of a device from the others.
constexpr double CREDIT_RATE = 0.04;

static double shortest_turn(Policy policy) {
    return fmin(SHORT_TURN, policy.time_slice);
}

Share share_new(double weight, Policy policy) {
    return (Share){.weight = weight, .credit = policy.time_slice};
}

void share_advance(Share *share, double seconds, unsigned devices, Policy policy) {
    share->usage = share->usage * exp2(-seconds / policy.half_life) + devices * seconds;
    share->credit = fmin(share->credit + CREDIT_RATE * seconds, policy.time_slice);
    if (share->arrived_at > 0 && devices > 0) {
        share->credit -= devices * seconds;
        share->head_start -= devices * seconds;
        if (share->head_start <= 0)
            share->arrived_at = 0;
    }
}

void share_set_work(Share *share, bool has_work, double now, Policy policy) {
    if (has_work == share->has_work)
        return;
    share->has_work = has_work;
    share->head_start = share->credit;
    share->arrived_at = has_work && share->credit >= shortest_turn(policy) ? now : 0;
}

// The latest to arrive goes first: those before have had their chance to finish a short job.
bool share_precedes(const Share *share, const Share *other) {
    if (share->arrived_at != other->arrived_at)
        return share->arrived_at > other->arrived_at;
    return share->usage / share->weight < other->usage / other->weight;
}

bool share_preempts(const Share *waiter, bool fresh, const Share *holder, Tenure tenure, Policy policy) {
    if (!share_precedes(waiter, holder))
        return false;
    if (waiter->arrived_at > 0)
        return tenure.held >= shortest_turn(policy);
    if (tenure.on_credit)
        return true;
    double turn = fresh ? shortest_turn(policy) : policy.time_slice;
    return tenure.held >= fmax(turn, TURN_PER_SWITCH * tenure.switch_cost);
}

void share_pay_for_switch(Share *waiter, Share *holder, Tenure tenure) {
    if (waiter->arrived_at > 0)
        waiter->credit -= tenure.switch_cost;
    else if (tenure.on_credit)
        holder->credit -= tenure.switch_cost;
}
