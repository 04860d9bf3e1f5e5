// What single flights and collisions do, and the steps that a gas refuses.
#include "kernels/gas/tables.h"
#include "kernels/model.h"
#include "kernels/physics/electron.h"
#include "tests/engine/suite.h"
#include "tests/gas/gases.h"

constexpr double CHARGE_TO_MASS = ELEMENTARY_CHARGE / ELECTRON_MASS;
#define IONS "species: {ion: {}, anion: {}}"

static double energy_ev(const Particle *particle) {
    const double *v = particle->velocity;
    return (v[0] * v[0] + v[1] * v[1] + v[2] * v[2]) / 2 / CHARGE_TO_MASS;
}

static bool is_electron(const Particle *particle) {
    return particle->mass == ELECTRON_MASS;
}

// Electrons of one energy in no field, for one step that is long enough for all that they can do.
static Run *run_beam(const char *gas, int electrons, double ev) {
    Run *run = run_job(suite_device, nullptr,
                       "{seed: 1, time: {step: 0.1 ns, steps: 1}, interaction: {law: none}, gas: %s, " IONS ","
                       " particles: [{species: electron, count: %d, velocity: [%.17g, 0, 0]}]}",
                       gas, electrons, sqrt(2 * ev * CHARGE_TO_MASS));
    assert_done(run);
    return run;
}

static void flights_are_exact(void **) {
    const double time = 1e-9, field = 1e4, speed = 1e6, tesla = 0.1;
    const char *job = "{seed: 1, time: {step: 0.25 ns, end: 1 ns}, interaction: {law: none}, gas: %s,"
                      " field: {electric: [0, 0, -1e4], magnetic: [0, 0, %g]},"
                      " particles: [{species: electron, velocity: [1e6, 0, 0]}]}";
    g_autoptr(Run) falls = run_job(suite_device, nullptr, job, MODEL_GAS(Void, 0, ""), 0.0);
    g_autoptr(Run) turns = run_job(suite_device, nullptr, job, MODEL_GAS(Void, 0, ""), tesla);
    double drop = CHARGE_TO_MASS * field * time * time / 2, rate = CHARGE_TO_MASS * tesla, radius = speed / rate;
    assert_near(run_particle(falls, 0)->position[0] / (speed * time), 1, 1e-6);
    assert_near(run_particle(falls, 0)->position[2] / drop, 1, 1e-6);
    assert_near(run_particle(turns, 0)->position[0] / radius, sin(rate * time), 1e-5);
    assert_near(run_particle(turns, 0)->position[1] / radius, 1 - cos(rate * time), 1e-5);
    assert_near(run_particle(turns, 0)->position[2] / drop, 1, 1e-5);
}

// The highest real rate along the longest flight that an electron may be given, over the flight's trial rate.
static double flight_peak(const Gas *gas, const Electron *electron, Float3 molecule) {
    FlightPlan plan = electron_plan(electron, gas, gas->form, 0);
    double peak = 0;
    for (int i = 0; i <= 16; i++) {
        Float3 velocity = electron_fly(electron, gas, gas->form, plan.duration * (float)i / 16).velocity;
        Float3 relative = float3_add_scaled(velocity, -1, molecule);
        peak = fmax(peak, gas->rates[gas_cell(float3_add_dot(0, relative, relative), GAS_BIN_BITS)].total);
    }
    return peak * gas->bands[plan.row].half_life / M_LN2;
}

static void trials_keep_close_above_a_rate_that_peaks_at_rest(void **) {
    for (int tesla = 0; tesla <= 5; tesla += 5) {
        g_autoptr(Run) run = run_job(suite_device, nullptr,
                                     "{time: {step: 1 ps, steps: 0}, interaction: {law: none}, gas: %s,"
                                     " field: {electric: [0, 0, -5e6], magnetic: [%d, 0, 0]},"
                                     " particles: [{species: electron}]}",
                                     MODEL_GAS(Polar, 293, ""), tesla);
        g_autofree Model *model = g_new(Model, 1);
        g_autoptr(GPtrArray) notes = g_ptr_array_new_with_free_func(g_free);
        model_init(model, run->job, nullptr);
        GasTables tables = gas_tables_build(model, run->job, notes);
        gas_tables_bind(&tables, tables.block, &model->gas);
        constexpr int FLIGHTS = 100000;
        double sum = 0;
        Random random = random_stream(1, 0, 0, 0);
        for (int i = 0; i < FLIGHTS; i++) {
            // From 0.01 to 20 eV, in a field that space charge has made up to 100 times as strong or as weak.
            double speed = sqrt(2 * CHARGE_TO_MASS * 0.01 * pow(2000, random_uniform(&random)));
            float pull = (float)(5e6 * CHARGE_TO_MASS * pow(100, 2 * random_uniform(&random) - 1));
            Electron electron = {.velocity = float3_from(vector_scale(random_direction(&random, false), speed)),
                                 .acceleration = {0, 0, pull},
                                 .pull = pull,
                                 .per_pull = 1 / pull,
                                 .left = 1};
            double fastest = sqrt(3) * model->gas.molecules[0].thermal_speed;
            double peak = flight_peak(&model->gas, &electron,
                                      float3_from(vector_scale(random_direction(&random, false), fastest)));
            assert_small(peak, 1 + 1e-6);
            sum += peak;
        }
        assert_true(sum / FLIGHTS > 0.5); // a bound on the rate at all lower energies would give under 0.05
        g_free(tables.block);
    }
}

// 440 eV makes two of 200, four of 80 and eight of 20.
static void newborns_ionise_within_their_first_step(void **) {
    constexpr int COUNT = 300;
    g_autoptr(Run) run = run_beam(MODEL_GAS(Brittle, 0, ""), COUNT, 440);
    assert_int_equal(run->final->len, COUNT * (8 + 7));
    assert_near(engine_progress(run->engine)->ions, COUNT * 7, 0);
    assert_int_equal(engine_progress(run->engine)->collisions, COUNT * 7);
    int grandchildren = 0;
    for (size_t i = 0; i < run->final->len; i++) {
        const Particle *particle = run_particle(run, i);
        assert_int_equal(particle->id, i);
        assert_near(energy_ev(particle), is_electron(particle) ? 20 : 0, 1e-3);
        if (i < COUNT)
            continue;
        assert_in_range(particle->parent, 0, i - 1);
        assert_true(is_electron(run_particle(run, particle->parent)));
        grandchildren += particle->parent >= COUNT;
    }
    assert_int_equal(grandchildren, COUNT * 2 * 4);
}

static void opal_sharing_favours_a_slow_secondary(void **) {
    constexpr int COUNT = 20000;
    g_autoptr(Run) run = run_beam("{density: 1e25, temperature: 0, sharing: opal,"
                                  " components: [{name: Brittle, file: gases, opal_energy: 5 eV}]}",
                                  COUNT, 78);
    assert_int_equal(run->final->len, 3 * COUNT);
    double slow = 0;
    for (size_t i = COUNT; i < run->final->len; i++) {
        const Particle *particle = run_particle(run, i);
        if (!is_electron(particle))
            continue;
        assert_near(energy_ev(particle) + energy_ev(run_particle(run, particle->parent)), 38, 1e-3);
        assert_small(energy_ev(particle), 19.001);
        slow += energy_ev(particle) < 5;
    }
    assert_near(slow / COUNT, atan(1) / atan(19.0 / 5), 0.014);
}

// The level lies 5 eV above the partner's ionisation energy.
static void penning_transfer_frees_an_electron(void **) {
    constexpr int COUNT = 20000;
    g_autoptr(Run) run = run_beam("{density: 1e25, temperature: 0, components: [{name: Metastable, file: gases,"
                                  " fraction: 1}, {name: Brittle, file: gases, fraction: 1e-12}],"
                                  " penning: {from: Metastable, to: Brittle, probability: 0.3}}",
                                  COUNT, 60);
    assert_near(run_series(run, -1, "ion") / COUNT, 0.3, 0.013);
    assert_near(run_series(run, -1, "electron"), COUNT + run_series(run, -1, "ion"), 0);
    for (size_t i = 0; i < run->final->len; i++)
        assert_near(energy_ev(run_particle(run, i)), i < COUNT ? 15 : is_electron(run_particle(run, i)) ? 5 : 0, 1e-3);
}

static void an_electron_never_loses_more_than_it_has(void **) {
    const double energies[] = {44.99, 45.01};
    for (size_t i = 0; i < G_N_ELEMENTS(energies); i++) {
        g_autoptr(Run) run = run_beam(MODEL_GAS(Metastable, 0, ""), 100, energies[i]);
        for (size_t j = 0; j < run->final->len; j++)
            assert_near(energy_ev(run_particle(run, j)), fmod(energies[i], 45), 1e-3);
    }
}

static void attachment_leaves_anions(void **) {
    constexpr int COUNT = 20000;
    const struct {
        const char *gas;
        double rate;
    } cases[] = {{MODEL_GAS(Sticky, 0, ""), 0.05},
                 {MODEL_GAS(Crowded, 0, ""), 0.05},
                 {"{density: 2e25, temperature: 0, components: [{name: Crowded, file: gases}]}", 0.2}};
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(Run) run = run_beam(cases[i].gas, COUNT, 1);
        double left = run_series(run, -1, "electron");
        assert_near(left / COUNT, exp(-cases[i].rate * UNIT_RATE * 1e-10), 0.013);
        assert_near(run_series(run, -1, "anion"), COUNT - left, 0);
        assert_near(engine_progress(run->engine)->anions, COUNT - left, 0);
    }
}

static void ions_are_particles_only_where_they_matter(void **) {
    const char *laws[] = {"none", "coulomb, softening: 1 um"};
    for (size_t i = 0; i < G_N_ELEMENTS(laws); i++) {
        g_autoptr(Run) run = run_job(suite_device, nullptr,
                                     "{seed: 1, time: {step: 5 ps, steps: 40}, interaction: {law: %s},"
                                     " gas: {density: 2.5e25, temperature: 0, components: [Ar]},"
                                     " field: {electric: [0, 0, -5e6]}, particles: [{species: electron, count: 10}]}",
                                     laws[i]);
        assert_done(run);
        double ions = engine_progress(run->engine)->ions;
        assert_true(ions > 50);
        assert_near(run_series(run, -1, "electron"), 10 + ions, 0);
        assert_near(run->final->len, 10 + (1 + i) * ions, 0);
        for (size_t j = 0; j < run->final->len; j++)
            assert_true(is_electron(run_particle(run, j)) || energy_ev(run_particle(run, j)) == 0);
    }
}

// With no recoil, an electron's energy says how far it has come, whatever it met on the way.
static void walls_absorb_and_reflect_within_a_flight(void **) {
    g_autoptr(Run) run = run_job(suite_device, nullptr,
                                 "{seed: 1, time: {step: 50 ps, end: 1 us}, interaction: {law: none}, gas: %s,"
                                 " field: {electric: [0, 0, -1e6]}, output: {absorbed: true},"
                                 " walls: {z: {max: 100 um, kind: absorb}, x: {min: 0, max: 2 um, kind: reflect}},"
                                 " particles: [{species: electron, count: 500}]}",
                                 MODEL_GAS(Metastable, 0, ""));
    assert_done(run);
    assert_int_equal(run->absorbed->len, 500);
    for (size_t i = 0; i < run->absorbed->len; i++) {
        const Particle *particle = &g_array_index(run->absorbed, Particle, i);
        assert_near(particle->position[2], 100e-6, 1e-18);
        assert_near(particle->position[0], 1e-6, 1e-6);
        assert_near(fmod(energy_ev(particle), 45), 10, 2e-3);
    }
}

static void sources_feed_a_gas(void **) {
    g_autoptr(Run) run = run_job(suite_device, nullptr,
                                 "{seed: 1, time: {step: 0.5 ns, end: 3 ns}, interaction: {law: none}, gas: %s, " IONS
                                 ", sources: [{species: electron, per_time: 1e13, velocity: [1e6, 0, 0]}]}",
                                 MODEL_GAS(Sticky, 300, ""));
    assert_done(run);
    assert_near(run_series(run, -1, "electron") + run_series(run, -1, "anion"), 30000, 0);
    assert_near(run_series(run, -1, "electron") / (1e13 / (0.05 * UNIT_RATE)), 1, 0.05);
}

static void past_its_table_a_rate_keeps_its_value(void **) {
    const char *job = "{seed: 1, time: {step: 10 ps, steps: 3}, interaction: {law: none}, gas: %s, particles:"
                      " [{species: electron, count: 10000, velocity: [1e5, 0, 0]},"
                      " {species: electron, count: %d, velocity: [5e6, 0, 0]}]}";
    g_autoptr(Run) few = run_job(suite_device, nullptr, job, MODEL_GAS(Short, 0, ""), 50);
    assert_done(few);
    assert_near(engine_progress(few->engine)->beyond_tables, 50.0 / 10050, 6e-4);
    g_autoptr(Run) many = run_job(suite_device, nullptr, job, MODEL_GAS(Short, 0, ""), 500);
    assert_failed(many, "past the end of their cross section's table");
}

static void a_step_that_cannot_hold_its_births_fails(void **) {
    g_autoptr(Run) run = run_job(suite_device, nullptr,
                                 "{seed: 1, time: {step: 1 ns, steps: 1}, interaction: {law: none}, gas: %s,"
                                 " field: {electric: [0, 0, -1e8]}, particles: [{species: electron}]}",
                                 MODEL_GAS(Brittle, 0, ""));
    assert_failed(run, "set time.step to 1e-10 or less");
    assert_int_equal(run->final->len, 1);
}

static void a_pair_too_heavy_for_the_softening_fails(void **) {
    const char *job = "{seed: 1, time: {step: 1 ps, steps: 300}, interaction: {law: coulomb, softening: 100 nm},"
                      " gas: {density: 2.5e25, temperature: 0, components: [Ar]}, field: {electric: [0, 0, -5e6]},"
                      " particles: [{file: one, species: electron, count: 1}]}";
    Particle row = {.mass = ELECTRON_MASS, .charge = -ELEMENTARY_CHARGE, .weight = 100};
    g_autoptr(Run) light = run_job(suite_device, &row, "%s", job);
    assert_done(light);
    assert_true(run_series(light, -1, "ion") > 0);
    row.weight = 1000;
    g_autoptr(Run) heavy = run_job(suite_device, &row, "%s", job);
    assert_failed(heavy, "stands for 1e+03 ionises");
    assert_int_equal(heavy->final->len, 1);
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(flights_are_exact),
        cmocka_unit_test(trials_keep_close_above_a_rate_that_peaks_at_rest),
        cmocka_unit_test(newborns_ionise_within_their_first_step),
        cmocka_unit_test(opal_sharing_favours_a_slow_secondary),
        cmocka_unit_test(penning_transfer_frees_an_electron),
        cmocka_unit_test(an_electron_never_loses_more_than_it_has),
        cmocka_unit_test(attachment_leaves_anions),
        cmocka_unit_test(ions_are_particles_only_where_they_matter),
        cmocka_unit_test(walls_absorb_and_reflect_within_a_flight),
        cmocka_unit_test(sources_feed_a_gas),
        cmocka_unit_test(past_its_table_a_rate_keeps_its_value),
        cmocka_unit_test(a_step_that_cannot_hold_its_births_fails),
        cmocka_unit_test(a_pair_too_heavy_for_the_softening_fails),
    };
    gases_enter_folder();
    return suite_run(argc, argv, tests, G_N_ELEMENTS(tests));
}
