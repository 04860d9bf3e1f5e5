#include "client/plot/table.h"

#include "client/input/number.h"

#include <math.h>
#include <string.h>

ResultTable *result_table_open(const char *folder, const char *name) {
    g_autofree char *path = g_build_filename(folder, name, nullptr);
    g_autoptr(GMappedFile) mapped = g_mapped_file_new(path, false, nullptr);
    const char *text = mapped ? g_mapped_file_get_contents(mapped) : nullptr;
    const char *last = text ? memrchr(text, '\n', g_mapped_file_get_length(mapped)) : nullptr;
    if (!last)
        return nullptr;
    ResultTable *table = g_new(ResultTable, 1);
    table->mapped = g_steal_pointer(&mapped);
    table->cursor = (TextCursor){text, last + 1, 1};
    table->names = g_ptr_array_new_with_free_func(g_free);
    cells_read_row(&table->cursor, ',', &table->row);
    for (size_t i = 0; i < MIN(table->row.count, MAX_CELLS); i++)
        g_ptr_array_add(table->names, cell_copy(table->row.cells[i]));
    return table;
}

void result_table_close(ResultTable *table) {
    g_mapped_file_unref(table->mapped);
    g_ptr_array_unref(table->names);
    g_free(table);
}

int result_table_column(const ResultTable *table, const char *name) {
    guint index;
    return g_ptr_array_find_with_equal_func(table->names, name, g_str_equal, &index) ? (int)index : -1;
}

bool result_table_next(ResultTable *table) {
    if (table->cursor.at == table->cursor.end)
        return false;
    cells_read_row(&table->cursor, ',', &table->row);
    return true;
}

void result_table_skip(ResultTable *table, size_t rows) {
    for (TextCursor *cursor = &table->cursor; rows > 0 && cursor->at < cursor->end; rows--)
        cursor->at = (const char *)rawmemchr(cursor->at, '\n') + 1;
}

double result_table_number(const ResultTable *table, int column) {
    if (column < 0 || (size_t)column >= table->row.count)
        return NAN;
    Cell cell = table->row.cells[column];
    double value = NAN;
    number_parse(cell.text, cell.text + cell.length, &value);
    return isfinite(value) ? value : NAN;
}
