// Bad frames, requests and jobs get an error that names the cause, and the daemon and its other jobs carry on.
#include "proto/job.h"
#include "tests/service/jobs.h"

#include <math.h>
#include <sys/resource.h>

// Whatever a client sends, the daemon gets by in this much memory.
[[maybe_unused]] constexpr int MEMORY_CAP_BYTES = 320 << 20;

static uint64_t bystander;

static int open_with_bystander(void **state) {
    int failed = lab_open(state);
    daemon_start("cpu_workers = 2\n[limits]\njobs = 0");
    bystander = submit(ME, "%s", job_endless());
#ifndef __SANITIZE_ADDRESS__
    failed |= prlimit(daemon_pid(), RLIMIT_DATA, &(struct rlimit){MEMORY_CAP_BYTES, MEMORY_CAP_BYTES}, nullptr);
#endif
    return failed;
}

static int close_with_bystander(void **state) {
    assert_ok(nbody(ME, "wait %" PRIu64, submit(ME, "%s", job_trivial())));
    assert_int_equal(wire_show(bystander)->state, STATE(RUNNING));
    const Nbody__Status *status = wire_status();
    assert_int_equal(status->devices[0]->worker_failures + status->devices[1]->worker_failures, 0);
    return lab_close(state);
}

#define BYTES(literal) (literal), sizeof(literal) - 1

static void send_frame(int fd, const void *body, size_t size) {
    wire_send_bytes(fd, &(uint32_t){size}, FRAME_HEADER_BYTES);
    if (size > 0)
        wire_send_bytes(fd, body, size);
}

static void bad_frames_are_refused(void **) {
    static const struct {
        const char *body;
        size_t size;
        const char *words;
    } frames[] = {
        {BYTES(""), "the request is empty"},
        {BYTES("\x12\x7f"), "cut short"},
        {BYTES("\x28\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01"), "cut short"},
        {BYTES("\xf8\x01\x01"), "has no field 31"},
        {BYTES("\x22\x00"), "a required field is missing"},
        {BYTES("\x2a\x00"), "the wrong type"},
        {BYTES("\x42\x02\x08\x09"), "Control.action has an unknown value"},
        {BYTES("\x42\x07\x08\x01\x1a\x03\x0a\x01\xff"), "Job.name is not UTF-8"},
        {BYTES("\x42\x07\x08\x01\x1a\x03\x0a\x01\x00"), "holds a NUL"},
        {BYTES("\x0a\x02\x08\x01"), "and no other, must be a Hello"},
        {BYTES("\x1a\x00"), "must follow `proceed`"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(frames); i++) {
        int fd = wire_open(ME);
        send_frame(fd, frames[i].body, frames[i].size);
        assert_error(wire_receive(fd), frames[i].words);
        assert_null(wire_receive(fd));
    }
}

static void a_client_must_greet_in_our_protocol(void **) {
    assert_error(wire_ask(wire_connect(ME), ASK_STATUS), "must be a Hello");
    Nbody__Hello hello = NBODY__HELLO__INIT;
    hello.protocol = PROTOCOL_VERSION + 1;
    assert_error(wire_ask(wire_connect(ME), ASK(HELLO, hello, &hello)), "use the nbody that came with it");
    int fd = wire_connect(ME);
    wire_send_bytes(fd, BYTES("GET / HTTP/1.1\r\n\r\n"));
    assert_error(wire_receive(fd), "past the limit");
}

static void an_oversized_frame_is_refused_at_its_header(void **) {
    int fd = wire_open(ME);
    wire_send_bytes(fd, &(uint32_t){FRAME_MAX_BYTES + 1}, FRAME_HEADER_BYTES);
    assert_error(wire_receive(fd), "past the limit of 16777216");
    assert_null(wire_receive(fd));
}

// A job of `count` empty groups: two bytes each in a frame, and a hundred times that in memory.
static Nbody__Job *job_of_empty_groups(size_t count) {
    static Nbody__Group group = NBODY__GROUP__INIT;
    Nbody__Job *job = lab_keep(g_new(Nbody__Job, 1), g_free);
    nbody__job__init(job);
    job->n_particles = count;
    job->particles = lab_keep(g_new(Nbody__Group *, count), g_free);
    for (size_t i = 0; i < count; i++)
        job->particles[i] = &group;
    return job;
}

typedef struct {
    uint8_t token[SUBMIT_TOKEN_BYTES];
    Nbody__Member member, *members[2];
    Nbody__Upload upload;
    Nbody__Submit submit;
} Draft;

static Draft *draft_of(Nbody__Job *job) {
    Draft *draft = lab_keep(g_new(Draft, 1), g_free);
    *draft =
        (Draft){{}, NBODY__MEMBER__INIT, {&draft->member, &draft->member}, NBODY__UPLOAD__INIT, NBODY__SUBMIT__INIT};
    memcpy(draft->token, &(size_t){lab_mark()}, sizeof(size_t));
    draft->member.job = job;
    draft->upload.jobs = draft->members;
    draft->upload.n_jobs = draft->submit.job_count = 1;
    draft->submit.token = (ProtobufCBinaryData){sizeof draft->token, draft->token};
    draft->submit.first = &draft->upload;
    return draft;
}

static Nbody__Reply *offer(Draft *draft) {
    return wire_ask(wire_open(ME), ASK(SUBMIT, submit, &draft->submit));
}

static void a_frame_that_swells_is_refused(void **) {
    assert_error(offer(draft_of(job_of_empty_groups(4000000))), "unpacks to more than the limit");
    assert_error(offer(draft_of(job_of_empty_groups(1000000))), "unpacks to more than the limit");
}

// Each of these waits behind a stream that does not end.
static void requests_in_hand_count_against_their_user(void **) {
    Draft *draft = draft_of(job_of_empty_groups(150000));
    int fd = -1;
    for (int i = 0; i < 24; i++) {
        wire_follow(fd = wire_open(ME), bystander);
        wire_send(fd, ASK(SUBMIT, submit, &draft->submit));
    }
    const Nbody__Reply *reply;
    for (int i = 0; (reply = wire_receive(fd)) && !wire_error(reply) && i < 100; i++)
        continue;
    assert_error(reply, "too many large frames at once");
}

static void unfinished_frames_count_against_their_user(void **) {
    const uint8_t *zeros = lab_keep(g_malloc0(FRAME_MAX_BYTES), g_free);
    int fd = -1;
    for (int i = 0; i < 24; i++) {
        wire_send_bytes(fd = wire_open(ME), &(uint32_t){FRAME_MAX_BYTES}, FRAME_HEADER_BYTES);
        assert_true(write(fd, zeros, FRAME_MAX_BYTES - 1) > 0);
    }
    assert_error(wire_receive(fd), "too many large frames at once");
}

static void the_daemon_checks_jobs_itself(void **) {
    Nbody__Job *job = wire_job(bystander);
    job->time->step = NAN;
    assert_error(offer(draft_of(job)), "time.step");
    job = wire_job(bystander);
    job->particles[0]->species[0] = 'q';
    assert_error(offer(draft_of(job)), "'q'");
    assert_error(offer(draft_of(job_of_empty_groups(0))), "time");
    assert_int_equal(wire_status()->jobs[STATE(QUEUED)], 0);
}

static void a_job_too_large_for_the_device_is_refused(void **) {
    assert_refused(nbody(ME, "submit %s --set particles.0.count=2e9", job_trivial()), 2, "the largest device has");
    assert_refused(nbody(ME, "run --local %s --set particles.0.count=2e9", job_trivial()), 2, "the job is too large");
    assert_refused(nbody(ME, "submit %s --sweep particles.0.count=2,2e9", job_trivial()), 2, "job 2 of the sweep");
    assert_int_equal(wire_status()->jobs[STATE(DONE)], 0);
}

static void submissions_must_add_up(void **) {
    Nbody__Job *job = wire_job(bystander);
    Draft *draft = draft_of(job);
    draft->submit.token.len = 3;
    assert_error(offer(draft), "a token of 16 bytes");
    (draft = draft_of(job))->submit.job_count = 0;
    assert_error(offer(draft), "from 1 to 100000 jobs");
    (draft = draft_of(job))->submit.job_count = 100001;
    assert_error(offer(draft), "from 1 to 100000 jobs");
    (draft = draft_of(job))->upload.n_jobs = 2;
    assert_error(offer(draft), "more jobs than its job_count");
    draft = draft_of(job);
    SET_FIELD(&draft->submit, row_count, 5);
    assert_error(offer(draft), "row_count is not the number of rows");
    draft->submit.row_count = UINT64_MAX;
    assert_error(offer(draft), "at most 2^40 rows");
    draft = draft_of(job);
    SET_FIELD(&draft->upload, rows, ((ProtobufCBinaryData){3, draft->token}));
    assert_error(offer(draft), "rows must be whole");
    draft = draft_of(job);
    draft->member.n_settings = 1;
    draft->member.settings = (char *[]){lab_keep(g_strnfill(5000, 'x'), g_free)};
    assert_error(offer(draft), "at most 64 settings, of 4096 bytes");
    draft = draft_of(job);
    SET_FIELD(&draft->submit, after, 999);
    assert_error(offer(draft), "there is no job 999");
}

static void bad_rows_fail_their_job_alone(void **) {
    Draft *draft = draft_of(wire_job(submit(ME, "%s", job_upload(2))));
    Particle rows[2] = {{.mass = 1, .weight = 1}, {.mass = 1, .weight = 1, .species = 77}};
    SET_FIELD(&draft->submit, row_count, 2);
    SET_FIELD(&draft->upload, rows, ((ProtobufCBinaryData){sizeof rows, (uint8_t *)rows}));
    const Nbody__Reply *reply = offer(draft);
    assert_int_equal(reply->body_case, NBODY__REPLY__BODY_SUBMITTED);
    assert_refused(nbody(ME, "wait %" PRIu64, reply->submitted->first_id), 1, "row 2 of its particle files");
}

static void an_abandoned_upload_leaves_nothing(void **) {
    uint64_t id = submit(ME, "%s", job_upload(2));
    assert_ok(nbody(ME, "wait %" PRIu64, id));
    uint64_t stored = wire_user(ME)->stored_bytes - wire_show(bystander)->stored_bytes;
    Draft *draft = draft_of(wire_job(id));
    SET_FIELD(&draft->submit, row_count, 2);
    SET_FIELD(&draft->upload, rows, ((ProtobufCBinaryData){sizeof(Particle), (uint8_t *)&(Particle){.mass = 1}}));
    int fd = wire_open(ME);
    assert_int_equal(wire_ask(fd, ASK(SUBMIT, submit, &draft->submit))->body_case, NBODY__REPLY__BODY_PROCEED);
    assert_int_equal(lab_count_files("state/rows"), 2);
    assert_refused(nbody(ME, "show %" PRIu64, id + 1), 1, "there is no job");
    wire_hang_up(fd);
    AWAIT(lab_count_files("state/rows") == 1);
    AWAIT(wire_user(ME)->stored_bytes - wire_show(bystander)->stored_bytes == stored);
}

static void requests_on_no_job_say_so(void **) {
    const char *const commands[] = {"show", "watch", "wait", "fetch", "pause", "resume", "cancel", "rm"};
    for (size_t i = 0; i < G_N_ELEMENTS(commands); i++)
        assert_refused(nbody(ME, "%s 999", commands[i]), 1, "there is no job 999");
    int fd = wire_open(ME);
    assert_error(wire_ask(fd, ASK(SHOW, show, UINT64_MAX)), "there is no job");
    Nbody__Control control = NBODY__CONTROL__INIT;
    control.n_ids = 100001;
    control.ids = lab_keep(g_new0(uint64_t, control.n_ids), g_free);
    assert_error(wire_ask(fd, ASK(CONTROL, control, &control)), "at most 100000 jobs");
    control.n_ids--;
    assert_int_equal(wire_ask(fd, ASK(CONTROL, control, &control))->outcome->n_errors, 100000);
}

static void bad_settings_stop_the_daemon_from_starting(void **) {
    static const char *const cases[][2] = {
        {"time_slice = soon", "time_slice is 'soon', but must be a time"},
        {"time_slice = nan", "must be a time"},
        {"timeslice = 1", "there is no key 'timeslice' in [daemon]"},
        {"backend = opencl", "auto, cuda or cpu"},
        {"cpu_workers = 1.5", "a whole number"},
        {"[limits]\nstored = 5 s", "a size such as 20 GB"},
        {"[weights]\nada = 0", "above 0"},
        {"just words", "nbodyd.conf"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        daemon_configure(cases[i][0]);
        assert_refused(run_program("nbodyd --config nbodyd.conf"), 2, cases[i][1]);
    }
    assert_refused(run_program("nbodyd --config missing.conf"), 2, "missing.conf");
    daemon_configure("admin_group = no-such-group");
    assert_refused(run_program("nbodyd --config nbodyd.conf"), 1, "there is no group 'no-such-group'");
    daemon_configure("");
    assert_refused(run_program("nbodyd --config nbodyd.conf --socket %0120d", 0), 1, "longer than");
    assert_refused(run_program("nbodyd --config nbodyd.conf --socket nbodyd.conf"), 1, "is not a socket");
    assert_refused(run_program("nbodyd --config nbodyd.conf --state-dir ."), 1, "is shared or holds other files");
    assert_ok(run_program("install -D nbodyd.conf home/rows/1"));
    assert_refused(run_program("nbodyd --config nbodyd.conf --state-dir home"), 1, "is shared or holds other files");
    assert_string_equal(assert_ok(run_program("find home -perm -o=r"))->output, "home\nhome/rows\nhome/rows/1\n");
    assert_refused(nbody(ME, "list"), 3, "no daemon answers");
}

#define BESIDE_A_JOB(test) cmocka_unit_test_setup_teardown(test, open_with_bystander, close_with_bystander)

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        BESIDE_A_JOB(bad_frames_are_refused),
        BESIDE_A_JOB(a_client_must_greet_in_our_protocol),
        BESIDE_A_JOB(an_oversized_frame_is_refused_at_its_header),
        BESIDE_A_JOB(a_frame_that_swells_is_refused),
        BESIDE_A_JOB(requests_in_hand_count_against_their_user),
        BESIDE_A_JOB(unfinished_frames_count_against_their_user),
        BESIDE_A_JOB(the_daemon_checks_jobs_itself),
        BESIDE_A_JOB(a_job_too_large_for_the_device_is_refused),
        BESIDE_A_JOB(submissions_must_add_up),
        BESIDE_A_JOB(bad_rows_fail_their_job_alone),
        BESIDE_A_JOB(an_abandoned_upload_leaves_nothing),
        BESIDE_A_JOB(requests_on_no_job_say_so),
        LAB_TEST(bad_settings_stop_the_daemon_from_starting),
    };
    return lab_run(argc, argv, tests, G_N_ELEMENTS(tests));
}
