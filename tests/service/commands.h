// Runs programs, as any user. A command line is split as a shell would, but no shell runs it.
#pragma once

#include "tests/service/lab.h"

#include <jansson.h>

typedef struct {
    const char *line;
    pid_t pid;  // 0 once it has ended
    int status; // its exit status, or 128 and the signal
    int output_fd, errors_fd;
    const char *output, *errors; // once it has ended
} Command;

// A first word of nbody or nbodyd is the project's program. With `log`, standard error is appended to that file.
// A command that is still running when the test ends is killed.
Command *command_start(uid_t user, const char *log, const char *line);
Command *command_finish(Command *command);
bool command_has_ended(Command *command);
const char *command_errors_so_far(const Command *command);

#define start_nbody(user, ...) command_start((user), nullptr, text("nbody " __VA_ARGS__))
#define nbody(user, ...) command_finish(start_nbody((user), __VA_ARGS__))
#define run_program(...) command_finish(command_start(ME, nullptr, text(__VA_ARGS__)))

// Both give the command. `words` must be in its errors.
#define assert_ok(command) command_check((command), 0, "", __FILE__, __LINE__)
#define assert_refused(command, status, words) command_check((command), (status), (words), __FILE__, __LINE__)
Command *command_check(Command *command, int status, const char *words, const char *file, int line);

// Gives the id of the first job.
#define submit(user, ...) g_ascii_strtoull(assert_ok(nbody((user), "submit " __VA_ARGS__))->output, nullptr, 10)

json_t *json_parse(const char *contents);
