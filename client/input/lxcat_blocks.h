// Cuts an LXCat file into lines, and finds the blocks that belong to one gas and one database.
#pragma once

#include "proto/gas.h"

// Lines count from 0 here, and from 1 in messages. They are stripped of the space round them.
typedef struct {
    const char *origin;
    char *text;
    GPtrArray *lines; // into `text`
    GError **error;
} LxcatFile;

typedef struct {
    Nbody__CrossSection__Kind kind;
    bool is_rotational;
    size_t keyword, target, end; // lines; the block is over before `end`, but its table may close earlier
    const char *database;        // as the last DATABASE line named it, or ""
} LxcatBlock;

bool lxcat_file_open(LxcatFile *file, const char *text, size_t size);
void lxcat_file_clear(LxcatFile *file);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(LxcatFile, lxcat_file_clear)

// Gives the component's LxcatBlocks: at least one, or null.
GArray *lxcat_find_blocks(const LxcatFile *file, const Nbody__GasComponent *component);

// An empty line past the end.
const char *lxcat_line(const LxcatFile *file, size_t line);
size_t lxcat_skip_blank(const LxcatFile *file, size_t line);
bool lxcat_is_rule(const char *line); // of five or more dashes
// Reads up to `most` numbers, each of which ends at a space, a slash or the line's end. Gives how many, and what
// follows.
int lxcat_numbers(const char *line, double *numbers, int most, const char **rest);
// Text from the file, made fit for a message or a label.
char *lxcat_plain(const char *text);

// Gives false.
bool lxcat_refuse(const LxcatFile *file, size_t line, const char *format, ...) G_GNUC_PRINTF(3, 4);
