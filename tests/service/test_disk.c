// A disk that really fills: the state folder is on a small tmpfs, in a mount namespace of the test's own.
#include "tests/service/jobs.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/stat.h>

static void unmount(void *path) {
    umount2(path, MNT_DETACH);
}

static void start_on_small_disk(const char *settings) {
    assert_int_equal(mkdir("disk", 0755), 0);
    if (unshare(CLONE_NEWNS) != 0 || mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr) != 0 ||
        mount("small", "disk", "tmpfs", 0, "size=96m") != 0)
        skip();
    lab_keep("disk", unmount);
    daemon_start(text("state_dir = disk/state\ntime_slice = 20 ms\n%s", settings));
}

// Takes all of the room but `left` bytes.
static void fill_disk(off_t left) {
    static const char block[4096];
    int fd = open("disk/filler", O_WRONLY | O_CREAT | O_APPEND, 0600);
    while (write(fd, block, sizeof block) > 0)
        continue;
    assert_int_equal(errno, ENOSPC);
    assert_int_equal(ftruncate(fd, lseek(fd, 0, SEEK_END) - left), 0);
    close(fd);
}

static void ride_out_a_full_disk(off_t left) {
    const char *arguments = job_lasting(job_of_kind(0), 0.5);
    uint64_t old = submit(ME, "%s", arguments);
    const char *expected = results_of_job(old);
    uint64_t parked = submit(ME, "%s", job_endless());
    AWAIT(wire_steps(parked) > 0);
    assert_ok(nbody(ME, "pause %" PRIu64, parked));
    Command *run = start_nbody(ME, "run %s --format csv -o rode", arguments);
    uint64_t running = parked + 1;
    AWAIT(strstr(command_errors_so_far(run), "job ") && wire_steps(running) > 0);
    pid_t worker = wire_worker_of(running);
    uint64_t queued = submit(ME, "%s --sweep seed=7,8", job_bulky());
    kill(worker, SIGSTOP);
    fill_disk(left);
    kill(worker, SIGCONT);

    const Nbody__JobInfo *info;
    AWAIT((info = wire_show(running))->state == STATE(PAUSED));
    assert_contains(info->reason, "it carries on when there is room");
    assert_refused(nbody(ME, "submit %s", job_upload(200000)), 1, "disk is full");
    assert_same_results(results_of_job(old), expected);
    assert_ok(nbody(ME, "cancel %" PRIu64 " %" PRIu64, parked, queued + 1));
    assert_ok(nbody(ME, "rm %" PRIu64, queued + 1));
    daemon_stop(SIGKILL);
    daemon_start_again();
    assert_int_equal(wire_show(parked)->state, STATE(CANCELLED));

    assert_int_equal(unlink("disk/filler"), 0);
    assert_ok(run);
    assert_same_results("rode", expected);
    assert_ok(nbody(ME, "wait %" PRIu64, queued));
    assert_int_equal(wire_status()->devices[0]->worker_failures, 0);
}

static void jobs_pause_before_the_disk_is_full(void **) {
    start_on_small_disk("keep_free = 12 MB");
    ride_out_a_full_disk(8 << 20);
}

static void jobs_ride_out_a_disk_that_fills_at_once(void **) {
    start_on_small_disk("keep_free = 12 MB");
    ride_out_a_full_disk(0);
}

static void jobs_ride_out_a_full_disk_with_no_margin(void **) {
    start_on_small_disk("keep_free = 0");
    ride_out_a_full_disk(0);
}

static void a_job_that_fills_the_disk_can_be_removed(void **) {
    start_on_small_disk("keep_free = 12 MB");
    uint64_t greedy = submit(ME, "%s --set time.steps=1000", job_bulky());
    uint64_t next = submit(ME, "%s", job_bulky());
    AWAIT(wire_show(greedy)->state == STATE(PAUSED));
    assert_ok(nbody(ME, "cancel %" PRIu64, greedy));
    assert_ok(nbody(ME, "rm %" PRIu64, greedy));
    assert_ok(nbody(ME, "wait %" PRIu64, next));
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        LAB_TEST(jobs_pause_before_the_disk_is_full),
        LAB_TEST(jobs_ride_out_a_disk_that_fills_at_once),
        LAB_TEST(jobs_ride_out_a_full_disk_with_no_margin),
        LAB_TEST(a_job_that_fills_the_disk_can_be_removed),
    };
    return lab_run(argc, argv, tests, G_N_ELEMENTS(tests));
}
