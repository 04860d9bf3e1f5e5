// A pass over the cells of one level: the grid that they share, and which of them have particles enough to use it.
#pragma once

#include "kernels/step/far/lattice.h"

// A grid's Chebyshev nodes along one axis. If all particles agree on it, there is one, and the half width is 1.
typedef struct {
    double center, pitch; // of the first cell, and from each cell to the next
    double half, per_half;
    uint32_t nodes;
} GridAxis;

typedef struct {
    Lattice lattice;
    uint32_t level;
    bool is_near;     // a cell meets itself and those it touches; otherwise those that only its parent touches
    GridAxis x, y, z; // a node's or a coefficient's index runs fastest in z
    uint32_t nodes;   // UINT32_MAX if there would be too many
    uint32_t chunk;   // particles
    uint32_t run;     // likewise
} FarPass;

// Interpolation converges by the size of the ellipse about the axis' interval that reaches the nearest far image.
// That lies a gap away across the plates, and `clearance` gaps away along them.
TEAM_FUNCTION GridAxis grid_axis(const Plates *plates, const FarSpace *space, int axis, double pitch,
                                 double clearance) {
    double least = far_least(space, axis), extent = pitch > 0 ? pitch : far_greatest(space, axis) - least;
    double gap = axis == 2 ? 1 : plates_gap(plates), half = greater(extent / 2, gap / 64), reach = gap / half;
    double aside = reach * sqrt(1 + clearance * clearance), ellipse = aside + sqrt(aside * aside + 1);
    if (axis == 2)
        ellipse = greater(ellipse, 1 + reach + sqrt(reach * (2 + reach)));
    double degree = lesser(ceil(-log(3 * plates->accuracy) / log(ellipse)), NODES_PER_AXIS_MAX);
    GridAxis spread = {least + extent / 2, pitch, half, 1 / half, 1 + (uint32_t)degree}, flat = {least, 0, 1, 1, 1};
    return extent == 0 && axis != 2 ? flat : spread;
}

// The passes are numbered from the coarsest level to the finest, and then comes the near one.
TEAM_FUNCTION FarPass far_pass_make(const Plates *plates, const FarSpace *space, const Lattice *lattice,
                                    uint32_t number) {
    uint32_t levels = lattice_levels(lattice);
    FarPass pass;
    pass.lattice = *lattice;
    pass.is_near = number == levels;
    pass.level = pass.is_near ? 0 : levels - 1 - number;
    double width = lattice->width * (1U << pass.level), clearance = pass.is_near ? 0 : width / plates_gap(plates);
    pass.x = grid_axis(plates, space, 0, lattice->last.x >> pass.level ? width : 0, clearance);
    pass.y = grid_axis(plates, space, 1, lattice->last.y >> pass.level ? width : 0, clearance);
    pass.z = grid_axis(plates, space, 2, 0, clearance);
    bool fits =
        pass.x.nodes <= NODES_PER_AXIS_MAX && pass.y.nodes <= NODES_PER_AXIS_MAX && pass.z.nodes <= NODES_PER_AXIS_MAX;
    pass.nodes = fits ? pass.x.nodes * pass.y.nodes * pass.z.nodes : UINT32_MAX;
    pass.chunk = CHUNK_LEAST * (1 + (pass.nodes / NODES_PER_CHUNKED + space->count / 4096) / CHUNK_LEAST);
    pass.run = divide_up(16, plates->terms);
    return pass;
}

TEAM_FUNCTION bool far_pass_grids(const FarPass *pass, uint32_t particles) {
    return particles > GRID_PARTICLES_LEAST && pass->nodes < NODES_PER_PARTICLE * particles;
}

TEAM_FUNCTION CellIndex far_pass_cell_of(const FarPass *pass, const FarSpace *space, uint32_t particle) {
    Body point = points_get(space->particles, particle);
    return lattice_cell(&pass->lattice, pass->level, point.x, point.y);
}

TEAM_FUNCTION Vector far_pass_center_of(const FarPass *pass, const FarSpace *space, uint32_t particle) {
    CellIndex cell = far_pass_cell_of(pass, space, particle);
    return vector(pass->x.center + cell.x * pass->x.pitch, pass->y.center + cell.y * pass->y.pitch, pass->z.center);
}

// Gives a cell that is not finished a grid, or else lists its particles in runs. No result depends on the order.
TEAM_FUNCTION void far_pass_list_cell(const FarPass *pass, const FarSpace *space, uint32_t first, uint64_t key) {
    space->grid_of[first] = NO_GRID;
    if (space->finished[first])
        return;
    uint32_t end = lattice_find(&pass->lattice, space, pass->level, key + 1);
    if (!far_pass_grids(pass, end - first)) {
        uint32_t *run = space->runs + shared_add(&space->counts->runs, divide_up(end - first, pass->run));
        for (uint32_t i = first; i < end; i += pass->run)
            *run++ = i;
        return;
    }
    uint32_t grid = shared_add(&space->counts->grids, 1), chunks = divide_up(end - first, pass->chunk);
    GridCell cell = {first, end, shared_add(&space->counts->chunks, chunks)};
    space->grids[grid] = cell;
    space->grid_of[first] = grid;
    for (uint32_t i = 0; i < chunks && !lattice_is_whole(&pass->lattice); i++)
        space->chunk_grids[cell.chunk + i] = grid;
}

// Ends with a barrier.
TEAM_FUNCTION void far_pass_list_cells(Team team, const FarPass *pass, const FarSpace *space) {
    if (team_leads(team))
        memset(space->counts, 0, sizeof *space->counts);
    if (lattice_is_whole(&pass->lattice)) {
        if (team_leads(team))
            far_pass_list_cell(pass, space, 0, 0);
    } else {
        team_sync(team);
        for (uint32_t i = team_rank(team); i < space->count; i += team_size(team)) {
            uint64_t key = space->keys[0][i] >> 2 * pass->level;
            if (i == 0 || space->keys[0][i - 1] >> 2 * pass->level != key)
                far_pass_list_cell(pass, space, i, key);
        }
    }
    team_sync(team);
}
