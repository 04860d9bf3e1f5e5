// Adds the field of the far images between two plates to the solver's.
//
// That field is smooth on the scale of the gap, so a grid of Chebyshev nodes can stand for many particles: it gathers
// their charges, and its potential is interpolated back. A compact cloud has one grid. A wide one is cut into cells,
// level by level, as in a fast multipole method. A few particles act on each other pair by pair.
#pragma once

#include "kernels/step/far/sums.h"

// More particles than this repay a sort.
constexpr int UNSORTED_MOST = 2048;

// What a launch may spend: in nanoseconds, or in terms of a row for each group.
constexpr int FAR_LAUNCH_TIME = 50000000;
constexpr int FAR_LAUNCH_TERMS = REALS << 20;

// `done` counts particles.
TEAM_FUNCTION uint32_t far_images_by_pairs(Team team, const Model *model, const System *system, const FarSpace *space,
                                           uint32_t done) {
    const FarLaw law = far_law(model);
    uint32_t count = space->count, each = 1 + FAR_LAUNCH_TERMS / (count * law.terms + 1);
    uint32_t end = (uint64_t)each * team.groups < count - done ? done + each * team.groups : count;
    for (uint32_t i = done + team.group; i < end; i += team.groups) {
        FarSum sum = far_sum_zero();
        far_add_field(team.lane, &law, points_get(space->particles, i), space->particles, count, &sum);
        far_hand_over_sum(team.lane, model, system, i, &sum);
    }
    team_sync(team);
    return end;
}

// `done` counts the passes that have begun, which are fewer than the particles.
TEAM_FUNCTION uint32_t far_images_by_cells(Team team, const Model *model, const System *system, const FarSpace *space,
                                           FarPass pass, uint32_t done) {
    const uint64_t deadline = team_clock() + FAR_LAUNCH_TIME;
    const Lattice lattice = pass.lattice;
    if (done == 0 && !lattice_is_whole(&lattice))
        lattice_sort(team, model, system, space, &lattice);
    for (uint32_t number = done > 0 ? done - 1 : 0;; number++) {
        if (!lattice_is_whole(&lattice))
            pass = far_pass_make(&model->plates, space, &lattice, number);
        if (number >= done)
            far_pass_list_cells(team, &pass, space);
        const FarCounts counts = {space->counts->grids, space->counts->chunks, space->counts->runs, 0};
        if (number >= done && counts.grids > 0)
            grids_charge(team, &pass, space, counts);
        bool is_summed = far_pass_sum(team, model, system, &pass, space, counts, deadline);
        if (is_summed && counts.grids > 0)
            grids_interpolate(team, model, system, &pass, space, counts);
        team_sync(team);
        if (!is_summed)
            return number + 1;
        if (pass.is_near || counts.grids == 0)
            return space->count;
    }
}

// Gives `count` when the fields are whole. A launch that has run long gives less, which the next takes as `done`, with
// the work space as it is. Ends with a barrier.
TEAM_VECTOR_FUNCTION uint32_t far_images_add(Team team, const Model *model, const System *system, uint32_t count,
                                             uint32_t done) {
    const FarSpace space = far_space(system, count);
    if (done == 0)
        far_stage(team, model, system, &space);
    if (count > GRID_PARTICLES_LEAST) {
        const Lattice whole = lattice_make(&space, INFINITY);
        const Lattice cells = lattice_make(&space, CELL_GAPS * plates_gap(&model->plates));
        FarPass pass = far_pass_make(&model->plates, &space, &whole, 0);
        bool has_grid = far_pass_grids(&pass, count), sorts = count > UNSORTED_MOST;
        if (sorts && !lattice_is_whole(&cells) && (!has_grid || lattice_levels(&cells) > 0))
            pass.lattice = cells;
        if (has_grid || sorts)
            return far_images_by_cells(team, model, system, &space, pass, done);
    }
    return far_images_by_pairs(team, model, system, &space, done);
}
