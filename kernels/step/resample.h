// Thins a population that has passed its limit to half of that, into weighted particles.
//
// A species' weights are laid end to end in the order of the slots, under a comb of evenly spaced teeth with a random
// offset. A particle stays if teeth fall on it, and takes their share of the species' weight. So each particle's
// expected weight is what it had, and each species keeps its total weight and with it its charge. Weights are laid out
// as integers, so that every thread agrees where one ends and the next begins.
#pragma once

#include "kernels/step/commit.h"
#include "kernels/step/move.h"

constexpr double COMB_LENGTH = 0x1p52;

// The slots of one tile that are of a species, summed by a group: their count, their weight, or their lengths on a
// comb.
typedef enum { COMB_COUNT, COMB_WEIGHT, COMB_LENGTHS } CombSum;

TEAM_FUNCTION double comb_length(const Comb *comb, double weight) {
    return floor(weight / comb->weight * COMB_LENGTH);
}

TEAM_FUNCTION double *comb_tile_sums(const System *system, const Tiling *tiling, uint32_t species) {
    return system->tile_sums + (size_t)species * tiling->count;
}

// One group replaces each number by the sum of those before it, and gives the total. A lane takes a run of them.
TEAM_FUNCTION double comb_scan(Team team, double *values, uint32_t count) {
    uint32_t each = divide_up(count, GROUP_LANES), first = team.lane * each, end = count_min(first + each, count);
    double own = 0, total;
    for (uint32_t i = first; i < end; i++)
        own += values[i];
    double passed = group_scan_real(own, &total);
    for (uint32_t i = first; i < end; i++) {
        double value = values[i];
        values[i] = passed;
        passed += value;
    }
    return total;
}

// Sums over each species. Of lengths, it leaves for each tile the sum over the tiles before it.
TEAM_FUNCTION void comb_sum(Team team, const Model *model, const System *system, const Tiling *tiling, CombSum what) {
    for (uint32_t tile = tiling->first; tile < tiling->end; tile++) {
        for (uint32_t species = 0; species < model->species_count; species++) {
            double sum = 0;
            for (uint32_t i = tile * tiling->width + team.lane; i < tile_end(tiling, tile, tiling->items);
                 i += GROUP_LANES) {
                const Particle *particle = &system->slots[i].particle;
                if (particle->species == species)
                    sum += what == COMB_COUNT    ? 1
                           : what == COMB_WEIGHT ? particle->weight
                                                 : comb_length(&system->combs[species], particle->weight);
            }
            sum = group_sum(sum);
            if (team.lane == 0)
                comb_tile_sums(system, tiling, species)[tile] = sum;
        }
    }
    team_sync(team);
    for (uint32_t species = team.group; species < model->species_count; species += team.groups) {
        double *sums = comb_tile_sums(system, tiling, species);
        double total = what == COMB_LENGTHS ? comb_scan(team, sums, tiling->count) : tiles_sum(team, tiling, sums, 1);
        Comb *comb = &system->combs[species];
        if (team.lane == 0)
            *(what == COMB_COUNT ? &comb->count : what == COMB_WEIGHT ? &comb->weight : &comb->length) = total;
    }
    team_sync(team);
}

// The most particles that a species may keep. Those with fewer stay as they are, and the others share what is left.
TEAM_FUNCTION double comb_teeth(const Model *model, const System *system) {
    double teeth = 0;
    for (uint32_t round = 0; round < model->species_count; round++) {
        double places = floor(model->resample_above / 2.0), crowded = 0;
        for (uint32_t species = 0; species < model->species_count; species++) {
            double count = system->combs[species].count;
            places -= count <= teeth ? count : 0;
            crowded += count > teeth;
        }
        teeth = floor(places / crowded);
    }
    return teeth;
}

// Writes a tile's outcomes and its tally.
TEAM_FUNCTION void comb_tile(Team team, const Model *model, const System *system, Tally *tally, const Ledger *ledger,
                             const Tiling *tiling, uint32_t tile, double teeth) {
    Share share = share_none();
    uint32_t first = tile * tiling->width, end = tile_end(tiling, tile, tiling->items);
    Random random = random_stream(model->seed, system->replica, RANDOM_SUBJECT_RESAMPLE, ledger->step);
    for (uint32_t species = 0; species < model->species_count; species++) {
        Comb comb = system->combs[species];
        double offset = floor(random_uniform(&random) * 0x1p20) * 0x1p-20 + 0x1p-21; // adding `teeth` is exact
        double passed = comb_tile_sums(system, tiling, species)[tile];
        for (uint32_t base = first; base < end; base += GROUP_LANES) {
            uint32_t i = base + team.lane;
            bool is_member = i < end && system->slots[i].particle.species == species;
            double length = is_member ? comb_length(&comb, system->slots[i].particle.weight) : 0, total;
            double start = passed + group_scan_real(length, &total);
            passed += total;
            if (!is_member)
                continue;
            Outcome outcome = {system->slots[i], 0, NO_BIRTH, FATE_ALIVE};
            if (comb.count > teeth) {
                double hits = floor((start + length) / comb.length * teeth + offset) -
                              floor(start / comb.length * teeth + offset);
                outcome.slot.particle.weight = hits * (comb.weight / teeth);
                outcome.fate = hits > 0 ? FATE_ALIVE : FATE_REMOVED;
            }
            system->outcomes[i] = outcome;
            share.tile.census.survivors += outcome.fate == FATE_ALIVE;
            share.deaths += outcome.fate != FATE_ALIVE;
        }
    }
    share_publish(team, system, tally, &share, tiling, tile);
}

// For a population above Model.resample_above, between steps.
TEAM_FUNCTION void operation_resample(Team team, const Model *model, System *system) {
    Ledger ledger = system->ledger;
    Tiling tiling = tiling_make(team, ledger.count);
    Tally *tally = &system->tallies[1 - ledger.tally], blank = {0, 0, 0, 0, 0, 0, 0};
    if (team_leads(team))
        *tally = blank;
    comb_sum(team, model, system, &tiling, COMB_COUNT);
    comb_sum(team, model, system, &tiling, COMB_WEIGHT);
    comb_sum(team, model, system, &tiling, COMB_LENGTHS);
    double teeth = comb_teeth(model, system);
    for (uint32_t tile = tiling.first; tile < tiling.end; tile++)
        comb_tile(team, model, system, tally, &ledger, &tiling, tile, teeth);
    team_sync(team);

    Verdict verdict = {HALT_NONE,         {0, 0, 0},   true,  ledger.count - tally->deaths,   0,
                       saturation_none(), ledger.step, false, ledger_duration(model, &ledger)};
    commit_tiles(team, model, system, &ledger, &verdict, &tiling);
    if (team_leads(team)) {
        system->ledger.count = verdict.survivors;
        system->ledger.removed += tally->deaths;
    }
    team_sync(team);
}
