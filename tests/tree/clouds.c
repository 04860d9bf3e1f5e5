#include "tests/tree/clouds.h"

#include "kernels/cpu/device.h"

#include <stdlib.h>
#include <string.h>

static double sign_of(uint32_t index) {
    return index % 2 ? -1 : 1;
}

static Body on_sphere(GRand *random, double radius) {
    double z = g_rand_double_range(random, -1, 1), angle = g_rand_double_range(random, 0, 2 * G_PI);
    double across = radius * sqrt(1 - z * z);
    return (Body){across * cos(angle), across * sin(angle), radius * z, 1};
}

static double normal(GRand *random) {
    double size = sqrt(-2 * log(1 - g_rand_double(random)));
    return size * cos(2 * G_PI * g_rand_double(random));
}

#define CLOUD(name)                                                                                                    \
    static Body name([[maybe_unused]] GRand *random, [[maybe_unused]] uint32_t index, [[maybe_unused]] uint32_t count)

CLOUD(cube) {
    double x = g_rand_double(random), y = g_rand_double(random), z = g_rand_double(random);
    return (Body){x - 0.5, y - 0.5, z - 0.5, 1};
}

CLOUD(plummer) {
    return on_sphere(random, 1 / sqrt(pow(g_rand_double_range(random, 1e-12, 0.999), -2.0 / 3) - 1));
}

CLOUD(gaussian) {
    double x = normal(random), y = normal(random), z = normal(random);
    return (Body){x, y, z, 1};
}

CLOUD(signs) {
    Body body = cube(random, index, count);
    body.strength = sign_of(index);
    return body;
}

// Electrons that have drifted a little from their ions.
CLOUD(plasma) {
    Body body = gaussian(random, index, count);
    body.strength = sign_of(index);
    body.z += 0.02 * body.strength;
    return body;
}

// Each electron a thousandth of the cube from its own ion.
CLOUD(atoms) {
    uint64_t bits = (index / 2 + 1) * UINT64_C(0x9e3779b97f4a7c15);
    bits = (bits ^ bits >> 29) * UINT64_C(0xbf58476d1ce4e5b9);
    bits ^= bits >> 32;
    Body body = on_sphere(random, 5e-4);
    return (Body){body.x + (double)(bits & 0x1fffff) * 0x1p-21, body.y + (double)(bits >> 21 & 0x1fffff) * 0x1p-21,
                  body.z + (double)(bits >> 43) * 0x1p-21, sign_of(index)};
}

CLOUD(plane) {
    Body body = cube(random, index, count);
    body.z = 0;
    return body;
}

CLOUD(plane_signs) {
    Body body = plane(random, index, count);
    body.strength = sign_of(index);
    return body;
}

CLOUD(line) {
    double along = g_rand_double(random);
    return (Body){along, 0.5 * along, -0.25 * along, 1};
}

CLOUD(shell) {
    return on_sphere(random, g_rand_double_range(random, 1, 1.001));
}

CLOUD(lattice) {
    uint32_t side = (uint32_t)ceil(cbrt(count) - 1e-9), row = index / side, sheet = row / side;
    return (Body){(double)(index % side) / side, (double)(row % side) / side, (double)sheet / side, 1};
}

CLOUD(point) {
    return (Body){0.25, -3, 0.1, 1};
}

CLOUD(point_in_cube) {
    return index % 2 ? (Body){0.25, -0.3, 0.1, 1} : cube(random, index, count);
}

CLOUD(two_clouds) {
    Body body = gaussian(random, index, count);
    double shift = index < count / 2 ? 0 : 1 / sqrt(3);
    return (Body){shift + 1e-6 * body.x, shift + 1e-6 * body.y, shift + 1e-6 * body.z, 1};
}

CLOUD(outliers) {
    const Body far[] = {{4e7, 1e7, 2e7, 1}, {1e7, 4e7, 1e7, 1}, {-3e7, 1, 1, 1}};
    return index < G_N_ELEMENTS(far) ? far[index] : plummer(random, index, count);
}

CLOUD(masses) {
    Body body = cube(random, index, count);
    body.strength = pow(10, g_rand_double_range(random, -12, 0));
    return body;
}

// A few bodies hold nearly all the mass.
CLOUD(giants) {
    Body body = plummer(random, index, count);
    body.strength = index % 5000 == 7 ? 1 : 1e-12;
    return body;
}

// As many bodies in each decade of radius, for 15 decades.
CLOUD(cusp) {
    return on_sphere(random, pow(10, g_rand_double_range(random, -15, 0)));
}

const Cloud clouds[] = {
    {"cube", cube, 1e-4},
    {"plummer", plummer, 1e-4},
    {"signs", signs, 1e-4},
    {"plasma", plasma, 1e-3},
    {"atoms", atoms, 0},
    {"soft_atoms", atoms, 0.01},
    {"soft_cube", cube, 0.1},
    {"soft_signs", signs, 0.05},
    {"softest", gaussian, 100},
    {"plane", plane, 0},
    {"plane_signs", plane_signs, 1e-4},
    {"soft_plane", plane, 0.02},
    {"line", line, 0},
    {"soft_line", line, 1e-3},
    {"shell", shell, 1e-3},
    {"lattice", lattice, 0},
    {"point", point, 0},
    {"soft_point", point, 1e-3},
    {"point_in_cube", point_in_cube, 0},
    {"two_clouds", two_clouds, 1e-10},
    {"outliers", outliers, 1e-4},
    {"masses", masses, 1e-4},
    {"giants", giants, 1e-4},
    {"cusp", cusp, 0},
};
const size_t cloud_count = G_N_ELEMENTS(clouds);

const Cloud *cloud_named(const char *name) {
    for (size_t index = 0; index < cloud_count; index++)
        if (strcmp(clouds[index].name, name) == 0)
            return &clouds[index];
    g_error("no cloud is named %s", name);
}

Body *cloud_draw(const Cloud *cloud, uint32_t count, uint32_t seed) {
    g_autoptr(GRand) random = g_rand_new_with_seed(seed);
    Body *bodies = g_new(Body, count);
    for (uint32_t index = 0; index < count; index++)
        bodies[index] = cloud->draw(random, index, count);
    return bodies;
}

Body *cloud_mixture(uint32_t count, uint32_t seed, double *softening) {
    g_autoptr(GRand) random = g_rand_new_with_seed(seed);
    Body *bodies = g_new(Body, count);
    *softening = g_rand_boolean(random) ? 0 : pow(10, g_rand_double_range(random, -8, 0));
    for (uint32_t done = 0; done < count;) {
        const Cloud *cloud = &clouds[g_rand_int_range(random, 0, (int)cloud_count)];
        uint32_t part = g_rand_int_range(random, 1, (int)count / 2 + 2);
        double scale = pow(10, g_rand_double_range(random, -4, 1)),
               weight = pow(10, g_rand_double_range(random, -3, 0));
        weight *= g_rand_boolean(random) ? 1 : -1;
        Body centre = on_sphere(random, pow(10, g_rand_double_range(random, -3, 1)));
        for (uint32_t index = 0; index < part && done < count; index++) {
            Body body = cloud->draw(random, index, part);
            bodies[done++] = (Body){centre.x + scale * body.x, centre.y + scale * body.y, centre.z + scale * body.z,
                                    weight * body.strength};
        }
    }
    return bodies;
}

constexpr int TILE = 8;

// The samples from `first` on are the lanes of a vector.
VECTOR_CLONES static void exact_tile(const Body *bodies, uint32_t count, double softening, Exact sums, uint32_t first) {
    double at[3][TILE], own[TILE], x[TILE] = {}, y[TILE] = {}, z[TILE] = {}, potential[TILE] = {};
    for (uint32_t lane = 0; lane < TILE; lane++) {
        uint32_t target = MIN(first + lane, sums.count - 1) * sums.stride;
        own[lane] = target;
        at[0][lane] = bodies[target].x;
        at[1][lane] = bodies[target].y;
        at[2][lane] = bodies[target].z;
    }
    for (uint32_t index = 0; index < count; index++) {
        const Body *source = &bodies[index];
#pragma omp simd
        for (uint32_t lane = 0; lane < TILE; lane++) {
            double dx = at[0][lane] - source->x, dy = at[1][lane] - source->y, dz = at[2][lane] - source->z;
            double square = dx * dx + dy * dy + dz * dz + softening * softening;
            double inverse = 1 / sqrt(square == 0 || own[lane] == index ? INFINITY : square);
            double term = source->strength * inverse, size = term * inverse * inverse;
            x[lane] += size * dx;
            y[lane] += size * dy;
            z[lane] += size * dz;
            potential[lane] += term;
        }
    }
    for (uint32_t lane = 0; lane < MIN(TILE, sums.count - first); lane++)
        sums.fields[first + lane] = (Field){x[lane], y[lane], z[lane], potential[lane]};
}

Exact exact_create(const Body *bodies, uint32_t count, double softening, uint32_t samples) {
    uint32_t stride = count / samples | 1; // odd, so that it meets both signs
    Exact sums = {(count + stride - 1) / stride, stride, nullptr};
    sums.fields = g_new(Field, sums.count);
#pragma omp parallel for
    for (uint32_t first = 0; first < sums.count; first += TILE)
        exact_tile(bodies, count, softening, sums, first);
    return sums;
}

void exact_free(Exact sums) {
    g_free(sums.fields);
}

static int compare_doubles(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static double force_size(Field field) {
    return sqrt(field.x * field.x + field.y * field.y + field.z * field.z);
}

static double potential_size(Field field) {
    return fabs(field.potential);
}

static double relative_error(Exact sums, const Field *fields, double (*size)(Field)) {
    g_autofree double *sizes = g_new(double, sums.count);
    for (uint32_t sample = 0; sample < sums.count; sample++)
        sizes[sample] = size(sums.fields[sample]);
    qsort(sizes, sums.count, sizeof *sizes, compare_doubles);
    double least = 0.01 * sizes[sums.count / 2], squares = 0;
    for (uint32_t sample = 0; sample < sums.count; sample++) {
        Field exact = sums.fields[sample], found = fields[(size_t)sample * sums.stride];
        double miss =
            size((Field){found.x - exact.x, found.y - exact.y, found.z - exact.z, found.potential - exact.potential});
        if (miss != 0)
            squares += pow(miss / fmax(size(exact), least), 2);
    }
    return sqrt(squares / sums.count);
}

Errors exact_compare(Exact sums, const Field *fields) {
    return (Errors){relative_error(sums, fields, force_size), relative_error(sums, fields, potential_size)};
}
