// The tree in an engine: its memory, and the self-check that sets how tight it is.
#include "kernels/state.h"
#include "kernels/tree/lists.h"
#include "kernels/tree/plan.h"

static_assert(TREE_BORROWED_BYTES <= sizeof(Outcome), "the tree fits in the scratch space");

// Two levels halve the error that the tree is set for. Past this setting fp32 cannot help, and an fp64 direct sum
// takes over, if the population is at most this many times that at which the two solvers are even.
constexpr double TIGHTEST_SETTING = 1e-7;
constexpr uint64_t DIRECT_REACH = 100;

// As shares of the tolerance. A sample is accepted with a margin, since the whole population may be worse.
constexpr double ACCEPTED_SHARE = 0.7;
constexpr double AIMED_SHARE = 0.6;
constexpr double RELAXING_SHARE = 0.4;

// Potentials of mixed signs cancel more than forces do, and start this many levels up.
constexpr int MIXED_POTENTIAL_LEVELS = 6;
constexpr int LEVELS_PER_MISS_MAX = 12;

static double setting_at(const Engine *engine, uint32_t level) {
    return fmin(engine->job->interaction->tolerance, TREE_LOOSEST_TOLERANCE) * exp2(-0.5 * level);
}

static bool is_past_tree(const Engine *engine, uint32_t level) {
    return setting_at(engine, level) < TIGHTEST_SETTING;
}

static TreeAccuracy accuracy_at(const Engine *engine, uint32_t level, bool potentials) {
    bool precise = engine->job->interaction->precision == NBODY__INTERACTION__PRECISION__DOUBLE;
    return tree_accuracy(setting_at(engine, 0), setting_at(engine, level), precise, potentials);
}

uint32_t engine_tree_fewest(const Engine *engine) {
    const Nbody__Interaction *interaction = engine->job->interaction;
    if (engine->model.law == LAW_NONE || interaction->solver == NBODY__INTERACTION__SOLVER__DIRECT ||
        interaction->tolerance < TREE_LEAST_TOLERANCE)
        return UINT32_MAX;
    // Replicas can run side by side only while their teams sum their forces.
    if (interaction->solver == NBODY__INTERACTION__SOLVER__TREE)
        return engine->job->replicas > 1 ? engine->backend->team_direct_most + 1 : 1;
    // A tree this small is partly bound by latency, so it slows by less than its cost.
    return (uint32_t)(engine->backend->tree->even_count * pow(fmax(accuracy_at(engine, 0, false).cost, 1), 2.0 / 3));
}

uint64_t engine_tree_bytes(const Engine *engine, uint32_t slots) {
    uint32_t bodies = slots * engine->model.bodies_each;
    if (bodies < engine_tree_fewest(engine))
        return 0;
    Tree tree = {.room = tree_room_for(engine->tree.tree.room, bodies)};
    return tree_lay_out(&tree, nullptr);
}

void engine_tree_release(Engine *engine) {
    if (engine->tree.block)
        engine->backend->release(engine->device, g_steal_pointer(&engine->tree.block));
}

static bool make_room(Engine *engine, TreeRoom room, GError **error) {
    TreeSolver *solver = &engine->tree;
    if (solver->block && memcmp(&room, &solver->tree.room, sizeof room) == 0)
        return true;
    engine_tree_release(engine);
    const TreeBackend *backend = engine->backend->tree;
    if (backend->spare_bytes && !backend->spare_bytes(room.bodies, &room.spare_bytes, error))
        return false;
    solver->tree.room = room;
    solver->block = engine_allocate_tree(engine, tree_lay_out(&solver->tree, nullptr), error);
    tree_lay_out(&solver->tree, solver->block);
    static const TreeState blank; // the host reads it whole, padding included
    return solver->block && engine->backend->upload(engine->device, solver->tree.state, &blank, sizeof blank, error);
}

// Sums of potentials have far longer lists than steps do, so each kind has its own number of parts.
static bool grow(Engine *engine, bool potentials, GError **error) {
    TreeSolver *solver = &engine->tree;
    TreeState state;
    if (!engine->backend->download(engine->device, &state, solver->tree.state, sizeof state, error))
        return false;
    TreeRoom room = solver->tree.room;
    if (!tree_room_grow(&room, &solver->parts[potentials], &state))
        return refuse(error, NBODY_ERROR_FAILED,
                      "at step %" G_GUINT64_FORMAT ", the tree cannot hold interaction.tolerance for this many "
                      "particles: raise it, or use fewer particles",
                      engine->system.ledger.step);
    if (state.lacks_key_bits)
        solver->tree.key_bits = tree_key_bits_after(solver->tree.key_bits);
    return make_room(engine, room, error);
}

bool engine_tree_grow(Engine *engine, GError **error) {
    return grow(engine, false, error);
}

static bool evaluate_at(Engine *engine, uint32_t level, FieldRequest request, GError **error) {
    if (is_past_tree(engine, level)) {
        request.options.precise = true;
        return engine_solve(engine, SOLVER_DIRECT, &request, error);
    }
    Tree *tree = &engine->tree.tree;
    tree->task = request.task;
    tree->softening = request.options.softening;
    tree->stride = engine->model.bodies_each;
    tree->accuracy = accuracy_at(engine, level, request.options.potentials);
    tree->key_bits = MAX(tree->key_bits, tree_key_bits_after(0));
    uint32_t *parts = &engine->tree.parts[request.options.potentials];
    tree->parts = *parts = MAX(*parts, 1);
    tree_borrow(tree, request.scratch, request.options.most);
    return make_room(engine, tree_room_for(tree->room, engine->system.room.slots * engine->model.bodies_each), error) &&
           engine->backend->tree->evaluate(engine->device, *tree, &request, error);
}

// Evaluates until there has been room. The task on the device is the host's copy of it.
static bool evaluate_fully(Engine *engine, uint32_t level, const FieldRequest *request, GError **error) {
    const Backend *backend = engine->backend;
    for (;;) {
        FieldTask task;
        if (!evaluate_at(engine, level, *request, error) ||
            !backend->download(engine->device, &task, request->task, sizeof task, error))
            return false;
        if (!task.failure)
            return true;
        if (!grow(engine, request->options.potentials, error) ||
            !backend->upload(engine->device, request->task, &engine->system.task, sizeof task, error))
            return false;
    }
}

static bool measure(Engine *engine, const FieldRequest *request, double *force_error, double *worse_error,
                    GError **error) {
    const Ledger *ledger = &engine->system.ledger;
    const Tree *tree = &engine->tree.tree;
    SampleRequest sampling = {request->task, engine->system.task.count,  tree->stride,
                              ledger->step,  request->options.softening, tree->sample};
    g_autofree Sample *sample = g_new(Sample, 1);
    if (!engine->backend->tree->sample(engine->device, tree, &sampling, request->host, error) ||
        !engine->backend->download(engine->device, sample, tree->sample, sizeof *sample, error))
        return false;
    uint32_t count = sample_size(&sampling);
    *force_error = sample_force_error(sample, count);
    *worse_error = fmax(*force_error, request->options.potentials ? sample_potential_error(sample, count) : 0);
    return true;
}

// Evaluates at *level and higher ones until a sample is accepted, and gives that sample's error.
static bool evaluate_checked(Engine *engine, const FieldRequest *request, uint32_t *level, double *force_error,
                             GError **error) {
    double tolerance = engine->job->interaction->tolerance, missed = 0;
    while (!is_past_tree(engine, *level)) {
        if (!evaluate_fully(engine, *level, request, error) || !measure(engine, request, force_error, &missed, error))
            return false;
        if (missed <= ACCEPTED_SHARE * tolerance)
            return true;
        // A long stride stops at the tightest setting, so that it is tried.
        int levels = (int)fmin(ceil(2 * log2(missed / (AIMED_SHARE * tolerance))), LEVELS_PER_MISS_MAX);
        do
            ++*level;
        while (--levels > 0 && !is_past_tree(engine, *level + 1));
    }
    if (missed > 0 && request->options.most > DIRECT_REACH * engine->backend->tree->even_count)
        return refuse(error, NBODY_ERROR_FAILED,
                      "at step %" G_GUINT64_FORMAT ", the particles' fields cancel so nearly that the tree's least "
                      "error is %.2g: raise interaction.tolerance, or set solver: direct and precision: double",
                      engine->system.ledger.step, missed);
    *force_error = 0;
    return evaluate_at(engine, *level, *request, error);
}

uint64_t engine_tree_steps_unchecked(const Engine *engine) {
    uint64_t step = engine->system.ledger.step;
    return engine->tree.checks.next_check > step ? engine->tree.checks.next_check - step : 0;
}

// After an error far under the tolerance, goes half the way to the level that would use it.
static uint32_t level_to_try(const Engine *engine) {
    double level = (double)engine->tree.checks.level;
    double share = engine->tree.checks.last_error / engine->job->interaction->tolerance;
    return (uint32_t)(share < RELAXING_SHARE ? fmax(level - ceil(log2(AIMED_SHARE / share)), 0) : level);
}

// A step that is dropped after its check is not checked again: the level that was accepted gives the same fields.
bool engine_tree_step(Engine *engine, const FieldRequest *request, GError **error) {
    TreeSolver *solver = &engine->tree;
    if (engine_tree_steps_unchecked(engine) > 0)
        return evaluate_at(engine, solver->checks.level, *request, error);
    uint32_t level = level_to_try(engine);
    double force_error = 0;
    if (!evaluate_checked(engine, request, &level, &force_error, error))
        return false;
    solver->checks.level = level;
    solver->checks.last_error = force_error;
    solver->worst_error = fmax(solver->worst_error, force_error);
    solver->checks.next_check = (engine->system.ledger.step / TREE_CHECK_EVERY + 1) * TREE_CHECK_EVERY;
    return true;
}

bool engine_tree_potentials(Engine *engine, const FieldRequest *request, GError **error) {
    bool mixed = engine->model.law == LAW_COULOMB && !request->options.equal_strength;
    uint32_t level = (uint32_t)engine->tree.checks.level;
    while (mixed && level < MIXED_POTENTIAL_LEVELS && !is_past_tree(engine, level + 1))
        level++;
    double force_error = 0;
    if (!evaluate_checked(engine, request, &level, &force_error, error))
        return false;
    // Every job evaluates its start. Later evaluations depend on its output, which must change no state.
    if (engine->system.ledger.step == 0)
        engine->tree.worst_error = fmax(engine->tree.worst_error, force_error);
    return true;
}
