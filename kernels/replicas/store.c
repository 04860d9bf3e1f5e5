// The replicas' part of a checkpoint. proto/engine_state.proto gives the format.
#include "kernels/replicas/ensemble.h"

typedef struct {
    Horizon horizon;
    uint32_t replicas, steps; // that follow
} Preface;

typedef struct {
    TreeChecks tree;
    uint32_t has_parcel, absorbed_rows;
} ReplicaPreface;

bool ensemble_save(const Engine *engine, EngineWrite write, void *context, GError **error) {
    const Ensemble *ensemble = engine->ensemble;
    const Model *model = &engine->model;
    const Merged *merged = &ensemble->merged;
    Preface preface = {ensemble->horizon, ensemble->replicas->len, (uint32_t)g_tree_nnodes(merged->pending)};
    bool written = write(context, &preface, sizeof preface, error) &&
                   write(context, merged->totals, row_columns(model) * sizeof(ExactSum), error) &&
                   write(context, merged->induced, model->species_count * sizeof(double), error);
    for (GTreeNode *node = g_tree_node_first(merged->pending); node && written; node = g_tree_node_next(node))
        written = write(context, g_tree_node_value(node), merged_step_bytes(model), error);
    for (uint32_t i = 0; i < preface.replicas && written; i++) {
        const Replica *replica = ensemble_replica(ensemble, i);
        ReplicaPreface own = {replica->tree, replica->parcel != nullptr,
                              replica->absorbed ? replica->absorbed->len : 0};
        size_t units = parcel_units(model, replica->head.ledger.count, 0);
        written = write(context, &own, sizeof own, error) &&
                  (!replica->parcel || write(context, replica->parcel, units * sizeof(ParcelUnit), error)) &&
                  (!replica->absorbed ||
                   write(context, replica->absorbed->data, own.absorbed_rows * sizeof(Absorbed), error));
    }
    return written;
}

static bool read_parcel(Engine *engine, Replica *replica, EngineRead read, void *context, GError **error) {
    const Model *model = &engine->model;
    ReplicaHead head;
    if (!read(context, &head, sizeof head, error))
        return false;
    if (head.replica != replica->head.replica || head.ledger.count > JOB_MAX_PARTICLES || head.ledger.tally > 1 ||
        head.ledger.step > JOB_MAX_STEPS || head.ledger.series_rows > 0 || head.ledger.absorbed_rows > 0)
        return checkpoint_refuse_damaged(error);
    if (!checkpoint_check_limit(engine, head.ledger.count, error))
        return false;
    g_autoptr(GArray) units = g_array_new(false, false, sizeof(ParcelUnit));
    g_array_append_vals(units, &head, sizeof head / sizeof(ParcelUnit));
    if (!checkpoint_read_array(units, parcel_units(model, head.ledger.count, 0), read, context, error))
        return false;
    replica->head = head;
    ParcelUnit *box = g_rc_box_dup((size_t)units->len * sizeof(ParcelUnit), (void *)units->data);
    replica_keep_parcel(replica, box, box);
    Parcel parcel = replica_parcel(engine, replica);
    if (!(parcel.last_row[COLUMN_STEP] >= 0 && parcel.last_row[COLUMN_STEP] <= (double)head.ledger.step))
        return checkpoint_refuse_damaged(error);
    return checkpoint_check_slots(engine, parcel.slots, head.ledger.count, error);
}

bool ensemble_load(Engine *engine, EngineRead read, void *context, GError **error) {
    Ensemble *ensemble = engine->ensemble;
    const Model *model = &engine->model;
    Merged *merged = &ensemble->merged;
    Preface preface;
    if (!read(context, &preface, sizeof preface, error) ||
        !read(context, merged->totals, row_columns(model) * sizeof(ExactSum), error) ||
        !read(context, merged->induced, model->species_count * sizeof(double), error))
        return false;
    if (preface.replicas > ensemble->count || (model->snapshot_every == 0 && preface.horizon.snapshot != UINT64_MAX))
        return checkpoint_refuse_damaged(error);
    ensemble->horizon = preface.horizon;
    g_autofree MergedStep *step = g_malloc(merged_step_bytes(model));
    for (uint32_t i = 0; i < preface.steps; i++) {
        if (!read(context, step, merged_step_bytes(model), error))
            return false;
        merged_add(merged, model, step->step, step->sums);
    }
    for (uint32_t i = 0; i < preface.replicas; i++) {
        Replica *replica = ensemble_replica(ensemble, ensemble_start_replica(engine));
        ReplicaPreface own;
        if (!read(context, &own, sizeof own, error) ||
            (own.has_parcel && !read_parcel(engine, replica, read, context, error)))
            return false;
        replica->tree = own.tree;
        replica->absorbed = own.absorbed_rows > 0 ? g_array_new(false, false, sizeof(Absorbed)) : nullptr;
        if (replica->absorbed && !checkpoint_read_array(replica->absorbed, own.absorbed_rows, read, context, error))
            return false;
    }
    for (uint32_t i = 0; i < preface.replicas; i++)
        ensemble_queue(engine, i);
    return true;
}
