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

// When the first trial after `time` comes.
TEAM_FUNCTION double rules_next_trial(Random *random, double time, double trial_rate) {
    return trial_rate > 0 ? time + random_exponential(random) / trial_rate : INFINITY;
}

// The rule that a trial picks, or null.
TEAM_FUNCTION const Rule *rules_try(Family *family, const Species *species, double trial_rate, double speed) {
    double draw = trial_rate * random_uniform(&family->random);
    for (uint32_t i = species->first_rule; i < species->end_rule; i++) {
        const Rule *rule = &family->model->rules[i];
        draw -= rule->per_time + rule->per_length * speed;
        if (draw < 0)
            return rule;
    }
    return nullptr;
}

// The rules with a chance per step, part of the way through a particle's draws. Each that only creates is drawn by
// itself. Those that remove exclude each other, so they share a draw.
typedef struct {
    uint32_t next, end; // in Model.rules
    double removal_draw;
} StepRules;

TEAM_FUNCTION StepRules step_rules_start(const Species *species, Random *random) {
    StepRules rules = {0, 0, 0};
    if (species->has_step_rules) {
        rules.next = species->first_rule;
        rules.end = species->end_rule;
        rules.removal_draw = random_uniform(random);
    }
    return rules;
}

// The next that fires, or null.
TEAM_FUNCTION const Rule *step_rules_next(const Model *model, StepRules *rules, Random *random) {
    GPU_ROLLED
    while (rules->next < rules->end) {
        const Rule *rule = &model->rules[rules->next++];
        if (rule->removes) {
            rules->removal_draw -= rule->per_step;
            if (rules->removal_draw < 0) {
                rules->removal_draw = INFINITY;
                return rule;
            }
        } else if (rule->per_step > 0 && random_uniform(random) < rule->per_step) {
            return rule;
        }
    }
    return nullptr;
}

// For a particle that has lived through a step. Returns whether it goes.
TEAM_FUNCTION bool rules_end_step(Family *family, const Particle *particle) {
    const Model *model = family->model;
    StepRules rules = step_rules_start(&model->species[particle->species], &family->random);
    bool removed = false;
    for (const Rule *rule; (rule = step_rules_next(model, &rules, &family->random));)
        removed |= rule_fire(family, rule, particle, particle_motion(particle), model->step);
    return removed;
}

// Whether no rule can act on a particle that flies a whole step, whatever its field.
TEAM_FUNCTION bool rules_are_quiet(const Model *model, const Species *species, Random random) {
    if (species->per_length > 0 || rules_next_trial(&random, 0, species->per_time) < model->step)
        return false;
    StepRules rules = step_rules_start(species, &random);
    return !step_rules_next(model, &rules, &random);
}
