// The step of a job whose particles only move: it has forces, and no wall, rule, source, gas or mobility.
// Particles move in place, in one pass. Where they came from is kept, in case one of them stops being finite.
#pragma once

#include "kernels/step/family.h"
#include "kernels/step/measure.h"

// The first members of a Slot, aligned as they are there.
typedef struct __attribute__((aligned(16), may_alias)) {
    Motion motion;
} SlotMotion;

// A whole step of a particle that meets nothing. It also gives the body for the next step's forces.
TEAM_FUNCTION Flight plain_move(const Model *model, const Particle *particle, double charge_to_mass, Field field,
                                Body *body) {
    Push push = push_of(model, charge_to_mass, vector(field.x, field.y, field.z));
    Motion start = particle_motion(particle);
    Flight flight = {start, motion_leapfrog(start, &push, model->step), model->step};
    *body = body_in_flight(model, particle, flight.end, model->step);
    return flight;
}

TEAM_FUNCTION void plain_move_tile(Team team, const Model *model, const System *system, Tally *tally,
                                   const Tiling *tiling, uint32_t tile, bool measures) {
    Slot *slots = system->slots;
    SlotMotion *before = (SlotMotion *)system->outcomes;
    const Field *fields = system->fields;
    Body *bodies = system->bodies;
    Measure measure = {0, {}, 0};
    for (uint32_t i = tile * tiling->width + team.lane; i < tile_end(tiling, tile, tiling->items); i += GROUP_LANES) {
        Slot slot = slots[i];
        Field field = fields[i];
        measure_include(&measure, &slot.particle);
        Flight flight = plain_move(model, &slot.particle, particle_charge_to_mass(&slot.particle), field, &bodies[i]);
        SlotMotion start = {flight.start}, end = {flight.end};
        if (!motion_is_finite(end.motion))
            tally_fault(tally, FAULT_NOT_FINITE, slot.particle.id);
        before[i] = start;
        *(SlotMotion *)&slots[i] = end;
    }
    if (measures)
        measure_publish(team, model, system, &measure, tile);
}

// As step_once. It needs no barrier at its end, since the next step's forces bring one.
TEAM_FUNCTION Halt step_plain(Team team, const Model *model, System *system, Ledger *ledger) {
    Tiling tiling = tiling_make(team, ledger->count);
    Tally *tally = system->tallies;
    bool row_due = series_row_due(model, ledger, system->potential_step);
    for (uint32_t tile = tiling.first; tile < tiling.end; tile++) {
        if (row_due && model->species_count > SPECIES_AT_ONCE)
            measure_tile(team, model, system, &tiling, tile, ledger->count);
        plain_move_tile(team, model, system, tally, &tiling, tile, row_due);
    }
    team_sync(team);
    if (tally->fault) {
        for (uint32_t i = team_rank(team); i < ledger->count; i += team_size(team))
            *(SlotMotion *)&system->slots[i] = ((const SlotMotion *)system->outcomes)[i];
        if (team_leads(team))
            system->fault = tally->fault;
        return HALT_FAULT;
    }
    if (row_due) {
        measure_write_row(team, model, system, &tiling, ledger);
        ledger->series_rows++;
    }
    ledger->step++;
    return HALT_NONE;
}
