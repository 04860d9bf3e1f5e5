// An engine's device memory: making it, growing it and giving it back.
#include "kernels/model.h"
#include "kernels/state.h"

constexpr int LEAST_GROWING_SLOTS = 4096;
constexpr int LEAST_EVENTS = 256;
constexpr int SLOTS_PER_EVENT = 32;

enum { BUFFER_SLOTS, BUFFER_COUNT = 15 };

// The buffers of a system with this much room. Only the first holds state. The last is left for the system itself.
static void list_system(const Engine *engine, System *system, Room room, uint32_t series_rows,
                        Buffer buffers[BUFFER_COUNT]) {
    const Model *model = &engine->model;
    size_t bodies = (size_t)room.slots * model->bodies_each, solved = model->law == LAW_NONE ? 0 : bodies;
    size_t tiles = MIN(((size_t)room.slots + TILE_GRAIN - 1) / TILE_GRAIN, TILES_MAX);
    const Buffer list[BUFFER_COUNT] = {
        {(void **)&system->slots, room.slots * sizeof(Slot)},
        {(void **)&system->outcomes, bodies * sizeof(Outcome)},
        {(void **)&system->bodies, solved * sizeof(Body)},
        {(void **)&system->fields, solved * sizeof(Field)},
        {(void **)&system->births, room.births * sizeof(Birth)},
        {(void **)&system->absorbed, room.absorbed * sizeof(Absorbed)},
        {(void **)&system->tile_tallies, tiles * sizeof(TileTally)},
        {(void **)&system->tile_sums, tiles * sizeof(double) * (1 + model->species_count)},
        {(void **)&system->yield_tile_sums, model->has_yield ? tiles * sizeof(double) * yield_sums(model) : 0},
        {(void **)&system->series, series_rows * sizeof(double) * row_columns(model)},
        {(void **)&system->eventful, engine->job->gas && model->law == LAW_NONE ? room.slots : 0},
        {(void **)&system->gas_tile_sums, engine->job->gas ? tiles * sizeof(double) * GAS_SUMS : 0},
        {(void **)&system->swarm_rows, model->measures_swarm ? SWARM_ROWS * sizeof(SwarmRow) : 0},
        {(void **)&system->combs, model->resample_above < model->limit ? model->species_count * sizeof(Comb) : 0},
    };
    memcpy(buffers, list, sizeof list);
}

static void list_buffers(Engine *engine, Room room, Buffer buffers[BUFFER_COUNT]) {
    list_system(engine, &engine->system, room, SERIES_ROWS, buffers);
    buffers[BUFFER_COUNT - 1] = (Buffer){(void **)&engine->on_device, sizeof(System)};
}

size_t buffers_lay_out(const Buffer *buffers, size_t count, char *block) {
    const size_t line = 128;
    size_t bytes = 0;
    for (size_t i = 0; i < count; i++) {
        *buffers[i].memory = block ? block + bytes : nullptr;
        bytes += (buffers[i].bytes + line - 1) / line * line;
    }
    return bytes;
}

size_t system_lay_out(const Engine *engine, System *system, Room room, uint32_t series_rows, char *block) {
    Buffer buffers[BUFFER_COUNT];
    list_system(engine, system, room, series_rows, buffers);
    system->room = room;
    return buffers_lay_out(buffers, BUFFER_COUNT - 1, block);
}

static uint64_t buffer_bytes(Engine *engine, Room room) {
    Buffer buffers[BUFFER_COUNT];
    list_buffers(engine, room, buffers);
    uint64_t bytes = 0;
    for (int i = 0; i < BUFFER_COUNT; i++)
        bytes += buffers[i].bytes;
    return bytes;
}

static uint64_t room_bytes(Engine *engine, Room room) {
    return buffer_bytes(engine, room) + engine_tree_bytes(engine, room.slots);
}

uint64_t engine_bytes(Engine *engine) {
    return room_bytes(engine, engine->system.room);
}

static void release(Engine *engine, void **memory) {
    if (*memory)
        engine->backend->release(engine->device, g_steal_pointer(memory));
}

static bool move_slots(Engine *engine, size_t bytes, GError **error) {
    void *slots = engine->backend->allocate(engine->device, bytes, error);
    if (!slots)
        return false;
    bool copied = engine->backend->copy(engine->device, slots, engine->system.slots,
                                        engine->system.ledger.count * sizeof(Slot), error);
    release(engine, (void **)&engine->system.slots);
    engine->system.slots = slots;
    return copied;
}

// Work space is let go before the slots move, so the peak is never above the new total.
static bool set_room(Engine *engine, Room room, GError **error) {
    Buffer before[BUFFER_COUNT], after[BUFFER_COUNT];
    list_buffers(engine, engine->system.room, before);
    list_buffers(engine, room, after);
    for (int i = BUFFER_SLOTS + 1; i < BUFFER_COUNT; i++)
        if (after[i].bytes != before[i].bytes)
            release(engine, after[i].memory);
    if (room.slots != engine->system.room.slots)
        engine_tree_release(engine);
    engine->bodies_ready &= room.slots == engine->system.room.slots;
    if (room.slots != engine->system.room.slots && !move_slots(engine, after[BUFFER_SLOTS].bytes, error))
        return false;
    engine->system.room = room;
    for (int i = BUFFER_SLOTS + 1; i < BUFFER_COUNT; i++)
        if (!*after[i].memory && after[i].bytes > 0 &&
            !(*after[i].memory = engine->backend->allocate(engine->device, after[i].bytes, error)))
            return false;
    return true;
}

static uint32_t grown(uint32_t has, uint32_t wanted, double factor, uint32_t ceiling) {
    return wanted <= has ? has : MAX(wanted, (uint32_t)fmin(wanted * factor, ceiling));
}

static bool explain_memory(Engine *engine, Room room, GError **error) {
    g_autofree char *need = g_format_size(room_bytes(engine, room));
    g_autofree char *limit = g_format_size(engine->memory_limit);
    return refuse(error, NBODY_ERROR_FAILED,
                  "out of device memory at step %" G_GUINT64_FORMAT ": room for %u particles and %u births takes %s, "
                  "which %s cannot give (at most %s): use fewer particles, or set population.limit with at_limit",
                  engine->system.ledger.step, room.slots, room.births, need, engine->device->name, limit);
}

char *engine_allocate_tree(Engine *engine, size_t bytes, GError **error) {
    g_autoptr(GError) failure = nullptr;
    char *block = nullptr;
    if (buffer_bytes(engine, engine->system.room) + bytes <= engine->memory_limit)
        block = engine->backend->allocate(engine->device, bytes, &failure);
    if (g_error_matches(failure, NBODY_ERROR, NBODY_ERROR_DEVICE))
        g_propagate_error(error, g_steal_pointer(&failure));
    else if (!block)
        explain_memory(engine, engine->system.room, error);
    return block;
}

bool engine_grow(Engine *engine, Room wanted, GError **error) {
    const Room has = engine->system.room;
    Room room = has;
    // Grow geometrically while memory allows, and then by less.
    static const double factors[] = {1.5, 1.125, 1.015625, 1};
    for (size_t i = 0; i < G_N_ELEMENTS(factors); i++) {
        room.slots =
            grown(has.slots, wanted.slots, model_creates(&engine->model) ? factors[i] : 1, engine->model.limit);
        room.births = grown(has.births, wanted.births, factors[i] * factors[i], JOB_MAX_PARTICLES);
        room.absorbed = grown(has.absorbed, wanted.absorbed, factors[i], JOB_MAX_PARTICLES);
        if (wanted.births > JOB_MAX_PARTICLES || room_bytes(engine, room) > engine->memory_limit)
            continue;
        g_autoptr(GError) failure = nullptr;
        if (set_room(engine, room, &failure))
            return true;
        if (!g_error_matches(failure, NBODY_ERROR, NBODY_ERROR_FAILED)) {
            g_propagate_error(error, g_steal_pointer(&failure));
            return false;
        }
    }
    if (has.slots > 0 && !set_room(engine, has, nullptr))
        return refuse(error, NBODY_ERROR_DEVICE, "%s ran out of memory, and lost what the job had",
                      engine->device->name);
    return explain_memory(engine, room, error);
}

Engine *engine_new(Device *device, const Nbody__Job *job, const Particle *file_rows, uint64_t memory_limit,
                   uint64_t count, GError **error) {
    Engine *engine = g_new0(Engine, 1);
    engine->device = device;
    engine->backend = device->backend;
    engine->job = job;
    engine->memory_limit = memory_limit > 0 ? MIN(memory_limit, device->memory) : device->memory;
    engine->observed_step = engine->system.potential_step = NO_STEP;
    engine->tree.worst_error = NAN;
    engine->series = g_array_new(false, false, sizeof(double));
    engine->absorbed = g_array_new(false, false, sizeof(Absorbed));
    model_init(&engine->model, job, file_rows);
    engine->starting_electrons = model_starting_electrons(&engine->model, job, file_rows);
    if (job->replicas > 1)
        ensemble_open(engine, file_rows);

    Room room = {(uint32_t)MAX(count, 1), 0, 0};
    uint32_t events = MAX(room.slots / SLOTS_PER_EVENT, LEAST_EVENTS);
    if (model_creates(&engine->model)) {
        room.slots = MAX(room.slots, MIN(LEAST_GROWING_SLOTS, engine->model.limit));
        room.births = events;
    }
    if (engine->model.walls.count > 0 && engine->model.records_absorbed)
        room.absorbed = events;
    if ((job->gas && !engine_gas_open(engine, error)) || !engine_grow(engine, room, error))
        g_clear_pointer(&engine, engine_free);
    return engine;
}

void engine_free(Engine *engine) {
    if (!engine)
        return;
    for (int i = 0; i < SOLVER_COUNT; i++)
        if (engine->solver_states[i])
            engine->backend->solvers[i]->free(engine->device, engine->solver_states[i]);
    engine_tree_release(engine);
    if (engine->ensemble)
        ensemble_close(engine);
    if (engine->gas)
        engine_gas_close(engine);
    Buffer buffers[BUFFER_COUNT];
    list_buffers(engine, engine->system.room, buffers);
    for (int i = 0; i < BUFFER_COUNT; i++)
        release(engine, buffers[i].memory);
    g_array_unref(engine->series);
    g_array_unref(engine->absorbed);
    g_free(engine);
}
