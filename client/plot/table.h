// Reads back the CSV files of a result folder, which may still be growing.
#pragma once

#include "client/input/cells.h"
#include "proto/error.h"

typedef struct {
    GMappedFile *mapped;
    TextCursor cursor; // over the whole rows below the header
    GPtrArray *names;
    CellRow row;
} ResultTable;

// Gives null if the file is not there.
ResultTable *result_table_open(const char *folder, const char *name);
void result_table_close(ResultTable *table);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ResultTable, result_table_close)

// The index of a column, or -1.
int result_table_column(const ResultTable *table, const char *name);

bool result_table_next(ResultTable *table);
void result_table_skip(ResultTable *table, size_t rows);

// A cell of the row that was read last. NaN unless it holds a finite number.
double result_table_number(const ResultTable *table, int column);
