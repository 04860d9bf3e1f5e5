// resubmit: queues the failed members of a sweep's folder again, with the daemon or with Slurm.
#include "client/commands/commands.h"
#include "client/input/job_file.h"
#include "client/output/results.h"
#include "client/output/terminal.h"
#include "client/requests.h"
#include "client/slurm.h"

#include <inttypes.h>
#include <string.h>

// One that was queued again, and has not been fetched since, still has its failure in its folder.
static bool has_failed(const Sweep *sweep, size_t member) {
    g_autoptr(json_t) row = sweep_row(sweep, member);
    g_autofree char *path = sweep_member_path(sweep, member);
    g_autofree char *held = folder_identity(path);
    json_t *attempts = json_object_get(json_array_get(sweep->members, member), "jobs");
    json_t *last = json_object_get(json_array_get(attempts, json_array_size(attempts) - 1), "identity");
    return g_strcmp0(json_string_value(json_object_get(row, "state")), "failed") == 0 &&
           (!last || g_strcmp0(json_string_value(last), held) == 0);
}

static bool load_member(const Sweep *sweep, size_t member, char **settings, GPtrArray *jobs, GError **error) {
    json_t *swept = json_object_get(json_array_get(sweep->members, member), "settings");
    for (char **setting = settings; setting && *setting; setting++) {
        g_autofree char *key = g_strndup(*setting, strcspn(*setting, "="));
        if (json_object_get(swept, key))
            return refuse(error, NBODY_ERROR_INPUT, "--set %s: the sweep varies this key; submit new jobs for it", key);
    }
    g_autofree char *folder = sweep_member_path(sweep, member);
    g_autofree char *staged = slurm_job_path(sweep, member);
    g_autofree char *path = staged ? g_steal_pointer(&staged) : g_build_filename(folder, "job.yaml", nullptr);
    g_autoptr(GPtrArray) one = job_file_load(path, settings, nullptr, error);
    if (!one)
        return false;
    LoadedJob *loaded = g_ptr_array_steal_index(one, 0);
    g_strfreev(loaded->settings);
    loaded->settings = sweep_settings(sweep, member);
    const LoadedJob *previous = jobs->len ? jobs->pdata[jobs->len - 1] : nullptr;
    if (previous && g_bytes_equal(previous->rows, loaded->rows)) {
        g_bytes_unref(loaded->rows);
        loaded->rows = g_bytes_ref(previous->rows);
    }
    g_ptr_array_add(jobs, loaded);
    return true;
}

static bool submit_to_daemon(const Options *options, Sweep *sweep, const GPtrArray *jobs, const size_t *members,
                             GError **error) {
    g_autoptr(Connection) connection = connection_open(options, error);
    uint64_t first = connection ? request_submit(connection, jobs, 0, error) : 0;
    if (!first)
        return false;
    print_job_ids(options, first, jobs->len);
    for (guint i = 0; i < jobs->len; i++) {
        g_autoptr(Nbody__JobInfo) info = request_info(connection, first + i, error);
        if (!info)
            return false;
        g_autofree char *identity = results_identity(info);
        sweep_add_attempt(json_array_get(sweep->members, members[i]), info->id, identity);
    }
    terminal_note("`nbody fetch --whole-sweep %" PRIu64 " -o %s` puts them in place of the failed ones", first,
                  sweep->path);
    return sweep_save(sweep, error);
}

bool command_resubmit(const Options *options, char **arguments, GError **error) {
    g_autoptr(Sweep) sweep = sweep_open(arguments[0], false, false, error);
    if (!sweep)
        return false;
    bool is_slurm = json_object_get(sweep->root, "slurm") != nullptr;
    if (arguments[1] && !is_slurm)
        return refuse(error, NBODY_ERROR_INPUT, "%s is not a sweep of Slurm's, and takes no sbatch options",
                      sweep->path);
    g_autoptr(GPtrArray) jobs = g_ptr_array_new_with_free_func(loaded_job_free);
    g_autofree size_t *members = g_new(size_t, json_array_size(sweep->members) + 1);
    for (size_t member = 0; member < json_array_size(sweep->members); member++) {
        members[jobs->len] = member;
        if (has_failed(sweep, member) && !load_member(sweep, member, options->settings, jobs, error))
            return false;
    }
    if (jobs->len == 0) {
        terminal_note("no member of %s has failed", sweep->path);
        print_job_ids(options, 0, 0);
        return true;
    }
    if (!is_slurm)
        return submit_to_daemon(options, sweep, jobs, members, error);
    return slurm_stage(sweep, jobs, members, error) &&
           slurm_submit(sweep, options, members, jobs->len, arguments + 1, error);
}
