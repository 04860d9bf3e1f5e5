// Times the direct sum and the growing avalanche, beside the textbook program where there is a GPU.
//   bench_direct cpu|cuda [direct|sizes|small|calm|avalanche|plates|COUNT[,equal|,double]]...
// Times are for whole steps of real jobs. Errors are RMS, of a step's forces on a sample, against long double.
#include "tests/bench/bench.h"
#include "tests/bench/direct/baseline.h"
#include "tests/engine/reference.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

constexpr int SAMPLE = 512;

static double baseline([[maybe_unused]] uint32_t count, [[maybe_unused]] bool precise,
                       [[maybe_unused]] bool round_trip) {
#ifdef NBODY_HAVE_CUDA
    if (on_gpu)
        return baseline_step_seconds(count, precise, round_trip);
#endif
    return NAN;
}

static void print_time(double seconds) {
    if (isnan(seconds))
        printf(" %11s |", "");
    else
        printf(" %8.4g %-2s |",
               seconds * (seconds < 1e-3 ? 1e6
                          : seconds < 1  ? 1e3
                                         : 1),
               seconds < 1e-3 ? "us"
               : seconds < 1  ? "ms"
                              : "s");
}

static void print_head(const char *title) {
    printf("\n| %-32s | %11s | %11s | %11s | %11s | force error |\n| --- | --- | --- | --- | --- | --- |\n", title,
           "nbodyd", "tile kernel", "floor", "goal");
}

// Floors and goals are for an H100.
static void print_row(const char *label, double seconds, double base, double floor, double goal, double error) {
    printf("| %-32s |", label);
    const double times[] = {seconds, base, on_gpu ? floor : NAN, on_gpu ? goal : NAN};
    for (size_t i = 0; i < G_N_ELEMENTS(times); i++)
        print_time(times[i]);
    printf(" %11.1e |\n", error);
    fflush(stdout);
}

static void time_cube(uint32_t count, bool equal, bool precise, double floor, double goal) {
    g_autoptr(GRand) random = g_rand_new_with_seed(count);
    g_autofree Particle *rows = g_new0(Particle, count);
    for (uint32_t i = 0; i < count; i++) {
        for (int axis = 0; axis < 3; axis++)
            rows[i].position[axis] = g_rand_double_range(random, -0.5, 0.5);
        rows[i].mass = (equal ? 1 : g_rand_double_range(random, 0.5, 1.5)) / count;
        rows[i].weight = 1;
    }
    Setting setting = {"gravity", precise ? "double" : "mixed", "direct", true, 3, 1e-4};
    double error = reference_errors(device, setting, rows, count, SAMPLE).step;
    int steps = (int)CLAMP((on_gpu ? 3e11 : 2e9) / ((double)count * count), on_gpu ? 20 : 3, 2000);
    g_autoptr(Run) run = run_job(device, rows,
                                 "{seed: 1, units: natural, time: {step: 1e-5, steps: %d}, species: {p: {mass: 1}},"
                                 " interaction: {law: gravity, softening: 1e-4, solver: direct, precision: %s},"
                                 " particles: [{file: rows, species: p, count: %u}]}",
                                 steps, setting.precision, count);
    g_assert_no_error(run->error);
    g_autofree char *label = g_strdup_printf("%u%s", count, equal ? ", equal masses" : precise ? ", double" : "");
    print_row(label, engine_progress(run->engine)->running / steps, baseline(count, precise, false), floor, goal,
              error);
}

static void bench_direct(void) {
    print_head("direct sum, a step");
    time_cube(4096, false, false, 40e-6, 20e-6);
    time_cube(16384, false, false, 170e-6, 110e-6);
    time_cube(on_gpu ? 65536 : 16384, false, !on_gpu, 1.65e-3, 1.15e-3);
    if (!on_gpu)
        return;
    time_cube(262144, false, false, 24.5e-3, 17.5e-3);
    time_cube(262144, true, false, 21.5e-3, 15e-3);
    time_cube(262144, false, true, 57e-3, 43e-3);
}

static void bench_sizes(void) {
    const uint32_t counts[] = {3, 30, 100, 150, 200, 300, 700, 1500, 3001, 5003, 6100, 6200, 9001, 12345, 23456, 40000};
    print_head("direct sum, odd sizes");
    for (size_t i = 0; i < G_N_ELEMENTS(counts); i++)
        time_cube(counts[i], false, false, NAN, NAN);
}

static Run *run_avalanche(const char *solver, int limit) {
    return run_job(device, nullptr,
                   "{seed: 1773, units: natural, dimensions: 2, time: {step: 1e-5, steps: 1e6},"
                   " interaction: {law: coulomb, softening: 1e-3, solver: %s},"
                   " species: {p: {mass: 1, charge: 1}}, particles: [{species: p, count: 1}],"
                   " rules: [{species: p, create: [p], per_step: 1e-3, spread: 0.01}],"
                   " population: {limit: %d, at_limit: stop}}",
                   solver, limit);
}

// The baseline is timed at the population of every `stride`-th step of our run, and summed.
static void time_avalanche(const char *label, const char *solver, int limit, bool per_step, double floor, double goal) {
    g_autoptr(Run) run = run_avalanche(solver, limit);
    g_assert_no_error(run->error);
    const long steps = (long)run_series_rows(run) - 1, stride = 100;
    double base = 0, scale = per_step ? 1 / (double)steps : 1;
    for (long end = steps; end > 0; end -= stride) {
        long length = MIN(end, stride);
        base += (double)length * baseline((uint32_t)run_series(run, end - 1 - length / 2, "particles"), false, true);
    }
    Setting setting = {"coulomb", "mixed", solver, true, 2, 1e-3};
    double error = reference_errors(device, setting, run_particle(run, 0), run->final->len, SAMPLE).step;
    print_row(label, engine_progress(run->engine)->running * scale, base * scale, floor, goal, error);
}

static void bench_small(void) {
    print_head("small populations");
    run_free(run_avalanche("auto", 255)); // loads the kernels, which a worker does once in its life
    time_avalanche("mean step under 1,024 particles", "auto", 1023, true, 10e-6, 4e-6);
}

// Each particle is replaced with this chance in a step, so their number stays.
static void time_replacing(const char *kind, int count, double chance) {
    constexpr int STEPS = 4000;
    g_autoptr(Run) run = run_job(device, nullptr,
                                 "{seed: 1773, units: natural, dimensions: 2, time: {step: 1e-7, steps: %d},"
                                 " interaction: {law: coulomb, softening: 1e-3}, species: {p: {mass: 1, charge: 1}},"
                                 " particles: [{species: p, count: %d, shape: ball, size: 1}],"
                                 " rules: [{species: p, create: [p], remove: true, per_step: %g, spread: 0.01}]}",
                                 STEPS, count, chance);
    g_assert_no_error(run->error);
    g_autofree char *label = g_strdup_printf("%d particles, %s", count, kind);
    print_row(label, engine_progress(run->engine)->running / STEPS, NAN, NAN, NAN, NAN);
}

static void bench_calm(void) {
    const int counts[] = {3, 100, 300, 1000};
    print_head("small populations, a step");
    run_free(run_avalanche("auto", 255));
    for (size_t i = 0; i < G_N_ELEMENTS(counts); i++) {
        time_replacing("calm", counts[i], 1e-15);
        time_replacing("with births", counts[i], MIN(4.0 / counts[i], 1));
    }
}

static void bench_avalanche(void) {
    print_head(on_gpu ? "avalanche to 262,144" : "avalanche to 8,192");
    time_avalanche("solver: direct", "direct", on_gpu ? 262144 : 8192, false, 11.5, 9);
    time_avalanche("solver: auto", "auto", on_gpu ? 262144 : 8192, false, 3, 1.5);
}

// COUNT[,equal|,double]
static void bench_cube(const char *word) {
    time_cube((uint32_t)strtoul(word, nullptr, 10), g_str_has_suffix(word, ",equal"), g_str_has_suffix(word, ",double"),
              NAN, NAN);
}

// Charges on a square of this many gaps: in eight balls, or spread evenly over it and across the gap.
static void time_plates(uint32_t count, double width, bool in_balls) {
    constexpr int BALLS = 8;
    constexpr int STEPS = 3;
    g_autoptr(GRand) random = g_rand_new_with_seed(count);
    g_autofree Particle *rows = g_new0(Particle, count);
    for (uint32_t i = 0; i < count; i++)
        rows[i] = (Particle){.position = {width * g_rand_double(random), width * g_rand_double(random),
                                          g_rand_double_range(random, -0.49, 0.49)},
                             .mass = 1,
                             .charge = 1,
                             .weight = 1};
    g_autoptr(GString) groups = g_string_new("");
    for (int i = 0; i < BALLS && in_balls; i++)
        g_string_append_printf(groups, "{species: p, count: %u, shape: ball, size: 0.3, center: [%g, %g, 0]},",
                               count / BALLS, width / 2 * (i % 3), width / 2 * floor(i / 3.0));
    if (!in_balls)
        g_string_append_printf(groups, "{file: rows, species: p, count: %u}", count);
    g_autoptr(Run) run = run_job(device, in_balls ? nullptr : rows,
                                 "{seed: 1773, units: natural, time: {step: 1e-7, steps: %d}, particles: [%s],"
                                 " interaction: {law: coulomb, softening: 1e-3}, species: {p: {mass: 1, charge: 1}},"
                                 " walls: {z: {min: -0.5, max: 0.5, kind: conductor}}}",
                                 STEPS, groups->str);
    g_assert_no_error(run->error);
    g_autofree char *label = g_strdup_printf("%u over %g gaps, %s", count, width, in_balls ? "balls" : "even");
    const Nbody__Progress *progress = engine_progress(run->engine);
    print_row(label, progress->running / STEPS, NAN, NAN, NAN, progress->has_force_error ? progress->force_error : NAN);
}

static void bench_plates(void) {
    const uint32_t counts[] = {on_gpu ? 100000 : 1000, on_gpu ? 1000000 : 10000};
    const double widths[] = {3, 10, 30, 100, 1000};
    print_head("between two plates, a step");
    for (size_t count = 0; count < G_N_ELEMENTS(counts); count++)
        for (int even = 0; even < 2; even++)
            for (size_t width = 0; width < G_N_ELEMENTS(widths); width++)
                time_plates(counts[count], widths[width], !even);
}

int main(int argc, char **argv) {
    static const BenchTable tables[] = {{"direct", bench_direct},
                                        {"sizes", bench_sizes},
                                        {"small", bench_small},
                                        {"avalanche", bench_avalanche},
                                        {"calm", bench_calm},
                                        {"plates", bench_plates},
                                        {}};
    return bench_main(argc, argv, &(Bench){.tables = tables, .run_other = bench_cube});
}
