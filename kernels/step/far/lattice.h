// Square cells along the plates, in levels that double in width. Particles are sorted along a Morton curve, so a cell
// of any level is a range of them, and empty cells cost nothing.
#pragma once

#include "kernels/step/far/space.h"

// The width of the finest cells. Wider ones need fewer nodes for their area, and have more pairs within them.
constexpr int CELL_GAPS = 2;

typedef struct {
    uint32_t x, y;
} CellIndex;

typedef struct {
    double x, y;  // its corner
    double width; // of the finest cells; infinite if one cell holds all, which then needs no sort
    CellIndex last;
} Lattice;

TEAM_FUNCTION CellIndex lattice_cell(const Lattice *lattice, uint32_t level, double x, double y) {
    CellIndex cell = {(uint32_t)((x - lattice->x) / lattice->width) >> level,
                      (uint32_t)((y - lattice->y) / lattice->width) >> level};
    return cell;
}

TEAM_FUNCTION Lattice lattice_make(const FarSpace *space, double width) {
    Lattice lattice = {far_least(space, 0), far_least(space, 1), width, {0, 0}};
    double x = far_greatest(space, 0), y = far_greatest(space, 1);
    lattice.width = greater(width, 0x1p-31 * greater(x - lattice.x, y - lattice.y));
    lattice.last = lattice_cell(&lattice, 0, x, y);
    return lattice;
}

TEAM_FUNCTION bool lattice_is_whole(const Lattice *lattice) {
    return (lattice->last.x | lattice->last.y) == 0;
}

// The levels at which some cells do not touch.
TEAM_FUNCTION uint32_t lattice_levels(const Lattice *lattice) {
    uint32_t levels = 0;
    while ((lattice->last.x | lattice->last.y) >> levels > 1)
        levels++;
    return levels;
}

TEAM_FUNCTION uint64_t bits_interleaved_with_zeros(uint64_t bits) {
    bits = (bits | bits << 16) & UINT64_C(0x0000ffff0000ffff);
    bits = (bits | bits << 8) & UINT64_C(0x00ff00ff00ff00ff);
    bits = (bits | bits << 4) & UINT64_C(0x0f0f0f0f0f0f0f0f);
    bits = (bits | bits << 2) & UINT64_C(0x3333333333333333);
    return (bits | bits << 1) & UINT64_C(0x5555555555555555);
}

TEAM_FUNCTION uint64_t cell_key(CellIndex cell) {
    return bits_interleaved_with_zeros(cell.x) | bits_interleaved_with_zeros(cell.y) << 1;
}

// The first particle whose cell at this level has this key or a greater one.
TEAM_FUNCTION uint32_t lattice_find(const Lattice *lattice, const FarSpace *space, uint32_t level, uint64_t key) {
    if (lattice_is_whole(lattice))
        return key == 0 ? 0 : space->count;
    uint32_t low = 0, high = space->count;
    while (low < high) {
        uint32_t middle = (low + high) / 2;
        bool is_before = space->keys[0][middle] >> 2 * level < key;
        low = is_before ? middle + 1 : low;
        high = is_before ? high : middle;
    }
    return low;
}

// Moves the keys that have `bit` behind the others, in their order, from one pair of buffers into the other.
TEAM_FUNCTION void lattice_split(Team team, const FarSpace *space, bool from_second, uint32_t bit) {
    const uint64_t *keys = from_second ? space->keys[1] : space->keys[0];
    const uint32_t *slots = from_second ? space->slots[1] : space->slots[0];
    uint64_t *new_keys = from_second ? space->keys[0] : space->keys[1];
    uint32_t *new_slots = from_second ? space->slots[0] : space->slots[1], *group_ones = space->runs;
    uint32_t each = GROUP_LANES * divide_up(space->count, team_size(team)), ones = 0;
    uint32_t first = count_min(team.group * each, space->count), end = count_min(first + each, space->count);
    for (uint32_t i = first + team.lane; i < end; i += GROUP_LANES)
        ones += keys[i] >> bit & 1;
    ones = group_count(ones);
    if (team.lane == 0 && first < end)
        group_ones[team.group] = ones;
    team_sync(team);

    uint32_t before = 0, all = 0;
    for (uint32_t group = team.lane; first < end && group * each < space->count; group += GROUP_LANES) {
        all += group_ones[group];
        before += group < team.group ? group_ones[group] : 0;
    }
    before = group_count(before);
    all = group_count(all);
    for (uint32_t i = first + team.lane; i - team.lane < end; i += GROUP_LANES, before += ones) {
        uint64_t key = i < end ? keys[i] : 0;
        uint32_t ones_before = before + group_rank(key >> bit & 1, &ones);
        uint32_t to = key >> bit & 1 ? space->count - all + ones_before : i - ones_before;
        if (i < end) {
            new_keys[to] = key;
            new_slots[to] = slots[i];
        }
    }
    team_sync(team);
}

// A stable sort, a bit at a time: keys are short, and the sums cost far more. Ends with a barrier.
TEAM_FUNCTION void lattice_sort(Team team, const Model *model, const System *system, const FarSpace *space,
                                const Lattice *lattice) {
    for (uint32_t i = team_rank(team); i < space->count; i += team_size(team)) {
        Body point = points_get(space->particles, i);
        space->keys[0][i] = cell_key(lattice_cell(lattice, 0, point.x, point.y));
    }
    team_sync(team);
    bool in_second = false;
    for (uint32_t bit = 0; bit < 64; bit++) {
        if ((bit % 2 ? lattice->last.y : lattice->last.x) >> bit / 2 > 0) {
            lattice_split(team, space, in_second, bit);
            in_second = !in_second;
        }
    }
    for (uint32_t i = team_rank(team); i < space->count; i += team_size(team)) {
        if (in_second) {
            space->keys[0][i] = space->keys[1][i];
            space->slots[0][i] = space->slots[1][i];
        }
        points_set(space->particles, i, far_point(model, system, space->slots[0][i]));
    }
    team_sync(team);
}
