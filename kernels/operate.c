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
    system->halt = HALT_NONE;
    system->fault = 0;
    memset(system->tallies, 0, sizeof system->tallies);
    system->gas_work = (GasWork){0};
    system->task = (FieldTask){system->bodies, system->fields, system->ledger.count, 0};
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
    uint32_t tree_fewest = engine_tree_fewest(engine), direct_most = MIN(tree_fewest - 1, JOB_MAX_PARTICLES);
    uint32_t team_most = MIN(engine->backend->team_direct_most, direct_most);
    if (engine->model.law == LAW_NONE)
        return (Regime){0, JOB_MAX_PARTICLES, SUMMER_TEAM};
    if (count <= team_most)
        return (Regime){0, team_most, SUMMER_TEAM};
    if (count <= direct_most)
        return (Regime){team_most + 1, direct_most, SUMMER_DIRECT};
    return (Regime){tree_fewest, JOB_MAX_PARTICLES, SUMMER_TREE};
}

bool engine_solve(Engine *engine, SolverKind solver, const FieldRequest *request, GError **error) {
    return engine->backend->solvers[solver]->evaluate(engine->device, &engine->solver_states[solver], request, error);
}

static bool evaluate(Engine *engine, Summer summer, uint32_t most, bool potentials, const EngineHost *host,
                     GError **error) {
    FieldRequest request = {&engine->on_device->task, engine->model.forces, engine->system.outcomes, host};
    request.options.most = most;
    request.options.potentials = potentials;
    if (summer != SUMMER_TREE)
        return engine_solve(engine, SOLVER_DIRECT, &request, error);
    return (potentials ? engine_tree_potentials : engine_tree_step)(engine, &request, error);
}

static bool is_device_fault(const GError *failure) {
    return g_error_matches(failure, NBODY_ERROR, NBODY_ERROR_DEVICE);
}

// Takes a batch's rows, and thins a population that its last step took past the limit before anything can see it.
static bool close_batch(Engine *engine, uint64_t first_step, GError **error) {
    return engine_collect_rows(engine, error) && (!engine->gas || engine_gas_collect(engine, first_step, error)) &&
           (engine->system.ledger.count <= engine->model.resample_above ||
            engine_operate(engine, OPERATION_RESAMPLE, (Order){0}, error));
}

bool engine_run_batch(Engine *engine, uint64_t steps, const EngineHost *host, GError **error) {
    const Ledger *ledger = &engine->system.ledger;
    Regime regime = regime_of(engine, ledger->count);
    bool has_forces = engine->model.law != LAW_NONE, in_team = regime.summer == SUMMER_TEAM;
    if (regime.summer == SUMMER_TREE)
        steps = CLAMP(engine_tree_steps_unchecked(engine), 1, steps);
    uint64_t first_step = ledger->step;
    if (engine->gas)
        steps = MIN(steps, SWARM_ROWS - first_step % SWARM_ROWS);
    // A batch ends if the population moves far, since its length and its launches were sized for this one.
    uint64_t most = steps == 1 ? ledger->count : MAX(ledger->count + ledger->count / 8, 32) + 32;
    if (engine->gas && !has_forces)
        most *= 2; // a step costs no more than in proportion
    most = MIN(most, engine->model.resample_above);
    Order order = {
        .fewest = MAX(regime.fewest, ledger->count > 128 ? ledger->count / 2 : 0),
        .most = (uint32_t)MIN(most, MIN(regime.most, engine->system.room.slots)),
        .last_step = ledger->step + steps,
        .sums_forces = has_forces && in_team,
        .single = !in_team,
        .duration = engine->model.step,
    };
    if (!engine_push(engine, error) ||
        (has_forces && !engine->bodies_ready && !run(engine, OPERATION_PROBE, &order, error)))
        return false;
    engine->bodies_ready = true;

    g_autoptr(GError) failure = NULL;
    for (uint64_t i = 0; i < (order.single ? steps : 1) && !failure; i++)
        if (in_team || evaluate(engine, regime.summer, order.most, false, host, &failure))
            run(engine, engine->gas ? OPERATION_GAS_STEP : OPERATION_STEP, &order, &failure);
    // Steps that were queued before an interruption have run, so the host's copy has to follow.
    if (!is_device_fault(failure) && !engine_pull(engine, error))
        return false;
    // A solver that was queued behind a long step has borrowed its work space. That step is done again, by itself.
    if (!failure && engine->system.halt == HALT_FLYING && (in_team || steps == 1))
        engine_gas_land(engine, order, host, &failure);
    else if (engine->system.halt == HALT_FLYING)
        engine->batch_steps = 0;
    if (!is_device_fault(failure) && !close_batch(engine, first_step, error))
        return false;
    if (!failure)
        return true;
    g_propagate_error(error, g_steal_pointer(&failure));
    return false;
}

bool engine_evaluate_potentials(Engine *engine, const EngineHost *host, GError **error) {
    uint32_t count = engine->system.ledger.count;
    Order order = {.most = count, .duration = 0};
    if (!engine_push(engine, error))
        return false;
    if (engine->model.law != LAW_NONE && count > 0) {
        engine->bodies_ready = false;
        if (!run(engine, OPERATION_PROBE, &order, error) ||
            !evaluate(engine, regime_of(engine, count).summer, count, true, host, error))
            return false;
    }
    return run(engine, OPERATION_POTENTIAL, &order, error) && engine_pull(engine, error);
}
