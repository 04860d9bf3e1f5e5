// Saving and loading an engine. proto/engine_state.proto gives the format.
#include "kernels/state.h"
#include "proto/engine_state.pb-c.h"

constexpr int FORMAT_VERSION = 1;
constexpr int HEAD_MAX_BYTES = 1 << 20;
constexpr int PIECE_ROWS = 32768;

// The numbers that are the same in the message and in the engine.
#define STORED(field, member)                                                                                          \
    {offsetof(Nbody__EngineState, field), offsetof(Engine, member), sizeof(((Engine *)nullptr)->member)}
static const struct {
    size_t in_message, in_engine, size;
} stored[] = {
    STORED(step, system.ledger.step),
    STORED(particles, system.ledger.count),
    STORED(next_id, system.ledger.next_id),
    STORED(created, system.ledger.created),
    STORED(removed, system.ledger.removed),
    STORED(suppressed, system.ledger.suppressed),
    STORED(removed_energy, system.removed_energy),
    STORED(potential_energy, system.potential_energy),
    STORED(potential_step, system.potential_step),
    STORED(observed_step, observed_step),
    STORED(running, running),
    STORED(collisions, system.gas.collisions),
    STORED(collisions_beyond, system.gas.beyond_tables),
    STORED(ions, system.gas.ions),
    STORED(anions, system.gas.anions),
    STORED(tree_level, tree.checks.level),
    STORED(tree_next_check, tree.checks.next_check),
    STORED(tree_last_error, tree.checks.last_error),
    STORED(tree_worst_error, tree.worst_error),
};

static Nbody__EngineState describe(const Engine *engine) {
    Nbody__EngineState head = NBODY__ENGINE_STATE__INIT;
    for (size_t i = 0; i < G_N_ELEMENTS(stored); i++)
        memcpy((char *)&head + stored[i].in_message, (const char *)engine + stored[i].in_engine, stored[i].size);
    head.n_rows_out = RECORD_KINDS;
    head.rows_out = (uint64_t *)engine->rows_out;
    head.coasting = engine->system.ledger.coasting;
    head.n_yield = yield_sums(&engine->model);
    head.yield = (double *)engine->system.yield;
    head.n_last_row = engine->model.has_signal ? row_columns(&engine->model) : 0;
    head.last_row = (double *)engine->last_row;
    head.series_cells = engine->series->len;
    head.absorbed_rows = engine->absorbed->len;
    head.has_swarm = engine->job->output->has_swarm_after;
    if (head.has_swarm)
        head.swarm = (ProtobufCBinaryData){sizeof(SwarmHistory), (uint8_t *)&engine->gas->swarm};
    return head;
}

static size_t array_bytes(GArray *array) {
    return (size_t)array->len * g_array_get_element_size(array);
}

// With replicas, the engine's own system is only work space.
static bool settle(Engine *engine, GError **error) {
    if (!engine->ensemble)
        return true;
    if (!ensemble_settle(engine, error))
        return false;
    ReplicaHead blank = replica_head_at_start(0);
    replica_enter(&engine->model, &engine->system, &blank, nullptr);
    engine->tree.checks = (TreeChecks){};
    return true;
}

static bool count_bytes(void *context, [[maybe_unused]] const void *bytes, size_t size, GError **) {
    *(uint64_t *)context += size;
    return true;
}

// A device that has failed fails engine_save too.
uint64_t engine_save_size(Engine *engine) {
    uint64_t replicas = 0;
    if (engine->ensemble && settle(engine, nullptr))
        ensemble_save(engine, count_bytes, &replicas, nullptr);
    Nbody__EngineState head = describe(engine);
    return 2 * sizeof(uint32_t) + nbody__engine_state__get_packed_size(&head) + head.particles * sizeof(Slot) +
           array_bytes(engine->series) + array_bytes(engine->absorbed) + replicas;
}

bool engine_save(Engine *engine, EngineWrite write, void *context, GError **error) {
    if (!settle(engine, error))
        return false;
    Nbody__EngineState head = describe(engine);
    const uint32_t preface[2] = {FORMAT_VERSION, (uint32_t)nbody__engine_state__get_packed_size(&head)};
    g_autofree uint8_t *packed = g_malloc(preface[1]);
    nbody__engine_state__pack(&head, packed);
    if (!write(context, preface, sizeof preface, error) || !write(context, packed, preface[1], error))
        return false;
    g_autofree Slot *piece = g_new(Slot, MIN(head.particles, PIECE_ROWS));
    for (uint32_t first = 0; first < head.particles; first += PIECE_ROWS) {
        size_t bytes = MIN(head.particles - first, PIECE_ROWS) * sizeof(Slot);
        if (!engine->backend->download(engine->device, piece, engine->system.slots + first, bytes, error) ||
            !write(context, piece, bytes, error))
            return false;
    }
    GArray *arrays[] = {engine->series, engine->absorbed};
    for (size_t i = 0; i < G_N_ELEMENTS(arrays); i++)
        if (arrays[i]->len > 0 && !write(context, arrays[i]->data, array_bytes(arrays[i]), error))
            return false;
    return !engine->ensemble || ensemble_save(engine, write, context, error);
}

bool checkpoint_refuse_damaged(GError **error) {
    return refuse(error, NBODY_ERROR_FAILED, "the checkpoint is damaged, or is another job's");
}

static bool read_head(Nbody__EngineState **head, EngineRead read, void *context, GError **error) {
    uint32_t preface[2];
    if (!read(context, preface, sizeof preface, error))
        return false;
    if (preface[0] != FORMAT_VERSION)
        return refuse(error, NBODY_ERROR_FAILED,
                      "the checkpoint has format %u, and this build reads %d: upgrade nbodyd", preface[0],
                      FORMAT_VERSION);
    if (preface[1] == 0 || preface[1] > HEAD_MAX_BYTES)
        return checkpoint_refuse_damaged(error);
    g_autofree uint8_t *packed = g_malloc(preface[1]);
    if (!read(context, packed, preface[1], error))
        return false;
    *head = nbody__engine_state__unpack(nullptr, preface[1], packed);
    return (*head && (*head)->n_rows_out <= RECORD_KINDS && (*head)->particles <= JOB_MAX_PARTICLES) ||
           checkpoint_refuse_damaged(error);
}

// Grows the array only as fast as the bytes come, so that a wrong count cannot ask for much memory.
bool checkpoint_read_array(GArray *array, uint64_t count, EngineRead read, void *context, GError **error) {
    while (array->len < count) {
        size_t before = array_bytes(array);
        g_array_set_size(array, array->len + (guint)MIN(count - array->len, PIECE_ROWS));
        if (!read(context, array->data + before, array_bytes(array) - before, error))
            return false;
    }
    return true;
}

static bool restore_swarm(SwarmHistory *history, ProtobufCBinaryData stored_bytes) {
    if (stored_bytes.len != sizeof *history)
        return false;
    memcpy(history, stored_bytes.data, sizeof *history);
    return swarm_history_is_sound(history);
}

bool checkpoint_check_limit(const Engine *engine, uint32_t count, GError **error) {
    return count <= MIN(engine->model.limit, engine->model.resample_above) ||
           refuse(error, NBODY_ERROR_INPUT, "the job already has %u particles: population.limit cannot be less", count);
}

bool checkpoint_check_slots(const Engine *engine, const Slot *slots, uint32_t count, GError **error) {
    for (uint32_t i = 0; i < count; i++)
        if (slots[i].particle.species >= engine->model.species_count ||
            !motion_is_finite(particle_motion(&slots[i].particle)))
            return checkpoint_refuse_damaged(error);
    return true;
}

static bool restore(Engine *engine, const Nbody__EngineState *head, EngineRead read, void *context, GError **error) {
    const Model *model = &engine->model;
    if (!checkpoint_check_limit(engine, head->particles, error))
        return false;
    if (head->series_cells % row_columns(model) != 0 || head->step > JOB_MAX_STEPS ||
        head->n_yield != yield_sums(model) || head->n_last_row > row_columns(model) ||
        (head->coasting && !model->coasts) ||
        (model->measures_swarm && !restore_swarm(&engine->gas->swarm, head->swarm)))
        return checkpoint_refuse_damaged(error);
    engine->system.ledger.coasting = head->coasting != 0;
    memcpy(engine->system.yield, head->yield, head->n_yield * sizeof(double));
    for (size_t i = 0; i < head->n_last_row; i++)
        engine->last_row[i] = head->last_row[i];
    for (size_t i = 0; i < G_N_ELEMENTS(stored); i++)
        memcpy((char *)engine + stored[i].in_engine, (const char *)head + stored[i].in_message, stored[i].size);
    for (size_t i = 0; i < head->n_rows_out; i++)
        engine->rows_out[i] = head->rows_out[i];

    g_autofree Slot *piece = g_new(Slot, MIN(head->particles, PIECE_ROWS));
    for (uint32_t first = 0; first < head->particles; first += PIECE_ROWS) {
        uint32_t rows = MIN(head->particles - first, PIECE_ROWS);
        if (!read(context, piece, rows * sizeof(Slot), error) || !checkpoint_check_slots(engine, piece, rows, error))
            return false;
        if (!engine->backend->upload(engine->device, engine->system.slots + first, piece, rows * sizeof(Slot), error))
            return false;
    }
    return checkpoint_read_array(engine->series, head->series_cells, read, context, error) &&
           checkpoint_read_array(engine->absorbed, head->absorbed_rows, read, context, error) &&
           (!engine->ensemble || ensemble_load(engine, read, context, error));
}

Engine *engine_load(Device *device, const Nbody__Job *job, const Particle *file_rows, uint64_t memory_limit,
                    EngineRead read, void *context, GError **error) {
    Nbody__EngineState *head = nullptr;
    Engine *engine = nullptr;
    if (read_head(&head, read, context, error))
        engine = engine_new(device, job, file_rows, memory_limit, head->particles, error);
    if (engine && !restore(engine, head, read, context, error))
        g_clear_pointer(&engine, engine_free);
    if (head)
        nbody__engine_state__free_unpacked(head, nullptr);
    return engine;
}
