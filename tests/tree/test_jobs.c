// The tree over many steps: its self-check, the choice of solver, its memory, and the same bytes however it is run.
#include "kernels/state.h"
#include "tests/engine/suite.h"
#include "tests/tree/solve.h"

// A near-neutral cloud with births and removals in every step, which grows through the count where `auto` changes over.
static char *growing_job(const char *solver, const char *output) {
    uint32_t even = suite_device->backend->tree->even_count;
    return g_strdup_printf(
        "{seed: 5, units: natural, time: {step: 0.01, steps: 70},"
        " interaction: {law: coulomb, softening: 1e-3, solver: %s},"
        " species: {e: {mass: 1, charge: -0.001}, ion: {mass: 50, charge: 0.001}},"
        " particles: [{species: e, count: %u, shape: gaussian, size: 0.1}], field: {electric: [0, 0, -100]},"
        " rules: [{species: e, create: [e, ion], per_step: 0.025, spread: 0.01},"
        " {species: e, remove: true, per_step: 0.01}], output: {%s}}",
        solver, even / 3, output);
}
#define ALL_OUTPUT "snapshot_every: 23, forces: true"

static Run *start(Device *device, const char *solver, const char *output) {
    g_autofree char *yaml = growing_job(solver, output);
    return run_create(device, yaml, nullptr, 0);
}

static Run *plain_run(const char *solver) {
    Run *run = start(suite_device, solver, ALL_OUTPUT);
    run_complete(run, UINT64_MAX);
    assert_done(run);
    assert_true(run->final->len > 3 * suite_device->backend->tree->even_count / 2);
    assert_small(engine_progress(run->engine)->force_error, 1e-3);
    assert_true(engine_progress(run->engine)->force_error > 0);
    return run;
}

static void assert_same(Run *run, Run *plain) {
    assert_true(run_same(run, plain));
    assert_near(engine_progress(run->engine)->force_error, engine_progress(plain->engine)->force_error, 0);
}

static void same_bytes_across_batches_and_threads(void **) {
    g_autoptr(Run) plain = plain_run("auto");
    for (int variant = 1; variant <= 3; variant += 2) {
        Device *device = harness_open(suite_backend, variant);
        Run *run = start(device, "auto", ALL_OUTPUT);
        run_complete(run, variant);
        assert_same(run, plain);
        run_free(run);
        device_close(device);
    }
}

// A loaded engine starts again from the least room and the fewest key bits.
static void same_bytes_across_checkpoints(void **) {
    g_autoptr(Run) plain = plain_run("tree");
    g_autoptr(Run) run = start(suite_device, "tree", ALL_OUTPUT);
    while (engine_advance(run->engine, 1, 8, &run->host, &run->error) == ENGINE_RUNNING)
        run_reload(run, suite_device, nullptr);
    run_complete(run, UINT64_MAX);
    assert_same(run, plain);
}

static void same_bytes_whatever_the_output(void **) {
    g_autoptr(Run) plain = plain_run("tree");
    g_autoptr(Run) run = start(suite_device, "tree", "series_every: 9");
    run_complete(run, UINT64_MAX);
    assert_int_equal(run->final->len, plain->final->len);
    assert_memory_equal(run->final->data, plain->final->data, plain->final->len * sizeof(Particle));
    assert_near(engine_progress(run->engine)->force_error, engine_progress(plain->engine)->force_error, 0);
}

static Run *run_problem(Problem problem, uint32_t steps) {
    g_autofree Particle *rows = problem_rows(problem);
    g_autofree char *yaml = problem_job(problem, steps, "forces: true");
    return run_create(suite_device, yaml, rows, 0);
}

static bool interrupt_now_and_then(void *) {
    static uint64_t beats, next = 1;
    if (++beats < next)
        return true;
    next += next / 2 + 1;
    return false;
}

static void same_bytes_after_interruptions(void **) {
    g_autofree Body *bodies = cloud_draw(cloud_named("outliers"), 70000, 1);
    Problem problem = {bodies, 70000, 1e-4, 1e-3, false};
    g_autoptr(Run) plain = run_problem(problem, 2), run = run_problem(problem, 2);
    run_complete(plain, UINT64_MAX);
    run->host.heartbeat = interrupt_now_and_then;
    int interruptions = 0;
    while ((run->status = engine_advance(run->engine, 1, UINT64_MAX, &run->host, &run->error)) != ENGINE_DONE) {
        assert_int_not_equal(run->status, ENGINE_FAILED);
        interruptions += run->status == ENGINE_INTERRUPTED;
    }
    run->host.heartbeat = nullptr;
    run_complete(run, UINT64_MAX);
    assert_true(interruptions > 0);
    assert_same(run, plain);
}

static void auto_takes_the_tree_for_large_populations_alone(void **) {
    uint32_t even = suite_device->backend->tree->even_count;
    for (uint32_t count = even - 1; count <= even; count++) {
        g_autoptr(Run) run = run_job(suite_device, nullptr,
                                     "{seed: 1, units: natural, time: {step: 1e-3, steps: 1}, species: {p: {mass: 1}},"
                                     " interaction: {law: gravity, softening: 0},"
                                     " particles: [{species: p, count: %u, shape: ball, size: 1}]}",
                                     count);
        assert_done(run);
        assert_int_equal(engine_progress(run->engine)->has_force_error, count == even);
    }
}

// Charges of alternate signs on a lattice, each up to this many spacings from its place. Their fields nearly cancel.
static Body *crystal(uint32_t side, double disorder) {
    uint32_t count = side * side * side;
    Body *bodies = cloud_draw(cloud_named("cube"), count, 1);
    for (uint32_t index = 0; index < count; index++) {
        uint32_t x = index % side, y = index / side % side, z = index / side / side;
        Body shift = bodies[index];
        bodies[index] =
            (Body){x + disorder * shift.x, y + disorder * shift.y, z + disorder * shift.z, (x + y + z) % 2 ? -1 : 1};
    }
    return bodies;
}

static void the_self_check_tightens_after_a_miss(void **) {
    g_autofree Body *bodies = crystal(21, 1e-3);
    Problem problem = {bodies, 21 * 21 * 21, 0, 1e-3, false};
    g_autoptr(Run) run = run_problem(problem, 1);
    run_complete(run, UINT64_MAX);
    assert_true(run->engine->tree.checks.level > 0);
    Solution found = problem_solve(suite_device, problem, problem.count);
    assert_small(found.step, 1e-3);
    assert_near(found.reported, found.step, found.step / 2);
}

// Pairs of opposite charges whose fields cancel past what fp32 holds.
static Body *tight_pairs(uint32_t count) {
    Body *bodies = cloud_draw(cloud_named("signs"), count, 1);
    for (uint32_t index = 1; index < count; index += 2)
        bodies[index] = (Body){bodies[index - 1].x + 1e-9, bodies[index - 1].y, bodies[index - 1].z, -1};
    return bodies;
}

// Electrons start on their ions, where no field is left, and a uniform field then parts them.
static void the_self_check_relaxes_when_it_can(void **) {
    constexpr int COUNT = 2000;
    g_autofree Body *bodies = tight_pairs(COUNT);
    g_autofree Particle *rows = problem_rows((Problem){.bodies = bodies, .count = COUNT});
    g_autoptr(Run) run =
        run_create(suite_device,
                   "{seed: 1, units: natural, time: {step: 0.01, steps: 33}, field: {electric: [0, 0, 20]},"
                   " interaction: {law: coulomb, softening: 30, solver: tree},"
                   " species: {p: {mass: 1, charge: 1}}, particles: [{file: rows, species: p, count: 2000}]}",
                   rows, 0);
    assert_int_equal(engine_advance(run->engine, 1, 1, &run->host, &run->error), ENGINE_RUNNING);
    assert_true(run->engine->tree.checks.level > 20);
    run_complete(run, UINT64_MAX);
    assert_done(run);
    assert_true(run->engine->tree.checks.level < 4);
}

static void past_fp32_a_direct_sum_takes_over_or_the_job_fails(void **) {
    g_autofree Body *bodies = tight_pairs(1500);
    Problem problem = {bodies, 1500, 30, 1e-4, false};
    assert_small(problem_solve(suite_device, problem, problem.count).step, 1e-4);

    // The same on a device whose direct sum is far too slow for this many.
    const Backend *own = suite_device->backend;
    TreeBackend tree = *own->tree;
    Backend slow = *own;
    tree.even_count = 1;
    slow.tree = &tree;
    suite_device->backend = &slow;
    g_autoptr(Run) run = run_problem(problem, 1);
    run->status = engine_advance(run->engine, 1, UINT64_MAX, &run->host, &run->error);
    suite_device->backend = own;
    assert_failed(run, "raise interaction.tolerance");
}

// Charges of both signs have long lists, which only fit if the leaves are taken in parts.
static void memory_is_within_450_bytes_a_particle(void **) {
    constexpr int COUNT = 300000;
    constexpr int FIXED_BYTES = 6000000;
    g_autofree Body *bodies = cloud_draw(cloud_named("signs"), COUNT, 1);
    g_autofree Particle *rows = problem_rows((Problem){.bodies = bodies, .count = COUNT});
    g_autofree char *yaml = problem_job((Problem){bodies, COUNT, 1e-4, 1e-3, false}, 1, "");
    g_autoptr(Run) run = run_create(suite_device, yaml, rows, 450 * COUNT + FIXED_BYTES);
    assert_int_equal(engine_advance(run->engine, 1, UINT64_MAX, &run->host, &run->error), ENGINE_DONE);
    g_autoptr(Run) starved = run_create(suite_device, yaml, rows, (uint64_t)300 * COUNT);
    assert_failed(starved, "out of device memory");
}

// Many of these bodies walk the tree alone, which a GPU puts off when the leaves are in several parts.
static void same_bytes_whatever_the_parts(void **) {
    constexpr int COUNT = 6000;
    g_autofree Body *bodies = cloud_draw(cloud_named("soft_atoms"), COUNT, 1);
    const Problem problem = {bodies, COUNT, 0.05, 1e-3, false};
    g_autofree Particle *rows = problem_rows(problem);
    g_autofree char *yaml = problem_job(problem, 2, "forces: true");
    g_autoptr(Run) whole = run_create(suite_device, yaml, rows, 0);
    g_autoptr(Run) parted = run_create(suite_device, yaml, rows, 0);
    parted->engine->tree.parts[false] = parted->engine->tree.parts[true] = 5;
    run_complete(whole, UINT64_MAX);
    run_complete(parted, UINT64_MAX);
    assert_done(whole);
    assert_true(run_same(whole, parted));
}

static Run *beside_a_plate(const char *solver) {
    return run_job(suite_device, nullptr,
                   "{seed: 1, units: natural, time: {step: 1e-9, steps: 1}, species: {p: {mass: 1, charge: 1}},"
                   " interaction: {law: coulomb, softening: 1e-4, solver: %s}, walls: {z: {min: 0, kind: conductor}},"
                   " particles: [{species: p, count: 20000, shape: cube, size: 1, center: [0, 0, 0.501]}]}",
                   solver);
}

// Cells that hold only mirror images are sources, but not targets.
static void images_act_on_every_particle(void **) {
    g_autoptr(Run) direct = beside_a_plate("direct"), tree = beside_a_plate("tree");
    assert_done(tree);
    double squares = 0;
    for (uint32_t index = 0; index < direct->final->len; index++) {
        const double *exact = run_particle(direct, index)->velocity, *found = run_particle(tree, index)->velocity;
        double miss = hypot(hypot(found[0] - exact[0], found[1] - exact[1]), found[2] - exact[2]);
        squares += pow(miss / hypot(hypot(exact[0], exact[1]), exact[2]), 2);
    }
    assert_small(sqrt(squares / direct->final->len), 1e-3);
}

static double energy_change(const char *solver, double tolerance) {
    const double crossing_time = 6.26; // of a Plummer sphere of mass and scale 1
    constexpr int COUNT = 1500;
    g_autoptr(Run) run = run_job(suite_device, nullptr,
                                 "{seed: 3, units: natural, time: {step: 0.025, end: %g}, species: {p: {mass: %.17g}},"
                                 " interaction: {law: gravity, softening: 0.1, solver: %s, tolerance: %g},"
                                 " particles: [{species: p, count: %d, shape: plummer, size: 1}]}",
                                 10 * crossing_time, 1.0 / COUNT, solver, tolerance, COUNT);
    assert_done(run);
    double before = run_series(run, 0, "kinetic_energy") + run_series(run, 0, "potential_energy");
    double after = run_series(run, -1, "kinetic_energy") + run_series(run, -1, "potential_energy");
    return after / before - 1;
}

// The step's share is (step x the core's orbital frequency)^2 / 12, which is 5e-5. The forces add less than their
// error.
static void a_plummer_sphere_keeps_its_energy(void **) {
    const double from_step = 5e-5;
    assert_small(energy_change("direct", 1e-3), from_step);
    assert_small(energy_change("tree", 1e-3), from_step + 1e-3);
    assert_small(energy_change("tree", 1e-5), from_step + 1e-5);
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(same_bytes_across_batches_and_threads),
        cmocka_unit_test(same_bytes_across_checkpoints),
        cmocka_unit_test(same_bytes_whatever_the_output),
        cmocka_unit_test(same_bytes_after_interruptions),
        cmocka_unit_test(same_bytes_whatever_the_parts),
        cmocka_unit_test(auto_takes_the_tree_for_large_populations_alone),
        cmocka_unit_test(the_self_check_tightens_after_a_miss),
        cmocka_unit_test(the_self_check_relaxes_when_it_can),
        cmocka_unit_test(past_fp32_a_direct_sum_takes_over_or_the_job_fails),
        cmocka_unit_test(memory_is_within_450_bytes_a_particle),
        cmocka_unit_test(images_act_on_every_particle),
        cmocka_unit_test(a_plummer_sphere_keeps_its_energy),
    };
    return suite_run(argc, argv, tests, G_N_ELEMENTS(tests));
}
