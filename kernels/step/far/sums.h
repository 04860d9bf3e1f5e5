// The sums of a pass. A cell acts, and is acted on, through its nodes if it has a grid, and else through its particles.
// A group takes a target, and its lanes share the sources.
#pragma once

#include "kernels/physics/image_rows.h"
#include "kernels/step/exact.h"
#include "kernels/step/far/grid.h"

#include <stdlib.h>

typedef struct {
    double per_gap;
    double softening_squared, reach_squared; // in gaps
    uint32_t terms;
} FarLaw;

TEAM_FUNCTION FarLaw far_law(const Model *model) {
    double per_gap = 1 / plates_gap(&model->plates), softening = model->forces.softening * per_gap;
    FarLaw law = {per_gap, softening * softening, model->plates.reach * model->plates.reach, model->plates.terms};
    return law;
}

// Of unit charges at the sources from i on.
typedef struct {
    Reals x, y; // the target's offset
    ImageSum sum;
} FarTerms;

TEAM_FUNCTION FarTerms far_terms(const FarLaw *law, Body target, Points sources, uint32_t i, uint32_t count) {
    Reals x = (target.x - points_load(sources, POINT_X, i, count)) * law->per_gap;
    Reals y = (target.y - points_load(sources, POINT_Y, i, count)) * law->per_gap;
    FarTerms terms = {x, y,
                      far_images_sum(target.z, points_load(sources, POINT_Z, i, count),
                                     MUL_ADD(x, x, MUL_ADD(y, y, law->softening_squared)), law->terms,
                                     law->reach_squared)};
    return terms;
}

// Adds this lane's share.
TEAM_FUNCTION void far_add_field(uint32_t lane, const FarLaw *law, Body target, Points sources, uint32_t count,
                                 FarSum *sum) {
    for (uint32_t i = lane * REALS; i < count; i += GROUP_LANES * REALS) {
        Reals strength = points_load(sources, POINT_STRENGTH, i, count);
        FarTerms terms = far_terms(law, target, sources, i, count);
        sum->x = MUL_ADD(strength * terms.sum.across, terms.x, sum->x);
        sum->y = MUL_ADD(strength * terms.sum.across, terms.y, sum->y);
        sum->z = MUL_ADD(strength, terms.sum.along, sum->z);
        sum->value = MUL_ADD(strength, terms.sum.potential, sum->value);
    }
}

TEAM_FUNCTION void far_hand_over_sum(uint32_t lane, const Model *model, const System *system, uint32_t slot,
                                     const FarSum *sum) {
    Field share = {reals_sum(sum->x), reals_sum(sum->y), reals_sum(sum->z), reals_sum(sum->value)};
    Field field = field_group_sum(share);
    if (lane == 0)
        far_hand_over(model, system, slot, field);
}

// The cells round a target's own, as a square that a group shares. Those that the pass leaves out are empty.
constexpr int AROUND_RADIUS_MAX = 3;
constexpr int AROUND_MAX = (2 * AROUND_RADIUS_MAX + 1) * (2 * AROUND_RADIUS_MAX + 1);

typedef struct {
    CellIndex own;
    int radius;
    uint32_t *firsts; // a cell's first particle, or its grid
    uint32_t *counts; // its particles, or HAS_GRID
} Around;

constexpr uint32_t HAS_GRID = UINT32_MAX;

TEAM_FUNCTION uint32_t around_entry(const Around *around, int x, int y) {
    return (uint32_t)((x + around->radius) * (2 * around->radius + 1) + y + around->radius);
}

TEAM_FUNCTION bool cells_touch(int x, int y) {
    return abs(x) <= 1 && abs(y) <= 1;
}

TEAM_FUNCTION void around_look(uint32_t lane, const FarPass *pass, const FarSpace *space, uint32_t particle,
                               Around *around) {
    const Lattice *lattice = &pass->lattice;
    CellIndex own = far_pass_cell_of(pass, space, particle);
    if (own.x == around->own.x && own.y == around->own.y)
        return;
    around->own = own;
    group_sync();
    int side = 2 * around->radius + 1;
    for (int entry = (int)lane; entry < side * side; entry += GROUP_LANES) {
        // A cell before the first wraps round to lie past the last.
        CellIndex cell = {own.x + (entry / side - around->radius), own.y + (entry % side - around->radius)};
        uint32_t first = 0, count = 0;
        if (cell.x <= lattice->last.x >> pass->level && cell.y <= lattice->last.y >> pass->level &&
            cells_touch((int)(cell.x / 2) - (int)(own.x / 2), (int)(cell.y / 2) - (int)(own.y / 2))) {
            first = lattice_find(lattice, space, pass->level, cell_key(cell));
            count = lattice_find(lattice, space, pass->level, cell_key(cell) + 1) - first;
        }
        uint32_t grid = count > 0 ? space->grid_of[first] : NO_GRID;
        around->firsts[entry] = grid == NO_GRID ? first : grid;
        around->counts[entry] = grid == NO_GRID ? count : HAS_GRID;
    }
    group_sync();
}

// For a run of particles. If no cell that touches theirs has a grid, finer levels would save nothing, and they finish.
TEAM_FUNCTION void sum_for_particles(uint32_t lane, const Model *model, const System *system, const FarPass *pass,
                                     const FarSpace *space, const Around *around, uint32_t first) {
    const FarLaw law = far_law(model);
    bool finishes = true;
    for (int i = 0; i < 9 && !pass->is_near; i++)
        finishes &= around->counts[around_entry(around, i / 3 - 1, i % 3 - 1)] != HAS_GRID;
    uint32_t own = around_entry(around, 0, 0);
    uint32_t end = count_min(first + pass->run, around->firsts[own] + around->counts[own]);
    for (uint32_t i = first; i < end; i++) {
        const Body target = points_get(space->particles, i);
        FarSum sum = far_sum_zero();
        for (int x = -around->radius; x <= around->radius; x++) {
            for (int y = -around->radius; y <= around->radius; y++) {
                size_t start = around->firsts[around_entry(around, x, y)];
                uint32_t count = finishes || !cells_touch(x, y) ? around->counts[around_entry(around, x, y)] : 0;
                Points sources = count == HAS_GRID ? points_from(space->nodes, start * pass->nodes)
                                                   : points_from(space->particles, start);
                far_add_field(lane, &law, target, sources, count == HAS_GRID ? pass->nodes : count, &sum);
            }
        }
        far_hand_over_sum(lane, model, system, space->slots[0][i], &sum);
        if (lane == 0)
            space->finished[i] = finishes;
    }
}

// A grid's potentials must be smooth, so a cell is screened from it whole or not at all.
TEAM_FUNCTION FarLaw far_law_for_nodes(FarLaw law, const FarPass *pass, int x, int y) {
    double apart_x = (abs(x) - (x != 0)) * pass->x.pitch * law.per_gap;
    double apart_y = (abs(y) - (y != 0)) * pass->y.pitch * law.per_gap;
    law.reach_squared = apart_x * apart_x + apart_y * apart_y > law.reach_squared ? law.reach_squared : INFINITY;
    return law;
}

// Adds this lane's share of what the grid x, y cells away does to a node, and of the same for each mirror of the two.
// The mirrors have the same terms, and differ only in their charges.
TEAM_FUNCTION void add_mirrored_grids(uint32_t lane, const FarLaw *law, const FarPass *pass, const FarSpace *space,
                                      const Around *around, int x, int y, Body target, double *potentials) {
    const uint32_t own = around->firsts[around_entry(around, 0, 0)];
    Points charges[MIRRORS];
    Reals sums[MIRRORS];
    uint32_t present = 0;
    GPU_UNROLLED
    for (uint32_t mirror = 0; mirror < MIRRORS; mirror++) {
        uint32_t entry = around_entry(around, mirror & 1 ? -x : x, mirror & 2 ? -y : y);
        bool has_grid = around->counts[entry] == HAS_GRID;
        present |= (uint32_t)has_grid << mirror;
        charges[mirror] = points_from(space->nodes, (size_t)(has_grid ? around->firsts[entry] : own) * pass->nodes);
        sums[mirror] = reals_all(0);
    }
    if (!present)
        return;
    const Points nodes = points_from(space->nodes, (size_t)own * pass->nodes);
    target.x -= x * pass->x.pitch;
    target.y -= y * pass->y.pitch;
    for (uint32_t i = lane * REALS; i < pass->nodes; i += GROUP_LANES * REALS) {
        Reals strengths[MIRRORS];
        UNROLLED for (uint32_t mirror = 0; mirror < MIRRORS; mirror++) {
            strengths[mirror] = points_load(charges[mirror], POINT_STRENGTH + mirror, i, pass->nodes);
        }
        Reals potential = far_terms(law, target, nodes, i, pass->nodes).sum.potential;
        UNROLLED for (uint32_t mirror = 0; mirror < MIRRORS; mirror++) {
            sums[mirror] = MUL_ADD(strengths[mirror], potential, sums[mirror]);
        }
    }
    GPU_UNROLLED
    for (uint32_t mirror = 0; mirror < MIRRORS; mirror++)
        potentials[mirror] += present >> mirror & 1 ? reals_sum(sums[mirror]) : 0;
}

// The nodes of a grid that, with their mirrors, are all of them.
TEAM_FUNCTION uint32_t grid_quarter(const FarPass *pass) {
    return divide_up(pass->x.nodes, 2) * divide_up(pass->y.nodes, 2) * pass->z.nodes;
}

// The potentials of one of those and of its mirrors, into values[0].
TEAM_FUNCTION void sum_for_nodes(uint32_t lane, const Model *model, const FarPass *pass, const FarSpace *space,
                                 const Around *around, uint32_t index) {
    const FarLaw for_particles = far_law(model);
    const size_t start = (size_t)around->firsts[around_entry(around, 0, 0)] * pass->nodes;
    uint32_t column = index / pass->z.nodes, half = divide_up(pass->y.nodes, 2), nodes[MIRRORS];
    for (uint32_t mirror = 0; mirror < MIRRORS; mirror++)
        nodes[mirror] = grid_node(pass, column / half, column % half, index % pass->z.nodes, mirror);
    double potentials[MIRRORS] = {};
    for (int x = -around->radius; x <= around->radius; x++) {
        for (int y = -around->radius; y <= around->radius; y++) {
            if (!pass->is_near && cells_touch(x, y))
                continue;
            const FarLaw law = far_law_for_nodes(for_particles, pass, x, y);
            add_mirrored_grids(lane, &law, pass, space, around, x, y, points_get(space->nodes, start + nodes[0]),
                               potentials);
            uint32_t entry = around_entry(around, x, y), count = around->counts[entry];
            GPU_ROLLED
            for (uint32_t mirror = 0; mirror < MIRRORS && count != HAS_GRID && count > 0; mirror++) {
                FarSum sum = far_sum_zero();
                far_add_field(lane, &law, points_get(space->nodes, start + nodes[mirror]),
                              points_from(space->particles, around->firsts[entry]), count, &sum);
                potentials[mirror] += reals_sum(sum.value);
            }
        }
    }
    for (uint32_t mirror = 0; mirror < MIRRORS; mirror++) {
        double potential = group_sum(potentials[mirror]);
        if (lane == 0)
            space->values[0][start + nodes[mirror]] = potential;
    }
}

// Groups take sums in any order, until the deadline. Gives whether all are made. Ends with a barrier.
TEAM_FUNCTION bool far_pass_sum(Team team, const Model *model, const System *system, const FarPass *pass,
                                const FarSpace *space, FarCounts counts, uint64_t deadline) {
    GROUP_ARRAY(entries, 2 * AROUND_MAX);
    int radius = lattice_is_whole(&pass->lattice) ? 0 : pass->is_near ? 1 : AROUND_RADIUS_MAX;
    Around around = {{UINT32_MAX, UINT32_MAX}, radius, entries, entries + AROUND_MAX};
    uint32_t quarter = grid_quarter(pass), sums = counts.runs + counts.grids * quarter;
    for (uint32_t item = group_count(team.lane == 0 ? shared_add(&space->counts->taken, 1) : 0); item < sums;) {
        // Asked for now, the next has arrived when this one is made.
        uint32_t next = team.lane > 0 ? 0 : team_clock() < deadline ? shared_add(&space->counts->taken, 1) : sums;
        bool is_run = item < counts.runs;
        uint32_t first = is_run ? space->runs[item] : space->grids[(item - counts.runs) / quarter].first;
        around_look(team.lane, pass, space, first, &around);
        if (is_run)
            sum_for_particles(team.lane, model, system, pass, space, &around, first);
        else
            sum_for_nodes(team.lane, model, pass, space, &around, (item - counts.runs) % quarter);
        item = group_count(next);
    }
    team_sync(team);
    return space->counts->taken >= sums;
}
