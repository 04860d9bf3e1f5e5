// Text for people.
#pragma once

#include <glib.h>
#include <stdint.h>
#include <stdio.h>

// The text with whatever could steer a terminal, or is not UTF-8, written as escapes.
char *terminal_safe(const char *text);

// Prints "nbody: ..." on standard error, made safe.
void terminal_note(const char *format, ...) G_GNUC_PRINTF(1, 2);

// "850 ms", "12.3 s", "4 min 05 s", "2 h 10 min".
char *terminal_duration(double seconds);

// "2.1 MB".
char *terminal_size(uint64_t bytes);

// A table with aligned columns. The headings are separated by tabs; one that starts with > aligns to the right.
typedef struct Table Table;
Table *table_create(const char *headings);
void table_add(Table *table, const char *format, ...) G_GNUC_PRINTF(2, 3); // the next cell
void table_print(Table *table);                                            // and free it
