// Conducting plates: image charges, drifting species, the long tail, and the induced signal.
#include "kernels/physics/vector.h"
#include "tests/engine/suite.h"

#define CHARGES                                                                                                        \
    "units: natural, seed: 2, species: {p: {mass: 1, charge: 1}, n: {mass: 1, charge: -1}, probe: {mass: 1}}"

static const Force *force_at(const Run *run, size_t index) {
    return &g_array_index(run->forces, Force, index);
}

static void one_charge_feels_its_image(void **) {
    const char *solvers[] = {"direct", "tree", "auto"};
    for (size_t i = 0; i < G_N_ELEMENTS(solvers); i++) {
#define ONE                                                                                                            \
    "{" CHARGES ", interaction: {law: coulomb, softening: 0, solver: %s}, time: {step: 1e-3, steps: %d},"              \
    " walls: {%s}, particles: [{species: p, count: 1, center: [3, 3, 3]}], output: {forces: true}}"
        g_autoptr(Run) below = run_job(suite_device, nullptr, ONE, solvers[i], 0, "z: {min: 1, kind: conductor}");
        assert_done(below);
        assert_near(force_at(below, 0)->acceleration[2], -1.0 / 16, 1e-7);
        assert_near(force_at(below, 0)->potential, -1.0 / 4, 1e-7);
        assert_near(run_series(below, 0, "potential_energy"), -1.0 / 8, 1e-7);
        g_autoptr(Run) beside = run_job(suite_device, nullptr, ONE, solvers[i], 1, "x: {max: 3.5, kind: conductor}");
        assert_near(run_particle(beside, 0)->velocity[0], 1e-3, 1e-9);
    }
}

// The Green's function of a gap from 0 to 1, by brute force: pairs of images, and Richardson's extrapolation.
static void add_images(Force *sum, const Particle *target, const Particle *source, int axis, double softening) {
    constexpr int ORDERS = 4;
    constexpr int FIRST = 64;
    Vector aside = vector_subtract(vector_load(target->position), vector_load(source->position));
    if (vector_length(vector_with(aside, axis, 0)) > 14)
        return; // it has fallen to 1e-19
    long double partial[4] = {}, table[ORDERS][4];
    for (int n = 0, order = 0; order < ORDERS; n++) {
        for (int image = 0; image < (n > 0 ? 4 : 2); image++) {
            double sign = image % 2 ? -1 : 1, d[3], square = softening * softening;
            for (int k = 0; k < 3; k++) {
                d[k] = target->position[k] -
                       (k == axis ? sign * source->position[k] + (image < 2 ? 2 * n : -2 * n) : source->position[k]);
                square += d[k] * d[k];
            }
            double potential = n == 0 && image == 0 && target == source ? 0 : sign * source->charge / sqrt(square);
            for (int k = 0; k < 3 && potential != 0; k++)
                partial[k] += potential * d[k] / square;
            partial[3] += potential;
        }
        if (n == FIRST << order)
            memcpy(table[order++], partial, sizeof partial);
    }
    for (int k = 0; k < 4; k++) {
        long double value = 0; // the polynomial in 1 / (n + 1/2)^2, at 0
        for (int i = 0; i < ORDERS; i++) {
            long double term = table[i][k], own = powl((FIRST << i) + 0.5L, 2);
            for (int j = 0; j < ORDERS; j++)
                term *= i == j ? 1 : own / (own - powl((FIRST << j) + 0.5L, 2));
            value += term;
        }
        *(k < 3 ? &sum->acceleration[k] : &sum->potential) += (double)value;
    }
}

// Over a few of the first `count` particles, which are the charged ones.
static double force_error(const Run *run, size_t count, size_t samples, int axis, double softening) {
    double squares = 0, sampled = 0;
    for (size_t i = 0; i < count; i += 1 + count / samples, sampled++) {
        Force exact = {};
        for (size_t j = 0; j < count; j++)
            add_images(&exact, run_particle(run, i), run_particle(run, j), axis, softening);
        Vector expected = vector_scale(vector_load(exact.acceleration), run_particle(run, i)->charge);
        Vector miss = vector_subtract(vector_load(force_at(run, i)->acceleration), expected);
        squares += vector_dot(miss, miss) / vector_dot(expected, expected);
    }
    return sqrt(squares / sampled);
}

static void two_plates_hold_the_solvers_error(void **) {
    const struct {
        const char *interaction;
        int count, dimensions;
        double length, bound;
    } cases[] = {
        {"solver: direct", 2, 3, 0.3, 1e-5},     {"solver: direct", 1500, 3, 0.3, 1e-5},
        {"solver: direct", 300, 3, 12, 1e-5},    {"solver: direct", 600, 2, 0.3, 1e-5},
        {"solver: tree", 3000, 3, 0.5, 1e-3},    {"solver: tree, tolerance: 1e-5", 1500, 3, 0.3, 1e-5},
        {"solver: auto", 2100, 3, 3, 1e-3},      {"precision: double", 40, 3, 0.3, 1e-10},
        {"precision: double", 40, 3, 20, 1e-10}, {"solver: tree", 2500, 3, 30, 1e-3},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(Run) run =
            run_job(suite_device, nullptr,
                    "{" CHARGES ", dimensions: %d, interaction: {law: coulomb, softening: 1e-3, %s}, time: {steps: 0},"
                    " walls: {y: {min: 0, max: 1, kind: conductor}}, output: {forces: true}, particles: ["
                    "{species: p, count: %d, shape: ball, size: 0.2, center: [0, 0.75, 0]},"
                    "{species: n, count: %d, shape: line, from: [0, 0.02, 0], to: [%g, 0.4, 0]},"
                    "{species: probe, count: 4, shape: line, from: [-0.3, 0, 0], to: [0.4, 0, 0]},"
                    "{species: probe, count: 4, shape: line, from: [-0.3, 1, 0], to: [0.4, 1, 0]}]}",
                    cases[i].dimensions, cases[i].interaction, cases[i].count - cases[i].count / 3 - 1,
                    cases[i].count / 3 + 1, cases[i].length);
        assert_done(run);
        size_t count = (size_t)cases[i].count;
        assert_small(force_error(run, count, 3, 1, 1e-3), cases[i].bound);
        for (size_t probe = count; probe < count + 8; probe++)
            assert_small(force_at(run, probe)->potential / (double)count, cases[i].bound);
    }
}

// Many particles, for the grid of nodes, which is laid out by the plates' axis.
static void two_plates_across_each_axis(void **) {
    for (int axis = 0; axis < 3; axis++) {
        g_autoptr(Run) run =
            run_job(suite_device, nullptr,
                    "{" CHARGES ", interaction: {law: coulomb, softening: 1e-3}, time: {steps: 0},"
                    " walls: {%c: {min: 0, max: 1, kind: conductor}}, output: {forces: true},"
                    " particles: [{species: p, count: 300, shape: ball, size: 0.1, center: [0.2, 0.3, 0.4]},"
                    " {species: n, count: 300, shape: line, from: [0.9, 0.6, 0.5], to: [0.6, 0.7, 0.2]}]}",
                    "xyz"[axis]);
        assert_done(run);
        assert_small(force_error(run, 600, 3, axis, 1e-3), 1e-5);
    }
}

// Clumps that fill cells with grids, next to each other and far apart, in a haze whose cells have none.
static Run *run_wide_cloud(Device *device, const char *interaction, int dimensions, int axis, int each, double width) {
    const struct {
        const char *species, *shape;
        double size, x, y;
    } clumps[] = {{"p", "ball", 0.4, 0, 0},      {"n", "cube", 0.9, 1.7, 0.3},      {"p", "ball", 0.45, 3.9, -2.2},
                  {"p", "cube", 0.7, -2.1, 4.4}, {"p", "ball", 0.3, width / 3, 11}, {"n", "ball", 0.3, 7, -width / 2}};
    g_autoptr(GString) groups = g_string_new("");
    for (size_t i = 0; i < G_N_ELEMENTS(clumps); i++) {
        double at[3], to[3];
        at[axis] = 0.5;
        to[axis] = 0.1;
        at[axis == 0] = clumps[i].x;
        to[axis == 0] = i % 2 ? width : -9;
        at[axis == 2 ? 1 : 2] = dimensions == 3 ? clumps[i].y : 0;
        to[axis == 2 ? 1 : 2] = dimensions == 3 ? 5.0 * (double)i - 9 : 0;
        g_string_append_printf(groups,
                               "{species: %s, count: %d, shape: %s, size: %g, center: [%g, %g, %g]},"
                               "{species: p, count: %d, shape: line, from: [%g, %g, %g], to: [%g, %g, %g]},",
                               clumps[i].species, each, clumps[i].shape, clumps[i].size, at[0], at[1], at[2], each / 3,
                               at[0], at[1], at[2], to[0], to[1], to[2]);
    }
    return run_job(device, nullptr,
                   "{" CHARGES ", dimensions: %d, interaction: {law: coulomb, softening: 1e-3, %s}, particles: [%s"
                   "{species: probe, count: 9, shape: line, from: [%s], to: [%s]}], time: {step: 1e-9, steps: 1},"
                   " walls: {%c: {min: 0, max: 1, kind: conductor}}, output: {forces: true}}",
                   dimensions, interaction, groups->str, axis ? "-3, 0, 0" : "0, -3, 0", axis ? "9, 0, 0" : "0, 9, 0",
                   "xyz"[axis]);
}

static void a_wide_cloud_holds_the_solvers_error(void **) {
    const struct {
        const char *interaction;
        int dimensions, axis, each;
        double width, bound;
    } cases[] = {
        {"solver: direct", 3, 2, 1500, 40, 1e-5},
        {"solver: tree", 3, 0, 900, 3000, 1e-3},
        {"solver: direct", 3, 1, 400, 1e6, 1e-5},
        {"solver: direct", 2, 1, 400, 100, 1e-5},
        {"solver: direct", 2, 0, 300, 1e12, 1e-5},
        {"solver: direct, precision: double", 2, 0, 400, 30, 1e-10},
        {"solver: direct, precision: double", 2, 0, 300, 1e12, 1e-7},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(Run) run = run_wide_cloud(suite_device, cases[i].interaction, cases[i].dimensions, cases[i].axis,
                                            cases[i].each, cases[i].width);
        assert_done(run);
        size_t count = run->final->len - 9;
        assert_small(force_error(run, count, 13, cases[i].axis, 1e-3), cases[i].bound);
        for (size_t probe = count; probe < count + 9; probe++)
            assert_small(force_at(run, probe)->potential / cases[i].each, cases[i].bound);
    }
}

// Groups take their sums in any order, and a clock ends their launches.
static void a_wide_cloud_repeats_across_thread_counts(void **) {
    g_autoptr(Run) plain = run_wide_cloud(suite_device, "solver: direct", 3, 2, 1500, 40);
    Device *device = harness_open(suite_backend, 3);
    Run *other = run_wide_cloud(device, "solver: direct", 3, 2, 1500, 40);
    assert_done(other);
    assert_true(run_same(other, plain));
    run_free(other);
    device_close(device);
}

static void images_keep_the_energy(void **) {
    g_autoptr(Run) run =
        run_job(suite_device, nullptr,
                "{" CHARGES ", interaction: {law: coulomb, softening: 0.05}, time: {step: 1e-4, steps: 40},"
                " walls: {z: {min: 0, max: 1, kind: conductor}},"
                " particles: [{species: p, count: 400, shape: ball, size: 0.1, center: [0, 0, 0.6]}]}");
    assert_done(run);
    assert_int_equal(run->final->len, 400);
    double kinetic = run_series(run, -1, "kinetic_energy");
    assert_near(run_series(run, 0, "potential_energy") - run_series(run, -1, "potential_energy"), kinetic,
                1e-3 * kinetic);
}

// Of a column of the signal: 1 is the current, and then come the species.
static double induced_charge(const Run *run, size_t column) {
    size_t columns = 2 + run->job->n_species;
    const double *cells = (const double *)run->signal->data;
    double charge = 0;
    for (size_t i = columns; i < run->signal->len; i += columns)
        charge += cells[i + column] * (cells[i] - cells[i - columns]);
    return charge;
}

#define GAP                                                                                                            \
    "seed: 3, field: {electric: [0, 0, -40 kV/cm]}, walls: {z: {min: 0, max: 128 um, kind: conductor}},"               \
    " species: {ion: {mass: 40 u, charge: 1 e, mobility: 1.5 cm2/V/s}}"

static void a_pair_induces_one_charge_wherever_it_starts(void **) {
    const double heights[] = {0, 17e-6, 100e-6, 128e-6}, steps[] = {1e-12, 7e-12, 1e-9};
    for (size_t i = 0; i < G_N_ELEMENTS(heights) * G_N_ELEMENTS(steps); i++) {
        double height = heights[i / G_N_ELEMENTS(steps)];
        g_autoptr(Run) run =
            run_job(suite_device, nullptr,
                    "{" GAP ", interaction: {law: none}, time: {step: %g, end: 1 us}, output: {series_every: %zu},"
                    " particles: [{species: electron, count: 1, center: [0, 0, %g]},"
                    " {species: ion, count: 1, center: [0, 0, %g]}]}",
                    steps[i % G_N_ELEMENTS(steps)], 1 + i % 2 * 99, height, height);
        assert_done(run);
        assert_near(induced_charge(run, 1) / ELEMENTARY_CHARGE, -1, 1e-9);
        assert_near(induced_charge(run, 2) / ELEMENTARY_CHARGE, -height / 128e-6, 1e-9);
        assert_near(engine_progress(run->engine)->gain->mean, 1, 0);
    }
}

static void the_ion_tail_takes_few_steps(void **) {
#define TAIL                                                                                                           \
    "{" GAP ", interaction: {law: none}, time: {step: 1 ps, end: %s}, output: {snapshot_every: %d},"                   \
    " particles: [{species: electron, count: 1}, {species: ion, count: 1, center: [0, 0, 120 um]}]}"
    g_autoptr(Run) whole = run_job(suite_device, nullptr, TAIL, "1 us", 0);
    assert_done(whole);
    assert_in_range(run_series_rows(whole), 64, 160);
    assert_near(g_array_index(whole->absorbed_times, double, 1), 120e-6 / 600, 1e-18);
    const double *late = &g_array_index(whole->signal, double, whole->signal->len - 2 * 4);
    assert_near(late[1] / ELEMENTARY_CHARGE * 128e-6, -600, 1e-6);

    g_autoptr(Run) part = run_job(suite_device, nullptr, TAIL, "100.003 ns", 25000);
    assert_near(run_series(part, -1, "step"), 100003, 0);
    assert_near(run_particle(part, 0)->position[2], 120e-6 - 600 * 100.003e-9, 1e-15);
    assert_int_equal(part->snapshots->len, 2 + 4);
}

// A uniform ball of drifting charge grows as R^3 = R0^3 + 3 mobility Q t.
static void a_drifting_cloud_expands_through_the_tail(void **) {
    g_autoptr(Run) run = run_job(suite_device, nullptr,
                                 "{units: natural, seed: 1, species: {ion: {mass: 1, charge: 1, mobility: 1e-3}},"
                                 " interaction: {law: coulomb, softening: 0.02}, time: {step: 1e-4, end: 30},"
                                 " particles: [{species: ion, count: 1000, shape: ball, size: 1}]}");
    assert_done(run);
    assert_in_range(run_series_rows(run), 100, 300);
    double squares = 0;
    for (size_t i = 0; i < 1000; i++)
        squares += pow(vector_length(vector_load(run_particle(run, i)->position)), 2) / 1000;
    assert_near(sqrt(squares / 0.6) / cbrt(1 + 3 * 30.0), 1, 0.02);
}

static void drifting_charges_that_come_to_rest_stay_there(void **) {
#define STALLING                                                                                                       \
    "{units: natural, species: {p: {mass: 1, charge: 1, mobility: 1}, n: {mass: 1, charge: -1, mobility: 1}},"         \
    " interaction: {law: coulomb, softening: 0.1}, time: {step: 2e-4, end: 2}, %s,"                                    \
    " particles: [{species: p, count: 1}, {species: %s, count: 1, center: [1, 0, 0]}]}"
    g_autoptr(Run) pair = run_job(suite_device, nullptr, STALLING, "name: a", "n");
    assert_done(pair);
    assert_near(run_particle(pair, 0)->position[0], 0.5, 1e-6);
    assert_near(run_particle(pair, 1)->position[0], 0.5, 1e-6);
    // One lies on the wall, and the other where its push balances the applied field.
    g_autoptr(Run) pile = run_job(suite_device, nullptr, STALLING,
                                  "field: {electric: [-20, 0, 0]}, walls: {x: {min: 0, kind: reflect}}", "p");
    assert_done(pile);
    double height = run_particle(pile, 1)->position[0];
    assert_near(height / pow(height * height + 0.01, 1.5), 20, 1e-4);
    // A field that parts the pair leaves the steps free to grow.
    g_autoptr(Run) parted = run_job(suite_device, nullptr, STALLING, "field: {electric: [-50, 0, 0]}", "n");
    assert_in_range(run_series_rows(parted), 100, 300);
}

// A neutral particle with inertia keeps the steps short.
static void a_plasma_that_shields_the_field_takes_short_steps(void **) {
#define PLASMA                                                                                                         \
    "{units: natural, seed: 1, replicas: 2, interaction: {law: coulomb, softening: 0.3}, field: {electric: [5, 0, "    \
    "0]},"                                                                                                             \
    " species: {p: {mass: 1, charge: 1, mobility: 1}, n: {mass: 1, charge: -1, mobility: 1}, probe: {mass: 1}},"       \
    " time: {step: 1e-4, end: 0.5}, particles: [{species: p, count: 100, shape: ball, size: 0.5},"                     \
    " {species: n, count: 100, shape: ball, size: 0.5}%s]}"
    g_autoptr(Run) run = run_job(suite_device, nullptr, PLASMA, "");
    g_autoptr(Run) fine = run_job(suite_device, nullptr, PLASMA, ", {species: probe, count: 1}");
    assert_done(run);
    assert_near(run_series(run, -1, "kinetic_energy") / run_series(fine, -1, "kinetic_energy"), 1, 0.01);
}

static void a_drifting_particle_slides_along_a_reflecting_wall(void **) {
    g_autoptr(Run) run = run_job(suite_device, nullptr,
                                 "{units: natural, species: {ion: {mass: 1, charge: -3, mobility: 2}},"
                                 " interaction: {law: none}, time: {step: 0.01, end: 50}, field: {electric: [1, 1, 0]},"
                                 " walls: {x: {min: -1, kind: reflect}}, particles: [{species: ion, count: 1}]}");
    assert_done(run);
    assert_near(run_particle(run, 0)->position[0], -1, 1e-12);
    assert_near(run_particle(run, 0)->position[1], -100, 1e-9);
}

static void a_gap_repeats_across_batches_and_checkpoints(void **) {
    const char *yaml = "{" GAP ", interaction: {law: coulomb, softening: 1 um}, time: {step: 2 ps, end: 1 us},"
                       " gas: {pressure: 1 bar, temperature: 293 K, components: [Ar]},"
                       " output: {absorbed: true, snapshot_every: 9000}, particles: [{species: electron, count: 8, "
                       "center: [0, 0, 80 um]}]}";
    g_autoptr(Run) whole = run_job(suite_device, nullptr, "%s", yaml);
    assert_done(whole);
    double gain = engine_progress(whole->engine)->gain->mean;
    assert_true(gain > 3);
    // Each pair gives a whole charge, and each first electron its part of one.
    assert_near(induced_charge(whole, 1) / ELEMENTARY_CHARGE, -8 * (gain - 80.0 / 128), 1e-6);

    g_autoptr(Run) pieces = run_create(suite_device, yaml, nullptr, 0);
    for (uint64_t batch = 1; pieces->status == ENGINE_RUNNING; batch = batch * 2 + 1) {
        run_reload(pieces, suite_device, nullptr);
        pieces->status = engine_advance(pieces->engine, 1, batch, &pieces->host, &pieces->error);
    }
    run_complete(pieces, UINT64_MAX);
    assert_true(run_same(whole, pieces));
}

// Each batch works the bodies out anew, and the ions' last velocities show their last bits.
static void a_tail_in_a_gas_repeats_step_by_step(void **) {
    const char *yaml = "{" GAP ", replicas: 4, interaction: {law: coulomb, softening: 1 um},"
                       " time: {step: 10 ps, end: 1 us}, gas: {pressure: 1 bar, temperature: 293 K, components: [Ar]},"
                       " output: {absorbed: true}, particles: [{species: ion, count: 40, shape: ball, size: 30 um,"
                       " center: [0, 0, 40 um]}]}";
    g_autoptr(Run) whole = run_job(suite_device, nullptr, "%s", yaml);
    assert_done(whole);
    g_autoptr(Run) pieces = run_create(suite_device, yaml, nullptr, 0);
    run_complete(pieces, 1);
    assert_true(run_same(whole, pieces));
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(one_charge_feels_its_image),
        cmocka_unit_test(two_plates_hold_the_solvers_error),
        cmocka_unit_test(two_plates_across_each_axis),
        cmocka_unit_test(a_wide_cloud_holds_the_solvers_error),
        cmocka_unit_test(a_wide_cloud_repeats_across_thread_counts),
        cmocka_unit_test(images_keep_the_energy),
        cmocka_unit_test(a_pair_induces_one_charge_wherever_it_starts),
        cmocka_unit_test(the_ion_tail_takes_few_steps),
        cmocka_unit_test(a_drifting_cloud_expands_through_the_tail),
        cmocka_unit_test(drifting_charges_that_come_to_rest_stay_there),
        cmocka_unit_test(a_plasma_that_shields_the_field_takes_short_steps),
        cmocka_unit_test(a_drifting_particle_slides_along_a_reflecting_wall),
        cmocka_unit_test(a_gap_repeats_across_batches_and_checkpoints),
        cmocka_unit_test(a_tail_in_a_gas_repeats_step_by_step),
    };
    return suite_run(argc, argv, tests, G_N_ELEMENTS(tests));
}
