// A job with a gas gives the same bytes, however it is run.
#include "kernels/state.h"
#include "tests/engine/suite.h"
#include "tests/gas/gases.h"

// It grows from a few electrons through every size of team to its limit.
#define BUSY                                                                                                           \
    "{seed: 1, time: {step: 8 ps, steps: 36}, interaction: {law: coulomb, softening: 1 um, solver: %s},"               \
    " gas: {density: 2.5e25, temperature: 300, sharing: opal, components: [{name: Ar, fraction: 0.8},"                 \
    " {name: Triatomic, file: gases, fraction: 0.1}, {name: Diatomic, file: gases, fraction: 0.1}],"                   \
    " penning: {from: Diatomic, to: Triatomic, probability: 0.5}},"                                                    \
    " species: {dust: {mass: 1 u, charge: 1 e}}, field: {electric: [0, 0, -8e6], magnetic: [3, 0, 0]},"                \
    " particles: [{species: electron, count: 4}, {species: dust}], sources: [{species: electron, per_time: 1e11}],"    \
    " walls: {z: {max: 45 um, kind: absorb}, x: {min: -3 um, max: 3 um, kind: reflect}},"                              \
    " population: {limit: 6001, at_limit: resample}, output: {absorbed: true, swarm_after: 50 ps}}"

static Run *start(Device *device, const char *solver) {
    g_autofree char *yaml = g_strdup_printf(BUSY, solver);
    return run_create(device, yaml, nullptr, 0);
}

static GBytes *summary_of(const Run *run) {
    Nbody__Progress progress = *engine_progress(run->engine);
    progress.running = 0;
    uint8_t *bytes = g_malloc(nbody__progress__get_packed_size(&progress));
    return g_bytes_new_take(bytes, nbody__progress__pack(&progress, bytes));
}

static void assert_same(const Run *run, const Run *plain) {
    g_autoptr(GBytes) summary = summary_of(run), expected = summary_of(plain);
    assert_true(run_same(run, plain));
    assert_true(g_bytes_equal(summary, expected));
}

static Run *plain_run(const char *solver) {
    Run *run = start(suite_device, solver);
    run_complete(run, UINT64_MAX);
    assert_done(run);
    assert_true(run->absorbed->len > 0 && run_series(run, -1, "anion") > 0 && run_series(run, -1, "ion") > 6001);
    return run;
}

static void across_batch_sizes_and_thread_counts(void **) {
    g_autoptr(Run) plain = plain_run("direct");
    for (int threads = 1; threads <= 3; threads += 2) {
        Device *device = harness_open(suite_backend, threads);
        Run *run = start(device, "direct");
        run_complete(run, threads);
        assert_same(run, plain);
        run_free(run);
        device_close(device);
    }
}

static void across_checkpoints(void **) {
    const char *solvers[] = {"direct", "tree"};
    for (size_t i = 0; i < G_N_ELEMENTS(solvers); i++) {
        g_autoptr(Run) plain = plain_run(solvers[i]);
        g_autoptr(Run) run = start(suite_device, solvers[i]);
        while (run->status == ENGINE_RUNNING) {
            run_reload(run, suite_device, nullptr);
            run->status = engine_advance(run->engine, 1, 5, &run->host, &run->error);
        }
        run_complete(run, 1);
        assert_same(run, plain);
    }
}

static uint32_t windows_fewest(void) {
    return suite_device->backend->window_fewest * suite_device->processors;
}

static void assert_same_without_windows(const Run *run, const char *yaml) {
    g_autoptr(Run) plain = run_create(suite_device, yaml, nullptr, 0);
    while (plain->status == ENGINE_RUNNING) {
        plain->engine->gas->has_long_steps = true;
        plain->status = engine_advance(plain->engine, 1, 1, &plain->host, &plain->error);
    }
    run_complete(plain, 1);
    assert_same(run, plain);
}

// Short steps of a large swarm go through windows and, if none is lost, leave the survivors for the next step to place.
// This one grows to that size, outgrows its room, is resampled, and then loses particles to its plates.
static void with_and_without_windows(void **) {
    uint32_t count = windows_fewest() * 3 / 4 + 1;
    g_autofree char *yaml = g_strdup_printf(
        "{seed: 1, time: {step: 0.5 ps, steps: 130}, interaction: {law: none},"
        " field: {electric: [0, 0, -8e6]}, gas: {density: 2.5e25, temperature: 300, components: [Ar]},"
        " species: {ion: {mobility: 1e3 cm2/V/s}}, particles: [{species: electron, count: %u}],"
        " walls: {z: {min: -30 um, max: 24 um, kind: conductor}}, output: {absorbed: true, swarm_after: 10 ps},"
        " population: {limit: %u, at_limit: resample}}",
        count, 5 * count);
    g_autoptr(Run) run = run_job(suite_device, nullptr, "%s", yaml);
    assert_done(run);
    assert_true(engine_gas_suits_windows(run->engine) && run->absorbed->len > 0);
    assert_true(run_series(run, 50, "particles") > 2 * count && run_series(run, 50, "removed") == 0);
    assert_same_without_windows(run, yaml);
}

// A job's first step goes through windows however long it is. This one outlasts its launch.
static void when_a_long_step_starts_in_windows(void **) {
    g_autofree char *yaml = g_strdup_printf(
        "{seed: 1, time: {step: %d ns, steps: 1}, interaction: {law: none},"
        " field: {electric: [0, 0, -5e4]}, particles: [{species: electron, count: %u}], gas: " MODEL_GAS(Maxwell, 300,
                                                                                                         "") "}",
        g_str_equal(suite_backend, "cuda") ? 250 : 10, windows_fewest());
    g_autoptr(Run) run = run_job(suite_device, nullptr, "%s", yaml);
    assert_done(run);
    assert_same_without_windows(run, yaml);
}

static bool count_down(void *context) {
    return --*(int *)context > 0;
}

static bool drop_record(void *, const Nbody__Record *) {
    return true;
}

// Each electron makes more trials in the step than one launch does.
static void when_a_long_step_is_interrupted(void **) {
    const char *yaml = "{seed: 1, time: {step: 1.5 us, steps: 1}, interaction: {law: none}, field: {electric: [0, 0,"
                       " -5e4]}, particles: [{species: electron, count: 3}], gas: " MODEL_GAS(Maxwell, 300, "") "}";
    g_autoptr(Run) plain = run_job(suite_device, nullptr, "%s", yaml);
    assert_done(plain);
    assert_near((double)engine_progress(plain->engine)->collisions / (3 * 1.5e-6 * 10 * UNIT_RATE), 1, 0.003);

    g_autoptr(Run) run = run_create(suite_device, yaml, nullptr, 0);
    int heartbeats = 3;
    EngineHost host = {drop_record, count_down, &heartbeats};
    assert_int_equal(engine_advance(run->engine, 100, UINT64_MAX, &host, nullptr), ENGINE_INTERRUPTED);
    assert_int_equal(engine_progress(run->engine)->steps, 0);
    run_complete(run, UINT64_MAX);
    assert_same(run, plain);
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(across_batch_sizes_and_thread_counts),
        cmocka_unit_test(across_checkpoints),
        cmocka_unit_test(with_and_without_windows),
        cmocka_unit_test(when_a_long_step_starts_in_windows),
        cmocka_unit_test(when_a_long_step_is_interrupted),
    };
    gases_enter_folder();
    return suite_run(argc, argv, tests, G_N_ELEMENTS(tests));
}
