// Times electrons in built-in argon at 200 Td and 2.5e25 m-3.
//   bench_gas cpu|cuda [swarm|variants|sizes|avalanche]...
// Rates are real collisions over the job's whole running time. The CPU runs on one thread unless OMP_NUM_THREADS is
// set.
#include "tests/bench/bench.h"
#include "tests/gas/gases.h"

#include <stdio.h>
#include <string.h>

#define FIELD "field: {electric: [0, 0, -5e6]}"
#define ARGON "gas: {density: 2.5e25, temperature: 0, components: [Ar]}"

static void print_row(const char *label, Run *run) {
    g_assert_no_error(run->error);
    const Nbody__Progress *progress = engine_progress(run->engine);
    printf("%-50s %9.3g collisions/s %8.3f s %10.1f us/step\n", label, (double)progress->collisions / progress->running,
           progress->running, 1e6 * progress->running / (double)progress->steps);
    fflush(stdout);
}

// Resampling keeps the population between 0.7 and 1.4 times `electrons`.
static void time_swarm(const char *label, double electrons, double step, const char *setting, const char *output) {
    g_autoptr(Run) run = run_job(device, nullptr,
                                 "{seed: 1, time: {step: %g, end: 2 ns}, interaction: {law: none}, %s,"
                                 " particles: [{species: electron, count: %.0f}], output: {final: false%s},"
                                 " population: {limit: %.0f, at_limit: resample}}",
                                 step, setting, electrons, output, 1.4 * electrons + 2);
    g_autofree char *title = g_strdup_printf("%g electrons, %g ps%s", electrons, 1e12 * step, label);
    print_row(title, run);
}

static double swarm_size(void) {
    return on_gpu ? 1e6 : 5e3;
}

static void bench_swarm(void) {
    const double steps[] = {1e-12, 1e-11, 2e-11, 5e-11};
    for (size_t i = 0; i < G_N_ELEMENTS(steps); i++)
        time_swarm("", swarm_size(), steps[i], FIELD ", " ARGON, "");
}

static void bench_variants(void) {
    time_swarm(", swarm_after", swarm_size(), 2e-11, FIELD ", " ARGON, ", swarm_after: 0");
    time_swarm(", 293 K", swarm_size(), 2e-11, FIELD ", gas: {density: 2.5e25, temperature: 293, components: [Ar]}",
               "");
    time_swarm(", 2 T", swarm_size(), 2e-11, "field: {electric: [0, 0, -5e6], magnetic: [2, 0, 0]}, " ARGON, "");
    time_swarm(", a rate that peaks at rest", swarm_size(), 2e-11,
               FIELD ", gas: {density: 2.5e25, temperature: 293, components: [{name: Polar, file: gases}]}", "");
    time_swarm(", 101 processes in 3 gases", swarm_size(), 2e-11,
               FIELD ", gas: {density: 2.5e25, temperature: 293, components: [{name: Ar, fraction: 0.7},"
                     " {name: Triatomic, file: gases, fraction: 0.2}, {name: Diatomic, file: gases, fraction: 0.1}]}",
               "");
}

static void bench_sizes(void) {
    for (int electrons = 100; electrons <= 10 * swarm_size(); electrons *= 10)
        time_swarm("", electrons, 2e-11, FIELD ", " ARGON, "");
}

static void bench_avalanche(void) {
    double electrons = on_gpu ? 1e7 : 1e4;
    g_autoptr(Run) run =
        run_job(device, nullptr,
                "{seed: 1, time: {step: 1 ps, end: 10 ns}, interaction: {law: coulomb, softening: 100 nm}, " FIELD
                ", " ARGON ", particles: [{species: electron, count: 1}], output: {final: false},"
                " population: {limit: %.0f, at_limit: stop}}",
                2 * electrons);
    g_autofree char *title = g_strdup_printf("avalanche to %.4g electrons, %zu steps", run_series(run, -1, "electron"),
                                             run_series_rows(run) - 1);
    print_row(title, run);
}

int main(int argc, char **argv) {
    static const BenchTable tables[] = {{"swarm", bench_swarm},
                                        {"variants", bench_variants},
                                        {"sizes", bench_sizes},
                                        {"avalanche", bench_avalanche},
                                        {}};
    return bench_main(
        argc, argv,
        &(Bench){.tables = tables, .cpu_threads = g_getenv("OMP_NUM_THREADS") ? 0 : 1, .prepare = gases_enter_folder});
}
