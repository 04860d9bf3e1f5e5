// The host's side of a fleet: the tickets that it is given, and its launches.
#include "kernels/replicas/ensemble.h"

constexpr double LAUNCH_SECONDS = 0.04;

static uint32_t replicas_with_turns(const Ensemble *ensemble) {
    const FleetHost *host = &ensemble->fleet;
    return ensemble->count - ensemble->replicas->len + ensemble->for_fleet.length + host->aboard +
           (host->tickets->len - host->taken);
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

// What the host has to do for each replica, it does while the device works.
static bool launch(Engine *engine, GError **error) {
    Ensemble *ensemble = engine->ensemble;
    FleetHost *host = &ensemble->fleet;
    Fleet *fleet = &host->fleet;
    const Backend *backend = engine->backend;
    Device *device = engine->device;
    FleetCounters counters = {.tickets_taken = host->taken};
    fleet->ticket_count = host->tickets->len;
    fleet->busy = MIN(host->aboard + host->tickets->len - host->taken, fleet->berth_count);
    if (!backend->upload(device, fleet->counters, &counters, sizeof counters, error) ||
        !backend->run_fleet(device, &engine->model, fleet, error))
        return false;
    while (ensemble->replicas->len < host->ticketed)
        ensemble_start_replica(engine);
    fleet_take_landed(engine);
    if (!fleet->evicts)
        ensemble_release_absorbed(engine);

    if (!backend->download(device, &counters, fleet->counters, sizeof counters, error) ||
        !backend->download(device, host->heads, fleet->aboard, counters.aboard * sizeof(ReplicaHead), error) ||
        !backend->download(device, host->landed, fleet->outbox, counters.outbox_filled * sizeof(ParcelUnit), error))
        return false;
    host->taken = MIN(counters.tickets_taken, host->tickets->len);
    host->aboard = counters.aboard;
    host->landed_units = counters.outbox_filled;
    for (uint32_t i = 0; i < host->aboard; i++)
        ensemble_replica(ensemble, host->heads[i].replica)->head = host->heads[i];
    if (!fleet_is_busy(host))
        fleet_take_landed(engine);
    return !counters.table_is_full || fleet_empty_table(engine, MERGE_TABLE_PLACES_MOST, error);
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
    fleet_take_landed(engine);
    recall_tickets(engine);
    host->fleet.evicts = true;
    while (host->aboard > 0)
        if (!launch(engine, error))
            return false;
    bool has_sums = host->has_sums;
    host->has_sums = false;
    return !has_sums || fleet_empty_table(engine, host->fleet.table.places, error);
}

// Replicas under way go before new ones. One that is to run alone ends the list, so that it does so soon.
static bool issue_tickets(Engine *engine, GError **error) {
    Ensemble *ensemble = engine->ensemble;
    FleetHost *host = &ensemble->fleet;
    recall_tickets(engine);
    uint32_t most = fleet_most(engine), first_count = (uint32_t)job_initial_count(engine->job), filled = 0;
    while (host->tickets->len < TICKETS_MOST && ensemble->for_fleet.length > 0) {
        uint32_t index = GPOINTER_TO_UINT(g_queue_peek_head(&ensemble->for_fleet));
        const Replica *replica = ensemble_replica(ensemble, index);
        uint32_t count = replica->parcel ? replica->head.ledger.count : first_count;
        size_t units = replica->parcel ? parcel_units(&engine->model, count, 0) : 0;
        if (count > most) {
            g_queue_push_tail(&ensemble->for_solo, g_queue_pop_head(&ensemble->for_fleet));
            break;
        }
        fleet_ask_room(engine, (Room){count, 0, 0});
        if (count > host->room.slots || filled + units > host->fleet.inbox_units)
            break;
        g_queue_pop_head(&ensemble->for_fleet);
        Ticket ticket = {index, replica->parcel ? filled : NO_PARCEL};
        g_array_append_val(host->tickets, ticket);
        filled += (uint32_t)units;
    }
    bool starts = ensemble->for_fleet.length == 0 && ensemble->for_solo.length == 0 && first_count <= most;
    for (host->ticketed = ensemble->replicas->len;
         starts && host->tickets->len < TICKETS_MOST && host->ticketed < ensemble->count; host->ticketed++)
        g_array_append_vals(host->tickets, &(Ticket){host->ticketed, NO_PARCEL}, 1);
    return engine->backend->upload(engine->device, (void *)host->fleet.tickets, host->tickets->data,
                                   host->tickets->len * sizeof(Ticket), error) &&
           fleet_upload_inbox(engine, error);
}

bool fleet_run(Engine *engine, double seconds, uint64_t max_steps, GError **error) {
    Ensemble *ensemble = engine->ensemble;
    FleetHost *host = &ensemble->fleet;
    if (!host->is_closed && !fleet_make_room(engine, error))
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
    fleet->nanoseconds = (uint64_t)(1e9 * CLAMP(seconds, LAUNCH_SECONDS / 8, LAUNCH_SECONDS));
    fleet->max_steps = max_steps;
    host->has_sums = true;
    return launch(engine, error);
}
