// A job's life in the engine: its first particles, its batches of steps, and its end.
#include "kernels/model.h"
#include "kernels/state.h"

// A batch aims at this many seconds, so that its launches stay short and heartbeats come often.
#define BATCH_SECONDS 0.04

enum { UPLOAD_ROWS = 65536 };

static bool populate_from_rows(Engine *engine, const Particle *rows, uint32_t first, uint32_t count, GError **error) {
    g_autofree Particle *piece = g_new(Particle, CLAMP(count, 1, UPLOAD_ROWS));
    for (uint32_t done = 0; done < count; done += UPLOAD_ROWS) {
        uint32_t size = MIN(count - done, UPLOAD_ROWS);
        for (uint32_t i = 0; i < size; i++) {
            piece[i] = rows[done + i];
            piece[i].id = first + done + i;
            piece[i].parent = NO_PARENT;
            piece[i].replica = engine->system.replica;
        }
        if (!engine->backend->upload(engine->device, engine->system.slots + first + done, piece,
                                     size * sizeof(Particle), error))
            return false;
    }
    return true;
}

static bool populate(Engine *engine, const Particle *file_rows, GError **error) {
    Ledger *ledger = &engine->system.ledger;
    for (size_t i = 0; i < engine->job->n_particles; i++) {
        const Nbody__Group *group = engine->job->particles[i];
        Order order = {.first = ledger->count, .count = (uint32_t)group->count};
        ledger->next_id = ledger->count += order.count;
        if (group->file) {
            if (!populate_from_rows(engine, file_rows, order.first, order.count, error))
                return false;
            file_rows = order.count > 0 ? file_rows + order.count : file_rows;
            continue;
        }
        order.shape = model_shape(&engine->model, engine->job, group);
        order.species = (uint32_t)job_species_index(engine->job, group->species);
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
    if (engine && !populate(engine, file_rows, error))
        g_clear_pointer(&engine, engine_free);
    return engine;
}

// The potential energy at the start and at each snapshot, and the snapshot itself.
static bool observe(Engine *engine, const EngineHost *host, GError **error) {
    const Nbody__Output *output = engine->job->output;
    uint64_t step = engine->system.ledger.step;
    bool snapshot = output->snapshot_every > 0 && step % output->snapshot_every == 0;
    if (step == engine->observed_step || (step > 0 && !snapshot))
        return true;
    if (!engine_evaluate_potentials(engine, host, error))
        return false;
    if (snapshot) {
        if (!engine_emit_particles(engine, NBODY__RECORD__KIND__SNAPSHOT, output->forces, host, error))
            return false;
        engine->rows_out[NBODY__RECORD__KIND__SNAPSHOT] += engine->system.ledger.count;
    }
    engine->observed_step = step;
    return true;
}

static const char *reason_to_end(const Engine *engine) {
    if (engine->system.ledger.step >= engine->last_step) {
        const Nbody__Time *time = engine->job->time;
        return time->has_steps && time->steps == engine->last_step ? "reached time.steps" : "reached time.end";
    }
    if (engine->system.ledger.count == 0 && engine->model.source_count == 0)
        return "no particle is left";
    return NULL;
}

static uint64_t batch_length(const Engine *engine, double seconds, uint64_t max_steps) {
    uint64_t step = engine->system.ledger.step, snapshot_every = engine->job->output->snapshot_every;
    double steps = fmin(fmin(seconds, BATCH_SECONDS) / engine->step_seconds, 16 * (double)engine->batch_steps);
    if (engine->model.series_every > 0)
        steps = fmin(steps, (SERIES_ROWS - 1) * (double)engine->model.series_every);
    uint64_t length = MIN((uint64_t)fmax(steps, 1), MIN(max_steps, engine->last_step - step));
    return snapshot_every > 0 ? MIN(length, snapshot_every - step % snapshot_every) : length;
}

// Acts on why a batch stopped.
static bool answer_halt(Engine *engine, GError **error) {
    switch (engine->system.halt) {
    case HALT_ROOM:
        return engine_grow(engine, engine->system.wanted, error);
    case HALT_SOLVER:
        return engine_tree_grow(engine, error);
    case HALT_FAULT:
        return engine_explain_fault(engine, "sources", 0, error);
    case HALT_LIMIT:
        if (engine->job->population->at_limit != NBODY__POPULATION__AT_LIMIT__STOP)
            return engine_explain_limit(engine, error);
        engine->reason = "reached population.limit";
        return true;
    default:
        return true;
    }
}

static double now(void) {
    return 1e-6 * (double)g_get_monotonic_time();
}

static bool step_batch(Engine *engine, double seconds, uint64_t max_steps, const EngineHost *host, GError **error) {
    uint64_t before = engine->system.ledger.step;
    double start = now();
    bool ran = engine_run_batch(engine, batch_length(engine, seconds, max_steps), host, error);
    if (engine->system.ledger.step > before) {
        engine->batch_steps = engine->system.ledger.step - before;
        engine->step_seconds = (now() - start) / (double)engine->batch_steps;
    }
    ran = ran && engine_emit_rows(engine, host, error) && answer_halt(engine, error);
    engine->running += now() - start;
    return ran;
}

static bool advance(Engine *engine, double seconds, uint64_t max_steps, const EngineHost *host, GError **error) {
    double deadline = now() + seconds;
    uint64_t first = engine->system.ledger.step;
    if (!engine_emit_rows(engine, host, error))
        return false;
    while (observe(engine, host, error)) {
        uint64_t taken = engine->system.ledger.step - first;
        if (!engine->reason)
            engine->reason = reason_to_end(engine);
        if (engine->reason || (taken > 0 && (taken >= max_steps || now() >= deadline)))
            return true;
        if (!engine_heartbeat(host, error) ||
            !step_batch(engine, deadline - now(), MAX(max_steps - taken, 1), host, error))
            return false;
    }
    return false;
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
    GError *failure = NULL;
    advance(engine, seconds, max_steps, host, &failure);
    return status_after(failure, engine->reason ? ENGINE_DONE : ENGINE_RUNNING, error);
}

static bool finish(Engine *engine, bool quick, const EngineHost *host, GError **error) {
    const Nbody__Output *output = engine->job->output;
    bool forces = !quick && output->final && output->forces;
    bool evaluates = forces || (!quick && engine->system.potential_step != engine->system.ledger.step);
    return engine_emit_rows(engine, host, error) && (!evaluates || engine_evaluate_potentials(engine, host, error)) &&
           engine_emit_closing_row(engine, host, error) &&
           (!output->final || engine_emit_particles(engine, NBODY__RECORD__KIND__FINAL, forces, host, error));
}

EngineStatus engine_finish(Engine *engine, bool quick, const EngineHost *host, GError **error) {
    GError *failure = NULL;
    uint64_t potential_step = engine->system.potential_step;
    double potential_energy = engine->system.potential_energy;
    finish(engine, quick, host, &failure);
    engine->system.potential_step = potential_step;
    engine->system.potential_energy = potential_energy;
    return status_after(failure, ENGINE_DONE, error);
}

// A job that stops at its limit is nearer its end the nearer it is to that, and a step's cost rises with its
// population.
static double fraction_done(const Engine *engine) {
    const Ledger *ledger = &engine->system.ledger;
    if (engine->reason || ledger->step >= engine->last_step)
        return 1;
    double fraction = (double)ledger->step / (double)engine->last_step;
    if (engine->job->population->at_limit == NBODY__POPULATION__AT_LIMIT__STOP && model_creates(&engine->model)) {
        double filled = (double)ledger->count / engine->model.limit;
        fraction = fmax(fraction, engine->model.law == LAW_NONE ? filled : filled * filled);
    }
    return fraction;
}

const Nbody__Progress *engine_progress(Engine *engine) {
    const Ledger *ledger = &engine->system.ledger;
    Nbody__Progress *progress = &engine->progress;
    nbody__progress__init(progress);
    progress->has_steps = progress->has_time = progress->has_particles = progress->has_created = true;
    progress->has_removed = progress->has_fraction = progress->has_running = true;
    progress->has_suppressed = engine->model.saturates;
    progress->steps = ledger->step;
    progress->time = (double)ledger->step * engine->model.step;
    progress->particles = ledger->count;
    progress->created = ledger->created;
    progress->removed = ledger->removed;
    progress->suppressed = ledger->suppressed;
    progress->fraction = fraction_done(engine);
    progress->running = engine->running;
    progress->has_force_error = !isnan(engine->tree.worst_error);
    progress->force_error = progress->has_force_error ? engine->tree.worst_error : 0;
    if (engine->gas)
        engine_gas_report(engine, progress);
    return progress;
}

const char *engine_reason(const Engine *engine) {
    return engine->reason;
}
