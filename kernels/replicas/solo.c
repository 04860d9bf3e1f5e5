// A replica that has the whole device, and runs as a job with no replicas does.
#include "kernels/replicas/ensemble.h"

bool solo_load(Engine *engine, uint32_t index, GError **error) {
    const Replica *replica = ensemble_replica(engine->ensemble, index);
    const Model *model = &engine->model;
    engine->system.ledger.count = 0;
    engine->system.replica = index;
    engine->bodies_ready = false;
    engine->batch_steps = 0;
    engine->tree.checks = replica->tree;
    if (!replica->parcel) {
        ReplicaHead head = replica_head_at_start(index);
        replica_enter(model, &engine->system, &head, nullptr);
        memset(engine->ensemble->solo_last_row, 0, row_columns(model) * sizeof(double));
        return engine_grow(engine, (Room){(uint32_t)job_initial_count(engine->job), 0, 0}, error) &&
               engine_populate(engine, engine->ensemble->file_rows, error);
    }
    Parcel parcel = replica_parcel(engine, replica);
    uint32_t count = replica->head.ledger.count;
    if (!engine_grow(engine, (Room){count, 0, 0}, error))
        return false;
    replica_enter(model, &engine->system, &replica->head, parcel.induced);
    memcpy(engine->ensemble->solo_last_row, parcel.last_row, row_columns(model) * sizeof(double));
    return engine->backend->upload(engine->device, engine->system.slots, parcel.slots, count * sizeof(Slot), error);
}

bool solo_park(Engine *engine, GError **error) {
    Ensemble *ensemble = engine->ensemble;
    const System *system = &engine->system;
    const Model *model = &engine->model;
    if (ensemble->solo == NO_REPLICA)
        return true;
    Replica *replica = ensemble_replica(ensemble, ensemble->solo);
    size_t bytes = parcel_units(model, system->ledger.count, 0) * sizeof(ParcelUnit);
    ParcelUnit *box = parcel_box_new(bytes);
    memset(box, 0, parcel_fixed_units(model) * sizeof(ParcelUnit));
    replica_keep_parcel(replica, box, box);
    replica->head = replica_head_of(system);
    replica->tree = engine->tree.checks;
    Parcel parcel = replica_parcel(engine, replica);
    *parcel.head = replica->head;
    memcpy(parcel.last_row, ensemble->solo_last_row, row_columns(model) * sizeof(double));
    memcpy(parcel.induced, system->yield + YIELD_INDUCED, (yield_sums(model) - YIELD_INDUCED) * sizeof(double));
    ensemble_queue(engine, ensemble->solo);
    ensemble->solo = NO_REPLICA;
    return engine->backend->download(engine->device, parcel.slots, system->slots, system->ledger.count * sizeof(Slot),
                                     error);
}

// The engine's rows are the replica's own: all of the job's had been emitted before its turn.
static void take_rows(Engine *engine) {
    Ensemble *ensemble = engine->ensemble;
    const Model *model = &engine->model;
    size_t columns = row_columns(model);
    g_array_prepend_vals(engine->series, ensemble->solo_last_row, (guint)columns);
    const double *first = (const double *)engine->series->data, *last = first + engine->series->len - columns;
    for (const double *row = first; first < last && row <= last; row += columns)
        merge_row(model, merged_at(&ensemble->merged, model, (uint64_t)row[COLUMN_STEP]),
                  row > first ? row - columns : nullptr, row, row < last ? row + columns : nullptr);
    memcpy(ensemble->solo_last_row, last, columns * sizeof(double));
    g_array_set_size(engine->series, 0);

    Replica *replica = ensemble_replica(ensemble, ensemble->solo);
    replica_keep_absorbed(replica, (const Absorbed *)engine->absorbed->data, engine->absorbed->len);
    g_array_set_size(engine->absorbed, 0);
    replica->head = replica_head_of(&engine->system);
}

bool solo_run(Engine *engine, double seconds, uint64_t max_steps, const EngineHost *host, GError **error) {
    Ensemble *ensemble = engine->ensemble;
    System *system = &engine->system;
    if (ensemble->solo == NO_REPLICA) {
        if (!solo_load(engine, GPOINTER_TO_UINT(g_queue_peek_head(&ensemble->for_solo)), error))
            return false;
        ensemble->solo = GPOINTER_TO_UINT(g_queue_pop_head(&ensemble->for_solo));
    }
    ReplicaHead head = replica_head_of(system);
    bool ran = true;
    switch (ensemble_turn(engine, &head)) {
    case TURN_OBSERVE:
        ran = engine_evaluate_potentials(engine, true, host, error);
        break;
    case TURN_STEP:
        ran = engine_step_batch(engine, seconds, max_steps, ensemble->horizon.rows, host, error);
        break;
    case TURN_CLOSE:
        ran = engine_measure(engine, error);
        system->ending.closed_step = system->ledger.step;
        break;
    default:
        return solo_park(engine, error);
    }
    take_rows(engine);
    return ran;
}
