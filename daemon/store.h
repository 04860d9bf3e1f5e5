// SQLite on a thread of its own. Operations run in the order they were posted, and all those that are waiting share one
// transaction and one fsync. database.h has the tables.
#pragma once

#include "daemon/common.h"

#include <sqlite3.h>
#include <uv.h>

typedef struct Store Store;

typedef enum {
    STORE_TRY,    // reads, and writes that may be refused
    STORE_INSIST, // writes of what has already happened: tried again until the disk takes them
} StorePolicy;

// Runs on the store's thread, and again if its transaction is rolled back. May be null.
typedef void (*StoreWork)(Store *store, void *context);
// Runs on the loop, after the commit. `failure` is null if there was one. May be null.
typedef void (*StoreDone)(void *context, const char *failure);

// `reserve_bytes` of the disk are set aside, and given to the database bit by bit when the disk is full.
Store *store_open(uv_loop_t *loop, uint64_t reserve_bytes, GError **error);
void store_post(Store *store, StorePolicy policy, StoreWork work, StoreDone done, void *context);

// Runs one transaction on the caller's thread. Only for use before the first store_post.
bool store_run_now(Store *store, StoreWork work, void *context, GError **error);

// Gives the database's log its full length, before anything is posted. A commit then has no new blocks to sync, which
// is quicker.
void store_lengthen_log(void);

// Finishes what has been posted, without calling back.
void store_close(Store *store);

// The rest are for a StoreWork. The first error fails the transaction, so callers need not check.

// Prepares and binds. `sql` is a literal, and `types` has a letter for each argument: u uint64_t, d double, b GBytes *.
sqlite3_stmt *store_query(Store *store, const char *sql, const char *types, ...);
bool store_next_row(Store *store, sqlite3_stmt *query);
#define store_execute(store, ...) store_next_row((store), store_query((store), __VA_ARGS__))

GBytes *store_column_bytes(sqlite3_stmt *query, int column);
void store_fail(Store *store, const char *message);
bool store_has_failed(const Store *store);

// Takes back as much of the reserve as the disk has room for.
void store_refill_reserve(Store *store, void *unused);
