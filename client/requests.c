#include "client/requests.h"

#include "client/input/file_names.h"
#include "client/input/job_file.h"
#include "client/signals.h"

#include <sys/random.h>

constexpr int UPLOAD_BYTES = 1 << 20;
constexpr int UPLOAD_JOBS = 1000;
constexpr int PAGE_JOBS = 1000;

// Cuts a submission into Uploads.
typedef struct {
    const GPtrArray *jobs;
    guint next_job;   // to be sent
    guint rows_job;   // whose rows are being sent
    size_t rows_sent; // bytes of them
    Nbody__Upload upload;
    Nbody__Member *members, **member_list; // with room for one Upload's
} Uploader;

static const LoadedJob *job_at(const GPtrArray *jobs, guint index) {
    return jobs->pdata[index];
}

static bool shares_rows(const GPtrArray *jobs, guint index) {
    return index > 0 && job_at(jobs, index)->rows == job_at(jobs, index - 1)->rows &&
           g_bytes_get_size(job_at(jobs, index)->rows) > 0;
}

static size_t own_row_bytes(const GPtrArray *jobs, guint index) {
    return shares_rows(jobs, index) ? 0 : g_bytes_get_size(job_at(jobs, index)->rows);
}

static size_t add_jobs(Uploader *uploader) {
    size_t size = 0;
    Nbody__Upload *upload = &uploader->upload;
    for (; uploader->next_job < uploader->jobs->len && upload->n_jobs < UPLOAD_JOBS && size < UPLOAD_BYTES;
         uploader->next_job++) {
        const LoadedJob *loaded = job_at(uploader->jobs, uploader->next_job);
        Nbody__Member *member = &uploader->members[upload->n_jobs];
        nbody__member__init(member);
        member->job = loaded->job;
        member->has_same_rows = member->same_rows = shares_rows(uploader->jobs, uploader->next_job);
        member->settings = loaded->settings;
        member->n_settings = g_strv_length(loaded->settings);
        upload->jobs[upload->n_jobs++] = member;
        size += protobuf_c_message_get_packed_size(&member->base);
    }
    return size;
}

// Gives false when all has been sent.
static bool next_upload(Uploader *uploader) {
    const GPtrArray *jobs = uploader->jobs;
    Nbody__Upload *upload = &uploader->upload;
    nbody__upload__init(upload);
    upload->jobs = uploader->member_list;
    size_t size = add_jobs(uploader);
    for (; uploader->rows_job < jobs->len && uploader->rows_sent == own_row_bytes(jobs, uploader->rows_job);
         uploader->rows_job++)
        uploader->rows_sent = 0;
    if (uploader->next_job == jobs->len && uploader->rows_job < jobs->len && size < UPLOAD_BYTES) {
        size_t total, room = (UPLOAD_BYTES - size) / sizeof(Particle) * sizeof(Particle);
        const uint8_t *rows = g_bytes_get_data(job_at(jobs, uploader->rows_job)->rows, &total);
        upload->has_rows = true;
        upload->rows =
            (ProtobufCBinaryData){MIN(room, total - uploader->rows_sent), (uint8_t *)rows + uploader->rows_sent};
        uploader->rows_sent += upload->rows.len;
    }
    return upload->n_jobs || upload->has_rows;
}

static uint64_t submit_once(Connection *connection, Nbody__Submit submit, const GPtrArray *jobs, GError **error) {
    g_autofree Nbody__Member *members = g_new(Nbody__Member, MIN(jobs->len, UPLOAD_JOBS));
    g_autofree Nbody__Member **member_list = g_new(Nbody__Member *, MIN(jobs->len, UPLOAD_JOBS));
    Uploader *uploader = &(Uploader){.jobs = jobs, .members = members, .member_list = member_list};
    next_upload(uploader);
    submit.first = &uploader->upload;
    Nbody__Request request = REQUEST(SUBMIT, submit, &submit);
    g_autoptr(Nbody__Reply) reply =
        connection_send(connection, &request, error) ? connection_receive(connection, error) : nullptr;
    if (reply && reply->body_case == NBODY__REPLY__BODY_PROCEED) {
        // If the daemon closes the connection midway, its reason is still there to be read.
        Nbody__Request upload = REQUEST(UPLOAD, upload, &uploader->upload);
        for (bool is_open = true; is_open && !signals_pending() && next_upload(uploader);)
            is_open = connection_send(connection, &upload, nullptr);
        frame_free(reply);
        reply = connection_receive(connection, error);
    }
    if (reply && reply->body_case != NBODY__REPLY__BODY_SUBMITTED)
        return refuse(error, NBODY_ERROR_FAILED, "the daemon did not say whether it took the job");
    return reply ? reply->submitted->first_id : 0;
}

uint64_t request_submit(Connection *connection, const GPtrArray *jobs, uint64_t after, GError **error) {
    uint8_t token[SUBMIT_TOKEN_BYTES];
    if (getrandom(token, sizeof token, 0) != sizeof token)
        return refuse(error, NBODY_ERROR_FAILED, "the system gives no random numbers");
    Nbody__Submit submit = NBODY__SUBMIT__INIT;
    submit.token = (ProtobufCBinaryData){sizeof token, token};
    submit.job_count = jobs->len;
    submit.has_after = after != 0;
    submit.after = after;
    submit.has_row_count = true;
    for (guint i = 0; i < jobs->len; i++) {
        job_adopt_inputs(job_at(jobs, i)->job);
        submit.row_count += own_row_bytes(jobs, i) / sizeof(Particle);
    }
    GError *cause = nullptr;
    uint64_t id;
    do
        id = submit_once(connection, submit, jobs, &cause);
    while (!id && connection_recover(connection, &cause));
    if (g_error_matches(cause, NBODY_ERROR, NBODY_ERROR_NO_DAEMON))
        g_prefix_error(&cause, "the job may or may not be queued, which `nbody list` will show: ");
    if (cause)
        g_propagate_error(error, cause);
    return id;
}

Nbody__JobInfo *request_info(Connection *connection, uint64_t id, GError **error) {
    Nbody__Request request = REQUEST(SHOW, show, id);
    g_autoptr(Nbody__Reply) reply = connection_ask(connection, &request, NBODY__REPLY__BODY_INFO, error);
    return reply ? g_steal_pointer(&reply->info) : nullptr;
}

Nbody__Job *request_job(Connection *connection, uint64_t id, GError **error) {
    Nbody__Follow follow = NBODY__FOLLOW__INIT;
    follow.id = id;
    follow.has_job = follow.job = true;
    Nbody__Request request = REQUEST(FOLLOW, follow, &follow);
    if (!connection_send(connection, &request, error))
        return nullptr;
    g_autoptr(Nbody__Job) job = nullptr;
    for (;;) {
        g_autoptr(Nbody__Reply) reply = connection_receive(connection, error);
        if (!reply)
            return nullptr;
        if (reply->body_case == NBODY__REPLY__BODY_JOB && !job)
            job = g_steal_pointer(&reply->job);
        if (reply->body_case == NBODY__REPLY__BODY_END)
            break;
    }
    if (!job)
        g_set_error(error, NBODY_ERROR, NBODY_ERROR_FAILED, "the daemon did not send the job");
    return g_steal_pointer(&job);
}

Nbody__Reply *request_control(Connection *connection, Nbody__Control__Action action, const uint64_t *ids, size_t count,
                              const Nbody__Job *job, GError **error) {
    Nbody__Control control = NBODY__CONTROL__INIT;
    control.action = action;
    control.ids = (uint64_t *)ids;
    control.n_ids = count;
    control.job = (Nbody__Job *)job;
    Nbody__Request request = REQUEST(CONTROL, control, &control);
    return connection_ask(connection, &request, NBODY__REPLY__BODY_OUTCOME, error);
}

bool request_list(Connection *connection, Nbody__List list, uint32_t limit, GPtrArray *jobs, bool *more,
                  GError **error) {
    list.has_which = list.has_limit = true;
    list.limit = limit ? limit : PAGE_JOBS;
    do {
        Nbody__Request request = REQUEST(LIST, list, &list);
        g_autoptr(Nbody__Reply) reply = connection_ask(connection, &request, NBODY__REPLY__BODY_JOBS, error);
        if (!reply)
            return false;
        for (size_t i = 0; i < reply->jobs->n_jobs; i++) {
            list.before = reply->jobs->jobs[i]->id;
            g_ptr_array_add(jobs, g_steal_pointer(&reply->jobs->jobs[i]));
        }
        list.has_before = true;
        *more = reply->jobs->more && reply->jobs->n_jobs > 0;
    } while (*more && !limit);
    return true;
}

int compare_job_ids(const void *first, const void *second) {
    uint64_t first_id = (*(Nbody__JobInfo *const *)first)->id, second_id = (*(Nbody__JobInfo *const *)second)->id;
    return (first_id > second_id) - (first_id < second_id);
}
