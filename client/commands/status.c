// status: for people, as JSON, and for Prometheus.
#include "client/commands/commands.h"
#include "client/connection.h"
#include "client/output/json.h"
#include "client/output/terminal.h"

#include <inttypes.h>
#include <math.h>

static json_t *status_json(const Nbody__Status *status) {
    json_t *tree = json_from_message(status), *jobs = json_object();
    const ProtobufCEnumDescriptor *states = &nbody__job_info__state__descriptor;
    for (size_t i = 0; i < states->n_values; i++) {
        g_autofree char *state = enum_word(states, (int)i);
        json_object_set_new(jobs, state, json_integer(i < status->n_jobs ? (json_int_t)status->jobs[i] : 0));
    }
    json_object_set_new(tree, "jobs", jobs);
    json_object_update_missing_new(tree, json_pack("{sbsbs[]s[]}", "draining", 0, "disk_full", 0, "devices", "users"));
    return tree;
}

// Each is a key of the JSON status, or of each element of one of its lists. A counter's name ends in _total.
static const struct {
    const char *list, *key, *name, *help;
} metrics[] = {
    {nullptr, "uptime", "uptime_seconds", "Time since the daemon started."},
    {nullptr, "draining", "draining", "1 while the daemon starts no job."},
    {nullptr, "disk_full", "disk_full", "1 while jobs are held for lack of disk space."},
    {nullptr, "free_bytes", "free_bytes", "Free space in the state folder."},
    {nullptr, "connections", "connections", "Open client connections."},
    {"devices", "job", "device_job", "The id of the job on the device, or 0."},
    {"devices", "error", "device_failed", "1 if the device does not start."},
    {"devices", "memory", "device_memory_bytes", "The device's memory."},
    {"devices", "busy_seconds", "device_busy_seconds_total", "Time that the device has spent on jobs."},
    {"devices", "worker_failures", "device_worker_failures_total", "Workers that crashed or hung."},
    {"users", "weight", "user_weight", "The user's configured weight."},
    {"users", "share", "user_share_ratio", "The share of device time that is the user's due."},
    {"users", "usage", "user_usage_seconds", "The user's device time, decayed."},
    {"users", "device_seconds", "user_device_seconds_total", "The user's device time."},
    {"users", "queued", "user_queued_jobs", "The user's queued jobs."},
    {"users", "running", "user_running_jobs", "The user's running jobs."},
    {"users", "paused", "user_paused_jobs", "The user's paused jobs."},
    {"users", "stored_bytes", "user_stored_bytes", "Disk space that the user's jobs take."},
};

static void print_metric_heading(const char *name, const char *help) {
    printf("# HELP nbodyd_%s %s\n# TYPE nbodyd_%s %s\n", name, help, name,
           g_str_has_suffix(name, "_total") ? "counter" : "gauge");
}

static void print_sample(const char *name, const char *label, const char *label_value, const json_t *value) {
    printf("nbodyd_%s", name);
    if (label) {
        g_autoptr(GString) escaped = g_string_new(label_value);
        g_string_replace(escaped, "\\", "\\\\", 0);
        g_string_replace(escaped, "\"", "\\\"", 0);
        g_string_replace(escaped, "\n", "\\n", 0);
        printf("{%s=\"%s\"}", label, escaped->str);
    }
    printf(" %.15g\n", json_is_number(value) ? json_number_value(value) : json_is_true(value) || json_is_string(value));
}

static void print_prometheus(json_t *status) {
    const char *state;
    size_t index;
    json_t *value;
    print_metric_heading("jobs", "Jobs in each state.");
    json_object_foreach(json_object_get(status, "jobs"), state, value) {
        print_sample("jobs", "state", state, value);
    }
    for (size_t i = 0; i < G_N_ELEMENTS(metrics); i++) {
        print_metric_heading(metrics[i].name, metrics[i].help);
        if (!metrics[i].list) {
            print_sample(metrics[i].name, nullptr, nullptr, json_object_get(status, metrics[i].key));
            continue;
        }
        json_array_foreach(json_object_get(status, metrics[i].list), index, value) {
            const char *backend = json_string_value(json_object_get(value, "backend"));
            g_autofree char *label =
                backend ? g_strdup_printf("%s:%d", backend, (int)json_integer_value(json_object_get(value, "index")))
                        : g_strdup(json_string_value(json_object_get(value, "name")));
            print_sample(metrics[i].name, backend ? "device" : "user", label, json_object_get(value, metrics[i].key));
        }
    }
}

static void add_size(Table *table, uint64_t bytes) {
    g_autofree char *size = terminal_size(bytes);
    table_add(table, "%s", size);
}

static void print_devices(const Nbody__Status *status) {
    Table *table = table_create("DEVICE\tNAME\t>MEMORY\t>BUSY\tNOW");
    for (size_t i = 0; i < status->n_devices; i++) {
        const Nbody__Status__Device *device = status->devices[i];
        table_add(table, "%s:%" PRIu32, device->backend, device->index);
        table_add(table, "%s", device->name ? device->name : "-");
        if (device->has_memory)
            add_size(table, device->memory);
        else
            table_add(table, "-");
        table_add(table, "%.0f%%", status->uptime > 0 ? fmin(100 * device->busy_seconds / status->uptime, 100) : 0);
        if (device->error)
            table_add(table, "failed: %s", device->error);
        else
            table_add(table, device->has_job ? "job %" PRIu64 : "idle", device->job);
    }
    putchar('\n');
    table_print(table);
}

static void print_users(const Nbody__Status *status) {
    Table *table = table_create("USER\t>WEIGHT\t>SHARE\t>RECENT USE\t>QUEUED\t>RUNNING\t>PAUSED\t>STORED");
    for (size_t i = 0; i < status->n_users; i++) {
        const Nbody__Status__User *user = status->users[i];
        g_autofree char *usage = terminal_duration(user->usage);
        table_add(table, "%s", user->name);
        table_add(table, "%g", user->weight);
        table_add(table, "%.0f%%", 100 * user->share);
        table_add(table, "%s", usage);
        table_add(table, "%" PRIu64, user->queued);
        table_add(table, "%" PRIu64, user->running);
        table_add(table, "%" PRIu64, user->paused);
        add_size(table, user->stored_bytes);
    }
    putchar('\n');
    table_print(table);
}

static void print_overview(const Nbody__Status *status, json_t *jobs) {
    g_autofree char *uptime = terminal_duration(status->uptime);
    g_autofree char *free_space = terminal_size(status->free_bytes);
    g_autofree char *version = terminal_safe(status->version);
    printf("nbodyd %s, up %s, %s of disk free%s%s\nJobs:", version, uptime, free_space,
           status->draining ? "; draining: no job starts" : "",
           status->disk_full ? "; the disk is full: jobs are held" : "");
    const char *state, *separator = "";
    json_t *count;
    json_object_foreach(jobs, state, count) {
        printf("%s %" JSON_INTEGER_FORMAT " %s", separator, json_integer_value(count), state);
        separator = ",";
    }
    putchar('\n');
}

bool command_status(const Options *options, char **, GError **error) {
    if (options->json && options->prometheus)
        return refuse(error, NBODY_ERROR_INPUT, "give --json or --prometheus, not both");
    g_autoptr(Connection) connection = connection_open(options, error);
    Nbody__Empty empty = NBODY__EMPTY__INIT;
    Nbody__Request request = REQUEST(STATUS, status, &empty);
    g_autoptr(Nbody__Reply) reply =
        connection ? connection_ask(connection, &request, NBODY__REPLY__BODY_STATUS, error) : nullptr;
    if (!reply)
        return false;
    g_autoptr(json_t) tree = status_json(reply->status);
    if (options->json) {
        json_print(g_steal_pointer(&tree));
    } else if (options->prometheus) {
        print_prometheus(tree);
    } else {
        print_overview(reply->status, json_object_get(tree, "jobs"));
        print_devices(reply->status);
        if (reply->status->n_users)
            print_users(reply->status);
    }
    return true;
}
