#include "client/local_run.h"

#include "client/input/job_file.h"
#include "client/output/json.h"
#include "client/output/terminal.h"
#include "proto/fields.h"

#include <errno.h>
#include <ftw.h>
#include <inttypes.h>
#include <string.h>
#include <xxhash.h>

static const char state_name[] = ".nbody";
constexpr int ONLY_JOB = 1;
constexpr int OPEN_FOLDERS = 16;

// Whether a job's course is the same, up to where it ends, under any limit.
static bool limit_only_ends(const Nbody__Job *job) {
    return job->population->at_limit == NBODY__POPULATION__AT_LIMIT__FAIL ||
           job->population->at_limit == NBODY__POPULATION__AT_LIMIT__STOP;
}

// A folder's identity is this, then the seed. It covers all that must stay the same for a run to carry on.
static char *identity_prefix(const LoadedJob *loaded) {
    g_autoptr(Nbody__Job) job = message_copy(loaded->job);
    job->has_seed = job->time->has_end = job->time->has_steps = false;
    job->population->has_limit = job->population->has_limit && !limit_only_ends(job);
    g_autoptr(GByteArray) packed = g_byte_array_new();
    frame_append(packed, &job->base);
    size_t size;
    const void *rows = g_bytes_get_data(loaded->rows, &size);
    XXH128_hash_t hash = XXH3_128bits_withSeed(packed->data, packed->len, size ? XXH3_64bits(rows, size) : 0);
    return g_strdup_printf("local %016" PRIx64 "%016" PRIx64 " ", hash.high64, hash.low64);
}

typedef struct {
    const LoadedJob *loaded;
    const char *prefix;
} Wanted;

// Whether the folder holds a run of this job. A job that gives no seed takes the one that was drawn for that run.
static bool holds_run(const char *path, const Wanted *wanted, uint64_t *seed) {
    g_autofree char *identity = folder_identity(path);
    g_autofree char *state = g_build_filename(path, state_name, nullptr);
    return identity && g_str_has_prefix(identity, wanted->prefix) && g_file_test(state, G_FILE_TEST_IS_DIR) &&
           g_ascii_string_to_unsigned(identity + strlen(wanted->prefix), 10, 0, UINT64_MAX, seed, nullptr) &&
           (!wanted->loaded->has_own_seed || *seed == wanted->loaded->job->seed);
}

static bool is_done(const char *path) {
    g_autoptr(json_t) summary = json_load_in(path, "summary.json");
    return g_strcmp0(json_string_value(json_object_get(summary, "state")), "done") == 0;
}

static bool holds_unfinished_run(const char *path, const void *wanted) {
    uint64_t seed;
    return holds_run(path, wanted, &seed) && !is_done(path);
}

static int remove_entry(const char *path, [[maybe_unused]] const struct stat *status, [[maybe_unused]] int type,
                        struct FTW *) {
    return remove(path);
}

static bool remove_state(const char *state, GError **error) {
    return nftw(state, remove_entry, OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS) == 0 || errno == ENOENT ||
           refuse(error, NBODY_ERROR_FAILED, "cannot remove %s: %s", state, g_strerror(errno));
}

bool local_run_clear(const char *path, GError **error) {
    g_autofree char *identity = folder_identity(path);
    if (!identity)
        return true;
    g_autofree char *state = g_build_filename(path, state_name, nullptr);
    g_autoptr(Folder) folder = folder_open(path, identity, nullptr, true, error);
    return folder && remove_state(state, error) && folder_claim(folder, "no job", 0, error);
}

bool local_run_check_backend(const char *backend, GError **error) {
    static const char *const backends[] = {"auto", "cuda", "cpu", nullptr};
    return !backend || g_strv_contains(backends, backend) ||
           refuse(error, NBODY_ERROR_INPUT, "--backend: '%s' is not auto, cuda or cpu", backend);
}

static bool start_afresh(Run *run, const Options *options, const char *state, const GPtrArray *jobs, GError **error) {
    if (!options->force && g_file_test(state, G_FILE_TEST_EXISTS))
        return refuse(error, NBODY_ERROR_INPUT,
                      "%s holds another job's checkpoints; choose another folder with -o, or overwrite it with --force",
                      state);
    if (!remove_state(state, error))
        return false;
    // The claim comes first, so that a run that is killed at any later moment is known again.
    return folder_discard_results(run->folder, error) && folder_claim(run->folder, run->identity, 0, error) &&
           (run->connection = connection_open_private(state, options->backend, error)) &&
           (run->id = request_submit(run->connection, jobs, 0, error));
}

static bool control(const Run *run, Nbody__Control__Action action, const Nbody__Job *job, GError **error) {
    g_autoptr(Nbody__Reply) reply = request_control(run->connection, action, &run->id, 1, job, error);
    if (!reply || reply->outcome->n_errors == 0)
        return reply != nullptr;
    return refuse(error, (int)reply->outcome->errors[0]->code, "%s", reply->outcome->errors[0]->message);
}

static uint64_t limit_of(const Nbody__Job *job) {
    return job->population->has_limit ? job->population->limit : UINT64_MAX;
}

// Sets *is_past if the run has gone where the job, as it is now, would not have.
static bool carry_on(Run *run, const Options *options, const char *state, const GPtrArray *jobs, bool *is_past,
                     GError **error) {
    const Nbody__Job *job = ((const LoadedJob *)jobs->pdata[0])->job;
    if (!(run->connection = connection_open_private(state, options->backend, error)))
        return false;
    run->id = ONLY_JOB;
    g_autoptr(Nbody__Job) stored = request_job(run->connection, run->id, nullptr);
    if (!stored) // it was stopped before the job was queued
        return (run->id = request_submit(run->connection, jobs, 0, error));
    bool has_changed = !message_equal(stored, job);
    if (has_changed)
        control(run, NBODY__CONTROL__ACTION__PAUSE, nullptr, nullptr); // which a job that has ended refuses
    g_autoptr(Nbody__JobInfo) info = request_info(run->connection, run->id, error);
    if (!info)
        return false;
    uint64_t steps = info->progress ? info->progress->steps : 0;
    *is_past = steps > job_step_count(job) || limit_of(job) < limit_of(stored);
    if (*is_past || (!has_changed && info->state == NBODY__JOB_INFO__STATE__DONE))
        return true;
    terminal_note("carrying on the run in %s from step %" PRIu64, folder_path(run->folder), steps);
    return info->state <= NBODY__JOB_INFO__STATE__RUNNING ||
           control(run, NBODY__CONTROL__ACTION__RESUME, has_changed ? job : nullptr, error);
}

bool local_run_start(Run *run, const Options *options, const GPtrArray *jobs, GError **error) {
    const LoadedJob *loaded = jobs->pdata[0];
    g_autofree char *prefix = identity_prefix(loaded);
    Wanted wanted = {loaded, prefix};
    g_autofree char *path = options->output ? g_strdup(options->output)
                                            : folder_choose(loaded->job->name, holds_unfinished_run, &wanted, error);
    if (!path)
        return false;
    uint64_t seed;
    bool carries_on = holds_run(path, &wanted, &seed) && !(options->force && is_done(path));
    if (carries_on)
        loaded->job->seed = seed;
    run->identity = g_strdup_printf("%s%" PRIu64, prefix, loaded->job->seed);
    if (!(run->folder = folder_open(path, carries_on ? run->identity : nullptr, loaded->job, options->force, error)))
        return false;
    g_autofree char *state = g_build_filename(path, state_name, nullptr);
    if (carries_on) {
        bool is_past = false;
        if (!carry_on(run, options, state, jobs, &is_past, error))
            return false;
        if (!is_past)
            return true;
        if (!options->force)
            return refuse(error, NBODY_ERROR_INPUT,
                          "the run in %s is past this job's end or had a higher limit; choose another folder with -o, "
                          "or overwrite it with --force",
                          path);
        g_clear_pointer(&run->connection, connection_close);
    }
    return start_afresh(run, options, state, jobs, error);
}
