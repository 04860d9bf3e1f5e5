// run and fetch: the commands that write a result folder.
#include "client/commands/commands.h"
#include "client/input/job_file.h"
#include "client/local_run.h"
#include "client/output/json.h"
#include "client/output/progress.h"
#include "client/output/terminal.h"
#include "client/signals.h"

#include <inttypes.h>
#include <unistd.h>

// The private daemon ends before the folder is unlocked.
static void run_clear(Run *run) {
    g_clear_pointer(&run->connection, connection_close);
    g_clear_pointer(&run->folder, folder_close);
    g_free(run->identity);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Run, run_clear)

static Nbody__JobInfo *write_results(const Options *options, const Run *run, const ParticleFormat *format,
                                     Following following, GError **error) {
    g_autoptr(Results) results = results_create(run->folder, run->identity, format);
    following.id = run->id;
    following.results = results;
    Nbody__JobInfo *info = follow_job(run->connection, &following, error);
    if (!info)
        return NULL;
    progress_report(info);
    if (options->json) {
        g_autofree char *path = g_utf8_make_valid(folder_path(run->folder), -1);
        json_t *summary = json_summary(info);
        json_object_set_new(summary, "folder", json_string(path));
        json_print(summary);
    } else {
        puts(folder_path(run->folder));
    }
    return info;
}

// The folder is checked before the job is queued, so that a refusal leaves nothing behind.
static bool start_on_daemon(Run *run, const Options *options, const GPtrArray *jobs, GError **error) {
    const Nbody__Job *job = ((const LoadedJob *)jobs->pdata[0])->job;
    if (!(run->connection = connection_open(options, error)))
        return false;
    g_autofree char *path = options->output ? g_strdup(options->output) : folder_choose(job->name, NULL, NULL, error);
    if (!path || !(run->folder = folder_open(path, NULL, job, options->force, error)))
        return false;
    run->id = request_submit(run->connection, jobs, 0, error);
    if (!run->id && !options->output) {
        g_clear_pointer(&run->folder, folder_close);
        rmdir(path);
    }
    return run->id != 0;
}

static bool check_placement(const Options *options, bool is_local, GError **error) {
    static const char *const backends[] = {"auto", "cuda", "cpu", NULL};
    if (options->local && (options->socket || options->host))
        return refuse(error, NBODY_ERROR_INPUT, "--local starts its own daemon, and takes no --socket or --host");
    if (options->backend && !is_local)
        return refuse(error, NBODY_ERROR_INPUT, "--backend needs --local: a shared daemon has chosen its own");
    if (options->backend && !g_strv_contains(backends, options->backend))
        return refuse(error, NBODY_ERROR_INPUT, "--backend: '%s' is not auto, cuda or cpu", options->backend);
    return true;
}

static bool start(Run *run, const Options *options, const char *path, bool is_local, GError **error) {
    g_autoptr(GPtrArray) jobs = job_file_load(path, options->settings, NULL, error);
    if (!jobs)
        return false;
    job_adopt_inputs(((LoadedJob *)jobs->pdata[0])->job);
    return is_local ? local_run_start(run, options, jobs, error) : start_on_daemon(run, options, jobs, error);
}

bool command_run(const Options *options, char **arguments, GError **error) {
    bool is_local = options->local || !connection_has_daemon(options);
    const ParticleFormat *format = results_find_format(options->format, error);
    g_auto(Run) run = {0};
    if (!format || !check_placement(options, is_local, error) || !start(&run, options, arguments[0], is_local, error))
        return false;
    signals_catch();
    Following following = {.waits = true, .shows_progress = true, .cancels_on_interrupt = true};
    g_autoptr(Nbody__JobInfo) info = write_results(options, &run, format, following, error);
    if (is_local && (!info || info->state == NBODY__JOB_INFO__STATE__CANCELLED))
        terminal_note("the same command carries on the run in %s", folder_path(run.folder));
    else if (!info)
        terminal_note("job %" PRIu64 " stays with the daemon; `nbody fetch %" PRIu64 " -o %s` gets its results", run.id,
                      run.id, folder_path(run.folder));
    return info && info->state == NBODY__JOB_INFO__STATE__DONE;
}

static bool has_identity(const char *path, const void *identity) {
    g_autofree char *found = folder_identity(path);
    return g_strcmp0(found, identity) == 0;
}

bool command_fetch(const Options *options, char **arguments, GError **error) {
    const ParticleFormat *format = results_find_format(options->format, error);
    g_auto(Run) run = {0};
    if (!format || !parse_id(arguments[0], &run.id, error) || !(run.connection = connection_open(options, error)))
        return false;
    g_autoptr(Nbody__Job) job = request_job(run.connection, run.id, error);
    g_autoptr(Nbody__JobInfo) before = job ? request_info(run.connection, run.id, error) : NULL;
    if (!before)
        return false;
    job_adopt_inputs(job);
    run.identity = results_identity(before);
    g_autofree char *path =
        options->output ? g_strdup(options->output) : folder_choose(job->name, has_identity, run.identity, error);
    if (!path || !(run.folder = folder_open(path, run.identity, job, options->force, error)))
        return false;
    signals_catch();
    g_autoptr(Nbody__JobInfo) info = write_results(options, &run, format, (Following){0}, error);
    return info != NULL;
}
