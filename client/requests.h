// Requests that several commands make.
#pragma once

#include "client/connection.h"

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Nbody__Job, frame_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Nbody__JobInfo, frame_free)

// Queues LoadedJobs, all or none, and gives the id of the first, or 0. `after` is an id, or 0.
// If the connection breaks it tries again, and the jobs are still queued once.
uint64_t request_submit(Connection *connection, const GPtrArray *jobs, uint64_t after, GError **error);

Nbody__JobInfo *request_info(Connection *connection, uint64_t id, GError **error);
Nbody__Job *request_job(Connection *connection, uint64_t id, GError **error);

// The reply is an Outcome. `job` may be null.
Nbody__Reply *request_control(Connection *connection, Nbody__Control__Action action, const uint64_t *ids, size_t count,
                              const Nbody__Job *job, GError **error);

// Adds JobInfos, newest first: up to `limit`, or all if that is 0. Sets *more if there are others.
bool request_list(Connection *connection, Nbody__List list, uint32_t limit, GPtrArray *jobs, bool *more,
                  GError **error);

// For sorting a GPtrArray of JobInfos.
int compare_job_ids(const void *first, const void *second);
