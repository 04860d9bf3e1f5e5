// The daemon: what its parts share, and its life from start to stop. All of it belongs to the loop's thread.
#pragma once

#include "daemon/config.h"
#include "daemon/store.h"

typedef struct Worker Worker;

typedef struct {
    Config config;
    uv_loop_t loop;
    Store *store;
    double started_at;
    int exit_status;
    int worker_lock;   // held by the daemon and by each worker
    int64_t admin_gid; // -1 if there is none

    GPtrArray *users;
    GHashTable *entries; // id -> Entry: every active job, and ended ones while they are in use
    uint64_t last_id;
    GQueue changed;      // entries whose listeners are to be told
    GQueue to_close;     // entries that wait for `closer`
    GQueue delayed;      // entries that wait to try the disk again
    unsigned committing; // entries whose new state is on its way to the disk

    char *worker_program;
    GPtrArray *workers; // one a device
    Worker *closer;     // writes the closing records of a parked job on the CPU, so that a cancel waits for no device
    double charged_at;

    uv_pipe_t listener;
    bool owns_socket;
    GQueue connections;
    GQueue drainers; // connections that wait for the devices to fall idle

    bool serving;
    bool draining;
    bool stopping;
    bool disk_full;
    uint64_t free_bytes;
    double usage_saved_at;
    double retention_due_at;
    double watchdog_due_at;

    uv_idle_t wake;
    uv_timer_t tick;
    uv_signal_t signals[2];
} Service;

// Takes the state folder over and starts the first worker, or says why not. service->config must be set.
bool service_start(Service *service);

// Serves until a signal says to stop, and returns the exit status.
int service_run(Service *service);

// Has listeners told and the scheduler run, once the current callback has returned.
void service_wake(Service *service);

// Opens the doors, once the first worker has said what devices there are.
void service_serve(Service *service);

// Checkpoints what runs, and ends the loop.
void service_stop(Service *service);
void service_fail(Service *service, const char *message);

// Updates free_bytes and disk_full.
void service_check_disk(Service *service);

// recovery.c: enters, locks and reads the state folder.
bool service_recover(Service *service, GError **error);

// listen.c
bool service_listen(Service *service, GError **error);
void service_stop_listening(Service *service);

// scheduler.c: starts and stops jobs as the shares, limits and holds now require.
void scheduler_run(Service *service);
