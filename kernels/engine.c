// A job's life in the engine: its first particles, its batches of steps, and its end.
#include "kernels/model.h"
#include "kernels/state.h"

// A batch aims at this many seconds, so that its launches stay short and heartbeats come often.
constexpr double BATCH_SECONDS = 0.04;

constexpr int UPLOAD_ROWS = 65536;

static bool populate_from_rows(Engine *engine, const Particle *rows, uint32_t first, uint32_t count, GError **error) {
    g_autofree Particle *piece = g_new(Particle, CLAMP(count, 1, UPLOAD_ROWS));
    for (uint32_t done = 0; done < count; done += UPLOAD_ROWS) {
        uint32_t size = MIN(count - done, UPLOAD_ROWS);
        for (uint32_t i = 0; i < size; i++)
            piece[i] = particle_from_row(&rows[done + i], first + done + i, engine->system.replica);
        if (!engine->backend->upload(engine->device, engine->system.slots + first + done, piece,
                                     size * sizeof(Particle), error))
            return false;
    }
    return true;
}

bool engine_populate(Engine *engine, const Particle *file_rows, GError **error) {
    Ledger *ledger = &engine->system.ledger;
    for (size_t i = 0; i < engine->job->n_particles; i++) {
        const Nbody__Group *group = engine->job->particles[i];
        Order order = model_populate_order(&engine->model, engine->job, group, ledger->count);
        ledger->next_id = ledger->count += order.count;
        if (group->file) {
            if (!populate_from_rows(engine, file_rows, order.first, order.count, error))
                return false;
            file_rows = order.count > 0 ? file_rows + order.count : file_rows;
            continue;
        }
        if (!engine_operate(engine, OPERATION_POPULATE, order, error))
            return false;
        if (engine->system.fault)
            return engine_explain_fault(engine, "particles", i, error);
    }
    return true;
}

Engine *engine_create(Device *device, const Nbody__Job *job, const Particle *file_rows, uint64_t memory_limit,
                      GError **error) {
    Engine *engine = engine_new(device, job, file_rows, memory_limit, job_initial_count(job), error);
    if (engine && !engine_populate(engine, file_rows, error))
        g_clear_pointer(&engine, engine_free);
    return engine;
}

// The potential energy at the start and at each snapshot, and the snapshot itself.
static bool observe(Engine *engine, const EngineHost *host, GError **error) {
    const Nbody__Output *output = engine->job->output;
    uint64_t step = engine->system.ledger.step;
    if (step == engine->observed_step || !ledger_is_observed(&engine->model, &engine->system.ledger))
        return true;
    if (!engine_evaluate_potentials(engine, false, host, error))
        return false;
    if (output->snapshot_every > 0) {
        if (!engine_emit_particles(engine, NBODY__RECORD__KIND__SNAPSHOT, output->forces, host, error))
            return false;
        engine->rows_out[NBODY__RECORD__KIND__SNAPSHOT] += engine->system.ledger.count;
    }
    engine->observed_step = step;
    return true;
}

const char *engine_describe_end(const Engine *engine, SystemEnd end) {
    const Nbody__Time *time = engine->job->time;
    const char *const reasons[] = {
        [END_EXTINCT] = "no particle is left",
        [END_TIME] =
            time->has_steps && time->steps == engine->model.last_step ? "reached time.steps" : "reached time.end",
        [END_LIMIT] = "reached population.limit",
    };
    return reasons[end];
}

static uint64_t batch_length(const Engine *engine, double seconds, uint64_t max_steps) {
    double steps = fmin(fmin(seconds, BATCH_SECONDS) / engine->step_seconds, 16 * (double)engine->batch_steps);
    double each_row = engine->system.ledger.coasting ? 1 : (double)engine->model.series_every;
    return MIN((uint64_t)fmax(fmin(steps, (SERIES_ROWS - 1) * each_row), 1), max_steps);
}

// Acts on why a batch stopped.
static bool answer_halt(Engine *engine, GError **error) {
    switch (engine->system.halt) {
    case HALT_ROOM:
        return engine_grow(engine, engine->system.wanted, error);
    case HALT_SOLVER:
        return engine_tree_grow(engine, error);
    case HALT_FAULT:
        engine->bodies_ready = false;
        return engine_explain_fault(engine, "sources", 0, error);
    case HALT_LIMIT:
        if (engine->job->population->at_limit != NBODY__POPULATION__AT_LIMIT__STOP)
            return engine_explain_limit(engine, error);
        engine->system.ending.stopped_at = engine->model.limit;
        return true;
    default:
        return true;
    }
}

static double now(void) {
    return 1e-6 * (double)g_get_monotonic_time();
}

bool engine_step_batch(Engine *engine, double seconds, uint64_t max_steps, uint64_t until, const EngineHost *host,
                       GError **error) {
    const Ledger *ledger = &engine->system.ledger;
    uint64_t before = ledger->step, stride = ledger_stride(&engine->model, ledger);
    double start = now();
    bool ran = engine_run_batch(engine, batch_length(engine, seconds, max_steps), until, host, error);
    if (ledger->step > before) {
        engine->batch_steps = (ledger->step - before) / stride;
        engine->step_seconds = (now() - start) / (double)engine->batch_steps;
    }
    return ran && answer_halt(engine, error);
}

// Rows that a failure leaves go out with the closing records.
static bool work(Engine *engine, double seconds, uint64_t max_steps, const EngineHost *host, GError **error) {
    if (!engine_heartbeat(host, error))
        return false;
    double start = now();
    bool worked = (engine->ensemble ? ensemble_work(engine, seconds, max_steps, host, error)
                                    : engine_step_batch(engine, seconds, max_steps, UINT64_MAX, host, error)) &&
                  engine_emit_rows(engine, host, error);
    engine->running += now() - start;
    return worked;
}

static bool advance_system(Engine *engine, double deadline, uint64_t max_steps, const EngineHost *host,
                           GError **error) {
    const System *system = &engine->system;
    uint64_t first = system->ledger.step;
    while (observe(engine, host, error)) {
        uint64_t taken = system->ledger.step - first;
        engine->reason = engine_describe_end(engine, system_end(&engine->model, &system->ledger, &system->ending));
        if (engine->reason || (taken > 0 && (taken >= max_steps || now() >= deadline)))
            return true;
        if (!work(engine, deadline - now(), MAX(max_steps - taken, 1), host, error))
            return false;
    }
    return false;
}

static bool advance_ensemble(Engine *engine, double deadline, uint64_t max_steps, const EngineHost *host,
                             GError **error) {
    while (!engine->reason) {
        if (!work(engine, deadline - now(), max_steps, host, error))
            return false;
        if (max_steps < UINT64_MAX || now() >= deadline)
            break;
    }
    return true;
}

static EngineStatus status_after(GError *failure, EngineStatus success, GError **error) {
    if (!failure)
        return success;
    if (failure->domain == ENGINE_INTERRUPTION) {
        g_error_free(failure);
        return ENGINE_INTERRUPTED;
    }
    g_propagate_error(error, failure);
    return ENGINE_FAILED;
}

EngineStatus engine_advance(Engine *engine, double seconds, uint64_t max_steps, const EngineHost *host,
                            GError **error) {
    GError *failure = nullptr;
    if (engine_emit_rows(engine, host, &failure))
        (engine->ensemble ? advance_ensemble : advance_system)(engine, now() + seconds, max_steps, host, &failure);
    return status_after(failure, engine->reason ? ENGINE_DONE : ENGINE_RUNNING, error);
}

static bool finish_system(Engine *engine, bool quick, const EngineHost *host, GError **error) {
    const Nbody__Output *output = engine->job->output;
    bool forces = !quick && output->final && output->forces;
    bool evaluates = forces || (!quick && engine->system.potential_step != engine->system.ledger.step);
    ReplicaHead head = replica_head_of(&engine->system);
    return (!evaluates || engine_evaluate_potentials(engine, false, host, error)) && engine_measure(engine, error) &&
           engine_emit_rows(engine, host, error) &&
           engine_emit_replicas(engine, (ReplicaList){&head, 1, 0}, host, error) &&
           (!output->final || engine_emit_particles(engine, NBODY__RECORD__KIND__FINAL, forces, host, error));
}

EngineStatus engine_finish(Engine *engine, bool quick, const EngineHost *host, GError **error) {
    GError *failure = nullptr;
    if (!engine_emit_rows(engine, host, &failure))
        return status_after(failure, ENGINE_DONE, error);
    g_autofree Engine *before = g_memdup2(engine, sizeof *engine);
    (engine->ensemble ? ensemble_finish : finish_system)(engine, quick, host, &failure);
    engine->system.potential_step = before->system.potential_step;
    engine->system.potential_energy = before->system.potential_energy;
    memcpy(engine->rows_out, before->rows_out, sizeof engine->rows_out);
    memcpy(engine->last_row, before->last_row, sizeof engine->last_row);
    g_array_set_size(engine->series, 0);
    g_array_set_size(engine->absorbed, 0);
    return status_after(failure, ENGINE_DONE, error);
}

const Nbody__Progress *engine_progress(Engine *engine) {
    Nbody__Progress *progress = &engine->progress;
    nbody__progress__init(progress);
    progress->has_running = true;
    progress->running = engine->running;
    progress->has_force_error = !isnan(engine->tree.worst_error);
    progress->force_error = progress->has_force_error ? engine->tree.worst_error : 0;
    if (engine->ensemble) {
        ensemble_report(engine, progress);
        return progress;
    }
    ReplicaHead head = replica_head_of(&engine->system);
    engine_report_replicas(engine, (ReplicaList){&head, 1, 0}, progress);
    if (engine->gas)
        engine_gas_report(engine, &engine->gas->swarm, progress);
    return progress;
}

const char *engine_reason(const Engine *engine) {
    return engine->reason;
}
