// The same job gives the same bytes, however it is run.
#include "tests/engine/suite.h"

// It grows from a few particles, through every size of team and both direct sums, to its limit, and uses every feature.
#define BUSY                                                                                                           \
    "{seed: %d, units: natural, time: {step: 0.02, steps: %d},"                                                        \
    " interaction: {law: coulomb, softening: 0.05, solver: direct, precision: %s},"                                    \
    " species: {e: {mass: 1, charge: -0.01}, ion: {mass: 50, charge: 0.01}},"                                          \
    " particles: [{species: e, count: 5, shape: ball, size: 0.3}],"                                                    \
    " sources: [{species: e, per_time: 70, shape: cube, size: 0.2}],"                                                  \
    " field: {electric: [0, 0, -400], magnetic: [30, 0, 0]},"                                                          \
    " walls: {z: {min: -1, max: 0.45, kind: absorb}, x: {min: -0.4, max: 0.4, kind: reflect}},"                        \
    " rules: [{species: e, create: [e, ion], per_time: 8, spread: 0.05},"                                              \
    " {species: e, create: [e], per_length: 3, born: comoving, spread: 0.01},"                                         \
    " {species: ion, remove: true, per_step: 0.02}],"                                                                  \
    " population: {limit: 7001, at_limit: saturate}, output: {%s}}"
#define ALL_OUTPUT "snapshot_every: 17, forces: true"
constexpr int STEPS = 44;

static Run *start(Device *device, int seed, int steps, const char *precision, const char *output) {
    g_autofree char *yaml = g_strdup_printf(BUSY, seed, steps, precision, output);
    return run_create(device, yaml, nullptr, 0);
}

static Run *plain_run(const char *precision) {
    Run *run = start(suite_device, 1, STEPS, precision, ALL_OUTPUT);
    run_complete(run, UINT64_MAX);
    assert_done(run);
    assert_int_equal(run->final->len, 7001);
    assert_true(run->absorbed->len > 0 && engine_progress(run->engine)->suppressed > 0);
    return run;
}

static void across_runs_and_batch_sizes(void **) {
    const char *precisions[] = {"mixed", "double"};
    const uint64_t batches[] = {UINT64_MAX, 1, 7};
    for (size_t p = 0; p < G_N_ELEMENTS(precisions); p++) {
        g_autoptr(Run) plain = plain_run(precisions[p]);
        for (size_t i = 0; i < G_N_ELEMENTS(batches); i++) {
            g_autoptr(Run) run = start(suite_device, 1, STEPS, precisions[p], ALL_OUTPUT);
            run_complete(run, batches[i]);
            assert_true(run_same(run, plain));
        }
    }
}

// A GPU starts to sort the bodies on the way, and how many it sorts follows the batches.
static void across_batch_sizes_in_a_large_direct_sum(void **) {
    const int count = strcmp(suite_backend, "cuda") == 0 ? 27000 : 2700;
    g_autofree char *yaml =
        g_strdup_printf("{seed: 1, units: natural, time: {step: 1e-5, steps: 16}, species: {p: {mass: 1}},"
                        " interaction: {law: gravity, softening: 1e-3, solver: direct},"
                        " particles: [{species: p, count: %d, shape: plummer, size: 1}],"
                        " rules: [{species: p, create: [p], per_step: 0.01, spread: 0.01}]}",
                        count);
    g_autoptr(Run) whole = run_create(suite_device, yaml, nullptr, 0);
    g_autoptr(Run) stepwise = run_create(suite_device, yaml, nullptr, 0);
    run_complete(whole, UINT64_MAX);
    run_complete(stepwise, 1);
    assert_done(whole);
    assert_true(whole->final->len > 1.12 * count);
    assert_true(run_same(whole, stepwise));
}

// A job whose particles only move, and on a GPU any step in which nothing happens, takes a way of its own, unless the
// job has an anode to watch.
static void whether_or_not_steps_can_be_calm(void **) {
#define CALM                                                                                                           \
    "{seed: 4, units: natural, time: {step: 1e-3, steps: 400}, interaction: {law: coulomb, softening: 0.01},"          \
    " species: {electron: {mass: 1, charge: -1e-3}, ion: {mass: 9, charge: 1e-3%s}}, output: {series_every: %d},"      \
    " field: {magnetic: [0, 3, 0], electric: [0, 0, -1]}, walls: {%s%s}, %s"                                           \
    " particles: [{species: electron, count: %d, shape: ball, size: 0.3}]}"
#define SIDES "x: {min: -0.31, max: 0.31, kind: reflect},"
#define IONS "sources: [{species: ion, per_time: 30}],"
    const struct {
        int count;
        const char *ion, *walls, *events;
    } cases[] = {
        {3, "", "", ""},
        {300, "", "", ""},
        {1, "", SIDES, IONS "rules: [{species: ion, remove: true, per_time: 9}],"},
        {30, "", SIDES, IONS "rules: [{species: ion, create: [electron], per_length: 90, spread: 1e-3}],"},
        {30, ", mobility: 0.1", SIDES, IONS},
#define RULES                                                                                                          \
    IONS "rules: [{species: electron, create: [electron, ion], per_step: 3e-4, spread: 1e-3},"                         \
         " {species: electron, remove: true, per_step: 2e-4}, {species: electron, create: [ion], per_step: 1e-4},"     \
         " {species: electron, remove: true, per_time: 0.2}, {species: ion, remove: true, per_time: 2}],"
        {105, "", SIDES, RULES},
        {700, "", SIDES, RULES},
    };
    for (int i = 0; i < (int)G_N_ELEMENTS(cases); i++) {
        g_autoptr(Run) calm = run_job(suite_device, nullptr, CALM, cases[i].ion, 1 + i % 2, cases[i].walls, "",
                                      cases[i].events, cases[i].count);
        g_autoptr(Run) watched = run_job(suite_device, nullptr, CALM, cases[i].ion, 1 + i % 2, cases[i].walls,
                                         "z: {max: 99, kind: absorb}", cases[i].events, cases[i].count);
        assert_done(calm);
        assert_int_equal(engine_progress(calm->engine)->created > 0, *cases[i].events != 0);
        assert_int_equal(calm->final->len, watched->final->len);
        assert_memory_equal(calm->final->data, watched->final->data, calm->final->len * sizeof(Particle));
        assert_int_equal(calm->series->len, watched->series->len);
        assert_memory_equal(calm->series->data, watched->series->data, calm->series->len * sizeof(double));
    }
}

static void but_not_across_seeds(void **) {
    g_autoptr(Run) plain = plain_run("mixed");
    g_autoptr(Run) other = start(suite_device, 2, STEPS, "mixed", ALL_OUTPUT);
    run_complete(other, UINT64_MAX);
    assert_false(run_same(other, plain));
}

static void across_thread_counts(void **) {
    g_autoptr(Run) plain = plain_run("mixed");
    for (int threads = 1; threads <= 5; threads += 2) {
        Device *device = harness_open(suite_backend, threads);
        Run *run = start(device, 1, STEPS, "mixed", ALL_OUTPUT);
        run_complete(run, UINT64_MAX);
        assert_true(run_same(run, plain));
        run_free(run);
        device_close(device);
    }
}

static void across_output_settings(void **) {
    g_autoptr(Run) plain = plain_run("mixed");
    g_autoptr(Run) quiet = start(suite_device, 1, STEPS, "mixed", "series_every: 10, absorbed: false");
    run_complete(quiet, UINT64_MAX);
    assert_int_equal(quiet->final->len, plain->final->len);
    assert_memory_equal(quiet->final->data, plain->final->data, plain->final->len * sizeof(Particle));
    assert_int_equal(quiet->absorbed->len, 0);
    assert_int_equal(run_series_rows(quiet), STEPS / 10 + 2);
    assert_near(run_series(quiet, 3, "kinetic_energy"), run_series(plain, 30, "kinetic_energy"), 0);
    for (long row = 0; row <= STEPS; row++)
        assert_int_equal(isfinite(run_series(plain, row, "potential_energy")), row % 17 == 0 || row == STEPS);
}

static void across_checkpoints_while_another_job_shares_the_device(void **) {
    g_autoptr(Run) plain = plain_run("mixed");
    g_autoptr(Run) run = start(suite_device, 1, STEPS, "mixed", ALL_OUTPUT);
    g_autoptr(Run) other = start(suite_device, 9, STEPS, "double", "");
    while (run->status == ENGINE_RUNNING) {
        run_reload(run, suite_device, nullptr);
        run->status = engine_advance(run->engine, 1, 3, &run->host, &run->error);
        engine_advance(other->engine, 1, 1, &other->host, &other->error);
    }
    run_complete(run, 1);
    assert_true(run_same(run, plain));
}

static bool drop_record(void *, const Nbody__Record *) {
    return true;
}

static void when_a_finished_job_is_extended(void **) {
    g_autoptr(Run) plain = plain_run("mixed");
    g_autoptr(Run) run = start(suite_device, 1, 30, "mixed", ALL_OUTPUT);
    while (engine_advance(run->engine, 1, UINT64_MAX, &run->host, nullptr) == ENGINE_RUNNING)
        continue;
    assert_int_equal(engine_finish(run->engine, false, &(EngineHost){drop_record, nullptr, nullptr}, nullptr),
                     ENGINE_DONE);
    g_autofree char *longer = g_strdup_printf(BUSY, 1, STEPS, "mixed", ALL_OUTPUT);
    run_reload(run, suite_device, longer);
    run_complete(run, UINT64_MAX);
    assert_true(run_same(run, plain));
}

typedef struct {
    EngineHost inner;
    int calls, refuse_at;
} Fickle;

static bool fickle_heartbeat(void *context) {
    Fickle *fickle = context;
    return ++fickle->calls != fickle->refuse_at;
}

static bool fickle_emit(void *context, const Nbody__Record *record) {
    Fickle *fickle = context;
    return fickle_heartbeat(fickle) && fickle->inner.emit(fickle->inner.context, record);
}

static void across_interruptions(void **) {
    g_autoptr(Run) plain = plain_run("mixed");
    g_autoptr(Run) run = start(suite_device, 1, STEPS, "mixed", ALL_OUTPUT);
    int interruptions = 0, refuse_at = 1;
    for (uint64_t reached = 0; run->status != ENGINE_DONE; interruptions++) {
        Fickle fickle = {run->host, 0, refuse_at};
        run_reload(run, suite_device, nullptr);
        run->status = engine_advance(run->engine, 100, UINT64_MAX,
                                     &(EngineHost){fickle_emit, fickle_heartbeat, &fickle}, &run->error);
        assert_int_not_equal(run->status, ENGINE_FAILED);
        // Interruptions come later and later until a step gets through, however many heartbeats it has.
        refuse_at *= 2;
        assert_true(refuse_at < 1 << 16);
        if (refuse_at > 32 && engine_progress(run->engine)->steps > reached) {
            reached = engine_progress(run->engine)->steps;
            refuse_at = 1;
        }
    }
    assert_true(interruptions > 5);
    run_complete(run, 1);
    assert_true(run_same(run, plain));
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(across_runs_and_batch_sizes),
        cmocka_unit_test(across_batch_sizes_in_a_large_direct_sum),
        cmocka_unit_test(whether_or_not_steps_can_be_calm),
        cmocka_unit_test(but_not_across_seeds),
        cmocka_unit_test(across_thread_counts),
        cmocka_unit_test(across_output_settings),
        cmocka_unit_test(across_checkpoints_while_another_job_shares_the_device),
        cmocka_unit_test(when_a_finished_job_is_extended),
        cmocka_unit_test(across_interruptions),
    };
    return suite_run(argc, argv, tests, G_N_ELEMENTS(tests));
}
