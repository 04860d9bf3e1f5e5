// From particles to the Chebyshev nodes of their cells' grids, and back.
#pragma once

#include "kernels/step/exact.h"
#include "kernels/step/far/pass.h"

enum { MOMENTS_AT_ONCE = 8 };

// A group shares the work on one number where the numbers are too few to keep the threads busy, and each takes long.
enum { GROUP_CHUNKS_LEAST = 64, GROUP_NODES_LEAST = 256, GROUP_PARTICLES_MOST = 8192 };

// A Chebyshev polynomial and its slope at x, with those of the degree below.
typedef struct {
    Reals x, value, slope, lower_value, lower_slope;
} Chebyshev;

TEAM_FUNCTION void chebyshev_raise(Chebyshev *t) {
    Reals twice = 2 * t->x;
    Chebyshev higher = {t->x, MUL_ADD(twice, t->value, -t->lower_value),
                        MUL_ADD(twice, t->slope, MUL_ADD(2.0, t->value, -t->lower_slope)), t->value, t->slope};
    *t = higher;
}

TEAM_FUNCTION Chebyshev chebyshev(Reals x, uint32_t degree) {
    Chebyshev t = {x, reals_all(1), reals_all(0), x, reals_all(1)};
    while (degree-- > 0)
        chebyshev_raise(&t);
    return t;
}

// Entry degree (2 node + 1), modulo 4 times the axis' nodes, is the polynomial of that degree at that node.
TEAM_FUNCTION double *grid_cosines(const FarPass *pass, const FarSpace *space, int axis) {
    return space->cosines + 4 * (size_t)((axis > 0 ? pass->x.nodes : 0) + (axis > 1 ? pass->y.nodes : 0));
}

TEAM_FUNCTION uint32_t grid_length(const FarPass *pass, int axis) {
    return axis == 0 ? pass->x.nodes : axis == 1 ? pass->y.nodes : pass->z.nodes;
}

TEAM_FUNCTION void grid_tabulate(Team team, const FarPass *pass, const FarSpace *space) {
    GPU_ROLLED
    for (int axis = 0; axis < 3; axis++)
        for (uint32_t i = team_rank(team), nodes = grid_length(pass, axis); i < 4 * nodes; i += team_size(team))
            grid_cosines(pass, space, axis)[i] = i == nodes ? 0 : cos_half_turns(i / (2.0 * nodes));
}

// Some of a grid's particles.
typedef struct {
    uint32_t grid, first, end;
    Vector center;
} GridChunk;

TEAM_FUNCTION GridChunk grid_chunk(const FarPass *pass, const FarSpace *space, uint32_t index) {
    uint32_t grid = space->chunk_grids[index];
    GridCell cell = space->grids[grid];
    uint32_t first = cell.first + (index - cell.chunk) * pass->chunk;
    GridChunk chunk = {grid, first, count_min(first + pass->chunk, cell.end),
                       far_pass_center_of(pass, space, cell.first)};
    return chunk;
}

// In a grid, from -1 to 1.
typedef struct {
    Reals x, y, z;
} GridPlaces;

TEAM_FUNCTION GridPlaces grid_places(const FarPass *pass, const FarSpace *space, const GridChunk *chunk, uint32_t i) {
    GridPlaces places = {(points_load(space->particles, POINT_X, i, chunk->end) - chunk->center.x) * pass->x.per_half,
                         (points_load(space->particles, POINT_Y, i, chunk->end) - chunk->center.y) * pass->y.per_half,
                         (points_load(space->particles, POINT_Z, i, chunk->end) - chunk->center.z) * pass->z.per_half};
    return places;
}

// Sums strength times each product of polynomials over each chunk.
TEAM_FUNCTION void grid_gather(Team team, const FarPass *pass, const FarSpace *space, uint32_t chunks) {
    uint32_t blocks = divide_up(pass->z.nodes, MOMENTS_AT_ONCE), tasks = pass->x.nodes * pass->y.nodes * blocks;
    for (uint32_t item = team_rank(team); item < chunks * tasks; item += team_size(team)) {
        uint32_t column = item % tasks / blocks, first = item % blocks * MOMENTS_AT_ONCE;
        const GridChunk chunk = grid_chunk(pass, space, item / tasks);
        Reals sums[MOMENTS_AT_ONCE];
        memset(sums, 0, sizeof sums);
        for (uint32_t i = chunk.first; i < chunk.end; i += REALS) {
            GridPlaces places = grid_places(pass, space, &chunk, i);
            Reals factor = points_load(space->particles, POINT_STRENGTH, i, chunk.end) *
                           chebyshev(places.x, column / pass->y.nodes).value *
                           chebyshev(places.y, column % pass->y.nodes).value;
            Chebyshev t = chebyshev(places.z, first);
            GPU_UNROLLED
            for (uint32_t k = 0; k < MOMENTS_AT_ONCE; k++, chebyshev_raise(&t))
                sums[k] = MUL_ADD(factor, t.value, sums[k]);
        }
        double *moments = space->moments + (size_t)(column * pass->z.nodes + first) * chunks + item / tasks;
        GPU_UNROLLED
        for (uint32_t k = 0; k < MOMENTS_AT_ONCE; k++)
            if (first + k < pass->z.nodes)
                moments[(size_t)k * chunks] = reals_sum(sums[k]);
    }
    team_sync(team);
}

// Adds each grid's chunks into values[0].
TEAM_FUNCTION void grid_add_chunks(Team team, const FarPass *pass, const FarSpace *space, FarCounts counts) {
    uint32_t lanes = counts.chunks / counts.grids > GROUP_CHUNKS_LEAST ? GROUP_LANES : 1;
    for (uint32_t i = team_rank(team) / lanes; i < counts.grids * pass->nodes; i += team_size(team) / lanes) {
        GridCell cell = space->grids[i / pass->nodes];
        const double *moments = space->moments + (size_t)(i % pass->nodes) * counts.chunks + cell.chunk;
        Tiling chunks = {0, 0, divide_up(cell.end - cell.first, pass->chunk), 0, 0};
        double sum = lanes > 1 ? tiles_sum(team, &chunks, moments, 1) : 0;
        for (uint32_t chunk = 0; lanes == 1 && chunk < chunks.count; chunk++)
            sum += moments[chunk];
        if (team.lane % lanes == 0)
            space->values[0][i] = sum;
    }
    team_sync(team);
}

// From values[0] into values[1]: values at the nodes become coefficients or, by the transpose, moments become charges.
TEAM_FUNCTION void grid_transform(Team team, const FarPass *pass, const FarSpace *space, uint32_t grids,
                                  bool to_nodes) {
    uint32_t stride = pass->nodes;
    GPU_ROLLED
    for (int axis = 0; axis < 3; axis++) {
        const uint32_t length = grid_length(pass, axis);
        const double *cosines = grid_cosines(pass, space, axis),
                     *from = axis == 1 ? space->values[1] : space->values[0];
        double *to = axis == 1 ? space->values[0] : space->values[1], per_length = 1.0 / length;
        stride /= length;
        for (uint32_t i = team_rank(team); i < grids * pass->nodes; i += team_size(team)) {
            uint32_t own = i / stride % length, entry = to_nodes ? 0 : own;
            double sum = 0;
            for (uint32_t other = 0; other < length; other++) {
                double weight = (to_nodes ? other : own) > 0 ? 2 : 1;
                sum = MUL_ADD(weight * cosines[entry], from[i + (other - own) * stride], sum);
                entry += 2 * own + to_nodes;
                entry -= entry >= 4 * length ? 4 * length : 0;
            }
            to[i] = sum * per_length;
        }
        team_sync(team);
    }
}

TEAM_FUNCTION uint32_t grid_node(const FarPass *pass, uint32_t x, uint32_t y, uint32_t z, uint32_t mirror) {
    x = mirror & 1 ? pass->x.nodes - 1 - x : x;
    y = mirror & 2 ? pass->y.nodes - 1 - y : y;
    return (x * pass->y.nodes + y) * pass->z.nodes + z;
}

// Makes points of the nodes, with the charges in values[1].
TEAM_FUNCTION void grid_place_nodes(Team team, const FarPass *pass, const FarSpace *space, uint32_t grids) {
    for (uint32_t i = team_rank(team); i < grids * pass->nodes; i += team_size(team)) {
        uint32_t node = i % pass->nodes, column = node / pass->z.nodes;
        uint32_t x = column / pass->y.nodes, y = column % pass->y.nodes, z = node % pass->z.nodes;
        Vector offset = vector(pass->x.half * grid_cosines(pass, space, 0)[2 * x + 1],
                               pass->y.half * grid_cosines(pass, space, 1)[2 * y + 1],
                               pass->z.half * grid_cosines(pass, space, 2)[2 * z + 1]);
        Vector center = far_pass_center_of(pass, space, space->grids[i / pass->nodes].first);
        points_set(space->nodes, i, body_make(vector_add(center, offset), space->values[1][i]));
        for (uint32_t mirror = 1; mirror < MIRRORS; mirror++)
            points_column(space->nodes, POINT_STRENGTH + mirror)[i] =
                space->values[1][i - node + grid_node(pass, x, y, z, mirror)];
    }
    team_sync(team);
}

// Gives the nodes charges that act from afar as their grid's particles do. Ends with a barrier.
TEAM_FUNCTION void grids_charge(Team team, const FarPass *pass, const FarSpace *space, FarCounts counts) {
    grid_tabulate(team, pass, space);
    grid_gather(team, pass, space, counts.chunks);
    grid_add_chunks(team, pass, space, counts);
    grid_transform(team, pass, space, counts.grids, true);
    grid_place_nodes(team, pass, space, counts.grids);
}

// A potential and its slopes.
typedef struct {
    Reals x, y, z, value;
} FarSum;

// What one column of coefficients, along z, adds.
TEAM_FUNCTION void grid_add_column(FarSum *sum, const FarPass *pass, const double *coefficients, Chebyshev x,
                                   Chebyshev y, Reals height) {
    Reals value = reals_all(0), slope = reals_all(0);
    Chebyshev z = chebyshev(height, 0);
    for (uint32_t k = 0; k < pass->z.nodes; k++, chebyshev_raise(&z)) {
        value = MUL_ADD(coefficients[k], z.value, value);
        slope = MUL_ADD(coefficients[k], z.slope, slope);
    }
    sum->x = MUL_ADD(x.slope * y.value, value, sum->x);
    sum->y = MUL_ADD(x.value * y.slope, value, sum->y);
    sum->z = MUL_ADD(x.value * y.value, slope, sum->z);
    sum->value = MUL_ADD(x.value * y.value, value, sum->value);
}

// With `by_group`, this lane's share.
TEAM_FUNCTION FarSum grid_evaluate(const FarPass *pass, const double *coefficients, GridPlaces places, bool by_group,
                                   uint32_t lane) {
    FarSum sum = {reals_all(0), reals_all(0), reals_all(0), reals_all(0)};
    for (uint32_t column = lane; by_group && column < pass->x.nodes * pass->y.nodes; column += GROUP_LANES)
        grid_add_column(&sum, pass, coefficients + (size_t)column * pass->z.nodes,
                        chebyshev(places.x, column / pass->y.nodes), chebyshev(places.y, column % pass->y.nodes),
                        places.z);
    Chebyshev x = chebyshev(places.x, 0);
    for (uint32_t i = 0; !by_group && i < pass->x.nodes; i++, chebyshev_raise(&x)) {
        Chebyshev y = chebyshev(places.y, 0);
        for (uint32_t j = 0; j < pass->y.nodes; j++, coefficients += pass->z.nodes, chebyshev_raise(&y))
            grid_add_column(&sum, pass, coefficients, x, y, places.z);
    }
    return sum;
}

// From the nodes' potentials in values[0] to their particles' fields.
TEAM_FUNCTION void grids_interpolate(Team team, const Model *model, const System *system, const FarPass *pass,
                                     const FarSpace *space, FarCounts counts) {
    grid_transform(team, pass, space, counts.grids, false);
    bool by_group = GROUP_LANES > 1 && pass->nodes > GROUP_NODES_LEAST && space->count <= GROUP_PARTICLES_MOST;
    uint32_t lanes = by_group ? GROUP_LANES : 1, each = pass->chunk / REALS;
    double gap = plates_gap(&model->plates);
    for (uint32_t item = team_rank(team) / lanes; item < counts.chunks * each; item += team_size(team) / lanes) {
        const GridChunk chunk = grid_chunk(pass, space, item / each);
        uint32_t first = chunk.first + item % each * REALS;
        if (first >= chunk.end)
            continue;
        FarSum sum = grid_evaluate(pass, space->values[1] + (size_t)chunk.grid * pass->nodes,
                                   grid_places(pass, space, &chunk, first), by_group, team.lane);
        for (uint32_t k = 0; k < REALS && first + k < chunk.end; k++) {
            Field field = {-REAL(sum.x, k) * pass->x.per_half * gap, -REAL(sum.y, k) * pass->y.per_half * gap,
                           -REAL(sum.z, k) * pass->z.per_half, REAL(sum.value, k)};
            field = by_group ? field_group_sum(field) : field;
            if (team.lane % lanes == 0)
                far_hand_over(model, system, space->slots[0][first + k], field);
        }
    }
}
