// Times replicas and conducting plates.
//   bench_replicas cpu|cuda [gap|counts|rules|plates|charge|clusters]...
#include "tests/bench/bench.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#define ARGON                                                                                                          \
    "seed: 1, field: {electric: [0, 0, -5e6]}, gas: {density: 2.5e25, temperature: 0, components: [Ar]},"              \
    " output: {final: false}, particles: [{species: electron, count: 1}]"
#define ABSORBING "walls: {z: {max: 64 um, kind: absorb}}"
#define PLATES "walls: {z: {min: 0, max: 64 um, kind: conductor}}, species: {ion: {mobility: 1.5 cm2/V/s}}"
#define NO_FORCES "interaction: {law: none}"
#define COULOMB "interaction: {law: coulomb, softening: 100 nm}"

static void time_gap(const char *label, int replicas, int picoseconds, const char *setting) {
    g_autoptr(Run) run = run_job(device, nullptr, "{" ARGON ", replicas: %d, time: {step: %d ps, end: 1 us}, %s}",
                                 replicas, picoseconds, setting);
    g_assert_no_error(run->error);
    const Nbody__Progress *progress = engine_progress(run->engine);
    const Nbody__Gain *gain = progress->gain;
    printf("%7d replicas, %3d ps%-26s %8.3f s %9.3g collisions/s  gain %.1f +- %.1f, variance %.3f, arrival %.4f ns\n",
           replicas, picoseconds, label, progress->running, (double)progress->collisions / progress->running,
           gain->mean, gain->error, gain->relative_variance, 1e9 * gain->arrival_time->value);
}

static void bench_gap(void) {
    const int steps[] = {1, 10, 20, 50, 100};
    for (size_t i = 0; i < G_N_ELEMENTS(steps); i++)
        time_gap("", on_gpu ? 100000 : 2000, steps[i], NO_FORCES ", " ABSORBING);
}

static void bench_counts(void) {
    for (int replicas = 10; replicas <= (on_gpu ? 10000 : 1000); replicas *= 10)
        time_gap("", replicas, 10, NO_FORCES ", " ABSORBING);
}

static void bench_charge(void) {
    time_gap(", ion tail", on_gpu ? 10000 : 200, 10, NO_FORCES ", " PLATES);
    time_gap(", space charge", on_gpu ? 10000 : 200, 10, COULOMB ", " ABSORBING);
    time_gap(", space charge, tree", on_gpu ? 10000 : 200, 10,
             "interaction: {law: coulomb, softening: 100 nm, solver: tree}, " ABSORBING);
    time_gap(", space charge, ion tail", on_gpu ? 2000 : 4, 10, COULOMB ", " PLATES);
}

// Furry's distribution has a long tail, so a few replicas are far larger than the rest.
static void bench_rules(void) {
    for (int end = 3; end <= 9; end += 3) {
        int replicas = (on_gpu ? 1000000 : 10000) / (int)pow(10, end / 3.0);
        g_autoptr(Run) run =
            run_job(device, nullptr,
                    "{units: natural, seed: 1, replicas: %d, " NO_FORCES ", time: {step: 0.1, end: %d},"
                    " species: {p: {mass: 1}}, particles: [{species: p, count: 1}],"
                    " rules: [{species: p, create: [p], per_time: 1}], output: {final: false}}",
                    replicas, end);
        g_assert_no_error(run->error);
        const Nbody__Progress *progress = engine_progress(run->engine);
        printf("%7d replicas of mean size %-17.0f %8.3f s\n", replicas, (double)progress->particles / replicas,
               progress->running);
    }
}

static void bench_clusters(void) {
    for (int stars = 5; stars <= 500; stars *= 10) {
        int replicas = on_gpu ? 2000 : 20;
        g_autoptr(Run) run =
            run_job(device, nullptr,
                    "{units: natural, seed: 1, replicas: %d, interaction: {law: gravity, softening: 1e-2},"
                    " time: {step: 1e-4, steps: 100}, species: {p: {mass: 1}}, output: {final: false},"
                    " particles: [{species: p, count: %d, shape: ball, size: 1}]}",
                    replicas, stars);
        g_assert_no_error(run->error);
        printf("%7d clusters of %3d stars, 100 steps %14.3f s\n", replicas, stars,
               engine_progress(run->engine)->running);
    }
}

static void bench_plates(void) {
    const char *const walls[] = {"min: 0, max: 1, kind: absorb", "max: 1, kind: conductor",
                                 "min: 0, max: 1, kind: conductor"};
    for (int count = 100; count <= (on_gpu ? 1000000 : 10000); count *= 10) {
        printf("%7d charges, ms a step with 0, 1 and 2 plates:", count);
        for (size_t i = 0; i < G_N_ELEMENTS(walls); i++) {
            g_autoptr(Run) run =
                run_job(device, nullptr,
                        "{units: natural, seed: 1, interaction: {law: coulomb, softening: 1e-3}, walls: {z: {%s}},"
                        " time: {step: 1e-8, steps: 32}, species: {p: {mass: 1, charge: 1}}, output: {final: false},"
                        " particles: [{species: p, count: %d, shape: ball, size: 0.2, center: [0, 0, 0.78]}]}",
                        walls[i], count);
            g_assert_no_error(run->error);
            printf(" %9.3f", 1e3 * engine_progress(run->engine)->running / 32);
        }
        printf("\n");
    }
}

int main(int argc, char **argv) {
    static const BenchTable tables[] = {{"gap", bench_gap},
                                        {"counts", bench_counts},
                                        {"rules", bench_rules},
                                        {"plates", bench_plates},
                                        {"charge", bench_charge},
                                        {"clusters", bench_clusters},
                                        {}};
    return bench_main(argc, argv, &(Bench){.tables = tables});
}
