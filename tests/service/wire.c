#include "tests/service/wire.h"

#include <sys/socket.h>
#include <sys/un.h>

// The kernel tells the daemon the effective ids at the time of the call.
static int try_connect(uid_t user) {
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){LAB_PATIENCE, 0}, sizeof(struct timeval));
    assert_true(user == ME || (setegid(user) == 0 && seteuid(user) == 0));
    struct sockaddr_un address = {AF_UNIX, "socket"};
    bool connected = connect(fd, (struct sockaddr *)&address, sizeof address) == 0;
    assert_true(user == ME || (seteuid(0) == 0 && setegid(0) == 0));
    if (!connected)
        close(fd);
    return connected ? fd : -1;
}

bool wire_answers(void) {
    int fd = try_connect(ME);
    return fd >= 0 && close(fd) == 0;
}

static void close_socket(void *fd) {
    close(GPOINTER_TO_INT(fd));
}

int wire_connect(uid_t user) {
    int fd = try_connect(user);
    assert_true(fd >= 0);
    lab_keep(GINT_TO_POINTER(fd), close_socket);
    return fd;
}

int wire_open(uid_t user) {
    int fd = wire_connect(user);
    Nbody__Hello hello = NBODY__HELLO__INIT;
    hello.protocol = PROTOCOL_VERSION;
    assert_int_equal(wire_ask(fd, ASK(HELLO, hello, &hello))->body_case, NBODY__REPLY__BODY_HELLO);
    return fd;
}

void wire_hang_up(int fd) {
    shutdown(fd, SHUT_RDWR);
}

void wire_send_bytes(int fd, const void *bytes, size_t size) {
    assert_int_equal(write(fd, bytes, size), size);
}

// A daemon that refuses may have hung up already; its reason is still there to be read.
void wire_send(int fd, const Nbody__Request *request) {
    frame_send(fd, &request->base, nullptr);
}

Nbody__Reply *wire_receive(int fd) {
    g_autoptr(GError) error = nullptr;
    Nbody__Reply *reply = frame_receive(fd, &nbody__reply__descriptor, &error);
    if (!reply && (error->code != NBODY_ERROR_NO_DAEMON || strstr(error->message, g_strerror(EAGAIN))))
        fail_msg("no reply: %s", error->message);
    return lab_keep(reply, frame_free);
}

Nbody__Reply *wire_ask(int fd, const Nbody__Request *request) {
    wire_send(fd, request);
    Nbody__Reply *reply = wire_receive(fd);
    if (!reply)
        fail_msg("the daemon hung up: %s", lab_read("log"));
    return reply;
}

void wire_follow(int fd, uint64_t id) {
    Nbody__Follow follow = NBODY__FOLLOW__INIT;
    follow.id = id;
    SET_FIELD(&follow, wait, true);
    SET_FIELD(&follow, records, true);
    wire_send(fd, ASK(FOLLOW, follow, &follow));
}

const char *wire_error(const Nbody__Reply *reply) {
    return reply && reply->body_case == NBODY__REPLY__BODY_ERROR ? reply->error->message : nullptr;
}

// Gives the first reply of the kind wanted, and leaves no socket open.
static Nbody__Reply *ask_once(const Nbody__Request *request, Nbody__Reply__BodyCase wanted) {
    size_t mark = lab_mark();
    int fd = wire_open(ME);
    wire_send(fd, request);
    Nbody__Reply *reply;
    while ((reply = frame_receive(fd, &nbody__reply__descriptor, nullptr)) && reply->body_case != wanted) {
        if (wire_error(lab_keep(reply, frame_free)))
            fail_msg("%s", wire_error(reply));
    }
    if (!reply)
        fail_msg("the daemon hung up: %s", lab_read("log"));
    lab_collect(mark);
    return lab_keep(reply, frame_free);
}

Nbody__Status *wire_status(void) {
    return ask_once(ASK_STATUS, NBODY__REPLY__BODY_STATUS)->status;
}

Nbody__JobInfo *wire_show(uint64_t id) {
    return ask_once(ASK(SHOW, show, id), NBODY__REPLY__BODY_INFO)->info;
}

Nbody__Job *wire_job(uint64_t id) {
    Nbody__Follow follow = NBODY__FOLLOW__INIT;
    follow.id = id;
    SET_FIELD(&follow, job, true);
    return ask_once(ASK(FOLLOW, follow, &follow), NBODY__REPLY__BODY_JOB)->job;
}

Nbody__Status__User *wire_user(uid_t user) {
    const Nbody__Status *status = wire_status();
    size_t i = 0;
    while (i + 1 < status->n_users && status->users[i]->uid != (user == ME ? geteuid() : user))
        i++;
    assert_int_equal(status->users[i]->uid, user == ME ? geteuid() : user);
    return status->users[i];
}

uint64_t wire_steps(uint64_t id) {
    const Nbody__JobInfo *info = wire_show(id);
    return info->progress ? info->progress->steps : 0;
}

pid_t wire_worker_of(uint64_t id) {
    const Nbody__Status *status = wire_status();
    for (size_t i = 0; i < status->n_devices; i++)
        if (status->devices[i]->job == id)
            return (pid_t)status->devices[i]->pid;
    return 0;
}
