// Results as CSV. Each number is the shortest text that reads back as the same double.
#pragma once

#include "client/output/folder.h"
#include "proto/results.pb-c.h"

typedef struct CsvFile CsvFile;

CsvFile *csv_create(Folder *folder, const char *name, GError **error);

// Takes null too. Frees the file even if it fails.
bool csv_close(CsvFile *file, GError **error);

// The first call on a file writes the header as well. The rows are in the file when they return.
bool csv_write_table(CsvFile *file, const Nbody__Record *record, GError **error);
bool csv_write_particles(CsvFile *file, const Nbody__Job *job, const Nbody__Record *record, GError **error);

// Rows of a particle file, with the columns that an input has.
bool csv_write_inputs(CsvFile *file, const Nbody__Job *job, const Nbody__Record *record, GError **error);

// Each adds a cell and a comma. Text that a spreadsheet would take for a formula gets a ' in front.
void csv_append_number(GString *text, double value);
void csv_append_text(GString *text, const char *value);
