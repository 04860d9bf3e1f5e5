// From particles to the Chebyshev nodes of their cells' grids, and back.
#pragma once

#include "kernels/step/far/pass.h"

// Degrees whose sums or values a thread keeps in its registers.
constexpr int DEGREES_Y = 3;
constexpr int DEGREES_Z = 7;

// With more chunks than this in the average grid, a group adds them, and not a thread.
constexpr int GROUP_CHUNKS_LEAST = 16;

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
    GPU_ROLLED
    while (degree-- > 0)
        chebyshev_raise(&t);
    return t;
}

TEAM_FUNCTION uint32_t grid_node(const FarPass *pass, uint32_t x, uint32_t y, uint32_t z, uint32_t mirror) {
    x = mirror & 1 ? pass->x.nodes - 1 - x : x;
    y = mirror & 2 ? pass->y.nodes - 1 - y : y;
    return (x * pass->y.nodes + y) * pass->z.nodes + z;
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
    uint32_t grid = lattice_is_whole(&pass->lattice) ? 0 : space->chunk_grids[index];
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
    const uint32_t blocks_y = divide_up(pass->y.nodes, DEGREES_Y), blocks_z = divide_up(pass->z.nodes, DEGREES_Z);
    const uint32_t tasks = pass->x.nodes * blocks_y * blocks_z;
    for (uint32_t item = team_rank(team); item < chunks * tasks; item += team_size(team)) {
        const uint32_t x = item % tasks / blocks_z / blocks_y, y = item / blocks_z % blocks_y * DEGREES_Y;
        const uint32_t z = item % blocks_z * DEGREES_Z;
        const GridChunk chunk = grid_chunk(pass, space, item / tasks);
        Reals sums[DEGREES_Y][DEGREES_Z] = {};
        for (uint32_t i = chunk.first; i < chunk.end; i += REALS) {
            GridPlaces places = grid_places(pass, space, &chunk, i);
            Reals factor = points_load(space->particles, POINT_STRENGTH, i, chunk.end) * chebyshev(places.x, x).value;
            Chebyshev in_y = chebyshev(places.y, y), in_z = chebyshev(places.z, z);
            Reals factors[DEGREES_Y];
            UNROLLED for (uint32_t j = 0; j < DEGREES_Y; j++, chebyshev_raise(&in_y)) {
                factors[j] = factor * in_y.value;
            }
            UNROLLED for (uint32_t k = 0; k < DEGREES_Z; k++, chebyshev_raise(&in_z)) {
                UNROLLED for (uint32_t j = 0; j < DEGREES_Y; j++) {
                    sums[j][k] = MUL_ADD(factors[j], in_z.value, sums[j][k]);
                }
            }
        }
        UNROLLED for (uint32_t j = 0; j < DEGREES_Y; j++) {
            double *moments = space->moments + (size_t)grid_node(pass, x, y + j, z, 0) * chunks + item / tasks;
            UNROLLED for (uint32_t k = 0; k < DEGREES_Z; k++) {
                if (y + j < pass->y.nodes && z + k < pass->z.nodes)
                    moments[(size_t)k * chunks] = reals_sum(sums[j][k]);
            }
        }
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

// A potential, and its slopes or its field.
typedef struct {
    Reals x, y, z, value;
} FarSum;

TEAM_FUNCTION FarSum far_sum_zero(void) {
    FarSum sum = {reals_all(0), reals_all(0), reals_all(0), reals_all(0)};
    return sum;
}

TEAM_FUNCTION FarSum grid_evaluate(const FarPass *pass, const double *coefficients, GridPlaces places) {
    FarSum sum = far_sum_zero();
    Chebyshev in_z = chebyshev(places.z, 0);
    for (uint32_t z = 0; z < pass->z.nodes; z += DEGREES_Z) {
        Reals values[DEGREES_Z], slopes[DEGREES_Z];
        UNROLLED for (uint32_t k = 0; k < DEGREES_Z; k++, chebyshev_raise(&in_z)) {
            values[k] = in_z.value;
            slopes[k] = in_z.slope;
        }
        Chebyshev in_x = chebyshev(places.x, 0);
        for (uint32_t x = 0; x < pass->x.nodes; x++, chebyshev_raise(&in_x)) {
            const double *column = coefficients + grid_node(pass, x, 0, z, 0);
            FarSum plane = far_sum_zero();
            Chebyshev in_y = chebyshev(places.y, 0);
            GPU_ROLLED
            for (uint32_t y = 0; y < pass->y.nodes; y++, column += pass->z.nodes, chebyshev_raise(&in_y)) {
                Reals value = reals_all(0), slope = reals_all(0);
                UNROLLED for (uint32_t k = 0; k < DEGREES_Z; k++) {
                    double coefficient = z + k < pass->z.nodes ? column[k] : 0;
                    value = MUL_ADD(coefficient, values[k], value);
                    slope = MUL_ADD(coefficient, slopes[k], slope);
                }
                plane.y = MUL_ADD(in_y.slope, value, plane.y);
                plane.z = MUL_ADD(in_y.value, slope, plane.z);
                plane.value = MUL_ADD(in_y.value, value, plane.value);
            }
            sum.x = MUL_ADD(in_x.slope, plane.value, sum.x);
            sum.y = MUL_ADD(in_x.value, plane.y, sum.y);
            sum.z = MUL_ADD(in_x.value, plane.z, sum.z);
            sum.value = MUL_ADD(in_x.value, plane.value, sum.value);
        }
    }
    return sum;
}

// From the nodes' potentials in values[0] to their particles' fields.
TEAM_FUNCTION void grids_interpolate(Team team, const Model *model, const System *system, const FarPass *pass,
                                     const FarSpace *space, FarCounts counts) {
    grid_transform(team, pass, space, counts.grids, false);
    const uint32_t each = pass->chunk / REALS;
    const double gap = plates_gap(&model->plates);
    for (uint32_t item = team_rank(team); item < counts.chunks * each; item += team_size(team)) {
        const GridChunk chunk = grid_chunk(pass, space, item / each);
        uint32_t first = chunk.first + item % each * REALS;
        if (first >= chunk.end)
            continue;
        FarSum sum = grid_evaluate(pass, space->values[1] + (size_t)chunk.grid * pass->nodes,
                                   grid_places(pass, space, &chunk, first));
        for (uint32_t k = 0; k < REALS && first + k < chunk.end; k++) {
            Field field = {-REAL(sum.x, k) * pass->x.per_half * gap, -REAL(sum.y, k) * pass->y.per_half * gap,
                           -REAL(sum.z, k) * pass->z.per_half, REAL(sum.value, k)};
            far_hand_over(model, system, space->slots[0][first + k], field);
        }
    }
}
