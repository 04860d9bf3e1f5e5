// Adds the field of the far images between two plates to the solver's.
//
// That field is smooth on the scale of the gap. So the particles' charges are gathered onto Chebyshev nodes in their
// bounding box, the nodes act on each other, and the potential is interpolated back. Particles that are far fewer than
// the nodes, or spread over many gaps, act on each other pair by pair.
#pragma once

#include "kernels/step/exact.h"
#include "kernels/step/tiles.h"

enum { NODES_LEAST = 32, NODES_MAX = 16384, NODES_PER_AXIS_MAX = 64, MOMENTS_AT_ONCE = 8, MIRRORS = 4 };
// A grid may have this many more nodes than particles, or twice as many if that is less.
enum { NODES_SPARE = 1024 };
enum { INTERPOLATED_BY_GROUPS_MOST = 8192 };

// Terms of a row that one thread sums in a launch, which is some 50 ms.
enum { FAR_TERMS_PER_LAUNCH = (1 << 20) / GROUP_LANES };

typedef struct {
    Vector center, half, per_half; // an axis on which all particles agree has one node, and a half width of 1
    uint32_t x, y, z;              // nodes along each axis; a node's or a coefficient's index runs fastest in z
} Grid;

typedef struct {
    Body body;
    double charges[MIRRORS]; // its own, and those of its mirrors along the plates
} Node;

// In System.outcomes, which has 336 bytes for each particle, and so 168 or more for each node.
typedef struct {
    uint64_t *bounds; // ordered_bits of the greatest x, y, z and of the greatest -x, -y, -z
    double *values[2];
    Node *nodes;
    double *chunk_moments; // where the nodes will be
} GridSpace;

TEAM_FUNCTION uint32_t lowest_bit(uint64_t bits) {
#ifdef __CUDA_ARCH__
    return __ffsll((long long)bits) - 1;
#else
    return (uint32_t)__builtin_ctzll(bits);
#endif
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

// Interpolation converges by the size of the ellipse about the axis' interval that reaches the nearest far image.
TEAM_FUNCTION uint32_t grid_fit_axis(const Plates *plates, const uint64_t *bounds, int axis, Grid *grid) {
    double greatest = ordered_value(bounds[axis]), least = -ordered_value(bounds[3 + axis]);
    double gap = plates->high - plates->low, half = fmax((greatest - least) / 2, gap / 64), reach = gap / half;
    bool is_flat = greatest == least && axis != plates->axis;
    grid->center = vector_with(grid->center, axis, (greatest + least) / 2);
    grid->half = vector_with(grid->half, axis, is_flat ? 1 : half);
    grid->per_half = vector_with(grid->per_half, axis, is_flat ? 1 : 1 / half);
    double rate = axis == plates->axis ? acosh(1 + reach) : asinh(reach);
    return is_flat ? 1 : 1 + (uint32_t)fmin(ceil(-log(3 * plates->accuracy) / rate), (double)NODES_PER_AXIS_MAX);
}

TEAM_FUNCTION Grid grid_fit(Team team, const Model *model, const System *system, uint32_t count, uint64_t *bounds) {
    if (team_leads(team))
        memset(bounds, 0, 6 * sizeof *bounds);
    team_sync(team);
    double greatest[6] = {-INFINITY, -INFINITY, -INFINITY, -INFINITY, -INFINITY, -INFINITY};
    for (uint32_t i = team_rank(team); i < count; i += team_size(team)) {
        Vector position = body_position(system->bodies[body_index(model, i)]);
        GPU_UNROLLED
        for (int side = 0; side < 6; side++)
            greatest[side] = fmax(greatest[side], vector_get(position, side % 3) * (side < 3 ? 1 : -1));
    }
    GPU_UNROLLED
    for (int side = 0; side < 6; side++) {
        double most = group_max(greatest[side]);
        if (team.lane == 0 && team_rank(team) < count)
            shared_max(&bounds[side], ordered_bits(most));
    }
    team_sync(team);
    Grid grid = {vector(0, 0, 0), vector(0, 0, 0), vector(0, 0, 0), 0, 0, 0};
    grid.x = grid_fit_axis(&model->plates, bounds, 0, &grid);
    grid.y = grid_fit_axis(&model->plates, bounds, 1, &grid);
    grid.z = grid_fit_axis(&model->plates, bounds, 2, &grid);
    return grid;
}

// In the box, from -1 to 1.
TEAM_FUNCTION Vector grid_place(const Grid *grid, Body body) {
    Vector offset = vector_subtract(body_position(body), grid->center);
    return vector(offset.x * grid->per_half.x, offset.y * grid->per_half.y, offset.z * grid->per_half.z);
}

// A Chebyshev polynomial and its slope at x, with those of the degree below.
typedef struct {
    double x, value, slope, lower_value, lower_slope;
} Chebyshev;

TEAM_FUNCTION void chebyshev_raise(Chebyshev *t) {
    double twice = 2 * t->x;
    Chebyshev higher = {t->x, MUL_ADD(twice, t->value, -t->lower_value),
                        MUL_ADD(twice, t->slope, MUL_ADD(2.0, t->value, -t->lower_slope)), t->value, t->slope};
    *t = higher;
}

TEAM_FUNCTION Chebyshev chebyshev(double x, uint32_t degree) {
    Chebyshev t = {x, 1, 0, x, 1};
    while (degree-- > 0)
        chebyshev_raise(&t);
    return t;
}

// The polynomial of a degree at one of `nodes` nodes.
TEAM_FUNCTION double chebyshev_at_node(uint32_t degree, uint32_t node, uint32_t nodes) {
    return nodes == 1 && degree == 1 ? 0 : cos_half_turns(degree * (node + 0.5) / nodes);
}

// Sums strength times each product of polynomials into values[0]: over chunks of particles, and then over the chunks.
TEAM_FUNCTION void grid_gather(Team team, const Model *model, const System *system, uint32_t count, const Grid *grid,
                               const GridSpace *space) {
    uint32_t nodes = grid->x * grid->y * grid->z, blocks = divide_up(grid->z, MOMENTS_AT_ONCE);
    // With nodes / 32 the moments take under 256 bytes a particle, which GridSpace has room for.
    uint32_t width = 8 + nodes / 32 + count / 2048, chunks = divide_up(count, width);
    uint32_t tasks = grid->x * grid->y * blocks;
    for (uint32_t item = team_rank(team); item < chunks * tasks; item += team_size(team)) {
        uint32_t chunk = item / tasks, column = item % tasks / blocks, first = item % blocks * MOMENTS_AT_ONCE;
        double sums[MOMENTS_AT_ONCE] = {0};
        for (uint32_t i = chunk * width; i < count_min((chunk + 1) * width, count); i++) {
            Body body = system->bodies[body_index(model, i)];
            Vector place = grid_place(grid, body);
            double factor =
                body.strength * chebyshev(place.x, column / grid->y).value * chebyshev(place.y, column % grid->y).value;
            Chebyshev t = chebyshev(place.z, first);
            GPU_UNROLLED
            for (uint32_t k = 0; k < MOMENTS_AT_ONCE; k++, chebyshev_raise(&t))
                sums[k] = MUL_ADD(factor, t.value, sums[k]);
        }
        GPU_UNROLLED
        for (uint32_t k = 0; k < MOMENTS_AT_ONCE; k++)
            if (first + k < grid->z)
                space->chunk_moments[(size_t)(column * grid->z + first + k) * chunks + chunk] = sums[k];
    }
    team_sync(team);
    Tiling all_chunks = {count, width, chunks, 0, 0};
    for (uint32_t moment = team.group; moment < nodes; moment += team.groups) {
        double sum = tiles_sum(team, &all_chunks, space->chunk_moments + (size_t)moment * chunks, 1);
        if (team.lane == 0)
            space->values[0][moment] = sum;
    }
    team_sync(team);
}

// From values[0] into values[1]: values at the nodes become coefficients or, by the transpose, moments become charges.
TEAM_FUNCTION void grid_transform(Team team, const Grid *grid, const GridSpace *space, bool to_nodes) {
    for (int axis = 0; axis < 3; axis++) {
        uint32_t length = axis == 0 ? grid->x : axis == 1 ? grid->y : grid->z;
        uint32_t stride = axis == 0 ? grid->y * grid->z : axis == 1 ? grid->z : 1;
        const double *from = space->values[axis % 2];
        for (uint32_t i = team.group; i < grid->x * grid->y * grid->z; i += team.groups) {
            uint32_t own = i / stride % length;
            double sum = 0;
            for (uint32_t other = team.lane; other < length; other += GROUP_LANES) {
                uint32_t degree = to_nodes ? other : own, node = to_nodes ? own : other;
                sum += (degree ? 2 : 1) * chebyshev_at_node(degree, node, length) * from[i + (other - own) * stride];
            }
            sum = group_sum(sum);
            if (team.lane == 0)
                space->values[1 - axis % 2][i] = sum / length;
        }
        team_sync(team);
    }
}

// What one column of coefficients, along z, adds to the potential and its slopes.
TEAM_FUNCTION void grid_add_column(Field *sum, const Grid *grid, const double *coefficients, Chebyshev x, Chebyshev y,
                                   double height) {
    double value = 0, slope = 0;
    Chebyshev z = chebyshev(height, 0);
    for (uint32_t k = 0; k < grid->z; k++, chebyshev_raise(&z)) {
        value = MUL_ADD(coefficients[k], z.value, value);
        slope = MUL_ADD(coefficients[k], z.slope, slope);
    }
    sum->x = MUL_ADD(x.slope * y.value, value, sum->x);
    sum->y = MUL_ADD(x.value * y.slope, value, sum->y);
    sum->z = MUL_ADD(x.value * y.value, slope, sum->z);
    sum->potential = MUL_ADD(x.value * y.value, value, sum->potential);
}

// By one thread or, where the particles are too few to keep the threads busy, by the lanes of a group.
TEAM_FUNCTION Field grid_interpolate(const Grid *grid, const double *coefficients, Body body, bool by_group,
                                     uint32_t lane) {
    Vector place = grid_place(grid, body);
    Field sum = {0, 0, 0, 0};
    if (by_group) {
        for (uint32_t column = lane; column < grid->x * grid->y; column += GROUP_LANES)
            grid_add_column(&sum, grid, coefficients + column * grid->z, chebyshev(place.x, column / grid->y),
                            chebyshev(place.y, column % grid->y), place.z);
        sum = field_group_sum(sum);
    } else {
        Chebyshev x = chebyshev(place.x, 0);
        for (uint32_t i = 0; i < grid->x; i++, chebyshev_raise(&x)) {
            Chebyshev y = chebyshev(place.y, 0);
            for (uint32_t j = 0; j < grid->y; j++, coefficients += grid->z, chebyshev_raise(&y))
                grid_add_column(&sum, grid, coefficients, x, y, place.z);
        }
    }
    Field field = {-sum.x * grid->per_half.x, -sum.y * grid->per_half.y, -sum.z * grid->per_half.z, sum.potential};
    return field;
}

// By a group, from all the particles. Screened ones are quick, so a lane takes those of a round first, and the rest
// when the other lanes take theirs.
TEAM_FUNCTION Field far_field(uint32_t lane, const Model *model, Body target, const Body *bodies, uint32_t count) {
    const Plates *plates = &model->plates;
    Field field = {0, 0, 0, 0};
    for (uint32_t first = lane; first < count; first += 64 * GROUP_LANES) {
        uint32_t round = count_min(divide_up(count - first, GROUP_LANES), 64);
        uint64_t left = UINT64_MAX >> (64 - round);
        for (uint32_t k = 0; k < round; k++) {
            Body source = bodies[body_index(model, first + k * GROUP_LANES)];
            PlatePair pair = plates_pair(plates, target, source, model->forces.softening);
            if (plates_screen(plates, &pair)) {
                plates_add_far(plates, &field, &pair, far_images_screened(&pair));
                left ^= UINT64_C(1) << k;
            }
        }
        for (; left != 0; left &= left - 1) {
            Body source = bodies[body_index(model, first + lowest_bit(left) * GROUP_LANES)];
            PlatePair pair = plates_pair(plates, target, source, model->forces.softening);
            plates_add_far(plates, &field, &pair, far_images_summed(plates, &pair));
        }
    }
    return field_group_sum(field);
}

// The node that mirrors one in the first axis along the plates if `mirror` has bit 0, and in the second if it has
// bit 1.
TEAM_FUNCTION uint32_t grid_mirror(const Grid *grid, int normal, uint32_t node, uint32_t mirror) {
    uint32_t x = node / grid->z / grid->y, y = node / grid->z % grid->y, z = node % grid->z;
    x = normal != 0 && mirror & 1 ? grid->x - 1 - x : x;
    y = normal != 1 && mirror & (normal == 0 ? 1 : 2) ? grid->y - 1 - y : y;
    z = normal != 2 && mirror & 2 ? grid->z - 1 - z : z;
    return (x * grid->y + y) * grid->z + z;
}

// From the nodes' charges in values[1] to their potentials in values[0]. Two nodes act on each other as their mirrors
// do, so the targets are a quarter of the nodes.
TEAM_FUNCTION void grid_act(Team team, const Model *model, const Grid *grid, const GridSpace *space) {
    const Plates *plates = &model->plates;
    uint32_t nodes = grid->x * grid->y * grid->z;
    for (uint32_t i = team_rank(team); i < nodes; i += team_size(team)) {
        Vector offset = vector(grid->half.x * chebyshev_at_node(1, i / grid->z / grid->y, grid->x),
                               grid->half.y * chebyshev_at_node(1, i / grid->z % grid->y, grid->y),
                               grid->half.z * chebyshev_at_node(1, i % grid->z, grid->z));
        space->nodes[i].body = body_make(vector_add(grid->center, offset), 1);
        for (uint32_t mirror = 0; mirror < MIRRORS; mirror++)
            space->nodes[i].charges[mirror] = space->values[1][grid_mirror(grid, plates->axis, i, mirror)];
    }
    team_sync(team);
    uint32_t x = plates->axis == 0 ? grid->x : divide_up(grid->x, 2);
    uint32_t y = plates->axis == 1 ? grid->y : divide_up(grid->y, 2);
    uint32_t z = plates->axis == 2 ? grid->z : divide_up(grid->z, 2);
    for (uint32_t i = team.group; i < x * y * z; i += team.groups) {
        uint32_t target = (i / z / y * grid->y + i / z % y) * grid->z + i % z;
        double sums[MIRRORS] = {0};
        for (uint32_t source = team.lane; source < nodes; source += GROUP_LANES) {
            Node node = space->nodes[source];
            PlatePair pair = plates_pair(plates, space->nodes[target].body, node.body, model->forces.softening);
            double potential = pair.per_gap * far_images_summed(plates, &pair).potential;
            GPU_UNROLLED
            for (uint32_t mirror = 0; mirror < MIRRORS; mirror++)
                sums[mirror] = MUL_ADD(node.charges[mirror], potential, sums[mirror]);
        }
        GPU_UNROLLED
        for (uint32_t mirror = 0; mirror < MIRRORS; mirror++) {
            double sum = group_sum(sums[mirror]);
            if (team.lane == 0)
                space->values[0][grid_mirror(grid, plates->axis, target, mirror)] = sum;
        }
    }
    team_sync(team);
}

TEAM_FUNCTION void far_images_by_grid(Team team, const Model *model, const System *system, uint32_t count,
                                      const Grid *grid, uint64_t *bounds) {
    uint32_t nodes = grid->x * grid->y * grid->z;
    double *values = (double *)(bounds + 6), *rest = values + 2 * (size_t)nodes;
    const GridSpace space = {bounds, {values, values + nodes}, (Node *)rest, rest};
    grid_gather(team, model, system, count, grid, &space);
    grid_transform(team, grid, &space, true);
    grid_act(team, model, grid, &space);
    grid_transform(team, grid, &space, false);
    bool by_group = GROUP_LANES > 1 && count <= INTERPOLATED_BY_GROUPS_MOST;
    for (uint32_t i = by_group ? team.group : team_rank(team); i < count;
         i += by_group ? team.groups : team_size(team)) {
        size_t index = body_index(model, i);
        Field far = grid_interpolate(grid, space.values[1], system->bodies[index], by_group, team.lane);
        if (!by_group || team.lane == 0)
            system->fields[index] = field_sum(system->fields[index], far);
    }
}

// The first `done` particles have theirs already. Gives how many have now, which is less than `count` if the launch
// has run long. Ends with a barrier.
TEAM_RARE_FUNCTION uint32_t far_images_add(Team team, const Model *model, const System *system, uint32_t count,
                                           uint32_t done) {
    if (done == 0 && count > NODES_LEAST) {
        uint64_t *bounds = (uint64_t *)system->outcomes;
        Grid grid = grid_fit(team, model, system, count, bounds);
        if (grid.x <= NODES_PER_AXIS_MAX && grid.y <= NODES_PER_AXIS_MAX && grid.z <= NODES_PER_AXIS_MAX &&
            grid.x * grid.y * grid.z < count_min(count + count_min(count, NODES_SPARE), NODES_MAX)) {
            far_images_by_grid(team, model, system, count, &grid, bounds);
            done = count;
        }
    }
    uint64_t each = 1 + (uint64_t)FAR_TERMS_PER_LAUNCH * GROUP_LANES / ((uint64_t)count * model->plates.terms + 1);
    uint32_t end = done + each * team.groups < count ? done + (uint32_t)each * team.groups : count;
    for (uint32_t i = done + team.group; i < end; i += team.groups) {
        size_t index = body_index(model, i);
        Field far = far_field(team.lane, model, system->bodies[index], system->bodies, count);
        if (team.lane == 0)
            system->fields[index] = field_sum(system->fields[index], far);
    }
    team_sync(team);
    return end;
}
