// A crew is a team that runs many berths, a step of each in a round. A small replica has too few electrons to keep a
// group's lanes busy, so the crew flies those of all its berths from one pool. For the rest of the step each group
// takes a berth. They start together and take berths of like size, since groups that are at different places in the
// step's long code spend most of their time fetching it.
#pragma once

#include "kernels/step/berth.h"

constexpr int CREW_BERTHS_MOST = POOL_SWARMS_MOST;

// What the threads of a crew share.
typedef struct {
    uint32_t loads[CREW_BERTHS_MOST]; // each berth's work in the stage that is next, or 0
    uint32_t line[CREW_BERTHS_MOST];  // berths, from the greatest load down
    uint32_t waiting;                 // of those, the ones with a load
    bool is_idle[CREW_BERTHS_MOST];   // for the rest of the launch
    uint64_t deadline;
    Pool pool; // its swarms are in the order of `line`
} Crew;

// The berths of one crew, and a group's copy of the one that it is working on.
typedef struct {
    Berth *berths;
    uint32_t count;
    Berth *desk;
} CrewBerths;

// Once the loads are written. It gives the pool its `starts`, too.
TEAM_FUNCTION void crew_line_up(Team team, Crew *crew, uint32_t count) {
    team_sync(team);
    for (uint32_t i = team_rank(team); i < count; i += team_size(team)) {
        uint32_t load = crew->loads[i], place = 0, start = 0, waiting = 0;
        for (uint32_t other = 0; other < count; other++) {
            bool is_ahead = crew->loads[other] + (other < i) > load;
            place += is_ahead;
            start += is_ahead ? crew->loads[other] : 0;
            waiting += crew->loads[other] > 0;
        }
        crew->line[place] = i;
        crew->pool.starts[place] = start;
        if (place + 1 == count) {
            crew->waiting = crew->pool.count = waiting;
            crew->pool.travellers = start + load;
            crew->pool.dealt = 0;
        }
    }
    team_sync(team);
}

TEAM_FUNCTION void crew_copy(Team group, Berth *to, const Berth *from) {
    team_sync(group);
    berth_copy(group, to, from, sizeof *to);
    team_sync(group);
}

// Leaves each berth ready or idle.
TEAM_FUNCTION void crew_tend(Team team, const Model *model, const Fleet *fleet, Crew *crew, CrewBerths own) {
    for (uint32_t i = team_rank(team); i < own.count; i += team_size(team))
        crew->loads[i] = !crew->is_idle[i] && !berth_is_ready(model, fleet, &own.berths[i]);
    crew_line_up(team, crew, own.count);
    Team group = team_of_group(team);
    for (uint32_t first = 0, waiting = crew->waiting; first < waiting; first += team.groups) {
        if (first + team.group < waiting) {
            uint32_t i = crew->line[first + team.group];
            crew_copy(group, own.desk, &own.berths[i]);
            bool is_ready = berth_tend(group, model, fleet, own.desk, crew->deadline);
            crew_copy(group, &own.berths[i], own.desk);
            if (team_leads(group))
                crew->is_idle[i] = !is_ready;
        }
        team_sync(team);
    }
}

// Makes one pass of the step's flights for all the berths in line.
TEAM_FUNCTION void crew_fly(Team team, const Model *model, Crew *crew, CrewBerths own) {
    for (uint32_t place = team_rank(team); place < crew->waiting; place += team_size(team))
        crew->pool.swarms[place] = flights_join_pool(model, &own.berths[crew->line[place]].system);
    team_sync(team);
    flights_run_pool(team, model, &crew->pool);
    team_sync(team);
}

TEAM_FUNCTION void crew_step(Team team, const Model *model, const Fleet *fleet, Crew *crew, CrewBerths own,
                             bool in_gas) {
    Team group = team_of_group(team);
    for (uint32_t first = 0, waiting = crew->waiting; first < waiting; first += team.groups) {
        if (first + team.group < waiting) {
            Berth *berth = &own.berths[crew->line[first + team.group]];
            crew_copy(group, own.desk, berth);
            const System *system = &own.desk->system;
            if (!in_gas || flights_are_over(system, &system->tallies[system->ledger.tally], system->gas_work.passes)) {
                berth_step(group, model, fleet, own.desk, 1, false, in_gas);
                crew_copy(group, berth, own.desk);
            }
        }
        team_sync(team);
    }
}

// A launch of one of `crews`, for a model that suits them. Each group has its own `desk`.
TEAM_FUNCTION void crew_work(Team team, const Model *model, const Fleet *fleet, uint32_t index, uint32_t crews,
                             Crew *crew, Berth *desk, bool in_gas) {
    uint32_t first = index * fleet->berth_count / crews;
    CrewBerths own = {fleet->berths + first, (index + 1) * fleet->berth_count / crews - first, desk};
    for (uint32_t i = team_rank(team); i < own.count; i += team_size(team))
        crew->is_idle[i] = false;
    for (uint64_t start = team_clock(), steps = 0;; steps++) {
        if (team_leads(team)) {
            uint64_t deadline = fleet_deadline(fleet, start, steps);
            crew->deadline = team_clock() > deadline ? 0 : deadline;
        }
        crew_tend(team, model, fleet, crew, own);
        for (uint32_t i = team_rank(team); i < own.count; i += team_size(team)) {
            const System *system = &own.berths[i].system;
            uint32_t born = count_min(system->tallies[system->ledger.tally].born, system->room.births);
            uint32_t travellers = system->ledger.count + born; // with those of earlier passes
            crew->loads[i] = crew->is_idle[i] || crew->deadline == 0 ? 0 : travellers + (travellers == 0);
        }
        crew_line_up(team, crew, own.count);
        if (crew->waiting == 0)
            break;
        if (in_gas)
            crew_fly(team, model, crew, own);
        crew_step(team, model, fleet, crew, own, in_gas);
    }
    for (uint32_t i = team_rank(team); i < own.count; i += team_size(team))
        fleet_report(fleet, &own.berths[i]);
}
