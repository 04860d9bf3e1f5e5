// A user: their share, their queue, and what counts against their limits.
#pragma once

#include "daemon/service.h"
#include "daemon/share.h"

#define STATE(name) NBODY__JOB_INFO__STATE__##name
constexpr int STATE_COUNT = STATE(CANCELLED) + 1;

typedef struct {
    Service *service;
    uid_t uid;
    char *name;
    Share share;
    double device_seconds;
    double saved_seconds; // device_seconds as the database has it
    GTree *runnable;      // id -> Entry: a user's jobs run in the order of their ids

    uint64_t jobs[STATE_COUNT];
    uint64_t stored_bytes;
    uint64_t reserved_jobs; // by submissions under way; so is the next
    uint64_t reserved_bytes;

    uint64_t connections;
    size_t buffered_bytes; // of frames, requests and replies that the user's connections hold
    unsigned chunks;       // of results, on their way to this user
    GQueue starved;        // followers that wait for fewer chunks to be
} User;

// Users last as long as the daemon does.
User *user_get(Service *service, uid_t uid);
void user_add_bytes(User *user, int64_t bytes);

// Why the user's jobs may not write just now, or null.
const char *user_hold(const User *user);

// Checks that the user may have so many more active jobs and stored bytes.
bool user_check_room(User *user, uint64_t jobs, uint64_t bytes, GError **error);

void users_save_usage(Service *service);
