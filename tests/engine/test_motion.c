// Motion against what is known exactly.
#include "kernels/physics/vector.h"
#include "tests/engine/suite.h"

#define ORBITS "units: natural, interaction: {law: gravity, softening: 0, precision: double}, species: {p: {mass: 1}}"

static Vector position(const Run *run, size_t index) {
    return vector_load(run_particle(run, index)->position);
}

static double energy(const Run *run, long row) {
    return run_series(run, row, "kinetic_energy") + run_series(run, row, "potential_energy");
}

// Two unit masses from apocentre, with semi-major axis 1 and eccentricity 0.5. Gives how far one ends from its start.
static double kepler_miss(int steps_per_orbit, int orbits, double *energy_error) {
    double period = 2 * M_PI / sqrt(2), speed = sqrt(2 * 0.5 / 1.5) / 2;
    g_autoptr(Run) run = run_job(suite_device, nullptr,
                                 "{" ORBITS ", time: {step: %.17g, steps: %d}, particles: ["
                                 "{species: p, count: 1, center: [0.75, 0, 0], velocity: [0, %.17g, 0]},"
                                 "{species: p, count: 1, center: [-0.75, 0, 0], velocity: [0, %.17g, 0]}]}",
                                 period / steps_per_orbit, steps_per_orbit * orbits, speed, -speed);
    assert_done(run);
    assert_near(energy(run, 0), -0.5, 1e-12);
    *energy_error = energy(run, -1) + 0.5;
    return vector_length(vector_subtract(position(run, 0), vector(0.75, 0, 0)));
}

static void a_kepler_orbit_closes_to_second_order(void **) {
    double drift, coarse = kepler_miss(1000, 1, &drift), fine = kepler_miss(2000, 1, &drift);
    assert_small(coarse, 1e-3);
    assert_near(coarse / fine, 4, 0.05);
}

static void energy_does_not_drift_over_many_orbits(void **) {
    double drift;
    kepler_miss(400, 50, &drift);
    assert_small(drift, 1e-5);
}

// Chenciner and Montgomery's orbit, with Simo's initial conditions.
static void the_figure_eight_comes_round(void **) {
    g_autoptr(Run) run =
        run_job(suite_device, nullptr,
                "{" ORBITS ", dimensions: 2, time: {step: 6.32591398e-4, steps: 10000}, particles: ["
                "{species: p, count: 1, center: [0.97000436, -0.24308753, 0], velocity: [0.466203685, 0.43236573, 0]},"
                "{species: p, count: 1, center: [-0.97000436, 0.24308753, 0], velocity: [0.466203685, 0.43236573, 0]},"
                "{species: p, count: 1, velocity: [-0.93240737, -0.86473146, 0]}]}");
    assert_done(run);
    assert_small(vector_length(vector_subtract(position(run, 0), vector(0.97000436, -0.24308753, 0))), 1e-5);
    assert_small(vector_length(position(run, 2)), 1e-5);
}

static void a_plummer_sphere_stays_virial(void **) {
    g_autoptr(Run) run = run_job(suite_device, nullptr,
                                 "{seed: 5, units: natural, time: {step: 0.03125, steps: 400},"
                                 " interaction: {law: gravity, softening: 0.03}, species: {p: {mass: 5e-4}},"
                                 " particles: [{species: p, count: 2000, shape: plummer, size: 1}],"
                                 " output: {snapshot_every: 100, series_every: 100}}");
    assert_done(run);
    assert_int_equal(run_series_rows(run), 5);
    assert_near(energy(run, 0), -3 * M_PI / 64, 0.012);
    for (long row = 0; row < 5; row++) {
        assert_near(-2 * run_series(run, row, "kinetic_energy") / run_series(run, row, "potential_energy"), 1, 0.06);
        assert_near(energy(run, row) / energy(run, 0), 1, 1e-3);
    }
}

static void a_planar_plummer_disc_starts_virial(void **) {
    g_autoptr(Run) run = run_job(suite_device, nullptr,
                                 "{seed: 5, units: natural, dimensions: 2, time: {steps: 0},"
                                 " interaction: {law: gravity, softening: 0.001}, species: {p: {mass: 2e-4}},"
                                 " particles: [{species: p, count: 5000, shape: plummer, size: 2}]}");
    assert_done(run);
    assert_near(run_series(run, 0, "potential_energy"), -1.0 / 8, 0.006);
    assert_near(run_series(run, 0, "kinetic_energy"), 1.0 / 16, 0.003);
}

static double mean_square_radius(const GArray *particles, size_t first, size_t count) {
    double sum = 0;
    for (size_t i = first; i < first + count; i++)
        sum += pow(vector_length(vector_load(g_array_index(particles, Particle, i).position)), 2);
    return sum / (double)count;
}

// A uniform ball stays uniform. With k Q q / (m R^3) = 1 it reaches s times its size at
// t = (sqrt(s (s - 1)) + acosh(sqrt(s))) / sqrt(2).
static void a_charged_ball_explodes_on_time(void **) {
    const int count = 3000, steps = 60;
    double time = (sqrt(2) + acosh(sqrt(2))) / sqrt(2);
    double mass = COULOMB_CONSTANT * count * ELEMENTARY_CHARGE * ELEMENTARY_CHARGE / pow(1e-5, 3) * 1e-18; // t in ns
    g_autoptr(Run) run =
        run_job(suite_device, nullptr,
                "{seed: 2, time: {step: %.17g, steps: %d}, interaction: {law: coulomb, softening: 2e-7},"
                " species: {ion: {mass: %.17g, charge: %.17g}}, output: {snapshot_every: 1000},"
                " particles: [{species: ion, count: %d, shape: ball, size: 1e-5}]}",
                time * 1e-9 / steps, steps, mass, ELEMENTARY_CHARGE, count);
    assert_done(run);
    assert_near(sqrt(mean_square_radius(run->final, 0, count) / mean_square_radius(run->snapshots, 0, count)), 2, 0.03);
    assert_near(energy(run, -1) / energy(run, 0), 1, 1e-3);
}

static void an_electron_keeps_its_cyclotron_radius(void **) {
    double frequency = ELEMENTARY_CHARGE * 0.1 / ELECTRON_MASS, radius = 1e6 / frequency;
    g_autoptr(Run) run = run_job(suite_device, nullptr,
                                 "{time: {step: %.17g, steps: 1250}, interaction: {law: none},"
                                 " field: {magnetic: [0, 0, 0.1]},"
                                 " particles: [{species: electron, count: 1, velocity: [1e6, 0, 0]}]}",
                                 2 * M_PI / frequency / 1000);
    assert_done(run);
    // A negative charge turns left, and has gone a quarter past a whole turn.
    assert_near(position(run, 0).x / radius, 1, 1e-4);
    assert_near(position(run, 0).y / radius, 1, 1e-4);
    assert_near(run_series(run, -1, "kinetic_energy") / run_series(run, 0, "kinetic_energy"), 1, 1e-12);
}

static void either_sign_drifts_at_e_cross_b(void **) {
    g_autoptr(Run) run = run_job(suite_device, nullptr,
                                 "{units: natural, time: {step: %.17g, steps: 4000}, interaction: {law: none},"
                                 " field: {electric: [0, 3, 0], magnetic: [0, 0, 2]},"
                                 " species: {a: {mass: 2, charge: 1}, b: {mass: 1, charge: -1}},"
                                 " particles: [{species: a, count: 1}, {species: b, count: 1}]}",
                                 2 * M_PI / 400);
    assert_done(run);
    for (size_t i = 0; i < 2; i++) {
        assert_near(position(run, i).x / run_series(run, -1, "time"), 1.5, 3e-4);
        assert_small(position(run, i).y, 1e-3);
    }
}

static void momentum_is_conserved(void **) {
    const int counts[] = {300, 3400};
    for (int variant = 0; variant < 4; variant++) {
        g_autoptr(Run) run = run_job(suite_device, nullptr,
                                     "{seed: 3, units: natural, time: {step: 1e-4, steps: 10},"
                                     " interaction: {law: coulomb, softening: 0.01, solver: direct, precision: %s},"
                                     " species: {a: {mass: 1, charge: 1}, b: {mass: 7, charge: -2}}, particles: ["
                                     "{species: a, count: %d, shape: cube, size: 1},"
                                     "{species: b, count: %d, shape: gaussian, size: 0.3, center: [0.2, 0, 0]}]}",
                                     variant & 2 ? "double" : "mixed", counts[variant % 2], counts[variant % 2]);
        assert_done(run);
        Vector total = vector(0, 0, 0);
        double size = 0;
        for (size_t i = 0; i < run->final->len; i++) {
            Vector momentum = vector_scale(vector_load(run_particle(run, i)->velocity), run_particle(run, i)->mass);
            total = vector_add(total, momentum);
            size += vector_length(momentum);
        }
        assert_small(vector_length(total) / size, variant & 2 ? 1e-14 : 1e-7);
    }
}

static void shapes_have_their_sizes(void **) {
    static const struct {
        const char *shape;
        double mean_square[2]; // radius, in 2 and in 3 dimensions
    } cases[] = {
        {"point", {0, 0}},
        {"cube, size: 2", {2.0 / 3, 1}},
        {"ball, size: 2", {2, 2.4}},
        {"gaussian, size: 2", {8, 12}},
        {"line, from: [1, 0, 0], to: [1, 3, 0]", {4, 4}},
    };
    for (size_t i = 0; i < 2 * G_N_ELEMENTS(cases); i++) {
        int dimensions = 2 + (int)(i % 2);
        g_autoptr(Run) run =
            run_job(suite_device, nullptr,
                    "{seed: 8, units: natural, dimensions: %d, time: {steps: 0}, interaction: {law: none},"
                    " species: {p: {mass: 1}}, particles: [{species: p, count: 40000, shape: %s}]}",
                    dimensions, cases[i / 2].shape);
        assert_done(run);
        double expected = cases[i / 2].mean_square[i % 2];
        assert_near(mean_square_radius(run->final, 0, 40000), expected, 0.02 * expected);
        for (size_t k = 0; k < run->final->len; k++)
            assert_true(run_particle(run, k)->id == k && (dimensions == 3 || position(run, k).z == 0));
    }
}

static void a_state_that_is_not_finite_fails_and_keeps_the_last_good_one(void **) {
    g_autoptr(Run) run = run_job(suite_device, nullptr,
                                 "{units: natural, time: {step: 1, steps: 100}, interaction: {law: none},"
                                 " field: {electric: [1e153, 0, 0]}, species: {p: {mass: 1, charge: 1}},"
                                 " particles: [{species: p, count: 2}]}");
    assert_failed(run, "stops being finite");
    assert_near(run_series(run, -1, "step"), 4, 0);
    assert_near(position(run, 1).x / 1e153, 8, 1e-12);
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_kepler_orbit_closes_to_second_order),
        cmocka_unit_test(energy_does_not_drift_over_many_orbits),
        cmocka_unit_test(the_figure_eight_comes_round),
        cmocka_unit_test(a_plummer_sphere_stays_virial),
        cmocka_unit_test(a_planar_plummer_disc_starts_virial),
        cmocka_unit_test(a_charged_ball_explodes_on_time),
        cmocka_unit_test(an_electron_keeps_its_cyclotron_radius),
        cmocka_unit_test(either_sign_drifts_at_e_cross_b),
        cmocka_unit_test(momentum_is_conserved),
        cmocka_unit_test(shapes_have_their_sizes),
        cmocka_unit_test(a_state_that_is_not_finite_fails_and_keeps_the_last_good_one),
    };
    return suite_run(argc, argv, tests, G_N_ELEMENTS(tests));
}
