#include "client/output/terminal.h"

#include <string.h>

constexpr int MAX_NOTE_BYTES = 2000;

char *terminal_safe(const char *text) {
    GString *safe = g_string_new(nullptr);
    while (*text) {
        gunichar c = g_utf8_get_char_validated(text, -1);
        bool is_valid = g_unichar_validate(c);
        const char *next = is_valid ? g_utf8_next_char(text) : text + 1;
        if (is_valid && g_unichar_isprint(c))
            g_string_append_len(safe, text, next - text);
        else if (is_valid && c >= 0x80)
            g_string_append_printf(safe, "\\u%04x", c);
        else
            g_string_append_printf(safe, "\\x%02x", (unsigned char)*text);
        text = next;
    }
    return g_string_free(safe, false);
}

void terminal_note(const char *format, ...) {
    char note[MAX_NOTE_BYTES];
    va_list arguments;
    va_start(arguments, format);
    g_vsnprintf(note, sizeof note, format, arguments);
    va_end(arguments);
    g_autofree char *safe = terminal_safe(note);
    fprintf(stderr, "nbody: %s\n", safe);
}

char *terminal_duration(double seconds) {
    if (seconds < 1)
        return g_strdup_printf("%.0f ms", seconds * 1e3);
    if (seconds < 60)
        return g_strdup_printf("%.1f s", seconds);
    long whole = (long)MIN(seconds, 1e15);
    if (seconds < 3600)
        return g_strdup_printf("%ld min %02ld s", whole / 60, whole % 60);
    if (seconds < 86400)
        return g_strdup_printf("%ld h %02ld min", whole / 3600, whole / 60 % 60);
    return g_strdup_printf("%ld d %02ld h", whole / 86400, whole / 3600 % 24);
}

char *terminal_size(uint64_t bytes) {
    g_autofree char *size = g_format_size(bytes);
    return g_utf8_normalize(size, -1, G_NORMALIZE_NFKC); // which makes its no-break space a plain one
}

struct Table {
    char **headings;
    GPtrArray *cells; // row by row, from the headings on
};

Table *table_create(const char *headings) {
    Table *table = g_new(Table, 1);
    *table = (Table){g_strsplit(headings, "\t", -1), g_ptr_array_new_with_free_func(g_free)};
    for (char **heading = table->headings; *heading; heading++)
        table_add(table, "%s", *heading + (**heading == '>'));
    return table;
}

void table_add(Table *table, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_ptr_array_add(table->cells, terminal_safe(text));
}

void table_print(Table *table) {
    guint columns = MAX(g_strv_length(table->headings), 1);
    g_autofree long *widths = g_new0(long, columns);
    for (guint i = 0; i < table->cells->len; i++)
        widths[i % columns] = MAX(widths[i % columns], g_utf8_strlen(table->cells->pdata[i], -1));
    g_autoptr(GString) line = g_string_new(nullptr);
    for (guint i = 0; i < table->cells->len; i++) {
        const char *cell = table->cells->pdata[i];
        guint column = i % columns;
        int padding = (int)(widths[column] - g_utf8_strlen(cell, -1));
        int left = *table->headings[column] == '>' ? padding : 0;
        g_string_append_printf(line, "%*s%s%*s", left, "", cell, padding - left + 2, "");
        if (column == columns - 1) {
            if (*g_strchomp(line->str))
                puts(line->str);
            g_string_truncate(line, 0);
        }
    }
    g_strfreev(table->headings);
    g_ptr_array_unref(table->cells);
    g_free(table);
}
