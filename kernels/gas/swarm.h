// Transport coefficients from the sums that the device makes over the electrons at each step, with standard errors from
// the scatter between blocks of steps.
#pragma once

#include "kernels/step/system.h"
#include "proto/results.pb-c.h"

// A vector takes three places. The first ones are means over the electrons. The others are rates at which the swarm's
// size, centre and spread change, which only a swarm in an unbounded gas with no source has.
enum {
    SWARM_MEAN_ENERGY,
    SWARM_FLUX_DRIFT,
    SWARM_FLUX_DIFFUSION = SWARM_FLUX_DRIFT + 3,
    SWARM_GROWTH_RATE = SWARM_FLUX_DIFFUSION + 3,
    SWARM_BULK_DRIFT,
    SWARM_BULK_DIFFUSION = SWARM_BULK_DRIFT + 3,
    SWARM_QUANTITIES = SWARM_BULK_DIFFUSION + 3,
};
constexpr int SWARM_BLOCKS = 64;

// A step counts by the number of simulated electrons that it started with.
typedef struct {
    double weight;
    double sums[SWARM_QUANTITIES];
} SwarmBlock;

// Checkpoints hold these very bytes. It starts as zeros. When the blocks are full, neighbours merge, so nothing depends
// on when the job ends.
typedef struct {
    double electrons; // in the last state
    double last[SWARM_QUANTITIES];
    uint64_t steps, merges;
    SwarmBlock blocks[SWARM_BLOCKS];
} SwarmHistory;

// Takes the state that follows the last one.
void swarm_add(SwarmHistory *history, const SwarmRow *row, double step);

// Whether one that was loaded is safe to use.
bool swarm_history_is_sound(const SwarmHistory *history);

// A message and all its parts.
typedef struct {
    Nbody__Swarm message;
    Nbody__Estimate scalars[2];
    Nbody__VectorEstimate vectors[4];
    double values[SWARM_QUANTITIES], errors[SWARM_QUANTITIES];
} SwarmReport;

// Gives the report's message, or null if no step has been measured.
Nbody__Swarm *swarm_report(const SwarmHistory *history, bool is_free, SwarmReport *report);
