// Swarms in gases for which theory has the exact answer, and the errors that come with the measurements.
#include "proto/gas.h"
#include "tests/engine/suite.h"
#include "tests/gas/gases.h"

constexpr double CHARGE_TO_MASS = ELEMENTARY_CHARGE / ELECTRON_MASS;
constexpr double FIELD = 5e4; // V/m, along -z

static Run *run_swarm(const char *gas, const char *field, int electrons, double step) {
    Run *run = run_job(suite_device, nullptr,
                       "{seed: 1, time: {step: %g, end: 1.2 ns}, interaction: {law: none}, gas: %s, field: {%s},"
                       " particles: [{species: electron, count: %d}], output: {swarm_after: 0.6 ns}}",
                       step, gas, field, electrons);
    assert_done(run);
    return run;
}

static const Nbody__Swarm *swarm_of(const Run *run) {
    return engine_progress(run->engine)->swarm;
}

static double thermal_ev(double kelvin) {
    return 1.5 * BOLTZMANN_CONSTANT * kelvin / ELEMENTARY_CHARGE;
}

// The rate at which momentum is lost, for a constant collision rate in units of UNIT_RATE.
static double friction(double rate, double mass_ratio) {
    return rate * UNIT_RATE / (1 + mass_ratio);
}

static void with_no_field_a_swarm_takes_the_temperature_of_the_gas(void **) {
    const double speeds[] = {0, 1e6};
    for (size_t i = 0; i < G_N_ELEMENTS(speeds); i++) {
        g_autoptr(Run) run = run_job(suite_device, nullptr,
                                     "{seed: 1, time: {step: 0.2 ns, end: 40 ns}, interaction: {law: none}, gas: %s,"
                                     " particles: [{species: electron, count: 6000, velocity: [%g, 0, 0]}],"
                                     " output: {swarm_after: 8 ns}}",
                                     MODEL_GAS(Spheres, 300, ""), speeds[i]);
        assert_done(run);
        assert_near(swarm_of(run)->mean_energy_ev->value / thermal_ev(300), 1, 0.01);
    }
}

// A collision changes the energy by 3e-5, so any bias in rounding would show. It takes 2e10 of them. The gas is
// cold, since the few collisions near the Ramsauer minimum would make a warm one slow to settle.
static void so_does_one_in_argon(void **) {
    if (!g_str_equal(suite_backend, "cuda"))
        skip();
    g_autoptr(Run) run = run_job(suite_device, nullptr,
                                 "{seed: 1, time: {step: 50 ns, end: 7 us}, interaction: {law: none},"
                                 " gas: {density: 2.5e25, temperature: 50, components: [Ar]},"
                                 " particles: [{species: electron, count: 50000}], output: {swarm_after: 4 us}}");
    assert_done(run);
    assert_near(swarm_of(run)->mean_energy_ev->value / thermal_ev(50), 1, 0.01);
}

// Wannier's energy, and Einstein's relation with the energy across the field.
static void a_constant_rate_gives_wanniers_swarm(void **) {
    const double ratio = 0.01, drift = CHARGE_TO_MASS * FIELD / friction(10, ratio);
    const double energy = thermal_ev(500) + (1 + 1 / ratio) * drift * drift / 2 / CHARGE_TO_MASS;
    const double diffusion = 2.0 / 3 * energy * CHARGE_TO_MASS / friction(10, ratio);
    const double steps[] = {3e-12, 3e-11};
    for (size_t i = 0; i < G_N_ELEMENTS(steps); i++) {
        g_autoptr(Run) run = run_swarm(MODEL_GAS(Maxwell, 500, ""), "electric: [0, 0, -5e4]", 20000, steps[i]);
        const Nbody__Swarm *swarm = swarm_of(run);
        assert_near(swarm->mean_energy_ev->value / energy, 1, 0.01);
        assert_near(swarm->bulk_drift->value[2] / drift, 1, 0.02);
        assert_near(swarm->flux_drift->value[2], drift, 4 * swarm->flux_drift->error[2]);
        assert_near((swarm->bulk_diffusion->value[0] + swarm->bulk_diffusion->value[1]) / 2 / diffusion, 1, 0.04);
        assert_small(swarm->growth_rate->value, 0);
        assert_near((double)engine_progress(run->engine)->collisions / (20000 * 1.2e-9 * 10 * UNIT_RATE), 1, 0.002);
    }
}

static void a_magnetic_field_turns_the_drift(void **) {
    const double teslas[] = {2, 10}; // the stronger turns a flight by three radians
    for (size_t i = 0; i < G_N_ELEMENTS(teslas); i++) {
        g_autofree char *field = g_strdup_printf("electric: [0, 0, -2e5], magnetic: [%g, 0, 0]", teslas[i]);
        g_autoptr(Run) run = run_swarm(MODEL_GAS(Maxwell, 0, ""), field, 5000, 2e-11);
        double hall = CHARGE_TO_MASS * teslas[i] / friction(10, 0.01);
        double along = CHARGE_TO_MASS * 2e5 / friction(10, 0.01) / (1 + hall * hall);
        assert_near(swarm_of(run)->bulk_drift->value[2] / along, 1, 0.025);
        assert_near(swarm_of(run)->bulk_drift->value[1] / (-hall * along), 1, 0.025);
    }
}

static void a_mixture_obeys_blancs_law(void **) {
    g_autoptr(Run) run = run_swarm("{density: 1e25, temperature: 0, components: [{name: Maxwell, file: gases, fraction:"
                                   " 0.7}, {name: Void, file: gases, fraction: 0.1}, {name: Ar, fraction: 0},"
                                   " {name: Heavy, file: gases, fraction: 0.2}]}",
                                   "electric: [0, 0, -5e4]", 15000, 2e-11);
    double drift = CHARGE_TO_MASS * FIELD / (friction(7, 0.01) + friction(6, 0.002));
    double cooling = 2 * (friction(7, 0.01) * 0.01 / 1.01 + friction(6, 0.002) * 0.002 / 1.002);
    assert_near(swarm_of(run)->bulk_drift->value[2] / drift, 1, 0.02);
    assert_near(swarm_of(run)->mean_energy_ev->value / (FIELD * drift / cooling), 1, 0.01);
}

static void an_effective_cross_section_includes_the_inelastic_ones(void **) {
    const struct {
        const char *gas;
        double rate;
        size_t notes;
    } cases[] = {{MODEL_GAS(Lumped, 0, ""), 10, 0}, {MODEL_GAS(Overdrawn, 0, ""), 15, 1}};
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(Run) run = run_swarm(cases[i].gas, "electric: [0, 0, -5e4]", 500, 2e-11);
        const Nbody__Progress *progress = engine_progress(run->engine);
        assert_near((double)progress->collisions / (500 * 1.2e-9 * UNIT_RATE), cases[i].rate, 0.1);
        assert_int_equal(progress->n_notes, cases[i].notes);
        assert_true(cases[i].notes == 0 || strstr(progress->notes[0], "Overdrawn: the inelastic cross sections sum"));
    }
}

// A uniformly charged ball of drifting electrons stays one, and its volume grows at a constant rate.
static void space_charge_swells_a_ball(void **) {
    constexpr int COUNT = 1000;
    const double radius = 1e-3, weight = 1e5, end = 4e-9;
    g_autoptr(Run) start = run_job(suite_device, nullptr,
                                   "{seed: 1, time: {step: 1, steps: 0}, interaction: {law: none},"
                                   " particles: [{species: electron, count: %d, shape: ball, size: %g}]}",
                                   COUNT, radius);
    Particle *rows = (Particle *)start->final->data;
    for (int i = 0; i < COUNT; i++)
        rows[i].weight = weight;
    g_autoptr(Run) run =
        run_job(suite_device, rows,
                "{seed: 1, time: {step: 40 ps, end: %g}, interaction: {law: coulomb, softening: 10 um},"
                " gas: %s, particles: [{file: ball, species: electron, count: %d}]}",
                end, MODEL_GAS(Maxwell, 0, ""), COUNT);
    assert_done(run);
    double before = 0, after = 0;
    for (int i = 0; i < COUNT; i++) {
        for (int axis = 0; axis < 3; axis++) {
            before += pow(rows[i].position[axis], 2);
            after += pow(run_particle(run, i)->position[axis], 2);
        }
    }
    double mobility = CHARGE_TO_MASS / friction(10, 0.01), charge = COUNT * weight * ELEMENTARY_CHARGE;
    assert_near(pow(after / before, 1.5) - 1, 3 * mobility * 8.98755e9 * charge * end / pow(radius, 3), 0.04);
}

constexpr int MEASURES = 6;

static void measure(int seed, int electrons, double step, double *values, double *errors) {
    g_autoptr(Run) run = run_job(suite_device, nullptr,
                                 "{seed: %d, time: {step: %g, end: 0.36 ns}, interaction: {law: none},"
                                 " gas: {density: 2.5e25, temperature: 0, components: [Ar]},"
                                 " field: {electric: [0, 0, -5e6]}, particles: [{species: electron, count: %d}],"
                                 " population: {limit: %d, at_limit: resample}, output: {swarm_after: 0.06 ns}}",
                                 seed, step, electrons, 2 * electrons);
    assert_done(run);
    const Nbody__Swarm *swarm = swarm_of(run);
    const double found[MEASURES][2] = {{swarm->mean_energy_ev->value, swarm->mean_energy_ev->error},
                                       {swarm->growth_rate->value, swarm->growth_rate->error},
                                       {swarm->flux_drift->value[2], swarm->flux_drift->error[2]},
                                       {swarm->bulk_drift->value[2], swarm->bulk_drift->error[2]},
                                       {swarm->bulk_diffusion->value[0], swarm->bulk_diffusion->error[0]},
                                       {swarm->bulk_diffusion->value[2], swarm->bulk_diffusion->error[2]}};
    for (int i = 0; i < MEASURES; i++) {
        values[i] = found[i][0];
        errors[i] = found[i][1];
    }
}

static void results_do_not_move_with_the_step(void **) {
    double fine[MEASURES], coarse[MEASURES], fine_errors[MEASURES], coarse_errors[MEASURES];
    measure(1, 20000, 1e-12, fine, fine_errors);
    measure(2, 20000, 1e-11, coarse, coarse_errors);
    for (int i = 0; i < MEASURES; i++) {
        assert_small(coarse_errors[i] / coarse[i], i < 4 ? 0.015 : 0.08);
        assert_near(coarse[i], fine[i], 4.5 * hypot(fine_errors[i], coarse_errors[i]));
    }
}

static void errors_match_the_scatter_between_seeds(void **) {
    constexpr int SEEDS = 80; // which give the scatter to 8%
    double sums[MEASURES] = {}, squares[MEASURES] = {}, variances[MEASURES] = {};
    for (int seed = 1; seed <= SEEDS; seed++) {
        double values[MEASURES], errors[MEASURES];
        measure(seed, 300, 2e-12, values, errors);
        for (int i = 0; i < MEASURES; i++) {
            sums[i] += values[i];
            squares[i] += values[i] * values[i];
            variances[i] += errors[i] * errors[i] / SEEDS;
        }
    }
    for (int i = 0; i < MEASURES; i++) {
        double ratio = sqrt((squares[i] - sums[i] * sums[i] / SEEDS) / (SEEDS - 1) / variances[i]);
        assert_near(ratio, 1, 0.33);
    }
}

static void a_bounded_swarm_has_only_means(void **) {
    g_autoptr(Run) run = run_job(suite_device, nullptr,
                                 "{seed: 1, time: {step: 10 ps, steps: 10}, interaction: {law: none}, gas: %s,"
                                 " walls: {radius: {max: 1 um, kind: reflect}}, output: {swarm_after: 0},"
                                 " particles: [{species: electron, count: 10}]}",
                                 MODEL_GAS(Maxwell, 300, ""));
    assert_done(run);
    assert_true(swarm_of(run)->mean_energy_ev->value > 0);
    assert_null(swarm_of(run)->bulk_diffusion);
    assert_non_null(strstr(engine_progress(run->engine)->notes[0], "only its means"));
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(with_no_field_a_swarm_takes_the_temperature_of_the_gas),
        cmocka_unit_test(so_does_one_in_argon),
        cmocka_unit_test(a_constant_rate_gives_wanniers_swarm),
        cmocka_unit_test(a_magnetic_field_turns_the_drift),
        cmocka_unit_test(a_mixture_obeys_blancs_law),
        cmocka_unit_test(an_effective_cross_section_includes_the_inelastic_ones),
        cmocka_unit_test(space_charge_swells_a_ball),
        cmocka_unit_test(results_do_not_move_with_the_step),
        cmocka_unit_test(errors_match_the_scatter_between_seeds),
        cmocka_unit_test(a_bounded_swarm_has_only_means),
    };
    gases_enter_folder();
    return suite_run(argc, argv, tests, G_N_ELEMENTS(tests));
}
