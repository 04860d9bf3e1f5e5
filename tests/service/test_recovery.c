// No acknowledged job is lost, and none of its bytes change, whatever stops it on the way.
// NBODY_TEST_KILLS and NBODY_TEST_SEED make the first test longer or different.
#include "tests/service/jobs.h"

#include <fcntl.h>
#include <stdio.h>

typedef struct {
    const char *arguments;
    const char *expected; // the folder of an undisturbed run
} Sample;

static Sample sample_of_kind(size_t kind, double seconds) {
    const char *arguments = job_lasting(job_of_kind(kind), seconds);
    return (Sample){arguments, results_of_run(arguments)};
}

static uint64_t active_jobs(void) {
    const Nbody__Status *status = wire_status();
    return status->jobs[STATE(QUEUED)] + status->jobs[STATE(RUNNING)];
}

// The clients come and go during the kills too: `run`s that must ride through them, and `submit`s that may be cut off
// between the commit and the answer.
static void kills_at_random_moments_lose_nothing(void **) {
    unsigned kills = lab_setting("NBODY_TEST_KILLS", 15);
    GRand *random = lab_keep(g_rand_new_with_seed(lab_setting("NBODY_TEST_SEED", 1)), (GDestroyNotify)g_rand_free);
    daemon_start("checkpoint_interval = 20 ms\nworker_failures = 1000");
    Sample *samples = lab_keep(g_new(Sample, job_kinds), g_free);
    for (size_t kind = 0; kind < job_kinds; kind++)
        samples[kind] = sample_of_kind(kind, 0.25);
    uint64_t jobs = wire_status()->jobs[STATE(DONE)];

    Command **runs = lab_keep(g_new(Command *, kills + job_kinds), g_free);
    Command **submits = lab_keep(g_new(Command *, kills), g_free);
    unsigned run_count = 0;
    for (unsigned i = 0; i < kills; i++) {
        while (run_count < job_kinds || (active_jobs() < 2 && run_count < i + job_kinds)) {
            Command *run =
                start_nbody(ME, "run %s --format csv -o run-%u", samples[run_count % job_kinds].arguments, run_count);
            AWAIT(strstr(command_errors_so_far(run), "job "));
            runs[run_count++] = run;
        }
        AWAIT(wire_status()->devices[0]->has_job || active_jobs() == 0);
        lab_sleep(g_rand_double_range(random, 0, 0.15));
        pid_t worker = (pid_t)wire_status()->devices[0]->pid;
        submits[i] = start_nbody(ME, "submit %s", job_trivial());
        lab_sleep(g_rand_double_range(random, 0, 0.006));
        int victims = g_rand_int_range(random, 1, 4);
        if ((victims & 1) && worker > 0)
            kill(worker, SIGKILL);
        if (victims & 2) {
            daemon_stop(SIGKILL);
            daemon_start_again();
        }
    }
    for (unsigned i = 0; i < run_count; i++) {
        assert_ok(runs[i]);
        assert_same_results(text("run-%u", i), samples[i % job_kinds].expected);
    }
    const char *trivial = results_of_run(job_trivial());
    jobs += run_count + 1;
    for (unsigned i = 0; i < kills; i++) {
        if (command_finish(submits[i])->status == 3) // it found no daemon to start with
            continue;
        assert_same_results(results_of_job(g_ascii_strtoull(assert_ok(submits[i])->output, nullptr, 10)), trivial);
        jobs++;
    }
    assert_int_equal(active_jobs(), 0);
    assert_int_equal(wire_status()->jobs[STATE(DONE)], jobs);
    print_message("%u kills, %u runs compared\n", kills, run_count);
}

// `interrupt` tells whether it stopped the job. A job that ends before that happens is run again, and longer.
static void assert_interruptions_change_nothing(bool (*interrupt)(uint64_t id)) {
    for (size_t kind = 0; kind < job_kinds; kind++) {
        unsigned stops = 0;
        for (int length = 1; stops == 0; length *= 2) {
            assert_true(length < 100);
            Sample sample = sample_of_kind(kind, 0.2 * length);
            uint64_t id = submit(ME, "%s", sample.arguments);
            for (uint64_t steps = 0; wire_show(id)->state < STATE(DONE); steps = wire_steps(id)) {
                AWAIT(wire_steps(id) > steps || wire_show(id)->state >= STATE(DONE));
                stops += interrupt(id);
            }
            assert_same_results(results_of_job(id), sample.expected);
        }
    }
}

static bool pause_and_resume(uint64_t id) {
    if (nbody(ME, "pause %" PRIu64, id)->status != 0)
        return false; // it was done first
    assert_int_equal(wire_show(id)->state, STATE(PAUSED));
    assert_false(wire_status()->devices[0]->has_job);
    assert_ok(nbody(ME, "resume %" PRIu64, id));
    return true;
}

static void pausing_changes_no_byte(void **) {
    daemon_start("time_slice = 50 ms");
    assert_interruptions_change_nothing(pause_and_resume);
}

// Each comes as a new user, and so goes first.
static bool overtake(uint64_t id) {
    static uid_t newcomer = DAEMON_USER;
    assert_ok(nbody(ME, "wait %" PRIu64, submit(++newcomer, "%s", job_trivial())));
    const Nbody__JobInfo *info = wire_show(id);
    return info->state < STATE(DONE) && info->progress->fraction < 1;
}

static void preemption_changes_no_byte(void **) {
    lab_need_root();
    daemon_start("time_slice = 20 ms");
    assert_interruptions_change_nothing(overtake);
}

static void sigterm_checkpoints_what_runs(void **) {
    daemon_start("");
    uint64_t id = submit(ME, "%s", job_endless());
    uint64_t paused = submit(ME, "%s", job_trivial());
    assert_ok(nbody(ME, "pause %" PRIu64, paused));
    uint64_t steps;
    AWAIT((steps = wire_steps(id)) > 0);
    pid_t worker = wire_worker_of(id);
    kill(worker, SIGTERM); // as systemd and batch systems do
    daemon_stop(SIGTERM);
    assert_true(process_is_gone(worker));
    assert_false(g_file_test("socket", G_FILE_TEST_EXISTS));
    daemon_start_again();
    assert_int_equal(wire_show(paused)->state, STATE(PAUSED));
    assert_ok(nbody(ME, "cancel %" PRIu64 " %" PRIu64, paused, id));
    assert_ok(nbody(ME, "rm %" PRIu64, paused));
    assert_true(wire_steps(id) >= steps);
    assert_int_equal(submit(ME, "%s", job_trivial()), paused + 1);
}

static void a_periodic_checkpoint_survives_sigkill(void **) {
    daemon_start("checkpoint_interval = 50 ms");
    uint64_t id = submit(ME, "%s", job_endless());
    AWAIT(g_file_test(text("state/jobs/%" PRIu64 ".checkpoint", id), G_FILE_TEST_EXISTS));
    pid_t worker = wire_worker_of(id);
    daemon_stop(SIGKILL);
    AWAIT(process_is_gone(worker));
    daemon_start_again();
    assert_ok(nbody(ME, "cancel %" PRIu64, id));
    assert_ok(nbody(ME, "fetch %" PRIu64 " --format csv -o so-far", id));
    assert_true(wire_steps(id) > 0);
    assert_contains(lab_read("so-far/final.csv"), "\n199,");
}

static void flip_byte(const char *path, off_t offset) {
    int fd = open(path, O_RDWR);
    uint8_t byte = 0;
    assert_int_equal(pread(fd, &byte, 1, offset), 1);
    assert_int_equal(pwrite(fd, &(uint8_t){byte ^ 4}, 1, offset), 1);
    close(fd);
}

// Leaves a job paused, with a checkpoint and the one before it.
static uint64_t start_and_pause_twice(const char *arguments) {
    uint64_t id = submit(ME, "%s", arguments);
    for (int i = 0; i < 2; i++) {
        uint64_t steps = wire_steps(id);
        assert_ok(nbody(ME, "resume %" PRIu64, id));
        AWAIT(wire_steps(id) > steps);
        assert_ok(nbody(ME, "pause %" PRIu64, id));
    }
    return id;
}

static void a_damaged_checkpoint_is_passed_over(void **) {
    daemon_start("time_slice = 10 ms");
    Sample sample = sample_of_kind(0, 0.6);
    for (int damage = 0; damage < 3; damage++) {
        uint64_t id = start_and_pause_twice(sample.arguments);
        if (damage < 2)
            flip_byte(text("state/jobs/%" PRIu64 ".checkpoint", id), 1000);
        if (damage == 1)
            assert_int_equal(truncate(text("state/jobs/%" PRIu64 ".previous", id), 0), 0);
        if (damage == 2)
            assert_int_equal(truncate(text("state/jobs/%" PRIu64 ".spool", id), 100), 0);
        assert_ok(nbody(ME, "resume %" PRIu64, id));
        assert_same_results(results_of_job(id), sample.expected);
        assert_contains(wire_show(id)->note, "checkpoint was damaged");
    }
    assert_int_equal(wire_status()->devices[0]->worker_failures, 0);
}

static void a_checkpoint_that_cannot_be_read_is_kept(void **) {
    daemon_start("");
    uint64_t id = start_and_pause_twice(job_endless());
    uint64_t steps = wire_steps(id);
    const char *path = text("state/jobs/%" PRIu64 ".checkpoint", id);
    assert_true(rename(path, "aside") == 0 && symlink(strrchr(path, '/') + 1, path) == 0);
    assert_ok(nbody(ME, "resume %" PRIu64, id));
    assert_refused(nbody(ME, "wait %" PRIu64, id), 1, ".checkpoint");
    assert_int_equal(rename("aside", path), 0);
    assert_ok(nbody(ME, "resume %" PRIu64, id));
    AWAIT(wire_steps(id) != steps);
    assert_true(wire_steps(id) > steps);
    assert_null(wire_show(id)->note);
}

static void damaged_results_are_not_passed_off_as_good(void **) {
    daemon_start("");
    uint64_t id = submit(ME, "%s", job_bulky());
    assert_ok(nbody(ME, "wait %" PRIu64, id));
    flip_byte(text("state/jobs/%" PRIu64 ".spool", id), 5000000);
    assert_refused(nbody(ME, "fetch %" PRIu64 " --format csv", id), 1, "damaged after step");
    results_of_run(job_trivial());
}

static void a_finished_job_is_extended(void **) {
    daemon_start("");
    for (size_t kind = 0; kind < job_kinds; kind++) {
        const char *job = text("%s --set output.snapshot_every=%d", job_of_kind(kind), kind % 2 ? 7 : 0);
        uint64_t id = submit(ME, "%s --set time.steps=3", job);
        assert_ok(nbody(ME, "wait %" PRIu64, id));
        assert_refused(nbody(ME, "resume %" PRIu64, id), 1, "with --set");
        assert_ok(nbody(ME, "resume %" PRIu64 " --set time.steps=9", id));
        assert_ok(nbody(ME, "wait %" PRIu64, id));
        assert_ok(nbody(ME, "resume %" PRIu64 " --set time.steps=16", id));
        assert_same_results(results_of_job(id), results_of_run(text("%s --set time.steps=16", job)));
    }
}

// Its last checkpoint is written just before the forces of its final state are summed.
static void a_job_cancelled_at_its_very_end_is_not_passed_off_as_done(void **) {
    daemon_start("");
    const char *job = text("%s --set time.steps=0 --set particles.0.count=%d --set output.final=true "
                           "--set output.forces=true",
                           job_stuck(), lab_has_gpu() ? 300000 : 16000);
    uint64_t id = submit(ME, "%s", job);
    AWAIT(g_file_test(text("state/jobs/%" PRIu64 ".checkpoint", id), G_FILE_TEST_EXISTS));
    if (nbody(ME, "cancel %" PRIu64, id)->status == 0)
        assert_ok(nbody(ME, "resume %" PRIu64, id));
    assert_same_results(results_of_job(id), results_of_run(job));
}

static void a_failed_job_carries_on_with_a_higher_limit(void **) {
    daemon_start("");
    const char *job = text("%s --set time.steps=300 --set population.at_limit=fail", job_of_kind(0));
    uint64_t id = submit(ME, "%s --set population.limit=110", job);
    assert_refused(nbody(ME, "wait %" PRIu64, id), 1, "population.limit");
    assert_refused(nbody(ME, "resume %" PRIu64 " --set time.step=1", id), 2, "time.step");
    assert_ok(nbody(ME, "resume %" PRIu64 " --set population.limit=1e5", id));
    assert_same_results(results_of_job(id), results_of_run(text("%s --set population.limit=1e5", job)));
}

static void a_local_run_carries_on_from_its_folder(void **) {
    daemon_start("");
    Sample sample = sample_of_kind(0, 0.8);
    const char *line = text("run --local --backend %s %s --format csv -o local", lab_backend, sample.arguments);
    const int signals[] = {SIGKILL, SIGINT};
    for (size_t i = 0; i < G_N_ELEMENTS(signals); i++) {
        Command *run = start_nbody(ME, "%s", line);
        AWAIT(strstr(command_errors_so_far(run), "running") && lab_count_files("local/.nbody/jobs") > 0);
        kill(run->pid, signals[i]);
        command_finish(run);
    }
    Command *last = assert_ok(nbody(ME, "%s", line));
    assert_contains(last->errors, "carrying on");
    assert_null(strstr(last->errors, "from step 0\n"));
    assert_same_results("local", sample.expected);
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        LAB_TEST(kills_at_random_moments_lose_nothing),
        LAB_TEST(pausing_changes_no_byte),
        LAB_TEST(preemption_changes_no_byte),
        LAB_TEST(sigterm_checkpoints_what_runs),
        LAB_TEST(a_periodic_checkpoint_survives_sigkill),
        LAB_TEST(a_damaged_checkpoint_is_passed_over),
        LAB_TEST(a_checkpoint_that_cannot_be_read_is_kept),
        LAB_TEST(damaged_results_are_not_passed_off_as_good),
        LAB_TEST(a_finished_job_is_extended),
        LAB_TEST(a_job_cancelled_at_its_very_end_is_not_passed_off_as_done),
        LAB_TEST(a_failed_job_carries_on_with_a_higher_limit),
        LAB_TEST(a_local_run_carries_on_from_its_folder),
    };
    return lab_run(argc, argv, tests, G_N_ELEMENTS(tests));
}
