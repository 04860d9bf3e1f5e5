// Flies all of a step's electrons, newborns included, in passes. What a pass leaves, because a queue was full or its
// launch has run long, the next deals out again.
#pragma once

#include "kernels/gas/window.h"
#include "kernels/step/sources.h"

// Makes the step's emissions, as births whose ancestors are no particles.
TEAM_FUNCTION void flights_emit(Team team, const Swarm *swarm, uint64_t step) {
    const Model *model = swarm->model;
    const System *system = swarm->system;
    for (uint32_t i = swarm->particles + team_rank(team); i < swarm->ancestors; i += team_size(team)) {
        uint64_t subject = swarm_subject(swarm, i);
        Family family = family_make(model, system, swarm->tally, vector(0, 0, 0));
        family.random = random_stream(model->seed, system->replica, subject, step);
        sources_emit(&family, system->replica, step, i - swarm->particles);
        system->outcomes[i].first_birth = family.first;
        system->outcomes[i].fate = FATE_NONE;
        if (family.first == NO_BIRTH)
            continue;
        Birth *birth = &system->births[family.first];
        birth->ancestor = i;
        birth->slot.particle.id = subject;
        if (birth->slot.particle.species == model->gas.electron)
            birth->fate = FATE_FLYING;
    }
    team_sync(team);
}

TEAM_FUNCTION Pass pass_make(Swarm swarm, Pool *pool, uint32_t first, uint32_t end, uint32_t rounds) {
    Pass pass = {swarm, pool, first, end, rounds, {nullptr, 0, 0}, {0, 0}, false};
    return pass;
}

// After this many passes, and a barrier: every electron has landed, or the births have outgrown their room.
TEAM_FUNCTION bool flights_are_over(const System *system, const Tally *tally, uint32_t passes) {
    return system->gas_work.unfinished / 2 < passes || tally->born > system->room.births;
}

// Gives HALT_NONE when the flights are over, as a pool may have left them. After HALT_FLYING, the same call on the same
// system carries on.
TEAM_FUNCTION Halt flights_run(Team team, Swarm swarm, uint64_t step, bool has_windows) {
    GasWork *work = &swarm.system->gas_work;
    uint32_t passes = work->passes, rounds = 0, births = swarm.ancestors - swarm.particles;
    if (passes == 0 && births > 0)
        flights_emit(team, &swarm, step);
    while (true) {
        if (passes > 0) {
            bool is_over = flights_are_over(swarm.system, swarm.tally, passes);
            bool must_end = rounds > 0 && work->unfinished % 2 == 1;
            births = swarm.tally->born;
            if (is_over)
                return HALT_NONE;
            team_sync(team); // before any thread changes what the others have read
            if (must_end && team_leads(team))
                work->passes = passes;
            if (must_end)
                return HALT_FLYING;
        }
        uint32_t end = swarm.ancestors + count_min(births, swarm.system->room.births);
        Pass pass = pass_make(swarm, nullptr, team.group * TILE_GRAIN, end, rounds);
        window_run_pass(team, &pass, has_windows && passes == 0);
        passes++;
        swarm.is_first = false;
        rounds = pass.rounds + 1;
        CollisionCount count = {group_count(pass.count.real), group_count(pass.count.beyond_tables)};
        if (team.lane == 0)
            collisions_publish(swarm.system, count);
        if (group_count(pass.leaves_work) > 0 && team.lane == 0)
            shared_max(&work->unfinished, 2 * (uint64_t)passes + (rounds > FLIGHT_ROUNDS));
        team_sync(team);
    }
}

// For one thread: counts a pass of a system that has no sources, which a pool is about to make.
TEAM_FUNCTION Swarm flights_join_pool(const Model *model, System *system) {
    Swarm swarm = swarm_make(model, system, &system->ledger, system->ledger.count);
    system->gas_work.passes++;
    return swarm;
}

TEAM_FUNCTION void flights_run_pool(Team team, const Model *model, Pool *pool) {
    Swarm none;
    memset(&none, 0, sizeof none);
    none.model = model;
    Pass pass = pass_make(none, pool, 0, pool->travellers, 0);
    team_run_pass(team, &pass);
}
