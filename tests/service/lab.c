#include "tests/service/lab.h"

#include "tests/service/commands.h"
#include "tests/service/wire.h"

#include <stdio.h>
#include <sys/stat.h>

typedef struct {
    void *value;
    GDestroyNotify destroy;
} Kept;

const char *lab_backend = "cpu";
static GArray *kept;
static const char *folder;
static Command *daemon_command;

void *lab_keep(void *value, GDestroyNotify destroy) {
    g_array_append_vals(kept, &(Kept){value, destroy}, 1);
    return value;
}

size_t lab_mark(void) {
    return kept->len;
}

void lab_collect(size_t mark) {
    while (kept->len > mark) {
        Kept last = g_array_index(kept, Kept, kept->len - 1);
        g_array_set_size(kept, kept->len - 1);
        last.destroy(last.value);
    }
}

const char *text(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char *made = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    return lab_keep(made, g_free);
}

// They are beside this program or, in a build folder, one level up.
const char *lab_program(const char *name) {
    g_autofree char *self = g_file_read_link("/proc/self/exe", nullptr);
    g_autofree char *beside = g_path_get_dirname(self);
    const char *path = text("%s/%s", beside, name);
    return g_file_test(path, G_FILE_TEST_EXISTS) ? path : text("%s/../%s", beside, name);
}

const char *lab_read(const char *path) {
    char *contents;
    return g_file_get_contents(path, &contents, nullptr, nullptr) ? lab_keep(contents, g_free) : "";
}

void lab_write(const char *path, const char *contents) {
    assert_true(g_file_set_contents_full(path, contents, -1, G_FILE_SET_CONTENTS_CONSISTENT, 0644, nullptr));
}

unsigned lab_count_files(const char *path) {
    g_autoptr(GDir) listing = g_dir_open(path, 0, nullptr);
    assert_non_null(listing);
    unsigned count = 0;
    while (g_dir_read_name(listing))
        count++;
    return count;
}

void lab_sleep(double seconds) {
    g_usleep((gulong)(seconds * G_USEC_PER_SEC));
}

uint64_t process_memory(pid_t pid, const char *field) {
    const char *line = strstr(lab_read(text("/proc/%d/status", pid)), field);
    assert_non_null(line);
    return g_ascii_strtoull(line + strlen(field) + 1, nullptr, 10);
}

bool process_is_gone(pid_t pid) {
    const char *status = lab_read(text("/proc/%d/status", pid));
    return !*status || strstr(status, "(zombie)");
}

void lab_wait(double deadline, const char *condition, const char *file, int line) {
    double waited = seconds_monotonic() - (deadline - LAB_PATIENCE);
    if (waited > LAB_PATIENCE) {
        g_printerr("%sgave up waiting for: %s\n", lab_read("log"), condition);
        _fail(file, line);
    }
    lab_sleep(CLAMP(waited / 10, 0.0005, 0.02));
}

void lab_contains(const char *whole, const char *part, const char *file, int line) {
    if (whole && strstr(whole, part))
        return;
    g_printerr("'%s' is not in: %s\n", part, whole ? whole : "(nothing)");
    _fail(file, line);
}

void lab_need_root(void) {
    if (geteuid() != 0)
        skip();
}

bool lab_has_gpu(void) {
    return g_str_equal(lab_backend, "cuda");
}

unsigned lab_setting(const char *name, unsigned otherwise) {
    return g_getenv(name) ? g_ascii_strtoull(g_getenv(name), nullptr, 10) : otherwise;
}

void daemon_configure(const char *settings) {
    lab_write("nbodyd.conf", text("[daemon]\nsocket = socket\nsocket_mode = 0666\nstate_dir = state\nbackend = %s\n"
                                  "cpu_threads = 1\nkeep_free = 0\n%s\n",
                                  lab_backend, settings));
}

void daemon_launch(const char *command_line) {
    daemon_command = command_start(ME, "log", command_line);
}

void daemon_start_again(void) {
    daemon_launch("nbodyd --config nbodyd.conf");
    AWAIT(wire_answers() || command_has_ended(daemon_command));
    if (!daemon_command->pid)
        fail_msg("the daemon did not start: %s", lab_read("log"));
}

void daemon_start(const char *settings) {
    daemon_configure(settings);
    daemon_start_again();
}

void daemon_stop(int signal_number) {
    Command *command = g_steal_pointer(&daemon_command);
    kill(command->pid, signal_number);
    assert_refused(command, signal_number == SIGKILL ? 128 + SIGKILL : 0, "");
}

pid_t daemon_pid(void) {
    return daemon_command->pid;
}

static void leave_folder(void *path) {
    assert_int_equal(chdir("/"), 0);
    const char *remove[] = {"rm", "-rf", "--", path, nullptr};
    g_spawn_sync(nullptr, (char **)remove, nullptr, G_SPAWN_SEARCH_PATH, nullptr, nullptr, nullptr, nullptr, nullptr,
                 nullptr);
    g_free(path);
}

int lab_open(void **) {
    if (!kept)
        kept = g_array_new(false, false, sizeof(Kept));
    lab_collect(0); // of a test whose teardown failed
    umask(0022);
    (void)signal(SIGPIPE, SIG_IGN);
    g_setenv("NBODY_SOCKET", "socket", true);
    g_setenv("G_DEBUG", "fatal-warnings", true);
    folder = lab_keep(g_dir_make_tmp("nbodyd-test-XXXXXX", nullptr), leave_folder);
    return chmod(folder, 01777) != 0 || chdir(folder) != 0;
}

// The log holds whatever a sanitizer or GLib found in the daemon or in a worker.
int lab_close(void **) {
    if (daemon_command)
        daemon_stop(SIGTERM);
    const char *log = lab_read("log");
    bool is_clean = !strstr(log, "Sanitizer") && !strstr(log, "runtime error") && !strstr(log, "CRITICAL");
    if (!is_clean)
        g_printerr("%s", log);
    lab_collect(0);
    return !is_clean;
}

static bool finds_gpu(void) {
    lab_open(nullptr);
    lab_backend = "auto";
    daemon_start("");
    bool found = g_str_equal(wire_status()->devices[0]->backend, "cuda");
    lab_close(nullptr);
    return found;
}

int lab_run(int argc, char **argv, const struct CMUnitTest *tests, size_t count) {
    const char *backend = argc > 1 ? argv[1] : "cpu";
    if (argc > 2)
        cmocka_set_test_filter(argv[2]);
    if (g_str_equal(backend, "cuda") && !finds_gpu()) {
        g_print("skipped: there is no GPU\n");
        return 77;
    }
    lab_backend = backend;
    return _cmocka_run_group_tests(backend, tests, count, nullptr, nullptr) > 0;
}
