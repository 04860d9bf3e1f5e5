// A submission: check the quotas, take its jobs and rows as they come, and accept it in one commit. Its token is looked
// up with its first write to the database and with its last, or else before it is refused.
#include "daemon/files.h"
#include "daemon/log.h"
#include "daemon/requests/requests.h"
#include "daemon/supervisor.h"
#include "proto/job.h"

#include <inttypes.h>
#include <string.h>
#include <unistd.h>

constexpr int MAX_JOBS = 100000;
constexpr int MAX_JOB_BYTES = 12 << 20; // leaves room in a frame for what travels with it
constexpr int MAX_SETTINGS = 64;
constexpr int MAX_SETTINGS_BYTES = 4096;
constexpr int RECORD_BYTES = 512;    // about what a job takes in the database besides its own bytes
constexpr int KEPT_JOB_BYTES = 1024; // a job this small stays in memory, and starts without a read
constexpr uint64_t MAX_ROWS = UINT64_C(1) << 40;

typedef struct {
    Nbody__StoredJob *stored;
    GBytes *job;
    JobRow row; // until it is staged
} Member;

struct Submission {
    uv_work_t rows_request;
    Connection *connection; // until it has answered or been abandoned
    Service *service;
    User *user;
    SubmissionRow row;     // its id is 0 until the first Upload has passed its checks
    SubmissionRow earlier; // one with the same token, if its id is not 0
    Entry *parent;
    bool reserved;
    uint64_t reserved_bytes;
    GArray *members;
    size_t staged;          // how many of the members are in the database
    uint64_t claimed_bytes; // of rows, by the members so far
    uint64_t written_bytes;
    ProtobufCBinaryData rows; // of the Upload in hand
    bool is_complete;         // with that Upload
    bool is_uploading;        // `proceed` has been sent
    GError *error;
};

static bool check_memory(Service *service, const Nbody__Job *job, GError **error) {
    uint64_t room = 0;
    for (size_t i = 0; i < service->workers->len; i++)
        room = MAX(room, ((const Worker *)service->workers->pdata[i])->memory);
    uint64_t limit = service->config.max_device_memory;
    bool is_limited = limit > 0 && (limit < room || room == 0);
    uint64_t count = job_initial_count(job);
    uint64_t need = job_memory_need(job, count);
    if (is_limited ? need <= limit : need <= room || room == 0)
        return true;
    g_autofree char *needed = g_format_size(need);
    g_autofree char *offered = g_format_size(is_limited ? limit : room);
    return refuse(error, is_limited ? NBODY_ERROR_DENIED : NBODY_ERROR_INPUT,
                  "the job is too large: its %" PRIu64 " particles need %s of device memory, and %s %s", count, needed,
                  is_limited ? "a job may have" : "the largest device has", offered);
}

GBytes *job_admit(Service *service, Nbody__Job *job, GError **error) {
    g_autofree char *key = nullptr;
    if (!job_resolve(job, &key, error)) {
        if (key && error && !strstr((*error)->message, key))
            g_prefix_error(error, "%s: ", key);
        return nullptr;
    }
    if (nbody__job__get_packed_size(job) > MAX_JOB_BYTES) {
        g_set_error(error, NBODY_ERROR, NBODY_ERROR_INPUT, "a job may pack to at most %d bytes", MAX_JOB_BYTES);
        return nullptr;
    }
    return check_memory(service, job, error) ? bytes_from_message(&job->base) : nullptr;
}

static void member_clear(void *context) {
    Member *member = context;
    frame_free(member->stored);
    g_bytes_unref(member->job);
    g_bytes_unref(member->row.record);
}

static void release_reservation(Submission *submission) {
    submission->user->reserved_jobs -= submission->reserved ? submission->row.count : 0;
    submission->user->reserved_bytes -= submission->reserved_bytes;
    submission->reserved = false;
    submission->reserved_bytes = 0;
}

static void submission_free(void *context, const char *) {
    Submission *submission = context;
    release_reservation(submission);
    entry_release(submission->parent);
    g_array_unref(submission->members);
    g_bytes_unref(submission->row.token);
    g_clear_error(&submission->error);
    g_free(submission);
}

static void drop_staged(Store *store, void *context) {
    const Submission *submission = context;
    database_drop_staged(store, &submission->row);
    Path rows = path_of_rows(submission->row.id);
    unlink(rows.text);
}

void submission_abandon(Submission *submission) {
    submission->connection->submission = nullptr;
    release_reservation(submission);
    if (submission->row.id == 0)
        submission_free(submission, nullptr);
    else
        store_post(submission->service->store, STORE_INSIST, drop_staged, submission_free, submission);
}

static void answer(Connection *connection, const SubmissionRow *row) {
    Nbody__Submitted submitted = NBODY__SUBMITTED__INIT;
    submitted.first_id = row->id;
    submitted.count = row->count;
    connection_send(connection, REPLY(SUBMITTED, submitted, &submitted));
}

static void find_earlier(Store *store, void *context) {
    Submission *submission = context;
    submission->earlier = (SubmissionRow){.uid = submission->row.uid, .token = submission->row.token};
    database_find_submission(store, &submission->earlier);
}

// A retry can fail a check that the attempt which it repeats has passed, since that one counts against the quotas.
static void answer_and_abandon(void *context, const char *) {
    Submission *submission = context;
    Connection *connection = submission->connection;
    const GError *error = submission->error;
    if (submission->earlier.id != 0)
        answer(connection, &submission->earlier);
    else if (submission->is_uploading)
        connection_refuse(connection, error);
    else
        connection_send_error(connection, error->domain == NBODY_ERROR ? error->code : NBODY_ERROR_FAILED, "%s",
                              error->message);
    submission_abandon(submission);
    connection_finish_request(connection);
}

// Ends a submission that is refused, or that turns out to have been accepted before.
static void give_up(Submission *submission) {
    if (submission->earlier.id != 0 || submission->is_uploading)
        answer_and_abandon(submission, nullptr);
    else
        store_post(submission->service->store, STORE_TRY, find_earlier, answer_and_abandon, submission);
}

// Gives up if there is cause to.
static bool has_ended(Submission *submission, const char *failure) {
    if (failure && !submission->error)
        g_set_error_literal(&submission->error, NBODY_ERROR, NBODY_ERROR_FAILED, failure);
    bool ended = submission->error || submission->earlier.id != 0;
    if (ended)
        give_up(submission);
    return ended;
}

static void accept_jobs(Submission *submission) {
    answer(submission->connection, &submission->row);
    User *user = submission->user;
    release_reservation(submission);
    user_add_bytes(user, submission->row.rows_bytes);
    for (size_t i = 0; i < submission->members->len; i++) {
        Member *member = &g_array_index(submission->members, Member, i);
        Entry *entry = entry_adopt(submission->service, g_steal_pointer(&member->stored));
        entry->bodies.job = g_steal_pointer(&member->job);
        user->jobs[STATE(QUEUED)]++;
        user_add_bytes(user, entry->info->stored_bytes);
        entry_activate(entry, submission->parent);
        entry_release(entry);
    }
    log_line(LOG_INFO, "job %" PRIu64 " of %s: queued, in a submission of %" PRIu64, submission->row.id, user->name,
             submission->row.count);
}

static void stage(Store *store, void *context) {
    Submission *submission = context;
    // The last look-up is for a retry that has overtaken the attempt which it repeats.
    if (!submission->is_uploading || submission->is_complete)
        find_earlier(store, submission);
    if (submission->earlier.id != 0)
        return;
    for (size_t i = submission->staged; i < submission->members->len; i++) {
        const Member *member = &g_array_index(submission->members, Member, i);
        database_stage_job(store, &member->row, member->job, submission->is_complete);
    }
    if (submission->is_complete)
        database_accept(store, &submission->row, submission->staged);
}

static void on_staged(void *context, const char *failure) {
    Submission *submission = context;
    Connection *connection = submission->connection;
    if (has_ended(submission, failure))
        return;
    for (; submission->staged < submission->members->len; submission->staged++) {
        Member *member = &g_array_index(submission->members, Member, submission->staged);
        g_clear_pointer(&member->row.record, g_bytes_unref);
        if (g_bytes_get_size(member->job) > KEPT_JOB_BYTES)
            g_clear_pointer(&member->job, g_bytes_unref);
    }
    if (submission->is_complete) {
        accept_jobs(submission);
        submission_free(submission, nullptr);
    } else if (connection->channel.closing) {
        submission_abandon(submission);
    } else {
        if (!submission->is_uploading)
            connection_send(connection, REPLY(PROCEED, proceed, &(Nbody__Empty)NBODY__EMPTY__INIT));
        submission->is_uploading = true;
        connection->submission = submission;
    }
    connection_finish_request(connection);
}

static void write_rows(uv_work_t *request) {
    Submission *submission = (Submission *)request;
    GError **error = &submission->error;
    Path path = path_of_rows(submission->row.id);
    int fd = file_open_to_write(path.text, error);
    if (fd < 0)
        return;
    if (file_write_at(fd, path.text, submission->rows.data, submission->rows.len, submission->written_bytes, error) &&
        submission->is_complete && file_sync(fd, path.text, error))
        folder_sync(FOLDER_ROWS, error);
    if (close(fd) != 0 && !*error)
        file_fail(error, "write", path.text);
    submission->written_bytes += submission->rows.len;
}

static void on_rows_written(uv_work_t *request, [[maybe_unused]] int status) {
    Submission *submission = (Submission *)request;
    if (has_ended(submission, nullptr))
        return;
    if (!submission->is_uploading || submission->is_complete || submission->staged < submission->members->len)
        store_post(submission->service->store, STORE_TRY, stage, on_staged, submission);
    else
        on_staged(submission, nullptr);
}

static bool check_settings(const Nbody__Member *member, GError **error) {
    size_t bytes = 0;
    for (size_t i = 0; i < member->n_settings; i++)
        bytes += strlen(member->settings[i]);
    return (member->n_settings <= MAX_SETTINGS && bytes <= MAX_SETTINGS_BYTES) ||
           refuse(error, NBODY_ERROR_INPUT, "a job may have at most %d settings, of %d bytes in all", MAX_SETTINGS,
                  MAX_SETTINGS_BYTES);
}

static Nbody__StoredJob *describe(const Submission *submission, Nbody__Member *member, size_t job_bytes) {
    Nbody__JobInfo *info = g_new(Nbody__JobInfo, 1);
    nbody__job_info__init(info);
    info->owner = g_strdup(submission->user->name);
    info->uid = submission->user->uid;
    info->name = g_strdup(member->job->name);
    info->n_settings = member->n_settings;
    info->settings = g_steal_pointer(&member->settings);
    member->n_settings = 0;
    info->has_sweep = submission->row.count > 1 || info->n_settings > 0;
    SET_FIELD(info, seed, member->job->seed);
    SET_FIELD(info, submitted, seconds_since_1970());
    SET_FIELD(info, epoch, 0);
    if (submission->parent)
        SET_FIELD(info, after, submission->parent->info->id);
    SET_FIELD(info, stored_bytes, RECORD_BYTES + job_bytes + nbody__job_info__get_packed_size(info));

    Nbody__StoredJob *stored = g_new(Nbody__StoredJob, 1);
    nbody__stored_job__init(stored);
    stored->info = info;
    stored->input_bytes = info->stored_bytes;
    stored->blocked = submission->parent != nullptr;
    stored->rows_length = job_file_row_count(member->job) * sizeof(Particle);
    return stored;
}

static bool add_member(Submission *submission, Nbody__Member *member, GError **error) {
    GArray *members = submission->members;
    if (members->len == submission->row.count)
        return refuse(error, NBODY_ERROR_INPUT, "the submission has more jobs than its job_count");
    Member added = {};
    if (!check_settings(member, error) || !(added.job = job_admit(submission->service, member->job, error))) {
        if (submission->row.count > 1)
            g_prefix_error(error, "job %u of the sweep: ", members->len + 1);
        return false;
    }
    Nbody__StoredJob *stored = added.stored = describe(submission, member, g_bytes_get_size(added.job));
    const Nbody__StoredJob *before =
        members->len > 0 ? g_array_index(members, Member, members->len - 1).stored : nullptr;
    g_array_append_val(members, added);
    if (member->same_rows && stored->rows_length != (before ? before->rows_length : 0))
        return refuse(error, NBODY_ERROR_INPUT, "a job with same_rows must have as many rows as the job before it");
    submission->claimed_bytes += member->same_rows ? 0 : stored->rows_length;
    stored->rows_offset = submission->claimed_bytes - stored->rows_length;
    return true;
}

static bool reserve(Submission *submission, uint64_t jobs, uint64_t bytes, GError **error) {
    User *user = submission->user;
    if (!user_check_room(user, jobs, bytes, error))
        return false;
    user->reserved_jobs += jobs;
    user->reserved_bytes += bytes;
    submission->reserved = true;
    submission->reserved_bytes += bytes;
    return true;
}

static bool check_upload(Submission *submission, const Nbody__Upload *upload, GError **error) {
    uint64_t bytes = 0;
    for (size_t i = 0; i < upload->n_jobs; i++) {
        if (!add_member(submission, upload->jobs[i], error))
            return false;
        bytes += g_array_index(submission->members, Member, submission->members->len - 1).stored->input_bytes;
    }
    bool has_all_jobs = submission->members->len == submission->row.count;
    uint64_t received = submission->written_bytes + upload->rows.len;
    if (has_all_jobs && submission->claimed_bytes != submission->row.rows_bytes)
        return refuse(error, NBODY_ERROR_INPUT, "row_count is not the number of rows in the jobs' particle files");
    if (upload->rows.len % sizeof(Particle) != 0 || received > (has_all_jobs ? submission->row.rows_bytes : 0))
        return refuse(error, NBODY_ERROR_INPUT, "rows must be whole, come after all the jobs, and not pass row_count");
    submission->is_complete = has_all_jobs && received == submission->row.rows_bytes;
    return bytes == 0 || reserve(submission, 0, bytes, error);
}

static void take_upload(Submission *submission, const Nbody__Upload *upload) {
    Service *service = submission->service;
    if (!check_upload(submission, upload, &submission->error)) {
        give_up(submission);
        return;
    }
    if (submission->row.id == 0) {
        submission->row.id = service->last_id + 1;
        service->last_id += submission->row.count;
    }
    for (size_t i = submission->staged; i < submission->members->len; i++) {
        Member *member = &g_array_index(submission->members, Member, i);
        member->stored->info->id = submission->row.id + i;
        member->stored->submission = member->stored->info->sweep = submission->row.id;
        member->row = job_row_pack(member->stored);
    }
    submission->rows = upload->rows;
    if (upload->rows.len > 0)
        uv_queue_work(&service->loop, &submission->rows_request, write_rows, on_rows_written);
    else
        on_rows_written(&submission->rows_request, 0);
}

void request_upload(Connection *connection) {
    take_upload(g_steal_pointer(&connection->submission), connection->request->upload);
}

static void on_parent_found(void *context, Entry **parent, const char *failure) {
    Submission *submission = context;
    const Nbody__Submit *submit = submission->connection->request->submit;
    if (submit->has_after && !failure &&
        connection_check_job(submission->connection, *parent, submit->after, true, &submission->error))
        submission->parent = entry_hold(*parent);
    if (!submission->error && !failure)
        reserve(submission, submit->job_count, submission->row.rows_bytes, &submission->error);
    if (!has_ended(submission, failure))
        take_upload(submission, submit->first ? submit->first : &(Nbody__Upload)NBODY__UPLOAD__INIT);
}

void request_submit(Connection *connection) {
    const Nbody__Submit *submit = connection->request->submit;
    if (submit->token.len != SUBMIT_TOKEN_BYTES || submit->job_count == 0 || submit->job_count > MAX_JOBS ||
        submit->row_count > MAX_ROWS) {
        connection_send_error(connection, NBODY_ERROR_INPUT,
                              "a submission needs a token of %d bytes, from 1 to %d jobs, and at most 2^40 rows",
                              SUBMIT_TOKEN_BYTES, MAX_JOBS);
        connection_finish_request(connection);
        return;
    }
    Submission *submission = g_new(Submission, 1);
    *submission = (Submission){.connection = connection,
                               .service = connection->service,
                               .user = connection->user,
                               .row = {.count = submit->job_count,
                                       .uid = connection->user->uid,
                                       .rows_bytes = submit->row_count * sizeof(Particle),
                                       .token = g_bytes_new(submit->token.data, submit->token.len)},
                               .members = g_array_new(false, false, sizeof(Member))};
    g_array_set_clear_func(submission->members, member_clear);
    entries_find(connection->service, &submit->after, submit->has_after, on_parent_found, submission);
}
