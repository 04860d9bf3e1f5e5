#include "client/input/csv_layout.h"

#include <string.h>

constexpr int MAX_LINES_ABOVE_HEADER = 1000;
constexpr int MAX_BYTES_ABOVE_HEADER = 1 << 20;
static const char delimiters[] = {',', '\t', ';', '|', ' '};

typedef bool RowTest(const CsvLayout *layout, const CellRow *row);

static bool names_coordinates(const CsvLayout *layout, const CellRow *row) {
    bool found[COLUMN_UNKNOWN + 1] = {false};
    for (size_t i = 0; i < MIN(row->filled, MAX_CELLS); i++) {
        g_autofree char *name = cell_copy(row->cells[i]);
        found[particle_file_column(layout->file, name)] = true;
    }
    return found[COLUMN_X] && found[COLUMN_Y];
}

static bool holds_coordinates(const CsvLayout *, const CellRow *row) {
    size_t numbers = 0;
    double value;
    for (size_t i = 0; i < MIN(row->filled, MAX_CELLS); i++)
        numbers += cell_unusual_number(row->cells[i], &value);
    return numbers >= 2;
}

// The delimiter with which the line at `cursor` passes the test, or 0.
static char find_delimiter(const CsvLayout *layout, TextCursor cursor, RowTest *test) {
    for (size_t i = 0; i < sizeof delimiters; i++) {
        TextCursor trial = cursor;
        CellRow row;
        cells_read_row(&trial, delimiters[i], &row);
        if (test(layout, &row))
            return delimiters[i];
    }
    return 0;
}

// The header is the last line that names x and y before the numbers start, since a title may name them too.
static bool find_header(CsvLayout *layout, TextCursor *header, GError **error) {
    TextCursor cursor = *header;
    cursor.end = cursor.at + MIN(cursor.end - cursor.at, MAX_BYTES_ABOVE_HEADER);
    for (; cursor.at < cursor.end && cursor.line <= MAX_LINES_ABOVE_HEADER; cells_skip_line(&cursor)) {
        bool is_comment = cells_skip_comment_mark(&cursor);
        char delimiter = find_delimiter(layout, cursor, names_coordinates);
        if (delimiter) {
            layout->delimiter = delimiter;
            *header = (TextCursor){cursor.at, header->end, cursor.line};
        } else if (layout->delimiter && !is_comment && find_delimiter(layout, cursor, holds_coordinates)) {
            break;
        }
    }
    return layout->delimiter ||
           refuse(error, NBODY_ERROR_INPUT,
                  "%s has no header that names the columns x and y; add a line such as x,y,z, or map other names with "
                  "`columns: {NAME: x}`",
                  layout->file->path);
}

static bool read_header(CsvLayout *layout, const CellRow *row, GError **error) {
    if (row->filled > MAX_CELLS)
        return refuse_line(layout, row->line, error, "there are more than %d columns", MAX_CELLS);
    layout->width = row->filled;
    for (size_t i = 0; i < layout->width; i++) {
        g_autofree char *name = cell_copy(row->cells[i]);
        // pandas leaves its index, the first column, without a name.
        Column column = i == 0 && !*name ? COLUMN_IGNORED : particle_file_column(layout->file, name);
        if (column == COLUMN_UNKNOWN && *name) {
            g_autofree char *advice = particle_column_advice(name);
            return refuse_line(layout, row->line, error,
                               "unknown column '%s'; say what it holds with `columns: {\"%s\": MEANING}`, or give it "
                               "the meaning ignore (%s)",
                               name, name, advice);
        }
        if (column < COLUMN_IGNORED && layout->file->has[column])
            return refuse_line(layout, row->line, error, "two columns hold %s", particle_column_name(column));
        if (column < COLUMN_IGNORED)
            layout->file->has[column] = true;
        layout->columns[i] = column;
    }
    return true;
}

// A spreadsheet writes a failed formula with a leading #, which must not make its row a comment.
static bool starts_with_failed_cell(const TextCursor *cursor) {
    static const char *const marks[] = {"#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NUM!", "#NAME?", "#NULL!"};
    for (size_t i = 0; *cursor->at == '#' && i < G_N_ELEMENTS(marks); i++)
        if (cells_start_with(cursor, marks[i]))
            return true;
    return false;
}

bool csv_layout_read_line(const CsvLayout *layout, TextCursor *cursor, CellRow *row) {
    if (!starts_with_failed_cell(cursor) && cells_skip_comment_mark(cursor)) {
        cells_skip_line(cursor);
        return false;
    }
    cells_read_row(cursor, layout->delimiter, row);
    return row->filled > 0;
}

bool csv_layout_fits(const CsvLayout *layout, const CellRow *row) {
    return row->count >= layout->width && row->filled <= layout->width;
}

// numpy writes a header as it was typed, whatever separates the numbers below it.
static void match_delimiter_to_rows(CsvLayout *layout, TextCursor cursor) {
    CellRow row;
    for (TextCursor line = cursor; line.at < line.end; line = cursor) {
        if (!csv_layout_read_line(layout, &cursor, &row))
            continue;
        char delimiter = csv_layout_fits(layout, &row) ? 0 : find_delimiter(layout, line, csv_layout_fits);
        layout->delimiter = delimiter ? delimiter : layout->delimiter;
        return;
    }
}

bool csv_layout_read(CsvLayout *layout, TextCursor *cursor, GError **error) {
    if (!find_header(layout, cursor, error))
        return false;
    CellRow header;
    cells_read_row(cursor, layout->delimiter, &header);
    if (!read_header(layout, &header, error))
        return false;
    match_delimiter_to_rows(layout, *cursor);
    return true;
}
