// Several users on one daemon: their shares, what they may do to each other's jobs, and their limits.
#include "tests/service/jobs.h"

#include <grp.h>
#include <math.h>
#include <sys/stat.h>

// The time that the engine spent stepping the jobs, which the scheduler never sees.
static double seconds_stepped(uid_t user) {
    Nbody__List list = NBODY__LIST__INIT;
    SET_FIELD(&list, mine, true);
    const Nbody__JobList *jobs = wire_ask(wire_open(user), ASK(LIST, list, &list))->jobs;
    double seconds = 0;
    for (size_t i = 0; i < jobs->n_jobs; i++)
        seconds += jobs->jobs[i]->progress ? jobs->jobs[i]->progress->running : 0;
    return seconds;
}

static bool shares_are_met(const uid_t users[3], const double shares[3]) {
    size_t mark = lab_mark();
    double seconds[3], total = 0;
    for (int i = 0; i < 3; i++)
        total += seconds[i] = seconds_stepped(users[i]);
    lab_collect(mark);
    bool met = total >= 4;
    for (int i = 0; i < 3; i++)
        met &= fabs(seconds[i] / total / shares[i] - 1) < 0.1;
    if (met)
        print_message("%.3f, %.3f and %.3f of %.1f s\n", seconds[0] / total, seconds[1] / total, seconds[2] / total,
                      total);
    else
        lab_sleep(0.25);
    return met;
}

// A busy machine makes the turns longer, so this waits for the shares and does not sample them at a set time.
static void unequal_backlogs_get_their_shares(void **) {
    lab_need_root();
    daemon_start(text("time_slice = 50 ms\n[weights]\n%d = 3\n%d = 2", ALICE, BOB));
    g_autoptr(GString) seeds = g_string_new("1");
    for (int seed = 2; seed <= 900; seed++)
        g_string_append_printf(seeds, ",%d", seed);
    submit(CAROL, "%s --sweep seed=%s", job_endless(), seeds->str);
    submit(BOB, "%s --sweep seed=1,2,3,4,5", job_endless());
    submit(ALICE, "%s", job_endless());
    AWAIT(shares_are_met((uid_t[]){ALICE, BOB, CAROL}, (double[]){3.0 / 6, 2.0 / 6, 1.0 / 6}));
    assert_true(fabs(wire_user(BOB)->share - 2.0 / 6) < 1e-9);
}

// The slice is longer than the test may take.
static void a_short_job_overtakes_a_long_one_and_a_backlog(void **) {
    lab_need_root();
    daemon_start(text("time_slice = 1 h\n[weights]\n%d = 1e-9", BOB));
    const char *digits = "0,1,2,3,4,5,6,7,8,9";
    uint64_t first = submit(ALICE, "%s --sweep seed=%s --sweep field.electric.0=%s --sweep field.electric.1=%s",
                            job_endless(), digits, digits, digits);
    AWAIT(wire_steps(first) > 0);
    // From his second job on, Bob is far past his share.
    for (int i = 0; i < 3; i++)
        assert_ok(nbody(BOB, "run %s --format csv", job_trivial()));
    uint64_t steps = wire_steps(first);
    AWAIT(wire_steps(first) > steps);
    assert_int_equal(wire_user(ALICE)->queued, 999);
}

static void usage_outlasts_a_restart(void **) {
    daemon_start("");
    uint64_t id = submit(ME, "%s", job_endless());
    AWAIT(wire_steps(id) > 0);
    assert_ok(nbody(ME, "cancel %" PRIu64, id));
    const Nbody__Status__User *before = wire_user(ME);
    daemon_stop(SIGTERM);
    daemon_start_again();
    const Nbody__Status__User *after = wire_user(ME);
    assert_true(after->device_seconds == before->device_seconds);
    assert_true(after->usage < before->usage && after->usage > 0.5 * before->usage);
    assert_int_equal(after->stored_bytes, before->stored_bytes);
}

static void assert_all_is_denied(uint64_t id) {
    const char *const commands[] = {"fetch --format csv",
                                    "pause",
                                    "resume",
                                    "resume --set time.steps=5",
                                    "cancel",
                                    "rm",
                                    text("submit %s --after", job_trivial())};
    for (size_t i = 0; i < G_N_ELEMENTS(commands); i++)
        assert_refused(nbody(BOB, "%s %" PRIu64, commands[i], id), 1, text("belongs to %d", ALICE));
    for (int part = 0; part < 3; part++) {
        Nbody__Follow follow = NBODY__FOLLOW__INIT;
        follow.id = id;
        SET_FIELD(&follow, job, part == 0);
        SET_FIELD(&follow, rows, part == 1);
        SET_FIELD(&follow, records, part == 2);
        const Nbody__Reply *reply = wire_ask(wire_open(BOB), ASK(FOLLOW, follow, &follow));
        assert_error(reply, "belongs to");
        assert_int_equal(reply->error->code, NBODY__ERROR__CODE__DENIED);
    }
    Nbody__Control control = NBODY__CONTROL__INIT;
    control.action = NBODY__CONTROL__ACTION__RESUME;
    control.n_ids = 1;
    control.ids = &id;
    control.job = wire_job(id);
    const Nbody__Outcome *outcome = wire_ask(wire_open(BOB), ASK(CONTROL, control, &control))->outcome;
    assert_int_equal(outcome->n_errors, 1);
    assert_int_equal(outcome->errors[0]->code, NBODY__ERROR__CODE__DENIED);
}

static void others_can_neither_read_nor_change_a_job(void **) {
    lab_need_root();
    daemon_start("");
    uint64_t done = submit(ALICE, "%s --sweep name=secret --set seed=987654321", job_trivial());
    uint64_t running = submit(ALICE, "%s --sweep name=secret,secret2", job_endless());
    AWAIT(wire_steps(running) > 0);
    const Nbody__JobInfo__State states[] = {STATE(DONE), STATE(RUNNING), STATE(QUEUED)};
    for (int i = 0; i < 3; i++) {
        assert_all_is_denied(done + i);
        assert_int_equal(wire_show(done + i)->state, states[i]);
    }
    assert_refused(nbody(BOB, "drain"), 1, "only an admin");
    assert_refused(nbody(BOB, "drain --undo"), 1, "only an admin");

    const char *const views[] = {"list --json", text("show --json %" PRIu64, done), text("wait --json %" PRIu64, done),
                                 text("watch --json %" PRIu64, done)};
    for (size_t i = 0; i < G_N_ELEMENTS(views); i++) {
        const char *seen = assert_ok(nbody(BOB, "%s", views[i]))->output;
        assert_contains(seen, text("\"%d\"", ALICE));
        assert_contains(seen, "\"done\"");
        assert_contains(seen, "\"steps\"");
        assert_true(!strstr(seen, "secret") && !strstr(seen, "\"seed\": 987654321") && !strstr(seen, "reached"));
        assert_contains(assert_ok(nbody(ALICE, "%s", views[i]))->output, "secret");
    }
    assert_ok(nbody(ALICE, "fetch %" PRIu64 " --format csv", done));
    assert_ok(nbody(ME, "cancel %" PRIu64, running));
    assert_contains(wire_show(running)->reason, "cancelled by root");
}

static void the_admin_group_may_do_all(void **) {
    lab_need_root();
    gid_t admins = getgrnam("adm")->gr_gid;
    daemon_start("admin_group = adm");
    uint64_t id = submit(ALICE, "%s", job_endless());
    Nbody__Control control = NBODY__CONTROL__INIT;
    control.action = NBODY__CONTROL__ACTION__CANCEL;
    control.n_ids = 1;
    control.ids = &id;
    assert_int_equal(setgroups(1, &(gid_t){admins + 1}), 0);
    assert_int_equal(wire_ask(wire_open(BOB), ASK(CONTROL, control, &control))->outcome->n_errors, 1);
    assert_int_equal(setgroups(2, (gid_t[]){admins + 1, admins}), 0);
    int admin = wire_open(BOB);
    assert_int_equal(setgroups(0, nullptr), 0);
    assert_int_equal(wire_ask(admin, ASK(CONTROL, control, &control))->outcome->n_errors, 0);
    assert_int_equal(wire_ask(admin, ASK(DRAIN, drain, true))->body_case, NBODY__REPLY__BODY_OUTCOME);
    assert_int_equal(wire_show(id)->state, STATE(CANCELLED));
}

static void the_socket_is_for_its_group(void **) {
    lab_need_root();
    daemon_start("socket_mode = 0660\nsocket_group = adm");
    assert_refused(nbody(ALICE, "list"), 1, "may not use the daemon");
    struct stat status;
    assert_int_equal(stat("socket", &status), 0);
    assert_int_equal(status.st_gid, getgrnam("adm")->gr_gid);
}

static void the_state_folder_is_private_and_locked(void **) {
    assert_int_equal(mkdir("state", 0755), 0);
    daemon_start("");
    results_of_run(job_bulky());
    assert_string_equal(assert_ok(run_program("find state -perm /077"))->output, "");
    assert_refused(run_program("nbodyd --config nbodyd.conf --socket other"), 1, "in use by another nbodyd");
    assert_refused(run_program("nbodyd --config nbodyd.conf --state-dir other"), 1, "another program is listening");
    results_of_run(job_trivial());
}

static void the_queue_is_limited_for_each_user(void **) {
    lab_need_root();
    daemon_start("[limits]\njobs = 3");
    uint64_t first = submit(ALICE, "%s --sweep seed=1,2", job_endless());
    assert_refused(nbody(ALICE, "submit %s --sweep seed=1,2", job_endless()), 1, "would pass the limit of 3");
    submit(ALICE, "%s", job_endless());
    submit(BOB, "%s", job_endless());
    assert_ok(nbody(ALICE, "cancel %" PRIu64, first));
    submit(ALICE, "%s", job_endless());
    assert_refused(nbody(ALICE, "resume %" PRIu64, first), 1, "would pass the limit of 3");
}

static void a_quota_pauses_jobs_until_there_is_room(void **) {
    lab_need_root();
    daemon_start("time_slice = 2 ms\n[limits]\nstored = 32 MB");
    uint64_t old = submit(ALICE, "%s", job_bulky());
    const char *expected = results_of_job(old);
    assert_ok(nbody(ME, "drain"));
    uint64_t held = submit(ALICE, "%s", job_bulky());
    uint64_t queued = submit(ALICE, "%s", job_trivial());
    assert_ok(nbody(ME, "drain --undo"));
    AWAIT(wire_show(queued)->state == STATE(PAUSED) && !wire_worker_of(held));
    assert_contains(wire_show(queued)->reason, "quota");
    assert_refused(nbody(ALICE, "submit %s", job_trivial()), 1, "is past the quota of 32.0");
    assert_ok(nbody(BOB, "run %s --format csv", job_trivial()));
    assert_ok(nbody(ALICE, "cancel %" PRIu64, queued));
    assert_ok(nbody(ALICE, "rm %" PRIu64, old));
    assert_same_results(results_of_job(held), expected);
    assert_ok(nbody(ALICE, "rm %" PRIu64 " %" PRIu64, held, queued));
    assert_int_equal(wire_user(ALICE)->stored_bytes, 0);
    assert_int_equal(lab_count_files("state/jobs"), 0);
}

static void an_upload_is_counted_before_it_is_taken(void **) {
    daemon_start("[limits]\nstored = 1 GB");
    Nbody__Submit submit = NBODY__SUBMIT__INIT;
    submit.token = (ProtobufCBinaryData){SUBMIT_TOKEN_BYTES, (uint8_t[SUBMIT_TOKEN_BYTES]){1}};
    submit.job_count = 1;
    SET_FIELD(&submit, row_count, 6000000);
    int first = wire_open(ME), second = wire_open(ME);
    assert_int_equal(wire_ask(first, ASK(SUBMIT, submit, &submit))->body_case, NBODY__REPLY__BODY_PROCEED);
    submit.token.data[0]++;
    assert_error(wire_ask(second, ASK(SUBMIT, submit, &submit)), "would pass the quota");
    wire_hang_up(first);
    AWAIT(!wire_error(wire_ask(second, ASK(SUBMIT, submit, &submit))));
}

static void connections_are_limited_for_each_user(void **) {
    lab_need_root();
    daemon_start("[limits]\nconnections = 3");
    int first = wire_open(ALICE);
    wire_open(ALICE);
    wire_connect(ALICE);
    assert_refused(nbody(ALICE, "list"), 1, "the limit of 3 connections");
    for (int i = 0; i < 100; i++)
        wire_connect(ALICE);
    assert_ok(nbody(BOB, "list"));
    wire_hang_up(first);
    AWAIT(nbody(ALICE, "list")->status == 0);
}

static void run_time_and_device_memory_can_be_limited(void **) {
    daemon_start("[limits]\nrun_time = 500 ms\ndevice_memory = 20 MB");
    assert_refused(nbody(ME, "run %s --format csv -o long", job_endless()), 1, "an admin can raise run_time");
    assert_contains(lab_read("long/final.csv"), "\n199,");
    daemon_stop(SIGTERM);
    daemon_start("[limits]\ndevice_memory = 20 MB");
    assert_refused(nbody(ME, "submit %s --set particles.0.count=1e6", job_bulky()), 1, "a job may have 20.0");
    assert_refused(
        nbody(
            ME,
            "run %s --format csv --set output.snapshot_every=0 --set 'rules=[{species: a, create: [a], per_step: 1}]'",
            job_bulky()),
        1, "memory");
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        LAB_TEST(unequal_backlogs_get_their_shares),
        LAB_TEST(a_short_job_overtakes_a_long_one_and_a_backlog),
        LAB_TEST(usage_outlasts_a_restart),
        LAB_TEST(others_can_neither_read_nor_change_a_job),
        LAB_TEST(the_admin_group_may_do_all),
        LAB_TEST(the_socket_is_for_its_group),
        LAB_TEST(the_state_folder_is_private_and_locked),
        LAB_TEST(the_queue_is_limited_for_each_user),
        LAB_TEST(a_quota_pauses_jobs_until_there_is_room),
        LAB_TEST(an_upload_is_counted_before_it_is_taken),
        LAB_TEST(connections_are_limited_for_each_user),
        LAB_TEST(run_time_and_device_memory_can_be_limited),
    };
    return lab_run(argc, argv, tests, G_N_ELEMENTS(tests));
}
