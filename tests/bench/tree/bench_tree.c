// Times the tree.
//   bench_tree cpu|cuda [standard|largest|hard|even]...
// Times are for whole steps of real jobs, self-checks included. Errors are the jobs' own force_error.
#include "kernels/state.h"
#include "tests/bench/bench.h"
#include "tests/tree/solve.h"

#include <stdio.h>

constexpr int STEPS = 20;

// The device's own back end, and a copy that counts its memory.
static const Backend *backend;
static Backend counting;
static GHashTable *block_sizes;
static size_t bytes_held, peak_bytes;

static void *counted_allocate(Device *from, size_t bytes, GError **error) {
    void *block = backend->allocate(from, bytes, error);
    g_hash_table_insert(block_sizes, block, (void *)bytes); // NOLINT(performance-no-int-to-ptr)
    bytes_held += bytes;
    peak_bytes = MAX(peak_bytes, bytes_held);
    return block;
}

static void counted_release(Device *from, void *block) {
    bytes_held -= (size_t)g_hash_table_lookup(block_sizes, block);
    backend->release(from, block);
}

static void count_memory(void) {
    backend = device->backend;
    counting = *backend;
    counting.allocate = counted_allocate;
    counting.release = counted_release;
    device->backend = &counting;
    block_sizes = g_hash_table_new(nullptr, nullptr);
}

typedef struct {
    double milliseconds, error, bytes; // a step, and a particle
} Timing;

static Timing time_job(const char *yaml, const Particle *rows) {
    peak_bytes = 0;
    g_autoptr(Run) run = run_create(device, yaml, rows, 0);
    while (run->status == ENGINE_RUNNING)
        run->status = engine_advance(run->engine, 1, UINT64_MAX, &run->host, &run->error);
    g_assert_no_error(run->error);
    const Nbody__Progress *progress = engine_progress(run->engine);
    return (Timing){1e3 * progress->running / (double)progress->steps, progress->force_error,
                    (double)peak_bytes / (double)progress->particles};
}

typedef enum { PLUMMER, CUBE, SIGNS } Workload;

static Timing time_workload(Workload workload, uint32_t count, const char *solver, double tolerance, int steps) {
    const char *shape = workload == PLUMMER ? "plummer" : "cube";
    uint32_t negative = workload == SIGNS ? count / 2 : 0;
    g_autofree char *yaml = g_strdup_printf(
        "{seed: 1, units: natural, time: {step: %g, steps: %d},"
        " interaction: {law: %s, softening: 1e-4, solver: %s, tolerance: %g},"
        " species: {p: {mass: %.17g, charge: %.17g}, n: {mass: %.17g, charge: %.17g}},"
        " particles: [{species: p, count: %u, shape: %s, size: 1}, {species: n, count: %u, shape: cube, size: 1}]}",
        workload == PLUMMER ? 1.0 / 128 : 1e-3, steps, workload == SIGNS ? "coulomb" : "gravity", solver, tolerance,
        1.0 / count, 1.0 / count, 1.0 / count, -1.0 / count, count - negative, shape, negative);
    return time_job(yaml, nullptr);
}

static void print_head(const char *title) {
    printf("\n| %-32s | ms a step | force error | bytes a particle |\n| --- | --- | --- | --- |\n", title);
}

static void print_row(const char *label, Timing timing) {
    printf("| %-32s | %9.3g | %11.1e | %16.0f |\n", label, timing.milliseconds, timing.error, timing.bytes);
    fflush(stdout);
}

static void print_workload(Workload workload, uint32_t count, double tolerance) {
    const char *names[] = {"Plummer", "cube", "cube, both signs"};
    count /= on_gpu ? 1 : 10;
    g_autofree char *label = g_strdup_printf("%s, %u, %g", names[workload], count, tolerance);
    print_row(label, time_workload(workload, count, "tree", tolerance, STEPS));
}

static void bench_standard(void) {
    print_head("particles, tolerance");
    print_workload(PLUMMER, 262144, 1e-3);
    print_workload(PLUMMER, 1000000, 1e-3);
    print_workload(PLUMMER, 10000000, 1e-3);
    print_workload(CUBE, 1000000, 1e-3);
    print_workload(CUBE, 10000000, 1e-3);
    print_workload(SIGNS, 1000000, 1e-3);
    print_workload(CUBE, 1000000, 1e-5);
}

static void bench_largest(void) {
    print_head("particles, tolerance");
    print_workload(PLUMMER, 100000000, 1e-3);
}

static void bench_hard(void) {
    uint32_t count = on_gpu ? 1000000 : 100000;
    print_head(on_gpu ? "1,000,000 particles" : "100,000 particles");
    for (const Cloud *cloud = clouds; cloud < clouds + cloud_count; cloud++) {
        g_autofree Body *bodies = cloud_draw(cloud, count, 1);
        Problem problem = {bodies, count, cloud->softening, 1e-3, false};
        g_autofree Particle *rows = problem_rows(problem);
        g_autofree char *yaml = problem_job(problem, STEPS, "");
        print_row(cloud->name, time_job(yaml, rows));
    }
}

// Where `solver: auto` should change over.
static void bench_even(void) {
    printf(
        "\n| particles | direct, ms | tree: Plummer | both signs | Plummer, 1e-5 |\n| --- | --- | --- | --- | --- |\n");
    for (int size = 0; size < 6; size++) {
        uint32_t count = (uint32_t)((on_gpu ? 16384 : 2896) * pow(2, size / 2.0));
        const int steps = 2 * TREE_CHECK_EVERY;
        printf("| %9u | %10.3g | %13.3g | %10.3g | %13.3g |\n", count,
               time_workload(PLUMMER, count, "direct", 1e-3, steps).milliseconds,
               time_workload(PLUMMER, count, "tree", 1e-3, steps).milliseconds,
               time_workload(SIGNS, count, "tree", 1e-3, steps).milliseconds,
               time_workload(PLUMMER, count, "tree", 1e-5, steps).milliseconds);
    }
}

int main(int argc, char **argv) {
    static const BenchTable tables[] = {
        {"standard", bench_standard}, {"largest", bench_largest}, {"hard", bench_hard}, {"even", bench_even}, {}};
    return bench_main(argc, argv, &(Bench){.tables = tables, .prepare = count_memory});
}
