// A job's physics as flat tables that a device can read. It does not change while the job runs.
#pragma once

#include "kernels/physics/field.h"
#include "kernels/physics/gas.h"
#include "kernels/physics/images.h"
#include "kernels/physics/shapes.h"
#include "kernels/physics/walls.h"
#include "proto/job_limits.h"
#include "proto/rows.h"

typedef enum { LAW_NONE, LAW_COULOMB, LAW_GRAVITY } Law;

typedef struct {
    double per_step, per_time, per_length; // one of them is above 0
    double spread;
    bool removes, comoving;
    uint8_t product_count;
    uint8_t products[JOB_MAX_PRODUCTS]; // species
} Rule;

typedef struct {
    double mass, charge;
    uint32_t first_rule, end_rule;               // its rules in Model.rules
    double per_time, per_length;                 // summed over its rules
    double creates_per_time, creates_per_length; // summed over those that create
    bool has_step_rules;
    bool collides, is_fixed; // in a gas: its electrons, and its ions that have no mobility
    bool drifts;             // at `mobility` times the electric field, with no inertia
    bool coasts;             // it drifts or is fixed, and has no rules: any step suits it
    bool feeds_avalanche;    // it is the electron, or its rules can lead to one
    double mobility;
} Species;

typedef struct {
    Shape shape;
    double per_time;
    uint32_t species;
} Source;

constexpr uint32_t ALL_SPECIES = UINT32_MAX;

typedef struct {
    uint64_t seed;
    double step;
    uint64_t last_step;
    Law law;
    double coupling; // Coulomb's constant, or minus the gravitational one
    FieldOptions forces;
    Vector electric, magnetic;
    bool has_magnetic;
    Walls walls;
    Plates plates;
    uint32_t bodies_each; // that a solver is given for a particle: itself, then its mirrors
    bool has_far_images;
    bool is_plain; // see kernels/step/plain.h

    // The steps may grow once only species that coast are left. Strides are powers of two.
    bool coasts;
    bool can_shield; // those species have both signs of charge, and so can make a plasma
    uint64_t least_stride;
    uint64_t gap_stride; // which resolves a drift from plate to plate

    // What kernels/step/yield.h counts.
    bool has_yield, has_signal, has_anode;
    uint32_t carrier; // the electron, or ALL_SPECIES in a job that has none
    Wall anode;

    uint32_t limit;          // on the population
    bool saturates;          // at the limit; otherwise the step that would pass it is dropped
    uint32_t litter;         // divides the number of particles that each creation gives; 0 if there is none
    uint32_t resample_above; // a larger population is thinned; `limit` then plays no part

    Gas gas;

    uint64_t series_every, snapshot_every; // 0: never
    bool records_absorbed, measures_swarm;
    bool merges_rows; // of replicas; every row then holds the last potential energy

    uint32_t species_count, source_count;
    Species species[JOB_MAX_SPECIES];
    Rule rules[JOB_MAX_RULES];
    Source sources[JOB_MAX_SOURCES];
} Model;

PORTABLE Motion particle_motion(const Particle *particle) {
    Motion motion = {vector_load(particle->position), vector_load(particle->velocity)};
    return motion;
}

PORTABLE void particle_set_motion(Particle *particle, Motion motion) {
    vector_store(particle->position, motion.position);
    vector_store(particle->velocity, motion.velocity);
}

// A particle of a species, with no id or parent yet.
PORTABLE Particle particle_make(const Model *model, uint32_t species, Motion motion, double weight, uint32_t replica) {
    Particle particle;
    particle_set_motion(&particle, motion);
    particle.mass = model->species[species].mass;
    particle.charge = model->species[species].charge;
    particle.weight = weight;
    particle.id = 0;
    particle.parent = NO_PARENT;
    particle.species = species;
    particle.replica = replica;
    return particle;
}

// A row of a particle file, as one of the first particles.
PORTABLE Particle particle_from_row(const Particle *row, uint64_t id, uint32_t replica) {
    Particle particle = *row;
    particle.id = id;
    particle.parent = NO_PARENT;
    particle.replica = replica;
    return particle;
}

PORTABLE double particle_kinetic_energy(const Particle *particle) {
    Vector velocity = vector_load(particle->velocity);
    return particle->weight * particle->mass / 2 * vector_dot(velocity, velocity);
}

PORTABLE double particle_strength(const Model *model, const Particle *particle) {
    return particle->weight * (model->law == LAW_GRAVITY ? particle->mass : particle->charge);
}

PORTABLE double particle_charge_to_mass(const Particle *particle) {
    return particle->charge == 0 ? 0 : particle->charge / particle->mass;
}

PORTABLE Body body_in_flight(const Model *model, const Particle *particle, Motion start, double duration) {
    return body_make(motion_midpoint(start, duration), particle_strength(model, particle));
}

// The particle as a solver sees it for a step of this duration; 0 gives it where it is. So is one that a gas
// scatters or holds, since its velocity does not say where it will be.
PORTABLE Body particle_body(const Model *model, const Particle *particle, double duration) {
    if (model->gas.component_count > 0 &&
        (model->species[particle->species].collides || model->species[particle->species].is_fixed))
        duration = 0;
    return body_in_flight(model, particle, particle_motion(particle), duration);
}

// Where a particle's own body and field are.
PORTABLE size_t body_index(const Model *model, uint32_t slot) {
    return (size_t)slot * model->bodies_each;
}

PORTABLE void bodies_set(const Model *model, Body *bodies, uint32_t slot, const Particle *particle, double duration) {
    Body body = particle_body(model, particle, duration), *own = bodies + body_index(model, slot);
    if (model->bodies_each > 1)
        body = plates_confine(&model->plates, body);
    *own = body;
    GPU_ROLLED
    for (uint32_t plate = 0; plate + 1 < model->bodies_each; plate++)
        own[1 + plate] = plates_mirror(&model->plates, body, plate);
}

// The velocity of a particle whose species drifts, in a solver's field.
PORTABLE Vector particle_drift(const Model *model, const Particle *particle, Vector field) {
    double mobility = model->species[particle->species].mobility * ((particle->charge > 0) - (particle->charge < 0));
    return vector_scale(vector_add_scaled(model->electric, model->coupling, field), mobility);
}

// What a solver's field does to a particle.
PORTABLE Vector field_response(const Model *model, double charge_to_mass, Vector field) {
    return vector_scale(field, model->coupling * (model->law == LAW_GRAVITY ? 1 : charge_to_mass));
}

PORTABLE Push push_of(const Model *model, double charge_to_mass, Vector field) {
    Push push = {vector_add_scaled(field_response(model, charge_to_mass, field), charge_to_mass, model->electric),
                 vector_scale(model->magnetic, charge_to_mass), model->has_magnetic};
    return push;
}

PORTABLE Push particle_push(const Model *model, const Particle *particle, Vector field) {
    return push_of(model, particle_charge_to_mass(particle), field);
}
