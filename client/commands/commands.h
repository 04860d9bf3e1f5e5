// The commands. A command is one function and one line of the table in main.c.
#pragma once

#include "client/options.h"

// Each gives true for exit status 0. False with no error means status 1, with the reason already printed.
// `arguments` follow the command's name, and are as many as the table allows.
typedef bool CommandFunction(const Options *options, char **arguments, GError **error);

CommandFunction command_run, command_submit, command_check, command_example;
CommandFunction command_list, command_show, command_status;
CommandFunction command_watch, command_wait, command_fetch, command_plot;
CommandFunction command_pause, command_resume, command_cancel, command_rm, command_drain;
CommandFunction command_resubmit, command_sbatch, command_task, command_relay;

// As `submit` does.
void print_job_ids(const Options *options, uint64_t first, size_t count);
