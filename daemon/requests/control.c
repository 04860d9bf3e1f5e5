// Pause, resume, cancel and remove. Each job of a request waits until it is settled, is acted on, and is waited for
// again.
#include "daemon/requests/requests.h"
#include "proto/job.h"

#include <inttypes.h>

constexpr int MAX_IDS = 100000;

typedef struct Control Control;

typedef struct {
    Control *control;
    uint64_t id;
    Entry *entry;
    Listener listener;
    bool acted;
    GBytes *job; // what it is to carry on as, once that has been checked
    bool checking;
    GError *error;
} Target;

struct Control {
    Connection *connection;
    const Nbody__Control *request;
    Target *targets;
    size_t unfinished;
};

static void advance(void *context);

static bool refuse_state(Target *target, const char *remedy) {
    return refuse(&target->error, NBODY_ERROR_FAILED, "job %" PRIu64 " is %s%s", target->id,
                  state_name(target->entry->info->state), remedy);
}

static bool stop_job(Target *target, JobState goal, const char *verb) {
    Entry *entry = target->entry;
    if (entry->info->state == goal)
        return true;
    if (state_has_ended(entry->info->state))
        return refuse_state(target, " already");
    g_autofree char *reason = g_strdup_printf("%s by %s", verb, target->control->connection->user->name);
    entry_set_goal(entry, goal, reason);
    return true;
}

static bool pause_job(Target *target) {
    return stop_job(target, STATE(PAUSED), "paused");
}

static bool cancel_job(Target *target) {
    return stop_job(target, STATE(CANCELLED), "cancelled");
}

static bool remove_job(Target *target) {
    if (!state_has_ended(target->entry->info->state))
        return refuse_state(target, ": cancel it first");
    entry_remove(target->entry);
    return true;
}

static void on_job_read(void *context, JobBodies *bodies, const char *failure) {
    Target *target = context;
    Nbody__Job *after = target->control->request->job;
    Nbody__Job *before = nullptr;
    target->checking = false;
    if (failure) {
        g_set_error_literal(&target->error, NBODY_ERROR, NBODY_ERROR_FAILED, failure);
    } else {
        ProtobufCBinaryData packed = bytes_as_field(bodies->job);
        before = frame_unpack(&nbody__job__descriptor, packed.data, packed.len, &target->error);
    }
    if (before && (target->job = job_admit(target->entry->service, after, &target->error)))
        job_check_extension(before, after, &target->error);
    frame_free(before);
    advance(target);
}

static bool resume_job(Target *target) {
    Entry *entry = target->entry;
    Nbody__StoredJob *stored = entry->stored;
    JobState state = entry->info->state;
    if (state < STATE(PAUSED))
        return !target->job || refuse_state(target, ": pause it before changing it");
    if (state == STATE(DONE) && !target->job)
        return refuse_state(target, ": to carry it on, give it a later end or a higher limit with --set");
    if (state_has_ended(state) && !user_check_room(entry->user, 1, 0, &target->error))
        return false;
    if (state_has_ended(state) || target->job)
        SET_FIELD(entry->info, epoch, entry->info->epoch + 1);
    stored->closing_length = 0;
    stored->strikes = 0;
    text_replace(&entry->info->reason, nullptr);
    g_clear_pointer(&entry->bodies.job, g_bytes_unref);
    entry_commit(entry, STATE(QUEUED), &(JobBodies){.job = g_steal_pointer(&target->job)});
    if (state_has_ended(state) && stored->blocked) {
        // It waits again for a job that has been resumed too; otherwise its owner has overruled the wait.
        Entry *parent = entry_find(entry->service, entry->info->after);
        stored->blocked = parent && !state_has_ended(parent->goal);
        entry_activate(entry, parent);
        entry_save(entry);
    }
    return true;
}

static bool (*const actions[])(Target *target) = {
    [NBODY__CONTROL__ACTION__PAUSE] = pause_job,
    [NBODY__CONTROL__ACTION__RESUME] = resume_job,
    [NBODY__CONTROL__ACTION__CANCEL] = cancel_job,
    [NBODY__CONTROL__ACTION__REMOVE] = remove_job,
};

static void finish_one(Control *control) {
    if (--control->unfinished > 0)
        return;
    size_t count = control->request->n_ids;
    g_autofree Nbody__Error *errors = g_new(Nbody__Error, count);
    Nbody__Outcome outcome = NBODY__OUTCOME__INIT;
    g_autofree Nbody__Error **pointers = outcome.errors = g_new(Nbody__Error *, count);
    for (size_t i = 0; i < count; i++) {
        const Target *target = &control->targets[i];
        if (!target->error)
            continue;
        Nbody__Error *error = pointers[outcome.n_errors++] = &errors[i];
        nbody__error__init(error);
        error->code = target->error->code;
        error->message = target->error->message;
        SET_FIELD(error, id, target->id);
    }
    Connection *connection = control->connection;
    connection_send(connection, REPLY(OUTCOME, outcome, &outcome));
    for (size_t i = 0; i < count; i++) {
        g_clear_error(&control->targets[i].error);
        g_bytes_unref(control->targets[i].job);
    }
    g_free(control->targets);
    g_free(control);
    connection_finish_request(connection);
}

// True once there is nothing more to wait for.
static bool try_target(Target *target) {
    Entry *entry = target->entry;
    const Nbody__Control *request = target->control->request;
    if (target->checking || (!target->error && !entry_is_settled(entry)))
        return false;
    if (target->error)
        return true;
    if (target->acted) {
        // The job may have reached its own end first, which asking again reports.
        if (state_has_ended(entry->info->state) &&
            (request->action == NBODY__CONTROL__ACTION__PAUSE || request->action == NBODY__CONTROL__ACTION__CANCEL))
            actions[request->action](target);
        return true;
    }
    if (!connection_check_job(target->control->connection, entry, target->id, true, &target->error))
        return true;
    if (request->job && !target->job) {
        target->checking = true;
        entry_read_bodies(entry, on_job_read, target);
        return false;
    }
    target->acted = true;
    return !actions[request->action](target) || entry_is_settled(entry);
}

static void advance(void *context) {
    Target *target = context;
    if (!try_target(target))
        return;
    entry_unlisten(target->entry, &target->listener);
    finish_one(target->control);
}

static void on_found(void *context, Entry **entries, const char *failure) {
    Connection *connection = context;
    if (failure) {
        connection_send_error(connection, NBODY_ERROR_FAILED, "%s", failure);
        connection_finish_request(connection);
        return;
    }
    const Nbody__Control *request = connection->request->control;
    Control *control = g_new(Control, 1);
    *control = (Control){connection, request, g_new0(Target, request->n_ids), 1};
    for (size_t i = 0; i < request->n_ids; i++) {
        Target *target = &control->targets[i];
        *target = (Target){.control = control, .id = request->ids[i], .entry = entries[i]};
        if (!connection_check_job(connection, entries[i], target->id, true, &target->error))
            continue;
        control->unfinished++;
        entry_listen(target->entry, &target->listener, advance, target);
        advance(target);
    }
    finish_one(control);
}

void request_control(Connection *connection) {
    const Nbody__Control *request = connection->request->control;
    if (request->n_ids <= MAX_IDS &&
        (!request->job || (request->action == NBODY__CONTROL__ACTION__RESUME && request->n_ids == 1))) {
        entries_find(connection->service, request->ids, request->n_ids, on_found, connection);
        return;
    }
    connection_send_error(connection, NBODY_ERROR_INPUT,
                          "a Control may name at most %d jobs, and carry a job only to resume a single one", MAX_IDS);
    connection_finish_request(connection);
}
