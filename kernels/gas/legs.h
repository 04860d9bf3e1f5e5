// An electron crosses a step in legs. Between them its whole state is in its Outcome or Birth, in fp64, so any lane can
// take it up, in this launch or a later one. Where a leg ends depends on the electron alone.
#pragma once

#include "kernels/gas/queue.h"
#include "kernels/physics/electron.h"
#include "kernels/step/family.h"

constexpr uint32_t STEP_DRAWS_MAX = UINT32_C(1) << 30;

// What is the same for all the electrons in a step. They are numbered: first the ancestors, then the births.
typedef struct {
    const Model *model;
    System *system;
    Tally *tally;
    Outcome *outcomes;             // the system's, or a window on them
    uint32_t first;                // the ancestor at the start of those
    uint32_t particles, ancestors; // the others are emissions
    Dice dice;
    bool is_first;   // pass: the ancestors are still in their slots
    double duration; // longer than the job's step only when there is no electron
} Swarm;

TEAM_FUNCTION Swarm swarm_make(const Model *model, System *system, const Ledger *ledger, uint32_t ancestors) {
    Swarm swarm = {model,
                   system,
                   &system->tallies[ledger->tally],
                   system->outcomes,
                   0,
                   ledger->count,
                   ancestors,
                   dice_make(model->seed, system->replica, ledger->step),
                   system->gas_work.passes == 0,
                   ledger_duration(model, ledger)};
    return swarm;
}

// Where a traveller is stored. `link` starts the rest of its family's list.
typedef struct {
    Slot *slot;
    double *time;
    uint32_t *link, *fate;
} Traveller;

TEAM_FUNCTION Traveller traveller_at(const Swarm *swarm, uint32_t number) {
    if (number < swarm->ancestors) {
        Outcome *outcome = &swarm->outcomes[number - swarm->first];
        Traveller ancestor = {&outcome->slot, &outcome->time, &outcome->first_birth, &outcome->fate};
        return ancestor;
    }
    Birth *birth = &swarm->system->births[number - swarm->ancestors];
    Traveller newborn = {&birth->slot, &birth->time, &birth->next, &birth->fate};
    return newborn;
}

// Once its slot is set.
TEAM_FUNCTION void outcome_start(const Model *model, Outcome *outcome) {
    Particle *particle = &outcome->slot.particle;
    bool is_electron = particle->species == model->gas.electron;
    if (!is_electron && model->species[particle->species].is_fixed)
        vector_store(particle->velocity, vector(0, 0, 0));
    outcome->time = 0;
    outcome->first_birth = NO_BIRTH;
    outcome->fate = is_electron ? FATE_FLYING : FATE_ALIVE;
}

TEAM_FUNCTION uint32_t traveller_ancestor(const Swarm *swarm, uint32_t number) {
    return number < swarm->ancestors ? number : swarm->system->births[number - swarm->ancestors].ancestor;
}

// What names an ancestor in a fault, and an emission's random numbers.
TEAM_FUNCTION uint64_t swarm_subject(const Swarm *swarm, uint32_t ancestor) {
    return ancestor < swarm->particles ? swarm->system->slots[ancestor].particle.id
                                       : RANDOM_SUBJECT_SOURCE + (ancestor - swarm->particles);
}

// The solver's field at an ancestor, which all of its family feel.
TEAM_FUNCTION Vector swarm_field(const Swarm *swarm, uint32_t ancestor) {
    if (swarm->model->law == LAW_NONE || ancestor >= swarm->particles)
        return vector(0, 0, 0);
    Field field = swarm->system->fields[body_index(swarm->model, ancestor)];
    return vector(field.x, field.y, field.z);
}

// Half the edges of a box about a point that holds no wall, a little less for the sake of rounding.
TEAM_FUNCTION Float3 walls_clearance(const Walls *walls, Vector point) {
    Float3 clearance = float3_make(INFINITY, INFINITY, INFINITY);
    for (int i = 0; i < walls->count; i++) {
        const Wall *wall = &walls->sides[i];
        bool is_radial = wall->axis == WALL_RADIAL;
        float gap = (float)-wall_excess(walls, wall, point) * (is_radial ? 0.577f : 0.9999f);
        clearance.x = is_radial || wall->axis == 0 ? single_min(clearance.x, gap) : clearance.x;
        clearance.y = is_radial || wall->axis == 1 ? single_min(clearance.y, gap) : clearance.y;
        clearance.z = is_radial || wall->axis == 2 ? single_min(clearance.z, gap) : clearance.z;
    }
    return clearance;
}

TEAM_FUNCTION Electron leg_begin(const Swarm *swarm, uint32_t number) {
    const Model *model = swarm->model;
    Traveller traveller = traveller_at(swarm, number);
    const Particle *particle = &traveller.slot->particle;
    Vector field = model->electric;
    if (model->law != LAW_NONE)
        field = vector_add_scaled(field, model->coupling, swarm_field(swarm, traveller_ancestor(swarm, number)));

    Electron electron;
    electron.shift = float3_make(0, 0, 0);
    electron.velocity = float3_from(vector_load(particle->velocity));
    electron.acceleration = float3_from(vector_scale(field, model->gas.charge_to_mass));
    Float3 strength = float3_from(field); // whose square fp32 can hold
    electron.pull = single_root(float3_add_dot(1e-30f, strength, strength)) * (float)fabs(model->gas.charge_to_mass);
    electron.per_pull = 1 / electron.pull;
    electron.elapsed = 0;
    electron.left = single_max((float)(model->step - *traveller.time), 0.0f);
    electron.clearance = float3_make(0, 0, 0);
    if (model->walls.count > 0)
        electron.clearance = walls_clearance(&model->walls, vector_load(particle->position));
    electron.dice = dice_of_electron(swarm->dice, particle->id);
    electron.draws = *traveller.fate - FATE_FLYING;
    return electron;
}

// Where and when a leg has got to, and what became of the electron there.
typedef struct {
    Motion motion;
    double time;
    uint32_t fate;
} Landing;

// Moves the electron's shift and elapsed time into the landing.
TEAM_FUNCTION void leg_land(Electron *electron, Landing *landing) {
    landing->motion.position = vector_add(landing->motion.position, float3_widen(electron->shift));
    landing->motion.velocity = float3_widen(electron->velocity);
    landing->time += electron->elapsed;
    electron->left -= electron->elapsed;
    electron->shift = float3_make(0, 0, 0);
    electron->elapsed = 0;
}

// Makes the trial that the clearance did not allow, or as much of its flight as lies before a wall.
TEAM_FUNCTION uint32_t leg_pass_wall(const Swarm *swarm, Electron *electron, Landing *landing, CollisionCount *count) {
    const Model *model = swarm->model;
    const Gas *gas = &model->gas;
    FlightPlan plan = electron_plan(electron, gas, gas->form, electron_random(electron).v[0]);
    FreeFlight free = electron_fly(electron, gas, gas->form, plan.duration);
    Motion end = {vector_add(landing->motion.position, float3_widen(free.shift)), float3_widen(free.velocity)};
    Flight flight = {landing->motion, end, free.duration};
    Crossing crossing = walls_first_crossing(&model->walls, &flight, false);
    Vector normal = crossing.wall ? wall_normal(&model->walls, crossing.wall, crossing.position) : vector(0, 0, 0);
    // One that lies on a reflecting wall would bounce for ever. It flies on instead, and is mirrored in.
    bool lies_on_wall = crossing.wall && crossing.wall->reflects && crossing.time < flight.duration / 1024 &&
                        vector_dot(flight.start.velocity, normal) <= 0;
    if (!crossing.wall || lies_on_wall) {
        Impact impact;
        uint32_t stop = electron_trial(electron, gas, gas->form & ~FORM_WALLS, true, &impact, count);
        if (stop == TRIAL_INELASTIC)
            stop = electron_lose_energy(&electron->velocity, gas, gas->form, impact, count);
        leg_land(electron, landing);
        if (!walls_mirror(&model->walls, &landing->motion))
            tally_fault(swarm->tally, FAULT_TOO_MANY_BOUNCES, 0);
        electron->velocity = float3_from(landing->motion.velocity);
        return stop;
    }

    electron->draws++;
    Vector velocity = float3_widen(electron_fly(electron, gas, gas->form, (float)crossing.time).velocity);
    landing->motion.position = crossing.position;
    landing->motion.velocity = crossing.wall->reflects ? wall_bounce(velocity, normal) : velocity;
    landing->time += crossing.time;
    if (!crossing.wall->reflects)
        landing->fate = FATE_ABSORBED;
    return TRIAL_PAUSED;
}

// Adds a newborn to the family's list, right after its parent. Each traveller thus changes only its own link, and the
// list has one order whichever lanes fly its members. Gives its number, or NO_WORK if there is no room.
TEAM_FUNCTION uint32_t leg_give_birth(const Swarm *swarm, uint32_t parent, uint32_t species, const Landing *at,
                                      uint64_t lineage) {
    const System *system = swarm->system;
    uint32_t index = shared_add(&swarm->tally->born, 1);
    if (index >= system->room.births)
        return NO_WORK;
    Traveller traveller = traveller_at(swarm, parent);
    Particle particle =
        particle_make(swarm->model, species, at->motion, traveller.slot->particle.weight, system->replica);
    particle.id = lineage;
    Birth birth = {{particle},
                   at->time,
                   *traveller.link,
                   at->fate,
                   parent < swarm->ancestors ? NO_BIRTH : parent - swarm->ancestors,
                   traveller_ancestor(swarm, parent),
                   vector_get(at->motion.position, swarm->model->plates.axis)};
    system->births[index] = birth;
    *traveller.link = index;
    return swarm->ancestors + index;
}

// Makes what a process leaves behind. Gives the number of a new electron, or NO_WORK.
TEAM_FUNCTION uint32_t leg_react(const Swarm *swarm, uint32_t number, Electron *electron, Landing *landing,
                                 GasProcess process) {
    const Gas *gas = &swarm->model->gas;
    uint32_t newborn = NO_WORK;
    Landing start = *landing;
    if (process.kind == PROCESS_ATTACHMENT) {
        landing->fate = FATE_REMOVED;
    } else {
        Secondary secondary = electron_release(electron, process);
        landing->motion.velocity = float3_widen(electron->velocity);
        start.motion.velocity = float3_widen(secondary.velocity);
        newborn = leg_give_birth(swarm, number, gas->electron, &start, secondary.lineage);
    }
    uint32_t species = process.kind == PROCESS_ATTACHMENT ? gas->anion : gas->ion;
    start.motion.velocity = vector(0, 0, 0);
    start.fate = FATE_ALIVE;
    if (species != NO_SPECIES)
        leg_give_birth(swarm, number, species, &start, 0);
    return newborn;
}

// Stores an electron whose trial gave `stop`. Gives whether it has further to go, and in *newborn another that has.
TEAM_FUNCTION bool leg_end(const Swarm *swarm, uint32_t number, Electron *electron, uint32_t stop,
                           CollisionCount *count, uint32_t *newborn) {
    const Model *model = swarm->model;
    Traveller traveller = traveller_at(swarm, number);
    Particle *particle = &traveller.slot->particle;
    Landing landing = {{vector_load(particle->position), vector(0, 0, 0)}, *traveller.time, FATE_FLYING};
    leg_land(electron, &landing);
    if (stop == TRIAL_NEAR_WALL)
        stop = leg_pass_wall(swarm, electron, &landing, count);
    if (stop >= TRIAL_PROCESS)
        *newborn = leg_react(swarm, number, electron, &landing, model->gas.processes[stop - TRIAL_PROCESS]);
    if (stop == TRIAL_AT_STEP_END)
        landing.fate = FATE_ALIVE;

    bool is_finite = motion_is_finite(landing.motion) && isfinite(landing.time);
    if (!is_finite || electron->draws > STEP_DRAWS_MAX) {
        uint64_t subject = swarm_subject(swarm, traveller_ancestor(swarm, number));
        tally_fault(swarm->tally, is_finite ? FAULT_GAS_TOO_COARSE : FAULT_NOT_FINITE, subject);
        landing.fate = FATE_ALIVE;
    }
    particle_set_motion(particle, landing.motion);
    *traveller.time = landing.time;
    *traveller.fate = landing.fate == FATE_FLYING ? FATE_FLYING + electron->draws : landing.fate;
    return landing.fate == FATE_FLYING;
}
