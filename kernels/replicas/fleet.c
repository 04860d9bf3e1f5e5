// The host's side of a fleet: its memory, the tickets that it is given, and the parcels that come back.
#include "kernels/model.h"
#include "kernels/replicas/ensemble.h"

#define LAUNCH_SECONDS 0.08
#define FLEET_BYTES_MOST (UINT64_C(8) << 30)
#define BOX_BYTES_MOST (UINT64_C(256) << 20)

enum { BERTH_SLOTS_LEAST = 512, BERTH_SLOTS_MOST = 32768, BERTH_EVENTS_MOST = 4 * BERTH_SLOTS_MOST };
enum { TICKETS_MOST = 1 << 17 };

static uint32_t replicas_with_turns(const Ensemble *ensemble) {
    const FleetHost *host = &ensemble->fleet;
    return ensemble->count - ensemble->replicas->len + ensemble->for_fleet.length + host->aboard +
           (host->tickets->len - host->taken);
}

uint32_t fleet_capacity(const Engine *engine) {
    return engine->ensemble->fleet.is_closed ? 0 : MIN(engine_team_most(engine), BERTH_SLOTS_MOST);
}

// A replica that is left with few others is better off with the whole device, from the size at which the team of
// one berth is that many times slower.
uint32_t fleet_most(const Engine *engine) {
    uint32_t most = fleet_capacity(engine), others = MAX(replicas_with_turns(engine->ensemble), 1);
    if (2 * others >= engine->device->processors)
        return most;
    return MIN(most, engine->model.law == LAW_NONE ? 1024 * others
                                                   : (uint32_t)(300 * sqrt(others)) / engine->model.bodies_each);
}

bool fleet_is_busy(const FleetHost *host) {
    return host->aboard > 0 || host->taken < host->tickets->len;
}

void fleet_release(Engine *engine) {
    FleetHost *host = &engine->ensemble->fleet;
    if (!host->block)
        return;
    engine->backend->release(engine->device, g_steal_pointer(&host->block));
    engine->memory_limit += host->bytes;
}

static size_t table_bytes(const Model *model) {
    return MERGE_TABLE_STEPS * (sizeof(uint64_t) + merge_columns(model) * sizeof(ExactSum));
}

// Gives the bytes that the fleet takes. With a block, it points the fleet and the host's copy of its berths there.
static size_t lay_out(Engine *engine, char *block, Berth *berths) {
    FleetHost *host = &engine->ensemble->fleet;
    Fleet *fleet = &host->fleet;
    const Buffer buffers[] = {
        {(void **)&fleet->berths, fleet->berth_count * sizeof(Berth)},
        {(void **)&fleet->counters, sizeof(FleetCounters)},
        {(void **)&fleet->tickets, MIN(TICKETS_MOST, engine->ensemble->count) * sizeof(Ticket)},
        {(void **)&fleet->inbox, fleet->box_units * sizeof(ParcelUnit)},
        {(void **)&fleet->outbox, fleet->box_units * sizeof(ParcelUnit)},
        {(void **)&fleet->table.keys, table_bytes(&engine->model)},
        {(void **)&fleet->first_slots, host->room.slots * sizeof(Slot)},
        {(void **)&fleet->shapes, engine->job->n_particles * sizeof(Order)},
    };
    size_t bytes = buffers_lay_out(buffers, G_N_ELEMENTS(buffers), block);
    fleet->table.sums = block ? (ExactSum *)(fleet->table.keys + MERGE_TABLE_STEPS) : NULL;
    System unplaced;
    for (uint32_t i = 0; i < fleet->berth_count; i++)
        bytes += system_lay_out(engine, block ? &berths[i].system : &unplaced, host->room, BERTH_ROWS,
                                block ? block + bytes : NULL);
    return bytes;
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
    g_autofree void *zeros = g_malloc0(table_bytes(&engine->model));
    return engine->backend->upload(engine->device, engine->ensemble->fleet.fleet.table.keys, zeros,
                                   table_bytes(&engine->model), error);
}

// With as many berths as the device and half of the job's memory allow. If that is none, the fleet is closed.
static bool open_fleet(Engine *engine, GError **error) {
    FleetHost *host = &engine->ensemble->fleet;
    Fleet *fleet = &host->fleet;
    uint64_t budget =
        MIN((engine->memory_limit - MIN(engine_bytes(engine), engine->memory_limit)) / 2, FLEET_BYTES_MOST);
    size_t largest = parcel_units(&engine->model, host->room.slots, host->room.absorbed);
    for (fleet->berth_count = MIN(engine->device->berths, engine->ensemble->count); fleet->berth_count > 0;
         fleet->berth_count = fleet->berth_count * 3 / 4) {
        size_t wanted = largest * MIN(64 * fleet->berth_count, engine->ensemble->count);
        fleet->box_units = (uint32_t)MAX(MIN(wanted, MIN(budget / 8, BOX_BYTES_MOST) / sizeof(ParcelUnit)), largest);
        host->bytes = lay_out(engine, NULL, NULL);
        if (host->bytes <= budget && (host->block = engine->backend->allocate(engine->device, host->bytes, NULL)))
            break;
    }
    host->is_closed = !host->block;
    if (host->is_closed)
        return true;
    engine->memory_limit -= host->bytes;
    g_autofree Berth *berths = g_new0(Berth, fleet->berth_count);
    lay_out(engine, host->block, berths);
    return engine->backend->upload(engine->device, fleet->berths, berths, fleet->berth_count * sizeof(Berth), error) &&
           clear_table(engine, error) && upload_start(engine, error);
}

static bool empty_table(Engine *engine, GError **error) {
    const Model *model = &engine->model;
    g_autofree uint64_t *keys = g_malloc(table_bytes(model));
    if (!engine->backend->download(engine->device, keys, engine->ensemble->fleet.fleet.table.keys, table_bytes(model),
                                   error))
        return false;
    const ExactSum *sums = (const ExactSum *)(keys + MERGE_TABLE_STEPS);
    for (size_t place = 0; place < MERGE_TABLE_STEPS; place++)
        if (keys[place] > 0)
            merged_add(&engine->ensemble->merged, model, keys[place] - 1, sums + place * merge_columns(model));
    return clear_table(engine, error);
}

static uint32_t room_for(uint32_t has, uint32_t wanted, uint32_t most) {
    return wanted <= has ? has : MIN(MAX(4 * has, 2 * wanted), most);
}

// Whether berths can have this room. If so, they will from the next launch on.
static bool ask_room(Engine *engine, Room wanted) {
    Room *room = &engine->ensemble->fleet.wanted;
    if (wanted.slots > BERTH_SLOTS_MOST || wanted.births > BERTH_EVENTS_MOST || wanted.absorbed > BERTH_EVENTS_MOST)
        return false;
    uint32_t most = MAX(fleet_capacity(engine), wanted.slots);
    room->slots = room_for(room->slots, wanted.slots, MIN(most + most / 4, BERTH_SLOTS_MOST));
    room->births = room_for(room->births, wanted.births, BERTH_EVENTS_MOST);
    room->absorbed = room_for(room->absorbed, wanted.absorbed, BERTH_EVENTS_MOST);
    return true;
}

// Gives the parcel's size.
static size_t take_parcel(Engine *engine, ParcelUnit *units) {
    Ensemble *ensemble = engine->ensemble;
    ReplicaHead *head = (ReplicaHead *)units, came = *head;
    Parcel parcel = parcel_at(&engine->model, units, came.ledger.count);
    Replica *replica = ensemble_replica(ensemble, came.replica);
    absorbed_sort(parcel.absorbed, came.ledger.absorbed_rows);
    replica_keep_absorbed(replica, parcel.absorbed, came.ledger.absorbed_rows);
    head->ledger.absorbed_rows = head->halt = 0;
    head->wanted = (Room){0};
    g_clear_pointer(&replica->parcel, g_free);
    replica->head = came.is_unpopulated ? replica_head_at_start(came.replica) : *head;
    if (!came.is_unpopulated)
        replica->parcel = g_memdup2(units, parcel_units(&engine->model, came.ledger.count, 0) * sizeof(ParcelUnit));

    came.wanted.absorbed -= MIN(came.wanted.absorbed, came.ledger.absorbed_rows);

    // Run alone, a replica that has failed fails again, and says why.
    bool has_failed = came.is_unpopulated || came.halt == HALT_FAULT || came.halt == HALT_LIMIT;
    if (has_failed || (came.halt == HALT_ROOM && !ask_room(engine, came.wanted)))
        g_queue_push_tail(&ensemble->for_solo, GUINT_TO_POINTER(came.replica));
    else
        ensemble_queue(engine, came.replica);
    return parcel_units(&engine->model, came.ledger.count, came.ledger.absorbed_rows);
}

static bool launch(Engine *engine, GError **error) {
    FleetHost *host = &engine->ensemble->fleet;
    Fleet *fleet = &host->fleet;
    const Backend *backend = engine->backend;
    Device *device = engine->device;
    FleetCounters counters = {.tickets_taken = host->taken};
    fleet->ticket_count = host->tickets->len;
    fleet->busy = MIN(host->aboard + host->tickets->len - host->taken, fleet->berth_count);
    g_autofree Berth *berths = g_new(Berth, fleet->berth_count);
    if (!backend->upload(device, fleet->counters, &counters, sizeof counters, error) ||
        !backend->run_fleet(device, &engine->model, fleet, error) ||
        !backend->download(device, &counters, fleet->counters, sizeof counters, error) ||
        !backend->download(device, berths, fleet->berths, fleet->berth_count * sizeof(Berth), error))
        return false;
    host->taken = MIN(counters.tickets_taken, host->tickets->len);
    host->aboard = 0;
    for (uint32_t i = 0; i < fleet->berth_count; i++) {
        host->aboard += berths[i].is_occupied;
        if (berths[i].is_occupied)
            ensemble_replica(engine->ensemble, berths[i].system.replica)->head = replica_head_of(&berths[i].system);
    }
    g_autofree ParcelUnit *outbox = g_new(ParcelUnit, counters.outbox_filled);
    if (!backend->download(device, outbox, fleet->outbox, counters.outbox_filled * sizeof(ParcelUnit), error))
        return false;
    for (size_t place = 0; place < counters.outbox_filled;)
        place += take_parcel(engine, outbox + place);
    return !counters.table_is_full || empty_table(engine, error);
}

static void recall_tickets(Engine *engine) {
    FleetHost *host = &engine->ensemble->fleet;
    for (uint32_t i = host->tickets->len; i-- > host->taken;)
        g_queue_push_head(&engine->ensemble->for_fleet,
                          GUINT_TO_POINTER(g_array_index(host->tickets, Ticket, i).replica));
    g_array_set_size(host->tickets, 0);
    host->taken = 0;
}

bool fleet_settle(Engine *engine, GError **error) {
    FleetHost *host = &engine->ensemble->fleet;
    if (!host->block)
        return true;
    recall_tickets(engine);
    host->fleet.evicts = true;
    while (host->aboard > 0)
        if (!launch(engine, error))
            return false;
    bool has_sums = host->has_sums;
    host->has_sums = false;
    return !has_sums || empty_table(engine, error);
}

// Replicas under way go before new ones. One that is to run alone ends the list, so that it does so soon.
static bool issue_tickets(Engine *engine, GError **error) {
    Ensemble *ensemble = engine->ensemble;
    FleetHost *host = &ensemble->fleet;
    recall_tickets(engine);
    g_autoptr(GArray) inbox = g_array_new(false, false, sizeof(ParcelUnit));
    while (host->tickets->len < TICKETS_MOST) {
        if (ensemble->for_fleet.length == 0 && ensemble->replicas->len < ensemble->count)
            g_queue_push_tail(&ensemble->for_fleet, GUINT_TO_POINTER(ensemble_start_replica(engine)));
        if (ensemble->for_fleet.length == 0)
            break;
        uint32_t index = GPOINTER_TO_UINT(g_queue_peek_head(&ensemble->for_fleet));
        const Replica *replica = ensemble_replica(ensemble, index);
        uint32_t count = replica->parcel ? replica->head.ledger.count : (uint32_t)job_initial_count(engine->job);
        size_t units = replica->parcel ? parcel_units(&engine->model, count, 0) : 0;
        if (count > fleet_most(engine)) {
            g_queue_push_tail(&ensemble->for_solo, g_queue_pop_head(&ensemble->for_fleet));
            break;
        }
        ask_room(engine, (Room){count, 0, 0});
        if (count > host->room.slots || inbox->len + units > host->fleet.box_units)
            break;
        g_queue_pop_head(&ensemble->for_fleet);
        Ticket ticket = {index, replica->parcel ? inbox->len : NO_PARCEL};
        g_array_append_val(host->tickets, ticket);
        g_array_append_vals(inbox, replica->parcel, (guint)units);
    }
    return engine->backend->upload(engine->device, (void *)host->fleet.tickets, host->tickets->data,
                                   host->tickets->len * sizeof(Ticket), error) &&
           engine->backend->upload(engine->device, host->fleet.inbox, inbox->data, inbox->len * sizeof(ParcelUnit),
                                   error);
}

static bool make_room(Engine *engine, GError **error) {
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

bool fleet_run(Engine *engine, double seconds, uint64_t max_steps, GError **error) {
    Ensemble *ensemble = engine->ensemble;
    FleetHost *host = &ensemble->fleet;
    if (!host->is_closed && !make_room(engine, error))
        return false;
    while (host->is_closed && ensemble->for_fleet.length > 0)
        g_queue_push_tail(&ensemble->for_solo, g_queue_pop_head(&ensemble->for_fleet));
    if (host->is_closed)
        return true;
    bool has_more = ensemble->for_fleet.length > 0 || ensemble->replicas->len < ensemble->count;
    if (has_more && host->tickets->len - host->taken < host->fleet.berth_count && !issue_tickets(engine, error))
        return false;
    Fleet *fleet = &host->fleet;
    fleet->horizon = ensemble->horizon;
    fleet->most = fleet_most(engine);
    fleet->evicts = false;
    fleet->stops_at_limit = engine->job->population->at_limit == NBODY__POPULATION__AT_LIMIT__STOP;
    fleet->nanoseconds = (uint64_t)(1e9 * CLAMP(seconds, LAUNCH_SECONDS / 16, LAUNCH_SECONDS));
    fleet->max_steps = max_steps;
    host->has_sums = true;
    return launch(engine, error);
}
