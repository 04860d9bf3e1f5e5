// A job as the daemon holds it, and its way from state to state.
//
// `goal` is the state that the job is bound for. A request only sets the goal; entry_settle takes the next step toward
// it whenever the job is free to. A new state, RUNNING apart, is shown only once it is in the database.
#pragma once

#include "daemon/database.h"
#include "daemon/user.h"

typedef Nbody__JobInfo__State JobState;
typedef struct Entry Entry;

// Is called some time after the entry has changed, never from inside the change. It may stop listening then,
// and may be called when there is nothing new.
typedef struct {
    GList link;
    void (*on_change)(void *context);
} Listener;

struct Entry {
    Service *service;
    User *user;
    unsigned references;
    Nbody__StoredJob *stored;
    Nbody__JobInfo *info; // stored->info
    JobBodies bodies;     // what is at hand of them
    JobState goal;
    Worker *worker; // that has it
    Entry *parent;  // that it waits for
    Listener on_parent;
    GQueue listeners;

    bool changed;    // it is in service->changed
    bool committing; // a new state, or its removal, is on its way to the disk
    JobState committing_to;
    bool removed;
    bool loading;     // a worker may be about to cut the spool back
    unsigned rewinds; // how often one has
    char *trouble;    // why its last turn could not be stored, while it waits to try again
    double retry_at;
    double retry_delay;
};

static inline bool state_has_ended(JobState state) {
    return state >= STATE(DONE);
}

const char *state_name(JobState state);

// Takes `stored`, and gives a reference to the entry for its id. If there is one already, that one is the newer.
Entry *entry_adopt(Service *service, Nbody__StoredJob *stored);
Entry *entry_find(Service *service, uint64_t id);
Entry *entry_hold(Entry *entry);
void entry_release(Entry *entry);

// Finds entries in memory or in the database. `entries` has null for an id that is no job, and is valid during the
// call.
typedef void (*EntriesFound)(void *context, Entry **entries, const char *failure);
void entries_find(Service *service, const uint64_t *ids, size_t count, EntriesFound on_found, void *context);

// Reads the job and its inlined results. The callee may take them.
typedef void (*BodiesRead)(void *context, JobBodies *bodies, const char *failure);
void entry_read_bodies(Entry *entry, BodiesRead on_read, void *context);

// Puts a job that is stored as queued or paused to work, behind `parent` if it is blocked.
void entry_activate(Entry *entry, Entry *parent);

void entry_set_goal(Entry *entry, JobState goal, const char *reason);
void entry_settle(Entry *entry);
bool entry_is_settled(const Entry *entry);

// Takes it out of whichever line it waits in.
void entry_dequeue(Entry *entry);

// For the changes that are not stored: to RUNNING and back.
void entry_set_state(Entry *entry, JobState state);
void entry_set_result_bytes(Entry *entry, uint64_t bytes);

// Stores the job as it is.
void entry_save(Entry *entry);

// Stores the job in a new state, with those of `bodies` that are set, which it takes. `bodies` may be null.
void entry_commit(Entry *entry, JobState state, JobBodies *bodies);

// Deletes a job that has ended, and its files.
void entry_remove(Entry *entry);

// Keeps a job whose turn could not be stored out of the queue for a while, longer each time.
void entry_delay(Entry *entry, const char *trouble);
void entries_retry_delayed(Service *service);

void entry_listen(Entry *entry, Listener *listener, void (*on_change)(void *context), void *context);
void entry_unlisten(Entry *entry, Listener *listener);
void entry_changed(Entry *entry);
void entries_all_changed(Service *service);
void entries_notify(Service *service);
