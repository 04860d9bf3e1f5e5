// An input is a script for three clients of a daemon in this process, which has a real worker. Each line picks a good
// request and edits its bytes. When the clients have gone and their jobs are removed, every count must be back at zero.
#include "client/input/job_yaml.h"
#include "daemon/connection.h"
#include "daemon/files.h"
#include "daemon/log.h"
#include "daemon/supervisor.h"
#include "tests/fuzz/fuzz.h"

#include <signal.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

constexpr int CLIENTS = 3;
constexpr int MOST_LINES = 24;
constexpr int PATIENCE_SECONDS = 60;

static Service service;
static Nbody__Job *jobs[3]; // the last has a particle file

static void set_up(void) {
    static const char *const settings[][3] = {
        {"daemon", "socket", "socket"}, {"daemon", "state_dir", "state"},    {"daemon", "backend", "cpu"},
        {"daemon", "cpu_threads", "1"}, {"daemon", "time_slice", "2 ms"},    {"daemon", "keep_free", "0"},
        {"limits", "jobs", "6"},        {"limits", "device_memory", "8 MB"}, {"limits", "stored", "1 MB"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(jobs); i++) {
        g_autofree char *text =
            g_strdup_printf("seed: 1\nunits: natural\ntime: {step: 0.1, steps: %s}\nspecies: {a: {mass: 1}}\noutput: "
                            "{series_every: 99}\n"
                            "interaction: {law: gravity, softening: 0.1}\nparticles: [{species: a, count: 2, %s}]",
                            i == 1 ? "1e9" : "1", i == 2 ? "file: a.csv" : "shape: ball, size: 1");
        g_assert_nonnull(jobs[i] = job_from_yaml(text, nullptr));
    }
    fuzz_enter_scratch_folder();
    (void)signal(SIGPIPE, SIG_IGN);
    log_limit(LOG_WARNING);
    config_init(&service.config, false);
    for (size_t i = 0; i < G_N_ELEMENTS(settings); i++)
        g_assert_true(config_set(&service.config, settings[i][0], settings[i][1], settings[i][2], nullptr));
    g_assert_true(service_start(&service));
    while (!service.serving && !service.stopping)
        uv_run(&service.loop, UV_RUN_ONCE);
    g_assert_true(service.serving);
}

#define PACK(KIND, member, value)                                                                                      \
    g_bytes_unref_to_array(bytes_from_message(&(Nbody__Request){PROTOBUF_C_MESSAGE_INIT(&nbody__request__descriptor),  \
                                                                NBODY__REQUEST__BODY_##KIND, .member = (value)}        \
                                                   .base))

static GByteArray *pack_submission(bool is_upload, uint64_t id, uint8_t bits) {
    Particle rows[2] = {{.mass = 1, .weight = 1}, {.position = {1}, .mass = 1, .weight = 1}};
    Nbody__Member member = NBODY__MEMBER__INIT;
    member.job = jobs[bits % 4 % G_N_ELEMENTS(jobs)];
    bool has_rows = member.job == jobs[2];
    SET_FIELD(&member, same_rows, !has_rows);
    Nbody__Upload upload = NBODY__UPLOAD__INIT;
    upload.jobs = (Nbody__Member *[]){&member};
    upload.n_jobs = !(bits & 4);
    SET_FIELD(&upload, rows, ((ProtobufCBinaryData){has_rows && !(bits & 8) ? sizeof rows : 0, (uint8_t *)rows}));
    Nbody__Submit submit = NBODY__SUBMIT__INIT;
    submit.token = (ProtobufCBinaryData){SUBMIT_TOKEN_BYTES, (uint8_t[SUBMIT_TOKEN_BYTES]){bits, id}};
    submit.job_count = bits & 16 ? 2 : 1;
    SET_FIELD(&submit, row_count, has_rows ? 2 * submit.job_count : 0);
    submit.has_after = bits >= 192;
    submit.after = id;
    submit.first = &upload;
    return is_upload ? PACK(UPLOAD, upload, &upload) : PACK(SUBMIT, submit, &submit);
}

static GByteArray *pack_follow(uint64_t id, uint8_t bits) {
    Nbody__Follow follow = NBODY__FOLLOW__INIT;
    follow.id = id;
    SET_FIELD(&follow, wait, bits & 1);
    SET_FIELD(&follow, job, bits & 2);
    SET_FIELD(&follow, rows, bits & 4);
    SET_FIELD(&follow, records, bits & 8);
    SET_FIELD(&follow, epoch, (bits & 16) != 0);
    Nbody__Cursor cursor = NBODY__CURSOR__INIT;
    cursor.rows = cursor.step = bits >> 6;
    follow.cursors = (Nbody__Cursor *[]){&cursor};
    follow.n_cursors = (bits & 32) != 0;
    return PACK(FOLLOW, follow, &follow);
}

static GByteArray *pack_request(uint8_t kind, uint64_t id, uint8_t bits) {
    Nbody__Control control = NBODY__CONTROL__INIT;
    control.action = bits % 4;
    control.ids = (uint64_t[]){id, 1 + (bits >> 6)};
    control.n_ids = bits & 4 ? 2 : 1;
    control.job = (bits & 24) == 24 ? jobs[bits >> 7] : nullptr;
    Nbody__List list = NBODY__LIST__INIT;
    SET_FIELD(&list, which, bits % 3);
    SET_FIELD(&list, limit, bits >> 4);
    list.has_sweep = bits & 4;
    list.has_before = bits & 8;
    list.sweep = list.before = id;
    return kind < 5     ? pack_submission(kind == 4, id, bits)
           : kind < 8   ? pack_follow(id, bits)
           : kind < 12  ? PACK(CONTROL, control, &control)
           : kind == 12 ? PACK(LIST, list, &list)
           : kind == 13 ? PACK(SHOW, show, id)
           : kind == 14 ? PACK(DRAIN, drain, bits & 1)
                        : PACK(STATUS, status, &(Nbody__Empty)NBODY__EMPTY__INIT);
}

static void send_and_free(int fd, GByteArray *message) {
    g_byte_array_prepend(message, (const uint8_t *)&(uint32_t){message->len}, FRAME_HEADER_BYTES);
    send(fd, message->data, message->len, MSG_DONTWAIT);
    g_byte_array_unref(message);
}

static int connect_client(void) {
    struct sockaddr_un address = {AF_UNIX, "../socket"};
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    g_assert_cmpint(connect(fd, (struct sockaddr *)&address, sizeof address), ==, 0);
    Nbody__Hello hello = NBODY__HELLO__INIT;
    hello.protocol = PROTOCOL_VERSION;
    send_and_free(fd, PACK(HELLO, hello, &hello));
    return fd;
}

static void note_done(void *done, const char *) {
    *(bool *)done = true;
}

// Runs the loop until all that has been posted to the store has come back.
static void run_a_while(void) {
    bool done = false;
    uv_run(&service.loop, UV_RUN_NOWAIT);
    store_post(service.store, STORE_TRY, nullptr, note_done, &done);
    while (!done)
        uv_run(&service.loop, UV_RUN_ONCE);
}

static void end_jobs(void *count, Entry **entries, const char *failure) {
    g_assert_null(failure);
    for (size_t i = 0; i < GPOINTER_TO_SIZE(count); i++) {
        Entry *entry = entries[i];
        if (!entry || entry->removed || !entry_is_settled(entry))
            continue;
        if (state_has_ended(entry->info->state))
            entry_remove(entry);
        else
            entry_set_goal(entry, STATE(CANCELLED), "the script is over");
    }
}

static bool is_empty(const char *path) {
    g_autoptr(GDir) folder = g_dir_open(path, 0, nullptr);
    return !g_dir_read_name(folder);
}

static bool is_as_new(void) {
    const User *user = user_get(&service, geteuid());
    uint64_t held = user->stored_bytes | user->reserved_jobs | user->reserved_bytes | user->connections |
                    user->buffered_bytes | user->chunks | service.committing | service.drainers.length;
    for (int state = 0; state < STATE_COUNT; state++)
        held |= user->jobs[state];
    return held == 0 && g_hash_table_size(service.entries) == 0 && is_empty(FOLDER_JOBS) && is_empty(FOLDER_ROWS);
}

// Two quiet rounds, since a request that has no client any more may still be on its way through the store.
static void clean_up(void) {
    uint64_t ids[8 * MOST_LINES];
    for (size_t i = 0; i < G_N_ELEMENTS(ids); i++)
        ids[i] = i + 1;
    double deadline = seconds_monotonic() + PATIENCE_SECONDS;
    for (int quiet = 0; quiet < 2; quiet = is_as_new() ? quiet + 1 : 0) {
        g_assert_true(seconds_monotonic() < deadline);
        size_t count = MIN(service.last_id, G_N_ELEMENTS(ids));
        entries_find(&service, ids, count, end_jobs, GSIZE_TO_POINTER(count));
        run_a_while();
    }
    service.last_id = 0;
    service.draining = false;
    const Worker *worker;
    for (size_t i = 0; (worker = worker_at(&service, i)); i++)
        g_assert_cmpuint(worker->failures, ==, 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (!service.serving)
        set_up();
    int clients[CLIENTS];
    for (int i = 0; i < CLIENTS; i++)
        clients[i] = connect_client();
    FuzzInput input = {data, size};
    for (int line = 0; line < MOST_LINES && input.size > 0; line++) {
        uint8_t what = fuzz_take(&input), how = fuzz_take(&input);
        int *client = &clients[what / 64 % CLIENTS];
        GByteArray *request = pack_request(what % 16, 1 + what / 16 % 4, fuzz_take(&input));
        fuzz_edit(&input, request, how & 8 ? how % 8 : 0);
        send_and_free(*client, request);
        for (int round = 0; round < 2 * (how / 16 % 4); round++)
            run_a_while();
        if (how >= 224) {
            close(*client);
            *client = connect_client();
        }
    }
    run_a_while();
    for (int i = 0; i < CLIENTS; i++)
        close(clients[i]);
    clean_up();
    return 0;
}
