// pause, resume, cancel, rm and drain.
#include "client/commands/commands.h"
#include "client/input/job_yaml.h"
#include "client/output/json.h"
#include "client/output/terminal.h"
#include "client/requests.h"

#include <inttypes.h>

// Reports each job that was left as it was.
static void add_refusals(json_t *refusals, const Nbody__Outcome *outcome) {
    for (size_t i = 0; i < outcome->n_errors; i++) {
        terminal_note("%s", outcome->errors[i]->message);
        json_array_append_new(refusals, json_from_message(outcome->errors[i]));
    }
}

static bool conclude(const Options *options, json_t *refusals) {
    bool all_changed = json_array_size(refusals) == 0;
    if (options->json)
        json_print(json_pack("{sbsO}", "ok", all_changed, "errors", refusals));
    return all_changed;
}

static Nbody__Reply *extend(Connection *connection, uint64_t id, char **settings, GError **error) {
    g_autoptr(Nbody__Job) before = request_job(connection, id, error);
    if (!before)
        return nullptr;
    g_autofree char *origin = g_strdup_printf("job %" PRIu64, id);
    g_autoptr(JobDraft) draft = job_draft_copy(before, origin);
    for (; *settings; settings++)
        if (!job_draft_set(draft, *settings, error))
            return nullptr;
    if (!job_draft_resolve(draft, error) || !job_check_extension(before, draft->job, error))
        return nullptr;
    return request_control(connection, NBODY__CONTROL__ACTION__RESUME, &id, 1, draft->job, error);
}

static bool control(const Options *options, char **arguments, Nbody__Control__Action action, GError **error) {
    g_autoptr(GArray) ids = parse_ids(arguments, error);
    g_autoptr(Connection) connection = ids ? connection_open(options, error) : nullptr;
    if (!connection)
        return false;
    g_autoptr(json_t) refusals = json_array();
    // With --set, each job carries on as a job of its own, and so takes a request of its own.
    for (guint i = 0; i < (options->settings ? ids->len : 1); i++) {
        const uint64_t *id = &g_array_index(ids, uint64_t, i);
        g_autoptr(Nbody__Reply) reply = options->settings
                                            ? extend(connection, *id, options->settings, error)
                                            : request_control(connection, action, id, ids->len, nullptr, error);
        if (!reply)
            return false;
        add_refusals(refusals, reply->outcome);
    }
    return conclude(options, refusals);
}

bool command_pause(const Options *options, char **arguments, GError **error) {
    return control(options, arguments, NBODY__CONTROL__ACTION__PAUSE, error);
}

bool command_resume(const Options *options, char **arguments, GError **error) {
    return control(options, arguments, NBODY__CONTROL__ACTION__RESUME, error);
}

bool command_cancel(const Options *options, char **arguments, GError **error) {
    return control(options, arguments, NBODY__CONTROL__ACTION__CANCEL, error);
}

bool command_rm(const Options *options, char **arguments, GError **error) {
    return control(options, arguments, NBODY__CONTROL__ACTION__REMOVE, error);
}

bool command_drain(const Options *options, char **, GError **error) {
    g_autoptr(Connection) connection = connection_open(options, error);
    Nbody__Request request = REQUEST(DRAIN, drain, !options->undo);
    g_autoptr(Nbody__Reply) reply =
        connection ? connection_ask(connection, &request, NBODY__REPLY__BODY_OUTCOME, error) : nullptr;
    if (!reply)
        return false;
    g_autoptr(json_t) refusals = json_array();
    add_refusals(refusals, reply->outcome);
    return conclude(options, refusals);
}
