// Runs the replicas in sweeps: each takes them all to the horizon, or to their ends.
#include "kernels/replicas/ensemble.h"

// Rows of the series in one sweep.
constexpr int SWEEP_ROWS = 65536;

static uint64_t rows_horizon_after(const Model *model, uint64_t step) {
    return step + SWEEP_ROWS * (model->measures_swarm ? 1 : MIN(model->series_every, UINT32_MAX));
}

void ensemble_open(Engine *engine, const Particle *file_rows) {
    Ensemble *ensemble = engine->ensemble = g_new0(Ensemble, 1);
    ensemble->count = engine->job->replicas;
    ensemble->replicas = g_array_sized_new(false, false, sizeof(Replica), ensemble->count);
    advise_huge_pages(ensemble->replicas->data, ensemble->count * sizeof(Replica));
    ensemble->file_rows = file_rows;
    merged_init(&ensemble->merged, &engine->model);
    ensemble->horizon = (Horizon){output_next(0, engine->model.snapshot_every), rows_horizon_after(&engine->model, 0)};
    ensemble->fleet.fleet.table.places = MERGE_TABLE_PLACES_LEAST;
    ensemble->fleet.tickets = g_array_new(false, false, sizeof(Ticket));
    ensemble->solo = NO_REPLICA;
    ensemble->solo_last_row = g_new(double, row_columns(&engine->model));
}

void ensemble_close(Engine *engine) {
    Ensemble *ensemble = engine->ensemble;
    fleet_release(engine);
    for (uint32_t i = 0; i < ensemble->replicas->len; i++) {
        replica_keep_parcel(ensemble_replica(ensemble, i), nullptr, nullptr);
        g_clear_pointer(&ensemble_replica(ensemble, i)->absorbed, g_array_unref);
    }
    g_array_unref(ensemble->replicas);
    merged_clear(&ensemble->merged);
    g_queue_clear(&ensemble->for_fleet);
    g_queue_clear(&ensemble->for_solo);
    g_array_unref(ensemble->fleet.tickets);
    g_free(ensemble->solo_last_row);
    g_free(ensemble);
}

uint32_t ensemble_start_replica(Engine *engine) {
    Ensemble *ensemble = engine->ensemble;
    uint32_t index = ensemble->replicas->len;
    if (index == ensemble->count)
        return NO_REPLICA;
    Replica replica = {.head = replica_head_at_start(index)};
    g_array_append_val(ensemble->replicas, replica);
    return index;
}

void ensemble_weigh(Engine *engine, Replica *replica) {
    uint64_t bytes = (uint64_t)replica->head.ledger.count * sizeof(Slot) +
                     (replica->absorbed ? replica->absorbed->len * sizeof(Absorbed) : 0);
    engine->ensemble->bytes += bytes - replica->bytes;
    replica->bytes = bytes;
}

static bool check_host_memory(const Engine *engine, GError **error) {
    const Ensemble *ensemble = engine->ensemble;
    uint64_t row_bytes = (uint64_t)g_tree_nnodes(ensemble->merged.pending) * merged_step_bytes(&engine->model);
    if (ensemble->bytes + row_bytes <= engine->device->host_room)
        return true;
    g_autofree char *size = g_format_size(ensemble->bytes + row_bytes);
    if (row_bytes > ensemble->bytes)
        return refuse(error, NBODY_ERROR_FAILED,
                      "the replicas hold %s, mostly rows of the series that wait to be added up, which is over half of "
                      "the host's memory or of its limit: raise output.series_every, or population.limit if replicas "
                      "have stopped there",
                      size);
    return refuse(
        error, NBODY_ERROR_FAILED,
        "the first %u replicas hold %s of particles, which is over half of the host's memory or of its limit: "
        "use fewer replicas, or set population.limit with at_limit: resample",
        ensemble->replicas->len, size);
}

void ensemble_queue(Engine *engine, uint32_t index) {
    Ensemble *ensemble = engine->ensemble;
    Replica *replica = ensemble_replica(ensemble, index);
    ensemble_weigh(engine, replica);
    if (replica->parcel && ensemble_turn(engine, &replica->head) >= TURN_WAIT)
        return;
    uint64_t count = replica->parcel ? replica->head.ledger.count : job_initial_count(engine->job);
    g_queue_push_tail(count <= fleet_capacity(engine) ? &ensemble->for_fleet : &ensemble->for_solo,
                      GUINT_TO_POINTER(index));
}

void replica_keep_absorbed(Replica *replica, const Absorbed *rows, uint32_t count) {
    if (count == 0)
        return;
    if (!replica->absorbed)
        replica->absorbed = g_array_new(false, false, sizeof(Absorbed));
    g_array_append_vals(replica->absorbed, rows, count);
}

bool ensemble_settle(Engine *engine, GError **error) {
    return solo_park(engine, error) && fleet_settle(engine, error);
}

// Where the replicas are when none has a turn left.
typedef struct {
    bool is_at_snapshot; // some replica's state stands for it
    uint64_t furthest;   // step
    uint64_t next_step;  // the least that a waiting replica will reach, or NO_STEP
    uint64_t merged;     // no replica can change the sums of an earlier step, even if the job is extended
    SystemEnd end;       // the greatest
} Survey;

static Survey survey_replicas(const Engine *engine) {
    const Ensemble *ensemble = engine->ensemble;
    Survey survey = {false, 0, NO_STEP, NO_STEP, END_NONE};
    for (uint32_t i = 0; i < ensemble->count; i++) {
        const Replica *replica = ensemble_replica(ensemble, i);
        const Ledger *ledger = &replica->head.ledger;
        SystemEnd end = system_end(&engine->model, ledger, &replica->head.ending);
        uint64_t next_step = ledger->step + (end == END_NONE ? ledger_stride(&engine->model, ledger) : 1);
        survey.is_at_snapshot |= next_step > ensemble->horizon.snapshot;
        survey.furthest = MAX(survey.furthest, ledger->step);
        if (end == END_NONE)
            survey.next_step = MIN(survey.next_step, next_step);
        if (ledger->count > 0 || engine->model.source_count > 0)
            survey.merged = MIN(survey.merged, (uint64_t)replica_parcel(engine, replica).last_row[COLUMN_STEP]);
        survey.end = MAX(survey.end, end);
    }
    return survey;
}

// The last state of a job that is extended may stand for a second snapshot.
static bool emit_snapshot(Engine *engine, uint64_t step, const EngineHost *host, GError **error) {
    if (step == engine->observed_step)
        return true;
    if (!ensemble_emit_particles(engine, NBODY__RECORD__KIND__SNAPSHOT, step, engine->job->output->forces, host, error))
        return false;
    engine->rows_out[NBODY__RECORD__KIND__SNAPSHOT] += ensemble_particles(engine->ensemble);
    engine->observed_step = step;
    return true;
}

static bool end_sweep(Engine *engine, const EngineHost *host, GError **error) {
    Ensemble *ensemble = engine->ensemble;
    const Model *model = &engine->model;
    if (!fleet_settle(engine, error))
        return false;
    Survey survey = survey_replicas(engine);
    // Replicas that coast may have come to the snapshot while others have yet to.
    if (survey.is_at_snapshot && survey.next_step > ensemble->horizon.snapshot) {
        if (!emit_snapshot(engine, survey.furthest, host, error))
            return false;
        uint64_t from = survey.next_step == NO_STEP ? ensemble->horizon.snapshot + 1 : survey.next_step;
        ensemble->horizon.snapshot = output_next(from, model->snapshot_every);
    }
    merged_take(engine, survey.merged);
    if (survey.next_step == NO_STEP) {
        engine->reason = engine_describe_end(engine, survey.end);
        return true;
    }
    ensemble->horizon.rows = rows_horizon_after(model, survey.next_step);
    for (uint32_t i = 0; i < ensemble->count; i++)
        ensemble_queue(engine, i);
    return true;
}

// A large replica that lacks memory may find it where the fleet was. Any other failure comes again.
static bool run_solo(Engine *engine, double seconds, uint64_t max_steps, const EngineHost *host, GError **error) {
    FleetHost *fleet = &engine->ensemble->fleet;
    g_autoptr(GError) failure = nullptr;
    if (solo_run(engine, seconds, max_steps, host, &failure))
        return true;
    if (fleet->block && g_error_matches(failure, NBODY_ERROR, NBODY_ERROR_FAILED)) {
        fleet->is_closed = true;
        if (!fleet_settle(engine, error))
            return false;
        fleet_release(engine);
        return true;
    }
    if (failure->domain == NBODY_ERROR && failure->code != NBODY_ERROR_DEVICE)
        g_prefix_error(&failure, "replica %u: ", engine->system.replica);
    g_propagate_error(error, g_steal_pointer(&failure));
    return false;
}

// Large replicas go first, so that few of them wait in memory.
bool ensemble_work(Engine *engine, double seconds, uint64_t max_steps, const EngineHost *host, GError **error) {
    Ensemble *ensemble = engine->ensemble;
    bool has_unstarted = ensemble->replicas->len < ensemble->count, worked = true;
    if (ensemble->solo != NO_REPLICA || ensemble->for_solo.length > 0)
        worked = run_solo(engine, seconds, max_steps, host, error);
    else if (has_unstarted && MAX(job_initial_count(engine->job), 1) > fleet_most(engine))
        g_queue_push_tail(&ensemble->for_solo, GUINT_TO_POINTER(ensemble_start_replica(engine)));
    else if (has_unstarted || ensemble->for_fleet.length > 0 || fleet_is_busy(&ensemble->fleet))
        worked = fleet_run(engine, seconds, max_steps, error);
    else
        worked = end_sweep(engine, host, error);
    ensemble_release_absorbed(engine);
    return worked && (engine->reason || check_host_memory(engine, error));
}
