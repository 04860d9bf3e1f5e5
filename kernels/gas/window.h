// Memory bounds a short step of a large swarm, since each lane reads and writes its electron's record piece by piece.
// So the step's first pass goes through a window of quick memory, which a group fills and empties in whole lines.
#pragma once

#include "kernels/gas/pass.h"
#include "kernels/step/commit.h"

// On a GPU, wider windows lose more by shrinking the cache than they gain by keeping lanes busy.
constexpr int WINDOW_PARTICLES = GROUP_LANES == 1 ? 256 : 32;

constexpr int SLOT_PIECES = sizeof(Slot) / sizeof(Piece);
constexpr int OUTCOME_PIECES = sizeof(Outcome) / sizeof(Piece);

// Starts the outcomes of `count` particles from `first` on, and places those that the step before has left unplaced.
TEAM_FUNCTION void window_fill(Team team, const Swarm *swarm, Outcome *window, uint32_t first, uint32_t count) {
    const System *system = swarm->system;
    Piece *pieces = (Piece *)window, *slots = (Piece *)(system->slots + first);
    const Piece *outcomes = (const Piece *)(system->outcomes + first);
    uint32_t unplaced = system->gas_work.unplaced;
    unplaced = count_min(unplaced - count_min(unplaced, first), count) * SLOT_PIECES;
    for (uint32_t i = team.lane; i < count * SLOT_PIECES; i += GROUP_LANES)
        window_fetch(&pieces[i + i / SLOT_PIECES], i < unplaced ? &outcomes[i + i / SLOT_PIECES] : &slots[i]);
    window_await();
    for (uint32_t i = team.lane; i < unplaced; i += GROUP_LANES)
        slots[i] = pieces[i + i / SLOT_PIECES];
    group_sync();
    for (uint32_t i = team.lane; i < count; i += GROUP_LANES)
        outcome_start(swarm->model, &window[i]);
    group_sync();
}

// It marks the eventful families, so that the rest of the step need not read the others.
TEAM_FUNCTION void window_empty(Team team, const System *system, const Outcome *window, uint32_t first,
                                uint32_t count) {
    Piece *outcomes = (Piece *)(system->outcomes + first);
    uint8_t *eventful = system->eventful + first;
    group_sync();
    for (uint32_t i = team.lane; i < count * OUTCOME_PIECES; i += GROUP_LANES)
        outcomes[i] = ((const Piece *)window)[i];
    for (uint32_t i = team.lane; i < count; i += GROUP_LANES)
        eventful[i] = window[i].fate != FATE_ALIVE || window[i].first_birth != NO_BIRTH;
    group_sync();
}

// Runs a pass, through windows or without. Groups take the windows in turns.
TEAM_FUNCTION void window_run_pass(Team team, Pass *pass, bool has_windows) {
    static_assert(OUTCOME_PIECES == SLOT_PIECES + 1, "an outcome is a slot and one more piece");
    GROUP_WINDOW(Outcome, window, WINDOW_PARTICLES);
    Swarm *swarm = &pass->swarm;
    for (uint32_t first = team.group * WINDOW_PARTICLES; !has_windows || first < swarm->particles;
         first += team.groups * WINDOW_PARTICLES) {
        uint32_t count = count_min(WINDOW_PARTICLES, swarm->particles - first);
        if (has_windows) {
            window_fill(team, swarm, window, first, count);
            swarm->outcomes = window;
            swarm->first = pass->next = first;
            swarm->is_first = false;
            pass->end = first + count;
        }
        team_run_pass(has_windows ? team_of_group(team) : team, pass); // one call, since its code is long
        if (!has_windows)
            break;
        window_empty(team, swarm->system, window, first, count);
    }
}

// The first eventful ancestor from `index` on, or `end`.
TEAM_FUNCTION uint32_t window_next_eventful(const uint8_t *eventful, uint32_t index, uint32_t end) {
    while (index < end && !eventful[index])
        index++;
    return index;
}

// In place of commit_tiles, for a step that all ancestors have survived: it leaves them in their outcomes. Each lane
// takes a run of them, so that the few with descendants are gone through side by side.
TEAM_FUNCTION void window_commit_newborns(Team team, const Model *model, const System *system, const Ledger *ledger,
                                          const Verdict *verdict, const Tiling *tiling) {
    if (tiling->first == tiling->end)
        return;
    uint32_t first = tiling->first * tiling->width, end = tile_end(tiling, tiling->end - 1, tiling->items);
    uint32_t run = divide_up(end - first, GROUP_LANES), total;
    first = count_min(first + team.lane * run, end);
    end = count_min(first + run, end);
    const uint8_t *eventful = system->eventful;
    Census passed = census_before(team, system), own = {0, 0, 0, 0, 0}, before = own;
    for (uint32_t i = first; (i = window_next_eventful(eventful, i, end)) < end; i++)
        own = census_add(own, census_of_family(system, &system->outcomes[i]));
    before.born = group_count(passed.born) + group_scan(own.born, &total);
    before.born_alive = group_count(passed.born_alive) + group_scan(own.born_alive, &total);
    for (uint32_t i = first; (i = window_next_eventful(eventful, i, end)) < end; i++) {
        commit_descendants(model, system, ledger, verdict, &system->outcomes[i], before);
        before = census_add(before, census_of_family(system, &system->outcomes[i]));
    }
}
