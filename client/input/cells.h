// Splits delimited text into rows of cells, in place and without copying.
#pragma once

#include <stddef.h>

constexpr int MAX_CELLS = 1024;

// Without its quotes and the blanks round it. A quote inside a quoted cell is still doubled.
typedef struct {
    const char *text;
    size_t length;
} Cell;

typedef struct {
    const char *at, *end;
    size_t line; // of `at`, from 1
} TextCursor;

typedef struct {
    Cell cells[MAX_CELLS];
    size_t count;  // may pass MAX_CELLS, though no more are kept
    size_t filled; // the count without the empty cells at the end
    size_t line;
    bool is_broken; // a quote is not closed, or text follows it
} CellRow;

// Reads the row at the cursor and moves to the next line. The delimiter ' ' stands for any run of spaces and tabs.
void cells_read_row(TextCursor *cursor, char delimiter, CellRow *row);

void cells_skip_line(TextCursor *cursor);

// Moves past the blanks and # marks at the start of a line, and says whether there was a mark.
bool cells_skip_comment_mark(TextCursor *cursor);

// The cell as a string, cut to a length that suits a name or an error message.
char *cell_copy(Cell cell);

bool cells_start_with(const TextCursor *cursor, const char *mark);

// Whether the whole cell is a finite number. An unusual one may have a decimal comma, a Fortran exponent or a typeset
// minus.
bool cell_number(Cell cell, double *value);
bool cell_unusual_number(Cell cell, double *value);
