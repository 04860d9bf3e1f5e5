// sbatch, and the task that it has Slurm run.
#include "client/commands/commands.h"
#include "client/input/file_names.h"
#include "client/input/job_file.h"
#include "client/local_run.h"
#include "client/output/terminal.h"
#include "client/signals.h"
#include "client/slurm.h"

#include <signal.h>

// A submission that sbatch turned down leaves a sweep with no array, which the next attempt may replace.
static bool check_folder(const Sweep *sweep, bool force, GError **error) {
    bool is_new = json_array_size(sweep->members) == 0;
    bool was_refused =
        !json_object_get(sweep->root, "slurm") && json_object_get(json_array_get(sweep->members, 0), "job_file");
    g_autofree char *script = g_build_filename(sweep->path, "task.sh", nullptr);
    return force || was_refused || (is_new && !g_file_test(script, G_FILE_TEST_EXISTS)) ||
           refuse(error, NBODY_ERROR_INPUT,
                  "%s holds %s already; choose another folder with -o, or overwrite it with --force", sweep->path,
                  is_new ? "a task.sh" : "a sweep");
}

// Without --force, only a folder that no run has written to will do.
static bool check_member(const Sweep *sweep, size_t member, bool force, GError **error) {
    g_autofree char *path = sweep_member_path(sweep, member);
    g_autofree char *identity = folder_identity(path);
    return force || !identity ||
           refuse(error, NBODY_ERROR_INPUT,
                  "%s holds another job's results; choose another folder with -o, or overwrite it with --force", path);
}

bool command_sbatch(const Options *options, char **arguments, GError **error) {
    if (!results_find_format(options->format, error) || !local_run_check_backend(options->backend, error))
        return false;
    if (arguments[1] && *arguments[1] != '-')
        return refuse(error, NBODY_ERROR_INPUT, "'%s' is not an option of sbatch; give one JOB", arguments[1]);
    g_autoptr(GPtrArray) jobs = job_file_load(arguments[0], options->settings, options->sweeps, error);
    if (!jobs)
        return false;
    const char *name = ((const LoadedJob *)jobs->pdata[0])->job->name;
    g_autofree char *path = options->output ? g_strdup(options->output) : folder_choose(name, nullptr, nullptr, error);
    g_autoptr(Sweep) sweep = path ? sweep_open(path, true, options->force, error) : nullptr;
    if (!sweep || !check_folder(sweep, options->force, error))
        return false;
    json_array_clear(sweep->members);
    json_object_del(sweep->root, "slurm");
    g_autofree size_t *members = g_new(size_t, jobs->len);
    for (size_t i = 0; i < jobs->len; i++) {
        const LoadedJob *loaded = jobs->pdata[i];
        members[i] = i;
        sweep_add(sweep, loaded->settings, g_strv_length(loaded->settings), loaded->job);
        if (!check_member(sweep, i, options->force, error))
            return false;
    }
    if (!slurm_stage(sweep, jobs, members, error) || !slurm_write_script(sweep, options, name, error) ||
        !slurm_submit(sweep, options, members, jobs->len, arguments + 1, error))
        return false;
    terminal_note("%u task%s will write into %s", jobs->len, jobs->len == 1 ? "" : "s", path);
    return true;
}

static bool start_task(Run *run, Options options, const char *folder, const char *number, GError **error) {
    g_autoptr(Sweep) sweep = sweep_open(folder, false, false, error);
    if (!sweep)
        return false;
    guint64 member;
    g_autofree char *job_path =
        g_ascii_string_to_unsigned(number, 10, 0, SIZE_MAX, &member, nullptr) ? slurm_job_path(sweep, member) : nullptr;
    if (!job_path)
        return refuse(error, NBODY_ERROR_INPUT, "%s has no task '%s'", folder, number);
    g_auto(GStrv) settings = sweep_settings(sweep, member);
    g_autofree char *path = sweep_member_path(sweep, member);
    g_clear_pointer(&sweep, sweep_close);
    g_autoptr(GPtrArray) jobs = job_file_load(job_path, nullptr, nullptr, error);
    if (!jobs)
        return false;
    LoadedJob *loaded = jobs->pdata[0];
    g_strfreev(loaded->settings);
    loaded->settings = g_steal_pointer(&settings);
    job_adopt_inputs(loaded->job);
    options.output = path;
    return local_run_start(run, &options, jobs, error);
}

bool command_task(const Options *options, char **arguments, GError **error) {
    const ParticleFormat *format = results_find_format(options->format, error);
    if (!format || !local_run_check_backend(options->backend, error))
        return false;
    signals_catch();
    g_auto(Run) run = {};
    g_autoptr(Nbody__JobInfo) info =
        start_task(&run, *options, arguments[0], arguments[1], error)
            ? run_follow(&run, options, format, (Following){.waits = true, .shows_progress = true}, error)
            : nullptr;
    run_clear(&run); // which waits for the checkpoint
    g_autoptr(Sweep) sweep = sweep_open(arguments[0], false, false, info ? error : nullptr);
    bool is_listed = sweep && sweep_save(sweep, info ? error : nullptr);
    g_clear_pointer(&sweep, sweep_close);
    if (!info && signals_pending() == SIGUSR1) {
        signals_dismiss();
        g_clear_error(error);
        return slurm_requeue(error);
    }
    return is_listed && info && info->state == NBODY__JOB_INFO__STATE__DONE;
}
