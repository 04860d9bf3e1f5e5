// Particles as delimited text, as people and their tools save it. What could be read in two ways is refused.
#include "client/input/cells.h"
#include "client/input/number.h"
#include "client/input/particle_file.h"

#include <math.h>
#include <string.h>

enum { MAX_LINES_ABOVE_HEADER = 1000, MAX_BYTES_ABOVE_HEADER = 1 << 20 };
static const char delimiters[] = {',', '\t', ';', '|', ' '};

typedef struct {
    ParticleFile *file;
    TextCursor cursor;
    char delimiter;
    size_t width;              // cells in the header, up to its last name
    Column columns[MAX_CELLS]; // COLUMN_UNKNOWN under an empty name, where cells must be empty too
    CellRow row;
    // The first line with a decimal point, with a comma in a number, and with a comma that cannot group thousands.
    size_t point_line, comma_line, decimal_comma_line;
} Reader;

#define refuse_line(reader, line, error, format, ...)                                                                  \
    refuse(error, NBODY_ERROR_INPUT, "%s:%zu: " format, (reader)->file->path, (size_t)(line), ##__VA_ARGS__)

static bool starts_with(const char *text, size_t size, const char *mark) {
    return size >= strlen(mark) && memcmp(text, mark, strlen(mark)) == 0;
}

static bool parse_whole(const char *text, size_t length, double *value) {
    return length && number_parse(text, text + length, value) == text + length && isfinite(*value);
}

static bool could_group_thousands(Cell cell) {
    size_t start = *cell.text == '-' || *cell.text == '+';
    const char *comma = memchr(cell.text, ',', cell.length);
    size_t before = (size_t)(comma - cell.text) - start;
    return before >= 1 && before <= 3 && cell.text[start] != '0' && cell.text + cell.length - comma == 4 &&
           g_ascii_isdigit(comma[1]) && g_ascii_isdigit(comma[2]) && g_ascii_isdigit(comma[3]);
}

// A decimal comma, a Fortran exponent or a typeset minus.
static bool parse_unusual(Cell cell, double *value) {
    static const char minus[] = "−";
    char plain[2 * NUMBER_MAX_TEXT];
    size_t length = 0;
    for (size_t i = 0; i < cell.length; i++) {
        char c = cell.text[i];
        if (cell.length - i >= strlen(minus) && memcmp(cell.text + i, minus, strlen(minus)) == 0) {
            c = '-';
            i += strlen(minus) - 1;
        }
        if (length == sizeof plain)
            return false;
        plain[length++] = (char)(c == ',' ? '.' : g_ascii_tolower(c) == 'd' ? 'e' : c);
    }
    return parse_whole(plain, length, value);
}

static bool read_number(Reader *reader, Cell cell, Column column, double *value, GError **error) {
    size_t line = reader->row.line;
    if (!reader->point_line && memchr(cell.text, '.', cell.length))
        reader->point_line = line;
    if (parse_whole(cell.text, cell.length, value))
        return true;
    if (cell.length == 0)
        return refuse_line(reader, line, error, "column %s is empty", particle_column_name(column));
    if (!parse_unusual(cell, value)) {
        g_autofree char *text = cell_copy(cell);
        return refuse_line(reader, line, error, "column %s: '%s' is not a finite number, written like -1234.5 or 1.2e3",
                           particle_column_name(column), text);
    }
    if (!reader->decimal_comma_line && memchr(cell.text, ',', cell.length)) {
        reader->comma_line = reader->comma_line ? reader->comma_line : line;
        reader->decimal_comma_line = could_group_thousands(cell) ? 0 : line;
    }
    return true;
}

static bool check_decimal_marks(const Reader *reader, GError **error) {
    if (reader->comma_line && reader->point_line)
        return refuse_line(reader, reader->comma_line, error,
                           "a number has a comma, and one on line %zu has a point; save the file with one decimal mark "
                           "and no thousands separators",
                           reader->point_line);
    if (reader->comma_line && !reader->decimal_comma_line)
        return refuse_line(reader, reader->comma_line, error,
                           "the comma in a number could mark decimals or thousands; save the file with decimal points "
                           "and no thousands separators");
    return true;
}

static bool names_coordinates(const Reader *reader) {
    bool found[COLUMN_UNKNOWN + 1] = {false};
    for (size_t i = 0; i < MIN(reader->row.filled, MAX_CELLS); i++) {
        g_autofree char *name = cell_copy(reader->row.cells[i]);
        found[particle_file_column(reader->file, name)] = true;
    }
    return found[COLUMN_X] && found[COLUMN_Y];
}

static bool holds_coordinates(const Reader *reader) {
    size_t numbers = 0;
    double value;
    for (size_t i = 0; i < MIN(reader->row.filled, MAX_CELLS); i++)
        numbers += parse_unusual(reader->row.cells[i], &value);
    return numbers >= 2;
}

// The delimiter with which the line at `cursor` passes the test, or 0. That reading is left in reader->row.
static char find_delimiter(Reader *reader, TextCursor cursor, bool (*test)(const Reader *)) {
    for (size_t i = 0; i < sizeof delimiters; i++) {
        TextCursor trial = cursor;
        cells_read_row(&trial, delimiters[i], &reader->row);
        if (test(reader))
            return delimiters[i];
    }
    return 0;
}

// The header is the last line that names x and y before the numbers start, since a title may name them too.
static bool find_header(Reader *reader, GError **error) {
    TextCursor cursor = reader->cursor;
    const char *end = cursor.end;
    cursor.end = cursor.at + MIN(end - cursor.at, MAX_BYTES_ABOVE_HEADER);
    for (; cursor.at < cursor.end && cursor.line <= MAX_LINES_ABOVE_HEADER; cells_skip_line(&cursor)) {
        bool is_comment = cells_skip_comment_mark(&cursor);
        char delimiter = find_delimiter(reader, cursor, names_coordinates);
        if (delimiter) {
            reader->delimiter = delimiter;
            reader->cursor = (TextCursor){cursor.at, end, cursor.line};
        } else if (reader->delimiter && !is_comment && find_delimiter(reader, cursor, holds_coordinates)) {
            break;
        }
    }
    return reader->delimiter ||
           refuse(error, NBODY_ERROR_INPUT,
                  "%s has no header that names the columns x and y; add a line such as x,y,z, or map other names with "
                  "`columns: {NAME: x}`",
                  reader->file->path);
}

static bool read_header(Reader *reader, GError **error) {
    const CellRow *row = &reader->row;
    cells_read_row(&reader->cursor, reader->delimiter, &reader->row);
    if (row->filled > MAX_CELLS)
        return refuse_line(reader, row->line, error, "there are more than %d columns", MAX_CELLS);
    reader->width = row->filled;
    for (size_t i = 0; i < reader->width; i++) {
        g_autofree char *name = cell_copy(row->cells[i]);
        // pandas leaves its index, the first column, without a name.
        Column column = i == 0 && !*name ? COLUMN_IGNORED : particle_file_column(reader->file, name);
        if (column == COLUMN_UNKNOWN && *name) {
            g_autofree char *advice = particle_column_advice(name);
            return refuse_line(reader, row->line, error,
                               "unknown column '%s'; say what it holds with `columns: {\"%s\": MEANING}`, or give it "
                               "the meaning ignore (%s)",
                               name, name, advice);
        }
        if (column < COLUMN_IGNORED && reader->file->has[column])
            return refuse_line(reader, row->line, error, "two columns hold %s", particle_column_name(column));
        if (column < COLUMN_IGNORED)
            reader->file->has[column] = true;
        reader->columns[i] = column;
    }
    return true;
}

// A spreadsheet writes a failed formula with a leading #, which must not make its row a comment.
static bool starts_with_failed_cell(const TextCursor *cursor) {
    static const char *const marks[] = {"#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NUM!", "#NAME?", "#NULL!"};
    for (size_t i = 0; *cursor->at == '#' && i < G_N_ELEMENTS(marks); i++)
        if (starts_with(cursor->at, (size_t)(cursor->end - cursor->at), marks[i]))
            return true;
    return false;
}

static bool read_next_row(Reader *reader, TextCursor *cursor) {
    while (cursor->at < cursor->end) {
        if (!starts_with_failed_cell(cursor) && cells_skip_comment_mark(cursor)) {
            cells_skip_line(cursor);
            continue;
        }
        cells_read_row(cursor, reader->delimiter, &reader->row);
        if (reader->row.filled)
            return true;
    }
    return false;
}

static bool fits_header(const Reader *reader) {
    return reader->row.count >= reader->width && reader->row.filled <= reader->width;
}

// numpy writes a header as it was typed, whatever separates the numbers below it.
static void match_delimiter_to_rows(Reader *reader) {
    TextCursor cursor = reader->cursor;
    if (!read_next_row(reader, &cursor) || fits_header(reader))
        return;
    for (cursor = reader->cursor; cursor.line < reader->row.line;)
        cells_skip_line(&cursor);
    char delimiter = find_delimiter(reader, cursor, fits_header);
    reader->delimiter = delimiter ? delimiter : reader->delimiter;
}

static bool add_row(Reader *reader, GError **error) {
    const CellRow *row = &reader->row;
    if (row->is_broken)
        return refuse_line(reader, row->line, error, "a quote is not closed at the end of its cell");
    if (!fits_header(reader))
        return refuse_line(reader, row->line, error, "the row has %zu cells, and the header has %zu", row->filled,
                           reader->width);
    double values[COLUMN_SPECIES];
    Cell species = {0};
    for (size_t i = 0; i < reader->width; i++) {
        Column column = reader->columns[i];
        if (column < COLUMN_SPECIES && !read_number(reader, row->cells[i], column, &values[column], error))
            return false;
        if (column == COLUMN_SPECIES)
            species = row->cells[i];
        if (column == COLUMN_UNKNOWN && row->cells[i].length)
            return refuse_line(reader, row->line, error, "column %zu has a value but no name in the header", i + 1);
    }
    g_autofree char *unquoted = species.length && memchr(species.text, '"', species.length) ? cell_copy(species) : NULL;
    return particle_file_add(reader->file, values, unquoted ? unquoted : species.text,
                             unquoted ? strlen(unquoted) : species.length, row->line, error);
}

bool particles_csv_read(ParticleFile *file, GError **error) {
    g_autoptr(GError) cause = NULL;
    g_autoptr(GMappedFile) mapped = g_mapped_file_new(file->path, false, &cause);
    if (!mapped)
        return refuse(error, NBODY_ERROR_INPUT, "%s", cause->message);
    const char *text = g_mapped_file_get_contents(mapped);
    size_t size = g_mapped_file_get_length(mapped);
    if (size == 0)
        return refuse(error, NBODY_ERROR_INPUT, "%s is empty", file->path);
    g_autofree char *decoded = NULL;
    if (starts_with(text, size, "\xff\xfe") || starts_with(text, size, "\xfe\xff")) {
        text = decoded = g_convert(text, (gssize)size, "UTF-8", "UTF-16", NULL, &size, NULL);
        if (!decoded)
            return refuse(error, NBODY_ERROR_INPUT, "%s is not valid UTF-16; save it as UTF-8", file->path);
    }
    if (memchr(text, 0, MIN(size, 4096)))
        return refuse(error, NBODY_ERROR_INPUT, "%s is not text; save it as CSV in UTF-8", file->path);
    static const char byte_order_mark[] = "\xef\xbb\xbf";
    size_t skipped = starts_with(text, size, byte_order_mark) ? strlen(byte_order_mark) : 0;

    g_autofree Reader *reader = g_new0(Reader, 1);
    reader->file = file;
    reader->cursor = (TextCursor){text + skipped, text + size, 1};
    if (!find_header(reader, error) || !read_header(reader, error) || !particle_file_begin(file, error))
        return false;
    match_delimiter_to_rows(reader);
    while (read_next_row(reader, &reader->cursor))
        if (!add_row(reader, error))
            return false;
    return check_decimal_marks(reader, error);
}
