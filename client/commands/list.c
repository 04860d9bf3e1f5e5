// list and show.
#include "client/commands/commands.h"
#include "client/output/json.h"
#include "client/output/terminal.h"
#include "client/requests.h"

#include <inttypes.h>
#include <time.h>

constexpr int RECENT_JOBS = 20;
constexpr int DATE_BYTES = 32;

static const char *format_date(char text[DATE_BYTES], double seconds) {
    time_t whole = (time_t)seconds;
    struct tm local;
    return localtime_r(&whole, &local) && strftime(text, DATE_BYTES, "%F %T", &local) ? text : "";
}

static void add_job(Table *table, const Nbody__JobInfo *info) {
    static const Nbody__Progress none = NBODY__PROGRESS__INIT;
    const Nbody__Progress *progress = info->progress ? info->progress : &none;
    g_autofree char *state = enum_word(&nbody__job_info__state__descriptor, info->state);
    g_autofree char *duration = terminal_duration(progress->running);
    g_autoptr(GString) name = g_string_new(info->name);
    for (size_t i = 0; i < info->n_settings; i++)
        g_string_append_printf(name, " %s", info->settings[i]);
    char date[DATE_BYTES];
    table_add(table, "%" PRIu64, info->id);
    table_add(table, "%s", info->owner);
    table_add(table, "%s", state);
    table_add(table, "%.0f%%", info->state == NBODY__JOB_INFO__STATE__DONE ? 100 : 100 * progress->fraction);
    table_add(table, "%" PRIu64, progress->steps);
    table_add(table, progress->has_particles ? "%" PRIu64 : "-", progress->particles);
    table_add(table, "%s", duration);
    table_add(table, "%s", format_date(date, info->submitted));
    table_add(table, "%s", name->str);
}

bool command_list(const Options *options, char **, GError **error) {
    g_autoptr(Connection) connection = connection_open(options, error);
    g_autoptr(GPtrArray) jobs = g_ptr_array_new_with_free_func(frame_free);
    Nbody__List active = NBODY__LIST__INIT;
    active.has_mine = active.mine = options->mine;
    Nbody__List ended = active;
    active.which = NBODY__LIST__WHICH__ACTIVE;
    ended.which = NBODY__LIST__WHICH__ENDED;
    // In this order a job that ends between the two requests is found twice, not never.
    bool more;
    if (!connection || !request_list(connection, active, 0, jobs, &more, error) ||
        !request_list(connection, ended, options->all ? 0 : RECENT_JOBS, jobs, &more, error))
        return false;
    g_ptr_array_sort(jobs, compare_job_ids);

    g_autoptr(json_t) summaries = json_array();
    Table *table = options->json
                       ? nullptr
                       : table_create(">ID\tOWNER\tSTATE\t>DONE\t>STEPS\t>PARTICLES\t>RUNNING\tSUBMITTED\tNAME");
    for (guint i = 0; i < jobs->len; i++) {
        if (i + 1 < jobs->len && compare_job_ids(&jobs->pdata[i], &jobs->pdata[i + 1]) == 0)
            continue;
        if (table)
            add_job(table, jobs->pdata[i]);
        else
            json_array_append_new(summaries, json_summary(jobs->pdata[i]));
    }
    if (table)
        table_print(table);
    else
        json_print(g_steal_pointer(&summaries));
    if (table && more && fflush(stdout) == 0)
        terminal_note("older jobs are left out; --all lists them");
    return true;
}

static char *describe_value(const char *key, json_t *value) {
    static const char *const dates[] = {"submitted", "started", "ended", nullptr};
    char date[DATE_BYTES];
    if (g_strv_contains(dates, key))
        return g_strdup(format_date(date, json_number_value(value)));
    return json_is_string(value) ? g_strdup(json_string_value(value))
                                 : json_dumps(value, JSON_ENCODE_ANY | JSON_REAL_PRECISION(6));
}

static void add_keys(Table *table, json_t *object, const char *prefix) {
    const char *key;
    json_t *value;
    json_object_foreach(object, key, value) {
        g_autofree char *path = g_strconcat(prefix, *prefix ? "." : "", key, nullptr);
        if (json_is_object(value)) {
            add_keys(table, value, path);
        } else if (!json_is_null(value) && !g_str_equal(path, "format")) {
            g_autofree char *text = describe_value(path, value);
            table_add(table, "%s", path);
            table_add(table, "%s", text);
        }
    }
}

bool command_show(const Options *options, char **arguments, GError **error) {
    uint64_t id;
    g_autoptr(Connection) connection = parse_id(*arguments, &id, error) ? connection_open(options, error) : nullptr;
    g_autoptr(Nbody__JobInfo) info = connection ? request_info(connection, id, error) : nullptr;
    if (!info)
        return false;
    g_autoptr(json_t) summary = json_summary(info);
    if (options->json) {
        json_print(g_steal_pointer(&summary));
        return true;
    }
    Table *table = table_create("\t");
    add_keys(table, summary, "");
    table_print(table);
    return true;
}
