// The first half of a step in a gas, in place of move.h's. Electrons fly in any order; then each tile's families are
// gone through in a fixed one, to move the other particles and to make the sums.
#pragma once

#include "kernels/gas/flights.h"
#include "kernels/step/move.h"

// One lane walks a family's list, so its length is bounded, and so is the memory that a step's births can take.
enum { FAMILY_BIRTHS_MAX = 1 << 18, STEP_BIRTHS_LEAST_MAX = 1 << 24, STEP_BIRTHS_PER_ANCESTOR = 16 };

// A job fails when more than this share of its collisions, and a few, lie past the ends of their tables.
enum { BEYOND_TABLES_ONE_IN = 100, BEYOND_TABLES_FEW = 100 };

PORTABLE bool gas_measures_swarm(const Model *model, uint64_t step) {
    return step + 1 >= model->gas.swarm_step;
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

// Takes a particle that is no electron to the step's end.
TEAM_RARE_FUNCTION void gas_carry(const Model *model, Tally *tally, Vector field, double duration, uint64_t subject,
                                  Slot *slot, double *time, uint32_t *fate) {
    Family family;
    memset(&family, 0, sizeof family); // a gas has no rules, so it makes no births and draws nothing
    family.model = model;
    family.tally = tally;
    family.field = field;
    family.duration = duration;
    Slot member = *slot;
    *fate = travel(&family, &member.particle, time);
    if (!motion_is_finite(particle_motion(&member.particle)))
        tally_fault(tally, FAULT_NOT_FINITE, subject);
    *slot = member;
}

TEAM_FUNCTION void gas_settle_family(const Swarm *swarm, uint32_t index, bool measures, Vector origin, Share *share,
                                     double *sums) {
    const Model *model = swarm->model;
    const System *system = swarm->system;
    bool is_particle = index < swarm->particles;
    uint32_t next = is_particle ? index : swarm->ancestors + system->outcomes[index].first_birth;
    for (uint32_t members = 0; members <= FAMILY_BIRTHS_MAX; members++) {
        Traveller member = traveller_at(swarm, next);
        const Particle *particle = &member.slot->particle;
        uint32_t species = particle->species, link = *member.link;
        if (species != model->gas.electron && !model->species[species].is_fixed)
            gas_carry(model, swarm->tally, swarm_field(swarm, index), swarm->duration,
                      is_particle ? system->slots[index].particle.id : RANDOM_SUBJECT_SOURCE + index - swarm->particles,
                      member.slot, member.time, member.fate);
        Fate fate = (Fate)*member.fate;
        share_include(share, particle, fate, next == index);
        if (species == model->gas.electron) {
            sums[GAS_SUM_IONS] += members > 0 ? particle->weight : 0;
            if (members > 0 && particle->weight > model->gas.greatest_weight)
                tally_fault(swarm->tally, FAULT_PAIR_TOO_HEAVY, (uint64_t)fmin(ceil(particle->weight), 0x1p55));
            sums[GAS_SUM_ANIONS] += fate == FATE_REMOVED ? particle->weight : 0;
            if (measures && fate == FATE_ALIVE)
                swarm_include(sums, particle, origin);
        }
        if (link == NO_BIRTH)
            return;
        next = swarm->ancestors + link;
    }
    tally_fault(swarm->tally, FAULT_GAS_TOO_COARSE, 0);
}

TEAM_FUNCTION void gas_settle_tile(Team team, const Swarm *swarm, const Tiling *tiling, uint32_t tile, bool measures,
                                   Vector origin) {
    Share share = {{{0, 0, 0}, 0}, 0, 0};
    double sums[GAS_SUMS] = {0};
    uint32_t first = tile * tiling->width, end = tile_end(tiling, tile, tiling->items);
    for (uint32_t i = first + team.lane; i < end; i += GROUP_LANES)
        gas_settle_family(swarm, i, measures, origin, &share, sums);
    share_publish(team, swarm->system, swarm->tally, &share, tile, end - first);
    GPU_UNROLLED
    for (uint32_t i = 0; i < GAS_SUMS; i++) {
        if (i >= GAS_SUM_COUNT && !measures)
            break;
        double total = group_sum(sums[i]);
        if (team.lane == 0)
            swarm->system->gas_tile_sums[tile * GAS_SUMS + i] = total;
    }
}

// Leaves the system as move_tile would for every tile, short of a barrier. It writes only work space.
TEAM_FUNCTION Halt gas_move(Team team, const Model *model, System *system, Tally *tally, const Ledger *ledger,
                            const Tiling *tiling, bool row_due) {
    Swarm swarm = {model,
                   system,
                   tally,
                   ledger->count,
                   tiling->items,
                   dice_make(model->seed, system->replica, ledger->step),
                   ledger_duration(model, ledger)};
    if (flights_run(team, &swarm, &system->gas_work, ledger->step) == HALT_FLYING)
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

    // The first slot is near the swarm, and the same for every thread.
    bool measures = gas_measures_swarm(model, ledger->step);
    Vector origin = measures && ledger->count > 0 ? vector_load(system->slots->particle.position) : vector(0, 0, 0);
    if (team_leads(team)) {
        uint64_t collisions = system->gas.collisions + system->gas_work.collisions;
        uint64_t beyond = system->gas.beyond_tables + system->gas_work.beyond_tables;
        if (beyond > BEYOND_TABLES_FEW + collisions / BEYOND_TABLES_ONE_IN)
            tally_fault(tally, FAULT_BEYOND_TABLES, 0);
        if (measures)
            system->swarm_rows[ledger->step % SWARM_ROWS].origin = origin;
    }
    for (uint32_t tile = tiling->first; tile < tiling->end; tile++) {
        if (row_due)
            measure_tile(team, model, system, tiling, tile, ledger->count);
        gas_settle_tile(team, &swarm, tiling, tile, measures, origin);
    }
    return HALT_NONE;
}

// The gas's part of a step that commits. Each sum is one group's.
TEAM_FUNCTION void gas_commit(Team team, const Model *model, System *system, const Ledger *ledger,
                              const Tiling *tiling) {
    uint32_t sums = gas_measures_swarm(model, ledger->step) ? GAS_SUMS : GAS_SUM_COUNT;
    for (uint32_t i = team.groups - 1 - team.group; i < sums; i += team.groups) {
        double total = tiles_sum(team, tiling, system->gas_tile_sums + i, GAS_SUMS);
        if (team.lane == 0 && sums == GAS_SUMS)
            system->swarm_rows[ledger->step % SWARM_ROWS].sums[i] = total;
        if (team.lane == 0 && i < GAS_SUM_COUNT)
            *(i == GAS_SUM_IONS ? &system->gas.ions : &system->gas.anions) += total;
    }
    if (team_leads(team)) {
        system->gas.collisions += system->gas_work.collisions;
        system->gas.beyond_tables += system->gas_work.beyond_tables;
        GasWork blank = {0, 0, 0, 0};
        system->gas_work = blank;
    }
}
