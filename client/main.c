#include "client/commands/commands.h"
#include "client/output/json.h"
#include "client/output/terminal.h"
#include "client/signals.h"
#include "proto/frame.h"
#include "proto/spelling.h"

#include <errno.h>
#include <malloc.h>
#include <signal.h>

constexpr int MANY = INT_MAX;

typedef struct {
    const char *name, *usage;
    unsigned least_arguments, most_arguments;
    const char *options; // beside the common ones
    CommandFunction *run;
    const char *summary;
} Command;

static const char common_options[] = "json socket host patience help version";

static const Command commands[] = {
    {"run", "JOB", 1, 1, "output format force set local backend", command_run,
     "run a job and write its results as they arrive"},
    {"submit", "JOB", 1, 1, "set sweep after", command_submit, "queue a job and print its id"},
    {"check", "JOB", 1, 1, "set", command_check, "validate a job; print it with its defaults and its memory need"},
    {"example", "[NAME]", 0, 1, "", command_example, "list the built-in jobs, or print one"},
    {"list", "", 0, 0, "all mine", command_list, "the queue and recent jobs"},
    {"show", "ID", 1, 1, "", command_show, "one job"},
    {"status", "", 0, 0, "prometheus", command_status, "devices, load and shares"},
    {"watch", "ID", 1, 1, "", command_watch, "follow a job's progress; Ctrl-C only detaches"},
    {"wait", "ID...", 1, MANY, "", command_wait, "block until the jobs end"},
    {"fetch", "ID...", 1, MANY, "output format force whole-sweep", command_fetch,
     "write the results so far of a job, or of a sweep with its table"},
    {"plot", "DIR", 1, 1, "output force result against", command_plot, "draw pictures of a result folder or a sweep"},
    {"resubmit", "DIR [-- SBATCH OPTIONS]", 1, MANY, "set", command_resubmit, "queue a sweep's failed members again"},
    {"sbatch", "JOB [-- SBATCH OPTIONS]", 1, MANY, "output format force set sweep backend", command_sbatch,
     "run a job or a sweep as a Slurm job array"},
    {"pause", "ID...", 1, MANY, "", command_pause, "checkpoint jobs and hold them"},
    {"resume", "ID...", 1, MANY, "set", command_resume, "carry jobs on, with a new end or population limit if set"},
    {"cancel", "ID...", 1, MANY, "", command_cancel, "end jobs and keep their results"},
    {"rm", "ID...", 1, MANY, "", command_rm, "delete jobs that have ended, with their results"},
    {"drain", "", 0, 0, "undo", command_drain, "for admins: checkpoint what runs and start nothing more"},
    {"task", "DIR MEMBER", 2, 2, "format force backend", command_task,
     "run one member of such an array; Slurm runs it"},
    {"relay", "", 0, 0, "", command_relay, "join standard input and output to the daemon; --host runs it"},
};

static const int exit_statuses[] = {[NBODY_ERROR_INPUT] = 2,
                                    [NBODY_ERROR_FAILED] = 1,
                                    [NBODY_ERROR_DENIED] = 1,
                                    [NBODY_ERROR_NO_DAEMON] = 3,
                                    [NBODY_ERROR_DEVICE] = 1};

static void print_overview(void) {
    puts("Usage: nbody COMMAND [OPTIONS]\nRuns N-body simulations on nbodyd. Try: nbody example demo | nbody run "
         "-\n\nCommands:");
    Table *table = table_create("\t");
    for (const Command *command = commands; command < commands + G_N_ELEMENTS(commands); command++) {
        table_add(table, "  %s %.*s", command->name, (int)strcspn(command->usage, " "), command->usage);
        table_add(table, "%s", command->summary);
    }
    table_print(table);
    puts("\nOptions of every command:");
    options_print_help(common_options);
    puts("\nExit status: 0 done; 1 failed, cancelled or denied; 2 bad usage or input; 3 no daemon.");
}

static const Command *find_command(const char *name, GError **error) {
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    for (const Command *command = commands; command < commands + G_N_ELEMENTS(commands); command++) {
        if (g_str_equal(name, command->name))
            return command;
        g_ptr_array_add(names, (char *)command->name);
    }
    g_autofree char *advice = spelling_advice(name, names);
    g_set_error(error, NBODY_ERROR, NBODY_ERROR_INPUT, "unknown command '%s'; %s", name, advice);
    return nullptr;
}

static bool dispatch(const Options *options, GError **error) {
    char **arguments = options->arguments;
    bool has_help_word = *arguments && g_str_equal(*arguments, "help");
    bool wants_help = options->help || has_help_word;
    arguments += has_help_word;
    if (options->version) {
        puts("nbody " NBODY_VERSION);
        return true;
    }
    if (!*arguments) {
        print_overview();
        return wants_help || refuse(error, NBODY_ERROR_INPUT, "name a command");
    }
    const Command *command = find_command(*arguments++, error);
    if (!command)
        return false;
    g_autofree char *option_names = g_strjoin(" ", command->options, common_options, nullptr);
    if (wants_help) {
        printf("Usage: nbody %s [OPTIONS] %s\n%s\n\nOptions:\n", command->name, command->usage, command->summary);
        options_print_help(option_names);
        return true;
    }
    g_auto(GStrv) allowed = g_strsplit(option_names, " ", -1);
    for (guint i = 0; i < options->given->len; i++)
        if (!g_strv_contains((const char *const *)allowed, options->given->pdata[i]))
            return refuse(error, NBODY_ERROR_INPUT, "`%s` has no option --%s; see `nbody %s --help`", command->name,
                          (char *)options->given->pdata[i], command->name);
    guint count = g_strv_length(arguments);
    if (count < command->least_arguments || count > command->most_arguments)
        return refuse(error, NBODY_ERROR_INPUT, "usage: nbody %s [OPTIONS] %s", command->name, command->usage);
    return command->run(options, arguments, error);
}

static int report(const Options *options, const GError *error) {
    int status = error->domain == NBODY_ERROR ? exit_statuses[error->code] : 1;
    terminal_note("%s", error->message);
    if (options->json) {
        g_autofree char *message = g_utf8_make_valid(error->message, -1);
        json_print(json_pack("{sssi}", "error", message, "status", status));
    }
    return status;
}

int main(int count, char **words) {
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    // By default the memory of each frame goes back to the kernel, and faulting it in again doubles a fetch's time.
    mallopt(M_MMAP_THRESHOLD, FRAME_MAX_BYTES);
    mallopt(M_TRIM_THRESHOLD, FRAME_MAX_UNPACKED_BYTES);
    g_auto(Options) options = {};
    g_autoptr(GError) error = nullptr;
    bool done = options_parse(&options, count, words, &error) && dispatch(&options, &error);
    int status = done ? 0 : error && !signals_pending() ? report(&options, error) : 1;
    if ((fflush(stdout) != 0 || ferror(stdout)) && errno != EPIPE) {
        terminal_note("cannot write to standard output: %s", g_strerror(errno));
        status = MAX(status, 1);
    }
    if (!done)
        signals_obey();
    return status;
}
