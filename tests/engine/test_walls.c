// Walls: where and when particles cross them, and that none gets out.
#include "kernels/physics/vector.h"
#include "tests/engine/suite.h"

#define FREE "seed: 4, units: natural, interaction: {law: none}, species: {p: {mass: 2, charge: 2}}"

static void assert_absorbed(const Run *run, double time, int axis, double coordinate, double velocity) {
    assert_done(run);
    assert_int_equal(run->absorbed->len, 1);
    const Particle *particle = &g_array_index(run->absorbed, Particle, 0);
    assert_near(g_array_index(run->absorbed_times, double, 0), time, 1e-12);
    assert_near(particle->position[axis], coordinate, 1e-12);
    assert_near(particle->velocity[axis], velocity, 1e-12);
    assert_near(run_series(run, -1, "removed_energy"), pow(vector_length(vector_load(particle->velocity)), 2), 1e-12);
}

static void a_crossing_is_found_within_the_step(void **) {
    const double steps[] = {0.013, 0.7, 50};
    for (size_t i = 0; i < G_N_ELEMENTS(steps); i++) {
        // Thrown up at 2 against a pull of 1, it would turn at a height of 2.
#define THROWN                                                                                                         \
    "{" FREE ", time: {step: %g, end: 100}, field: {electric: [0, 0, -1]}, walls: {%s},"                               \
    " particles: [{species: p, count: 1, velocity: [0, 0, 2]}]}"
        g_autoptr(Run) ceiling =
            run_job(suite_device, nullptr, THROWN, steps[i], "z: {min: 0, max: 1.5, kind: absorb}");
        assert_absorbed(ceiling, 1, 2, 1.5, 1);
        g_autoptr(Run) floor = run_job(suite_device, nullptr, THROWN, steps[i], "z: {min: 0, max: 2.5, kind: absorb}");
        assert_absorbed(floor, 4, 2, 0, -2);
    }
}

static void spheres_absorb_from_both_sides(void **) {
#define AIMED                                                                                                          \
    "{" FREE ", time: {step: 10, steps: 3}, walls: {radius: {%s, center: [1, 0, 0], kind: absorb}},"                   \
    " particles: [{species: p, count: 1, center: [-4, 3, 0], velocity: [1, 0, 0]}]}"
    g_autoptr(Run) inner = run_job(suite_device, nullptr, AIMED, "min: 5");
    assert_absorbed(inner, 1, 0, -3, 1);
    g_autoptr(Run) outer = run_job(suite_device, nullptr, AIMED, "min: 1, max: 7.8");
    assert_absorbed(outer, 12.2, 0, 8.2, 1);
}

static void a_particle_on_a_wall_is_inside(void **) {
    g_autoptr(Run) run = run_job(suite_device, nullptr,
                                 "{" FREE ", time: {step: 0.5, steps: 2}, walls: {x: {min: 0, max: 1, kind: absorb}},"
                                 " particles: [{species: p, count: 1, velocity: [0, 1, 0]},"
                                 " {species: p, count: 1, velocity: [1, 0, 0]}]}");
    assert_done(run);
    assert_int_equal(run->final->len, 2);
}

static void a_start_outside_is_refused(void **) {
#define TAIL                                                                                                           \
    "{" FREE ", time: {step: 1, steps: 2}, walls: {x: {max: 2, kind: absorb}},"                                        \
    " %s: [{species: p, %s: 1}, {species: p, %s: 1000, shape: gaussian, size: 1}]}"
    g_autoptr(Run) particles = run_job(suite_device, nullptr, TAIL, "particles", "count", "count");
    assert_failed(particles, "particles.1: a particle starts outside");
    g_autoptr(Run) sources = run_job(suite_device, nullptr, TAIL, "sources", "per_time", "per_time");
    assert_failed(sources, "sources.1: a particle starts outside");
}

static void a_ball_bounces_on_time(void **) {
    g_autoptr(Run) run = run_job(suite_device, nullptr,
                                 "{" FREE ", time: {step: 8.2, steps: 5}, field: {electric: [0, 0, -1]},"
                                 " walls: {z: {min: 0, kind: reflect}},"
                                 " particles: [{species: p, count: 1, center: [0, 0, 2]}, {species: p, count: 1}]}");
    assert_done(run);
    assert_near(run_particle(run, 0)->position[2], 1.5, 1e-9); // ten periods of 4, and a fall of 1
    assert_near(run_particle(run, 0)->velocity[2], -1, 1e-9);
    assert_true(run_particle(run, 1)->position[2] >= 0); // one that lies on the floor does not stall the job
}

static void reflecting_walls_keep_all_and_their_energy(void **) {
    const char *walls[] = {"x: {min: -1, max: 1, kind: reflect}, y: {min: -1, max: 1, kind: reflect},"
                           " z: {min: -1, max: 1, kind: reflect}",
                           "radius: {max: 1, kind: reflect}"};
    for (size_t i = 0; i < G_N_ELEMENTS(walls); i++) {
        g_autoptr(Run) run = run_job(suite_device, nullptr,
                                     "{" FREE ", time: {step: 0.9, steps: 20}, field: {magnetic: [0.1, 0, 0.2]},"
                                     " walls: {%s}, particles: [{species: p, count: 1500, shape: cube, size: 1,"
                                     " velocity: [3, 2, 1]}]}",
                                     walls[i]);
        assert_done(run);
        assert_int_equal(run->final->len, 1500);
        assert_near(run_series(run, -1, "kinetic_energy") / 1500, 14, 1e-9);
        for (size_t k = 0; k < run->final->len; k++) {
            Vector at = vector_load(run_particle(run, k)->position);
            assert_small(i == 0 ? fmax(fabs(at.x), fmax(fabs(at.y), fabs(at.z))) : vector_length(at), 1);
        }
    }
}

static void a_step_that_spans_many_bounces_fails(void **) {
    g_autoptr(Run) run = run_job(suite_device, nullptr,
                                 "{" FREE ", time: {step: 1000, steps: 1}, walls: {x: {min: 0, max: 1, kind: reflect}},"
                                 " particles: [{species: p, count: 1, velocity: [1, 0, 0]}]}");
    assert_failed(run, "too coarse for the walls");
}

static void newborns_are_mirrored_inside(void **) {
    g_autoptr(Run) run = run_job(suite_device, nullptr,
                                 "{" FREE ", time: {step: 1, steps: 10}, walls: {y: {min: 0, kind: absorb}},"
                                 " particles: [{species: p, count: 1}],"
                                 " rules: [{species: p, create: [p], per_step: 1, spread: 1}]}");
    assert_done(run);
    assert_int_equal(run->final->len, 1024);
    for (size_t i = 0; i < run->final->len; i++)
        assert_true(run_particle(run, i)->position[1] >= 0);
}

static void all_that_cross_at_once_are_recorded_in_order(void **) {
    g_autoptr(Run) run =
        run_job(suite_device, nullptr,
                "{" FREE ", time: {step: 5, steps: 9}, walls: {x: {max: 1, kind: absorb}},"
                " particles: [{species: p, count: 20001, shape: cube, size: 1, velocity: [1, 0, 0]}]}");
    assert_done(run);
    assert_int_equal(run->absorbed->len, 20001);
    for (size_t i = 0; i < run->absorbed->len; i++)
        assert_int_equal(g_array_index(run->absorbed, Particle, i).id, i);
    assert_near(run_series(run, -1, "step"), 1, 0);
    assert_near(run_series(run, -1, "removed_energy"), 20001, 0);
}

// Newborns have greater ids than all that were there before their step.
static void newborns_that_cross_are_recorded_in_order_too(void **) {
    g_autoptr(Run) run =
        run_job(suite_device, nullptr,
                "{" FREE ", time: {step: 1, steps: 4}, walls: {x: {max: 2, kind: absorb}},"
                " rules: [{species: p, create: [p], per_time: 0.8, born: comoving}],"
                " particles: [{species: p, count: 30001, shape: cube, size: 2, velocity: [1, 0, 0]}]}");
    assert_done(run);
    assert_near(run->absorbed->len, 30001 + run_series(run, -1, "created"), 0);
    const Particle *rows = (const Particle *)run->absorbed->data;
    const double *times = (const double *)run->absorbed_times->data;
    for (size_t i = 1; i < run->absorbed->len; i++) {
        double steps = floor(times[i]) - floor(times[i - 1]);
        assert_true(steps > 0 || (steps == 0 && rows[i].id > rows[i - 1].id));
        assert_true(rows[i].id < 30001 ? rows[i].parent == NO_PARENT : (uint64_t)rows[i].parent < rows[i].id);
    }
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_crossing_is_found_within_the_step),
        cmocka_unit_test(spheres_absorb_from_both_sides),
        cmocka_unit_test(a_particle_on_a_wall_is_inside),
        cmocka_unit_test(a_start_outside_is_refused),
        cmocka_unit_test(a_ball_bounces_on_time),
        cmocka_unit_test(reflecting_walls_keep_all_and_their_energy),
        cmocka_unit_test(a_step_that_spans_many_bounces_fails),
        cmocka_unit_test(newborns_are_mirrored_inside),
        cmocka_unit_test(all_that_cross_at_once_are_recorded_in_order),
        cmocka_unit_test(newborns_that_cross_are_recorded_in_order_too),
    };
    return suite_run(argc, argv, tests, G_N_ELEMENTS(tests));
}
