// The tree holds its tolerance, whatever the distribution.
#include "tests/engine/suite.h"
#include "tests/tree/solve.h"

constexpr int SAMPLES = 2000;

// A GPU has the time for deeper trees.
static uint32_t scaled(uint32_t count) {
    return strcmp(suite_backend, "cuda") == 0 ? 5 * count + 1 : count;
}

static bool holds(const char *name, Problem problem, uint32_t samples) {
    Solution found = problem_solve(suite_device, problem, samples);
    double most = problem.tolerance;
    if (found.step <= most && found.output.force <= most && found.output.potential <= most &&
        (most < 1e-6 || found.reported <= most))
        return true;
    print_error("%s, %u bodies, tolerance %g: step %.2g, output %.2g, potential %.2g, reported %.2g\n", name,
                problem.count, most, found.step, found.output.force, found.output.potential, found.reported);
    return false;
}

static bool cloud_holds(const Cloud *cloud, uint32_t count, double tolerance, bool precise) {
    g_autofree Body *bodies = cloud_draw(cloud, count, count);
    return holds(cloud->name, (Problem){bodies, count, cloud->softening, tolerance, precise}, SAMPLES);
}

static void assert_clouds_hold(uint32_t count, double tolerance, bool precise) {
    int misses = 0;
    for (size_t index = 0; index < cloud_count; index++)
        misses += !cloud_holds(&clouds[index], count, tolerance, precise);
    assert_int_equal(misses, 0);
}

static void at_the_default_tolerance(void **) {
    assert_clouds_hold(scaled(40000), 1e-3, false);
}

static void at_a_loose_tolerance(void **) {
    assert_clouds_hold(scaled(10000), 1e-2, false);
}

static void at_a_tight_tolerance(void **) {
    assert_clouds_hold(scaled(10000), 1e-5, false);
}

static void in_double(void **) {
    assert_clouds_hold(scaled(2000), 1e-6, true);
}

static void at_a_tolerance_that_takes_a_direct_sum(void **) {
    assert_true(cloud_holds(cloud_named("signs"), 3000, 1e-10, false));
}

static void for_small_counts(void **) {
    const uint32_t counts[] = {1, 2, 3, 31, 32, 33, 64, 65, 127, 128, 129, 257, 1023, 1025};
    for (size_t index = 0; index < G_N_ELEMENTS(counts); index++) {
        assert_true(cloud_holds(cloud_named("signs"), counts[index], 1e-3, false));
        assert_true(cloud_holds(cloud_named("point_in_cube"), counts[index], 1e-3, false));
    }
}

static void for_random_mixtures(void **) {
    const double tolerances[] = {1e-3, 1e-2, 1e-3, 1e-4};
    int misses = 0;
    for (uint32_t seed = 0; seed < 24; seed++) {
        Problem problem = {.count = scaled(3000 + 700 * seed), .tolerance = tolerances[seed % 4]};
        g_autofree Body *bodies = cloud_mixture(problem.count, seed, &problem.softening);
        g_autofree char *name = g_strdup_printf("mixture %u", seed);
        problem.bodies = bodies;
        misses += !holds(name, problem, SAMPLES);
    }
    assert_int_equal(misses, 0);
}

// In these, a few bodies' fields cancel so nearly that no sample would find their errors.
static void for_every_body_of_awkward_mixtures(void **) {
    const struct {
        uint32_t seed, count;
        double tolerance;
    } cases[] = {{29, 14048, 1e-3}, {137, 15992, 1e-2}, {142, 17072, 1e-2}, {203, 8648, 1e-4}, {2318, 11888, 1e-5}};
    for (size_t index = 0; index < G_N_ELEMENTS(cases); index++) {
        Problem problem = {.count = cases[index].count, .tolerance = cases[index].tolerance};
        g_autofree Body *bodies = cloud_mixture(problem.count, cases[index].seed, &problem.softening);
        problem.bodies = bodies;
        assert_true(holds("mixture", problem, problem.count));
    }
}

static void in_any_units_and_at_any_origin(void **) {
    const struct {
        double length, strength, origin;
    } frames[] = {{1e16, 1e30, 0}, {1e-9, 1e-19, 0}, {1e-6, 1, 1}, {1, 1, -1e9}};
    constexpr int COUNT = 6000;
    for (size_t frame = 0; frame < G_N_ELEMENTS(frames); frame++) {
        double length = frames[frame].length, origin = frames[frame].origin;
        g_autofree Body *bodies = cloud_draw(cloud_named("plasma"), COUNT, 1);
        for (Body *body = bodies; body < bodies + COUNT; body++)
            *body = (Body){origin + length * body->x, origin + length * body->y, origin + length * body->z,
                           frames[frame].strength * body->strength};
        assert_true(holds("plasma", (Problem){bodies, COUNT, 1e-4 * length, 1e-4, false}, SAMPLES));
    }
}

static void for_a_million_coincident_bodies(void **) {
    const Cloud *cloud = cloud_named("soft_point");
    g_autofree Body *bodies = cloud_draw(cloud, 1000000, 1);
    Solution found = problem_solve(suite_device, (Problem){bodies, 1000000, cloud->softening, 1e-3, false}, 50);
    assert_small(found.step, 0);
    assert_small(found.output.potential, 1e-3);
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(at_the_default_tolerance),
        cmocka_unit_test(at_a_loose_tolerance),
        cmocka_unit_test(at_a_tight_tolerance),
        cmocka_unit_test(in_double),
        cmocka_unit_test(at_a_tolerance_that_takes_a_direct_sum),
        cmocka_unit_test(for_small_counts),
        cmocka_unit_test(for_random_mixtures),
        cmocka_unit_test(for_every_body_of_awkward_mixtures),
        cmocka_unit_test(in_any_units_and_at_any_origin),
        cmocka_unit_test(for_a_million_coincident_bodies),
    };
    return suite_run(argc, argv, tests, G_N_ELEMENTS(tests));
}
