// The command line. An option is a member here and a line of the table in options.c.
#pragma once

#include "proto/error.h"

#include <stdint.h>

typedef struct {
    char **arguments; // what is not an option, from the command's name on
    GPtrArray *given; // the names of the options that were given

    bool help, version, json, local, force, undo, all, mine, whole_sweep, prometheus;
    const char *socket, *host, *patience, *output, *format, *backend, *after, *result, *against;
    char **settings, **sweeps; // null if there is none
} Options;

bool options_parse(Options *options, int count, char **words, GError **error);
void options_clear(Options *options);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Options, options_clear)

// Describes options, whose names are separated by spaces.
void options_print_help(const char *names);

bool parse_id(const char *text, uint64_t *id, GError **error);

// Ids and ranges of them, such as 7-12, as an array of uint64_t.
GArray *parse_ids(char **texts, GError **error);
