#include "tests/service/commands.h"

#include <fcntl.h>
#include <grp.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

static void command_free(void *context) {
    Command *command = context;
    if (command->pid) {
        kill(command->pid, SIGKILL);
        waitpid(command->pid, nullptr, 0);
        close(command->output_fd);
        close(command->errors_fd);
    }
    g_free((char *)command->output);
    g_free((char *)command->errors);
    g_free(command);
}

// Found once and before the fork, so that a search of the PATH is no part of a benchmark's times.
static const char *find_program(const char *name) {
    static GHashTable *paths;
    if (!paths)
        paths = g_hash_table_new(g_str_hash, g_str_equal);
    if (!g_hash_table_contains(paths, name))
        g_hash_table_insert(paths, g_strdup(name), g_find_program_in_path(name) ?: g_strdup(name));
    return g_hash_table_lookup(paths, name);
}

// The program is opened first, since another user may not be able to reach the build folder.
static void become(const Command *command, uid_t user, const char *program, char **words) {
    int fd = open(program, O_RDONLY | O_CLOEXEC);
    dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
    dup2(command->output_fd, STDOUT_FILENO);
    dup2(command->errors_fd, STDERR_FILENO);
    if (user != ME && (setgroups(0, nullptr) != 0 || setgid(user) != 0 || setuid(user) != 0))
        _exit(126);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    (void)signal(SIGINT, SIG_DFL);
    if (user == ME)
        execvp(program, words);
    else
        fexecve(fd, words, environ);
    _exit(127);
}

Command *command_start(uid_t user, const char *log, const char *line) {
    g_auto(GStrv) words = nullptr;
    assert_true(g_shell_parse_argv(line, nullptr, &words, nullptr));
    bool is_ours = g_str_equal(words[0], "nbody") || g_str_equal(words[0], "nbodyd");
    const char *program = is_ours ? lab_program(words[0]) : find_program(words[0]);
    Command *command = lab_keep(g_new0(Command, 1), command_free);
    command->line = line;
    command->output_fd = memfd_create("output", MFD_CLOEXEC);
    command->errors_fd =
        log ? open(log, O_RDWR | O_CREAT | O_APPEND | O_CLOEXEC, 0644) : memfd_create("errors", MFD_CLOEXEC);
    pid_t pid = fork();
    if (pid == 0)
        become(command, user, program, words);
    assert_true(pid > 0);
    command->pid = pid;
    return command;
}

static char *read_all(int fd) {
    char *contents = nullptr;
    assert_true(g_file_get_contents(text("/proc/self/fd/%d", fd), &contents, nullptr, nullptr));
    return contents;
}

const char *command_errors_so_far(const Command *command) {
    return command->pid ? lab_keep(read_all(command->errors_fd), g_free) : command->errors;
}

bool command_has_ended(Command *command) {
    int status;
    if (!command->pid || waitpid(command->pid, &status, WNOHANG) == 0)
        return !command->pid;
    command->pid = 0;
    command->status = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
    command->output = read_all(command->output_fd);
    command->errors = read_all(command->errors_fd);
    close(command->output_fd);
    close(command->errors_fd);
    return true;
}

Command *command_finish(Command *command) {
    for (double deadline = seconds_monotonic() + LAB_PATIENCE; !command_has_ended(command);)
        lab_wait(deadline, command->line, __FILE__, __LINE__);
    return command;
}

Command *command_check(Command *command, int status, const char *words, const char *file, int line) {
    command_finish(command);
    if (command->status != status || !strstr(command->errors, words) || strstr(command->errors, "Sanitizer")) {
        print_error("`%s` gave status %d, and was to give %d and '%s':\n", command->line, command->status, status,
                    words);
        g_printerr("%s", command->errors);
        _fail(file, line);
    }
    return command;
}

json_t *json_parse(const char *contents) {
    json_t *tree = json_loads(contents, 0, nullptr);
    assert_non_null(tree);
    return lab_keep(tree, (GDestroyNotify)json_delete);
}
