// Particles as delimited text, as people and their tools save it. What could be read in two ways is refused.
#include "client/input/csv_layout.h"
#include "client/input/parallel.h"

#include <string.h>
#include <unistd.h>

constexpr int BLOCK_BYTES = 512 << 10;

// The first line with a decimal point, with a comma in a number, and with a comma that cannot group thousands.
enum { POINT, COMMA, DECIMAL_COMMA, MARKS };

typedef struct {
    double values[COLUMN_SPECIES];
    Cell species;
    size_t line;
} Row;

// Lines that one thread reads.
typedef struct {
    const CsvLayout *layout;
    const char *start, *stop; // its rows start from the one up to the other; the last may reach further
    TextCursor cursor;
    GArray *rows;
    size_t mark_lines[MARKS];
    bool is_read;
} Block;

static bool could_group_thousands(Cell cell) {
    size_t start = *cell.text == '-' || *cell.text == '+';
    const char *comma = memchr(cell.text, ',', cell.length);
    size_t before = (size_t)(comma - cell.text) - start;
    return before >= 1 && before <= 3 && cell.text[start] != '0' && cell.text + cell.length - comma == 4 &&
           g_ascii_isdigit(comma[1]) && g_ascii_isdigit(comma[2]) && g_ascii_isdigit(comma[3]);
}

static void note_mark(size_t *lines, int mark, size_t line) {
    lines[mark] = lines[mark] ? lines[mark] : line;
}

static bool read_number(Block *block, Cell cell, Column column, Row *row, GError **error) {
    if (!block->mark_lines[POINT] && memchr(cell.text, '.', cell.length))
        block->mark_lines[POINT] = row->line;
    if (cell_number(cell, &row->values[column]))
        return true;
    if (cell.length == 0)
        return refuse_line(block->layout, row->line, error, "column %s is empty", particle_column_name(column));
    if (!cell_unusual_number(cell, &row->values[column])) {
        g_autofree char *text = cell_copy(cell);
        return refuse_line(block->layout, row->line, error,
                           "column %s: '%s' is not a finite number, written like -1234.5 or 1.2e3",
                           particle_column_name(column), text);
    }
    if (memchr(cell.text, ',', cell.length)) {
        note_mark(block->mark_lines, COMMA, row->line);
        note_mark(block->mark_lines, DECIMAL_COMMA, could_group_thousands(cell) ? 0 : row->line);
    }
    return true;
}

static bool read_row(Block *block, const CellRow *cells, GError **error) {
    const CsvLayout *layout = block->layout;
    if (cells->is_broken)
        return refuse_line(layout, cells->line, error, "a quote is not closed at the end of its cell");
    if (!csv_layout_fits(layout, cells))
        return refuse_line(layout, cells->line, error, "the row has %zu cells, and the header has %zu", cells->filled,
                           layout->width);
    Row row = {.line = cells->line};
    for (size_t i = 0; i < layout->width; i++) {
        Column column = layout->columns[i];
        if (column < COLUMN_SPECIES && !read_number(block, cells->cells[i], column, &row, error))
            return false;
        if (column == COLUMN_SPECIES)
            row.species = cells->cells[i];
        if (column == COLUMN_UNKNOWN && cells->cells[i].length)
            return refuse_line(layout, row.line, error, "column %zu has a value but no name in the header", i + 1);
    }
    g_array_append_val(block->rows, row);
    return true;
}

// It works on a copy, since its neighbours share its cache lines.
static bool read_block(Block *shared, GError **error) {
    Block block = *shared;
    g_array_set_size(block.rows, 0);
    memset(block.mark_lines, 0, sizeof block.mark_lines);
    CellRow cells;
    for (block.is_read = true; block.is_read && block.cursor.at < block.stop;)
        block.is_read = !csv_layout_read_line(block.layout, &block.cursor, &cells) || read_row(&block, &cells, error);
    *shared = block;
    return block.is_read;
}

static void try_block(void *block, void *) {
    read_block(block, nullptr);
}

// A block was read on the guess that a row starts where it does, with its lines counted from 1. If the guess was wrong,
// as inside a quoted cell, or there is a fault to report with its line, it is read again from the file's cursor.
static bool take_block(Block *block, TextCursor *cursor, size_t *mark_lines, GError **error) {
    size_t lines_before = cursor->line - 1;
    if (!block->is_read || block->start != cursor->at) {
        block->cursor = *cursor;
        lines_before = 0;
        if (!read_block(block, error))
            return false;
    }
    *cursor = block->cursor;
    cursor->line += lines_before;
    for (int mark = 0; mark < MARKS; mark++)
        note_mark(mark_lines, mark, block->mark_lines[mark] ? block->mark_lines[mark] + lines_before : 0);
    for (guint i = 0; i < block->rows->len; i++) {
        const Row *row = &g_array_index(block->rows, Row, i);
        Cell species = row->species;
        g_autofree char *unquoted =
            species.length && memchr(species.text, '"', species.length) ? cell_copy(species) : nullptr;
        species = unquoted ? (Cell){unquoted, strlen(unquoted)} : species;
        if (!particle_file_add(block->layout->file, row->values, species.text, species.length, row->line + lines_before,
                               error))
            return false;
    }
    return true;
}

// Gives how many blocks there is text for.
static size_t place_blocks(Block *blocks, size_t most, TextCursor cursor) {
    size_t count = 0;
    for (; count < most && cursor.at < cursor.end; count++) {
        blocks[count].start = cursor.at;
        blocks[count].cursor = (TextCursor){cursor.at, cursor.end, 1};
        cursor.at += MIN(cursor.end - cursor.at, BLOCK_BYTES);
        cells_skip_line(&cursor);
        blocks[count].stop = cursor.at;
    }
    return count;
}

static bool check_decimal_marks(const CsvLayout *layout, const size_t *lines, GError **error) {
    if (lines[COMMA] && lines[POINT])
        return refuse_line(layout, lines[COMMA], error,
                           "a number has a comma, and one on line %zu has a point; save the file with one decimal mark "
                           "and no thousands separators",
                           lines[POINT]);
    if (lines[COMMA] && !lines[DECIMAL_COMMA])
        return refuse_line(layout, lines[COMMA], error,
                           "the comma in a number could mark decimals or thousands; save the file with decimal points "
                           "and no thousands separators");
    return true;
}

static bool read_rows(const CsvLayout *layout, TextCursor cursor, GError **error) {
    Block blocks[PARALLEL_MAX_PIECES];
    size_t width = parallel_width(), mark_lines[MARKS] = {};
    for (size_t i = 0; i < width; i++)
        blocks[i] = (Block){layout, .rows = g_array_new(false, false, sizeof(Row))};
    bool read = true;
    for (size_t count; read && (count = place_blocks(blocks, width, cursor)) > 0;) {
        parallel_run(try_block, blocks, count, sizeof *blocks, nullptr);
        for (size_t i = 0; read && i < count; i++)
            read = take_block(&blocks[i], &cursor, mark_lines, error);
    }
    for (size_t i = 0; i < width; i++)
        g_array_unref(blocks[i].rows);
    return read && check_decimal_marks(layout, mark_lines, error);
}

// The text starts with a byte-order mark. Not with iconv, whose modules a static program cannot load.
static char *decode_utf16(const char *text, size_t *size) {
    g_autofree gunichar2 *units = g_memdup2(text, *size);
    if (units[0] != 0xfeff)
        swab(text, units, (ssize_t)*size);
    glong read = 0, written = 0;
    g_autofree char *decoded = g_utf16_to_utf8(units, (glong)(*size / 2), &read, &written, nullptr);
    bool is_whole = 2 * (size_t)read == *size;
    *size = (size_t)written;
    return is_whole ? g_steal_pointer(&decoded) : nullptr;
}

bool particles_csv_read(ParticleFile *file, GError **error) {
    g_autoptr(GError) cause = nullptr;
    g_autoptr(GMappedFile) mapped = g_mapped_file_new(file->path, false, &cause);
    if (!mapped)
        return refuse(error, NBODY_ERROR_INPUT, "%s", cause->message);
    const char *text = g_mapped_file_get_contents(mapped);
    size_t size = g_mapped_file_get_length(mapped);
    if (size == 0)
        return refuse(error, NBODY_ERROR_INPUT, "%s is empty", file->path);
    TextCursor cursor = {text, text + size, 1};
    g_autofree char *decoded = nullptr;
    if (cells_start_with(&cursor, "\xff\xfe") || cells_start_with(&cursor, "\xfe\xff")) {
        if (!(decoded = decode_utf16(text, &size)))
            return refuse(error, NBODY_ERROR_INPUT, "%s is not valid UTF-16; save it as UTF-8", file->path);
        cursor = (TextCursor){decoded, decoded + size, 1};
    }
    if (memchr(cursor.at, 0, MIN(size, 4096)))
        return refuse(error, NBODY_ERROR_INPUT, "%s is not text; save it as CSV in UTF-8", file->path);
    static const char byte_order_mark[] = "\xef\xbb\xbf";
    cursor.at += cells_start_with(&cursor, byte_order_mark) ? strlen(byte_order_mark) : 0;
    CsvLayout layout = {.file = file};
    return csv_layout_read(&layout, &cursor, error) && particle_file_begin(file, error) &&
           read_rows(&layout, cursor, error);
}
