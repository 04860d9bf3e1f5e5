#include "daemon/log.h"
#include "daemon/service.h"

#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/stat.h>

static bool read_options(Config *config, int argc, char **argv, GError **error) {
    static const char *const keys[] = {"socket", "state_dir", "backend", "time_slice"};
    static char *values[G_N_ELEMENTS(keys)];
    static char *path;
    gboolean private_daemon = false;
    gboolean version = false;
    const GOptionEntry options[] = {
        {"config", 0, 0, G_OPTION_ARG_FILENAME, &path, "Read FILE in place of " CONFIG_PATH, "FILE"},
        {"socket", 0, 0, G_OPTION_ARG_FILENAME, &values[0], "Listen at PATH", "PATH"},
        {"state-dir", 0, 0, G_OPTION_ARG_FILENAME, &values[1], "Keep the queue and the results in DIR", "DIR"},
        {"backend", 0, 0, G_OPTION_ARG_FILENAME, &values[2], "Run jobs on this kind of device", "auto|cuda|cpu"},
        {"time-slice", 0, 0, G_OPTION_ARG_FILENAME, &values[3], "Give users turns of this length", "SECONDS"},
        {"private", 0, 0, G_OPTION_ARG_NONE, &private_daemon, "Serve one client, on standard input", nullptr},
        {"version", 0, 0, G_OPTION_ARG_NONE, &version, "Print the version", nullptr},
        {},
    };
    g_autoptr(GOptionContext) context = g_option_context_new(nullptr);
    g_option_context_set_summary(context, "Queues N-body simulations and runs them on this machine's devices.");
    g_option_context_add_main_entries(context, options, nullptr);
    if (!g_option_context_parse(context, &argc, &argv, error))
        return false;
    if (argc > 1)
        return refuse(error, NBODY_ERROR_INPUT, "unexpected argument '%s'; see nbodyd --help", argv[1]);
    if (version)
        exit(puts("nbodyd " NBODY_VERSION) < 0);

    config_init(config, private_daemon);
    bool installed = !private_daemon && g_file_test(CONFIG_PATH, G_FILE_TEST_EXISTS);
    if ((path || installed) && !config_read(config, path ? path : CONFIG_PATH, error))
        return false;
    for (size_t i = 0; i < G_N_ELEMENTS(keys); i++)
        if (values[i] && !config_set(config, "daemon", keys[i], values[i], error))
            return false;
    return true;
}

int main(int argc, char **argv) {
    static Service service;
    g_autoptr(GError) error = nullptr;
    if (!read_options(&service.config, argc, argv, &error)) {
        (void)fprintf(stderr, "nbodyd: %s\n", error->message);
        return 2;
    }
    log_limit(service.config.private_daemon ? LOG_WARNING : LOG_INFO);
    umask(0077);
    const int ignored[] = {SIGPIPE, SIGXFSZ, SIGHUP, SIGINT};
    for (size_t i = 0; i < G_N_ELEMENTS(ignored); i++)
        (void)signal(ignored[i], SIG_IGN);
    // For the workers. By default an OpenMP thread spins for milliseconds at a barrier, which on shared cores keeps the
    // thread that it waits for off the CPU.
    if (!g_getenv("OMP_WAIT_POLICY"))
        g_setenv("GOMP_SPINCOUNT", "3000", false);
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
    return service_start(&service) ? service_run(&service) : 1;
}
