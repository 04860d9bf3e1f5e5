#include "daemon/user.h"

#include "daemon/entry.h"

#include <inttypes.h>
#include <pwd.h>

static int compare_ids(const void *left, const void *right) {
    return (left > right) - (left < right);
}

User *user_get(Service *service, uid_t uid) {
    for (size_t i = 0; i < service->users->len; i++) {
        User *user = service->users->pdata[i];
        if (user->uid == uid)
            return user;
    }
    g_autofree char *number = g_strdup_printf("%u", uid);
    const struct passwd *account = getpwuid(uid);
    char *name = g_utf8_make_valid(account ? account->pw_name : number, -1);
    const double *weight = g_hash_table_lookup(service->config.weights, name);
    if (!weight)
        weight = g_hash_table_lookup(service->config.weights, number);
    User *user = g_new(User, 1);
    *user = (User){.service = service,
                   .uid = uid,
                   .name = name,
                   .share = share_new(weight ? *weight : 1, service->config.policy),
                   .runnable = g_tree_new(compare_ids)};
    g_ptr_array_add(service->users, user);
    return user;
}

const char *user_hold(const User *user) {
    uint64_t limit = user->service->config.max_stored;
    if (user->service->disk_full)
        return "the daemon's disk is full; it carries on when there is room";
    if (limit > 0 && user->stored_bytes > limit)
        return "its owner is past the quota of stored bytes; it carries on when `nbody rm` has made room";
    return nullptr;
}

void user_add_bytes(User *user, int64_t bytes) {
    const char *before = user_hold(user);
    user->stored_bytes += bytes;
    if (user_hold(user) != before)
        entries_all_changed(user->service);
}

// With this much to spare, what the last tick found on the disk will do.
constexpr uint64_t AMPLE_BYTES = UINT64_C(4) << 30;

bool user_check_room(User *user, uint64_t jobs, uint64_t bytes, GError **error) {
    Service *service = user->service;
    const Config *config = &service->config;
    uint64_t active =
        user->jobs[STATE(QUEUED)] + user->jobs[STATE(RUNNING)] + user->jobs[STATE(PAUSED)] + user->reserved_jobs;
    if (jobs > 0 && config->max_jobs > 0 && active + jobs > config->max_jobs)
        return refuse(error, NBODY_ERROR_DENIED,
                      "%s has %" PRIu64 " jobs in the queue, and %" PRIu64 " more would pass the limit of %" PRIu64
                      ": wait for some to end",
                      user->name, active, jobs, config->max_jobs);
    if (config->max_stored > 0 && user->stored_bytes + user->reserved_bytes + bytes > config->max_stored) {
        g_autofree char *stored = g_format_size(user->stored_bytes + user->reserved_bytes);
        g_autofree char *more = g_format_size(bytes);
        g_autofree char *excess =
            bytes > 0 ? g_strdup_printf("and %s more would pass", more) : g_strdup("which is past");
        g_autofree char *limit = g_format_size(config->max_stored);
        return refuse(error, NBODY_ERROR_DENIED, "%s stores %s, %s the quota of %s: make room with `nbody rm`",
                      user->name, stored, excess, limit);
    }
    if (service->free_bytes < service->config.keep_free + bytes + AMPLE_BYTES)
        service_check_disk(service);
    return service->free_bytes >= config->keep_free + bytes ||
           refuse(error, NBODY_ERROR_DENIED, "the daemon's disk is full: make room with `nbody rm`, or ask an admin");
}

static void write_usage(Store *store, void *usage) {
    database_save_usage(store, usage);
}

static void free_usage(void *usage, const char *) {
    g_free(usage);
}

void users_save_usage(Service *service) {
    for (size_t i = 0; i < service->users->len; i++) {
        User *user = service->users->pdata[i];
        if (user->device_seconds == user->saved_seconds)
            continue;
        user->saved_seconds = user->device_seconds;
        UsageRow usage = {user->uid, user->share.usage, user->device_seconds, seconds_since_1970()};
        store_post(service->store, STORE_TRY, write_usage, free_usage, g_memdup2(&usage, sizeof usage));
    }
}
