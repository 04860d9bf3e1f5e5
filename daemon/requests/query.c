// The requests that change nothing: show, list and status.
#include "daemon/requests/requests.h"
#include "daemon/supervisor.h"

#include <inttypes.h>

constexpr int MAX_LIST_JOBS = 1000;
constexpr int MAX_LIST_BYTES = 256 << 10;

// A job as one client may see it. It borrows from the job.
typedef struct {
    Nbody__JobInfo info;
    Nbody__Progress progress;
    char reason[48];
} View;

static const char *devices_error(const Service *service) {
    for (size_t i = 0; i < service->workers->len; i++)
        if (!((const Worker *)service->workers->pdata[i])->error)
            return nullptr;
    return ((const Worker *)service->workers->pdata[0])->error;
}

// A job that waits for room is shown as paused, though it needs no `resume`.
static void explain_wait(View *view, const Entry *entry) {
    const char *hold = entry->trouble ? entry->trouble : user_hold(entry->user);
    if (hold) {
        view->info.state = STATE(PAUSED);
        view->info.reason = (char *)hold;
    } else if (entry->parent) {
        g_snprintf(view->reason, sizeof view->reason, "waiting for job %" PRIu64, entry->info->after);
        view->info.reason = view->reason;
    } else {
        view->info.reason = entry->service->draining ? "the daemon is drained" : (char *)devices_error(entry->service);
    }
}

// Copies what anyone may see, so that a new field is private until it is named here.
static void redact(View *view) {
    const Nbody__JobInfo whole = view->info;
    Nbody__JobInfo *info = &view->info;
    nbody__job_info__init(info);
    info->id = whole.id;
    info->state = whole.state;
    info->owner = whole.owner;
    info->uid = whole.uid;
    SET_FIELD(info, submitted, whole.submitted);
    SET_FIELD(info, queued, whole.queued);
    if (whole.has_started)
        SET_FIELD(info, started, whole.started);
    if (whole.has_ended)
        SET_FIELD(info, ended, whole.ended);
    if (whole.progress) {
        info->progress = &view->progress;
        nbody__progress__init(info->progress);
        SET_FIELD(info->progress, steps, whole.progress->steps);
        SET_FIELD(info->progress, fraction, whole.progress->fraction);
        SET_FIELD(info->progress, running, whole.progress->running);
    }
}

// `entry` is the job's entry if it has one, which is then newer than `stored`.
static Nbody__JobInfo *view_job(View *view, const Connection *connection, const Nbody__JobInfo *stored,
                                const Entry *entry) {
    Nbody__JobInfo *info = &view->info;
    *info = entry ? *entry->info : *stored;
    info->has_ended = state_has_ended(info->state) && info->has_ended;
    double waited_to = info->has_started ? info->started : info->has_ended ? info->ended : seconds_since_1970();
    SET_FIELD(info, queued, MAX(0, waited_to - info->submitted));
    if (info->state < STATE(PAUSED))
        info->reason = nullptr;
    if (entry && info->state == STATE(QUEUED))
        explain_wait(view, entry);
    if (!connection_owns(connection, info))
        redact(view);
    return info;
}

void connection_send_info(Connection *connection, const Entry *entry) {
    View view;
    connection_send(connection, REPLY(INFO, info, view_job(&view, connection, entry->info, entry)));
}

static void on_found(void *context, Entry **entry, const char *failure) {
    Connection *connection = context;
    g_autoptr(GError) error = nullptr;
    if (failure || !connection_check_job(connection, *entry, connection->request->show, false, &error))
        connection_send_error(connection, NBODY_ERROR_FAILED, "%s", failure ? failure : error->message);
    else
        connection_send_info(connection, *entry);
    connection_finish_request(connection);
}

void request_show(Connection *connection) {
    entries_find(connection->service, &connection->request->show, 1, on_found, connection);
}

typedef struct {
    Connection *connection;
    Nbody__List list;
    uint64_t uid;
    GPtrArray *jobs;
    bool more;
} Listing;

static void read_list(Store *store, void *context) {
    Listing *listing = context;
    g_ptr_array_set_size(listing->jobs, 0);
    listing->more = database_list(store, &listing->list, listing->uid, MAX_LIST_BYTES, listing->jobs);
}

static void on_list_read(void *context, const char *failure) {
    Listing *listing = context;
    Connection *connection = listing->connection;
    Nbody__JobList list = NBODY__JOB_LIST__INIT;
    list.n_jobs = listing->jobs->len;
    g_autofree View *views = g_new(View, list.n_jobs);
    g_autofree Nbody__JobInfo **infos = list.jobs = g_new(Nbody__JobInfo *, list.n_jobs);
    for (size_t i = 0; i < list.n_jobs; i++) {
        const Nbody__JobInfo *info = ((const Nbody__StoredJob *)listing->jobs->pdata[i])->info;
        infos[i] = view_job(&views[i], connection, info, entry_find(connection->service, info->id));
    }
    SET_FIELD(&list, more, listing->more);
    if (failure)
        connection_send_error(connection, NBODY_ERROR_FAILED, "%s", failure);
    else
        connection_send(connection, REPLY(JOBS, jobs, &list));
    g_ptr_array_unref(listing->jobs);
    g_free(listing);
    connection_finish_request(connection);
}

void request_list(Connection *connection) {
    Listing *listing = g_new(Listing, 1);
    *listing = (Listing){connection, *connection->request->list, connection->user->uid,
                         g_ptr_array_new_with_free_func(frame_free), false};
    listing->list.limit = MIN(listing->list.limit, MAX_LIST_JOBS);
    store_post(connection->service->store, STORE_TRY, read_list, on_list_read, listing);
}

static Nbody__Status__Device *describe_device(const Worker *worker) {
    Nbody__Status__Device *device = g_new(Nbody__Status__Device, 1);
    nbody__status__device__init(device);
    device->backend = worker->backend;
    device->index = worker->index;
    device->name = worker->device;
    device->error = worker->error;
    if (worker->device)
        SET_FIELD(device, memory, worker->memory);
    if (worker->entry)
        SET_FIELD(device, job, worker->entry->info->id);
    if (worker->phase != WORKER_ABSENT && !worker->exited)
        SET_FIELD(device, pid, worker->process.pid);
    SET_FIELD(device, busy_seconds, worker->busy_seconds);
    SET_FIELD(device, worker_failures, worker->failures);
    return device;
}

static double claim(const User *user) {
    return user->share.has_work ? user->share.weight : 0;
}

static Nbody__Status__User *describe_user(const User *user, double all_claims) {
    uint64_t held = user_hold(user) ? user->jobs[STATE(QUEUED)] : 0;
    Nbody__Status__User *status = g_new(Nbody__Status__User, 1);
    nbody__status__user__init(status);
    status->name = user->name;
    status->uid = user->uid;
    SET_FIELD(status, weight, user->share.weight);
    SET_FIELD(status, share, all_claims > 0 ? claim(user) / all_claims : 0);
    SET_FIELD(status, usage, user->share.usage);
    SET_FIELD(status, device_seconds, user->device_seconds);
    SET_FIELD(status, queued, user->jobs[STATE(QUEUED)] - held);
    SET_FIELD(status, running, user->jobs[STATE(RUNNING)]);
    SET_FIELD(status, paused, user->jobs[STATE(PAUSED)] + held);
    SET_FIELD(status, stored_bytes, user->stored_bytes);
    return status;
}

void request_status(Connection *connection) {
    Service *service = connection->service;
    scheduler_charge(service);
    service_check_disk(service);
    g_autoptr(GPtrArray) devices = g_ptr_array_new_with_free_func(g_free);
    for (size_t i = 0; i < service->workers->len; i++)
        g_ptr_array_add(devices, describe_device(service->workers->pdata[i]));

    double all_claims = 0;
    for (size_t i = 0; i < service->users->len; i++)
        all_claims += claim(service->users->pdata[i]);
    uint64_t jobs[STATE_COUNT] = {};
    g_autoptr(GPtrArray) users = g_ptr_array_new_with_free_func(g_free);
    for (size_t i = 0; i < service->users->len; i++) {
        const User *user = service->users->pdata[i];
        Nbody__Status__User *described = describe_user(user, all_claims);
        g_ptr_array_add(users, described);
        jobs[STATE(QUEUED)] += described->queued;
        jobs[STATE(RUNNING)] += described->running;
        jobs[STATE(PAUSED)] += described->paused;
        for (int state = STATE(DONE); state < STATE_COUNT; state++)
            jobs[state] += user->jobs[state];
    }

    Nbody__Status status = NBODY__STATUS__INIT;
    status.version = NBODY_VERSION;
    SET_FIELD(&status, uptime, seconds_monotonic() - service->started_at);
    SET_FIELD(&status, draining, service->draining);
    SET_FIELD(&status, disk_full, service->disk_full);
    SET_FIELD(&status, free_bytes, service->free_bytes);
    SET_FIELD(&status, connections, service->connections.length);
    status.n_jobs = STATE_COUNT;
    status.jobs = jobs;
    status.n_devices = devices->len;
    status.devices = (Nbody__Status__Device **)devices->pdata;
    status.n_users = users->len;
    status.users = (Nbody__Status__User **)users->pdata;
    connection_send(connection, REPLY(STATUS, status, &status));
    connection_finish_request(connection);
}
