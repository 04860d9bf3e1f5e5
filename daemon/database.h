// The tables, and every query on them. All of these are for use inside a StoreWork.
#pragma once

#include "daemon/store.h"

// One job, packed on the loop for the store's thread to write.
typedef struct {
    uint64_t id;
    uint64_t uid;
    uint64_t state;
    uint64_t bytes;
    double ended;
    GBytes *record; // a StoredJob
} JobRow;

// What is too large to be read with every listing. Any of them may be null.
typedef struct {
    GBytes *job;
    GBytes *spool;
    GBytes *checkpoint;
} JobBodies;

typedef struct {
    uint64_t id; // of its first job
    uint64_t count;
    uint64_t uid;
    uint64_t rows_bytes;
    GBytes *token;
} SubmissionRow;

typedef struct {
    uint64_t uid;
    double usage;
    double device_seconds;
    double saved_at; // seconds since 1970
} UsageRow;

typedef struct {
    uint64_t uid;
    uint64_t state;
    uint64_t count;
    uint64_t bytes;
} TotalRow;

JobRow job_row_pack(const Nbody__StoredJob *stored);
void job_bodies_clear(JobBodies *bodies);

// Creates the tables or checks their version, and drops the jobs of uploads that never finished.
void database_prepare(Store *store);

uint64_t database_setting(Store *store, const char *name);
void database_set(Store *store, const char *name, uint64_t value);

// A submission's jobs are staged as they come, unseen by any query. Accepting it makes them all queued at once.
void database_stage_job(Store *store, const JobRow *row, GBytes *job, bool accepted);
void database_accept(Store *store, const SubmissionRow *submission, uint64_t staged); // jobs, before this commit
uint64_t database_last_id(Store *store); // the highest that was ever accepted
void database_drop_staged(Store *store, const SubmissionRow *submission);

// Looks a submission up by uid and token, and fills in its id and count.
bool database_find_submission(Store *store, SubmissionRow *submission);
bool database_has_submission(Store *store, uint64_t id);

void database_update_job(Store *store, const JobRow *row);
void database_update_body(Store *store, uint64_t id, GBytes *job);
void database_update_inlined(Store *store, uint64_t id, GBytes *spool, GBytes *checkpoint);

// Returns the bytes of uploaded rows that no job needs any more.
uint64_t database_remove_job(Store *store, uint64_t id, uint64_t submission);

// Null if there is no such job.
Nbody__StoredJob *database_job(Store *store, uint64_t id);
void database_bodies(Store *store, uint64_t id, JobBodies *bodies);

// Adds StoredJobs to `jobs`, newest first, and tells whether `max_bytes` or the list's limit left some out.
bool database_list(Store *store, const Nbody__List *list, uint64_t uid, size_t max_bytes, GPtrArray *jobs);

// Adds the ids of up to `limit` jobs that ended before a time.
void database_ended_before(Store *store, double time, uint64_t limit, GArray *ids);

// Adds TotalRows. Uploaded rows count as bytes of no jobs.
void database_totals(Store *store, GArray *totals);

void database_usages(Store *store, GArray *usages);
void database_save_usage(Store *store, const UsageRow *usage);
