// The direct sum against a long-double reference.
#include "kernels/physics/vector.h"
#include "tests/engine/reference.h"
#include "tests/engine/suite.h"

constexpr int SAMPLE = 192;

// Counts for the sum of a few, the gathered one, the symmetric one, and the sorted one that a GPU has too.
static const size_t paths[] = {57, 700, 7001, 29001};

static size_t path_count(void) {
    return strcmp(suite_backend, "cuda") == 0 ? 4 : 3;
}

static const Setting plain = {"gravity", "mixed", "direct", true, 3, 1e-4};

// A unit cube or square, with unequal masses and charges of both signs.
static Particle *cube(size_t count, int dimensions) {
    g_autoptr(GRand) random = g_rand_new_with_seed((guint32)count);
    Particle *rows = g_new0(Particle, count + 1);
    for (size_t i = 0; i < count; i++) {
        for (int axis = 0; axis < dimensions; axis++)
            rows[i].position[axis] = g_rand_double_range(random, -0.5, 0.5);
        rows[i].mass = g_rand_double_range(random, 0.5, 1.5);
        rows[i].charge = g_rand_double_range(random, 0.5, 1.5) * (i % 2 ? 1 : -1);
        rows[i].weight = 1;
    }
    return rows;
}

static void place(Particle *row, double scale, double x) {
    for (int axis = 0; axis < 3; axis++)
        row->position[axis] *= scale;
    row->position[0] += x;
}

static void check(Setting setting, const Particle *rows, size_t count) {
    for (int precise = 0; precise < 2; precise++) {
        setting.precision = precise ? "double" : "mixed";
        double bound = precise ? 1e-12 : 1e-5;
        ForceErrors errors = reference_errors(suite_device, setting, rows, count, SAMPLE);
        if (!(errors.step <= bound && errors.output <= bound && errors.potential <= bound &&
              errors.worst <= 10 * bound))
            fail_msg("%zu particles, %s, %s, %dD: step %.2g, output %.2g, potential %.2g, worst %.2g", count,
                     setting.law, setting.precision, setting.dimensions, errors.step, errors.output, errors.potential,
                     errors.worst);
    }
}

static void no_particle_and_no_force(void **) {
    g_autoptr(Run) run =
        run_job(suite_device, nullptr,
                "{units: natural, time: {step: 1, steps: 3}, interaction: {law: gravity, softening: 0},"
                " species: {p: {mass: 1}}, sources: [{species: p, per_time: 1e-9}]}");
    assert_done(run);
    assert_int_equal(run_series_rows(run), 4);
    assert_int_equal(run->final->len, 0);
    assert_near(run_series(run, -1, "potential_energy"), 0, 0);
}

static void check_boundaries(const size_t *boundaries, size_t boundary_count) {
    for (size_t i = 0; i < boundary_count; i++) {
        if (boundaries[i] > paths[2] + 1000 && path_count() == 3)
            break;
        for (size_t count = boundaries[i] - 1; count <= boundaries[i] + 1; count++) {
            g_autofree Particle *rows = cube(count, 3);
            check(plain, rows, count);
        }
    }
}

// Warps, tiles, stages, and the choice of team and of targets for each warp.
static void on_both_sides_of_small_boundaries(void **) {
    const size_t boundaries[] = {2, 4, 8, 16, 32, 64, 96, 128, 256, 384, 512, 528, 1024, 1056, 2048, 2112, 4096, 4224};
    check_boundaries(boundaries, G_N_ELEMENTS(boundaries));
}

// The changes of path, rows, and records.
static void on_both_sides_of_large_boundaries(void **) {
    const size_t boundaries[] = {6144, 6176, 6400, 8000, 16384, 28672, 28800, 32256};
    check_boundaries(boundaries, G_N_ELEMENTS(boundaries));
}

// Several waves of warps and several launches on a GPU; the widest tiles and several pieces on a CPU.
static void of_a_large_population(void **) {
    size_t count = strcmp(suite_backend, "cuda") == 0 ? 500001 : 16897;
    g_autofree Particle *rows = cube(count, 3);
    check(plain, rows, count);
}

static void of_each_law_plane_and_kind_of_strength(void **) {
    for (size_t run = 0; run < 8 * path_count(); run++) {
        size_t count = paths[run % path_count()], variant = run / path_count();
        Setting setting = plain;
        setting.dimensions = variant & 1 ? 2 : 3;
        setting.law = variant & 2 ? "coulomb" : "gravity";
        g_autofree Particle *rows = cube(count, setting.dimensions);
        for (size_t i = 0; i < count; i++) {
            rows[i].weight = variant & 4 ? 3 : 1 + (double)(i % 3);
            if (variant & 4)
                rows[i].mass = 0.7, rows[i].charge = -0.3;
        }
        check(setting, rows, count);
    }
}

static void in_extreme_units(void **) {
    for (size_t p = 0; p < path_count(); p++) {
        size_t count = paths[p];
        g_autofree Particle *stars = cube(count, 3), *electrons = cube(count, 3);
        for (size_t i = 0; i < count; i++) {
            place(&stars[i], 1e17, 3e20);
            stars[i].mass *= 1e30;
            place(&electrons[i], 1e-9, 1e-3);
            electrons[i].mass = ELECTRON_MASS;
            electrons[i].charge *= ELEMENTARY_CHARGE;
        }
        check((Setting){"gravity", nullptr, "direct", false, 3, 0}, stars, count);
        check((Setting){"coulomb", nullptr, "direct", false, 3, 1e-13}, electrons, count);
    }
}

static void of_two_micrometre_clouds_a_metre_apart(void **) {
    for (size_t run = 0; run < 2 * path_count(); run++) {
        size_t count = paths[run % path_count()], variant = run / path_count();
        g_autofree Particle *rows = cube(count, 3);
        for (size_t i = 0; i < count; i++) {
            place(&rows[i], 1e-6, variant & 1 ? (double)(i % 2) : (double)(2 * i >= count));
            rows[i].mass = ELECTRON_MASS;
            rows[i].charge = -ELEMENTARY_CHARGE;
        }
        check((Setting){"coulomb", nullptr, "direct", false, 3, 0}, rows, count);
    }
}

// The first third lies far from the rest, along no axis. In turn it is a cloud like them, a light one, and one so
// small that 48 bits cannot tell its particles apart.
static void of_clouds_too_far_apart_for_48_bits(void **) {
    const struct {
        double distance, mass, size;
    } cases[] = {{1e10, 1, 1}, {1e11, 1e-5, 1}, {1e10, 1, 1e-8}};
    for (size_t run = 0; run < G_N_ELEMENTS(cases) * path_count(); run++) {
        size_t count = paths[run % path_count()], variant = run / path_count();
        g_autofree Particle *rows = cube(count, 3);
        for (size_t i = 0; i < count; i++) {
            bool is_first = i < count / 3;
            rows[i].mass *= is_first ? cases[variant].mass : 1;
            place(&rows[i], is_first ? cases[variant].size : 1, 0);
            for (int axis = 0; axis < 3 && !is_first; axis++)
                rows[i].position[axis] += cases[variant].distance / (1.3 + axis);
        }
        check((Setting){"gravity", nullptr, "direct", true, 3, 0}, rows, count);
    }
}

// The sample always has the first particle and the last, so those are the odd ones out.
static void of_a_tight_pair_an_outlier_and_a_giant(void **) {
    for (size_t run = 0; run < 4 * path_count(); run++) {
        size_t count = paths[run % path_count()], variant = run / path_count();
        g_autofree Particle *rows = cube(count, 3);
        Setting setting = plain;
        setting.softening = 0;
        if (variant < 2) {
            rows[count - 1] = rows[0];
            rows[count - 1].position[1] += variant ? 1e-13 : 1e-6;
        } else if (variant == 2) {
            place(&rows[0], 1, 1e6);
            place(&rows[count - 1], 1, -1e25);
        } else {
            rows[0].mass = 1e40;
        }
        check(setting, rows, count);
    }
}

static void of_coincident_particles(void **) {
    for (size_t run = 0; run < 4 * path_count(); run++) {
        size_t count = paths[run % path_count()], variant = run / path_count();
        g_autofree Particle *rows = cube(count, 3);
        for (size_t i = 0; i < count; i++)
            memmove(rows[i].position, rows[variant & 1 ? 0 : i / 4 * 4].position, sizeof rows[i].position);
        Setting setting = plain;
        setting.softening = variant & 2 ? 1e-12 : 0;
        check(setting, rows, count);
    }
}

static void with_softening_wider_than_the_cloud(void **) {
    for (size_t p = 0; p < path_count(); p++) {
        g_autofree Particle *rows = cube(paths[p], 3);
        Setting setting = plain;
        setting.softening = 1e3;
        check(setting, rows, paths[p]);
    }
}

// The reference has the images as particles of its own. The sums are for a first step from rest.
static void beside_a_conducting_plate(void **) {
    for (size_t run = 0; run < 2 * path_count(); run++) {
        size_t count = paths[run / 2] / 2 + 1;
        g_autofree Particle *rows = cube(2 * count, 3);
        for (size_t i = 0; i < count; i++) {
            rows[count + i] = rows[i];
            rows[count + i].position[2] = -1 - rows[i].position[2];
            rows[count + i].charge *= -1;
        }
#define PLATE                                                                                                          \
    "{seed: 1, units: natural, time: {step: 1e-90, steps: 1}, species: {p: {mass: 1, charge: 1}}, walls: {%s},"        \
    " interaction: {law: coulomb, softening: 1e-4, solver: direct, precision: %s},"                                    \
    " particles: [{file: rows, species: p, count: %zu}]}"
        g_autoptr(Run) mirrored = run_job(suite_device, rows, PLATE, "", "double", 2 * count);
        g_autoptr(Run) walled =
            run_job(suite_device, rows, PLATE, "z: {min: -0.5, kind: conductor}", run % 2 ? "double" : "mixed", count);
        assert_done(mirrored);
        assert_done(walled);
        for (size_t i = 0; i < count; i++) {
            Vector expected = vector_load(run_particle(mirrored, i)->velocity);
            Vector miss = vector_subtract(vector_load(run_particle(walled, i)->velocity), expected);
            assert_small(vector_length(miss) / vector_length(expected), run % 2 ? 1e-11 : 1e-4);
        }
    }
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(no_particle_and_no_force),
        cmocka_unit_test(on_both_sides_of_small_boundaries),
        cmocka_unit_test(on_both_sides_of_large_boundaries),
        cmocka_unit_test(of_a_large_population),
        cmocka_unit_test(of_each_law_plane_and_kind_of_strength),
        cmocka_unit_test(in_extreme_units),
        cmocka_unit_test(of_two_micrometre_clouds_a_metre_apart),
        cmocka_unit_test(of_clouds_too_far_apart_for_48_bits),
        cmocka_unit_test(of_a_tight_pair_an_outlier_and_a_giant),
        cmocka_unit_test(of_coincident_particles),
        cmocka_unit_test(with_softening_wider_than_the_cloud),
        cmocka_unit_test(beside_a_conducting_plate),
    };
    return suite_run(argc, argv, tests, G_N_ELEMENTS(tests));
}
