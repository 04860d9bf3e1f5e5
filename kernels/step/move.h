// The first half of a step: every family travels. It writes only work space, so the step can still be dropped.
#pragma once

#include "kernels/step/measure.h"
#include "kernels/step/sources.h"
#include "kernels/step/travel.h"

// One lane's share of a tile's tally.
typedef struct {
    TileTally tile;
    uint32_t deaths;
} Share;

TEAM_FUNCTION Share share_none(void) {
    Share none = {{{0, 0, 0, 0, 0}, 0}, 0};
    return none;
}

TEAM_FUNCTION void share_include(Share *share, const Particle *particle, Fate fate, bool is_ancestor) {
    if (fate != FATE_ALIVE)
        share->tile.removed_energy += particle_kinetic_energy(particle);
    if (is_ancestor) {
        share->tile.census.survivors += fate == FATE_ALIVE;
        share->tile.census.absorbed += fate == FATE_ABSORBED;
        share->deaths += fate != FATE_ALIVE;
    } else {
        share->tile.census.born++;
        share->tile.census.born_alive += fate == FATE_ALIVE;
        share->tile.census.born_absorbed += fate == FATE_ABSORBED;
    }
}

// Moves ancestor `index` and then its descendants.
TEAM_FUNCTION void move_family(const Model *model, const System *system, Tally *tally, const Ledger *ledger,
                               uint32_t index, Share *share) {
    bool is_particle = index < ledger->count;
    Outcome *outcome = &system->outcomes[index];
    Slot member;
    memset(&member, 0, sizeof member);
    Family family = family_make(model, system, tally, vector(0, 0, 0));
    family.duration = ledger_duration(model, ledger);
    if (is_particle) {
        member = system->slots[index];
        if (model->law != LAW_NONE) {
            Field field = system->fields[body_index(model, index)];
            family.field = vector(field.x, field.y, field.z);
        }
    }
    uint64_t subject = is_particle ? member.particle.id : RANDOM_SUBJECT_SOURCE + (index - ledger->count);
    family.random = random_stream(model->seed, system->replica, subject, ledger->step);
    if (!is_particle) {
        sources_emit(&family, system->replica, ledger->step, index - ledger->count);
        family.traveller = family.first;
    }

    for (bool ancestor = is_particle; ancestor || family.traveller != NO_BIRTH; ancestor = false) {
        Birth *birth = ancestor ? nullptr : &system->births[family.traveller];
        double time = 0;
        if (!ancestor) {
            member = birth->slot;
            time = birth->time;
        }
        Fate fate = travel(&family, &member.particle, &time);
        if (ancestor && fate == FATE_ALIVE && rules_end_step(&family, &member.particle))
            fate = FATE_REMOVED;
        if (!motion_is_finite(particle_motion(&member.particle)))
            tally_fault(tally, FAULT_NOT_FINITE, subject);
        share_include(share, &member.particle, fate, ancestor);

        if (ancestor) {
            Outcome result = {member, time, NO_BIRTH, (uint32_t)fate};
            *outcome = result;
            family.traveller = family.first;
        } else {
            birth->slot = member;
            birth->time = time;
            birth->fate = fate;
            family.traveller = birth->next;
        }
    }
    outcome->first_birth = family.first;
}

// Adds up the lanes' shares of a tile.
TEAM_FUNCTION void share_publish(Team team, const System *system, Tally *tally, const Share *share,
                                 const Tiling *tiling, uint32_t tile) {
    uint32_t ancestors = tile_end(tiling, tile, tiling->items) - tile * tiling->width;
    TileTally total = {{group_count(share->tile.census.survivors), group_count(share->tile.census.born), 0, 0, 0}, 0};
    bool eventful = total.census.born > 0 || total.census.survivors < ancestors;
    if (eventful) {
        total.census.born_alive = group_count(share->tile.census.born_alive);
        total.removed_energy = group_sum(share->tile.removed_energy);
        total.census.absorbed = group_count(share->tile.census.absorbed);
        total.census.born_absorbed = group_count(share->tile.census.born_absorbed);
        uint32_t deaths = group_count(share->deaths);
        if (team.lane == 0)
            shared_add(&tally->born_alive, total.census.born_alive);
        if (team.lane == 0 && deaths + total.census.born_absorbed > 0) {
            shared_add(&tally->deaths, deaths);
            shared_add(&tally->absorbed, total.census.absorbed);
            shared_add(&tally->born_absorbed, total.census.born_absorbed);
        }
    }
    if (team.lane > 0)
        return;
    system->tile_tallies[tile].removed_energy = total.removed_energy;
    Census *census = &system->tile_tallies[team.group].census;
    if (team.group + 1 < team.groups) // only later groups read it
        *census = tile == tiling->first ? total.census : census_add(*census, total.census);
}

TEAM_FUNCTION void move_tile(Team team, const Model *model, const System *system, Tally *tally, const Ledger *ledger,
                             const Tiling *tiling, uint32_t tile) {
    Share share = share_none();
    uint32_t first = tile * tiling->width, end = tile_end(tiling, tile, tiling->items);
    for (uint32_t i = first + team.lane; i < end; i += GROUP_LANES)
        move_family(model, system, tally, ledger, i, &share);
    share_publish(team, system, tally, &share, tiling, tile);
}
