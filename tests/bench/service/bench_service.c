// Times the service through the `nbody` program, beside task-spooler (tsp) and cp in the same run.
//     bench_service cpu|cuda [PATTERN]
// It works in TMPDIR, which should be on the kind of disk that the state folder will be on. Sharing needs root.
#include "tests/engine/harness.h"
#include "tests/service/jobs.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/wait.h>

constexpr int REPEATS = 301;

static double seconds_of(uid_t user, const char *line) {
    size_t mark = lab_mark();
    double start = seconds_monotonic();
    Command *command = command_start(user, nullptr, line);
    waitid(P_PID, command->pid, &(siginfo_t){}, WEXITED | WNOWAIT);
    double seconds = seconds_monotonic() - start;
    assert_ok(command);
    lab_collect(mark);
    return seconds;
}

static int compare_doubles(const void *left, const void *right) {
    return (*(const double *)left > *(const double *)right) - (*(const double *)left < *(const double *)right);
}

static double median(double *values, size_t count) {
    qsort(values, count, sizeof *values, compare_doubles);
    return values[count / 2];
}

static double seconds_of_fsync(void) {
    static const char page[4096];
    int fd = open("synced", O_WRONLY | O_CREAT | O_APPEND, 0600);
    double start = seconds_monotonic();
    assert_true(write(fd, page, sizeof page) == sizeof page && fsync(fd) == 0);
    double seconds = seconds_monotonic() - start;
    close(fd);
    return seconds;
}

// Prints the median time of each command, or for "fsync" of that call. They take turns in a shuffled order, so that
// all meet the same load and caches, and each starts once the work that the last one left behind is over.
static void compare(const char *title, const char *const *lines) {
    size_t count = g_strv_length((char **)lines);
    g_autofree double *seconds = g_new(double, count *REPEATS);
    g_autofree size_t *taken = g_new0(size_t, count);
    for (size_t round = 0; round < REPEATS; round++)
        for (size_t left = count; left > 0;) {
            size_t i = g_random_int_range(0, (int)count);
            if (taken[i] > round)
                continue;
            left--;
            lab_sleep(0.003);
            seconds[i * REPEATS + taken[i]++] =
                g_str_equal(lines[i], "fsync") ? seconds_of_fsync() : seconds_of(ME, lines[i]);
        }
    puts(title);
    for (size_t i = 0; i < count; i++)
        printf("%9.2f ms  %s\n", 1e3 * median(seconds + i * REPEATS, REPEATS), lines[i]);
}

static void stop_spooler(void *) {
    g_spawn_command_line_sync("tsp -K", nullptr, nullptr, nullptr, nullptr);
}

// With -n, which keeps no output, it is at its fastest.
static void start_spooler(void) {
    g_setenv("TS_SOCKET", text("%s/tsp", (char *)lab_keep(g_get_current_dir(), g_free)), true);
    g_setenv("TS_MAXFINISHED", "100000", true);
    assert_ok(run_program("tsp"));
    lab_keep(nullptr, stop_spooler);
}

static void one_job(void **) {
    daemon_start("");
    start_spooler();
    const char *job = job_trivial();
    compare("submit one job",
            (const char *[]){text("nbody submit %s", job), "tsp -n true", "fsync", "nbody --version", nullptr});
    compare("submit to finish", (const char *[]){text("nbody run %s --format csv", job), text("nbody run %s", job),
                                                 "tsp -n -f true", nullptr});
}

static const char *sweep_of(unsigned thousands) {
    g_autoptr(GString) seeds = g_string_new("1");
    for (unsigned seed = 2; seed <= thousands; seed++)
        g_string_append_printf(seeds, ",%u", seed);
    const char *digits = "0,1,2,3,4,5,6,7,8,9";
    return text("%s --sweep seed=%s --sweep field.electric.0=%s --sweep field.electric.1=%s "
                "--sweep field.electric.2=%s",
                job_trivial(), seeds->str, digits, digits, digits);
}

static void many_jobs(void **) {
    constexpr int JOBS = 10000;
    constexpr int SPOOLER_JOBS = 2000;
    daemon_start("");
    start_spooler();
    double ours = seconds_of(ME, text("nbody submit %s", sweep_of(JOBS / 1000)));
    ours += seconds_of(ME, text("nbody wait 1-%d", JOBS));
    double theirs = 0;
    for (int i = 0; i < SPOOLER_JOBS; i++)
        theirs += seconds_of(ME, "tsp -n true");
    theirs += seconds_of(ME, "tsp -w");
    printf("trivial jobs a second: nbody %.0f, tsp %.0f\n", JOBS / ours, SPOOLER_JOBS / theirs);

    // Cancelled jobs make the history longer at less cost.
    assert_ok(nbody(ME, "drain"));
    for (uint64_t first = JOBS + 1; first < 100000; first += JOBS) {
        assert_int_equal(submit(ME, "%s", sweep_of(JOBS / 1000)), first);
        assert_ok(nbody(ME, "cancel %" PRIu64 "-%" PRIu64, first, first + JOBS - 1));
    }
    compare("list, with 100,000 jobs in nbodyd and 2,000 in tsp", (const char *[]){"nbody list", "tsp", nullptr});
    printf("list --all: %.0f ms; the daemon's peak memory: %.1f MB\n", 1e3 * seconds_of(ME, "nbody list --all"),
           process_memory(daemon_pid(), "VmHWM") / 1e3);
}

// A job that fills the device.
static const char *large_job(void) {
    return text("%s --set particles.0.count=%d --set interaction.solver=direct", job_endless(),
                lab_has_gpu() ? 262144 : 16384);
}

static double stepping_seconds(uint64_t id) {
    return wire_show(id)->progress->running;
}

// The engine in this process, with no daemon, file or client.
static double seconds_alone(Device *device, const char *arguments) {
    const char *yaml = assert_ok(nbody(ME, "check %s", arguments))->output;
    double start = seconds_monotonic();
    g_autoptr(Run) run = run_create(device, yaml, nullptr, 0);
    run_complete(run, UINT64_MAX);
    assert_int_equal(run->status, ENGINE_DONE);
    return seconds_monotonic() - start;
}

// A run of no steps gives what it takes to start a job and to store and deliver its end, whatever its length.
static void compare_with_engine(Device *device, const char *title, const char *job, unsigned trial_steps,
                                double seconds) {
    const char *none = text("%s --set time.steps=0", job), *trial = text("%s --set time.steps=%u", job, trial_steps);
    seconds_alone(device, trial);
    assert_ok(nbody(ME, "run %s", trial));
    double steps = trial_steps * seconds / stepping_seconds(wire_status()->jobs[STATE(DONE)]);
    const char *whole = text("%s --set time.steps=%.0f", job, steps);
    double alone[] = {seconds_alone(device, none), seconds_alone(device, whole)};
    double served[] = {seconds_of(ME, text("nbody run %s", none)), seconds_of(ME, text("nbody run %s", whole))};
    printf("%s: the engine alone %.3f s, nbody run %.3f s; with no steps %.3f and %.3f s; steps take %+.2f%%\n", title,
           alone[1], served[1], alone[0], served[0], 100 * ((served[1] - served[0]) / (alone[1] - alone[0]) - 1));
}

static void overhead(void **) {
    daemon_start("");
    Device *device = lab_keep(harness_open(lab_backend, 1), (GDestroyNotify)device_close);
    compare_with_engine(device, "a large job", large_job(), 5, 2);
    compare_with_engine(device, "200 particles", job_endless(), 5000, 1);
}

static void checkpoints(void **) {
    daemon_start("");
    unsigned count = lab_has_gpu() ? 10000000 : 1000000;
    uint64_t id = submit(ME, "%s --set particles.0.count=%u --set interaction.law=none", job_endless(), count);
    AWAIT(wire_steps(id) > 0);
    double pause = seconds_of(ME, text("nbody pause %" PRIu64, id));
    uint64_t steps = wire_steps(id);
    double start = seconds_monotonic(), megabytes = (double)wire_show(id)->stored_bytes / 1e6;
    assert_ok(nbody(ME, "resume %" PRIu64, id));
    AWAIT(wire_steps(id) > steps);
    printf("%u particles, %.0f MB: pause %.2f s, resume to the next report %.2f s\n", count, megabytes, pause,
           seconds_monotonic() - start);
    daemon_stop(SIGKILL);
}

// When the file last grew, and when the command ended, in seconds from its start.
static void time_growth(const char *line, const char *path, double *grown, double *ended) {
    double start = seconds_monotonic();
    Command *command = command_start(ME, nullptr, line);
    for (off_t size = 0; !command_has_ended(command); lab_sleep(0.001)) {
        struct stat file;
        if (stat(path, &file) == 0 && file.st_size != size) {
            size = file.st_size;
            *grown = seconds_monotonic() - start;
        }
    }
    *ended = seconds_monotonic() - start;
    assert_ok(command);
}

// Both times of `run` include the simulation. It ends only when the daemon's copy is synced, which cp's never is.
static void snapshots(void **) {
    constexpr int ROUNDS = 3;
    daemon_start("");
    double arrival[ROUNDS] = {}, run[ROUNDS], fetch[ROUNDS], copy[ROUNDS], megabytes = 0;
    const char *line = text("nbody run %s --set particles.0.count=250000 --set time.steps=40 -o streamed", job_bulky());
    for (int i = 0; i < ROUNDS; i++) {
        time_growth(line, "streamed/particles.h5", &arrival[i], &run[i]);
        assert_ok(run_program("rm -r streamed"));
        fetch[i] = seconds_of(ME, text("nbody fetch %d -o fetched", i + 1));
        assert_ok(nbody(ME, "rm %d", i + 1));
        copy[i] = seconds_of(ME, "cp --reflink=never fetched/particles.h5 copy");
        struct stat file;
        assert_int_equal(stat("copy", &file), 0);
        megabytes = (double)file.st_size / 1e6;
        assert_ok(run_program("rm -r fetched copy"));
    }
    printf("%.0f MB of snapshots, in MB/s: run %.0f into the file and %.0f to its end, fetch %.0f, cp %.0f\n",
           megabytes, megabytes / median(arrival, ROUNDS), megabytes / median(run, ROUNDS),
           megabytes / median(fetch, ROUNDS), megabytes / median(copy, ROUNDS));
}

static void watchers(void **) {
    constexpr int WATCHERS = 200;
    daemon_start("");
    uint64_t id = submit(ME, "%s", job_endless());
    for (int i = 0; i < WATCHERS; i++)
        start_nbody(ME, "watch %" PRIu64, id);
    AWAIT(wire_status()->connections > WATCHERS);
    lab_sleep(0.5);
    printf("the daemon with %d watchers: %.1f MB\n", WATCHERS, process_memory(daemon_pid(), "VmHWM") / 1e3);
}

static void sharing(void **) {
    lab_need_root();
    daemon_start("");
    uint64_t first = submit(ALICE, "%s", large_job());
    submit(ALICE, "%s", sweep_of(1));
    AWAIT(wire_steps(first) > 0);
    double longest = 0;
    for (int i = 0; i < 5; i++) {
        double seconds = seconds_of(BOB, text("nbody run %s --format csv", job_trivial()));
        longest = MAX(longest, seconds);
    }
    printf("a second user's short job, behind a long one and 1,000 more: done in %.2f s at most\n", longest);
    printf("cancel a running job: %.2f s\n", seconds_of(ALICE, text("nbody cancel %" PRIu64, first)));
    uint64_t stuck = submit(BOB, "%s", job_stuck());
    AWAIT(wire_show(stuck)->progress);
    lab_sleep(0.3);
    printf("cancel inside a long step: %.2f s\n", seconds_of(BOB, text("nbody cancel %" PRIu64, stuck)));
}

// The slice is as short as it can be, so the scheduler has to lengthen it.
static void switching(void **) {
    lab_need_root();
    daemon_start("time_slice = 100 ms");
    uint64_t ids[] = {submit(ALICE, "%s", large_job()), submit(BOB, "%s", large_job())};
    AWAIT(wire_steps(ids[0]) > 0 && wire_steps(ids[1]) > 0 && wire_worker_of(ids[0]));
    double before = stepping_seconds(ids[0]) + stepping_seconds(ids[1]), start = seconds_monotonic();
    lab_sleep(5);
    uint64_t steps = wire_steps(ids[0]) + wire_steps(ids[1]);
    AWAIT(wire_steps(ids[0]) + wire_steps(ids[1]) > steps);
    double stepped = stepping_seconds(ids[0]) + stepping_seconds(ids[1]) - before;
    printf("two users at the shortest slice lose %.1f%% to switching\n",
           100 * (1 - stepped / (seconds_monotonic() - start)));
}

int main(int argc, char **argv) {
    const struct CMUnitTest rows[] = {LAB_TEST(one_job),     LAB_TEST(many_jobs), LAB_TEST(overhead),
                                      LAB_TEST(checkpoints), LAB_TEST(snapshots), LAB_TEST(watchers),
                                      LAB_TEST(sharing),     LAB_TEST(switching)};
    (void)setvbuf(stdout, nullptr, _IOLBF, 0);
    return lab_run(argc, argv, rows, G_N_ELEMENTS(rows));
}
