#include "tests/tree/solve.h"

constexpr double STEP = 0x1p-400;

static bool is_gravity(Problem problem) {
    for (uint32_t index = 0; index < problem.count; index++)
        if (problem.bodies[index].strength < 0)
            return false;
    return true;
}

static bool is_planar(Problem problem) {
    for (uint32_t index = 0; index < problem.count; index++)
        if (problem.bodies[index].z != 0)
            return false;
    return true;
}

Particle *problem_rows(Problem problem) {
    Particle *rows = g_new(Particle, problem.count);
    for (uint32_t index = 0; index < problem.count; index++) {
        Body body = problem.bodies[index];
        rows[index] = (Particle){
            .position = {body.x, body.y, body.z}, .mass = fabs(body.strength), .charge = body.strength, .weight = 1};
    }
    return rows;
}

char *problem_job(Problem problem, uint32_t steps, const char *output) {
    return g_strdup_printf("{seed: 1, units: natural, dimensions: %d, time: {step: %.17g, steps: %u},"
                           " interaction: {law: %s, softening: %.17g, solver: tree, tolerance: %g, precision: %s},"
                           " species: {p: {mass: 1, charge: 1}}, output: {%s},"
                           " particles: [{file: rows, species: p, count: %u}]}",
                           is_planar(problem) ? 2 : 3, STEP, steps, is_gravity(problem) ? "gravity" : "coulomb",
                           problem.softening, problem.tolerance, problem.precise ? "double" : "mixed", output,
                           problem.count);
}

// From rest, a step leaves a velocity of step x acceleration.
Solution problem_solve(Device *device, Problem problem, uint32_t samples) {
    g_autofree Particle *rows = problem_rows(problem);
    g_autofree char *yaml = problem_job(problem, 1, "forces: true");
    g_autoptr(Run) run = run_job(device, rows, "%s", yaml);
    g_assert_no_error(run->error);
    g_assert_cmpuint(run->final->len, ==, problem.count);

    g_autofree Field *applied = g_new(Field, problem.count), *output = g_new(Field, problem.count);
    double coupling = is_gravity(problem) ? -1 : 1;
    for (uint32_t index = 0; index < problem.count; index++) {
        const Force *force = &g_array_index(run->forces, Force, index);
        const double *velocity = run_particle(run, index)->velocity, *acceleration = force->acceleration;
        double sign = problem.bodies[index].strength < 0 ? -coupling : coupling;
        applied[index] = (Field){sign * velocity[0] / STEP, sign * velocity[1] / STEP, sign * velocity[2] / STEP, 0};
        output[index] = (Field){sign * acceleration[0], sign * acceleration[1], sign * acceleration[2],
                                coupling * force->potential};
    }
    Exact exact = exact_create(problem.bodies, problem.count, problem.softening, samples);
    const Nbody__Progress *progress = engine_progress(run->engine);
    Solution solution = {exact_compare(exact, applied).force, exact_compare(exact, output),
                         progress->has_force_error ? progress->force_error : NAN};
    exact_free(exact);
    return solution;
}
