#include "client/follow.h"

#include "client/output/json.h"
#include "client/output/progress.h"
#include "client/output/terminal.h"
#include "client/signals.h"

#include <signal.h>

typedef struct {
    Connection *connection;
    const Following *following;
    ProgressView view;
    Nbody__JobInfo *info;
    bool is_cancelling;
} Stream;

// Its Outcome comes in the stream, and needs no attention: the stream itself tells how the job ends.
static bool send_cancel(Stream *stream, GError **error) {
    uint64_t id = stream->following->id;
    Nbody__Control control = NBODY__CONTROL__INIT;
    control.action = NBODY__CONTROL__ACTION__CANCEL;
    control.ids = &id;
    control.n_ids = 1;
    Nbody__Request request = REQUEST(CONTROL, control, &control);
    return connection_send(stream->connection, &request, error);
}

static bool start_stream(Stream *stream, GError **error) {
    Nbody__Follow follow = NBODY__FOLLOW__INIT;
    follow.id = stream->following->id;
    follow.has_wait = follow.wait = stream->following->waits;
    if (stream->following->results)
        results_request(stream->following->results, &follow);
    Nbody__Request request = REQUEST(FOLLOW, follow, &follow);
    return connection_send(stream->connection, &request, error) &&
           (!stream->is_cancelling || send_cancel(stream, error));
}

static void show_info(Stream *stream) {
    if (stream->following->shows_progress)
        progress_show(&stream->view, stream->info);
    if (stream->following->prints_json) {
        g_autoptr(json_t) summary = json_summary(stream->info);
        json_dumpf(summary, stdout, JSON_COMPACT);
        putchar('\n');
        fflush(stdout);
    }
}

static bool take_reply(Stream *stream, Nbody__Reply *reply, GError **error) {
    bool is_info = reply->body_case == NBODY__REPLY__BODY_INFO;
    if (is_info && stream->info && stream->info->submitted != reply->info->submitted)
        return refuse(error, NBODY_ERROR_FAILED, "the daemon came back with another job under the same id");
    if (stream->following->results && !results_take(stream->following->results, reply, error))
        return false;
    if (is_info) {
        frame_free(stream->info);
        stream->info = g_steal_pointer(&reply->info);
        show_info(stream);
    }
    return true;
}

static bool should_cancel(const Stream *stream) {
    return signals_pending() == SIGINT && stream->following->cancels_on_interrupt && !stream->is_cancelling;
}

static bool read_stream(Stream *stream, GError **error) {
    for (;;) {
        g_autoptr(Nbody__Reply) reply = connection_receive(stream->connection, error);
        if (!reply && should_cancel(stream)) {
            signals_dismiss();
            g_clear_error(error);
            stream->is_cancelling = true;
            progress_clear(&stream->view);
            terminal_note("cancelling, and keeping the results so far; Ctrl-C again leaves at once");
            if (!send_cancel(stream, error))
                return false;
            continue;
        }
        if (!reply || !take_reply(stream, reply, error))
            return false;
        if (reply->body_case == NBODY__REPLY__BODY_END)
            return stream->info || refuse(error, NBODY_ERROR_FAILED, "the daemon did not describe the job");
    }
}

Nbody__JobInfo *follow_job(Connection *connection, const Following *following, GError **error) {
    Stream stream = {.connection = connection, .following = following};
    GError *cause = nullptr;
    bool has_ended;
    do {
        has_ended = start_stream(&stream, &cause) && read_stream(&stream, &cause);
        progress_clear(&stream.view);
    } while (!has_ended && connection_recover(connection, &cause));
    if (has_ended)
        return stream.info;
    frame_free(stream.info);
    g_propagate_error(error, cause);
    return nullptr;
}
