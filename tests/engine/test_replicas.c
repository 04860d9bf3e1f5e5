// Replicas: that they are independent and repeatable wherever they run, and the gains that they give.
#include "kernels/backend.h"
#include "tests/engine/suite.h"

enum { REPLICA, GAIN, BIRTHS, LOSSES, ARRIVAL_TIME, PARTICLES, LAST_TIME, REPLICA_COLUMNS };

static bool on_gpu(void) {
    return strcmp(suite_backend, "cuda") == 0;
}

static double replica_cell(const Run *run, size_t replica, size_t column) {
    return g_array_index(run->replicas, double, replica *REPLICA_COLUMNS + column);
}

static const Nbody__Gain *gain_of(const Run *run) {
    assert_done(run);
    const Nbody__Gain *gain = engine_progress(run->engine)->gain;
    assert_non_null(gain);
    return gain;
}

static void assert_starts_with(const GArray *whole, const GArray *start) {
    assert_in_range(start->len, 1, whole->len);
    assert_memory_equal(whole->data, start->data, start->len * g_array_get_element_size((GArray *)start));
}

static void sizes_follow_furry(void **) {
    constexpr int REPLICAS = 20000;
    constexpr int BINS = 20;
    g_autoptr(Run) run =
        run_job(suite_device, nullptr,
                "{units: natural, seed: 7, replicas: %d, interaction: {law: none}, time: {step: 0.5, end: 3},"
                " species: {p: {mass: 1}}, particles: [{species: p, count: 1}], output: {final: false},"
                " rules: [{species: p, create: [p], per_time: 1}]}",
                REPLICAS);
    assert_done(run);
    double observed[BINS] = {}, total = 0, chi_squared = 0, stays = 1 - exp(-3);
    for (size_t i = 0; i < REPLICAS; i++) {
        double size = replica_cell(run, i, PARTICLES);
        assert_near(replica_cell(run, i, BIRTHS), size - 1, 0);
        observed[MIN((size_t)(size - 1) / 5, BINS - 1)]++;
        total += size;
    }
    for (int bin = 0; bin < BINS; bin++) {
        double expected = REPLICAS * pow(stays, 5 * bin) * (bin < BINS - 1 ? 1 - pow(stays, 5) : 1);
        chi_squared += pow(observed[bin] - expected, 2) / expected;
    }
    assert_small(chi_squared, 43.8); // passed by chance once in a thousand
    assert_near(run_series(run, -1, "particles"), total, 0);
    assert_near(run_series(run, 2, "p") / REPLICAS, exp(1), 0.05);
}

#define ARGON_GAP                                                                                                      \
    "seed: 11, gas: {density: 2.5e25, temperature: 0, components: [Ar]}, field: {electric: [0, 0, -5e6]},"             \
    " particles: [{species: electron, count: 1}]"

static void the_64_um_gap_meets_its_reference_at_any_step(void **) {
    // A CPU's sample is small, so its own scatter comes on top of the reference's margins.
    int replicas = on_gpu() ? 100000 : 3000;
    double scatter = on_gpu() ? 0 : 3 / sqrt(replicas);
    for (int step = 10; step <= 100; step *= 10) {
        g_autoptr(Run) run =
            run_job(suite_device, nullptr,
                    "{" ARGON_GAP ", replicas: %d, interaction: {law: none}, time: {step: %d ps, end: 2 ns},"
                    " walls: {z: {max: 64 um, kind: absorb}}}",
                    replicas, step);
        const Nbody__Gain *gain = gain_of(run);
        assert_near(gain->mean / 155.9, 1, 0.02 + 0.63 * scatter);
        assert_near(gain->relative_variance / 0.39, 1, 0.05 + 1.8 * scatter);
        assert_near(gain->arrival_time->value / 0.439e-9, 1, 0.01);
        assert_near(gain->error, gain->mean * sqrt(gain->relative_variance / replicas), 1e-9);
        assert_near(replica_cell(run, 5, GAIN), 1 + replica_cell(run, 5, BIRTHS), 0);
    }
}

// Avalanches that pass a berth's first size, with images, absorbed rows and a tail.
#define TOWNSEND                                                                                                       \
    "{units: natural, seed: 5, replicas: %d, interaction: {law: %s, softening: 0.02},"                                 \
    " species: {electron: {mass: 1, charge: -1e-5, mobility: 1}, ion: {mass: 9, charge: 1e-5, mobility: 0.05}},"       \
    " field: {electric: [0, 0, -1]}, walls: {z: {min: 0, max: 1, kind: conductor}}, time: {step: 0.05, end: %g},"      \
    " particles: [{species: electron, count: %d, shape: ball, size: 0.1, center: [0, 0, 0.2]}],"                       \
    " rules: [{species: electron, create: [electron, ion], per_length: %g, spread: 0.01}], %s}"

static void a_replica_does_not_depend_on_the_others(void **) {
    const struct {
        const char *law;
        int count;
        double rate, end;
    } cases[] = {{"coulomb", 1, 4, 12}, {"none", 3, 7, 12}, {"coulomb", 500, 1.5, 0.6}, {"none", 20000, 1, 0.9}};
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        const int counts[] = {1, 3, cases[i].count < 10 ? 24 : 4};
        Run *runs[G_N_ELEMENTS(counts)];
        for (size_t k = 0; k < G_N_ELEMENTS(counts); k++) {
            runs[k] = run_job(suite_device, nullptr, TOWNSEND, counts[k], cases[i].law, cases[i].end, cases[i].count,
                              cases[i].rate, "output: {forces: true}");
            assert_done(runs[k]);
        }
        for (size_t k = 1; k < G_N_ELEMENTS(counts); k++) {
            assert_starts_with(runs[k]->final, runs[k - 1]->final);
            assert_starts_with(runs[k]->forces, runs[k - 1]->forces);
            assert_starts_with(runs[k]->replicas, runs[k - 1]->replicas);
            if (cases[i].end > 0.8)
                assert_starts_with(runs[k]->absorbed, runs[k - 1]->absorbed);
        }
        assert_int_equal(run_particle(runs[1], runs[1]->final->len - 1)->replica, 2);
        assert_true(replica_cell(runs[1], 0, BIRTHS) != replica_cell(runs[1], 1, BIRTHS));
        for (size_t k = 0; k < G_N_ELEMENTS(counts); k++)
            run_free(runs[k]);
    }
}

// On a GPU, the more replicas there are, the smaller the team that each gets.
static void forces_do_not_depend_on_the_team(void **) {
    g_autoptr(Run) few = run_job(suite_device, nullptr, TOWNSEND, 8, "coulomb", 0.5, 12, 4.0, "name: a");
    for (int replicas = on_gpu() ? 200 : 20; replicas <= (on_gpu() ? 1600 : 20); replicas *= 2) {
        g_autoptr(Run) many = run_job(suite_device, nullptr, TOWNSEND, replicas, "coulomb", 0.5, 12, 4.0, "name: a");
        assert_done(many);
        assert_starts_with(many->final, few->final);
    }
}

// Many replicas with no forces are run by crews, which fly the electrons of all their berths together.
static void a_replica_is_the_same_in_a_crew(void **) {
#define IN_ARGON                                                                                                       \
    "{seed: 3, replicas: %d, gas: {density: 2.5e25, temperature: 0, components: [Ar]}, interaction: {law: none},"      \
    " particles: [{species: electron, count: %d, velocity: [0, 0, %g]}], %s}"
    const struct {
        int count;
        double speed;
        const char *setting;
    } cases[] = {
        {2, 0,
         "time: {step: 5 ps, end: 1 us}, field: {electric: [0, 0, -5e6]}, output: {absorbed: true},"
         " walls: {z: {min: 0, max: 20 um, kind: conductor}}, species: {ion: {mobility: 1.5 cm2/V/s}}"},
        {9, 0,
         "time: {step: 2 ps, steps: 40}, field: {electric: [0, 0, -9e6]}, output: {swarm_after: 0},"
         " population: {limit: 20, at_limit: resample}"},
        // Births that overflow a queue and a berth, and flights that outlast a pass.
        {60, 2e7, "time: {step: 4 ps, steps: 2}"},
        {1, 2.2e6, "time: {step: 80 ns, steps: 1}, field: {electric: [0, 0, -3e5]}, population: {limit: 999}"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(Run) alone =
            run_job(suite_device, nullptr, IN_ARGON, 1, cases[i].count, cases[i].speed, cases[i].setting);
        g_autofree char *yaml =
            g_strdup_printf(IN_ARGON, on_gpu() ? 1200 : 20, cases[i].count, cases[i].speed, cases[i].setting);
        g_autoptr(Run) crewed = run_job(suite_device, nullptr, "%s", yaml);
        assert_done(crewed);
        assert_starts_with(i == 0 ? crewed->absorbed : crewed->final, i == 0 ? alone->absorbed : alone->final);
        // There is room for few berths or none, so each replica has a team to itself.
        g_autoptr(Run) cramped = run_create(suite_device, yaml, nullptr, on_gpu() ? 400 << 20 : 14 << 20);
        run_complete(cramped, UINT64_MAX);
        assert_true(run_same(crewed, cramped));
        assert_int_equal(engine_progress(crewed->engine)->collisions, engine_progress(cramped->engine)->collisions);
        g_autoptr(Run) pieces = run_create(suite_device, yaml, nullptr, 0);
        for (uint64_t call = 1; pieces->status == ENGINE_RUNNING; call++) {
            if (call % 4 == 0 && call < 20)
                run_reload(pieces, suite_device, nullptr);
            pieces->status = engine_advance(pieces->engine, 1, call, &pieces->host, &pieces->error);
        }
        run_complete(pieces, UINT64_MAX);
        assert_true(run_same(crewed, pieces));
    }
}

static void small_replicas_need_no_tree(void **) {
    g_autoptr(Run) direct =
        run_job(suite_device, nullptr, TOWNSEND, 8, "coulomb, solver: auto", 0.5, 12, 4.0, "name: a");
    g_autoptr(Run) tree = run_job(suite_device, nullptr, TOWNSEND, 8, "coulomb, solver: tree", 0.5, 12, 4.0, "name: a");
    assert_done(tree);
    assert_true(run_same(direct, tree));
}

static void merged_rows_add_up(void **) {
    g_autoptr(Run) run =
        run_job(suite_device, nullptr, TOWNSEND, 300, "none", 40.0, 2, 3.0, "output: {series_every: 7}");
    double gain = gain_of(run)->mean, charge = 0, starts = 0;
    assert_string_equal(engine_reason(run->engine), "no particle is left");
    assert_near(run_series(run, 0, "electron"), 600, 0);
    assert_near(run_series(run, 2, "step"), 14, 0);
    assert_near(run_series(run, 3, "ion") + run_series(run, 3, "electron"), run_series(run, 3, "particles"), 0);
    assert_near(run_series(run, -1, "removed"), run->absorbed->len, 0);
    assert_near(run_series(run, -1, "kinetic_energy"), 0, 0);
    const double *cells = (const double *)run->signal->data;
    for (size_t i = 4; i < run->signal->len; i += 4)
        charge += cells[i + 1] * (cells[i] - cells[i - 4]);
    g_autoptr(Run) start = run_job(suite_device, nullptr, TOWNSEND, 300, "none", 0.0, 2, 3.0, "name: a");
    for (size_t i = 0; i < 600; i++)
        starts += run_particle(start, i)->position[2] / 300;
    // Each product is spread on its own, so a pair's charge is whole only on average.
    assert_near(charge / -1e-5, 2 * gain - starts, 0.02);
}

static void results_repeat_across_waves_batches_and_checkpoints(void **) {
    const char *outputs[] = {"output: {snapshot_every: 70, series_every: 3, forces: true}",
                             "population: {limit: 60, at_limit: resample}", "population: {limit: 60, at_limit: stop}"};
    for (size_t i = 0; i < G_N_ELEMENTS(outputs); i++) {
        g_autofree char *yaml = g_strdup_printf(TOWNSEND, 12, "coulomb", 14.0, 1, 4.0, outputs[i]);
        g_autoptr(Run) whole = run_job(suite_device, nullptr, "%s", yaml);
        assert_done(whole);
        for (uint64_t megabytes = 8; megabytes < 30; megabytes += 16) {
            g_autoptr(Run) cramped = run_create(suite_device, yaml, nullptr, megabytes << 20);
            run_complete(cramped, UINT64_MAX);
            assert_done(cramped);
            assert_true(run_same(whole, cramped));
        }
        g_autoptr(Run) pieces = run_create(suite_device, yaml, nullptr, 0);
        for (uint64_t call = 0; pieces->status == ENGINE_RUNNING; call++) {
            if (call % 5 == 0)
                run_reload(pieces, suite_device, nullptr);
            pieces->status = engine_advance(pieces->engine, 1, 1 + call % 90, &pieces->host, &pieces->error);
        }
        run_complete(pieces, UINT64_MAX);
        assert_true(run_same(whole, pieces));
    }
}

static void a_snapshot_holds_every_replica(void **) {
    g_autoptr(Run) run =
        run_job(suite_device, nullptr, TOWNSEND, 9, "none", 40.0, 1, 2.0, "output: {snapshot_every: 3}");
    assert_done(run);
    double particles = 0;
    for (long row = 0; row + 1 < (long)run_series_rows(run); row++)
        particles += isnan(run_series(run, row, "potential_energy")) ? 0 : run_series(run, row, "particles");
    assert_near(run->snapshots->len, particles, 0);
    for (uint32_t i = 0; i < 9; i++)
        assert_int_equal(g_array_index(run->snapshots, Particle, i).replica, i);
}

static void more_steps_than_a_sweep_holds_are_merged(void **) {
    g_autoptr(Run) run =
        run_job(suite_device, nullptr,
                "{units: natural, replicas: 3, interaction: {law: none}, time: {step: 1, steps: 70000},"
                " species: {p: {mass: 2, charge: 2}}, field: {electric: [1, 0, 0]},"
                " particles: [{species: p, count: 1}]}");
    assert_done(run);
    assert_int_equal(run_series_rows(run), 70001);
    for (long row = 0; row <= 70000; row++)
        assert_near(run_series(run, row, "kinetic_energy"), 3.0 * (double)(row * row), 0);
}

static void an_avalanche_cut_short_gives_no_gain_until_it_is_carried_on(void **) {
    const struct {
        double end;
        const char *cut, *lifted, *why;
    } cases[] = {
        {0.5, "name: a", "name: a", "electrons remain"},
        {40, "population: {limit: 40, at_limit: stop}", "population: {limit: 4000, at_limit: stop}",
         "population limit"},
        {40, "population: {limit: 41, at_limit: saturate}", nullptr, "suppressed"},
    };
    g_autoptr(Run) whole = run_job(suite_device, nullptr, TOWNSEND, 30, "none", 40.0, 1, 4.0, "name: a");
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *yaml = g_strdup_printf(TOWNSEND, 30, "none", cases[i].end, 1, 4.0, cases[i].cut);
        g_autoptr(Run) run = run_create(suite_device, yaml, nullptr, 0);
        while (run->status == ENGINE_RUNNING)
            run->status = engine_advance(run->engine, 1, UINT64_MAX, &run->host, &run->error);
        assert_null(engine_progress(run->engine)->gain);
        assert_non_null(strstr(engine_progress(run->engine)->gain_omitted, cases[i].why));
        if (!cases[i].lifted)
            continue;
        g_autofree char *longer = g_strdup_printf(TOWNSEND, 30, "none", 40.0, 1, 4.0, cases[i].lifted);
        run_reload(run, suite_device, longer);
        run_complete(run, UINT64_MAX);
        assert_near(gain_of(run)->mean, gain_of(whole)->mean, 0);
        assert_int_equal(run->series->len, whole->series->len);
        assert_memory_equal(run->series->data, whole->series->data, whole->series->len * sizeof(double));
    }
}

static void there_is_no_gain_while_an_electron_may_yet_be_freed(void **) {
#define DETACHING                                                                                                      \
    "{units: natural, seed: 1, replicas: 5, interaction: {law: none}, time: {step: 0.5, end: %d},"                     \
    " species: {cluster: {mass: 9}, anion: {mass: 9}, electron: {mass: 1, charge: -1, mobility: 1}},"                  \
    " field: {electric: [0, 0, -1]}, walls: {z: {max: 1, kind: absorb}},"                                              \
    " particles: [{species: electron, count: 1}, {species: cluster, count: 1}],"                                       \
    " rules: [{species: cluster, create: [anion], remove: true, per_time: 0.01},"                                      \
    " {species: anion, create: [electron], remove: true, per_time: 0.01}]}"
    g_autoptr(Run) early = run_job(suite_device, nullptr, DETACHING, 2);
    assert_near(run_series(early, -1, "electron"), 0, 0);
    assert_null(engine_progress(early->engine)->gain);
    assert_true(isnan(replica_cell(early, 0, GAIN)));
    g_autoptr(Run) whole = run_job(suite_device, nullptr, DETACHING, 5000);
    assert_near(gain_of(whole)->mean, 2, 0);
}

static void an_extended_tail_repeats_no_snapshot(void **) {
    guint rows[2];
    for (int i = 0; i < 2; i++) {
#define SHORT_TAIL                                                                                                     \
    "{units: natural, replicas: %d, interaction: {law: none}, time: {step: 1, steps: %d}, field: {electric: [1, 0, "   \
    "0]},"                                                                                                             \
    " species: {ion: {mass: 1, charge: 1, mobility: 1}}, particles: [{species: ion}], output: {snapshot_every: 10}}"
        g_autofree char *first = g_strdup_printf(SHORT_TAIL, 1 + i, 1100);
        g_autofree char *longer = g_strdup_printf(SHORT_TAIL, 1 + i, 2000);
        g_autoptr(Run) run = run_create(suite_device, first, nullptr, 0);
        while (run->status == ENGINE_RUNNING)
            run->status = engine_advance(run->engine, 1, UINT64_MAX, &run->host, &run->error);
        run_reload(run, suite_device, longer);
        run_complete(run, UINT64_MAX);
        assert_done(run);
        rows[i] = run->snapshots->len;
    }
    assert_int_equal(rows[1], 2 * rows[0]);
}

static void a_failing_replica_is_named(void **) {
    g_autoptr(Run) limit =
        run_job(suite_device, nullptr, TOWNSEND, 30, "none", 40.0, 1, 4.0, "population: {limit: 90}");
    assert_failed(limit, "would pass the population limit of 90");
    assert_true(g_str_has_prefix(limit->error->message, "replica "));
    g_autoptr(Run) outside =
        run_job(suite_device, nullptr,
                "{units: natural, seed: 1, replicas: 3000, interaction: {law: none}, time: {step: 1, steps: 1},"
                " species: {p: {mass: 1}}, walls: {x: {max: 2.5, kind: absorb}},"
                " particles: [{species: p, count: 1, shape: gaussian, size: 1}]}");
    assert_failed(outside, ": particles.0: a particle starts outside");
}

// Each `a` soon doubles, or turns into a `b`, which flies on. With a limit of 1, those that double stop there.
static void what_waits_on_the_host_is_bounded(void **) {
#define WAITING                                                                                                        \
    "{units: natural, seed: 1, replicas: %d, interaction: {law: none}, time: {step: 1, steps: %d},"                    \
    " species: {a: {mass: 1}, b: {mass: 1}}, particles: [{species: a}], population: {limit: %d, at_limit: stop},"      \
    " rules: [{species: a, create: [b, b], remove: true, per_time: 1},"                                                \
    " {species: a, create: [b], remove: true, per_time: 1}]}"
    uint64_t host_room = suite_device->host_room;
    suite_device->host_room = 100000000; // more than the rows of one sweep
    g_autoptr(Run) flowing = run_job(suite_device, nullptr, WAITING, 4, 100000, 2);
    g_autoptr(Run) stopped = run_job(suite_device, nullptr, WAITING, 4, 100000, 1);
    suite_device->host_room = host_room;
    Device *limited = device_open(BACKEND_CPU, 0, 1, 2000000, nullptr);
    Run *many = run_job(limited, nullptr, WAITING, 10000, 5, 2);
    assert_done(flowing);
    assert_failed(stopped, "population.limit if replicas have stopped there");
    assert_failed(many, "use fewer replicas");
    run_free(many);
    device_close(limited);
}

static void space_charge_lowers_only_large_gains(void **) {
#define CROWDED                                                                                                        \
    "{seed: 9, replicas: %d, gas: {density: 2.5e25, temperature: 0, components: [Ar]}, time: {step: 4 ps, end: 2 ns}," \
    " field: {electric: [0, 0, -5e6]}, walls: {z: {min: 0, max: 40 um, kind: conductor}}, species: {ion: {mobility: "  \
    "0}},"                                                                                                             \
    " interaction: {law: %s, softening: 5 um}, particles: [{file: rows, species: electron, count: 8, units: si}]}"
    double gains[2][2], errors[2][2];
    for (int i = 0; i < 4; i++) {
        Particle rows[8];
        for (int k = 0; k < 8; k++)
            rows[k] = (Particle){.position = {1e-7 * k, 0, 4e-6},
                                 .mass = ELECTRON_MASS,
                                 .charge = -ELEMENTARY_CHARGE,
                                 .weight = i / 2 ? 3000 : 1,
                                 .species = 1};
        g_autoptr(Run) run =
            run_job(suite_device, rows, CROWDED, i % 2 && !on_gpu() ? 40 : 400, i % 2 ? "coulomb" : "none");
        gains[i / 2][i % 2] = gain_of(run)->mean;
        errors[i / 2][i % 2] = gain_of(run)->error;
    }
    assert_near(gains[0][1], gains[0][0], 3 * hypot(errors[0][0], errors[0][1]));
    assert_true(gains[1][1] < gains[1][0] - 3 * hypot(errors[1][0], errors[1][1]));
}

static void ions_that_are_held_keep_their_potential_energy(void **) {
#define HELD                                                                                                           \
    "{" ARGON_GAP ", replicas: %d, interaction: {law: coulomb, softening: 100 nm}, time: {step: 10 ps, end: 1 us},"    \
    " walls: {z: {max: 40 um, kind: absorb}}, output: {forces: true}}"
    g_autoptr(Run) alone = run_job(suite_device, nullptr, HELD, 1);
    g_autoptr(Run) many = run_job(suite_device, nullptr, HELD, 20);
    assert_done(many);
    assert_starts_with(many->final, alone->final);
    assert_starts_with(many->forces, alone->forces);
    assert_true(run_series(many, -1, "potential_energy") > run_series(alone, -1, "potential_energy"));
}

static void replicas_make_one_swarm(void **) {
    g_autoptr(Run) run =
        run_job(suite_device, nullptr,
                "{seed: 1, replicas: 40, interaction: {law: none}, time: {step: 2 ps, end: 0.15 ns},"
                " gas: {density: 2.5e25, temperature: 0, components: [Ar]}, field: {electric: [0, 0, -5e6]},"
                " particles: [{species: electron, count: 200}], output: {swarm_after: 0.05 ns}}");
    assert_done(run);
    const Nbody__Swarm *swarm = engine_progress(run->engine)->swarm;
    assert_near(swarm->mean_energy_ev->value / 7.76, 1, 0.01);
    assert_near(swarm->growth_rate->value / 1.29e10, 1, 0.03);
    assert_near(swarm->bulk_drift->value[2] / 1.690e5, 1, 0.02);
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sizes_follow_furry),
        cmocka_unit_test(the_64_um_gap_meets_its_reference_at_any_step),
        cmocka_unit_test(a_replica_does_not_depend_on_the_others),
        cmocka_unit_test(forces_do_not_depend_on_the_team),
        cmocka_unit_test(a_replica_is_the_same_in_a_crew),
        cmocka_unit_test(small_replicas_need_no_tree),
        cmocka_unit_test(merged_rows_add_up),
        cmocka_unit_test(results_repeat_across_waves_batches_and_checkpoints),
        cmocka_unit_test(a_snapshot_holds_every_replica),
        cmocka_unit_test(more_steps_than_a_sweep_holds_are_merged),
        cmocka_unit_test(an_avalanche_cut_short_gives_no_gain_until_it_is_carried_on),
        cmocka_unit_test(there_is_no_gain_while_an_electron_may_yet_be_freed),
        cmocka_unit_test(an_extended_tail_repeats_no_snapshot),
        cmocka_unit_test(a_failing_replica_is_named),
        cmocka_unit_test(what_waits_on_the_host_is_bounded),
        cmocka_unit_test(space_charge_lowers_only_large_gains),
        cmocka_unit_test(ions_that_are_held_keep_their_potential_energy),
        cmocka_unit_test(replicas_make_one_swarm),
    };
    return suite_run(argc, argv, tests, G_N_ELEMENTS(tests));
}
