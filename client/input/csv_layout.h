// How a text file of particles is laid out: where its header is, what its columns hold, and what separates them.
#pragma once

#include "client/input/cells.h"
#include "client/input/particle_file.h"

typedef struct {
    ParticleFile *file;
    char delimiter;
    size_t width;              // cells in the header, up to its last name
    Column columns[MAX_CELLS]; // COLUMN_UNKNOWN under an empty name, where cells must be empty too
} CsvLayout;

// Fills in the layout and file->has, and moves the cursor past the header.
bool csv_layout_read(CsvLayout *layout, TextCursor *cursor, GError **error);

bool csv_layout_fits(const CsvLayout *layout, const CellRow *row);

// Reads the line at the cursor, and says whether it is a row of data: not a comment, and not blank.
bool csv_layout_read_line(const CsvLayout *layout, TextCursor *cursor, CellRow *row);

#define refuse_line(layout, line, error, format, ...)                                                                  \
    refuse(error, NBODY_ERROR_INPUT, "%s:%zu: " format, (layout)->file->path, (size_t)(line)__VA_OPT__(, ) __VA_ARGS__)
