// Streams of progress and results: to slow clients, to many, through restarts, and over ssh.
#include "tests/service/jobs.h"

#include <netinet/in.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

static void assert_daemon_is_small(void) {
    assert_memory_within(process_memory(daemon_pid(), "VmHWM"), 64000);
}

static int bytes_waiting(int fd) {
    int count = 0;
    assert_int_equal(ioctl(fd, FIONREAD, &count), 0);
    return count;
}

// Reads a stream to its end. Each row must come once and in order. Gives the number of snapshot rows.
static uint64_t read_stream(int fd) {
    uint64_t rows[NBODY__RECORD__KIND__SNAPSHOT + 1] = {};
    for (bool ended = false; !ended;) {
        size_t mark = lab_mark();
        const Nbody__Reply *reply = wire_receive(fd);
        assert_non_null(reply);
        assert_null(wire_error(reply));
        if (reply->body_case == NBODY__REPLY__BODY_RECORD && reply->record->kind < G_N_ELEMENTS(rows)) {
            assert_int_equal(reply->record->first_row, rows[reply->record->kind]);
            rows[reply->record->kind] += reply->record->rows;
        }
        ended = reply->body_case == NBODY__REPLY__BODY_END;
        lab_collect(mark);
    }
    return rows[NBODY__RECORD__KIND__SNAPSHOT];
}

static void a_stalled_reader_holds_nothing_up(void **) {
    daemon_start("");
    uint64_t id = submit(ME, "%s --set time.steps=120", job_bulky());
    int stalled = wire_open(ME);
    wire_follow(stalled, id);
    assert_ok(nbody(ME, "wait %" PRIu64, id));
    results_of_run(job_trivial());
    assert_int_equal(read_stream(stalled), 121 * BULKY_PARTICLES);
    assert_daemon_is_small();
}

static void many_stalled_readers_make_way_for_a_live_one(void **) {
    daemon_start("");
    uint64_t id = submit(ME, "%s", job_bulky());
    assert_ok(nbody(ME, "wait %" PRIu64, id));
    for (int i = 0; i < 6; i++) {
        int stalled = wire_open(ME);
        wire_follow(stalled, id);
        AWAIT(bytes_waiting(stalled) > 0);
    }
    int live = wire_open(ME);
    wire_follow(live, id);
    assert_int_equal(read_stream(live), 21 * BULKY_PARTICLES);
    assert_daemon_is_small();
}

static void a_client_that_never_reads_is_not_heard(void **) {
    daemon_start("");
    int fd = wire_open(ME);
    g_autoptr(GByteArray) frames = g_byte_array_new();
    for (int i = 0; i < 1000; i++)
        frame_append(frames, &ASK_STATUS->base);
    setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &(struct timeval){0, 300000}, sizeof(struct timeval));
    size_t sent = 0;
    while (sent < 10000 && write(fd, frames->data, frames->len) == frames->len)
        sent++;
    assert_true(sent < 10000);
    results_of_run(job_trivial());
    assert_daemon_is_small();
}

static void half_a_frame_holds_nothing_up(void **) {
    daemon_start("");
    g_autoptr(GByteArray) frame = g_byte_array_new();
    frame_append(frame, &ASK_STATUS->base);
    int slow = wire_open(ME), gone = wire_open(ME);
    wire_send_bytes(gone, frame->data, frame->len - 1);
    wire_hang_up(gone);
    for (size_t i = 0; i < frame->len; i++) {
        assert_int_equal(bytes_waiting(slow), 0);
        wire_send_bytes(slow, frame->data + i, 1);
        results_of_run(job_trivial());
    }
    assert_int_equal(wire_receive(slow)->body_case, NBODY__REPLY__BODY_STATUS);
}

static void *read_to_end(void *fd) {
    uint64_t rows = 0;
    for (Nbody__Reply *reply; (reply = frame_receive(GPOINTER_TO_INT(fd), &nbody__reply__descriptor, nullptr));) {
        bool ended = reply->body_case == NBODY__REPLY__BODY_END;
        rows += reply->body_case == NBODY__REPLY__BODY_RECORD ? reply->record->rows : 0;
        frame_free(reply);
        if (ended)
            return GSIZE_TO_POINTER(rows);
    }
    return nullptr;
}

static void two_hundred_watchers_get_every_row(void **) {
    constexpr int WATCHERS = 200;
    daemon_start("");
    assert_ok(nbody(ME, "drain"));
    uint64_t id = submit(ME, "%s --set time.steps=2", job_bulky());
    GThread *watchers[WATCHERS];
    for (int i = 0; i < WATCHERS; i++) {
        int fd = wire_open(ME);
        wire_follow(fd, id);
        watchers[i] = g_thread_new("watcher", read_to_end, GINT_TO_POINTER(fd));
    }
    assert_ok(nbody(ME, "drain --undo"));
    results_of_run(job_trivial());
    for (int i = 0; i < WATCHERS; i++)
        assert_int_equal(GPOINTER_TO_SIZE(g_thread_join(watchers[i])), 4 * BULKY_PARTICLES + 3);
    assert_daemon_is_small();
}

static void clients_ride_through_restarts(void **) {
    daemon_start("time_slice = 20 ms");
    const char *arguments = job_lasting(job_of_kind(0), 0.6);
    uint64_t reference = submit(ME, "%s", arguments), id = reference + 1;
    const char *expected = results_of_job(reference);
    Command *run = start_nbody(ME, "run %s --format csv -o rode", arguments);
    AWAIT(strstr(command_errors_so_far(run), "job "));
    Command *watch = start_nbody(ME, "watch --json %" PRIu64, id);
    Command *wait = start_nbody(ME, "wait %" PRIu64, id);
    const int signals[] = {SIGTERM, SIGKILL};
    for (size_t i = 0; i < G_N_ELEMENTS(signals); i++) {
        assert_ok(nbody(ME, "pause %" PRIu64, id));
        AWAIT(wire_status()->connections == 4);
        uint64_t steps = wire_steps(id);
        assert_ok(nbody(ME, "resume %" PRIu64, id));
        AWAIT(wire_steps(id) > steps);
        daemon_stop(signals[i]);
        daemon_start_again();
    }
    assert_refused(run, 0, "the daemon went away");
    assert_refused(wait, 0, "the daemon went away");
    assert_contains(assert_ok(watch)->output, "\"done\"");
    assert_same_results("rode", expected);
}

static void a_client_gives_up_on_a_daemon_that_stays_away(void **) {
    daemon_start("");
    uint64_t id = submit(ME, "%s", job_endless());
    Command *watch = start_nbody(ME, "watch --patience 1 %" PRIu64, id);
    AWAIT(*command_errors_so_far(watch));
    daemon_stop(SIGKILL);
    assert_refused(watch, 3, "no daemon answers");
}

static void interrupting_run_cancels_and_a_dropped_terminal_does_not(void **) {
    daemon_start("");
    Command *run = start_nbody(ME, "run %s --format csv -o interrupted", job_endless());
    AWAIT(strstr(command_errors_so_far(run), "running") && wire_steps(1) > 0);
    kill(run->pid, SIGINT);
    assert_refused(run, 1, "cancelled");
    assert_contains(lab_read("interrupted/final.csv"), "\n199,");

    run = start_nbody(ME, "run %s --format csv -o dropped", job_endless());
    AWAIT(strstr(command_errors_so_far(run), "running"));
    kill(run->pid, SIGHUP);
    command_finish(run);
    uint64_t steps = wire_steps(2);
    AWAIT(wire_steps(2) > steps);
    assert_ok(nbody(ME, "fetch 2 --format csv -o dropped"));
    assert_contains(lab_read("dropped/summary.json"), "\"running\",");
}

static int free_port(void) {
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    assert_int_equal(bind(fd, (struct sockaddr *)&address, size), 0);
    assert_int_equal(getsockname(fd, (struct sockaddr *)&address, &size), 0);
    close(fd);
    return ntohs(address.sin_port);
}

// Starts an sshd of the test's own on loopback, and gives the options that reach the lab's daemon through it.
static const char *start_sshd(void) {
    if (access("/usr/sbin/sshd", X_OK) != 0)
        skip();
    if (geteuid() == 0)
        g_mkdir_with_parents("/run/sshd", 0755);
    const char *here = lab_keep(g_get_current_dir(), g_free);
    assert_ok(run_program("ssh-keygen -q -t ed25519 -N '' -f host_key"));
    assert_ok(run_program("ssh-keygen -q -t ed25519 -N '' -f user_key"));
    int port = free_port();
    lab_write("known_hosts", text("[127.0.0.1]:%d %s", port, lab_read("host_key.pub")));
    lab_write("sshd_config",
              text("ListenAddress 127.0.0.1:%d\nHostKey %s/host_key\nAuthorizedKeysFile %s/user_key.pub\n"
                   "StrictModes no\nPidFile none\nPasswordAuthentication no\nSetEnv HOME=%s\n",
                   port, here, here, here));
    Command *sshd = command_start(ME, nullptr, text("/usr/sbin/sshd -D -e -f %s/sshd_config", here));
    AWAIT(strstr(command_errors_so_far(sshd), "listening") || command_has_ended(sshd));
    assert_contains(command_errors_so_far(sshd), "listening");
    g_setenv("NBODY_SSH",
             text("ssh -F none -p %d -i user_key -o IdentitiesOnly=yes -o IdentityAgent=none -o BatchMode=yes "
                  "-o UserKnownHostsFile=known_hosts",
                  port),
             true);
    g_setenv("NBODY_REMOTE", lab_program("nbody"), true);
    return text("--host %s@127.0.0.1 --socket %s/socket", g_get_user_name(), here);
}

static void host_goes_through_ssh(void **) {
    const char *remote = start_sshd();
    assert_refused(nbody(ME, "list %s", remote), 3, "no daemon answers");
    daemon_start("");
    const char *upload = job_upload(30000);
    assert_same_results(results_of_run(text("%s %s", upload, remote)), results_of_run(upload));

    assert_ok(nbody(ME, "drain %s", remote));
    Command *run = start_nbody(ME, "run %s --format csv -o remote %s", job_of_kind(0), remote);
    AWAIT(strstr(command_errors_so_far(run), "job 3"));
    daemon_stop(SIGKILL);
    daemon_start_again();
    assert_ok(nbody(ME, "drain --undo"));
    assert_refused(run, 0, "the daemon went away");
    assert_same_results("remote", results_of_run(job_of_kind(0)));
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        LAB_TEST(a_stalled_reader_holds_nothing_up),
        LAB_TEST(many_stalled_readers_make_way_for_a_live_one),
        LAB_TEST(a_client_that_never_reads_is_not_heard),
        LAB_TEST(half_a_frame_holds_nothing_up),
        LAB_TEST(two_hundred_watchers_get_every_row),
        LAB_TEST(clients_ride_through_restarts),
        LAB_TEST(a_client_gives_up_on_a_daemon_that_stays_away),
        LAB_TEST(interrupting_run_cancels_and_a_dropped_terminal_does_not),
        LAB_TEST(host_goes_through_ssh),
    };
    return lab_run(argc, argv, tests, G_N_ELEMENTS(tests));
}
