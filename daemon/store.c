#include "daemon/store.h"

#include "daemon/files.h"
#include "daemon/log.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/eventfd.h>
#include <unistd.h>

#define DATABASE_PATH "queue.db"
#define RESERVE_PATH "reserve"
constexpr int LOG_BYTES = 4 << 20; // at which SQLite starts its log again
constexpr int RESERVE_STEP_BYTES = 1 << 20;
constexpr int RETRY_MICROSECONDS = 250000;

typedef struct {
    StorePolicy policy;
    StoreWork work;
    StoreDone done;
    void *context;
    char *failure;
} Operation;

struct Store {
    GThread *thread;
    GAsyncQueue *posted;
    GAsyncQueue *finished;
    // Before version 1.45, libuv's own uv_async_t spins for 30 us if the loop wakes on its sender's processor.
    int wake;
    uv_poll_t woken;
    Operation last; // posted to end the thread

    // The rest belongs to the thread.
    sqlite3 *database;
    GHashTable *statements; // address of the SQL -> sqlite3_stmt
    GQueue refused;         // STORE_INSIST operations that wait for the disk, oldest first
    char *failure;          // of the transaction under way
    bool out_of_room;
    int reserve;
    uint64_t reserve_bytes;
};

void store_fail(Store *store, const char *message) {
    if (!store->failure)
        store->failure = g_strdup_printf("the daemon's database failed: %s", message);
}

bool store_has_failed(const Store *store) {
    return store->failure != nullptr;
}

static void note_error(Store *store) {
    int code = sqlite3_errcode(store->database);
    store->out_of_room |= code == SQLITE_FULL || code == SQLITE_IOERR;
    store_fail(store, sqlite3_errmsg(store->database));
}

sqlite3_stmt *store_query(Store *store, const char *sql, const char *types, ...) {
    if (store->failure)
        return nullptr;
    sqlite3_stmt *query = g_hash_table_lookup(store->statements, sql);
    if (!query && sqlite3_prepare_v2(store->database, sql, -1, &query, nullptr) != SQLITE_OK) {
        note_error(store);
        return nullptr;
    }
    g_hash_table_insert(store->statements, (void *)sql, query);
    sqlite3_reset(query);
    va_list arguments;
    va_start(arguments, types);
    for (int i = 0; types[i]; i++) {
        if (types[i] == 'u') {
            sqlite3_bind_int64(query, i + 1, (int64_t)va_arg(arguments, uint64_t));
        } else if (types[i] == 'd') {
            sqlite3_bind_double(query, i + 1, va_arg(arguments, double));
        } else {
            GBytes *bytes = va_arg(arguments, GBytes *);
            ProtobufCBinaryData blob = bytes ? bytes_as_field(bytes) : (ProtobufCBinaryData){};
            sqlite3_bind_blob64(query, i + 1, blob.data, blob.len, SQLITE_STATIC);
        }
    }
    va_end(arguments);
    return query;
}

bool store_next_row(Store *store, sqlite3_stmt *query) {
    int result = query && !store->failure ? sqlite3_step(query) : SQLITE_DONE;
    if (result != SQLITE_ROW && result != SQLITE_DONE)
        note_error(store);
    return result == SQLITE_ROW;
}

GBytes *store_column_bytes(sqlite3_stmt *query, int column) {
    const void *blob = sqlite3_column_blob(query, column);
    return g_bytes_new(blob, sqlite3_column_bytes(query, column));
}

void store_refill_reserve(Store *store, void *) {
    for (uint64_t size = file_size(RESERVE_PATH); size < store->reserve_bytes; size += RESERVE_STEP_BYTES)
        if (posix_fallocate(store->reserve, size, RESERVE_STEP_BYTES) != 0)
            break;
}

static bool spend_reserve(Store *store) {
    uint64_t size = file_size(RESERVE_PATH);
    return size > 0 && ftruncate(store->reserve, size - MIN(size, RESERVE_STEP_BYTES)) == 0;
}

// Runs `count` operations as one transaction, and leaves store->failure set if it was rolled back.
static bool transact(Store *store, const GList *first, size_t count) {
    do {
        g_clear_pointer(&store->failure, g_free);
        store->out_of_room = false;
        store_execute(store, "BEGIN", "");
        const GList *link = first;
        for (size_t i = 0; i < count; i++, link = link->next) {
            Operation *operation = link->data;
            if (operation->work)
                operation->work(store, operation->context);
        }
        // A query that was left before its last row would keep the log from being recycled.
        for (sqlite3_stmt *query = nullptr; (query = sqlite3_next_stmt(store->database, query));)
            if (sqlite3_stmt_busy(query))
                sqlite3_reset(query);
        store_execute(store, "COMMIT", "");
        if (!sqlite3_get_autocommit(store->database))
            sqlite3_exec(store->database, "ROLLBACK", nullptr, nullptr, nullptr);
    } while (store->out_of_room && spend_reserve(store));
    return !store->failure;
}

// The slow way, for a disk that fails: what can be done is done, and writes that must be made keep their order.
static void run_singly(Store *store, GQueue *group) {
    bool was_stuck = store->refused.length > 0;
    while (store->refused.length > 0 && transact(store, store->refused.head, 1))
        g_async_queue_push(store->finished, g_queue_pop_head(&store->refused));
    while (group->length > 0) {
        Operation *operation = g_queue_peek_head(group);
        bool insist = operation->policy == STORE_INSIST;
        bool done = !(insist && store->refused.length > 0) && transact(store, group->head, 1);
        g_queue_pop_head(group);
        if (!done && insist) {
            if (!was_stuck)
                log_line(LOG_ERR, "%s; trying again until it works", store->failure);
            was_stuck = true;
            g_queue_push_tail(&store->refused, operation);
        } else {
            operation->failure = done ? nullptr : g_strdup(store->failure);
            g_async_queue_push(store->finished, operation);
        }
    }
}

static void *run_thread(void *context) {
    Store *store = context;
    for (bool last = false; !last;) {
        GQueue group = G_QUEUE_INIT;
        Operation *operation = store->refused.length > 0 ? g_async_queue_timeout_pop(store->posted, RETRY_MICROSECONDS)
                                                         : g_async_queue_pop(store->posted);
        for (; operation && operation != &store->last; operation = g_async_queue_try_pop(store->posted))
            g_queue_push_tail(&group, operation);
        last = operation != nullptr;
        if (store->refused.length > 0 || !transact(store, group.head, group.length))
            run_singly(store, &group);
        while (group.length > 0)
            g_async_queue_push(store->finished, g_queue_pop_head(&group));
        eventfd_write(store->wake, 1);
    }
    return nullptr;
}

static void on_finished(uv_poll_t *woken, [[maybe_unused]] int status, [[maybe_unused]] int events) {
    Store *store = woken->data;
    eventfd_read(store->wake, &(eventfd_t){});
    for (Operation *operation; (operation = g_async_queue_try_pop(store->finished));) {
        if (operation->done)
            operation->done(operation->context, operation->failure);
        g_free(operation->failure);
        g_free(operation);
    }
}

void store_post(Store *store, StorePolicy policy, StoreWork work, StoreDone done, void *context) {
    Operation *operation = g_new(Operation, 1);
    *operation = (Operation){policy, work, done, context, nullptr};
    g_async_queue_push(store->posted, operation);
}

bool store_run_now(Store *store, StoreWork work, void *context, GError **error) {
    GList link = {.data = &(Operation){.work = work, .context = context}};
    return transact(store, &link, 1) || refuse(error, NBODY_ERROR_FAILED, "%s", store->failure);
}

static bool open_database(Store *store, GError **error) {
    // With an exclusive lock the log needs no shared memory, so the folder may be on NFS. A submission changes a few
    // bytes on each of five pages, which are logged whole, so pages are small.
    static const char pragmas[] = "PRAGMA page_size = 2048; PRAGMA wal_autocheckpoint = 2000;"
                                  "PRAGMA locking_mode = EXCLUSIVE; PRAGMA auto_vacuum = FULL;"
                                  "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA temp_store = MEMORY;"
                                  "PRAGMA journal_size_limit = 8388608; PRAGMA secure_delete = FAST";
    sqlite3_config(SQLITE_CONFIG_MEMSTATUS, false); // which takes a lock at each allocation
    int flags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_NOMUTEX;
    int result = sqlite3_open_v2(DATABASE_PATH, &store->database, flags, nullptr);
    if (result == SQLITE_OK) {
        do
            result = sqlite3_exec(store->database, pragmas, nullptr, nullptr, nullptr);
        while ((result == SQLITE_FULL || result == SQLITE_IOERR) && spend_reserve(store));
    }
    return result == SQLITE_OK ||
           refuse(error, NBODY_ERROR_FAILED, "cannot open " DATABASE_PATH ": %s", sqlite3_errmsg(store->database));
}

// SQLite ignores what follows the last valid page.
void store_lengthen_log(void) {
    static const char path[] = DATABASE_PATH "-wal";
    uint64_t size = file_size(path);
    int fd = size < LOG_BYTES ? open(path, O_WRONLY | O_CLOEXEC) : -1;
    if (fd < 0)
        return;
    // Linux caches a file in pieces as large as the writes that made it, and each commit would walk a whole piece.
    const char zeros[32 << 10] = {};
    while (size < LOG_BYTES && file_write_at(fd, path, zeros, sizeof zeros, size, nullptr))
        size += sizeof zeros;
    file_sync(fd, path, nullptr);
    close(fd);
}

Store *store_open(uv_loop_t *loop, uint64_t reserve_bytes, GError **error) {
    int wake = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (wake < 0) {
        g_set_error(error, NBODY_ERROR, NBODY_ERROR_FAILED, "cannot start the database: %s", g_strerror(errno));
        return nullptr;
    }
    Store *store = g_new0(Store, 1);
    store->wake = wake;
    store->reserve_bytes = reserve_bytes;
    store->reserve = reserve_bytes > 0 ? file_open_to_write(RESERVE_PATH, nullptr) : -1;
    if (!open_database(store, error)) {
        sqlite3_close(store->database);
        close(wake);
        g_free(store);
        return nullptr;
    }
    store_refill_reserve(store, nullptr);
    store->statements = g_hash_table_new(nullptr, nullptr);
    store->posted = g_async_queue_new();
    store->finished = g_async_queue_new();
    uv_poll_init(loop, &store->woken, store->wake);
    store->woken.data = store;
    uv_poll_start(&store->woken, UV_READABLE, on_finished);
    store->thread = g_thread_new("store", run_thread, store);
    return store;
}

void store_close(Store *store) {
    g_async_queue_push(store->posted, &store->last);
    g_thread_join(store->thread);
    for (sqlite3_stmt *query; (query = sqlite3_next_stmt(store->database, nullptr));)
        sqlite3_finalize(query);
    sqlite3_close(store->database);
}
