#include "daemon/database.h"

#include <string.h>

#define DATABASE_VERSION 1

// `state` is a JobInfo.State, or 9 for a job that is staged: under 3 it is active, from 3 to 5 it has ended.
static const char *const schema[] = {
    "CREATE TABLE jobs (id INTEGER PRIMARY KEY, uid INT, state INT, bytes INT, ended REAL, record BLOB)",
    "CREATE INDEX active_jobs ON jobs (id) WHERE state < 3",
    "CREATE TABLE bodies (id INTEGER PRIMARY KEY, job BLOB)",
    "CREATE TABLE inlined (id INTEGER PRIMARY KEY, spool BLOB, checkpoint BLOB)",
    "CREATE TABLE submissions (id INTEGER PRIMARY KEY, count INT, uid INT, rows_bytes INT, token BLOB)",
    "CREATE UNIQUE INDEX tokens ON submissions (uid, token)",
    "CREATE TABLE usages (uid INTEGER PRIMARY KEY, usage REAL, device_seconds REAL, saved_at REAL)",
    "CREATE TABLE settings (name BLOB PRIMARY KEY, value INT) WITHOUT ROWID",
    ("PRAGMA user_version = " G_STRINGIFY(DATABASE_VERSION)),
};
constexpr int STATE_STAGED = 9;

JobRow job_row_pack(const Nbody__StoredJob *stored) {
    const Nbody__JobInfo *info = stored->info;
    return (JobRow){info->id,           info->uid,   info->state,
                    info->stored_bytes, info->ended, bytes_from_message(&stored->base)};
}

void job_bodies_clear(JobBodies *bodies) {
    g_clear_pointer(&bodies->job, g_bytes_unref);
    g_clear_pointer(&bodies->spool, g_bytes_unref);
    g_clear_pointer(&bodies->checkpoint, g_bytes_unref);
}

static uint64_t single_number(Store *store, sqlite3_stmt *query) {
    uint64_t number = store_next_row(store, query) ? sqlite3_column_int64(query, 0) : 0;
    sqlite3_reset(query);
    return number;
}

static void drop_staged(Store *store, uint64_t first, uint64_t end) {
    store_execute(store, "DELETE FROM bodies WHERE id IN (SELECT id FROM jobs WHERE id >= ? AND id < ? AND state = 9)",
                  "uu", first, end);
    store_execute(store, "DELETE FROM jobs WHERE id >= ? AND id < ? AND state = 9", "uu", first, end);
}

void database_prepare(Store *store) {
    uint64_t version = single_number(store, store_query(store, "PRAGMA user_version", ""));
    for (size_t i = 0; version == 0 && i < G_N_ELEMENTS(schema); i++)
        store_execute(store, schema[i], "");
    if (version != 0 && version != DATABASE_VERSION)
        store_fail(store, "it was written by another version of nbodyd");
    drop_staged(store, 0, INT64_MAX);
}

uint64_t database_setting(Store *store, const char *name) {
    g_autoptr(GBytes) key = g_bytes_new_static(name, strlen(name));
    return single_number(store, store_query(store, "SELECT value FROM settings WHERE name = ?", "b", key));
}

void database_set(Store *store, const char *name, uint64_t value) {
    g_autoptr(GBytes) key = g_bytes_new_static(name, strlen(name));
    store_execute(store, "REPLACE INTO settings VALUES (?, ?)", "bu", key, value);
}

void database_stage_job(Store *store, const JobRow *row, GBytes *job, bool accepted) {
    store_execute(store, "INSERT INTO jobs VALUES (?, ?, ?, ?, 0, ?)", "uuuub", row->id, row->uid,
                  accepted ? row->state : (uint64_t)STATE_STAGED, row->bytes, row->record);
    database_update_body(store, row->id, job);
}

// The setting covers the submissions that have been deleted.
uint64_t database_last_id(Store *store) {
    sqlite3_stmt *query = store_query(store, "SELECT id + count - 1 FROM submissions ORDER BY id DESC LIMIT 1", "");
    uint64_t kept = single_number(store, query), deleted = database_setting(store, "last_id");
    return MAX(kept, deleted);
}

void database_accept(Store *store, const SubmissionRow *submission, uint64_t staged) {
    if (staged > 0)
        store_execute(store, "UPDATE jobs SET state = 0 WHERE id >= ? AND id < ?", "uu", submission->id,
                      submission->id + staged);
    store_execute(store, "INSERT INTO submissions VALUES (?, ?, ?, ?, ?)", "uuuub", submission->id, submission->count,
                  submission->uid, submission->rows_bytes, submission->token);
}

void database_drop_staged(Store *store, const SubmissionRow *submission) {
    drop_staged(store, submission->id, submission->id + submission->count);
}

bool database_find_submission(Store *store, SubmissionRow *submission) {
    sqlite3_stmt *query = store_query(store, "SELECT id, count FROM submissions WHERE uid = ? AND token = ?", "ub",
                                      submission->uid, submission->token);
    if (!store_next_row(store, query))
        return false;
    submission->id = sqlite3_column_int64(query, 0);
    submission->count = sqlite3_column_int64(query, 1);
    return true;
}

static uint64_t submission_count(Store *store, uint64_t id) {
    return single_number(store, store_query(store, "SELECT count FROM submissions WHERE id = ?", "u", id));
}

bool database_has_submission(Store *store, uint64_t id) {
    return submission_count(store, id) > 0;
}

void database_update_job(Store *store, const JobRow *row) {
    store_execute(store, "UPDATE jobs SET state = ?, bytes = ?, ended = ?, record = ? WHERE id = ?", "uudbu",
                  row->state, row->bytes, row->ended, row->record, row->id);
}

void database_update_body(Store *store, uint64_t id, GBytes *job) {
    store_execute(store, "REPLACE INTO bodies VALUES (?, ?)", "ub", id, job);
}

void database_update_inlined(Store *store, uint64_t id, GBytes *spool, GBytes *checkpoint) {
    if (checkpoint)
        store_execute(store, "REPLACE INTO inlined VALUES (?, ?, ?)", "ubb", id, spool, checkpoint);
    else
        store_execute(store, "DELETE FROM inlined WHERE id = ?", "u", id);
}

uint64_t database_remove_job(Store *store, uint64_t id, uint64_t submission) {
    store_execute(store, "DELETE FROM jobs WHERE id = ?", "u", id);
    store_execute(store, "DELETE FROM bodies WHERE id = ?", "u", id);
    database_update_inlined(store, id, nullptr, nullptr);
    uint64_t end = submission + submission_count(store, submission);
    if (single_number(store, store_query(store, "SELECT 1 FROM jobs WHERE id >= ? AND id < ?", "uu", submission, end)))
        return 0;
    database_set(store, "last_id", database_last_id(store));
    return single_number(
        store, store_query(store, "DELETE FROM submissions WHERE id = ? RETURNING rows_bytes", "u", submission));
}

static Nbody__StoredJob *next_job(Store *store, sqlite3_stmt *query) {
    if (!store_next_row(store, query))
        return nullptr;
    const uint8_t *record = sqlite3_column_blob(query, 0);
    Nbody__StoredJob *stored = nbody__stored_job__unpack(nullptr, sqlite3_column_bytes(query, 0), record);
    if (!stored)
        store_fail(store, "the record of a job is damaged");
    return stored;
}

Nbody__StoredJob *database_job(Store *store, uint64_t id) {
    return next_job(store, store_query(store, "SELECT record FROM jobs WHERE id = ? AND state < 9", "u", id));
}

void database_bodies(Store *store, uint64_t id, JobBodies *bodies) {
    job_bodies_clear(bodies);
    sqlite3_stmt *query = store_query(
        store, "SELECT job, spool, checkpoint FROM bodies LEFT JOIN inlined USING (id) WHERE id = ?", "u", id);
    if (!store_next_row(store, query))
        return;
    bodies->job = store_column_bytes(query, 0);
    if (sqlite3_column_type(query, 2) != SQLITE_NULL) {
        bodies->spool = store_column_bytes(query, 1);
        bodies->checkpoint = store_column_bytes(query, 2);
    }
}

#define LIST_WHERE(states)                                                                                             \
    "SELECT record FROM jobs WHERE " states " AND id >= ? AND id < ? AND (? OR uid = ?) ORDER BY id DESC"

bool database_list(Store *store, const Nbody__List *list, uint64_t uid, size_t max_bytes, GPtrArray *jobs) {
    static const char *const queries[] = {
        [NBODY__LIST__WHICH__ALL] = LIST_WHERE("state < 9"),
        [NBODY__LIST__WHICH__ACTIVE] = LIST_WHERE("state < 3"),
        [NBODY__LIST__WHICH__ENDED] = LIST_WHERE("state BETWEEN 3 AND 5"),
    };
    uint64_t end = list->has_before ? MIN(list->before, INT64_MAX) : INT64_MAX;
    if (list->has_sweep)
        end = MIN(end, list->sweep + submission_count(store, list->sweep));
    sqlite3_stmt *query =
        store_query(store, queries[list->which], "uuuu", list->sweep, end, (uint64_t)!list->mine, uid);
    size_t bytes = 0;
    for (Nbody__StoredJob *stored; jobs->len < list->limit && bytes < max_bytes;) {
        if (!(stored = next_job(store, query)))
            return false;
        bytes += sqlite3_column_bytes(query, 0);
        g_ptr_array_add(jobs, stored);
    }
    return store_next_row(store, query);
}

void database_ended_before(Store *store, double time, uint64_t limit, GArray *ids) {
    sqlite3_stmt *query =
        store_query(store, "SELECT id FROM jobs WHERE state BETWEEN 3 AND 5 AND ended < ? LIMIT ?", "du", time, limit);
    while (store_next_row(store, query)) {
        uint64_t id = sqlite3_column_int64(query, 0);
        g_array_append_val(ids, id);
    }
}

void database_totals(Store *store, GArray *totals) {
    sqlite3_stmt *query = store_query(store,
                                      "SELECT uid, state, count(*), sum(bytes) FROM jobs GROUP BY uid, state UNION ALL "
                                      "SELECT uid, 0, 0, sum(rows_bytes) FROM submissions GROUP BY uid",
                                      "");
    while (store_next_row(store, query)) {
        TotalRow total = {sqlite3_column_int64(query, 0), sqlite3_column_int64(query, 1),
                          sqlite3_column_int64(query, 2), sqlite3_column_int64(query, 3)};
        g_array_append_val(totals, total);
    }
}

void database_usages(Store *store, GArray *usages) {
    sqlite3_stmt *query = store_query(store, "SELECT uid, usage, device_seconds, saved_at FROM usages", "");
    while (store_next_row(store, query)) {
        UsageRow usage = {sqlite3_column_int64(query, 0), sqlite3_column_double(query, 1),
                          sqlite3_column_double(query, 2), sqlite3_column_double(query, 3)};
        g_array_append_val(usages, usage);
    }
}

void database_save_usage(Store *store, const UsageRow *usage) {
    store_execute(store, "REPLACE INTO usages VALUES (?, ?, ?, ?)", "uddd", usage->uid, usage->usage,
                  usage->device_seconds, usage->saved_at);
}
