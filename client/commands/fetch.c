// fetch: one job into a result folder, or several into a sweep's folder.
#include "client/commands/commands.h"
#include "client/input/file_names.h"
#include "client/output/sweep.h"
#include "client/output/terminal.h"
#include "client/run.h"
#include "client/signals.h"

#include <inttypes.h>

static bool has_identity(const char *path, const void *identity) {
    g_autofree char *found = folder_identity(path);
    return g_strcmp0(found, identity) == 0;
}

static bool fetch_job(const Options *options, const ParticleFormat *format, Run *run, GError **error) {
    g_autoptr(Nbody__Job) job = request_job(run->connection, run->id, error);
    g_autoptr(Nbody__JobInfo) before = job ? request_info(run->connection, run->id, error) : nullptr;
    if (!before)
        return false;
    job_adopt_inputs(job);
    run->identity = results_identity(before);
    g_autofree char *path =
        options->output ? g_strdup(options->output) : folder_choose(job->name, has_identity, run->identity, error);
    if (!path || !(run->folder = folder_open(path, run->identity, job, options->force, error)))
        return false;
    signals_catch();
    g_autoptr(Nbody__JobInfo) info = run_follow(run, options, format, (Following){}, error);
    return info != nullptr;
}

// Adds the job, or with `whole_sweep` every job that was submitted with it.
static bool add_jobs(Connection *connection, uint64_t id, bool whole_sweep, GPtrArray *jobs, GError **error) {
    g_autoptr(Nbody__JobInfo) info = request_info(connection, id, error);
    if (!info)
        return false;
    if (!info->name)
        return refuse(error, NBODY_ERROR_DENIED, "job %" PRIu64 " belongs to %s", id, info->owner);
    if (!whole_sweep || !info->has_sweep) {
        g_ptr_array_add(jobs, g_steal_pointer(&info));
        return true;
    }
    Nbody__List list = NBODY__LIST__INIT;
    list.has_sweep = true;
    list.sweep = info->sweep;
    bool more;
    return request_list(connection, list, 0, jobs, &more, error);
}

// Each job that a member has been, by its identity: the member's number.
static json_t *index_members(const Sweep *sweep) {
    json_t *numbers = json_object(), *member, *job;
    size_t number, attempt;
    json_array_foreach(sweep->members, number, member) {
        json_array_foreach(json_object_get(member, "jobs"), attempt, job) {
            json_object_set_new(numbers, json_string_value(json_object_get(job, "identity")),
                                json_integer((json_int_t)number));
        }
    }
    return numbers;
}

static bool holds_member(const char *path, const void *identity) {
    g_autoptr(Sweep) sweep = sweep_read(path, nullptr);
    g_autoptr(json_t) numbers = sweep ? index_members(sweep) : nullptr;
    return json_object_get(numbers, identity) != nullptr;
}

// Makes members of the jobs that are not yet, and marks those of all the jobs as wanted.
static bool enrol(Connection *connection, const GPtrArray *jobs, Sweep *sweep, GHashTable *wanted, GError **error) {
    if (json_object_get(sweep->root, "slurm"))
        return refuse(error, NBODY_ERROR_INPUT, "%s holds a sweep of Slurm's; choose another folder", sweep->path);
    g_autoptr(json_t) numbers = index_members(sweep);
    for (guint i = 0; i < jobs->len; i++) {
        const Nbody__JobInfo *info = jobs->pdata[i];
        g_autofree char *identity = results_identity(info);
        if (!json_object_get(numbers, identity)) {
            g_autoptr(Nbody__Job) job = request_job(connection, info->id, error);
            if (!job)
                return false;
            json_object_set_new(numbers, identity, json_integer((json_int_t)json_array_size(sweep->members)));
            sweep_add_attempt(sweep_add(sweep, info->settings, info->n_settings, job), info->id, identity);
        }
        g_hash_table_add(wanted, GSIZE_TO_POINTER(json_integer_value(json_object_get(numbers, identity))));
    }
    return sweep_save(sweep, error);
}

// A summary has an end only once the folder holds all the results, and a job that carries on gets a new epoch.
static bool is_up_to_date(Connection *connection, const Folder *folder, const ParticleFormat *format, uint64_t id) {
    g_autoptr(json_t) summary = json_load_in(folder_path(folder), "summary.json");
    json_t *ended = json_object_get(summary, "ended");
    g_autoptr(Nbody__JobInfo) info = ended ? request_info(connection, id, nullptr) : nullptr;
    g_autofree char *identity = info ? results_identity(info) : nullptr;
    return info && info->ended == json_number_value(ended) &&
           folder_is_intact(folder, identity, info->epoch, format->file_patterns);
}

// Fetches the member's last job, over the results of any that it replaced.
static bool fetch_member(Connection *connection, const Options *options, const ParticleFormat *format,
                         const Sweep *sweep, size_t number, GError **error) {
    g_autofree char *path = sweep_member_path(sweep, number);
    g_autofree char *held = folder_identity(path);
    json_t *attempts = json_object_get(json_array_get(sweep->members, number), "jobs"), *attempt;
    const char *identity = nullptr, *replaced = nullptr;
    Following following = {};
    size_t index;
    json_array_foreach(attempts, index, attempt) {
        following.id = (uint64_t)json_integer_value(json_object_get(attempt, "id"));
        identity = json_string_value(json_object_get(attempt, "identity"));
        replaced = g_strcmp0(identity, held) == 0 ? identity : replaced;
    }
    g_autoptr(Folder) folder = folder_open(path, replaced, nullptr, options->force, error);
    if (folder && !options->force && is_up_to_date(connection, folder, format, following.id))
        return true;
    g_autoptr(Results) results = folder ? results_create(folder, identity, format) : nullptr;
    following.results = results;
    g_autoptr(Nbody__JobInfo) info = results ? follow_job(connection, &following, error) : nullptr;
    return info != nullptr;
}

static void report(const Options *options, const Sweep *sweep) {
    g_autoptr(json_t) rows = json_array();
    g_autoptr(json_t) states = json_object();
    for (size_t i = 0; i < json_array_size(sweep->members); i++) {
        json_array_append_new(rows, sweep_row(sweep, i));
        const char *state = json_string_value(json_object_get(json_array_get(rows, i), "state"));
        json_object_set_new(states, state, json_integer(json_integer_value(json_object_get(states, state)) + 1));
    }
    g_autoptr(GString) counts = g_string_new(nullptr);
    const char *state;
    json_t *count;
    json_object_foreach(states, state, count) {
        g_string_append_printf(counts, "%s%d %s", counts->len ? ", " : "", (int)json_integer_value(count), state);
    }
    terminal_note("%s%s", counts->str,
                  json_object_get(states, "failed") ? "; `nbody resubmit` queues the failed ones again" : "");
    if (options->json)
        json_print(json_with_path(json_pack("{sO}", "members", rows), "folder", sweep->path));
    else
        puts(sweep->path);
}

static bool fetch_sweep(const Options *options, const ParticleFormat *format, Connection *connection, const GArray *ids,
                        GError **error) {
    g_autoptr(GPtrArray) jobs = g_ptr_array_new_with_free_func(frame_free);
    for (guint i = 0; i < ids->len; i++)
        if (!add_jobs(connection, g_array_index(ids, uint64_t, i), options->whole_sweep, jobs, error))
            return false;
    if (jobs->len == 0)
        return refuse(error, NBODY_ERROR_FAILED, "the sweep has just been removed");
    g_ptr_array_sort(jobs, compare_job_ids);
    const Nbody__JobInfo *first = jobs->pdata[0];
    g_autofree char *identity = results_identity(first);
    g_autofree char *path =
        options->output ? g_strdup(options->output) : folder_choose(first->name, holds_member, identity, error);
    g_autoptr(Sweep) sweep = path ? sweep_open(path, true, options->force, error) : nullptr;
    g_autoptr(GHashTable) wanted = g_hash_table_new(nullptr, nullptr);
    if (!sweep || !enrol(connection, jobs, sweep, wanted, error))
        return false;
    signals_catch();
    bool fetched = true;
    for (size_t number = 0; fetched && number < json_array_size(sweep->members); number++)
        fetched = !g_hash_table_contains(wanted, GSIZE_TO_POINTER(number)) ||
                  fetch_member(connection, options, format, sweep, number, error);
    if (!sweep_save(sweep, fetched ? error : nullptr) || !fetched)
        return false;
    report(options, sweep);
    return true;
}

bool command_fetch(const Options *options, char **arguments, GError **error) {
    const ParticleFormat *format = results_find_format(options->format, error);
    g_autoptr(GArray) ids = format ? parse_ids(arguments, error) : nullptr;
    g_auto(Run) run = {};
    if (!ids || !(run.connection = connection_open(options, error)))
        return false;
    if (ids->len > 1 || options->whole_sweep || (options->output && sweep_exists(options->output)))
        return fetch_sweep(options, format, run.connection, ids, error);
    run.id = g_array_index(ids, uint64_t, 0);
    return fetch_job(options, format, &run, error);
}
