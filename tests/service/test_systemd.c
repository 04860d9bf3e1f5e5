// The files in systemd/, and the daemon's side of activation, readiness and the watchdog, with no systemd running.
#include "daemon/config.h"
#include "tests/service/jobs.h"

#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#define SHIPPED(file) SOURCE_FOLDER "/systemd/" file

static void need_program(const char *name) {
    if (!lab_keep(g_find_program_in_path(name), g_free))
        skip();
}

static void the_units_pass_verification(void **) {
    need_program("systemd-analyze");
    g_autoptr(GString) unit = g_string_new(lab_read(SHIPPED("nbodyd.service")));
    assert_int_equal(g_string_replace(unit, "ExecStart=nbodyd", text("ExecStart=%s", lab_program("nbodyd")), 0), 1);
    lab_write("nbodyd.service", unit->str);
    lab_write("nbodyd.socket", lab_read(SHIPPED("nbodyd.socket")));
    Command *verify = assert_ok(run_program("systemd-analyze verify ./nbodyd.service ./nbodyd.socket"));
    assert_null(strstr(verify->errors, "nbodyd"));
    const char *const harmful[] = {"PrivateDevices", "ProtectClock", "DevicePolicy", "DeviceAllow", "ProcSubset"};
    for (size_t i = 0; i < G_N_ELEMENTS(harmful); i++)
        assert_null(strstr(unit->str, text("\n%s=", harmful[i])));
}

static void sysusers_makes_the_account_and_the_group(void **) {
    lab_need_root();
    need_program("systemd-sysusers");
    assert_int_equal(mkdir("etc", 0755), 0);
    const char *here = lab_keep(g_get_current_dir(), g_free);
    assert_ok(run_program("systemd-sysusers --root=%s '%s'", here, SHIPPED("nbodyd.sysusers")));
    assert_contains(lab_read("etc/passwd"), "nbodyd:x:");
    assert_contains(lab_read("etc/group"), "nbody:x:");
}

static void the_sample_configuration_holds_the_defaults(void **) {
    g_autoptr(GRegex) setting = g_regex_new("^#([a-z_]+ =)", G_REGEX_MULTILINE, 0, nullptr);
    const char *sample = lab_read(SHIPPED("nbodyd.conf"));
    lab_write("all.conf", lab_keep(g_regex_replace(setting, sample, -1, 0, "\\1", 0, nullptr), g_free));
    g_autoptr(GKeyFile) file = g_key_file_new();
    assert_true(g_key_file_load_from_file(file, "all.conf", G_KEY_FILE_NONE, nullptr));
    for (const Setting *known = config_settings; known->key; known++) {
        const char *value = lab_keep(g_key_file_get_value(file, known->section, known->key, nullptr), g_free);
        assert_non_null(value);
        assert_string_equal(value, known->initial);
        assert_contains(lab_read(SOURCE_FOLDER "/docs/administration.md"), text("`%s`", known->key));
    }
    assert_refused(run_program("nbodyd --config all.conf --socket all.conf --state-dir state --backend cpu"), 1,
                   "is not a socket");
}

static void await_notice(int fd, const char *wanted) {
    char notice[64];
    ssize_t size;
    do
        assert_true((size = recv(fd, notice, sizeof notice, 0)) > 0);
    while (strncmp(notice, wanted, size) != 0);
}

// The daemon runs as the unit has it: an account of its own, with no way to gain rights.
static void activation_readiness_and_the_watchdog(void **) {
    lab_need_root();
    need_program("systemd-socket-activate");
    const char *here = lab_keep(g_get_current_dir(), g_free);
    int notices = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    setsockopt(notices, SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){LAB_PATIENCE, 0}, sizeof(struct timeval));
    struct sockaddr_un address = {AF_UNIX, "notify"};
    assert_true(bind(notices, (struct sockaddr *)&address, sizeof address) == 0 && chmod("notify", 0666) == 0);
    assert_ok(run_program("install '%s' '%s' .", lab_program("nbodyd"), lab_program("nbody-worker")));
    daemon_configure("socket = unused");
    daemon_launch(
        text("systemd-socket-activate -l %s/socket -E NOTIFY_SOCKET=%s/notify -E WATCHDOG_USEC=400000 "
             "-E LD_LIBRARY_PATH setpriv --reuid %d --regid %d --clear-groups --no-new-privs --pdeathsig KILL "
             "./nbodyd --config nbodyd.conf",
             here, here, DAEMON_USER, DAEMON_USER));
    AWAIT(strstr(lab_read("log"), "Listening on"));
    assert_false(g_file_test("state", G_FILE_TEST_EXISTS));
    assert_int_equal(chmod("socket", 0666), 0);

    assert_ok(nbody(ALICE, "run %s --format csv", job_bulky()));
    assert_string_equal(wire_show(1)->owner, text("%d", ALICE));
    assert_string_equal(assert_ok(run_program("find state ! -uid %d", DAEMON_USER))->output, "");
    await_notice(notices, "READY=1");
    await_notice(notices, "WATCHDOG=1");
    await_notice(notices, "WATCHDOG=1");
    kill(daemon_pid(), SIGTERM);
    await_notice(notices, "STOPPING=1");
    daemon_stop(SIGTERM);
    assert_true(g_file_test("socket", G_FILE_TEST_EXISTS));
    assert_false(g_file_test("unused", G_FILE_TEST_EXISTS));
    close(notices);
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        LAB_TEST(the_units_pass_verification),
        LAB_TEST(sysusers_makes_the_account_and_the_group),
        LAB_TEST(the_sample_configuration_holds_the_defaults),
        LAB_TEST(activation_readiness_and_the_watchdog),
    };
    return lab_run(argc, argv, tests, G_N_ELEMENTS(tests));
}
