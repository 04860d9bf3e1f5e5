#include "daemon/connection.h"

#include "daemon/requests/requests.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/socket.h>
#include <unistd.h>

constexpr int MAX_UNSENT_BYTES = 64 << 10; // of replies, before requests are left unread
// Of frames, requests and replies, over a user's connections.
constexpr int MAX_BUFFERED_BYTES = FRAME_MAX_UNPACKED_BYTES;
constexpr int SMALL_BYTES = 16 << 10; // a connection that holds no more is not to blame for its user's total
constexpr int SPARE_CONNECTIONS = 16; // past a user's limit, kept just long enough to be told so
constexpr int LINGER_SECONDS = 2;
constexpr int HALF_FRAME_SECONDS = 120; // for the rest of a frame, or the next Upload
constexpr int STALL_SECONDS = 2;        // for a reader to take some results while the same user's other readers wait
constexpr int SEND_BUFFER_BYTES = 1 << 20;

Connection *connection_hold(Connection *connection) {
    return g_rc_box_acquire(connection);
}

void connection_release(Connection *connection) {
    g_rc_box_release(connection);
}

void connection_send(Connection *connection, Nbody__Reply reply) {
    if (connection->refused_at == 0)
        channel_send(&connection->channel, &reply.base);
}

void connection_send_error(Connection *connection, NbodyError code, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *message = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_autofree char *valid = g_utf8_make_valid(message, -1);
    Nbody__Error error = NBODY__ERROR__INIT;
    error.code = (Nbody__Error__Code)code;
    error.message = valid;
    connection_send(connection, REPLY(ERROR, error, &error));
}

static void count_buffered(Connection *connection) {
    const Channel *channel = &connection->channel;
    size_t buffered = channel_buffered(channel) + (connection->request ? channel->unpacked : 0) + channel->unsent;
    if (channel->closing)
        buffered = 0;
    connection->user->buffered_bytes += buffered - connection->buffered;
    connection->buffered = buffered;
}

static void on_shut_down(uv_shutdown_t *request, [[maybe_unused]] int status) {
    g_free(request);
}

void connection_refuse(Connection *connection, const GError *error) {
    if (connection->refused_at != 0 || connection->channel.closing)
        return;
    connection_send_error(connection, error->domain == NBODY_ERROR ? error->code : NBODY_ERROR_FAILED, "%s",
                          error->message);
    connection->refused_at = seconds_monotonic();
    channel_discard_input(&connection->channel);
    if (!connection->busy)
        g_clear_pointer(&connection->request, frame_free);
    count_buffered(connection);
    uv_shutdown_t *request = g_new(uv_shutdown_t, 1);
    if (uv_shutdown(request, (uv_stream_t *)&connection->channel.pipe, on_shut_down) != 0)
        g_free(request);
}

bool connection_owns(const Connection *connection, const Nbody__JobInfo *info) {
    return connection->is_admin || connection->user->uid == info->uid;
}

bool connection_check_job(const Connection *connection, const Entry *entry, uint64_t id, bool must_own,
                          GError **error) {
    if (!entry || entry->removed)
        return refuse(error, NBODY_ERROR_FAILED, "there is no job %" PRIu64, id);
    return !must_own || connection_owns(connection, entry->info) ||
           refuse(error, NBODY_ERROR_DENIED, "job %" PRIu64 " belongs to %s", id, entry->user->name);
}

static void request_hello(Connection *connection) {
    Nbody__Hello hello = NBODY__HELLO__INIT;
    hello.protocol = PROTOCOL_VERSION;
    hello.version = NBODY_VERSION;
    connection->greeted = true;
    connection_send(connection, REPLY(HELLO, hello, &hello));
    connection_finish_request(connection);
}

static const struct {
    void (*handle)(Connection *connection);
    bool waits_for_stream;
} handlers[] = {
    [NBODY__REQUEST__BODY_HELLO] = {request_hello, false},   [NBODY__REQUEST__BODY_SUBMIT] = {request_submit, true},
    [NBODY__REQUEST__BODY_UPLOAD] = {request_upload, true},  [NBODY__REQUEST__BODY_FOLLOW] = {request_follow, true},
    [NBODY__REQUEST__BODY_SHOW] = {request_show, false},     [NBODY__REQUEST__BODY_LIST] = {request_list, false},
    [NBODY__REQUEST__BODY_STATUS] = {request_status, false}, [NBODY__REQUEST__BODY_CONTROL] = {request_control, false},
    [NBODY__REQUEST__BODY_DRAIN] = {request_drain, false},
};

static bool check_order(const Connection *connection, const Nbody__Request *request, GError **error) {
    bool is_hello = request->body_case == NBODY__REQUEST__BODY_HELLO;
    if (request->body_case == NBODY__REQUEST__BODY__NOT_SET)
        return refuse(error, NBODY_ERROR_INPUT, "malformed frame: the request is empty");
    if (is_hello == connection->greeted)
        return refuse(error, NBODY_ERROR_INPUT, "the first request, and no other, must be a Hello");
    if (is_hello && request->hello->protocol != PROTOCOL_VERSION)
        return refuse(error, NBODY_ERROR_INPUT,
                      "the client speaks protocol %u, but nbodyd " NBODY_VERSION
                      " speaks %d: use the nbody that came with it",
                      request->hello->protocol, PROTOCOL_VERSION);
    if ((request->body_case == NBODY__REQUEST__BODY_UPLOAD) != (connection->submission != nullptr))
        return refuse(error, NBODY_ERROR_INPUT, "Uploads, and nothing else, must follow `proceed`");
    return true;
}

static bool is_open(const Connection *connection) {
    return connection->refused_at == 0 && !connection->channel.closing;
}

// Replies are counted, but refuse only the next request: a client that reads them comes to no harm.
static bool check_buffered(Connection *connection, GError **error) {
    count_buffered(connection);
    return connection->user->buffered_bytes <= MAX_BUFFERED_BYTES ||
           connection->buffered - connection->channel.unsent <= SMALL_BYTES ||
           refuse(error, NBODY_ERROR_DENIED, "%s is sending too many large frames at once", connection->user->name);
}

static bool dispatch_one(Connection *connection, GError **error) {
    if (!is_open(connection))
        return false;
    bool is_free = !connection->busy && connection->channel.unsent <= MAX_UNSENT_BYTES;
    if (is_free && !connection->request)
        connection->request = channel_next(&connection->channel, &nbody__request__descriptor, error);
    const Nbody__Request *request = connection->request;
    if (*error || !check_buffered(connection, error) || !is_free || !request ||
        !check_order(connection, request, error) ||
        (connection->follower && handlers[request->body_case].waits_for_stream))
        return false;
    connection->busy = true;
    handlers[request->body_case].handle(connection_hold(connection));
    return true;
}

void connection_dispatch(Connection *connection) {
    if (connection->dispatching || !is_open(connection))
        return;
    g_autoptr(GError) error = nullptr;
    connection->dispatching = true;
    while (dispatch_one(connection, &error))
        continue;
    connection->dispatching = false;
    if (error)
        connection_refuse(connection, error);
}

void connection_finish_request(Connection *connection) {
    g_clear_pointer(&connection->request, frame_free);
    connection->busy = false;
    count_buffered(connection);
    connection_dispatch(connection);
    connection_release(connection);
}

static void on_change(void *context) {
    Connection *connection = context;
    if (connection->follower)
        follower_pump(connection->follower);
    connection_dispatch(connection);
}

static void on_closed(void *context) {
    Connection *connection = context;
    Service *service = connection->service;
    if (connection->user) {
        count_buffered(connection);
        connection->user->connections--;
        g_queue_unlink(&service->connections, &connection->link);
    }
    if (connection->follower)
        follower_stop(connection->follower);
    if (connection->submission)
        submission_abandon(connection->submission);
    if (!connection->busy)
        frame_free(connection->request);
    connection_release(connection);
    if (service->config.private_daemon)
        service_stop(service);
}

// The groups are the ones that the kernel says the client had when it connected.
static bool is_in_group(int fd, const struct ucred *peer, int64_t group) {
    if (group < 0 || peer->gid == group)
        return group >= 0;
    socklen_t size = 0;
    if (getsockopt(fd, SOL_SOCKET, SO_PEERGROUPS, nullptr, &size) == 0 || errno != ERANGE)
        return false;
    g_autofree gid_t *groups = g_malloc(size);
    if (getsockopt(fd, SOL_SOCKET, SO_PEERGROUPS, groups, &size) != 0)
        return false;
    for (size_t i = 0; i < size / sizeof *groups; i++)
        if (groups[i] == group)
            return true;
    return false;
}

void connection_open(Service *service, uv_stream_t *listener) {
    Connection *connection = g_rc_box_new0(Connection);
    connection->service = service;
    Channel *channel = &connection->channel;
    channel_init(channel, &service->loop, on_change, on_closed, connection);
    int fd;
    struct ucred peer;
    socklen_t size = sizeof peer;
    if ((listener ? uv_accept(listener, (uv_stream_t *)&channel->pipe) : uv_pipe_open(&channel->pipe, STDIN_FILENO)) ||
        uv_fileno((uv_handle_t *)&channel->pipe, &fd) || getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size)) {
        channel_close(channel);
        return;
    }
    setsockopt(fd, SOL_SOCKET, SO_SNDBUF, &(int){SEND_BUFFER_BYTES}, sizeof(int));
    User *user = connection->user = user_get(service, peer.uid);
    connection->is_admin = peer.uid == 0 || peer.uid == geteuid() || is_in_group(fd, &peer, service->admin_gid);
    connection->link.data = connection;
    g_queue_push_tail_link(&service->connections, &connection->link);
    channel_start(channel);

    uint64_t limit = service->config.max_connections;
    if (++user->connections <= limit || limit == 0)
        return;
    g_autoptr(GError) error = g_error_new(NBODY_ERROR, NBODY_ERROR_DENIED,
                                          "%s has reached the limit of %" PRIu64 " connections", user->name, limit);
    connection_refuse(connection, error);
    if (user->connections > limit + SPARE_CONNECTIONS)
        channel_close(channel);
}

static bool has_stalled(Connection *connection, double now) {
    const Channel *channel = &connection->channel;
    size_t unwritten = uv_stream_get_write_queue_size((const uv_stream_t *)&channel->pipe);
    if (unwritten == 0 || unwritten != connection->unwritten)
        connection->written_at = now;
    connection->unwritten = unwritten;
    if (connection->refused_at != 0)
        return now - connection->refused_at > LINGER_SECONDS;
    // A client that comes back to life connects again, and carries on from its cursors.
    if (connection->user->starved.length > 0 && now - connection->written_at > STALL_SECONDS)
        return true;
    bool owes_bytes =
        !connection->request && unwritten == 0 && (connection->submission || channel_buffered(channel) > 0);
    return owes_bytes && now - channel->read_at > HALF_FRAME_SECONDS;
}

void connections_supervise(Service *service) {
    double now = seconds_monotonic();
    for (GList *link = service->connections.head; link; link = link->next) {
        Connection *connection = link->data;
        if (has_stalled(connection, now) && (!service->config.private_daemon || connection->refused_at != 0))
            channel_close(&connection->channel);
    }
}
