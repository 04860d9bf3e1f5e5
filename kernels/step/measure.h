// The series: sums over the slots, made tile by tile and then added by one group for each column.
#pragma once

#include "kernels/step/tiles.h"

TEAM_FUNCTION bool series_row_due(const Model *model, const Ledger *ledger, uint64_t potential_step) {
    return ledger->step == potential_step ||
           output_is_due(ledger->step, ledger_stride(model, ledger), model->series_every);
}

TEAM_FUNCTION double *series_next_row(const Model *model, const System *system, const Ledger *ledger) {
    return system->series + (size_t)ledger->series_rows * row_columns(model);
}

// One lane's sums over a tile.
typedef struct {
    double energy, weights[SPECIES_AT_ONCE];
    uint32_t first_species; // of `weights`
} Measure;

TEAM_FUNCTION void measure_include(Measure *measure, const Particle *particle) {
    measure->energy += particle_kinetic_energy(particle);
    GPU_UNROLLED
    for (uint32_t i = 0; i < SPECIES_AT_ONCE; i++)
        measure->weights[i] += particle->species == measure->first_species + i ? particle->weight : 0;
}

TEAM_FUNCTION void measure_publish(Team team, const Model *model, const System *system, const Measure *measure,
                                   uint32_t tile) {
    double *sums = system->tile_sums + (size_t)tile * (1 + model->species_count), energy = group_sum(measure->energy);
    if (team.lane == 0)
        sums[0] = energy;
    GPU_UNROLLED
    for (uint32_t i = 0; i < SPECIES_AT_ONCE; i++) {
        if (measure->first_species + i >= model->species_count)
            break;
        double weight = group_sum(measure->weights[i]);
        if (team.lane == 0)
            sums[1 + measure->first_species + i] = weight;
    }
}

TEAM_FUNCTION void measure_tile(Team team, const Model *model, const System *system, const Tiling *tiling,
                                uint32_t tile, uint32_t count) {
    for (uint32_t species = 0; species < model->species_count; species += SPECIES_AT_ONCE) {
        Measure measure = {0, {}, species};
        for (uint32_t i = tile * tiling->width + team.lane; i < tile_end(tiling, tile, count); i += GROUP_LANES) {
            Slot slot = system->slots[i];
            measure_include(&measure, &slot.particle);
        }
        measure_publish(team, model, system, &measure, tile);
    }
}

// Groups take the tiles in the opposite order to the one they move them in, so that where some are idle, those measure.
TEAM_FUNCTION void measure_tiles(Team team, const Model *model, const System *system, uint32_t items, uint32_t count) {
    team.group = team.groups - 1 - team.group;
    Tiling tiling = tiling_make(team, items);
    for (uint32_t tile = tiling.first; tile < tiling.end; tile++)
        measure_tile(team, model, system, &tiling, tile, count);
}

// The group that keeps System.removed_energy. Groups are taken from the end, where they have least else to do.
TEAM_FUNCTION bool measure_keeps_totals(Team team) {
    return team.group == team.groups - 1;
}

// After a barrier that follows measure_tiles. The induced charges are the caller's.
TEAM_FUNCTION void measure_write_row(Team team, const Model *model, const System *system, const Tiling *tiling,
                                     const Ledger *ledger) {
    double *row = series_next_row(model, system, ledger);
    if (measure_keeps_totals(team) && team.lane == 0) {
        row[COLUMN_STEP] = (double)ledger->step;
        row[COLUMN_TIME] = (double)ledger->step * model->step;
        row[COLUMN_PARTICLES] = ledger->count;
        row[COLUMN_CREATED] = (double)ledger->created;
        row[COLUMN_REMOVED] = (double)ledger->removed;
        row[COLUMN_REMOVED_ENERGY] = system->removed_energy;
        bool has_potential = ledger->step == system->potential_step || model->merges_rows;
        row[series_columns(model) - 1] = has_potential ? system->potential_energy : NAN;
    }
    for (uint32_t sum = team.groups - 1 - team.group; sum <= model->species_count; sum += team.groups) {
        double total = tiles_sum(team, tiling, system->tile_sums + sum, 1 + model->species_count);
        if (team.lane == 0)
            row[sum == 0 ? COLUMN_KINETIC_ENERGY : COLUMN_SPECIES + sum - 1] = total;
    }
}
