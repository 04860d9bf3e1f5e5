#include "kernels/gas/swarm.h"

#include "proto/job.h"

// The means over a state's electrons, and the numbers whose rates of change are the other quantities.
static void describe_state(const SwarmRow *row, double *state) {
    const double *sums = row->sums;
    double weight = sums[GAS_SUM_WEIGHT];
    state[SWARM_MEAN_ENERGY] = sums[GAS_SUM_ENERGY] / weight / ELEMENTARY_CHARGE;
    state[SWARM_GROWTH_RATE] = log(weight);
    for (int axis = 0; axis < 3; axis++) {
        double velocity = sums[GAS_SUM_VELOCITY + axis] / weight, place = sums[GAS_SUM_PLACE + axis] / weight;
        state[SWARM_FLUX_DRIFT + axis] = velocity;
        state[SWARM_FLUX_DIFFUSION + axis] = sums[GAS_SUM_PLACE_VELOCITY + axis] / weight - place * velocity;
        state[SWARM_BULK_DRIFT + axis] = place + vector_get(row->origin, axis);
        state[SWARM_BULK_DIFFUSION + axis] = (sums[GAS_SUM_PLACE_SQUARED + axis] / weight - place * place) / 2;
    }
}

static void block_add(SwarmBlock *block, const SwarmBlock *other) {
    block->weight += other->weight;
    for (int i = 0; i < SWARM_QUANTITIES; i++)
        block->sums[i] += other->sums[i];
}

static void merge_blocks(SwarmHistory *history) {
    for (int i = 0; i < SWARM_BLOCKS; i += 2) {
        SwarmBlock both = history->blocks[i];
        block_add(&both, &history->blocks[i + 1]);
        history->blocks[i] = history->blocks[i + 1] = (SwarmBlock){};
        history->blocks[i / 2] = both;
    }
    history->merges++;
}

void swarm_add(SwarmHistory *history, const SwarmRow *row, double step) {
    double state[SWARM_QUANTITIES] = {}, electrons = row->sums[GAS_SUM_COUNT];
    if (electrons > 0)
        describe_state(row, state);
    if (electrons > 0 && history->electrons > 0) {
        SwarmBlock sample = {.weight = history->electrons};
        for (int i = 0; i < SWARM_QUANTITIES; i++)
            sample.sums[i] = sample.weight * (i < SWARM_GROWTH_RATE ? state[i] : (state[i] - history->last[i]) / step);
        if (history->steps >> history->merges == SWARM_BLOCKS)
            merge_blocks(history);
        block_add(&history->blocks[history->steps++ >> history->merges], &sample);
    }
    history->electrons = electrons;
    memcpy(history->last, state, sizeof state);
}

bool swarm_history_is_sound(const SwarmHistory *history) {
    return history->merges < 64 && history->steps >> history->merges <= SWARM_BLOCKS &&
           history->steps <= (uint64_t)SWARM_BLOCKS << history->merges;
}

// Neighbouring blocks may be correlated, so their covariances count too, up to the first that is not positive. Leaving
// that one out would keep the noise of one sign only.
static double standard_error(const SwarmHistory *history, int quantity, double mean, double weight) {
    double residuals[SWARM_BLOCKS], squared_weights = 0;
    for (int i = 0; i < SWARM_BLOCKS; i++) {
        const SwarmBlock *block = &history->blocks[i];
        residuals[i] = (block->sums[quantity] - mean * block->weight) / weight;
        squared_weights += block->weight * block->weight;
    }
    double blocks = weight * weight / squared_weights; // of equal weight, that these are worth
    double variance = 0, terms = 0;
    for (int lag = 0; lag <= blocks / 4; lag++) {
        double covariance = 0;
        for (int i = lag; i < SWARM_BLOCKS; i++)
            covariance += residuals[i] * residuals[i - lag];
        variance += lag == 0 ? covariance : 2 * fmax(covariance, -variance / 4);
        terms += lag == 0 ? 1 : 2;
        if (covariance <= 0)
            break;
    }
    // Each term is short by the variance of the mean that was subtracted.
    return history->steps > 1 ? sqrt(variance / (1 - terms / blocks)) : NAN;
}

static Nbody__Estimate *report_scalar(SwarmReport *report, int index, int quantity) {
    Nbody__Estimate *estimate = &report->scalars[index];
    nbody__estimate__init(estimate);
    estimate->value = report->values[quantity];
    estimate->error = report->errors[quantity];
    return estimate;
}

static Nbody__VectorEstimate *report_vector(SwarmReport *report, int index, int quantity) {
    Nbody__VectorEstimate *estimate = &report->vectors[index];
    nbody__vector_estimate__init(estimate);
    estimate->n_value = estimate->n_error = 3;
    estimate->value = &report->values[quantity];
    estimate->error = &report->errors[quantity];
    return estimate;
}

Nbody__Swarm *swarm_report(const SwarmHistory *history, bool is_free, SwarmReport *report) {
    if (history->steps == 0)
        return nullptr;
    SwarmBlock total = {};
    for (int i = 0; i < SWARM_BLOCKS; i++)
        block_add(&total, &history->blocks[i]);
    for (int i = 0; i < SWARM_QUANTITIES; i++) {
        report->values[i] = total.sums[i] / total.weight;
        report->errors[i] = standard_error(history, i, report->values[i], total.weight);
    }
    Nbody__Swarm *swarm = &report->message;
    nbody__swarm__init(swarm);
    swarm->mean_energy_ev = report_scalar(report, 0, SWARM_MEAN_ENERGY);
    swarm->flux_drift = report_vector(report, 0, SWARM_FLUX_DRIFT);
    if (is_free) {
        swarm->growth_rate = report_scalar(report, 1, SWARM_GROWTH_RATE);
        swarm->bulk_drift = report_vector(report, 1, SWARM_BULK_DRIFT);
        swarm->flux_diffusion = report_vector(report, 2, SWARM_FLUX_DIFFUSION);
        swarm->bulk_diffusion = report_vector(report, 3, SWARM_BULK_DIFFUSION);
    }
    return swarm;
}
