#include "client/connection.h"

#include "client/output/terminal.h"
#include "client/signals.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

static const char service_socket[] = "/run/nbodyd/nbodyd.sock";
static const char service_configuration[] = "/etc/nbodyd/nbodyd.conf";
constexpr double FIRST_RETRY_SECONDS = 0.01;
constexpr double LONGEST_RETRY_SECONDS = 1;
constexpr int DEFAULT_PATIENCE_SECONDS = 600;
constexpr int MAX_PRIVATE_RESTARTS = 3;

struct Connection {
    const Options *options; // null for a private daemon
    char **command;         // ssh or the private daemon; null for a socket
    double patience;        // seconds
    int fd;
    GPid child;
    int restarts;
};

static const char *environment(const char *name, const char *otherwise) {
    const char *value = g_getenv(name);
    return value && *value ? value : otherwise;
}

bool connection_has_daemon(const Options *options) {
    return options->socket || options->host || environment("NBODY_SOCKET", nullptr) ||
           access(service_configuration, F_OK) == 0 || access(service_socket, F_OK) == 0;
}

int connection_open_socket(const Options *options, GError **error) {
    const char *path = options->socket ? options->socket : environment("NBODY_SOCKET", service_socket);
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    if (g_strlcpy(address.sun_path, path, sizeof address.sun_path) >= sizeof address.sun_path) {
        g_set_error(error, NBODY_ERROR, NBODY_ERROR_INPUT, "a socket's path can be at most %zu bytes long: %s",
                    sizeof address.sun_path - 1, path);
        return -1;
    }
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd >= 0 && connect(fd, (struct sockaddr *)&address, sizeof address) == 0)
        return fd;
    if (errno == EACCES)
        g_set_error(error, NBODY_ERROR, NBODY_ERROR_DENIED,
                    "you may not use the daemon at %s; ask an administrator to add you to the group nbody", path);
    else
        g_set_error(error, NBODY_ERROR, NBODY_ERROR_NO_DAEMON,
                    "no daemon answers at %s: %s; start nbodyd, or use `nbody run --local`", path, g_strerror(errno));
    if (fd >= 0)
        close(fd);
    return -1;
}

// Ctrl-C reaches every process on the terminal, and the line must outlast it to carry the cancellation.
static void ignore_interrupt(void *) {
    signal(SIGINT, SIG_IGN);
}

// The child reads and writes its end of a socket pair.
static int spawn(Connection *connection, bool is_quiet, GError **error) {
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0) {
        g_set_error(error, NBODY_ERROR, NBODY_ERROR_FAILED, "cannot make a socket pair: %s", g_strerror(errno));
        return -1;
    }
    bool is_ssh = connection->options != nullptr;
    GSpawnFlags flags = G_SPAWN_DO_NOT_REAP_CHILD | G_SPAWN_SEARCH_PATH | (is_ssh ? 0 : G_SPAWN_STDOUT_TO_DEV_NULL) |
                        (is_ssh && is_quiet ? G_SPAWN_STDERR_TO_DEV_NULL : 0);
    g_autoptr(GError) cause = nullptr;
    bool started = g_spawn_async_with_fds(nullptr, connection->command, nullptr, flags, ignore_interrupt, nullptr,
                                          &connection->child, ends[1], is_ssh ? ends[1] : -1, -1, &cause);
    close(ends[1]);
    if (started)
        return ends[0];
    close(ends[0]);
    g_set_error(error, NBODY_ERROR, NBODY_ERROR_NO_DAEMON, "cannot start %s: %s", *connection->command, cause->message);
    return -1;
}

static void hang_up(Connection *connection) {
    if (connection->fd >= 0)
        close(connection->fd);
    if (connection->child && connection->options)
        kill(connection->child, SIGTERM);
    if (connection->child)
        waitpid(connection->child, nullptr, 0);
    connection->fd = -1;
    connection->child = 0;
}

static bool say_hello(Connection *connection, bool is_retry, GError **error) {
    connection->fd =
        connection->command ? spawn(connection, is_retry, error) : connection_open_socket(connection->options, error);
    if (connection->fd < 0)
        return false;
    Nbody__Hello hello = NBODY__HELLO__INIT;
    hello.protocol = PROTOCOL_VERSION;
    hello.version = NBODY_VERSION;
    Nbody__Request request = REQUEST(HELLO, hello, &hello);
    // A daemon that turns us away may close before this is sent; its reason is still there to be read.
    connection_send(connection, &request, nullptr);
    return true;
}

static bool await_hello(Connection *connection, GError **error) {
    if (!connection->command && !signals_wait(connection->fd, MAX(connection->patience, 1)) && !signals_pending())
        return refuse(error, NBODY_ERROR_NO_DAEMON, "the daemon took the connection but does not answer");
    g_autoptr(GError) cause = nullptr;
    g_autoptr(Nbody__Reply) reply = connection_receive(connection, &cause);
    if (reply)
        return true;
    if (connection->command && cause->code == NBODY_ERROR_NO_DAEMON)
        return connection->options
                   ? refuse(error, NBODY_ERROR_NO_DAEMON, "no daemon answers on %s", connection->options->host)
                   : refuse(error, NBODY_ERROR_NO_DAEMON, "%s ended as it started", *connection->command);
    g_propagate_error(error, g_steal_pointer(&cause));
    return false;
}

static bool greet(Connection *connection, bool is_retry, GError **error) {
    return say_hello(connection, is_retry, error) && await_hello(connection, error);
}

static char **ssh_command(const Options *options, GError **error) {
    g_auto(GStrv) ssh = nullptr;
    if (!g_shell_parse_argv(environment("NBODY_SSH", "ssh"), nullptr, &ssh, nullptr)) {
        g_set_error(error, NBODY_ERROR, NBODY_ERROR_INPUT, "NBODY_SSH is not a command line");
        return nullptr;
    }
    g_autofree char *socket = options->socket ? g_shell_quote(options->socket) : nullptr;
    g_autofree char *relay =
        g_strconcat(environment("NBODY_REMOTE", "nbody"), " relay", socket ? " --socket " : nullptr, socket, nullptr);
    g_autoptr(GStrvBuilder) command = g_strv_builder_new();
    g_strv_builder_addv(command, (const char **)ssh);
    g_strv_builder_add_many(command, "-T", "-o", "ServerAliveInterval=15", "--", options->host, relay, nullptr);
    return g_strv_builder_end(command);
}

Connection *connection_dial(const Options *options) {
    Connection *connection = g_new(Connection, 1);
    *connection = (Connection){.options = options, .fd = -1};
    if (!options->host)
        say_hello(connection, false, nullptr);
    return connection;
}

bool connection_establish(Connection *connection, GError **error) {
    const Options *options = connection->options;
    guint64 patience = DEFAULT_PATIENCE_SECONDS;
    if (options->patience && !g_ascii_string_to_unsigned(options->patience, 10, 0, UINT32_MAX, &patience, nullptr))
        return refuse(error, NBODY_ERROR_INPUT, "--patience takes a whole number of seconds");
    connection->patience = (double)patience;
    if (options->host && !(connection->command = ssh_command(options, error)))
        return false;
    return connection->fd >= 0 ? await_hello(connection, error) : greet(connection, false, error);
}

Connection *connection_open(const Options *options, GError **error) {
    g_autoptr(Connection) connection = connection_dial(options);
    return connection_establish(connection, error) ? g_steal_pointer(&connection) : nullptr;
}

// The one beside this program, else the one on the PATH.
static char *find_daemon(void) {
    g_autofree char *self = g_file_read_link("/proc/self/exe", nullptr);
    g_autofree char *beside = self ? g_canonicalize_filename("../nbodyd", self) : nullptr;
    return g_strdup(beside && g_file_test(beside, G_FILE_TEST_IS_REGULAR) ? beside : "nbodyd");
}

Connection *connection_open_private(const char *state_folder, const char *backend, GError **error) {
    g_autofree char *daemon = find_daemon();
    g_autofree char *state_option = g_strconcat("--state-dir=", state_folder, nullptr);
    char *command[] = {daemon, "--private", state_option, "--backend", (char *)(backend ? backend : "auto"), nullptr};
    g_autoptr(Connection) connection = g_new(Connection, 1);
    *connection = (Connection){.command = g_strdupv(command), .patience = DEFAULT_PATIENCE_SECONDS, .fd = -1};
    return greet(connection, false, error) ? g_steal_pointer(&connection) : nullptr;
}

void connection_close(Connection *connection) {
    hang_up(connection);
    g_strfreev(connection->command);
    g_free(connection);
}

static bool is_gone(const GError *error) {
    return g_error_matches(error, NBODY_ERROR, NBODY_ERROR_NO_DAEMON);
}

bool connection_recover(Connection *connection, GError **error) {
    if (!is_gone(*error) || connection->patience == 0)
        return false;
    gint64 deadline = g_get_monotonic_time() + (gint64)(connection->patience * G_USEC_PER_SEC);
    terminal_note("the daemon went away; waiting for it to come back");
    double pause = FIRST_RETRY_SECONDS;
    while (is_gone(*error) && g_get_monotonic_time() < deadline) {
        hang_up(connection);
        signals_wait(-1, pause);
        if (signals_pending() || (!connection->options && ++connection->restarts > MAX_PRIVATE_RESTARTS))
            return false;
        pause = MIN(pause * 1.5, LONGEST_RETRY_SECONDS);
        g_clear_error(error);
        if (greet(connection, true, error))
            return true;
    }
    return false;
}

bool connection_send(Connection *connection, const Nbody__Request *request, GError **error) {
    if (connection->fd < 0)
        return refuse(error, NBODY_ERROR_NO_DAEMON, "the daemon went away");
    return frame_send(connection->fd, &request->base, error);
}

Nbody__Reply *connection_receive(Connection *connection, GError **error) {
    if (connection->fd < 0 || !signals_wait(connection->fd, -1)) {
        g_set_error(error, NBODY_ERROR, connection->fd < 0 ? NBODY_ERROR_NO_DAEMON : NBODY_ERROR_FAILED, "interrupted");
        return nullptr;
    }
    g_autoptr(GError) cause = nullptr;
    g_autoptr(Nbody__Reply) reply = frame_receive(connection->fd, &nbody__reply__descriptor, &cause);
    if (reply && reply->body_case != NBODY__REPLY__BODY_ERROR)
        return g_steal_pointer(&reply);
    if (reply)
        g_set_error_literal(error, NBODY_ERROR, (int)reply->error->code, reply->error->message);
    else if (is_gone(cause))
        g_set_error(error, NBODY_ERROR, NBODY_ERROR_NO_DAEMON, "the daemon went away");
    else
        g_set_error(error, NBODY_ERROR, NBODY_ERROR_FAILED, "the daemon's reply makes no sense: %s%s", cause->message,
                    connection->options && connection->options->host ? "; does the remote shell print as it starts?"
                                                                     : "");
    return nullptr;
}

Nbody__Reply *connection_ask(Connection *connection, const Nbody__Request *request, Nbody__Reply__BodyCase expected,
                             GError **error) {
    g_autoptr(Nbody__Reply) reply =
        connection_send(connection, request, error) ? connection_receive(connection, error) : nullptr;
    if (!reply || reply->body_case == expected)
        return g_steal_pointer(&reply);
    g_set_error(error, NBODY_ERROR, NBODY_ERROR_FAILED, "the daemon answered another question than was asked");
    return nullptr;
}
