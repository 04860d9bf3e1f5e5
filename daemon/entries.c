// The table of entries: finding them, keeping them alive, and telling those who listen.
#include "daemon/entry.h"

Entry *entry_find(Service *service, uint64_t id) {
    return g_hash_table_lookup(service->entries, &id);
}

Entry *entry_hold(Entry *entry) {
    if (entry)
        entry->references++;
    return entry;
}

// An active job stays in memory with no reference.
void entry_release(Entry *entry) {
    if (!entry || --entry->references > 0 || !state_has_ended(entry->info->state))
        return;
    g_hash_table_remove(entry->service->entries, &entry->info->id);
    job_bodies_clear(&entry->bodies);
    frame_free(entry->stored);
    g_free(entry->trouble);
    g_free(entry);
}

Entry *entry_adopt(Service *service, Nbody__StoredJob *stored) {
    Entry *entry = entry_find(service, stored->info->id);
    if (entry) {
        frame_free(stored);
        return entry_hold(entry);
    }
    entry = g_new(Entry, 1);
    *entry = (Entry){.service = service,
                     .user = user_get(service, stored->info->uid),
                     .references = 1,
                     .stored = stored,
                     .info = stored->info,
                     .goal = stored->info->state};
    g_hash_table_insert(service->entries, &entry->info->id, entry);
    return entry;
}

// What is read here cannot be stale: a job is in memory from before any write of it is posted until after its commit.
typedef struct {
    Service *service;
    EntriesFound on_found;
    void *context;
    size_t count;
    uint64_t *ids;
    Entry **entries;
    Nbody__StoredJob **read;
} Search;

static void read_missing(Store *store, void *context) {
    Search *search = context;
    for (size_t i = 0; i < search->count; i++)
        if (!search->entries[i] && !search->read[i])
            search->read[i] = database_job(store, search->ids[i]);
}

static void finish_search(void *context, const char *failure) {
    Search *search = context;
    for (size_t i = 0; i < search->count; i++)
        if (search->read[i])
            search->entries[i] = entry_adopt(search->service, search->read[i]);
    search->on_found(search->context, search->entries, failure);
    for (size_t i = 0; i < search->count; i++)
        entry_release(search->entries[i]);
    g_free(search->ids);
    g_free(search->entries);
    g_free(search->read);
    g_free(search);
}

void entries_find(Service *service, const uint64_t *ids, size_t count, EntriesFound on_found, void *context) {
    Search *search = g_new(Search, 1);
    *search = (Search){service,
                       on_found,
                       context,
                       count,
                       g_memdup2(ids, count * sizeof *ids),
                       g_new(Entry *, count),
                       g_new0(Nbody__StoredJob *, count)};
    bool all_found = true;
    for (size_t i = 0; i < count; i++) {
        search->entries[i] = entry_hold(entry_find(service, ids[i]));
        all_found &= search->entries[i] != nullptr;
    }
    if (all_found)
        finish_search(search, nullptr);
    else
        store_post(service->store, STORE_TRY, read_missing, finish_search, search);
}

typedef struct {
    uint64_t id;
    BodiesRead on_read;
    void *context;
    JobBodies bodies;
} Reading;

static void read_bodies(Store *store, void *context) {
    Reading *reading = context;
    database_bodies(store, reading->id, &reading->bodies);
}

static void finish_reading(void *context, const char *failure) {
    Reading *reading = context;
    if (!failure && !reading->bodies.job)
        failure = "the job has been removed";
    reading->on_read(reading->context, &reading->bodies, failure);
    job_bodies_clear(&reading->bodies);
    g_free(reading);
}

void entry_read_bodies(Entry *entry, BodiesRead on_read, void *context) {
    Reading *reading = g_new(Reading, 1);
    *reading = (Reading){.id = entry->info->id, .on_read = on_read, .context = context};
    store_post(entry->service->store, STORE_TRY, read_bodies, finish_reading, reading);
}

void entry_listen(Entry *entry, Listener *listener, void (*on_change)(void *context), void *context) {
    *listener = (Listener){.link = {.data = context}, .on_change = on_change};
    g_queue_push_tail_link(&entry_hold(entry)->listeners, &listener->link);
}

void entry_unlisten(Entry *entry, Listener *listener) {
    g_queue_unlink(&entry->listeners, &listener->link);
    entry_release(entry);
}

void entry_changed(Entry *entry) {
    service_wake(entry->service);
    if (entry->changed || entry->listeners.length == 0)
        return;
    entry->changed = true;
    g_queue_push_tail(&entry->service->changed, entry_hold(entry));
}

void entries_all_changed(Service *service) {
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, service->entries);
    for (void *entry; g_hash_table_iter_next(&iterator, nullptr, &entry);)
        entry_changed(entry);
}

void entries_notify(Service *service) {
    for (Entry *entry; (entry = g_queue_pop_head(&service->changed));) {
        entry->changed = false;
        // A callback may take any listener off the list, so the list is turned round instead of being walked.
        for (size_t left = entry->listeners.length; left > 0 && entry->listeners.length > 0; left--) {
            GList *link = g_queue_pop_head_link(&entry->listeners);
            g_queue_push_tail_link(&entry->listeners, link);
            ((Listener *)link)->on_change(link->data);
        }
        entry_release(entry);
    }
}
