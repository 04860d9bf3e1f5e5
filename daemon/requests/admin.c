// What an admin orders: a drain, and the retention rule.
#include "daemon/log.h"
#include "daemon/requests/requests.h"
#include "daemon/supervisor.h"

#include <inttypes.h>
#include <math.h>

constexpr int RETENTION_BATCH = 1000;
constexpr int LONGEST_RETENTION_INTERVAL = 3600;

static void write_draining(Store *store, void *draining) {
    database_set(store, "draining", GPOINTER_TO_INT(draining));
}

void request_drain(Connection *connection) {
    Service *service = connection->service;
    if (!connection->is_admin) {
        connection_send_error(connection, NBODY_ERROR_DENIED, "only an admin may drain the daemon");
        connection_finish_request(connection);
        return;
    }
    service->draining = connection->request->drain;
    log_line(LOG_NOTICE, "%s %s", connection->user->name, service->draining ? "drains the daemon" : "ends the drain");
    store_post(service->store, STORE_INSIST, write_draining, nullptr, GINT_TO_POINTER(service->draining));
    g_queue_push_tail(&service->drainers, connection);
    entries_all_changed(service);
    service_wake(service);
}

static void on_drain_stored(void *connection, const char *) {
    connection_send(connection, REPLY(OUTCOME, outcome, &(Nbody__Outcome)NBODY__OUTCOME__INIT));
    connection_finish_request(connection);
}

void drain_answer(Service *service) {
    for (size_t i = 0; service->draining && i < service->workers->len; i++)
        if (((const Worker *)service->workers->pdata[i])->phase != WORKER_ABSENT)
            return;
    // An operation with no work comes back once all that was posted before it is on the disk.
    for (Connection *connection; (connection = g_queue_pop_head(&service->drainers));)
        store_post(service->store, STORE_INSIST, nullptr, on_drain_stored, connection);
}

typedef struct {
    Service *service;
    double before;
    GArray *ids;
} Expiry;

static void find_expired(Store *store, void *context) {
    Expiry *expiry = context;
    g_array_set_size(expiry->ids, 0);
    database_ended_before(store, expiry->before, RETENTION_BATCH, expiry->ids);
}

static void remove_expired(void *context, Entry **entries, const char *) {
    Expiry *expiry = context;
    Service *service = expiry->service;
    for (size_t i = 0; i < expiry->ids->len; i++) {
        Entry *entry = entries[i];
        // One that has been resumed since, or that is being fetched, is left alone.
        if (!entry || entry->removed || !entry_is_settled(entry) || !state_has_ended(entry->info->state) ||
            entry->info->ended >= expiry->before || entry->listeners.length > 0)
            continue;
        log_line(LOG_INFO, "job %" PRIu64 " of %s: removed by the retention rule", entry->info->id, entry->user->name);
        entry_remove(entry);
    }
    double interval = MIN(service->config.retention / 2, LONGEST_RETENTION_INTERVAL);
    service->retention_due_at = seconds_monotonic() + (expiry->ids->len < RETENTION_BATCH ? interval : 0);
    g_array_unref(expiry->ids);
    g_free(expiry);
}

static void on_expired_found(void *context, const char *) {
    Expiry *expiry = context;
    entries_find(expiry->service, (const uint64_t *)expiry->ids->data, expiry->ids->len, remove_expired, expiry);
}

void retention_apply(Service *service) {
    service->retention_due_at = INFINITY;
    Expiry *expiry = g_new(Expiry, 1);
    *expiry = (Expiry){service, seconds_since_1970() - service->config.retention,
                       g_array_new(false, false, sizeof(uint64_t))};
    store_post(service->store, STORE_TRY, find_expired, on_expired_found, expiry);
}
