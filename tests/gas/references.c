// Published swarm benchmarks, through `nbody run`. It prints a table, and fails if a value misses its margin.
//   gas_references NBODY cpu|cuda [SCALE [N2_FILE]]
// SCALE multiplies the numbers of electrons; without it only the quick benchmarks run.
// N2_FILE is input/n2_siglo.txt of github.com/MD-CWI/particle_swarm.
#include "tests/engine/harness.h"
#include "tests/gas/gases.h"

#include <jansson.h>
#include <math.h>
#include <stdio.h>

constexpr double DENSITY = 2.5e25;
constexpr double N2_DENSITY = 1e5 / (1.380649e-23 * 300);
#define COLD(name) "density: 2.5e25, temperature: 0, components: [{name: " #name ", file: gases}]"

typedef struct {
    const char *label, *key;
    int axis; // -1 for a scalar
    int density_power;
    double margin;
} Quantity;

enum { ENERGY, FLUX, BULK, HALL, GROWTH, ACROSS, ALONG, QUANTITIES };

// The field drives electrons along z, and E x B is along y.
static const Quantity quantities[QUANTITIES] = {
    [ENERGY] = {"mean energy, eV", "mean_energy_ev", -1, 0, 0.01},
    [FLUX] = {"flux drift, m/s", "flux_drift", 2, 0, 0.01},
    [BULK] = {"bulk drift, m/s", "bulk_drift", 2, 0, 0.01},
    [HALL] = {"drift along E x B, m/s", "bulk_drift", 1, 0, 0.01},
    [GROWTH] = {"growth rate / N, m3/s", "growth_rate", -1, -1, 0.02},
    [ACROSS] = {"N D transverse, 1/(m s)", "bulk_diffusion", 0, 1, 0.03},
    [ALONG] = {"N D longitudinal, 1/(m s)", "bulk_diffusion", 2, 1, 0.03},
};

typedef struct {
    const char *label, *gas;
    bool is_quick;
    double density, townsends, huxleys;
    double electrons, step, after, end; // times in ps
    double expected[QUANTITIES];        // 0 where there is no reference
} Benchmark;

// clang-format off
static const Benchmark benchmarks[] = {
    {"Reid, 12 Td", COLD(Reid), true, DENSITY, 12, 0, 8e4, 20, 300, 1100,
     {[ENERGY] = 0.269, [FLUX] = 6.839e4, [ACROSS] = 1.134e24, [ALONG] = 0.569e24}},
    {"Reid, 24 Td", COLD(Reid), false, DENSITY, 24, 0, 8e4, 10, 150, 700,
     {[ENERGY] = 0.408, [FLUX] = 8.881e4, [ACROSS] = 1.138e24, [ALONG] = 0.460e24}},
    {"Reid, 12 Td, 50 Hx", COLD(Reid), true, DENSITY, 12, 50, 4e3, 200, 400, 20000,
     {[ENERGY] = 0.2615, [BULK] = 6.40e4, [HALL] = 2.02e4}},
    {"Lucas-Saelee, F = 0", COLD(LS0), false, DENSITY, 10, 0, 8e3, 10, 3000, 25000,
     {[ENERGY] = 5.57, [FLUX] = 7.32e4, [BULK] = 7.32e4}},
    {"Lucas-Saelee, F = 0.5", COLD(LS5), false, DENSITY, 10, 0, 6e4, 20, 3000, 15000,
     {[ENERGY] = 5.22, [FLUX] = 7.32e4, [BULK] = 8.58e4, [GROWTH] = 1.33e-17}},
    {"argon, 200 Td", "density: 2.5e25, temperature: 0, components: [Ar]", true, DENSITY, 200, 0, 3e4, 1, 50, 300,
     {[ENERGY] = 7.76, [FLUX] = 1.433e5, [BULK] = 1.690e5, [GROWTH] = 1.29e10 / DENSITY}},
    // The last, since it needs a file from elsewhere.
    {"N2, 300 Td", "pressure: 1 bar, temperature: 300 K, components: [{name: N2, file: n2}]", false, N2_DENSITY, 300, 0,
     4e4, 2, 30, 330, {[ENERGY] = 6.703, [FLUX] = 2.603e5, [BULK] = 2.778e5, [GROWTH] = 3.68e-16}},
};
// clang-format on

static json_t *run_benchmark(const Benchmark *benchmark, char *nbody, char *backend, double scale) {
    double electrons = round(benchmark->electrons * scale);
    g_autofree char *job = g_strdup_printf(
        "{seed: 1, time: {step: %g ps, end: %g ps}, interaction: {law: none}, gas: {%s},"
        " field: {electric: [0, 0, %.9g], magnetic: [%.9g, 0, 0]}, particles: [{species: electron, count: %.0f}],"
        " population: {limit: %.0f, at_limit: resample}, output: {final: false, swarm_after: %g ps}}",
        benchmark->step, benchmark->end, benchmark->gas, -1e-21 * benchmark->townsends * benchmark->density,
        -1e-27 * benchmark->huxleys * benchmark->density, electrons, 1.5 * electrons, benchmark->after);
    g_assert_true(g_file_set_contents("swarm.yaml", job, -1, nullptr));
    g_autofree char *folder = g_strdup_printf("results-%td", benchmark - benchmarks), *messages = nullptr;
    char *command[] = {nbody, "run", "swarm.yaml", "-o", folder, "--local", "--backend", backend, nullptr};
    int status;
    g_assert_true(g_spawn_sync(nullptr, command, nullptr, G_SPAWN_STDOUT_TO_DEV_NULL, nullptr, nullptr, nullptr,
                               &messages, &status, nullptr));
    if (status != 0)
        g_error("%s: %s", benchmark->label, messages);
    g_autofree char *path = g_build_filename(folder, "summary.json", nullptr);
    return json_load_file(path, 0, nullptr);
}

static double number_in(json_t *summary, const Quantity *quantity, const char *part) {
    json_t *found = json_object_get(json_object_get(json_object_get(summary, "swarm"), quantity->key), part);
    found = quantity->axis < 0 ? found : json_array_get(found, quantity->axis);
    return json_is_number(found) ? json_number_value(found) : NAN;
}

// Gives the number of misses.
static int compare(const Benchmark *benchmark, json_t *summary) {
    int misses = 0;
    for (int i = 0; i < QUANTITIES; i++) {
        const Quantity *quantity = &quantities[i];
        double expected = benchmark->expected[i], factor = pow(benchmark->density, quantity->density_power);
        if (expected == 0)
            continue;
        double value = factor * number_in(summary, quantity, "value");
        bool is_met = fabs(value / expected - 1) <= quantity->margin;
        printf("%-22s %-26s %10.4g %11.5g %+6.2f%% +- %.2f%%%s\n", benchmark->label, quantity->label, expected, value,
               100 * (value / expected - 1), 100 * factor * number_in(summary, quantity, "error") / expected,
               is_met ? "" : "  MISSED");
        misses += !is_met;
    }
    fflush(stdout);
    return misses;
}

int main(int argc, char **argv) {
    double scale = argc > 3 ? g_ascii_strtod(argv[3], nullptr) : 1;
    g_autofree char *nitrogen = nullptr;
    if (argc < 3 || !(scale > 0) || (argc > 4 && !g_file_get_contents(argv[4], &nitrogen, nullptr, nullptr))) {
        g_printerr("usage: gas_references NBODY cpu|cuda [SCALE [N2_FILE]]\n");
        return 2;
    }
    if (g_str_equal(argv[2], "cuda") && device_count_gpus(nullptr) == 0)
        return 77;
    g_autofree char *nbody = g_canonicalize_filename(argv[1], nullptr);
    gases_enter_folder();
    g_assert_true(!nitrogen || g_file_set_contents("n2", nitrogen, -1, nullptr));
    int misses = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(benchmarks) - !nitrogen; i++) {
        if (argc == 3 && !benchmarks[i].is_quick)
            continue;
        json_t *summary = run_benchmark(&benchmarks[i], nbody, argv[2], scale);
        misses += compare(&benchmarks[i], summary);
        json_decref(summary);
    }
    return misses > 0;
}
