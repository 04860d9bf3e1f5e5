// The far images' work space, and their view of the particles.
//
// A point is a Body whose x and y run along the plates, and whose z is its height above the lower one, in gaps.
// Fields have the same axes, and are in units of the gap.
#pragma once

#include "kernels/physics/reals.h"
#include "kernels/step/tiles.h"

// Reflections of a grid in x (bit 0) and in y (bit 1).
constexpr int MIRRORS = 4;

// Only more particles than this are worth a grid, which then has fewer than NODES_PER_PARTICLE nodes for each.
constexpr int GRID_PARTICLES_LEAST = 32;
constexpr int NODES_PER_PARTICLE = 2;
constexpr int NODES_PER_AXIS_MAX = 64;

// A grid's particles are gathered in chunks of at least this many, and of at least one for NODES_PER_CHUNKED nodes.
constexpr int CHUNK_LEAST = 8;
constexpr int NODES_PER_CHUNKED = 16;

// Points by column. Nodes have a column of strengths for each mirror.
typedef struct {
    double *x;
    size_t apart;
} Points;

enum { POINT_X, POINT_Y, POINT_Z, POINT_STRENGTH };

// A cell that has a grid.
typedef struct {
    uint32_t first, end; // its particles
    uint32_t chunk;      // its first
} GridCell;

constexpr uint32_t NO_GRID = UINT32_MAX;

typedef struct {
    uint32_t grids, chunks, runs; // listed for the pass
    uint32_t taken;               // of its sums
} FarCounts;

typedef struct {
    uint32_t count;
    Points particles;
    uint64_t *bounds; // ordered_bits of the greatest x, y, z and of the greatest -x, -y, -z
    FarCounts *counts;
    double *cosines;
    double *values[2]; // one for each node of each grid
    Points nodes;
    double *moments; // of each chunk, where the nodes will be
    uint64_t *keys[2];
    uint32_t *slots[2];    // the first has each particle's; the others are the sort's
    uint32_t *grid_of;     // at the first particle of each cell
    uint32_t *runs;        // the first of each few particles that are summed for one by one
    uint32_t *chunk_grids; // the grid of each chunk
    GridCell *grids;
    bool *finished; // for each particle: whether it has met all the others
} FarSpace;

constexpr int FAR_BYTES_PER_PARTICLE = 320;
static_assert(FAR_BYTES_PER_PARTICLE <= 3 * sizeof(Outcome), "the outcomes of a particle's three bodies hold it");

// Up to GRID_PARTICLES_LEAST, only `particles` has room.
TEAM_FUNCTION FarSpace far_space(const System *system, uint32_t count) {
    size_t nodes = (size_t)NODES_PER_PARTICLE * count;
    FarSpace space;
    space.count = count;
    space.particles.x = (double *)system->outcomes;
    space.particles.apart = count;
    space.bounds = (uint64_t *)(space.particles.x + 4 * (size_t)count);
    space.counts = (FarCounts *)(space.bounds + 6);
    space.cosines = (double *)(space.counts + 1);
    space.values[0] = space.cosines + 4 * (size_t)count_min((uint32_t)nodes + 2, 3 * NODES_PER_AXIS_MAX);
    space.values[1] = space.values[0] + nodes;
    space.moments = space.nodes.x = space.values[1] + nodes;
    space.nodes.apart = nodes;
    space.keys[0] = (uint64_t *)(space.moments + (size_t)NODES_PER_CHUNKED * count + nodes);
    space.keys[1] = space.keys[0] + count;
    space.slots[0] = (uint32_t *)(space.keys[1] + count);
    space.slots[1] = space.slots[0] + count;
    space.grid_of = space.slots[1] + count;
    space.runs = space.grid_of + count;
    space.chunk_grids = space.runs + count;
    space.grids = (GridCell *)(space.chunk_grids + count / CHUNK_LEAST + count / GRID_PARTICLES_LEAST);
    space.finished = (bool *)(space.grids + count / GRID_PARTICLES_LEAST);
    return space;
}

TEAM_FUNCTION Points points_from(Points points, size_t first) {
    points.x += first;
    return points;
}

TEAM_FUNCTION double *points_column(Points points, uint32_t column) {
    return points.x + column * points.apart;
}

TEAM_FUNCTION Body points_get(Points points, size_t i) {
    Body point = {points.x[i], points_column(points, POINT_Y)[i], points_column(points, POINT_Z)[i],
                  points_column(points, POINT_STRENGTH)[i]};
    return point;
}

TEAM_FUNCTION void points_set(Points points, size_t i, Body point) {
    points.x[i] = point.x;
    points_column(points, POINT_Y)[i] = point.y;
    points_column(points, POINT_Z)[i] = point.z;
    points_column(points, POINT_STRENGTH)[i] = point.strength;
}

// From point i on. Past `count` a coordinate is repeated, and a strength is 0.
TEAM_FUNCTION Reals points_load(Points points, uint32_t column, uint32_t i, uint32_t count) {
    const double *from = points_column(points, column) + i;
    return reals_load(from, count - i, column < POINT_STRENGTH ? *from : 0);
}

TEAM_FUNCTION double plates_gap(const Plates *plates) {
    return plates->high - plates->low;
}

TEAM_FUNCTION Body far_point(const Model *model, const System *system, uint32_t slot) {
    const Plates *plates = &model->plates;
    Body body = system->bodies[body_index(model, slot)];
    Vector at = body_position(body);
    Body point = {vector_get(at, (plates->axis + 1) % 3), vector_get(at, (plates->axis + 2) % 3),
                  (vector_get(at, plates->axis) - plates->low) / plates_gap(plates), body.strength};
    return point;
}

// Adds to the solver's field.
TEAM_FUNCTION void far_hand_over(const Model *model, const System *system, uint32_t slot, Field far) {
    int axis = model->plates.axis;
    double per_gap = 1 / plates_gap(&model->plates);
    Vector push = vector_scale(vector(far.x, far.y, far.z), per_gap * per_gap);
    Field turned = {vector_get(push, 2 - axis), vector_get(push, (3 - axis) % 3), vector_get(push, (4 - axis) % 3),
                    far.potential * per_gap};
    Field *field = &system->fields[body_index(model, slot)];
    *field = field_sum(*field, turned);
}

// Bits that compare as the numbers do, and are never 0.
TEAM_FUNCTION uint64_t ordered_bits(double value) {
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits >> 63 ? ~bits : bits | UINT64_C(1) << 63;
}

TEAM_FUNCTION double ordered_value(uint64_t ordered) {
    uint64_t bits = ordered >> 63 ? ordered & ~(UINT64_C(1) << 63) : ~ordered;
    double value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

TEAM_FUNCTION double far_greatest(const FarSpace *space, int axis) {
    return ordered_value(space->bounds[axis]);
}

TEAM_FUNCTION double far_least(const FarSpace *space, int axis) {
    return -ordered_value(space->bounds[3 + axis]);
}

// Takes in the particles, in the order of their slots. Ends with a barrier.
TEAM_FUNCTION void far_stage(Team team, const Model *model, const System *system, const FarSpace *space) {
    bool is_bounded = space->count > GRID_PARTICLES_LEAST;
    if (is_bounded && team_leads(team))
        memset(space->bounds, 0, 6 * sizeof *space->bounds);
    double greatest[6] = {-INFINITY, -INFINITY, -INFINITY, -INFINITY, -INFINITY, -INFINITY};
    for (uint32_t i = team_rank(team); i < space->count; i += team_size(team)) {
        Body point = far_point(model, system, i);
        points_set(space->particles, i, point);
        GPU_UNROLLED
        for (int side = 0; side < 6; side++)
            greatest[side] = greater(greatest[side], vector_get(body_position(point), side % 3) * (side < 3 ? 1 : -1));
        if (is_bounded) {
            space->slots[0][i] = i;
            space->finished[i] = false;
        }
    }
    team_sync(team);
    if (!is_bounded)
        return;
    GPU_UNROLLED
    for (int side = 0; side < 6; side++) {
        double most = group_max(greatest[side]);
        if (team.lane == 0 && team_rank(team) < space->count)
            shared_max(&space->bounds[side], ordered_bits(most));
    }
    team_sync(team);
}
