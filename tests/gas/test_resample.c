// `at_limit: resample` bounds a population, keeps each species' weight and has no bias.
#include "tests/engine/suite.h"

static void a_swarm_grows_a_millionfold_in_bounded_memory(void **) {
    g_autoptr(Run) run = run_job(suite_device, nullptr,
                                 "{seed: 1, time: {step: 10 ps, end: 1.2 ns}, interaction: {law: none},"
                                 " gas: {density: 2.5e25, temperature: 0, components: [Ar]}, species: {ion: {}},"
                                 " field: {electric: [0, 0, -5e6]}, particles: [{species: electron, count: 3000}],"
                                 " population: {limit: 8000, at_limit: resample}}");
    assert_done(run);
    for (long row = 0; row <= 120; row++) {
        double electrons = run_series(run, row, "electron");
        assert_small(run_series(run, row, "particles"), 8000);
        assert_near(electrons - run_series(run, row, "ion"), 3000, 1e-12 * electrons);
    }
    assert_near(log(run_series(run, 120, "electron") / run_series(run, 20, "electron")) / 1e-9, 1.29e10, 0.03e10);
    assert_near(engine_progress(run->engine)->ions / run_series(run, -1, "ion"), 1, 1e-12);
    const Nbody__Progress *progress = engine_progress(run->engine);
    assert_int_equal(3000 + progress->created - progress->removed, run->final->len);
}

constexpr int ROWS = 12;
constexpr int SEEDS = 400;

// Particles of unequal weights all split once, which passes the limit.
static Run *split_once(int seed, const char *law) {
    Particle rows[ROWS];
    for (int i = 0; i < ROWS; i++)
        rows[i] = (Particle){.position = {i}, .mass = 1, .charge = 1, .weight = 1 + i * i};
    Run *run = run_job(suite_device, rows,
                       "{seed: %d, units: natural, time: {step: 1e-9, steps: 1}, interaction: {law: %s},"
                       " species: {a: {mass: 1, charge: 1}}, particles: [{file: rows, species: a, count: %d}],"
                       " rules: [{species: a, create: [a], per_step: 1}], output: {forces: true},"
                       " population: {limit: 15, at_limit: resample}}",
                       seed, law, ROWS);
    assert_done(run);
    return run;
}

static void each_particle_keeps_its_weight_on_average(void **) {
    double means[ROWS] = {}, total = 2 * (ROWS + 506);
    for (int seed = 1; seed <= SEEDS; seed++) {
        g_autoptr(Run) run = split_once(seed, "none");
        assert_in_range(run->final->len, 1, 7);
        assert_near(run_series(run, -1, "a"), total, 1e-10);
        for (size_t i = 0; i < run->final->len; i++)
            means[lround(run_particle(run, i)->position[0])] += run_particle(run, i)->weight / SEEDS;
    }
    // A tooth weighs a seventh of the total, and the two halves of a particle get up to one more or less each.
    for (int i = 0; i < ROWS; i++)
        assert_near(means[i], 2 * (1 + i * i), 4 * total / 7 * sqrt(fmin(4.0 * (1 + i * i) * 7 / total, 1) / SEEDS));
}

static void forces_come_from_the_new_weights(void **) {
    g_autoptr(Run) run = split_once(1, "coulomb, softening: 0.5, precision: double");
    for (size_t i = 0; i < run->final->len; i++) {
        double expected = 0;
        for (size_t j = 0; j < run->final->len; j++) {
            double gap = run_particle(run, i)->position[0] - run_particle(run, j)->position[0];
            expected += run_particle(run, j)->weight * gap / pow(gap * gap + 0.25, 1.5);
        }
        assert_near(g_array_index(run->forces, Force, i).acceleration[0], expected, 1e-9);
    }
}

static void a_rare_species_is_left_alone(void **) {
    g_autoptr(Run) run = run_job(suite_device, nullptr,
                                 "{seed: 1, units: natural, time: {step: 1, steps: 30}, interaction: {law: none},"
                                 " species: {rare: {mass: 1}, common: {mass: 1}},"
                                 " particles: [{species: rare, count: 5}, {species: common, count: 1}],"
                                 " rules: [{species: common, create: [common], per_step: 1}],"
                                 " population: {limit: 3000, at_limit: resample}}");
    assert_done(run);
    assert_near(run_series(run, -1, "common") / 0x1p30, 1, 1e-12);
    for (size_t i = 0; i < 5; i++)
        assert_true(run_particle(run, i)->id == i && run_particle(run, i)->weight == 1);
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_swarm_grows_a_millionfold_in_bounded_memory),
        cmocka_unit_test(each_particle_keeps_its_weight_on_average),
        cmocka_unit_test(forces_come_from_the_new_weights),
        cmocka_unit_test(a_rare_species_is_left_alone),
    };
    return suite_run(argc, argv, tests, G_N_ELEMENTS(tests));
}
