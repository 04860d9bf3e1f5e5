// Takes the state folder over from the last daemon, however that one ended.
#include "daemon/entry.h"
#include "daemon/files.h"
#include "daemon/log.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

constexpr int RESERVE_BYTES = 16 << 20;
constexpr int LOCK_POLL_MICROSECONDS = 10000;
constexpr int EXIT_SECONDS = 1;      // for a daemon that has just been killed to be gone
constexpr int HANDOVER_SECONDS = 10; // for a private daemon whose client has died to write its checkpoint
constexpr int WORKER_EXIT_SECONDS = 60;

#define DAEMON_LOCK "daemon.lock"

// A disk that is mounted for the purpose counts as empty.
static bool holds_other_files(void) {
    g_autoptr(GDir) folder = g_dir_open(".", 0, nullptr);
    bool found = false;
    for (const char *name; folder && !found && (name = g_dir_read_name(folder));)
        found = !g_str_equal(name, "lost+found");
    return found && !g_file_test(DAEMON_LOCK, G_FILE_TEST_EXISTS);
}

static bool enter_folder(const char *path, GError **error) {
    struct stat status;
    if (g_mkdir_with_parents(path, 0700) != 0 || chdir(path) != 0 || stat(".", &status) != 0)
        return file_fail(error, "use the state folder", path);
    if (status.st_uid != geteuid() && access(".", W_OK) != 0)
        return refuse(error, NBODY_ERROR_DENIED, "the state folder %s belongs to another user", path);
    // The daemon closes its folder to others and deletes files in it, so it must not take one that was named by
    // mistake.
    if ((status.st_mode & S_ISVTX) != 0 || holds_other_files())
        return refuse(error, NBODY_ERROR_DENIED,
                      "the state folder %s is shared or holds other files: name a new or empty one", path);
    return (status.st_mode & 0077) == 0 || chmod(".", 0700) == 0 || file_fail(error, "keep other users out of", path);
}

// The descriptor stays open for as long as the process lives.
static int take_lock(const char *folder, const char *name, double patience, const char *holder, GError **error) {
    int fd = file_open_to_write(name, error);
    for (double deadline = seconds_monotonic() + patience; fd >= 0 && flock(fd, LOCK_EX | LOCK_NB) != 0;) {
        if (errno != EWOULDBLOCK)
            file_fail(error, "lock", folder);
        else if (seconds_monotonic() >= deadline)
            g_set_error(error, NBODY_ERROR, NBODY_ERROR_FAILED, "the state folder %s is in use by %s", folder, holder);
        if (*error) {
            close(fd);
            return -1;
        }
        g_usleep(LOCK_POLL_MICROSECONDS);
    }
    return fd;
}

static void remove_unclaimed_rows(Store *store) {
    g_autoptr(GDir) folder = g_dir_open(FOLDER_ROWS, 0, nullptr);
    for (const char *name; folder && (name = g_dir_read_name(folder));) {
        uint64_t submission = g_ascii_strtoull(name, nullptr, 10);
        Path path = path_of_rows(submission);
        if (!database_has_submission(store, submission) && !store_has_failed(store))
            unlink(path.text);
    }
}

// New jobs would take the ids of files that the database has never heard of, and carry on from their checkpoints.
static void check_job_files(Store *store) {
    uint64_t last_id = database_last_id(store);
    g_autoptr(GDir) folder = g_dir_open(FOLDER_JOBS, 0, nullptr);
    for (const char *name; folder && (name = g_dir_read_name(folder));) {
        uint64_t id = g_ascii_strtoull(name, nullptr, 10);
        if (id <= last_id)
            continue;
        g_autofree char *message =
            g_strdup_printf("queue.db does not know job %" PRIu64 ", whose files are in " FOLDER_JOBS
                            "/: restore the state folder whole, or move it away",
                            id);
        store_fail(store, message);
    }
}

static void prepare(Store *store, void *) {
    database_prepare(store);
    check_job_files(store);
    remove_unclaimed_rows(store);
}

static void read_users(Store *store, Service *service) {
    g_autoptr(GArray) totals = g_array_new(false, false, sizeof(TotalRow));
    database_totals(store, totals);
    for (size_t i = 0; i < totals->len; i++) {
        const TotalRow *total = &g_array_index(totals, TotalRow, i);
        User *user = user_get(service, total->uid);
        user->jobs[MIN(total->state, STATE_COUNT - 1)] += total->count;
        user_add_bytes(user, total->bytes);
    }
    g_autoptr(GArray) usages = g_array_new(false, false, sizeof(UsageRow));
    database_usages(store, usages);
    for (size_t i = 0; i < usages->len; i++) {
        const UsageRow *usage = &g_array_index(usages, UsageRow, i);
        User *user = user_get(service, usage->uid);
        user->share.usage = usage->usage;
        user->device_seconds = user->saved_seconds = usage->device_seconds;
        share_advance(&user->share, MAX(0, seconds_since_1970() - usage->saved_at), 0, service->config.policy);
    }
}

typedef struct {
    Service *service;
    GPtrArray *active;  // entries, newest first
    GPtrArray *parents; // for each, the entry that it waits for, or null
} Recovery;

static void read_state(Store *store, void *context) {
    Recovery *recovery = context;
    Service *service = recovery->service;
    service->last_id = database_last_id(store);
    service->draining = database_setting(store, "draining");
    read_users(store, service);

    Nbody__List list = NBODY__LIST__INIT;
    list.which = NBODY__LIST__WHICH__ACTIVE;
    list.limit = UINT32_MAX;
    g_autoptr(GPtrArray) jobs = g_ptr_array_new();
    database_list(store, &list, 0, SIZE_MAX, jobs);
    for (size_t i = 0; i < jobs->len; i++) {
        Nbody__StoredJob *stored = jobs->pdata[i];
        Nbody__StoredJob *parent = stored->blocked ? database_job(store, stored->info->after) : nullptr;
        g_ptr_array_add(recovery->active, entry_adopt(service, stored));
        g_ptr_array_add(recovery->parents, parent ? entry_adopt(service, parent) : nullptr);
    }
}

bool service_recover(Service *service, GError **error) {
    const Config *config = &service->config;
    // The socket's path is the only one that is used after the working directory has changed.
    g_autofree char *socket = g_canonicalize_filename(config->socket, nullptr);
    text_replace(&service->config.socket, socket);
    const char *folder = config->state_dir;
    double patience = config->private_daemon ? HANDOVER_SECONDS : EXIT_SECONDS;
    if (!enter_folder(folder, error) || take_lock(folder, DAEMON_LOCK, patience, "another nbodyd", error) < 0)
        return false;
    if (g_mkdir_with_parents(FOLDER_JOBS, 0700) != 0 || g_mkdir_with_parents(FOLDER_ROWS, 0700) != 0)
        return file_fail(error, "make folders in", folder);
    // The workers of a daemon that was killed follow it within moments, but until then they can write.
    service->worker_lock = take_lock(folder, "workers.lock", WORKER_EXIT_SECONDS, "a worker that does not exit", error);
    if (service->worker_lock < 0)
        return false;

    g_autoptr(GPtrArray) active = g_ptr_array_new_with_free_func((GDestroyNotify)entry_release);
    g_autoptr(GPtrArray) parents = g_ptr_array_new_with_free_func((GDestroyNotify)entry_release);
    service->store = store_open(&service->loop, config->private_daemon ? 0 : RESERVE_BYTES, error);
    if (!service->store || !store_run_now(service->store, prepare, nullptr, error) ||
        !store_run_now(service->store, read_state, &(Recovery){service, active, parents}, error) ||
        !folder_sync(".", error))
        return false;
    if (!config->private_daemon)
        store_lengthen_log();
    for (size_t i = active->len; i-- > 0;)
        entry_activate(active->pdata[i], parents->pdata[i]);
    if (active->len > 0)
        log_line(LOG_INFO, "carrying on with %u jobs", active->len);
    return true;
}
