// A worker: one device, and the process that has it open. The process comes and goes; the Worker stays.
#pragma once

#include "daemon/channel.h"
#include "daemon/entry.h"

typedef enum {
    WORKER_ABSENT,
    WORKER_STARTING,
    WORKER_READY,   // busy if it has an entry
    WORKER_LEAVING, // until the process has exited and the channel is closed
} WorkerPhase;

struct Worker {
    Service *service;
    char *backend;
    unsigned index;
    char *device; // its name, once known
    uint64_t memory;
    char *error; // why it did not start
    double retry_at;
    double busy_seconds;
    uint64_t failures;

    WorkerPhase phase;
    uv_process_t process;
    Channel channel;
    int open_handles;
    bool opened; // the device
    bool dismissed;
    bool exited;
    char *cause;    // of the process's end, unless it was asked to go
    double blame;   // what that end counts against its job
    double silence; // seconds since it was last heard from
    bool patient;

    // The turn under way.
    Entry *entry;
    Nbody__Order__Stop stop;
    void *reading;     // set while the job is being read from the database
    bool has_reported; // progress
    bool on_credit;
    double assigned_at;
    double started_at; // 0 while it loads
    uint64_t start_step;
};

// Starts the first worker. Its report says how many more there are to be.
void workers_start(Service *service);
void worker_spawn(Worker *worker);
void worker_dismiss(Worker *worker);

// The workers of the devices, then the closer, then null.
Worker *worker_at(const Service *service, size_t index);

// Kills workers that have hung and dismisses those that have been idle, `seconds` after the last call.
void workers_supervise(Service *service, double seconds);
bool workers_are_gone(Service *service);

// turns.c
void worker_assign(Worker *worker, Entry *entry);
void worker_stop_job(Worker *worker, Nbody__Order__Stop stop);
void worker_take_report(Worker *worker, Nbody__Report *report);
void worker_lose_job(Worker *worker);

// scheduler.c: brings every user's usage up to now.
void scheduler_charge(Service *service);
