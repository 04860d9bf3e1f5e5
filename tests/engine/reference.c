#include "tests/engine/reference.h"

#include <math.h>
#include <string.h>

typedef struct {
    long double acceleration[3], potential, potential_size;
} Exact;

static Exact exact_force(Setting setting, const Particle *rows, size_t count, size_t target) {
    bool gravity = strcmp(setting.law, "gravity") == 0;
    long double coupling = setting.natural ? 1 : gravity ? GRAVITATIONAL_CONSTANT : COULOMB_CONSTANT;
    long double response = gravity ? 1 : (long double)rows[target].charge / rows[target].mass;
    Exact exact = {};
    for (size_t j = 0; j < count; j++) {
        long double d[3], square = (long double)setting.softening * setting.softening;
        for (int axis = 0; axis < 3; axis++) {
            d[axis] = (long double)rows[target].position[axis] - rows[j].position[axis];
            square += d[axis] * d[axis];
        }
        if (j == target || square == 0)
            continue;
        long double potential = coupling * rows[j].weight * (gravity ? -rows[j].mass : rows[j].charge) / sqrtl(square);
        long double factor = response * potential / square;
        for (int axis = 0; axis < 3; axis++)
            exact.acceleration[axis] += factor * d[axis];
        exact.potential += potential;
        exact.potential_size += fabsl(potential);
    }
    return exact;
}

static double relative(long double miss, long double size) {
    return (double)(size > 0 ? miss / size : miss == 0 ? 0 : 1);
}

static double vector_error(const double *computed, double scale, const long double *exact) {
    long double miss = 0, size = 0;
    for (int axis = 0; axis < 3; axis++) {
        miss += powl((long double)computed[axis] * scale - exact[axis], 2);
        size += exact[axis] * exact[axis];
    }
    return relative(sqrtl(miss), sqrtl(size));
}

// From rest, a step evaluates its forces where the particles start, and leaves them a velocity of step x acceleration.
// The step is so short that they do not move, so the closing forces are for the same places.
ForceErrors reference_errors(Device *device, Setting setting, const Particle *rows, size_t count, size_t sample) {
    const double step = 0x1p-300;
    g_autofree Particle *at_rest = g_new0(Particle, count + 1);
    for (size_t i = 0; i < count; i++) {
        at_rest[i] = rows[i];
        at_rest[i].species = 0;
        memset(at_rest[i].velocity, 0, sizeof at_rest[i].velocity);
    }
    g_autoptr(Run) run = run_job(device, at_rest,
                                 "{seed: 1, units: %s, dimensions: %d, time: {step: %.17g, steps: 1},"
                                 " interaction: {law: %s, softening: %.17g, precision: %s, solver: %s},"
                                 " species: {p: {mass: 1, charge: 1}}, output: {forces: true},"
                                 " particles: [{file: rows, species: p, count: %zu}]}",
                                 setting.natural ? "natural" : "si", setting.dimensions, step, setting.law,
                                 setting.softening, setting.precision, setting.solver, count);
    g_assert_no_error(run->error);
    g_assert_cmpuint(run->final->len, ==, count);

    sample = MIN(sample, count);
    double applied = 0, output = 0, potential = 0, worst = 0;
#pragma omp parallel for reduction(+ : applied, output, potential) reduction(max : worst)
    for (size_t k = 0; k < sample; k++) {
        size_t i = sample > 1 ? k * (count - 1) / (sample - 1) : 0;
        Exact exact = exact_force(setting, rows, count, i);
        const Force *force = &g_array_index(run->forces, Force, i);
        double step_error = vector_error(run_particle(run, i)->velocity, 1 / step, exact.acceleration);
        double output_error = vector_error(force->acceleration, 1, exact.acceleration);
        applied += step_error * step_error;
        output += output_error * output_error;
        potential += pow(relative(fabsl(force->potential - exact.potential), exact.potential_size), 2);
        worst = fmax(worst, fmax(step_error, output_error));
    }
    double n = (double)MAX(sample, 1);
    return (ForceErrors){sqrt(applied / n), sqrt(output / n), sqrt(potential / n), worst};
}
