// A fleet's memory on the device: its berths and their room, its boxes, and its table of sums.
#include "kernels/model.h"
#include "kernels/replicas/ensemble.h"

constexpr uint64_t FLEET_BYTES_MOST = UINT64_C(8) << 30;
constexpr uint64_t INBOX_BYTES_MOST = UINT64_C(256) << 20;
constexpr uint64_t OUTBOX_BYTES_MOST = UINT64_C(48) << 20;

constexpr int BERTH_SLOTS_LEAST = 1024;
constexpr int BERTH_SLOTS_MOST = 32768;
constexpr int BERTH_EVENTS_MOST = 4 * BERTH_SLOTS_MOST;

uint32_t fleet_capacity(const Engine *engine) {
    return engine->ensemble->fleet.is_closed ? 0 : MIN(engine_team_most(engine), BERTH_SLOTS_MOST);
}

void fleet_release(Engine *engine) {
    FleetHost *host = &engine->ensemble->fleet;
    if (!host->block)
        return;
    engine->backend->release(engine->device, g_steal_pointer(&host->block));
    engine->memory_limit += host->bytes;
    g_clear_pointer(&host->landed, g_rc_box_release);
    g_clear_pointer(&host->heads, g_free);
}

static size_t table_bytes(const Model *model, uint32_t places) {
    return places * (sizeof(uint64_t) + merge_columns(model) * sizeof(ExactSum));
}

static size_t berth_bytes(const Engine *engine, Room room) {
    System unplaced;
    return system_lay_out(engine, &unplaced, room, BERTH_ROWS, nullptr);
}

// Gives the bytes that the fleet takes, of which the berths' own buffers come first. The block may be null.
static size_t lay_out(Engine *engine, char *block) {
    FleetHost *host = &engine->ensemble->fleet;
    Fleet *fleet = &host->fleet;
    void *berth_buffers;
    const Buffer buffers[] = {
        {&berth_buffers, fleet->berth_count * berth_bytes(engine, host->room)},
        {(void **)&fleet->berths, fleet->berth_count * sizeof(Berth)},
        {(void **)&fleet->aboard, fleet->berth_count * sizeof(ReplicaHead)},
        {(void **)&fleet->counters, sizeof(FleetCounters)},
        {(void **)&fleet->tickets, MIN(TICKETS_MOST, engine->ensemble->count) * sizeof(Ticket)},
        {(void **)&fleet->inbox, fleet->inbox_units * sizeof(ParcelUnit)},
        {(void **)&fleet->outbox, fleet->outbox_units * sizeof(ParcelUnit)},
        {(void **)&fleet->table.keys, table_bytes(&engine->model, MERGE_TABLE_PLACES_MOST)},
        {(void **)&fleet->first_slots, host->room.slots * sizeof(Slot)},
        {(void **)&fleet->shapes, engine->job->n_particles * sizeof(Order)},
    };
    return buffers_lay_out(buffers, G_N_ELEMENTS(buffers), block);
}

static bool upload_berths(Engine *engine, GError **error) {
    FleetHost *host = &engine->ensemble->fleet;
    uint32_t count = host->fleet.berth_count, at_once = MIN(count, UPLOAD_BYTES / sizeof(Berth));
    g_autofree Berth *piece = g_new0(Berth, at_once);
    char *buffers = host->block;
    for (uint32_t first = 0; first < count; first += at_once) {
        uint32_t size = MIN(count - first, at_once);
        for (uint32_t i = 0; i < size; i++)
            buffers += system_lay_out(engine, &piece[i].system, host->room, BERTH_ROWS, buffers);
        if (!engine->backend->upload(engine->device, host->fleet.berths + first, piece, size * sizeof(Berth), error))
            return false;
    }
    return true;
}

static bool upload_start(Engine *engine, GError **error) {
    Fleet *fleet = &engine->ensemble->fleet.fleet;
    const Nbody__Job *job = engine->job;
    const Particle *rows = engine->ensemble->file_rows;
    fleet->first_count = fleet->shape_count = 0;
    if (job_initial_count(job) > engine->ensemble->fleet.room.slots)
        return true; // no replica starts here
    g_autofree Particle *slots = g_new0(Particle, job_initial_count(job));
    g_autofree Order *shapes = g_new(Order, job->n_particles);
    for (size_t i = 0; i < job->n_particles; i++) {
        Order order = model_populate_order(&engine->model, job, job->particles[i], fleet->first_count);
        if (!job->particles[i]->file)
            shapes[fleet->shape_count++] = order;
        for (uint32_t id = order.first; job->particles[i]->file && id < order.first + order.count; id++)
            slots[id] = particle_from_row(rows++, id, 0);
        fleet->first_count += order.count;
    }
    return engine->backend->upload(engine->device, (void *)fleet->first_slots, slots, fleet->first_count * sizeof(Slot),
                                   error) &&
           engine->backend->upload(engine->device, (void *)fleet->shapes, shapes, fleet->shape_count * sizeof(Order),
                                   error);
}

static bool clear_table(Engine *engine, GError **error) {
    MergeTable table = engine->ensemble->fleet.fleet.table;
    size_t bytes = table_bytes(&engine->model, table.places);
    g_autofree void *zeros = g_malloc0(bytes);
    return engine->backend->upload(engine->device, table.keys, zeros, bytes, error);
}

// Half of the job's memory that its own system leaves.
static uint64_t fleet_budget(Engine *engine) {
    const FleetHost *host = &engine->ensemble->fleet;
    uint64_t limit = engine->memory_limit + (host->block ? host->bytes : 0);
    return MIN((limit - MIN(engine_bytes(engine), limit)) / 2, FLEET_BYTES_MOST);
}

// With as many berths as the device and the budget allow. If that is none, the fleet is closed.
static bool open_fleet(Engine *engine, GError **error) {
    FleetHost *host = &engine->ensemble->fleet;
    Fleet *fleet = &host->fleet;
    uint64_t budget = fleet_budget(engine);
    size_t largest = parcel_units(&engine->model, host->room.slots, host->room.absorbed);
    uint32_t useful = engine->backend->fleet_berths(engine->device, &engine->model, job_initial_count(engine->job));
    fleet->berth_count = MIN(useful, engine->ensemble->count);
    for (; fleet->berth_count > 0; fleet->berth_count = fleet->berth_count * 3 / 4) {
        size_t box =
            MIN(largest * MIN(64 * fleet->berth_count, engine->ensemble->count), budget / 8 / sizeof(ParcelUnit));
        fleet->inbox_units = (uint32_t)MAX(MIN(box, INBOX_BYTES_MOST / sizeof(ParcelUnit)), largest);
        fleet->outbox_units = (uint32_t)MAX(MIN(box, OUTBOX_BYTES_MOST / sizeof(ParcelUnit)), largest);
        host->bytes = lay_out(engine, nullptr);
        if (host->bytes <= budget && (host->block = engine->backend->allocate(engine->device, host->bytes, nullptr)))
            break;
    }
    host->is_closed = !host->block;
    if (host->is_closed)
        return true;
    engine->memory_limit -= host->bytes;
    host->landed = parcel_box_new(fleet->outbox_units * sizeof(ParcelUnit));
    host->heads = g_new(ReplicaHead, fleet->berth_count);
    lay_out(engine, host->block);
    return upload_berths(engine, error) && clear_table(engine, error) && upload_start(engine, error);
}

// It then has this many places.
bool fleet_empty_table(Engine *engine, uint32_t places, GError **error) {
    const Model *model = &engine->model;
    MergeTable *table = &engine->ensemble->fleet.fleet.table;
    g_autofree uint64_t *keys = g_malloc(table_bytes(model, table->places));
    if (!engine->backend->download(engine->device, keys, table->keys, table_bytes(model, table->places), error))
        return false;
    for (uint32_t place = 0; place < table->places; place++)
        if (keys[place] > 0)
            merged_add(&engine->ensemble->merged, model, keys[place] - 1,
                       merge_table_sums(model, (MergeTable){table->places, keys}, place));
    table->places = places;
    return clear_table(engine, error);
}

static uint32_t room_for(uint32_t has, uint32_t wanted, uint32_t most) {
    return wanted <= has ? has : MIN(MAX(4 * has, 2 * wanted), most);
}

static Room room_with_slots(const Model *model, Room room, uint32_t slots) {
    return (Room){slots, model_creates(model) ? MAX(room.births, slots / 4) : 0, room.absorbed};
}

// Whether berths can have this room. If so, they will from the next launch on. All replicas have to leave for that, so
// slots that grow take all that the budget allows.
bool fleet_ask_room(Engine *engine, Room wanted) {
    FleetHost *host = &engine->ensemble->fleet;
    Room *room = &host->wanted;
    if (wanted.slots > BERTH_SLOTS_MOST || wanted.births > BERTH_EVENTS_MOST || wanted.absorbed > BERTH_EVENTS_MOST)
        return false;
    room->births = room_for(room->births, wanted.births, BERTH_EVENTS_MOST);
    room->absorbed = room_for(room->absorbed, wanted.absorbed, BERTH_EVENTS_MOST);
    if (wanted.slots <= room->slots)
        return true;
    uint32_t most = MAX(fleet_capacity(engine), wanted.slots), berths = host->fleet.berth_count;
    most = MIN(most + most / 4, BERTH_SLOTS_MOST);
    uint64_t rest = host->bytes - berths * berth_bytes(engine, host->room);
    Room larger = room_with_slots(&engine->model, *room, room_for(room->slots, wanted.slots, most));
    do {
        *room = larger;
        larger = room_with_slots(&engine->model, *room, MIN(2 * room->slots, most));
    } while (room->slots < most && rest + berths * berth_bytes(engine, larger) <= fleet_budget(engine));
    return true;
}

bool fleet_make_room(Engine *engine, GError **error) {
    FleetHost *host = &engine->ensemble->fleet;
    const Model *model = &engine->model;
    if (host->wanted.slots == 0) {
        uint32_t start = (uint32_t)CLAMP(job_initial_count(engine->job), 1, BERTH_SLOTS_MOST);
        host->wanted = (Room){model_creates(model) ? MAX(start, BERTH_SLOTS_LEAST) : start,
                              model_creates(model) ? BERTH_SLOTS_LEAST : 0,
                              model->records_absorbed && model->walls.count > 0 ? BERTH_SLOTS_LEAST : 0};
    }
    if (host->block && memcmp(&host->room, &host->wanted, sizeof(Room)) == 0)
        return true;
    if (!fleet_settle(engine, error))
        return false;
    fleet_release(engine);
    host->room = host->wanted;
    return open_fleet(engine, error);
}
