// Steps of a tiny population are one long chain of loads and stores, so one block runs them out of shared memory.
#pragma once

#include "kernels/cuda/calm.cuh"

constexpr uint32_t SMALL_SLOTS = FEW_BODIES;
constexpr uint32_t SMALL_TILES = SMALL_SLOTS / TILE_GRAIN;

// All that a step reads back.
struct SmallSystem {
    System system;
    Slot slots[SMALL_SLOTS];
    union {
        Outcome outcomes[SMALL_SLOTS];
        CalmSpare<SMALL_SLOTS> spare;
    };
    Body bodies[SMALL_SLOTS];
    Field fields[SMALL_SLOTS];
    TileTally tile_tallies[SMALL_TILES];
    double tile_sums[SMALL_TILES * (1 + JOB_MAX_SPECIES)];
};

template <typename Buffers> TEAM_FUNCTION void small_use_buffers(System *system, Buffers &of, uint32_t slots) {
    system->room.slots = slots;
    system->slots = of.slots;
    system->outcomes = of.outcomes;
    system->bodies = of.bodies;
    system->fields = of.fields;
    system->tile_tallies = of.tile_tallies;
    system->tile_sums = of.tile_sums;
}

TEAM_FUNCTION void small_copy_particles(const Model *model, const System *to, const System *from) {
    if (threadIdx.x >= from->ledger.count)
        return;
    to->slots[threadIdx.x] = from->slots[threadIdx.x];
    if (model->law != LAW_NONE)
        to->bodies[threadIdx.x] = from->bodies[threadIdx.x];
}

// A step that outgrows shared memory is done again in the system's own buffers.
TEAM_FUNCTION void small_step(const Model *model, System *system, const Order *order) {
    __shared__ SmallSystem small;
    const Team team = {threadIdx.x / GROUP_LANES, CALM_THREADS / GROUP_LANES, threadIdx.x % GROUP_LANES, false};
    if (team_leads(team)) {
        small.system = *system;
        small_use_buffers(&small.system, small, count_min(system->room.slots, SMALL_SLOTS));
    }
    team_sync(team);
    small_copy_particles(model, &small.system, system);
    for (bool staged = true, again = true; again; staged = false) {
        team_sync(team);
        calm_operation<true>(team, model, &small.system, order, &small.spare, SMALL_SLOTS);
        team_sync(team);
        again = staged && small.system.halt == HALT_ROOM;
        if (staged)
            small_copy_particles(model, system, &small.system);
        team_sync(team);
        if (team_leads(team))
            small_use_buffers(&small.system, *system, system->room.slots);
        if (team_leads(team) && again) {
            memset(small.system.tallies, 0, sizeof small.system.tallies);
            small.system.halt = HALT_NONE;
        }
    }
    if (team_leads(team))
        *system = small.system;
}
