// submit and check: the commands that read a job and write no results.
#include "client/commands/commands.h"
#include "client/input/job_file.h"
#include "client/output/json.h"
#include "client/output/terminal.h"
#include "client/output/yaml.h"
#include "client/requests.h"

#include <inttypes.h>

void print_job_ids(const Options *options, uint64_t first, size_t count) {
    g_autoptr(json_t) ids = options->json ? json_array() : nullptr;
    for (uint64_t id = first; id < first + count; id++) {
        if (options->json)
            json_array_append_new(ids, json_integer((json_int_t)id));
        else
            printf("%" PRIu64 "\n", id);
    }
    if (options->json)
        json_print(json_pack("{sO?sO}", "id", json_array_get(ids, 0), "ids", ids));
}

bool command_submit(const Options *options, char **arguments, GError **error) {
    uint64_t after = 0;
    if (options->after && !parse_id(options->after, &after, error))
        return false;
    g_autoptr(Connection) connection = connection_dial(options);
    g_autoptr(GPtrArray) jobs = job_file_load(arguments[0], options->settings, options->sweeps, error);
    if (!jobs || !connection_establish(connection, error))
        return false;
    uint64_t first = request_submit(connection, jobs, after, error);
    if (first)
        print_job_ids(options, first, jobs->len);
    return first != 0;
}

static bool can_grow(const Nbody__Job *job) {
    for (size_t i = 0; i < job->n_rules; i++)
        if (job->rules[i]->n_create)
            return true;
    return job->n_sources > 0;
}

static void print_need(const Nbody__Job *job, uint64_t particles, const char *when) {
    g_autofree char *size = terminal_size(job_memory_need(job, particles));
    printf("# Device memory %s: about %s for %" PRIu64 " particle%s.\n", when, size, particles,
           particles == 1 ? "" : "s");
}

bool command_check(const Options *options, char **arguments, GError **error) {
    g_autoptr(GPtrArray) jobs = job_file_load(arguments[0], options->settings, nullptr, error);
    if (!jobs)
        return false;
    const LoadedJob *loaded = jobs->pdata[0];
    Nbody__Job *job = loaded->job;
    job->has_seed = loaded->has_own_seed;
    uint64_t initial = job_initial_count(job), limit = job->population->limit;
    if (options->json) {
        json_print(json_pack("{sosIsIs{sIso?}}", "job", json_from_message(job), "steps",
                             (json_int_t)job_step_count(job), "particles", (json_int_t)initial, "memory_bytes", "start",
                             (json_int_t)job_memory_need(job, initial), "limit",
                             limit ? json_integer((json_int_t)job_memory_need(job, limit)) : nullptr));
        return true;
    }
    g_autofree char *text = job_to_yaml(job);
    fputs(text, stdout);
    if (!job->has_seed)
        puts("# The seed is drawn at submission.");
    printf("# Steps: at most %" PRIu64 ".\n", job_step_count(job));
    print_need(job, initial, "at the start");
    if (limit)
        print_need(job, limit, "at population.limit");
    else if (can_grow(job))
        puts("# There is no population.limit: the job fails if it outgrows the device's memory.");
    return true;
}
