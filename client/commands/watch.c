// watch and wait: the commands that follow jobs and write no results.
#include "client/commands/commands.h"
#include "client/follow.h"
#include "client/output/json.h"
#include "client/output/progress.h"
#include "client/output/terminal.h"
#include "client/signals.h"

#include <inttypes.h>

bool command_watch(const Options *options, char **arguments, GError **error) {
    Following following = {.waits = true, .shows_progress = !options->json, .prints_json = options->json};
    g_autoptr(Connection) connection =
        parse_id(*arguments, &following.id, error) ? connection_open(options, error) : nullptr;
    if (!connection)
        return false;
    signals_catch();
    g_autoptr(Nbody__JobInfo) info = follow_job(connection, &following, error);
    if (info)
        progress_report(info);
    else if (signals_pending())
        terminal_note("detached; job %" PRIu64 " carries on", following.id);
    return info && info->state == NBODY__JOB_INFO__STATE__DONE;
}

bool command_wait(const Options *options, char **arguments, GError **error) {
    g_autoptr(GArray) ids = parse_ids(arguments, error);
    g_autoptr(Connection) connection = ids ? connection_open(options, error) : nullptr;
    if (!connection)
        return false;
    signals_catch();
    g_autoptr(json_t) summaries = json_array();
    bool all_done = true;
    for (guint i = 0; i < ids->len; i++) {
        Following following = {.id = g_array_index(ids, uint64_t, i), .waits = true};
        g_autoptr(Nbody__JobInfo) info = follow_job(connection, &following, error);
        if (!info)
            return false;
        if (options->json)
            json_array_append_new(summaries, json_summary(info));
        if (info->state != NBODY__JOB_INFO__STATE__DONE) {
            progress_report(info);
            all_done = false;
        }
    }
    if (options->json)
        json_print(g_steal_pointer(&summaries));
    return all_done;
}
