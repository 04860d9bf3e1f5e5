#include "client/input/cells.h"

#include "client/input/number.h"

#include <glib.h>
#include <math.h>
#include <stdint.h>
#include <string.h>

constexpr int MAX_COPY_BYTES = 100;

static bool is_line_end(char c) {
    return c == '\n' || c == '\r';
}

static bool is_blank(char c, char delimiter) {
    return c == ' ' || (c == '\t' && delimiter != '\t');
}

static const char *skip_blanks(const char *at, const char *end, char delimiter) {
    while (at < end && is_blank(*at, delimiter))
        at++;
    return at;
}

void cells_skip_line(TextCursor *cursor) {
    const char *at = cursor->at;
    while (at < cursor->end && !is_line_end(*at))
        at++;
    at += at < cursor->end && *at == '\r';
    at += at < cursor->end && *at == '\n';
    cursor->at = at;
    cursor->line++;
}

bool cells_skip_comment_mark(TextCursor *cursor) {
    const char *at = skip_blanks(cursor->at, cursor->end, ' ');
    if (at == cursor->end || *at != '#')
        return false;
    while (at < cursor->end && *at == '#')
        at++;
    cursor->at = at;
    return true;
}

// `at` is past the opening quote. Gives the closing one, or null.
static const char *find_closing_quote(const char *at, const char *end, size_t *line) {
    for (; at < end; at++) {
        *line += *at == '\n';
        if (*at == '"' && (at + 1 == end || at[1] != '"'))
            return at;
        at += *at == '"';
    }
    return nullptr;
}

// Skips, eight bytes at a time, to the first that is the delimiter or is below '-', as blanks and line ends are.
static const char *skip_ordinary(const char *at, const char *end, char delimiter) {
    const uint64_t ones = 0x0101010101010101;
    for (uint64_t word; end - at >= (ptrdiff_t)sizeof word; at += sizeof word) {
        memcpy(&word, at, sizeof word);
        uint64_t marks = ((word - ones * '-') | ((word ^ ones * delimiter) - ones)) & ~word & ones << 7;
        if (marks)
            return at + __builtin_ctzll(marks) / 8;
    }
    return at;
}

static const char *find_plain_end(const char *at, const char *end, char delimiter) {
    char other = delimiter == ' ' ? '\t' : delimiter;
    while ((at = skip_ordinary(at, end, delimiter)) < end && *at != delimiter && *at != other && !is_line_end(*at))
        at++;
    return at;
}

void cells_read_row(TextCursor *cursor, char delimiter, CellRow *row) {
    row->count = row->filled = 0;
    row->line = cursor->line;
    row->is_broken = false;
    const char *at = cursor->at, *end = cursor->end;
    for (bool more = true; more;) {
        at = skip_blanks(at, end, delimiter);
        size_t line = cursor->line;
        bool is_quoted = at < end && *at == '"';
        const char *closing = is_quoted ? find_closing_quote(at + 1, end, &line) : nullptr;
        const char *start = closing ? skip_blanks(at + 1, closing, ' ') : at;
        at = find_plain_end(closing ? closing + 1 : at, end, delimiter);
        const char *stop = closing ? closing : at;
        row->is_broken |= is_quoted && (!closing || skip_blanks(closing + 1, at, ' ') != at);
        cursor->line = closing ? line : cursor->line;
        while (stop > start && is_blank(stop[-1], ' '))
            stop--;
        if (row->count < MAX_CELLS)
            row->cells[row->count] = (Cell){start, (size_t)(stop - start)};
        row->count++;
        row->filled = stop > start ? row->count : row->filled;
        more = at < end && !is_line_end(*at);
        at += more;
    }
    cursor->at = at;
    cells_skip_line(cursor);
}

char *cell_copy(Cell cell) {
    GString *text = g_string_new_len(cell.text, (gssize)MIN(cell.length, MAX_COPY_BYTES));
    g_string_replace(text, "\"\"", "\"", 0);
    return g_string_free(text, false);
}

bool cells_start_with(const TextCursor *cursor, const char *mark) {
    return (size_t)(cursor->end - cursor->at) >= strlen(mark) && memcmp(cursor->at, mark, strlen(mark)) == 0;
}

bool cell_number(Cell cell, double *value) {
    const char *end = cell.text + cell.length;
    return cell.length && number_parse(cell.text, end, value) == end && isfinite(*value);
}

bool cell_unusual_number(Cell cell, double *value) {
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
    return cell_number((Cell){plain, length}, value);
}
