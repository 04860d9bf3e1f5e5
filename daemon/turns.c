// A job's turn on a worker, from the daemon's side: the assignment, and what each report means for the job.
#include "daemon/log.h"
#include "daemon/supervisor.h"

#include <inttypes.h>

static const double longest_report_interval = 0.1; // seconds

static void send_assignment(Worker *worker, const JobBodies *bodies) {
    const Config *config = &worker->service->config;
    const Nbody__StoredJob *stored = worker->entry->stored;
    Nbody__Assignment assignment = NBODY__ASSIGNMENT__INIT;
    assignment.id = stored->info->id;
    assignment.job = bytes_as_field(bodies->job);
    assignment.submission = stored->submission;
    assignment.rows_offset = stored->rows_offset;
    assignment.memory_limit = config->max_device_memory;
    assignment.checkpoint_interval = config->checkpoint_interval;
    assignment.save_seconds = stored->save_seconds;
    assignment.report_interval =
        MIN(longest_report_interval, MIN(config->policy.time_slice, config->checkpoint_interval) / 2);
    if (stored->inlined && bodies->checkpoint) {
        SET_FIELD(&assignment, spool, bytes_as_field(bodies->spool));
        SET_FIELD(&assignment, checkpoint, bytes_as_field(bodies->checkpoint));
    }
    Nbody__Order order = NBODY__ORDER__INIT;
    order.assignment = &assignment;
    SET_FIELD(&order, stop, worker->stop);
    channel_send(&worker->channel, &order.base);
}

// Takes the job off the worker. The caller settles or commits it.
static Entry *end_turn(Worker *worker) {
    scheduler_charge(worker->service);
    Entry *entry = g_steal_pointer(&worker->entry);
    worker->reading = nullptr;
    entry->worker = nullptr;
    entry->loading = false;
    return entry;
}

static void put_back(Entry *entry) {
    if (entry->info->state == STATE(RUNNING))
        entry_set_state(entry, STATE(QUEUED));
    entry_save(entry);
}

// A job that was cancelled stays so, whatever else goes wrong with it.
static void commit_failure(Entry *entry, const char *reason, JobBodies *bodies) {
    if (state_has_ended(entry->goal)) {
        entry_commit(entry, entry->goal, bodies);
        return;
    }
    text_replace(&entry->info->reason, reason);
    entry_commit(entry, STATE(FAILED), bodies);
}

// `context` points to the worker, and is its `reading` unless the turn has ended meanwhile.
static void on_bodies_read(void *context, JobBodies *bodies, const char *failure) {
    Worker *worker = *(Worker **)context;
    if (worker->reading == context && failure) {
        commit_failure(end_turn(worker), failure, nullptr);
    } else if (worker->reading == context) {
        worker->reading = nullptr;
        send_assignment(worker, bodies);
    }
    g_free(context);
}

void worker_assign(Worker *worker, Entry *entry) {
    entry_dequeue(entry);
    entry->worker = worker;
    entry->loading = true;
    worker->entry = entry;
    worker->stop = state_has_ended(entry->goal) ? NBODY__ORDER__STOP__CLOSE : NBODY__ORDER__STOP__NONE;
    worker->assigned_at = seconds_monotonic();
    worker->silence = 0;
    worker->started_at = 0;
    worker->patient = true;
    worker->has_reported = false;
    if (worker != worker->service->closer) {
        if (!entry->info->has_started)
            SET_FIELD(entry->info, started, seconds_since_1970());
        entry_set_state(entry, STATE(RUNNING));
    }
    if (entry->bodies.job) {
        send_assignment(worker, &entry->bodies);
        g_clear_pointer(&entry->bodies.job, g_bytes_unref);
    } else {
        worker->reading = g_memdup2(&worker, sizeof worker);
        entry_read_bodies(entry, on_bodies_read, worker->reading);
    }
}

void worker_stop_job(Worker *worker, Nbody__Order__Stop stop) {
    if (stop <= worker->stop)
        return;
    worker->stop = stop;
    Nbody__Order order = NBODY__ORDER__INIT;
    SET_FIELD(&order, stop, stop);
    if (!worker->reading)
        channel_send(&worker->channel, &order.base);
}

static void take_results(Entry *entry, Nbody__Report *report, JobBodies *bodies) {
    Nbody__StoredJob *stored = entry->stored;
    entry->rewinds += report->open_length < stored->open_length;
    stored->open_length = report->open_length;
    stored->closing_length = report->closing_length;
    stored->inlined = report->has_checkpoint;
    if (report->has_save_seconds)
        stored->save_seconds = report->save_seconds;
    g_clear_pointer(&entry->bodies.spool, g_bytes_unref);
    if (stored->inlined) {
        bodies->spool = g_bytes_new(report->spool.data, report->spool.len);
        bodies->checkpoint = g_bytes_new(report->checkpoint.data, report->checkpoint.len);
    }
    frame_free(entry->info->progress);
    entry->info->progress = g_steal_pointer(&report->progress);
    entry_set_result_bytes(entry, report->result_bytes);
    entry_changed(entry);
}

// Another device or build need not give the same bytes again, so what clients hold past the checkpoint is void.
static void note_device(Worker *worker) {
    Nbody__JobInfo *info = worker->entry->info;
    if (info->device && (!g_str_equal(info->device, worker->device) || !g_str_equal(info->version, NBODY_VERSION))) {
        g_free(info->note);
        info->note = g_strdup_printf("it carried on from step %" PRIu64 " on %s with version %s, after %s with %s",
                                     info->progress ? info->progress->steps : 0, worker->device, NBODY_VERSION,
                                     info->device, info->version);
        SET_FIELD(info, epoch, info->epoch + 1);
    }
    text_replace(&info->backend, worker->backend);
    text_replace(&info->device, worker->device);
    text_replace(&info->version, NBODY_VERSION);
}

static void take_start(Worker *worker, const char *damage) {
    Entry *entry = worker->entry;
    entry->loading = false;
    worker->started_at = seconds_monotonic();
    worker->start_step = entry->info->progress ? entry->info->progress->steps : 0;
    if (worker != worker->service->closer)
        note_device(worker);
    if (damage) {
        // The job may have been given another limit since, and so take another course.
        SET_FIELD(entry->info, epoch, entry->info->epoch + 1);
        text_replace(&entry->info->note, damage);
        log_line(LOG_WARNING, "job %" PRIu64 ": %s", entry->info->id, damage);
    }
}

static void take_checkpoint(Worker *worker) {
    Entry *entry = worker->entry;
    if (entry->info->progress && entry->info->progress->steps > worker->start_step) {
        entry->stored->strikes = 0;
        entry->retry_delay = 0;
    }
}

static void take_unstored(Worker *worker, const char *trouble) {
    Entry *entry = end_turn(worker);
    log_line(LOG_WARNING, "job %" PRIu64 ": %s", entry->info->id, trouble);
    service_check_disk(entry->service);
    put_back(entry);
    if (entry->goal == STATE(QUEUED))
        entry_delay(entry, trouble);
    else
        entry_commit(entry, entry->goal, nullptr);
}

void worker_take_report(Worker *worker, Nbody__Report *report) {
    Entry *entry = worker->entry;
    JobBodies bodies = {};
    if (report->has_open_length)
        take_results(entry, report, &bodies);
    switch (report->kind) {
    case NBODY__REPORT__KIND__STARTED:
        take_start(worker, report->text);
        break;
    case NBODY__REPORT__KIND__PROGRESS:
        // A job that outlasts one report is worth a write to say when and where it started.
        if (!worker->has_reported)
            entry_save(entry);
        worker->has_reported = true;
        break;
    case NBODY__REPORT__KIND__CHECKPOINTED:
        take_checkpoint(worker);
        entry_save(entry);
        break;
    case NBODY__REPORT__KIND__PARKED:
        take_checkpoint(worker);
        put_back(end_turn(worker));
        entry_settle(entry);
        break;
    case NBODY__REPORT__KIND__DONE:
        text_replace(&entry->info->reason, report->text);
        entry_commit(end_turn(worker), STATE(DONE), &bodies);
        break;
    case NBODY__REPORT__KIND__FAILED:
    case NBODY__REPORT__KIND__CLOSED:
        commit_failure(end_turn(worker), report->text, &bodies);
        break;
    case NBODY__REPORT__KIND__UNSTORED:
        take_unstored(worker, report->text);
        break;
    default:
        break;
    }
    job_bodies_clear(&bodies);
}

void worker_lose_job(Worker *worker) {
    Entry *entry = end_turn(worker);
    entry->stored->strikes += worker->blame;
    bool is_to_blame = entry->stored->strikes >= (double)worker->service->config.worker_failures;
    if (worker == worker->service->closer && is_to_blame) {
        entry_commit(entry, entry->goal, nullptr);
        return;
    }
    put_back(entry);
    if (is_to_blame && !state_has_ended(entry->goal)) {
        g_autofree char *reason = g_strdup_printf("it kept killing its worker; the last time: %s", worker->cause);
        entry_set_goal(entry, STATE(FAILED), reason);
    } else {
        entry_settle(entry);
    }
}
