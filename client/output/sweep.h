// A sweep's folder: a result folder for each member, named by its number; sweep.json, which lists the members; and
// sweep.csv, a table of their summaries.
#pragma once

#include "client/output/json.h"
#include "proto/job.h"

typedef struct {
    char *path;
    int lock;
    json_t *root;    // what sweep.json holds
    json_t *members; // objects, each with "settings" and "values", and "jobs" or "job_file"
} Sweep;

bool sweep_exists(const char *path);

// Locks the folder, waiting for other writers. With `creates`, a folder that holds no sweep gives an empty one.
Sweep *sweep_open(const char *path, bool creates, bool force, GError **error);

// Opens without a lock, for reading.
Sweep *sweep_read(const char *path, GError **error);

void sweep_close(Sweep *sweep);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Sweep, sweep_close)

// `settings` are "KEY=VALUE". The member is the sweep's.
json_t *sweep_add(Sweep *sweep, char *const *settings, size_t count, const Nbody__Job *job);

// Notes the daemon's job that a member now is. It is the last of the member's "jobs".
void sweep_add_attempt(json_t *member, uint64_t id, const char *identity);

char **sweep_settings(const Sweep *sweep, size_t member);
char *sweep_member_path(const Sweep *sweep, size_t member);

// The member's swept values and its summary, as one flat object with keys such as "gain.mean".
json_t *sweep_row(const Sweep *sweep, size_t member);

// Writes sweep.json and sweep.csv.
bool sweep_save(const Sweep *sweep, GError **error);
