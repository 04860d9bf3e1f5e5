// The queue: sweeps, jobs that follow others, retries, draining, removal and the retention rule.
#include "tests/service/jobs.h"

static void a_sweep_runs_every_combination(void **) {
    daemon_start("");
    const char *job = job_upload(20000);
    Command *sweep = assert_ok(nbody(ME, "submit %s --sweep time.steps=1,2 --sweep field.electric.0=3,4,5", job));
    assert_string_equal(sweep->output, "1\n2\n3\n4\n5\n6\n");
    assert_ok(nbody(ME, "wait 1 2 3 4 5 6"));
    for (int i = 0; i < 6; i++) {
        const Nbody__Job *member = wire_job(1 + i);
        assert_int_equal(wire_steps(1 + i), 1 + i / 3);
        assert_true(member->field->electric[0] == 3 + i % 3);
    }
    // The rows are stored once, and stay for as long as one job needs them.
    assert_int_equal(lab_count_files("state/rows"), 1);
    assert_ok(nbody(ME, "rm 1 2 3 4 6"));
    const char *last = results_of_job(5);
    assert_ok(nbody(ME, "rm 5"));
    assert_int_equal(lab_count_files("state/rows") + lab_count_files("state/jobs"), 0);
    assert_int_equal(wire_user(ME)->stored_bytes, 0);
    assert_same_results(last, results_of_run(text("%s --set time.steps=2 --set field.electric.0=4", job)));
}

static void a_sweep_of_many_frames_is_stored_whole(void **) {
    daemon_start("");
    assert_ok(nbody(ME, "drain"));
    const char *digits = "0,1,2,3,4,5,6,7,8,9";
    submit(ME,
           "%s --sweep seed=1,2,3 --sweep field.electric.0=%s --sweep field.electric.1=%s --sweep field.electric.2=%s",
           job_trivial(), digits, digits, digits);
    daemon_stop(SIGKILL);
    daemon_start_again();
    assert_int_equal(wire_status()->jobs[STATE(QUEUED)], 3000);
    assert_ok(nbody(ME, "cancel 501-3000"));
    assert_ok(nbody(ME, "drain --undo"));
    assert_ok(nbody(ME, "wait 1-500"));
    assert_int_equal(json_array_size(json_parse(assert_ok(nbody(ME, "list --all --json"))->output)), 3000);
}

static void after_waits_for_done(void **) {
    daemon_start("cpu_workers = 2");
    uint64_t first = submit(ME, "%s", job_endless());
    uint64_t second = submit(ME, "%s --after %" PRIu64, job_trivial(), first);
    uint64_t third = submit(ME, "%s --after %" PRIu64, job_trivial(), second);
    results_of_run(job_trivial());
    daemon_stop(SIGKILL);
    daemon_start_again();
    results_of_run(job_trivial());
    assert_string_equal(wire_show(second)->reason, text("waiting for job %" PRIu64, first));
    assert_ok(nbody(ME, "pause %" PRIu64, first));
    assert_false(wire_show(second)->has_started);
    assert_ok(nbody(ME, "resume %" PRIu64 " --set time.steps=%" PRIu64, first, wire_steps(first) + 1));
    assert_ok(nbody(ME, "wait %" PRIu64, third));
    assert_true(wire_show(second)->started >= wire_show(first)->ended);
    assert_true(wire_show(third)->started >= wire_show(second)->ended);
    assert_ok(nbody(ME, "wait %" PRIu64, submit(ME, "%s --after %" PRIu64, job_trivial(), first)));
}

static void after_cancels_when_the_first_ends_otherwise(void **) {
    daemon_start("");
    uint64_t first = submit(ME, "%s", job_endless());
    uint64_t second = submit(ME, "%s --sweep seed=1,2 --after %" PRIu64, job_trivial(), first);
    uint64_t third = submit(ME, "%s --after %" PRIu64, job_trivial(), second + 1);
    assert_ok(nbody(ME, "cancel %" PRIu64, first));
    assert_refused(nbody(ME, "wait %" PRIu64, second), 1, "which it was to follow, was cancelled");
    assert_refused(nbody(ME, "wait %" PRIu64, third), 1, "which it was to follow, was cancelled");
    assert_ok(nbody(ME, "resume %" PRIu64, third));
    assert_ok(nbody(ME, "wait %" PRIu64, third));

    uint64_t failing = submit(ME, "%s --set time.steps=999 --set 'population={limit: 101}'", job_of_kind(0));
    uint64_t follower = submit(ME, "%s --after %" PRIu64, job_trivial(), failing);
    assert_refused(nbody(ME, "wait %" PRIu64, follower), 1, "which it was to follow, failed");
}

static void a_retried_submit_makes_no_second_job(void **) {
    daemon_start("");
    Nbody__Member member = NBODY__MEMBER__INIT;
    member.job = wire_job(submit(ME, "%s", job_trivial()));
    Nbody__Upload upload = NBODY__UPLOAD__INIT;
    upload.n_jobs = 1;
    upload.jobs = (Nbody__Member *[]){&member};
    Nbody__Submit submit = NBODY__SUBMIT__INIT;
    submit.token = (ProtobufCBinaryData){SUBMIT_TOKEN_BYTES, (uint8_t[SUBMIT_TOKEN_BYTES]){1}};
    submit.job_count = 1;

    // The retry overtakes an attempt that is still uploading.
    int slow = wire_open(ME);
    assert_int_equal(wire_ask(slow, ASK(SUBMIT, submit, &submit))->body_case, NBODY__REPLY__BODY_PROCEED);
    submit.first = &upload;
    uint64_t id = wire_ask(wire_open(ME), ASK(SUBMIT, submit, &submit))->submitted->first_id;
    assert_int_equal(wire_ask(slow, ASK(UPLOAD, upload, &upload))->submitted->first_id, id);
    daemon_stop(SIGKILL);
    daemon_start_again();
    assert_int_equal(wire_ask(wire_open(ME), ASK(SUBMIT, submit, &submit))->submitted->first_id, id);
    // It gets its id even where a new job would be refused.
    SET_FIELD(&submit, after, 999);
    assert_int_equal(wire_ask(wire_open(ME), ASK(SUBMIT, submit, &submit))->submitted->first_id, id);
    submit.has_after = false;
    assert_int_equal(json_array_size(json_parse(assert_ok(nbody(ME, "list --json"))->output)), 2);
    if (geteuid() == 0) // a token is its user's own
        assert_true(wire_ask(wire_open(BOB), ASK(SUBMIT, submit, &submit))->submitted->first_id > id);
}

static void draining_checkpoints_and_starts_nothing(void **) {
    daemon_start("");
    uint64_t id = submit(ME, "%s", job_endless());
    AWAIT(wire_steps(id) > 0);
    pid_t worker = wire_worker_of(id);
    assert_ok(nbody(ME, "drain"));
    assert_true(process_is_gone(worker));
    uint64_t steps = wire_steps(id), next = submit(ME, "%s", job_trivial());
    daemon_stop(SIGKILL);
    daemon_start_again();
    assert_contains(assert_ok(nbody(ME, "status --prometheus"))->output, "\nnbodyd_draining 1\n");
    assert_contains(assert_ok(nbody(ME, "status --prometheus"))->output, "\nnbodyd_jobs{state=\"queued\"} 2\n");
    assert_string_equal(wire_show(next)->reason, "the daemon is drained");
    assert_int_equal(wire_steps(id), steps);
    assert_ok(nbody(ME, "drain --undo"));
    AWAIT(wire_steps(id) > steps);
}

static void only_a_job_that_has_ended_is_removed(void **) {
    daemon_start("");
    uint64_t id = submit(ME, "%s", job_endless());
    assert_refused(nbody(ME, "rm %" PRIu64, id), 1, "cancel it first");
    assert_ok(nbody(ME, "cancel %" PRIu64 " %" PRIu64, id, id));
    assert_refused(nbody(ME, "pause %" PRIu64, id), 1, "is cancelled already");
    assert_ok(nbody(ME, "rm %" PRIu64, id));
    assert_refused(nbody(ME, "fetch %" PRIu64, id), 1, "there is no job");
    daemon_stop(SIGKILL);
    daemon_start_again();
    assert_int_equal(submit(ME, "%s", job_trivial()), id + 1);
}

static void the_retention_rule_removes_only_old_results(void **) {
    daemon_start("");
    uint64_t done = submit(ME, "%s", job_bulky());
    uint64_t paused = submit(ME, "%s", job_endless());
    assert_ok(nbody(ME, "pause %" PRIu64, paused));
    assert_ok(nbody(ME, "wait %" PRIu64, done));
    daemon_stop(SIGTERM);
    daemon_start("retention = 1 d");
    lab_sleep(0.6);
    assert_int_equal(wire_show(done)->state, STATE(DONE));
    daemon_stop(SIGTERM);
    daemon_start("retention = 100 ms");
    AWAIT(wire_status()->jobs[STATE(DONE)] == 0);
    assert_false(g_file_test(text("state/jobs/%" PRIu64 ".spool", done), G_FILE_TEST_EXISTS));
    assert_int_equal(wire_show(paused)->state, STATE(PAUSED));
}

static void a_database_that_is_not_ours_is_left_alone(void **) {
    daemon_start("");
    submit(ME, "%s", job_upload(10));
    daemon_stop(SIGTERM);
    assert_ok(run_program("cp state/queue.db good.db"));
    lab_write("version", "\x7f");
    assert_ok(run_program("dd if=version of=state/queue.db bs=1 seek=63 conv=notrunc"));
    assert_refused(run_program("nbodyd --config nbodyd.conf"), 1, "another version of nbodyd");
    lab_write("state/queue.db", text("%05000d", 0));
    assert_refused(run_program("nbodyd --config nbodyd.conf"), 1, "queue.db");
    assert_ok(run_program("cp good.db state/queue.db"));
    daemon_start_again();
    assert_contains(lab_read(text("%s/final.csv", results_of_job(1))), "\n9,");
}

// Else new jobs would take the ids of the old files, and carry on from another user's checkpoints.
static void results_without_their_database_stop_the_daemon(void **) {
    daemon_start("");
    assert_ok(run_program("cp -r state early"));
    assert_ok(nbody(ME, "wait %" PRIu64, submit(ME, "%s", job_bulky())));
    daemon_stop(SIGTERM);
    assert_int_equal(unlink("state/queue.db"), 0);
    assert_refused(run_program("nbodyd --config nbodyd.conf"), 1, "queue.db does not know job 1");
    assert_ok(run_program("cp early/queue.db early/queue.db-wal state"));
    assert_refused(run_program("nbodyd --config nbodyd.conf"), 1, "queue.db does not know job 1");
    assert_int_equal(lab_count_files("state/jobs"), 2);
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        LAB_TEST(a_sweep_runs_every_combination),
        LAB_TEST(a_sweep_of_many_frames_is_stored_whole),
        LAB_TEST(after_waits_for_done),
        LAB_TEST(after_cancels_when_the_first_ends_otherwise),
        LAB_TEST(a_retried_submit_makes_no_second_job),
        LAB_TEST(draining_checkpoints_and_starts_nothing),
        LAB_TEST(only_a_job_that_has_ended_is_removed),
        LAB_TEST(the_retention_rule_removes_only_old_results),
        LAB_TEST(a_database_that_is_not_ours_is_left_alone),
        LAB_TEST(results_without_their_database_stop_the_daemon),
    };
    return lab_run(argc, argv, tests, G_N_ELEMENTS(tests));
}
