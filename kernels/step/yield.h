// What a detector sees of a step: the electrons' births, losses and arrivals at the anode, and the charge that each
// species induces on the upper plate. Sums are made tile by tile from the outcomes, before the step commits.
#pragma once

#include "kernels/step/tiles.h"

// One lane's sums over a tile.
typedef struct {
    double counts[YIELD_INDUCED], induced[SPECIES_AT_ONCE];
    uint32_t first_species; // of `induced`
    uint32_t lively;        // particles left that need every step
} YieldShare;

// A plasma that shields the applied field relaxes faster than its ions drift, and a long step would be unstable.
TEAM_FUNCTION bool is_shielded(const Model *model, const Particle *particle) {
    Vector free_drift = particle_drift(model, particle, vector(0, 0, 0));
    return 2 * vector_dot(vector_load(particle->velocity), free_drift) < vector_dot(free_drift, free_drift);
}

// `start` is the height at which the particle began the step, and `time` when it went, if it did.
TEAM_FUNCTION void yield_include(const Model *model, YieldShare *share, const Particle *particle, Fate fate,
                                 double start, double time, bool is_newborn) {
    double weight = particle->weight;
    // Shockley and Ramo: only the path's two ends matter.
    double induced = particle->charge * weight * (particle->position[model->plates.axis] - start);
    GPU_UNROLLED
    for (uint32_t i = 0; i < SPECIES_AT_ONCE; i++)
        share->induced[i] += particle->species == share->first_species + i ? induced : 0;
    share->lively += fate == FATE_ALIVE &&
                     (!model->species[particle->species].coasts || (model->can_shield && is_shielded(model, particle)));
    share->counts[YIELD_REMAINING] +=
        fate == FATE_ALIVE && model->species[particle->species].feeds_avalanche ? weight : 0;
    if (model->carrier != ALL_SPECIES && particle->species != model->carrier)
        return;
    bool arrives =
        fate == FATE_ABSORBED && model->has_anode && particle->position[model->anode.axis] == model->anode.at;
    share->counts[YIELD_BIRTHS] += is_newborn ? weight : 0;
    share->counts[YIELD_LOSSES] += fate != FATE_ALIVE && !arrives ? weight : 0;
    share->counts[YIELD_ARRIVALS] += arrives ? weight : 0;
    share->counts[YIELD_ARRIVAL_TIMES] += arrives ? weight * time : 0;
}

TEAM_FUNCTION void yield_include_family(const Model *model, const System *system, YieldShare *share, uint32_t index,
                                        bool is_particle, double now) {
    const Outcome *outcome = &system->outcomes[index];
    if (is_particle)
        yield_include(model, share, &outcome->slot.particle, (Fate)outcome->fate,
                      system->slots[index].particle.position[model->plates.axis], now + outcome->time, false);
    for (uint32_t i = outcome->first_birth; i != NO_BIRTH; i = system->births[i].next) {
        const Birth *birth = &system->births[i];
        yield_include(model, share, &birth->slot.particle, (Fate)birth->fate, birth->start_height, now + birth->time,
                      true);
    }
}

// For this group's tiles, once their families have moved.
TEAM_RARE_FUNCTION void yield_tiles(Team team, const Model *model, const System *system, Tally *tally, Tiling tiling,
                                    uint32_t count, double now) {
    uint32_t induced = yield_sums(model) - YIELD_INDUCED, lively = 0;
    for (uint32_t tile = tiling.first; tile < tiling.end; tile++) {
        double *sums = system->yield_tile_sums + (size_t)tile * yield_sums(model);
        for (uint32_t species = 0; species == 0 || species < induced; species += SPECIES_AT_ONCE) {
            YieldShare share = {{}, {}, species, 0};
            for (uint32_t i = tile * tiling.width + team.lane; i < tile_end(&tiling, tile, tiling.items);
                 i += GROUP_LANES)
                yield_include_family(model, system, &share, i, i < count, now);
            lively |= share.lively;
            GPU_UNROLLED
            for (uint32_t i = 0; i < YIELD_INDUCED; i++)
                if (species == 0)
                    tile_publish(team, &sums[i], share.counts[i]);
            GPU_UNROLLED
            for (uint32_t i = 0; i < SPECIES_AT_ONCE; i++)
                if (species + i < induced)
                    tile_publish(team, &sums[YIELD_INDUCED + species + i], share.induced[i]);
        }
    }
    if (model->coasts && group_count(lively != 0) > 0 && team.lane == 0)
        shared_add(&tally->lively, 1);
}

// Adds a step that commits to System.yield. With few tiles each sum is a lane's, and otherwise a group's.
// `row` is the series' row for the state before the step, or null.
TEAM_RARE_FUNCTION void yield_commit(Team team, const Model *model, System *system, Tiling tiling, double *row) {
    uint32_t sums = yield_sums(model), group = team.groups - 1 - team.group;
    bool by_lanes = tiling.count <= TILE_GRAIN;
    for (uint32_t i = by_lanes ? group * GROUP_LANES + team.lane : group; i < sums;
         i += by_lanes ? team_size(team) : team.groups) {
        double total = by_lanes ? 0 : tiles_sum(team, &tiling, system->yield_tile_sums + i, sums);
        for (uint32_t tile = 0; by_lanes && tile < tiling.count; tile++)
            total += system->yield_tile_sums[tile * sums + i];
        if (!by_lanes && team.lane > 0)
            continue;
        if (row && i >= YIELD_INDUCED)
            row[series_columns(model) + i - YIELD_INDUCED] = system->yield[i];
        if (i >= YIELD_INDUCED)
            total /= model->plates.high - model->plates.low;
        system->yield[i] = i == YIELD_REMAINING ? total : system->yield[i] + total;
    }
}
