// relay: the far end of --host. It runs as the user who logged in, so the daemon sees that user's uid.
#include "client/commands/commands.h"
#include "client/connection.h"
#include "client/output/folder.h"

#include <errno.h>
#include <sys/socket.h>
#include <unistd.h>

constexpr int BUFFER_BYTES = 256 << 10;

static void copy_until_closed(int from, int to) {
    g_autofree char *buffer = g_malloc(BUFFER_BYTES);
    for (ssize_t size; (size = read(from, buffer, BUFFER_BYTES)) != 0;)
        if (size < 0 ? errno != EINTR : !write_fully(to, buffer, (size_t)size))
            break;
}

static void *carry_requests(void *daemon) {
    copy_until_closed(STDIN_FILENO, GPOINTER_TO_INT(daemon));
    shutdown(GPOINTER_TO_INT(daemon), SHUT_WR);
    return nullptr;
}

// Each direction has a thread, so that neither waits for the other's reader.
bool command_relay(const Options *options, char **, GError **error) {
    int daemon = connection_open_socket(options, error);
    if (daemon < 0)
        return false;
    g_thread_unref(g_thread_new("requests", carry_requests, GINT_TO_POINTER(daemon)));
    copy_until_closed(daemon, STDOUT_FILENO);
    return true;
}
