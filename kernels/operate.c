// Queues work on the device, and chooses who sums the forces.
#include "kernels/state.h"

GQuark engine_interruption_quark(void) {
    return g_quark_from_static_string("engine-interruption");
}

bool engine_heartbeat(const EngineHost *host, GError **error) {
    if (!host->heartbeat || host->heartbeat(host->context))
        return true;
    g_set_error_literal(error, ENGINE_INTERRUPTION, 0, "interrupted");
    return false;
}

bool engine_push(Engine *engine, GError **error) {
    System *system = &engine->system;
    system_clear_work(&engine->model, system);
    return engine->backend->select(engine->device, &engine->model, error) &&
           engine->backend->upload(engine->device, engine->on_device, system, sizeof *system, error);
}

bool engine_pull(Engine *engine, GError **error) {
    return engine->backend->download(engine->device, &engine->system, engine->on_device, sizeof(System), error);
}

static bool run(Engine *engine, Operation operation, const Order *order, GError **error) {
    return engine->backend->run(engine->device, operation, engine->on_device, order, error);
}

bool engine_operate(Engine *engine, Operation operation, Order order, GError **error) {
    order.most = engine->system.ledger.count;
    return engine_push(engine, error) && run(engine, operation, &order, error) && engine_pull(engine, error);
}

typedef enum { SUMMER_TEAM, SUMMER_DIRECT, SUMMER_TREE } Summer;

// Who sums the forces while the population stays in a range. It depends on the job and the population alone.
typedef struct {
    uint32_t fewest, most;
    Summer summer;
} Regime;

static Regime regime_of(const Engine *engine, uint32_t count) {
    uint32_t each = engine->model.bodies_each,
             direct_most = MIN(engine_tree_fewest(engine) - 1, JOB_MAX_PARTICLES) / each;
    uint32_t team_most = MIN(engine->backend->team_direct_most / each, direct_most);
    if (engine->model.law == LAW_NONE)
        return (Regime){0, JOB_MAX_PARTICLES, SUMMER_TEAM};
    if (count <= team_most)
        return (Regime){0, team_most, SUMMER_TEAM};
    if (count <= direct_most)
        return (Regime){team_most + 1, direct_most, SUMMER_DIRECT};
    return (Regime){direct_most + 1, JOB_MAX_PARTICLES, SUMMER_TREE};
}

uint32_t engine_team_most(const Engine *engine) {
    return regime_of(engine, 0).most;
}

bool engine_solve(Engine *engine, SolverKind solver, const FieldRequest *request, GError **error) {
    return engine->backend->solvers[solver]->evaluate(engine->device, &engine->solver_states[solver], request, error);
}

static bool evaluate(Engine *engine, Summer summer, uint32_t most, bool potentials, const EngineHost *host,
                     GError **error) {
    FieldRequest request = {&engine->on_device->task, engine->model.forces, engine->system.outcomes, host};
    request.options.most = most * engine->model.bodies_each;
    request.options.potentials = potentials;
    if (summer != SUMMER_TREE)
        return engine_solve(engine, SOLVER_DIRECT, &request, error);
    return (potentials ? engine_tree_potentials : engine_tree_step)(engine, &request, error);
}

// Carries on an operation that has halted with HALT_FLYING, with heartbeats, until it halts otherwise.
static bool land(Engine *engine, Operation operation, Order order, const EngineHost *host, GError **error) {
    System *system = &engine->system;
    order.last_step = system->ledger.step + 1;
    while (system->halt == HALT_FLYING) {
        system->halt = HALT_NONE;
        if (!engine_heartbeat(host, error) ||
            !engine->backend->upload(engine->device, engine->on_device, system, sizeof *system, error) ||
            !run(engine, operation, &order, error) || !engine_pull(engine, error))
            return false;
    }
    return true;
}

static bool is_device_fault(const GError *failure) {
    return g_error_matches(failure, NBODY_ERROR, NBODY_ERROR_DEVICE);
}

// Takes a batch's rows, and thins a population that its last step took past the limit before anything can see it.
static bool close_batch(Engine *engine, uint64_t first_step, GError **error) {
    return engine_collect_rows(engine, error) && (!engine->gas || engine_gas_collect(engine, first_step, error)) &&
           (engine->system.ledger.count <= engine->model.resample_above ||
            engine_operate(engine, OPERATION_RESAMPLE, (Order){}, error));
}

// A batch ends if the population moves far, since its length and its launches were sized for this one.
static uint64_t batch_most(const Engine *engine) {
    uint32_t count = engine->system.ledger.count, grown = count + count / 8;
    // Latency bounds the steps of a small population, whatever its size.
    if (!engine->gas && engine->model.bodies_each == 1 && grown < 1024)
        return MAX(UINT64_C(1) << g_bit_storage(grown), 128);
    uint64_t most = MAX(grown, 32) + 32;
    // A step in a gas with no forces costs no more than in proportion.
    return engine->gas && engine->model.law == LAW_NONE ? 2 * most : most;
}

bool engine_run_batch(Engine *engine, uint64_t steps, uint64_t until, const EngineHost *host, GError **error) {
    const Ledger *ledger = &engine->system.ledger;
    Regime regime = regime_of(engine, ledger->count);
    bool has_forces = engine->model.law != LAW_NONE, in_team = regime.summer == SUMMER_TEAM;
    Operation step = engine->gas ? OPERATION_GAS_STEP : OPERATION_STEP;
    uint64_t first_step = ledger->step, last_step = batch_last_step(&engine->model, ledger, steps, until);
    if (regime.summer == SUMMER_TREE)
        last_step = MIN(last_step, first_step + engine_tree_steps_unchecked(engine));
    if (engine->model.measures_swarm)
        last_step = MIN(last_step, output_next(first_step + 1, SWARM_ROWS));
    steps = MAX((last_step - first_step) / ledger_stride(&engine->model, ledger), 1);
    uint64_t most = MIN(steps == 1 ? ledger->count : batch_most(engine), engine->model.resample_above);
    Order order = {
        .fewest = MAX(regime.fewest, ledger->count > 128 ? ledger->count / 2 : 0),
        .most = (uint32_t)MIN(most, MIN(regime.most, engine->system.room.slots)),
        .sums_forces = has_forces && in_team,
        .last_step = last_step,
        .has_images = engine->model.bodies_each > 1,
        .single = !in_team,
        .has_windows = engine->gas && engine_gas_suits_windows(engine),
        .duration = ledger_duration(&engine->model, ledger),
    };
    if (!engine_push(engine, error) ||
        (has_forces && !engine->bodies_ready && !run(engine, OPERATION_PROBE, &order, error)))
        return false;
    engine->bodies_ready = true;

    g_autoptr(GError) failure = nullptr;
    for (uint64_t i = 0; i < (order.single ? steps : 1) && !failure; i++)
        if (in_team || evaluate(engine, regime.summer, order.most, false, host, &failure))
            run(engine, step, &order, &failure);
    // Steps that were queued before an interruption have run, so the host's copy has to follow.
    if (!is_device_fault(failure) && !engine_pull(engine, error))
        return false;
    // A solver that was queued behind a long step has borrowed its work space. That step is done again, by itself.
    if (!failure && engine->system.halt == HALT_FLYING && (in_team || steps == 1))
        land(engine, step, order, host, &failure);
    else if (engine->system.halt == HALT_FLYING)
        engine->batch_steps = 0;
    if (!is_device_fault(failure) && !close_batch(engine, first_step, error))
        return false;
    if (!failure)
        return true;
    g_propagate_error(error, g_steal_pointer(&failure));
    return false;
}

bool engine_measure(Engine *engine, GError **error) {
    if (!engine_operate(engine, OPERATION_MEASURE, (Order){}, error))
        return false;
    engine->system.ledger.series_rows = 1;
    return engine_collect_rows(engine, error);
}

bool engine_evaluate_potentials(Engine *engine, bool as_berth, const EngineHost *host, GError **error) {
    uint32_t count = engine->system.ledger.count;
    Summer summer = regime_of(engine, count).summer;
    bool has_forces = engine->model.law != LAW_NONE && count > 0;
    Order order = {.most = count, .sums_forces = has_forces && as_berth && summer == SUMMER_TEAM};
    if (!engine_push(engine, error))
        return false;
    engine->bodies_ready &= !has_forces;
    if (has_forces && (!run(engine, OPERATION_PROBE, &order, error) ||
                       (!order.sums_forces && !evaluate(engine, summer, count, true, host, error))))
        return false;
    return run(engine, OPERATION_POTENTIAL, &order, error) && engine_pull(engine, error) &&
           land(engine, OPERATION_POTENTIAL, order, host, error);
}
