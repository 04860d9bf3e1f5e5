// Three users do seeded random things while workers are killed. Between rounds all is checked and removed: no job is
// lost or changed, every count is back at zero, and memory and descriptors stay flat.
// NBODY_TEST_SECONDS and NBODY_TEST_SEED make it longer or different.
#include "tests/service/jobs.h"

#include <stdio.h>

constexpr int ACTIONS_PER_ROUND = 120;
constexpr int LEAST_ROUNDS = 3;
constexpr int MOST_SAMPLES = 16;

typedef struct {
    uint64_t id;
    uid_t owner;
    size_t sample;
    bool may_be_cancelled;
} Job;

typedef struct {
    GRand *random;
    const char *arguments[MOST_SAMPLES], *expected[MOST_SAMPLES];
    size_t sample_count;
    Job jobs[ACTIONS_PER_ROUND];
    size_t job_count;
    uint64_t total, kills;
} Soak;

static int pick(Soak *soak, size_t count) {
    return g_rand_int_range(soak->random, 0, (int)count);
}

static Job *some_job(Soak *soak) {
    return &soak->jobs[soak->job_count - 1 - pick(soak, MIN(soak->job_count, 8))];
}

static void add_job(Soak *soak) {
    Job job = {.owner = ALICE + pick(soak, 3), .sample = pick(soak, soak->sample_count)};
    const Job *first = soak->job_count > 0 ? some_job(soak) : nullptr;
    job.may_be_cancelled = first && first->owner == job.owner && pick(soak, 2);
    job.id = submit(job.owner, "%s %s", soak->arguments[job.sample],
                    job.may_be_cancelled ? text("--after %" PRIu64, first->id) : "");
    soak->jobs[soak->job_count++] = job;
}

// A request may find that the job has ended, which is status 1.
static void control_job(Soak *soak) {
    static const char *const commands[] = {"pause", "resume", "cancel"};
    Job *job = some_job(soak);
    int command = pick(soak, G_N_ELEMENTS(commands));
    job->may_be_cancelled |= command == 2;
    assert_in_range(nbody(job->owner, "%s %" PRIu64, commands[command], job->id)->status, 0, 1);
}

static void watch_and_vanish(Soak *soak) {
    const Job *job = some_job(soak);
    Command *client = pick(soak, 2) ? start_nbody(ALICE + pick(soak, 3), "watch %" PRIu64, job->id)
                                    : start_nbody(job->owner, "cancel 999999999");
    lab_sleep(0.001 * pick(soak, 5));
    kill(client->pid, SIGKILL);
}

// Some of them stay, stalled, until the round ends.
static void stream_results(Soak *soak) {
    const Job *job = some_job(soak);
    int fd = wire_open(job->owner);
    wire_follow(fd, job->id);
    wire_receive(fd);
    if (pick(soak, 2))
        wire_send_bytes(fd, "\x40\0", 2);
    if (pick(soak, 2))
        wire_hang_up(fd);
}

static void kill_a_worker(Soak *soak) {
    const Nbody__Status *status = wire_status();
    const Nbody__Status__Device *device = status->devices[pick(soak, status->n_devices)];
    if (device->has_pid && pick(soak, lab_has_gpu() ? 8 : 2) == 0)
        soak->kills += kill((pid_t)device->pid, SIGKILL) == 0;
}

static void check_the_counts(Soak *soak) {
    const Nbody__Status *status = wire_status();
    uint64_t jobs = 0;
    for (size_t i = 0; i < status->n_jobs; i++)
        jobs += status->jobs[i];
    assert_int_equal(jobs, soak->job_count);
    // A job that has left its device is shown as running until its end is stored.
    uint64_t on_devices = 0;
    for (size_t i = 0; i < status->n_devices; i++)
        on_devices += status->devices[i]->has_job;
    assert_true(status->jobs[STATE(RUNNING)] >= on_devices);
    assert_int_equal(status->jobs[STATE(FAILED)], 0);
}

static void finish_job(const Soak *soak, const Job *job) {
    nbody(job->owner, "resume %" PRIu64, job->id);
    const char *results = results_of_job(job->id);
    assert_same_results(results, soak->expected[job->sample]);
    assert_ok(run_program("rm -r %s", results));
}

static void play_a_round(Soak *soak) {
    static void (*const actions[])(Soak *) = {add_job,        control_job,   control_job,     watch_and_vanish,
                                              stream_results, kill_a_worker, check_the_counts};
    size_t mark = lab_mark();
    soak->job_count = 0;
    add_job(soak);
    for (int i = 1; i < ACTIONS_PER_ROUND; i++)
        actions[pick(soak, G_N_ELEMENTS(actions))](soak);
    for (size_t i = 0; i < soak->job_count; i++) {
        const Job *job = &soak->jobs[i];
        assert_true(job->may_be_cancelled || wire_show(job->id)->state != STATE(CANCELLED));
        finish_job(soak, job);
    }
    for (size_t i = 0; i < soak->job_count; i++)
        assert_ok(nbody(soak->jobs[i].owner, "rm %" PRIu64, soak->jobs[i].id));
    soak->total += soak->job_count;
    lab_collect(mark);
    for (uid_t user = ALICE; user <= CAROL; user++) {
        assert_ok(nbody(user, "list"));
        assert_int_equal(wire_user(user)->stored_bytes, 0);
    }
    assert_int_equal(lab_count_files("state/jobs") + lab_count_files("state/rows"), 0);
    AWAIT(wire_status()->connections == 1);
}

// Each worker that is up takes one.
static unsigned daemon_descriptors(void) {
    unsigned least = UINT_MAX;
    for (int i = 0; i < 5; i++, lab_sleep(0.01)) {
        unsigned count = lab_count_files(text("/proc/%d/fd", daemon_pid()));
        least = MIN(least, count);
    }
    return least;
}

static void prepare_samples(Soak *soak) {
    soak->arguments[soak->sample_count++] = job_trivial();
    soak->arguments[soak->sample_count++] = job_upload(15000);
    for (size_t kind = 0; kind < job_kinds; kind++)
        soak->arguments[soak->sample_count++] = job_lasting(job_of_kind(kind), 0.06);
    for (size_t i = 0; i < soak->sample_count; i++)
        soak->expected[i] = results_of_run(soak->arguments[i]);
    assert_ok(nbody(ME, "rm 1-%" PRIu64, wire_status()->jobs[STATE(DONE)]));
}

static void nothing_is_lost_and_nothing_piles_up(void **) {
    lab_need_root();
    Soak *soak = lab_keep(g_new0(Soak, 1), g_free);
    soak->random = lab_keep(g_rand_new_with_seed(lab_setting("NBODY_TEST_SEED", 1)), (GDestroyNotify)g_rand_free);
    daemon_start("cpu_workers = 2\ntime_slice = 20 ms\ncheckpoint_interval = 20 ms\nidle_timeout = 1 h");
    prepare_samples(soak);
    unsigned descriptors = daemon_descriptors();
    uint64_t settled_memory = 0;
    double start = seconds_monotonic(), seconds = lab_setting("NBODY_TEST_SECONDS", 0);
    for (unsigned round = 1; round <= LEAST_ROUNDS || seconds_monotonic() < start + seconds; round++) {
        size_t mark = lab_mark();
        play_a_round(soak);
        uint64_t memory = process_memory(daemon_pid(), "RssAnon");
        unsigned open = daemon_descriptors();
        print_message("%4.0f s: %" PRIu64 " jobs, %" PRIu64 " kills; %" PRIu64 " kB, %u descriptors\n",
                      seconds_monotonic() - start, soak->total, soak->kills, memory, open);
        assert_in_range(open, 1, descriptors + 2); // the closer, and the device that came up last
        settled_memory = round <= 2 ? memory : settled_memory;
        assert_memory_within(memory, settled_memory + 16000);
        lab_collect(mark);
    }
}

// In kB.
static uint64_t gpu_memory(void) {
    const Command *query = run_program("nvidia-smi --id=0 --query-gpu=memory.used --format=csv,noheader,nounits");
    assert_int_equal(query->status, 0);
    return 1024 * g_ascii_strtoull(query->output, nullptr, 10);
}

static uint64_t worker_memory(pid_t worker) {
    return lab_has_gpu() ? gpu_memory() : process_memory(worker, "RssAnon");
}

// Here no worker is killed, since that would hide what one leaks. On a GPU, nothing else may be using it.
static void a_worker_gives_back_what_its_jobs_took(void **) {
    daemon_start("");
    pid_t worker = (pid_t)wire_status()->devices[0]->pid;
    unsigned descriptors = lab_count_files(text("/proc/%d/fd", worker));
    uint64_t settled = 0;
    for (int round = 0; round < (lab_has_gpu() ? 10 : 4); round++) {
        uint64_t first = submit(ME, "%s --set time.steps=1 --sweep seed=1,2,3,4", job_bulky());
        for (size_t kind = 0; kind < job_kinds; kind++)
            submit(ME, "%s --set time.steps=2 --sweep seed=1,2,3,4", job_of_kind(kind));
        uint64_t last = submit(ME, "%s", job_upload(15000));
        assert_ok(nbody(ME, "wait %" PRIu64 "-%" PRIu64, first, last));
        uint64_t cancelled = submit(ME, "%s --set particles.0.count=50000", job_endless());
        AWAIT(wire_show(cancelled)->progress);
        assert_ok(nbody(ME, "cancel %" PRIu64, cancelled));
        assert_ok(nbody(ME, "wait %" PRIu64, submit(ME, "%s", job_trivial())));
        uint64_t memory = worker_memory(worker);
        print_message("%" PRIu64 " jobs: %" PRIu64 " kB\n", cancelled + 1, memory);
        if (round < 2) {
            settled = memory;
            descriptors = lab_count_files(text("/proc/%d/fd", worker));
        }
        AWAIT(lab_count_files(text("/proc/%d/fd", worker)) <= descriptors);
        assert_memory_within(memory, settled + (lab_has_gpu() ? 0 : 16000));
    }
    assert_int_equal(wire_status()->devices[0]->pid, worker);
}

static void an_idle_worker_leaves_the_gpu_as_it_found_it(void **) {
    if (!lab_has_gpu())
        skip();
    uint64_t before = gpu_memory();
    daemon_start("idle_timeout = 500 ms");
    uint64_t id = submit(ME, "%s", job_stuck());
    AWAIT(wire_show(id)->progress);
    uint64_t busy = gpu_memory();
    assert_true(busy > before + 400000);
    assert_ok(nbody(ME, "pause %" PRIu64, id));
    AWAIT(gpu_memory() <= before);
    print_message("%" PRIu64 " kB before and after, %" PRIu64 " kB with the job\n", before, busy);
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {LAB_TEST(nothing_is_lost_and_nothing_piles_up),
                                       LAB_TEST(a_worker_gives_back_what_its_jobs_took),
                                       LAB_TEST(an_idle_worker_leaves_the_gpu_as_it_found_it)};
    (void)setvbuf(stdout, nullptr, _IOLBF, 0);
    return lab_run(argc, argv, tests, G_N_ELEMENTS(tests));
}
