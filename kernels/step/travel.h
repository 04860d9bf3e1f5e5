// One particle's way to the end of the step: flights, walls, and the events of its rules.
#pragma once

#include "kernels/step/rules.h"

// A particle that lies or slides on a reflecting wall would bounce for ever. After this many bounces in a step it
// finishes the step as if the wall were not there, and is mirrored in.
constexpr int BOUNCES_MAX = 64;

// Whether a particle that has used up its bounces did so by crossing from wall to wall, which mirroring would get
// wrong.
TEAM_FUNCTION bool travel_rattles(const Model *model, const Wall *wall, double normal_speed) {
    double width = wall->axis == WALL_RADIAL ? wall->at : INFINITY;
    for (int i = 0; i < model->walls.count; i++) {
        const Wall *other = &model->walls.sides[i];
        if (other != wall && other->axis == wall->axis)
            width = fabs(other->at - wall->at);
    }
    return normal_speed * model->step > width;
}

// Moves a particle on from *time into the step. On return *time is when it was removed or absorbed, if it was.
TEAM_FUNCTION Fate travel(Family *family, Particle *particle, double *time) {
    const Model *model = family->model;
    const Species *species = &model->species[particle->species];
    Push push = particle_push(model, particle, family->field);
    Flight flight;
    flight.start = particle_motion(particle);
    if (species->drifts) {
        push.acceleration = vector(0, 0, 0);
        push.magnetic = false;
        flight.start.velocity = particle_drift(model, particle, family->field);
    }
    double trial_rate =
        family->has_rules ? rules_trial_rate(family, species, flight.start, &push, family->duration - *time) : 0;
    double trial = rules_next_trial(&family->random, *time, trial_rate);

    for (int bounces = 0;; bounces++) {
        flight.duration = fmax(family->duration - *time, 0.0);
        flight.end = motion_leapfrog(flight.start, &push, flight.duration);
        Crossing crossing = walls_first_crossing(&model->walls, &flight, bounces == BOUNCES_MAX);

        while (family->has_rules && trial < *time + crossing.time) {
            Motion motion = motion_leapfrog(flight.start, &push, trial - *time);
            const Rule *rule = rules_try(family, species, trial_rate, vector_length(motion.velocity));
            if (rule && rule_fire(family, rule, particle, motion, trial)) {
                particle_set_motion(particle, motion);
                *time = trial;
                return FATE_REMOVED;
            }
            trial = rules_next_trial(&family->random, trial, trial_rate);
        }

        *time += crossing.time;
        if (!crossing.wall) {
            if (bounces == BOUNCES_MAX && !walls_mirror(&model->walls, &flight.end))
                tally_fault(family->tally, FAULT_TOO_MANY_BOUNCES, 0);
            particle_set_motion(particle, flight.end);
            return FATE_ALIVE;
        }
        Motion arrival = {crossing.position, motion_kick(flight.start.velocity, &push, crossing.time)};
        if (!crossing.wall->reflects) {
            particle_set_motion(particle, arrival);
            return FATE_ABSORBED;
        }
        Vector normal = wall_normal(&model->walls, crossing.wall, arrival.position);
        if (bounces == BOUNCES_MAX - 1 && travel_rattles(model, crossing.wall, vector_dot(arrival.velocity, normal)))
            tally_fault(family->tally, FAULT_TOO_MANY_BOUNCES, 0);
        flight.start.position = arrival.position;
        flight.start.velocity = wall_bounce(arrival.velocity, normal);
        if (species->drifts) // with no inertia, it slides along the wall
            flight.start.velocity = vector_scale(vector_add(flight.start.velocity, arrival.velocity), 0.5);
    }
}
