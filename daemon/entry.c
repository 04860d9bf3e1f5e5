// One entry's way from state to state.
#include "daemon/entry.h"

#include "daemon/files.h"
#include "daemon/log.h"
#include "daemon/supervisor.h"

#include <inttypes.h>
#include <unistd.h>

constexpr double FIRST_RETRY_SECONDS = 0.5;
constexpr double LONGEST_RETRY_SECONDS = 30;

const char *state_name(JobState state) {
    static const char *const names[STATE_COUNT] = {"queued", "running", "paused", "done", "failed", "cancelled"};
    return names[state];
}

void entry_set_state(Entry *entry, JobState state) {
    entry->user->jobs[entry->info->state]--;
    entry->user->jobs[state]++;
    entry->info->state = state;
    entry_changed(entry);
}

void entry_set_result_bytes(Entry *entry, uint64_t bytes) {
    bytes += entry->stored->input_bytes;
    user_add_bytes(entry->user, (int64_t)(bytes - entry->info->stored_bytes));
    entry->info->stored_bytes = bytes;
}

void entry_dequeue(Entry *entry) {
    g_tree_remove(entry->user->runnable, GSIZE_TO_POINTER(entry->info->id));
    if (state_has_ended(entry->goal))
        g_queue_remove(&entry->service->to_close, entry);
    if (entry->trouble)
        g_queue_remove(&entry->service->delayed, entry);
    g_clear_pointer(&entry->trouble, g_free);
}

// The state that a restart would find.
static JobState resting_state(const Entry *entry) {
    return entry->info->state == STATE(RUNNING) ? STATE(QUEUED) : entry->info->state;
}

bool entry_is_settled(const Entry *entry) {
    return !entry->committing && entry->goal == resting_state(entry);
}

void entry_settle(Entry *entry) {
    if (entry->committing || state_has_ended(entry->info->state))
        return;
    if (entry->worker) {
        if (entry->goal != STATE(QUEUED))
            worker_stop_job(entry->worker,
                            state_has_ended(entry->goal) ? NBODY__ORDER__STOP__CLOSE : NBODY__ORDER__STOP__INTERRUPT);
        return;
    }
    entry_dequeue(entry);
    if (state_has_ended(entry->goal) && entry->info->has_started && !entry->service->disk_full)
        g_queue_push_tail(&entry->service->to_close, entry);
    else if (entry->goal != entry->info->state)
        entry_commit(entry, entry->goal, nullptr);
    else if (entry->goal == STATE(QUEUED) && !entry->parent)
        g_tree_insert(entry->user->runnable, GSIZE_TO_POINTER(entry->info->id), entry);
    entry_changed(entry);
}

void entry_set_goal(Entry *entry, JobState goal, const char *reason) {
    entry->goal = goal;
    text_replace(&entry->info->reason, reason);
    entry_settle(entry);
}

static void leave_parent(Entry *entry) {
    if (entry->parent)
        entry_unlisten(entry->parent, &entry->on_parent);
    entry->parent = nullptr;
}

static void on_parent_change(void *context) {
    Entry *entry = context;
    if (entry->parent && !state_has_ended(entry->parent->info->state))
        return;
    JobState ending = entry->parent ? entry->parent->info->state : STATE(CANCELLED);
    leave_parent(entry);
    if (ending == STATE(DONE)) {
        entry->stored->blocked = false;
        entry_save(entry);
        entry_settle(entry);
    } else if (!state_has_ended(entry->goal)) {
        g_autofree char *reason = g_strdup_printf("job %" PRIu64 ", which it was to follow, %s", entry->info->after,
                                                  ending == STATE(FAILED) ? "failed" : "was cancelled");
        entry_set_goal(entry, STATE(CANCELLED), reason);
    }
}

void entry_activate(Entry *entry, Entry *parent) {
    if (entry->stored->blocked) {
        entry->parent = parent;
        if (parent)
            entry_listen(parent, &entry->on_parent, on_parent_change, entry);
        on_parent_change(entry);
    }
    entry_settle(entry);
}

typedef struct {
    Entry *entry;
    JobRow row;
    JobBodies bodies;
    bool inlined;
    bool is_commit;
} Saving;

static void write_entry(Store *store, void *context) {
    const Saving *saving = context;
    database_update_job(store, &saving->row);
    if (saving->bodies.job)
        database_update_body(store, saving->row.id, saving->bodies.job);
    if (saving->bodies.checkpoint || !saving->inlined)
        database_update_inlined(store, saving->row.id, saving->bodies.spool, saving->bodies.checkpoint);
}

static void finish_commit(Entry *entry, JobState state, GBytes *spool) {
    entry->committing = false;
    entry->service->committing--;
    entry_set_state(entry, state);
    // Whoever follows the job is about to want its inlined results.
    if (spool && entry->listeners.length > 0 && !entry->bodies.spool)
        entry->bodies.spool = g_bytes_ref(spool);
    if (state_has_ended(state))
        log_line(state == STATE(FAILED) ? LOG_NOTICE : LOG_INFO, "job %" PRIu64 " of %s: %s: %s", entry->info->id,
                 entry->user->name, state_name(state), entry->info->reason ? entry->info->reason : "");
    entry_settle(entry);
}

static void finish_saving(void *context, const char *) {
    Saving *saving = context;
    if (saving->is_commit)
        finish_commit(saving->entry, saving->row.state, saving->bodies.spool);
    entry_release(saving->entry);
    job_bodies_clear(&saving->bodies);
    g_bytes_unref(saving->row.record);
    g_free(saving);
}

static void post_saving(Entry *entry, JobState state, JobBodies bodies, bool is_commit) {
    JobState shown = entry->info->state;
    entry->info->state = state;
    Saving *saving = g_new(Saving, 1);
    *saving = (Saving){entry_hold(entry), job_row_pack(entry->stored), bodies, entry->stored->inlined, is_commit};
    entry->info->state = shown;
    store_post(entry->service->store, STORE_INSIST, write_entry, finish_saving, saving);
}

void entry_save(Entry *entry) {
    JobState state = entry->committing ? entry->committing_to : resting_state(entry);
    post_saving(entry, state, (JobBodies){}, false);
}

void entry_commit(Entry *entry, JobState state, JobBodies *bodies) {
    entry_dequeue(entry);
    entry->goal = entry->committing_to = state;
    entry->committing = true;
    entry->service->committing++;
    entry->info->has_ended = state_has_ended(state);
    entry->info->ended = entry->info->has_ended ? seconds_since_1970() : 0;
    if (entry->info->has_ended)
        leave_parent(entry);
    post_saving(entry, state, bodies ? *bodies : (JobBodies){}, true);
    if (bodies)
        *bodies = (JobBodies){};
}

typedef struct {
    uv_work_t request;
    Entry *entry;
    uint64_t id;
    uint64_t submission;
    uint64_t rows_bytes;
} Removal;

static void remove_files(uv_work_t *request) {
    for (int file = 0; file < FILE_KINDS; file++) {
        Path path = path_of_job(((Removal *)request)->id, file);
        unlink(path.text);
    }
}

static void remove_record(Store *store, void *context) {
    Removal *removal = context;
    removal->rows_bytes = database_remove_job(store, removal->id, removal->submission);
    Path rows = path_of_rows(removal->submission);
    if (removal->rows_bytes > 0)
        unlink(rows.text);
}

static void finish_removal(void *context, const char *) {
    Removal *removal = context;
    Entry *entry = removal->entry;
    entry->committing = false;
    entry->removed = true;
    entry->user->jobs[entry->info->state]--;
    user_add_bytes(entry->user, -(int64_t)(entry->info->stored_bytes + removal->rows_bytes));
    entry_changed(entry);
    entry_release(entry);
    g_free(removal);
}

static void on_files_removed(uv_work_t *request, [[maybe_unused]] int status) {
    store_post(((Removal *)request)->entry->service->store, STORE_INSIST, remove_record, finish_removal, request);
}

// The files go first, because on a full disk the database may need their room.
void entry_remove(Entry *entry) {
    entry->committing = true;
    Removal *removal = g_new(Removal, 1);
    *removal = (Removal){.entry = entry_hold(entry), .id = entry->info->id, .submission = entry->stored->submission};
    uv_queue_work(&entry->service->loop, &removal->request, remove_files, on_files_removed);
}

void entry_delay(Entry *entry, const char *trouble) {
    entry->retry_delay = CLAMP(2 * entry->retry_delay, FIRST_RETRY_SECONDS, LONGEST_RETRY_SECONDS);
    entry->retry_at = seconds_monotonic() + entry->retry_delay;
    entry->trouble = g_strdup_printf("%s; it carries on when there is room", trouble);
    g_queue_push_tail(&entry->service->delayed, entry);
    entry_changed(entry);
}

void entries_retry_delayed(Service *service) {
    for (GList *link = service->delayed.head, *next; link; link = next) {
        next = link->next;
        Entry *entry = link->data;
        if (entry->retry_at <= seconds_monotonic())
            entry_settle(entry);
    }
}
