// Rules of creation and removal. Those with a rate are sampled as events within the step, which makes growth exact at
// any step. A rate per length varies along a flight, so trials come at a bound on it and some come to nothing.
#pragma once

#include "kernels/step/family.h"

#include <string.h>

// Creates a rule's products, `time` into the step. Returns whether the parent goes.
TEAM_FUNCTION bool rule_fire(Family *family, const Rule *rule, const Particle *parent, Motion motion, double time) {
    const Model *model = family->model;
    for (uint32_t i = 0; i < rule->product_count; i++) {
        Motion start = {motion.position, vector(0, 0, 0)};
        if (rule->spread > 0)
            start.position =
                vector_add_scaled(start.position, rule->spread, random_gaussian(&family->random, model->forces.planar));
        if (!walls_mirror(&model->walls, &start))
            tally_fault(family->tally, FAULT_SPREAD_OUTSIDE, 0);
        if (rule->comoving)
            start.velocity = motion.velocity;
        Particle newborn = particle_make(model, rule->products[i], start, parent->weight, parent->replica);
        family_add(family, &newborn, time);
    }
    return rule->removes;
}

// A bound on the summed rate of a species' rules over a flight; 0 if it has none, or after a fault.
TEAM_FUNCTION double rules_trial_rate(Family *family, const Species *species, Motion start, const Push *push,
                                      double duration) {
    if (species->per_length == 0)
        return species->per_time;
    double top_speed = vector_length(start.velocity) + vector_length(push->acceleration) * duration;
    if (!isfinite(top_speed))
        return 0;
    float events = (float)((species->creates_per_time + species->creates_per_length * top_speed) * family->model->step);
    if (events > (float)JOB_MAX_EVENTS_PER_STEP) {
        uint32_t bits;
        memcpy(&bits, &events, sizeof bits);
        tally_fault(family->tally, FAULT_TOO_COARSE, bits);
        return 0;
    }
    return species->per_time + species->per_length * top_speed;
}

// The rule that a trial picks, or NULL.
TEAM_FUNCTION const Rule *rules_try(Family *family, const Species *species, double trial_rate, double speed) {
    double draw = trial_rate * random_uniform(&family->random);
    for (uint32_t i = species->first_rule; i < species->end_rule; i++) {
        const Rule *rule = &family->model->rules[i];
        draw -= rule->per_time + rule->per_length * speed;
        if (draw < 0)
            return rule;
    }
    return NULL;
}

// Whether no rule can act on a particle that flies a whole step. It makes the draws that travel and rules_end_step
// would.
TEAM_FUNCTION bool rules_are_quiet(const Model *model, const Species *species, Random random) {
    bool quiet = species->per_length == 0;
    if (species->per_time > 0)
        quiet &= random_exponential(&random) / species->per_time >= model->step;
    if (!species->has_step_rules)
        return quiet;
    double removal_draw = random_uniform(&random);
    GPU_ROLLED
    for (uint32_t i = species->first_rule; i < species->end_rule; i++) {
        const Rule *rule = &model->rules[i];
        if (rule->removes)
            removal_draw -= rule->per_step;
        else if (rule->per_step > 0)
            quiet &= random_uniform(&random) >= rule->per_step;
    }
    return quiet && removal_draw >= 0;
}

// The rules with a chance per step, for a particle that has lived through one. Each that only creates is drawn by
// itself. Those that remove exclude each other, so they share a draw. Returns whether the particle goes.
TEAM_FUNCTION bool rules_end_step(Family *family, const Particle *particle) {
    const Model *model = family->model;
    const Species *species = &model->species[particle->species];
    if (!species->has_step_rules)
        return false;
    bool removed = false;
    double removal_draw = random_uniform(&family->random);
    for (uint32_t i = species->first_rule; i < species->end_rule; i++) {
        const Rule *rule = &model->rules[i];
        if (rule->per_step == 0)
            continue;
        if (rule->removes)
            removal_draw -= rule->per_step;
        if (rule->removes ? !removed && removal_draw < 0 : random_uniform(&family->random) < rule->per_step)
            removed |= rule_fire(family, rule, particle, particle_motion(particle), model->step);
    }
    return removed;
}
