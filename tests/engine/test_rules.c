// Creation, removal, sources and the population limit.
#include "kernels/physics/saturation.h"
#include "kernels/state.h"
#include "kernels/step/rules.h"
#include "tests/engine/suite.h"

#define FREE                                                                                                           \
    "seed: 11, units: natural, interaction: {law: none},"                                                              \
    " species: {e: {mass: 1, charge: -1}, ion: {mass: 1e6, charge: 1}}"

// The counts add up in every row, and ids rise and come after their parents'.
static void assert_books_balance(const Run *run) {
    double start = run_series(run, 0, "particles");
    for (long row = 0; row < (long)run_series_rows(run); row++) {
        double particles = run_series(run, row, "particles");
        assert_near(particles, start + run_series(run, row, "created") - run_series(run, row, "removed"), 0);
        assert_near(run_series(run, row, "e") + run_series(run, row, "ion"), particles, 0);
    }
    assert_near(run->final->len, run_series(run, -1, "particles"), 0);
    for (size_t i = 0; i < run->final->len; i++) {
        const Particle *particle = run_particle(run, i);
        assert_true(i == 0 || particle->id > run_particle(run, i - 1)->id);
        assert_true(particle->parent < (int64_t)particle->id);
        assert_true((double)particle->id < start + run_series(run, -1, "created"));
    }
}

static void a_step_in_which_all_give_birth_loses_none(void **) {
    g_autoptr(Run) run = run_job(suite_device, nullptr,
                                 "{" FREE ", time: {step: 1, steps: 17}, particles: [{species: e, count: 3}],"
                                 " rules: [{species: e, create: [e], per_step: 1}]}");
    assert_done(run);
    assert_books_balance(run);
    assert_int_equal(run->final->len, 3 << 17);
    // Each generation repeats the order of all before it.
    for (size_t i = 3, before = 3; i < run->final->len; i++) {
        before = i < 2 * before ? before : 2 * before;
        assert_true(run_particle(run, i)->id == i && run_particle(run, i)->parent == (int64_t)(i - before));
    }
}

static void births_fill_each_buffer_to_its_edge(void **) {
    const int edges[] = {32, 256, 1024, 2048, 4096, 131072, 262144};
    for (size_t i = 0; i < 3 * G_N_ELEMENTS(edges); i++) {
        int count = edges[i / 3] - 1 + (int)(i % 3);
        g_autoptr(Run) run = run_job(suite_device, nullptr,
                                     "{" FREE ", time: {step: 1, steps: 2}, particles: [{species: e, count: %d}],"
                                     " rules: [{species: e, create: [ion, ion], remove: true, per_step: 1}]}",
                                     count);
        assert_done(run);
        assert_books_balance(run);
        assert_int_equal(run->final->len, 2 * count);
        assert_int_equal(run_particle(run, 2 * count - 1)->parent, count - 1);
    }
}

static void a_chance_per_step_compounds(void **) {
    g_autoptr(Run) run = run_job(suite_device, nullptr,
                                 "{" FREE ", time: {step: 1, steps: 10}, particles: [{species: e, count: 40000}],"
                                 " rules: [{species: e, create: [e, ion], per_step: 0.2}]}");
    assert_done(run);
    assert_books_balance(run);
    assert_near(run_series(run, -1, "e") / 40000 / pow(1.2, 10), 1, 0.015);
    assert_near(run_series(run, -1, "e") - run_series(run, -1, "ion"), 40000, 0); // charge
}

static void removing_rules_exclude_each_other(void **) {
    g_autoptr(Run) run = run_job(suite_device, nullptr,
                                 "{" FREE ", time: {step: 1, steps: 1}, particles: [{species: e, count: 40000}],"
                                 " rules: [{species: e, create: [ion], remove: true, per_step: 0.25},"
                                 " {species: e, remove: true, per_step: 0.75}]}");
    assert_done(run);
    assert_near(run_series(run, -1, "e"), 0, 0);
    assert_near(run_series(run, -1, "ion"), 10000, 350);
}

static void a_rate_gives_exponential_growth_at_any_step(void **) {
    for (int steps = 1; steps <= 100; steps *= 10) {
        g_autoptr(Run) run = run_job(suite_device, nullptr,
                                     "{" FREE ", time: {step: %.17g, steps: %d}, particles: [{species: e, count: 1e5}],"
                                     " rules: [{species: e, create: [e], per_time: 2},"
                                     " {species: e, remove: true, per_time: 1}]}",
                                     1.0 / steps, steps);
        assert_done(run);
        assert_books_balance(run);
        assert_near(run_series(run, -1, "e") / 1e5 / M_E, 1, 0.015); // the scatter is 0.44%
    }
}

// Electrons fall from rest, so their speed changes a great deal within a coarse step.
static void townsend_gain_depends_on_the_gap_alone(void **) {
    const double steps[] = {0.6, 0.03};
    for (size_t i = 0; i < G_N_ELEMENTS(steps); i++) {
        g_autoptr(Run) run = run_job(suite_device, nullptr,
                                     "{" FREE ", time: {step: %g, end: 30}, particles: [{species: e, count: 5e4}],"
                                     " field: {electric: [0, 0, -1]}, walls: {z: {max: 1, kind: absorb}},"
                                     " rules: [{species: e, create: [e], per_length: 1.5}]}",
                                     steps[i]);
        assert_done(run);
        assert_books_balance(run);
        assert_string_equal(engine_reason(run->engine), "no particle is left");
        assert_near(run->absorbed->len / 5e4 / exp(1.5), 1, 0.013); // the scatter is 0.39%
    }
}

static void avalanche_sizes_are_geometric(void **) {
    constexpr int FOUNDERS = 20000;
    constexpr int BINS = 20;
    g_autoptr(Run) run = run_job(suite_device, nullptr,
                                 "{" FREE ", time: {step: 0.5, steps: 4}, particles: [{species: e, count: %d}],"
                                 " rules: [{species: e, create: [e], per_time: 1}]}",
                                 FOUNDERS);
    assert_done(run);
    g_autofree size_t *founder = g_new(size_t, run->final->len), *size = g_new0(size_t, FOUNDERS);
    for (size_t i = 0; i < run->final->len; i++) {
        founder[i] = i < FOUNDERS ? i : founder[run_particle(run, i)->parent];
        size[founder[i]]++;
    }
    double seen[BINS + 1] = {}, chi_square = 0, p = exp(-2);
    for (size_t i = 0; i < FOUNDERS; i++)
        seen[MIN(size[i] - 1, BINS)]++;
    for (int bin = 0; bin <= BINS; bin++) {
        double expected = FOUNDERS * pow(1 - p, bin) * (bin < BINS ? p : 1);
        chi_square += pow(seen[bin] - expected, 2) / expected;
    }
    assert_small(chi_square, 45.3); // exceeded once in a thousand with 20 degrees of freedom
}

static void a_step_too_coarse_names_one_that_works(void **) {
#define TOO_COARSE                                                                                                     \
    "{" FREE ", time: {step: %g, steps: 1}, particles: [{species: e, count: 1, velocity: [1, 0, 0]}],"                 \
    " rules: [{species: e, create: [ion], per_length: 100}]}"
    g_autoptr(Run) coarse = run_job(suite_device, nullptr, TOO_COARSE, 1.0);
    assert_failed(coarse, "set time.step to 0.02 or less");
    assert_int_equal(coarse->final->len, 1);
    g_autoptr(Run) fine = run_job(suite_device, nullptr, TOO_COARSE, 0.02);
    assert_done(fine);
}

static void newborns_have_their_spread_and_velocity(void **) {
    g_autoptr(Run) run = run_job(suite_device, nullptr,
                                 "{" FREE ", dimensions: 2, time: {step: 1, steps: 1},"
                                 " particles: [{species: e, count: 20000, velocity: [5, 0, 0]}], rules: ["
                                 "{species: e, create: [e], per_step: 1, born: comoving},"
                                 "{species: e, create: [ion], per_step: 1, spread: 0.1}]}");
    assert_done(run);
    double square = 0;
    for (size_t i = 20000; i < 60000; i++) {
        const Particle *newborn = run_particle(run, i);
        assert_near(newborn->velocity[0], newborn->species == 0 ? 5 : 0, 0);
        assert_near(newborn->position[2], 0, 0);
        square += pow(newborn->position[0] - 5, 2) + pow(newborn->position[1], 2);
    }
    assert_near(square / 20000, 0.02, 0.0006);
}

static void sources_emit_on_time(void **) {
    g_autoptr(Run) run = run_job(suite_device, nullptr,
                                 "{" FREE ", time: {step: 0.25, steps: 8}, sources: ["
                                 "{species: e, per_time: 20000, velocity: [1, 0, 0]}, {species: ion, per_time: 1.5}]}");
    assert_done(run);
    assert_books_balance(run);
    assert_near(run_series(run, -1, "e"), 40000, 0);
    assert_near(run_series(run, -1, "ion"), 3, 0);
    for (size_t i = 0, k = 0; i < run->final->len; i++) {
        assert_true(run_particle(run, i)->parent == NO_PARENT);
        if (run_particle(run, i)->species == 0)
            assert_near(run_particle(run, i)->position[0], 2 - ((double)k++ + 0.5) / 20000, 1e-12);
    }
}

#define DOUBLING                                                                                                       \
    "{" FREE ", time: {step: 1, steps: 20}, particles: [{species: e, count: 1}],"                                      \
    " rules: [{species: e, create: [e], per_step: 1}], population: {limit: %d, at_limit: %s}}"

static void the_limit_stops_or_fails_before_the_step(void **) {
    for (int limit = 1023; limit <= 1025; limit++) {
        g_autoptr(Run) stopped = run_job(suite_device, nullptr, DOUBLING, limit, "stop");
        g_autoptr(Run) failed = run_job(suite_device, nullptr, DOUBLING, limit, "fail");
        assert_done(stopped);
        assert_string_equal(engine_reason(stopped->engine), "reached population.limit");
        assert_failed(failed, "raise population.limit");
        assert_int_equal(stopped->final->len, limit < 1024 ? 512 : 1024);
        assert_true(run_same(stopped, failed));
    }
}

static void saturation_lands_on_the_limit(void **) {
    const int limits[] = {1, 2, 33, 1000, 4097, 70001};
    for (size_t i = 0; i < G_N_ELEMENTS(limits); i++) {
        g_autoptr(Run) run = run_job(suite_device, nullptr, DOUBLING, limits[i], "saturate");
        assert_done(run);
        assert_books_balance(run);
        assert_int_equal(run->final->len, limits[i]);
        assert_int_equal(run_particle(run, limits[i] - 1)->id, limits[i] - 1);
        double offered = 0;
        for (long row = 0; row < 20; row++)
            offered += run_series(run, row, "particles");
        assert_near((double)engine_progress(run->engine)->suppressed, offered - (limits[i] - 1), 0);
    }
}

static void saturation_keeps_pairs_together_and_refills(void **) {
    g_autoptr(Run) pairs = run_job(suite_device, nullptr,
                                   "{" FREE ", time: {step: 1, steps: 3}, particles: [{species: e, count: 1000}],"
                                   " rules: [{species: e, create: [e, ion], per_step: 1}],"
                                   " population: {limit: 2000, at_limit: saturate}}");
    assert_near(run_series(pairs, -1, "ion"), 500, 0);
    g_autoptr(Run) churn = run_job(suite_device, nullptr,
                                   "{" FREE ", time: {step: 1, steps: 30}, particles: [{species: e, count: 1000}],"
                                   " rules: [{species: e, create: [e], per_time: 1.5}, {species: e, remove: true,"
                                   " per_time: 0.5}], population: {limit: 2001, at_limit: saturate}}");
    assert_books_balance(churn);
    for (long row = 2; row <= 30; row++)
        assert_near(run_series(churn, row, "particles"), 2001, 0);
}

static void saturation_gives_each_newborn_the_same_chance(void **) {
    constexpr int OFFERED = 12;
    constexpr int DRAWS = 20000;
    for (uint32_t litter = 1; litter <= 5; litter++) {
        for (uint32_t room = 0; room < OFFERED; room++) {
            double kept[OFFERED] = {};
            for (uint32_t draw = 0; draw < DRAWS; draw++) {
                Random random = random_stream(1, litter, room, draw);
                Saturation choice = saturation_draw(OFFERED, room, litter, &random);
                assert_int_equal(saturation_kept_before(&choice, OFFERED), room);
                for (uint32_t rank = 0; rank < OFFERED; rank++)
                    kept[rank] += saturation_kept_before(&choice, rank + 1) - saturation_kept_before(&choice, rank);
            }
            for (uint32_t rank = 0; rank < OFFERED; rank++)
                assert_near(kept[rank] / DRAWS, (double)room / OFFERED, 0.016);
        }
    }
}

static void running_out_of_memory_fails_and_keeps_the_state(void **) {
    g_autofree char *yaml = g_strdup_printf(DOUBLING, JOB_MAX_PARTICLES, "fail");
    g_autoptr(Run) run = run_create(suite_device, yaml, nullptr, 20000000);
    run_complete(run, UINT64_MAX);
    assert_failed(run, "out of device memory");
    assert_books_balance(run);
    assert_int_equal(run->final->len, 65536);

    g_autoptr(Run) huge =
        run_create(suite_device, "{" FREE ", time: {steps: 0}, particles: [{species: e, count: 2e9}]}", nullptr, 0);
    assert_failed(huge, "out of device memory");
}

// Calm steps rely on it.
static void rules_are_quiet_for_just_the_particles_that_a_step_spares(void **) {
    constexpr int COUNT = 2000;
    g_autoptr(Run) run =
        run_job(suite_device, nullptr,
                "{" FREE ", time: {step: 1, steps: 1}, particles: [{species: e, count: %d}], rules: ["
                "{species: e, create: [ion], per_step: 0.1}, {species: e, remove: true, per_step: 0.1},"
                "{species: e, create: [ion], per_time: 0.05}, {species: e, remove: true, per_step: 0.2},"
                "{species: e, create: [ion], per_step: 0.2}, {species: e, remove: true, per_time: 0.1}]}",
                COUNT);
    assert_done(run);
    bool spared[COUNT] = {false};
    for (size_t i = 0; i < run->final->len; i++) {
        const Particle *particle = run_particle(run, i);
        spared[particle->id < COUNT ? particle->id : (uint64_t)particle->parent] = particle->id < COUNT;
    }
    const Model *model = &run->engine->model;
    for (uint64_t id = 0; id < COUNT; id++)
        assert_int_equal(rules_are_quiet(model, &model->species[0], random_stream(model->seed, 0, id, 0)), spared[id]);
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_step_in_which_all_give_birth_loses_none),
        cmocka_unit_test(births_fill_each_buffer_to_its_edge),
        cmocka_unit_test(a_chance_per_step_compounds),
        cmocka_unit_test(removing_rules_exclude_each_other),
        cmocka_unit_test(rules_are_quiet_for_just_the_particles_that_a_step_spares),
        cmocka_unit_test(a_rate_gives_exponential_growth_at_any_step),
        cmocka_unit_test(townsend_gain_depends_on_the_gap_alone),
        cmocka_unit_test(avalanche_sizes_are_geometric),
        cmocka_unit_test(a_step_too_coarse_names_one_that_works),
        cmocka_unit_test(newborns_have_their_spread_and_velocity),
        cmocka_unit_test(sources_emit_on_time),
        cmocka_unit_test(the_limit_stops_or_fails_before_the_step),
        cmocka_unit_test(saturation_lands_on_the_limit),
        cmocka_unit_test(saturation_keeps_pairs_together_and_refills),
        cmocka_unit_test(saturation_gives_each_newborn_the_same_chance),
        cmocka_unit_test(running_out_of_memory_fails_and_keeps_the_state),
    };
    return suite_run(argc, argv, tests, G_N_ELEMENTS(tests));
}
