// Workers that fault, crash, hang or idle are replaced or sent away, and only a job that keeps causing it suffers.
#include "tests/service/jobs.h"

#include <sched.h>
#include <sys/resource.h>

static uint64_t failures(void) {
    return wire_status()->devices[0]->worker_failures;
}

static pid_t await_worker(uint64_t id) {
    pid_t worker;
    AWAIT((worker = wire_worker_of(id)) > 0);
    return worker;
}

static void survive(int signal_number, const char *settings, const char *cause) {
    daemon_start(text("time_slice = 20 ms\n%s", settings));
    const char *arguments = job_lasting(job_of_kind(1), 1);
    uint64_t id = submit(ME, "%s", arguments);
    uint64_t next = submit(ME, "%s", arguments);
    AWAIT(wire_steps(id) > 0);
    assert_ok(nbody(ME, "pause %" PRIu64 " %" PRIu64, next, id));
    uint64_t steps = wire_steps(id);
    assert_ok(nbody(ME, "resume %" PRIu64 " %" PRIu64, id, next));
    AWAIT(wire_steps(id) > steps); // a worker that is loading may be silent for longer
    pid_t worker = await_worker(id);
    kill(worker, signal_number);
    assert_same_results(results_of_job(id), results_of_job(next));
    assert_true(process_is_gone(worker));
    assert_int_equal(failures(), 1);
    assert_contains(lab_read("log"), cause);
}

// On a GPU the signal makes a kernel write to an illegal address.
static void a_job_survives_a_device_fault(void **) {
    survive(SIGUSR1, "", lab_has_gpu() ? "illegal memory access" : "the worker died: Aborted");
}

static void a_job_survives_a_hung_worker(void **) {
    survive(SIGSTOP, "hang_timeout = 5 s", "the worker hung");
}

static void a_job_that_keeps_killing_workers_fails_alone(void **) {
    daemon_start("");
    uint64_t id = submit(ME, "%s", job_endless());
    uint64_t next = submit(ME, "%s", job_trivial());
    for (uint64_t i = 0; i < 3; i++) {
        kill(await_worker(id), SIGUSR1);
        AWAIT(failures() > i);
    }
    assert_refused(nbody(ME, "wait %" PRIu64, id), 1, "it kept killing its worker");
    assert_contains(wire_show(id)->reason, lab_has_gpu() ? "illegal memory access" : "Aborted");
    assert_ok(nbody(ME, "wait %" PRIu64, next));
    assert_int_equal(failures(), 3);
}

// As when a batch system or Ctrl-Z stops a local run.
static void time_spent_stopped_is_no_hang(void **) {
    daemon_start("hang_timeout = 1.5 s");
    uint64_t id = submit(ME, "%s", job_endless());
    AWAIT(wire_steps(id) > 0);
    pid_t worker = wire_worker_of(id);
    kill(worker, SIGSTOP);
    uint64_t steps = wire_steps(id);
    kill(daemon_pid(), SIGSTOP);
    lab_sleep(2);
    kill(daemon_pid(), SIGCONT);
    wire_status();
    kill(worker, SIGCONT);
    AWAIT(wire_steps(id) > steps);
    assert_int_equal(wire_worker_of(id), worker);
}

static void a_long_step_is_no_hang_and_can_be_cancelled(void **) {
    daemon_start("hang_timeout = 1.5 s");
    uint64_t id = submit(ME, "%s", job_stuck());
    uint64_t next = submit(ME, "%s", job_trivial());
    AWAIT(wire_show(id)->progress);
    lab_sleep(2);
    assert_ok(nbody(ME, "cancel %" PRIu64, id));
    assert_int_equal(wire_show(id)->state, STATE(CANCELLED));
    assert_int_equal(wire_steps(id), 0);
    assert_ok(nbody(ME, "wait %" PRIu64, next));
    assert_int_equal(failures(), 0);
}

static void cancelling_a_parked_job_needs_no_device(void **) {
    daemon_start("");
    uint64_t parked = submit(ME, "%s", job_endless());
    uint64_t running = submit(ME, "%s", job_endless());
    AWAIT(wire_steps(parked) > 0);
    assert_ok(nbody(ME, "pause %" PRIu64, parked));
    uint64_t steps = wire_steps(parked);
    pid_t worker = await_worker(running);
    assert_ok(nbody(ME, "cancel %" PRIu64, parked));
    assert_ok(nbody(ME, "fetch %" PRIu64 " --format csv -o parked", parked));
    assert_contains(lab_read("parked/series.csv"), text("\n%" PRIu64 ",", steps));
    assert_contains(lab_read("parked/final.csv"), "\n199,");
    assert_int_equal(wire_worker_of(running), worker);
}

static void a_cancelled_job_keeps_only_whole_snapshots(void **) {
    constexpr int PARTICLES = 30000;
    daemon_start("time_slice = 10 ms");
    for (int i = 0; i < 3; i++) {
        uint64_t id = submit(ME, "%s --set time.steps=300 --set particles.0.count=%d", job_bulky(), PARTICLES);
        AWAIT(wire_steps(id) > 0);
        nbody(ME, "cancel %" PRIu64, id);
        int fd = wire_open(ME);
        wire_follow(fd, id);
        uint64_t rows = 0;
        for (bool ended = false; !ended;) {
            size_t mark = lab_mark();
            const Nbody__Reply *reply = wire_receive(fd);
            if (reply->body_case == NBODY__REPLY__BODY_RECORD && reply->record->kind == NBODY__RECORD__KIND__SNAPSHOT)
                rows = reply->record->first_row + reply->record->rows;
            ended = reply->body_case == NBODY__REPLY__BODY_END;
            lab_collect(mark);
        }
        assert_true(rows > 0);
        assert_int_equal(rows % PARTICLES, 0);
    }
}

static void an_idle_worker_gives_its_device_back(void **) {
    daemon_start("idle_timeout = 300 ms");
    const char *before = results_of_run(job_trivial());
    AWAIT(!wire_status()->devices[0]->has_pid);
    assert_same_results(results_of_run(job_trivial()), before);
    assert_int_equal(failures(), 0);
}

static void each_device_has_a_worker(void **) {
    if (lab_has_gpu())
        skip();
    daemon_start("cpu_workers = 3");
    uint64_t first = submit(ME, "%s --sweep seed=1,2,3,4", job_endless());
    pid_t workers[3];
    for (int i = 0; i < 3; i++)
        workers[i] = await_worker(first + i);
    assert_true(workers[0] != workers[1] && workers[1] != workers[2] && workers[0] != workers[2]);
    assert_int_equal(wire_show(first + 3)->state, STATE(QUEUED));
    kill(workers[1], SIGKILL);
    AWAIT(wire_worker_of(first + 1) > 0 && wire_worker_of(first + 1) != workers[1]);
    assert_int_equal(wire_worker_of(first), workers[0]);
    assert_ok(nbody(ME, "cancel %" PRIu64, first + 2));
    assert_int_equal(await_worker(first + 3), workers[2]);
}

static void a_worker_is_a_batch_task_as_nice_as_its_daemon(void **) {
    daemon_configure("");
    daemon_launch(text("nice -n 3 %s --config nbodyd.conf", lab_program("nbodyd")));
    AWAIT(wire_answers());
    pid_t worker = await_worker(submit(ME, "%s", job_endless()));
    assert_int_equal(sched_getscheduler(worker), SCHED_BATCH);
    assert_int_equal(getpriority(PRIO_PROCESS, worker), getpriority(PRIO_PROCESS, daemon_pid()));
}

static void a_device_that_does_not_start_is_an_error(void **) {
    g_setenv("CUDA_VISIBLE_DEVICES", "", true);
    daemon_configure("");
    Command *daemon = run_program("nbodyd --config nbodyd.conf --backend cuda");
    Command *local = nbody(ME, "run --local --backend cuda %s", job_trivial());
    g_unsetenv("CUDA_VISIBLE_DEVICES");
    assert_refused(local, 1, "nbody: ");
    assert_refused(daemon, 1, local->errors + strlen("nbody: "));
    assert_null(strstr(daemon->errors, "ready"));
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        LAB_TEST(a_job_survives_a_device_fault),
        LAB_TEST(a_job_survives_a_hung_worker),
        LAB_TEST(a_job_that_keeps_killing_workers_fails_alone),
        LAB_TEST(time_spent_stopped_is_no_hang),
        LAB_TEST(a_long_step_is_no_hang_and_can_be_cancelled),
        LAB_TEST(cancelling_a_parked_job_needs_no_device),
        LAB_TEST(a_cancelled_job_keeps_only_whole_snapshots),
        LAB_TEST(an_idle_worker_gives_its_device_back),
        LAB_TEST(each_device_has_a_worker),
        LAB_TEST(a_worker_is_a_batch_task_as_nice_as_its_daemon),
        LAB_TEST(a_device_that_does_not_start_is_an_error),
    };
    return lab_run(argc, argv, tests, G_N_ELEMENTS(tests));
}
