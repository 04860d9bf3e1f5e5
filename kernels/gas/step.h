// The first half of a step in a gas, in place of move.h's. Electrons fly in any order; then each tile's families are
// gone through in a fixed one, to move the other particles and to make the sums.
#pragma once

#include "kernels/gas/flights.h"
#include "kernels/step/move.h"

// One lane walks a family's list, so its length is bounded, and so is the memory that a step's births can take.
constexpr int FAMILY_BIRTHS_MAX = 1 << 18;
constexpr int STEP_BIRTHS_LEAST_MAX = 1 << 24;
constexpr int STEP_BIRTHS_PER_ANCESTOR = 16;

// A job fails when more than this share of its collisions, and a few, lie past the ends of their tables.
constexpr int BEYOND_TABLES_ONE_IN = 100;
constexpr int BEYOND_TABLES_FEW = 100;

PORTABLE bool gas_measures_swarm(const Model *model, uint64_t step) {
    return step + 1 >= model->gas.swarm_step;
}

// The first slot is near the swarm, and the same for every thread.
TEAM_FUNCTION Vector swarm_origin(const Swarm *swarm) {
    return swarm->particles > 0 ? vector_load(swarm->system->slots->particle.position) : vector(0, 0, 0);
}

// Places count from `origin`, so that their squares lose nothing.
TEAM_FUNCTION void swarm_include(double *sums, const Particle *electron, Vector origin) {
    Motion motion = particle_motion(electron);
    Vector place = vector_subtract(motion.position, origin);
    double weight = electron->weight;
    sums[GAS_SUM_COUNT] += 1;
    sums[GAS_SUM_WEIGHT] += weight;
    sums[GAS_SUM_ENERGY] += particle_kinetic_energy(electron);
    GPU_UNROLLED
    for (int axis = 0; axis < 3; axis++) {
        double x = vector_get(place, axis), v = vector_get(motion.velocity, axis);
        sums[GAS_SUM_VELOCITY + axis] += weight * v;
        sums[GAS_SUM_PLACE + axis] += weight * x;
        sums[GAS_SUM_PLACE_SQUARED + axis] += weight * x * x;
        sums[GAS_SUM_PLACE_VELOCITY + axis] += weight * x * v;
    }
}

// A place in a family's list.
typedef struct {
    uint32_t number;  // of the traveller, or NO_WORK at the list's end
    uint32_t members; // before it
} Walk;

TEAM_FUNCTION Walk walk_start(const Swarm *swarm, uint32_t ancestor) {
    Walk walk = {ancestor, 0};
    if (ancestor >= swarm->particles)
        walk.number = swarm->ancestors + swarm->system->outcomes[ancestor].first_birth;
    return walk;
}

TEAM_FUNCTION Walk walk_on(const Swarm *swarm, Walk walk) {
    uint32_t link = *traveller_at(swarm, walk.number).link;
    bool is_too_long = link != NO_BIRTH && walk.members == FAMILY_BIRTHS_MAX;
    if (is_too_long)
        tally_fault(swarm->tally, FAULT_GAS_TOO_COARSE, 0);
    Walk next = {link == NO_BIRTH || is_too_long ? NO_WORK : swarm->ancestors + link, walk.members + 1};
    return next;
}

// Whether a species is moved by gas_carry.
PORTABLE bool gas_carries(const Model *model, uint32_t species) {
    return species != model->gas.electron && !model->species[species].is_fixed;
}

PORTABLE bool gas_carries_any(const Model *model) {
    bool carries = false;
    GPU_ROLLED
    for (uint32_t species = 0; species < model->species_count; species++)
        carries |= gas_carries(model, species);
    return carries;
}

// Takes the particles that are no electrons to the step's end, in the families from `first` to `end`.
TEAM_FUNCTION void gas_carry(Team team, const Swarm *swarm, uint8_t *eventful, uint32_t first, uint32_t end) {
    const Model *model = swarm->model;
    Family family;
    memset(&family, 0, sizeof family); // a gas has no rules, so it makes no births and draws nothing
    family.model = model;
    family.tally = swarm->tally;
    family.duration = swarm->duration;
    for (uint32_t i = first + team.lane; i < end; i += GROUP_LANES) {
        for (Walk walk = walk_start(swarm, i); walk.number != NO_WORK; walk = walk_on(swarm, walk)) {
            Traveller member = traveller_at(swarm, walk.number);
            if (!gas_carries(model, member.slot->particle.species))
                continue;
            Slot slot = *member.slot;
            family.field = swarm_field(swarm, i);
            *member.fate = travel(&family, &slot.particle, member.time);
            if (eventful && *member.fate != FATE_ALIVE)
                eventful[i] = true;
            if (!motion_is_finite(particle_motion(&slot.particle)))
                tally_fault(swarm->tally, FAULT_NOT_FINITE, swarm_subject(swarm, i));
            *member.slot = slot;
        }
    }
}

TEAM_FUNCTION void gas_publish_sum(Team team, const Swarm *swarm, uint32_t tile, uint32_t which, double share) {
    tile_publish(team, &swarm->system->gas_tile_sums[tile * GAS_SUMS + which], share);
}

TEAM_FUNCTION void swarm_measure_tile(Team team, const Swarm *swarm, uint32_t tile, uint32_t first, uint32_t end) {
    double sums[GAS_SUMS] = {};
    Vector origin = swarm_origin(swarm);
    for (uint32_t i = first + team.lane; i < end; i += GROUP_LANES) {
        for (Walk walk = walk_start(swarm, i); walk.number != NO_WORK; walk = walk_on(swarm, walk)) {
            Traveller member = traveller_at(swarm, walk.number);
            if (member.slot->particle.species == swarm->model->gas.electron && *member.fate == FATE_ALIVE)
                swarm_include(sums, &member.slot->particle, origin);
        }
    }
    GPU_UNROLLED
    for (uint32_t i = GAS_SUM_COUNT; i < GAS_SUMS; i++)
        gas_publish_sum(team, swarm, tile, i, sums[i]);
}

TEAM_FUNCTION void gas_settle_tile(Team team, const Swarm *swarm, const uint8_t *eventful, const Tiling *tiling,
                                   uint32_t tile, uint32_t first, uint32_t end) {
    const Gas *gas = &swarm->model->gas;
    Share share = share_none();
    double ions = 0, anions = 0;
    for (uint32_t i = first + team.lane; i < end; i += GROUP_LANES) {
        if (eventful && !eventful[i]) {
            share.tile.census.survivors++;
            continue;
        }
        for (Walk walk = walk_start(swarm, i); walk.number != NO_WORK; walk = walk_on(swarm, walk)) {
            Traveller member = traveller_at(swarm, walk.number);
            const Particle *particle = &member.slot->particle;
            Fate fate = (Fate)*member.fate;
            double weight = particle->species == gas->electron ? particle->weight : 0;
            share_include(&share, particle, fate, walk.number == i);
            ions += walk.members > 0 ? weight : 0;
            anions += fate == FATE_REMOVED ? weight : 0;
            if (walk.members > 0 && weight > gas->greatest_weight)
                tally_fault(swarm->tally, FAULT_PAIR_TOO_HEAVY, (uint64_t)fmin(ceil(weight), 0x1p55));
        }
    }
    share_publish(team, swarm->system, swarm->tally, &share, tiling, tile);
    gas_publish_sum(team, swarm, tile, GAS_SUM_IONS, ions);
    gas_publish_sum(team, swarm, tile, GAS_SUM_ANIONS, anions);
}

// Leaves the system as move_tile would for every tile, short of a barrier. It writes only work space.
TEAM_FUNCTION Halt gas_move(Team team, const Model *model, System *system, Tally *tally, const Ledger *ledger,
                            const Tiling *tiling, bool row_due, bool has_windows) {
    Swarm swarm = swarm_make(model, system, ledger, tiling->items);
    if (flights_run(team, swarm, ledger->step, has_windows) == HALT_FLYING)
        return HALT_FLYING;
    team_fall_in(team);
    uint64_t births_max = (uint64_t)tiling->items * STEP_BIRTHS_PER_ANCESTOR + STEP_BIRTHS_LEAST_MAX;
    if (tally->born > births_max || tally->born > (uint64_t)tiling->items * (FAMILY_BIRTHS_MAX + 1)) {
        if (team_leads(team))
            system->fault = (uint64_t)FAULT_GAS_TOO_COARSE << FAULT_SHIFT;
        return HALT_FAULT;
    }
    if (tally->born > system->room.births)
        return HALT_NONE; // and the step will be judged to lack room

    bool measures = gas_measures_swarm(model, ledger->step);
    if (team_leads(team)) {
        uint64_t collisions = system->gas.collisions + system->gas_work.collisions;
        uint64_t beyond = system->gas.beyond_tables + system->gas_work.beyond_tables;
        if (beyond > BEYOND_TABLES_FEW + collisions / BEYOND_TABLES_ONE_IN)
            tally_fault(tally, FAULT_BEYOND_TABLES, 0);
        if (measures)
            system->swarm_rows[ledger->step % SWARM_ROWS].origin = swarm_origin(&swarm);
    }
    bool carries = gas_carries_any(model);
    uint8_t *eventful = has_windows ? system->eventful : nullptr;
    for (uint32_t tile = tiling->first; tile < tiling->end; tile++) {
        uint32_t first = tile * tiling->width, end = tile_end(tiling, tile, tiling->items);
        if (row_due)
            measure_tile(team, model, system, tiling, tile, ledger->count);
        if (carries)
            gas_carry(team, &swarm, eventful, first, end);
        gas_settle_tile(team, &swarm, eventful, tiling, tile, first, end);
        if (measures)
            swarm_measure_tile(team, &swarm, tile, first, end);
    }
    return HALT_NONE;
}

// The gas's part of a step that commits. Each sum is one group's: those before the series', since the last groups have
// least else to do.
TEAM_FUNCTION void gas_commit(Team team, const Model *model, System *system, const Ledger *ledger, const Tiling *tiling,
                              const Tally *tally, uint32_t unplaced) {
    uint32_t sums = gas_measures_swarm(model, ledger->step) ? GAS_SUMS : GAS_SUM_COUNT;
    uint32_t taken = (1 + model->species_count) % team.groups;
    for (uint32_t i = (2 * team.groups - 1 - taken - team.group) % team.groups; i < sums; i += team.groups) {
        bool is_zero = i == GAS_SUM_IONS
                           ? tally->born == 0
                           : i == GAS_SUM_ANIONS && tally->deaths == 0 && tally->born == tally->born_alive;
        double total = is_zero ? 0 : tiles_sum(team, tiling, system->gas_tile_sums + i, GAS_SUMS);
        if (team.lane == 0 && sums == GAS_SUMS)
            system->swarm_rows[ledger->step % SWARM_ROWS].sums[i] = total;
        if (team.lane == 0 && i < GAS_SUM_COUNT)
            *(i == GAS_SUM_IONS ? &system->gas.ions : &system->gas.anions) += total;
    }
    if (team_leads(team)) {
        system->gas.collisions += system->gas_work.collisions;
        system->gas.beyond_tables += system->gas_work.beyond_tables;
        GasWork blank = {0, 0, 0, 0, unplaced};
        system->gas_work = blank;
    }
}
