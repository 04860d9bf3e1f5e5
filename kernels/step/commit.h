// The second half of a step, which cannot fail: survivors close ranks, and newborns get their ids and follow them.
// Both keep the order of their ancestors, so slots stay in order of id.
#pragma once

#include "kernels/physics/saturation.h"
#include "kernels/step/tiles.h"

// What every thread concludes from the tally.
typedef struct {
    Halt halt; // HALT_NONE if the step commits
    Room wanted;
    bool reshuffles;    // some particle came or went
    uint32_t survivors; // ancestors
    uint32_t kept;      // newborns that get a slot
    Saturation saturation;
    uint64_t step;   // at the step's end
    bool coasting;   // from then on
    double duration; // of the step that follows
} Verdict;

TEAM_FUNCTION Verdict commit_judge(const Model *model, const System *system, const Ledger *ledger, const Tally *tally) {
    Verdict verdict;
    verdict.reshuffles = tally->born > 0 || tally->deaths > 0;
    verdict.survivors = ledger->count - tally->deaths;
    verdict.kept = tally->born_alive;
    verdict.saturation = saturation_none();
    Ledger after = *ledger;
    verdict.step = after.step += ledger_stride(model, ledger);
    verdict.coasting = model->coasts && tally->lively == 0;
    after.coasting = verdict.coasting;
    verdict.duration = ledger_duration(model, &after);
    uint32_t vacancies = model->limit - verdict.survivors;
    bool over_limit = verdict.kept > vacancies;
    if (over_limit && model->saturates) {
        Random random = random_stream(model->seed, system->replica, RANDOM_SUBJECT_LIMIT, ledger->step);
        verdict.saturation = saturation_draw(verdict.kept, vacancies, model->litter, &random);
        verdict.kept = vacancies;
    }
    verdict.wanted.slots = count_min(verdict.survivors + verdict.kept, model->limit);
    verdict.wanted.births = tally->born;
    verdict.wanted.absorbed =
        model->records_absorbed ? ledger->absorbed_rows + tally->absorbed + tally->born_absorbed : 0;

    // Without room for every birth the rest of the tally is incomplete, so that comes first.
    bool lacks_room = verdict.wanted.slots > system->room.slots || verdict.wanted.absorbed > system->room.absorbed;
    verdict.halt = tally->born > system->room.births ? HALT_ROOM
                   : tally->fault                    ? HALT_FAULT
                   : over_limit && !model->saturates ? HALT_LIMIT
                   : lacks_room                      ? HALT_ROOM
                                                     : HALT_NONE;
    return verdict;
}

TEAM_FUNCTION void commit_place(const Model *model, const System *system, const Verdict *verdict, const Slot *slot,
                                uint32_t index) {
    system->slots[index] = *slot;
    if (model->law != LAW_NONE)
        bodies_set(model, system->bodies, index, &slot->particle, verdict->duration);
}

// `before` counts over all earlier ancestors.
TEAM_FUNCTION void commit_descendants(const Model *model, const System *system, const Ledger *ledger,
                                      const Verdict *verdict, const Outcome *outcome, Census before) {
    int64_t ancestor_id = outcome->fate == FATE_NONE ? NO_PARENT : (int64_t)outcome->slot.particle.id;
    for (uint32_t i = outcome->first_birth; i != NO_BIRTH; i = system->births[i].next) {
        Birth *birth = &system->births[i];
        Slot slot = birth->slot;
        uint32_t place = saturation_kept_before(&verdict->saturation, before.born_alive);
        uint32_t suppressed_before = before.born_alive - place;
        slot.particle.id = ledger->next_id + (before.born++ - suppressed_before);
        slot.particle.parent =
            birth->parent == NO_BIRTH ? ancestor_id : (int64_t)system->births[birth->parent].slot.particle.id;
        if (birth->fate == FATE_ABSORBED)
            birth->slot.particle.parent = slot.particle.parent;
        if (birth->fate == FATE_ALIVE) {
            if (saturation_kept_before(&verdict->saturation, ++before.born_alive) > place)
                commit_place(model, system, verdict, &slot, verdict->survivors + place);
            else
                slot.particle.id = (uint64_t)slot.particle.parent; // suppressed: its children pass to its parent
        }
        birth->slot.particle.id = slot.particle.id;
    }
}

TEAM_FUNCTION Census census_of_family(const System *system, const Outcome *outcome) {
    Census census = {outcome->fate == FATE_ALIVE, 0, 0, outcome->fate == FATE_ABSORBED, 0};
    for (uint32_t i = outcome->first_birth; i != NO_BIRTH; i = system->births[i].next) {
        census.born++;
        census.born_alive += system->births[i].fate == FATE_ALIVE;
        census.born_absorbed += system->births[i].fate == FATE_ABSORBED;
    }
    return census;
}

// One lane's share of the groups before its own.
TEAM_FUNCTION Census census_before(Team team, const System *system) {
    constexpr int AT_ONCE = 8; // loads in flight
    Census mine = {0, 0, 0, 0, 0};
    GPU_ROLLED
    for (uint32_t first = team.lane; first < team.group; first += AT_ONCE * GROUP_LANES) {
        Census loaded[AT_ONCE] = {{0, 0, 0, 0, 0}};
        GPU_UNROLLED
        for (uint32_t i = 0; i < AT_ONCE; i++)
            if (first + i * GROUP_LANES < team.group)
                loaded[i] = system->tile_tallies[first + i * GROUP_LANES].census;
        GPU_UNROLLED
        for (uint32_t i = 0; i < AT_ONCE; i++)
            mine = census_add(mine, loaded[i]);
    }
    return mine;
}

// Commits this group's tiles. Each group counts the groups before its own for itself, which saves a barrier.
TEAM_FUNCTION void commit_tiles(Team team, const Model *model, const System *system, const Ledger *ledger,
                                const Verdict *verdict, const Tiling *tiling) {
    if (tiling->first == tiling->end)
        return;
    uint32_t first = tiling->first * tiling->width, end = tile_end(tiling, tiling->end - 1, tiling->items);
    if (!verdict->reshuffles) {
        for (uint32_t i = first + team.lane; i < end; i += GROUP_LANES) {
            Slot slot = system->outcomes[i].slot;
            commit_place(model, system, verdict, &slot, i);
        }
        return;
    }

    Census mine = census_before(team, system);
    Census passed = {group_count(mine.survivors), group_count(mine.born), group_count(mine.born_alive), 0, 0};
    for (uint32_t base = first; base < end; base += GROUP_LANES) {
        Outcome outcome;
        memset(&outcome, 0, sizeof outcome); // or a GPU would keep it from turn to turn
        outcome.first_birth = NO_BIRTH;
        outcome.fate = FATE_NONE;
        if (base + team.lane < end) {
            const Outcome *stored = &system->outcomes[base + team.lane];
            outcome.first_birth = stored->first_birth;
            if (base + team.lane < ledger->count)
                outcome = *stored;
        }
        Census own = census_of_family(system, &outcome), total = {0, 0, 0, 0, 0};
        Census below = {group_scan(own.survivors, &total.survivors), group_scan(own.born, &total.born),
                        group_scan(own.born_alive, &total.born_alive), 0, 0};
        Census before = census_add(passed, below);
        if (outcome.fate == FATE_ALIVE)
            commit_place(model, system, verdict, &outcome.slot, before.survivors);
        commit_descendants(model, system, ledger, verdict, &outcome, before);
        passed = census_add(passed, total);
    }
}

// Records the particles that this group's tiles lost to walls, once commit_tiles has given the newborns their ids.
// The step's ancestors go to `rows` and its newborns to `born_rows`, which leaves both in order of id.
TEAM_RARE_FUNCTION void commit_absorbed(Team team, const System *system, Tiling tiling, uint32_t particles,
                                        Absorbed *rows, Absorbed *born_rows, double now, uint64_t step) {
    if (tiling.first == tiling.end)
        return;
    Census mine = census_before(team, system);
    rows += group_count(mine.absorbed);
    born_rows += group_count(mine.born_absorbed);
    uint32_t end = tile_end(&tiling, tiling.end - 1, tiling.items), total;
    for (uint32_t base = tiling.first * tiling.width; base < end; base += GROUP_LANES) {
        const Outcome *outcome = &system->outcomes[count_min(base + team.lane, end - 1)];
        bool is_own = base + team.lane < end;
        bool is_absorbed = is_own && base + team.lane < particles && outcome->fate == FATE_ABSORBED;
        Absorbed *to = rows + group_rank(is_absorbed, &total);
        rows += total;
        if (is_absorbed) {
            Absorbed row = {outcome->slot, now + outcome->time, step};
            *to = row;
        }
        uint32_t born = is_own ? census_of_family(system, outcome).born_absorbed : 0;
        to = born_rows + group_scan(born, &total);
        born_rows += total;
        for (uint32_t i = outcome->first_birth; born > 0 && i != NO_BIRTH; i = system->births[i].next) {
            Absorbed row = {system->births[i].slot, now + system->births[i].time, step};
            if (system->births[i].fate == FATE_ABSORBED)
                *to++ = row;
        }
    }
}

TEAM_FUNCTION void commit_ledger(Ledger *ledger, const Verdict *verdict, const Tally *tally) {
    uint32_t suppressed = tally->born_alive - verdict->kept;
    ledger->step = verdict->step;
    ledger->tally = 1 - ledger->tally;
    ledger->coasting = verdict->coasting;
    ledger->count = verdict->survivors + verdict->kept;
    ledger->next_id += tally->born - suppressed;
    ledger->created += tally->born - suppressed;
    ledger->removed += tally->deaths + (tally->born - tally->born_alive);
    ledger->suppressed += suppressed;
    ledger->absorbed_rows = verdict->wanted.absorbed;
}
