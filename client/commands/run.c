// run: a job on the shared daemon or on a private one, with its results written as they arrive.
#include "client/commands/commands.h"
#include "client/input/file_names.h"
#include "client/input/job_file.h"
#include "client/local_run.h"
#include "client/output/terminal.h"
#include "client/signals.h"

#include <inttypes.h>
#include <unistd.h>

// The folder is checked before the job is queued, so that a refusal leaves nothing behind.
static bool start_on_daemon(Run *run, const Options *options, const GPtrArray *jobs, GError **error) {
    const Nbody__Job *job = ((const LoadedJob *)jobs->pdata[0])->job;
    if (!(run->connection = connection_open(options, error)))
        return false;
    g_autofree char *path =
        options->output ? g_strdup(options->output) : folder_choose(job->name, nullptr, nullptr, error);
    if (!path || !(run->folder = folder_open(path, nullptr, job, options->force, error)))
        return false;
    run->id = request_submit(run->connection, jobs, 0, error);
    if (!run->id && !options->output) {
        g_clear_pointer(&run->folder, folder_close);
        rmdir(path);
    }
    return run->id != 0;
}

static bool check_placement(const Options *options, bool is_local, GError **error) {
    if (options->local && (options->socket || options->host))
        return refuse(error, NBODY_ERROR_INPUT, "--local starts its own daemon, and takes no --socket or --host");
    if (options->backend && !is_local)
        return refuse(error, NBODY_ERROR_INPUT, "--backend needs --local: a shared daemon has chosen its own");
    return local_run_check_backend(options->backend, error);
}

static bool start(Run *run, const Options *options, const char *path, bool is_local, GError **error) {
    g_autoptr(GPtrArray) jobs = job_file_load(path, options->settings, nullptr, error);
    if (!jobs)
        return false;
    job_adopt_inputs(((LoadedJob *)jobs->pdata[0])->job);
    return is_local ? local_run_start(run, options, jobs, error) : start_on_daemon(run, options, jobs, error);
}

bool command_run(const Options *options, char **arguments, GError **error) {
    bool is_local = options->local || !connection_has_daemon(options);
    const ParticleFormat *format = results_find_format(options->format, error);
    g_auto(Run) run = {};
    if (!format || !check_placement(options, is_local, error) || !start(&run, options, arguments[0], is_local, error))
        return false;
    signals_catch();
    Following following = {.waits = true, .shows_progress = true, .cancels_on_interrupt = true};
    g_autoptr(Nbody__JobInfo) info = run_follow(&run, options, format, following, error);
    if (is_local && (!info || info->state == NBODY__JOB_INFO__STATE__CANCELLED))
        terminal_note("the same command carries on the run in %s", folder_path(run.folder));
    else if (!info)
        terminal_note("job %" PRIu64 " stays with the daemon; `nbody fetch %" PRIu64 " -o %s` gets its results", run.id,
                      run.id, folder_path(run.folder));
    return info && info->state == NBODY__JOB_INFO__STATE__DONE;
}
