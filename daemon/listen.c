// Where clients come from: standard input for a private daemon, else a socket that systemd or the daemon has made.
#include "daemon/connection.h"
#include "daemon/files.h"
#include "daemon/log.h"

#include <grp.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <systemd/sd-daemon.h>
#include <unistd.h>

static bool is_answered(const struct sockaddr_un *address) {
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    bool answered = connect(fd, (const struct sockaddr *)address, sizeof *address) == 0 || errno == EAGAIN;
    close(fd);
    return answered;
}

static bool set_access(const Config *config, const char *path, GError **error) {
    if (*config->socket_group) {
        const struct group *group = getgrnam(config->socket_group);
        if (!group)
            return refuse(error, NBODY_ERROR_INPUT, "socket_group: there is no group '%s'", config->socket_group);
        if (chown(path, -1, group->gr_gid) != 0)
            return file_fail(error, "set the group of", config->socket);
    }
    return chmod(path, config->socket_mode) == 0 || file_fail(error, "set the mode of", config->socket);
}

// The socket is made under another name and then moved, so that it answers from the moment it is there.
static bool bind_socket(const Config *config, int fd, GError **error) {
    const char *path = config->socket;
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    if (strlen(path) + sizeof "~" > sizeof address.sun_path)
        return refuse(error, NBODY_ERROR_INPUT, "the socket's path is longer than %zu bytes: %s",
                      sizeof address.sun_path - sizeof "~", path);
    g_strlcpy(address.sun_path, path, sizeof address.sun_path);
    struct stat status;
    if (lstat(path, &status) == 0 && !S_ISSOCK(status.st_mode))
        return refuse(error, NBODY_ERROR_INPUT, "%s exists and is not a socket", path);
    if (is_answered(&address))
        return refuse(error, NBODY_ERROR_FAILED, "another program is listening at %s", path);

    g_autofree char *folder = g_path_get_dirname(path);
    if (mkdir(folder, 0700) == 0)
        chmod(folder, 0755);
    g_strlcat(address.sun_path, "~", sizeof address.sun_path);
    if (lstat(address.sun_path, &status) == 0 && S_ISSOCK(status.st_mode))
        unlink(address.sun_path);
    if (bind(fd, (struct sockaddr *)&address, sizeof address) != 0)
        return file_fail(error, "listen at", path);
    bool bound =
        set_access(config, address.sun_path, error) &&
        ((listen(fd, SOMAXCONN) == 0 && rename(address.sun_path, path) == 0) || file_fail(error, "listen at", path));
    if (!bound)
        unlink(address.sun_path);
    return bound;
}

static void on_connection(uv_stream_t *listener, int status) {
    if (status == 0)
        connection_open(listener->data, listener);
    else
        log_line(LOG_WARNING, "cannot take a connection: %s", uv_strerror(status));
}

bool service_listen(Service *service, GError **error) {
    if (service->config.private_daemon) {
        if (sd_is_socket_unix(STDIN_FILENO, SOCK_STREAM, 0, nullptr, 0) <= 0)
            return refuse(error, NBODY_ERROR_INPUT, "--private needs a connected Unix socket as standard input");
        connection_open(service, nullptr);
        return true;
    }
    int fd = SD_LISTEN_FDS_START;
    if (sd_listen_fds(true) > 0) {
        if (sd_is_socket_unix(fd, SOCK_STREAM, 1, nullptr, 0) <= 0)
            return refuse(error, NBODY_ERROR_INPUT, "systemd must pass a listening Unix stream socket");
    } else {
        fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
        service->owns_socket = bind_socket(&service->config, fd, error);
        if (!service->owns_socket) {
            close(fd);
            return false;
        }
    }
    uv_pipe_init(&service->loop, &service->listener, false);
    service->listener.data = service;
    int status = uv_pipe_open(&service->listener, fd);
    if (status == 0)
        status = uv_listen((uv_stream_t *)&service->listener, SOMAXCONN, on_connection);
    return status == 0 || refuse(error, NBODY_ERROR_FAILED, "cannot listen: %s", uv_strerror(status));
}

void service_stop_listening(Service *service) {
    if (service->owns_socket)
        unlink(service->config.socket);
    if (service->listener.data)
        uv_close((uv_handle_t *)&service->listener, nullptr);
}
