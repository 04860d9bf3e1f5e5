// Writes the rows of a job's particle files to the files that job_adopt_inputs has named. Each is written under a
// hidden name until it is whole, since part of one would be a valid input too.
#pragma once

#include "client/openpmd/openpmd.h"
#include "client/output/csv.h"

#define INPUT_DRAFT_NAME ".nbody-input"

// Starts zeroed.
typedef struct {
    uint64_t written; // rows, over all the job's files
    CsvFile *csv;     // or the next: the file that is partly written
    OpenPmdWriter *openpmd;
} InputWriter;

// Takes `count` Particles from row `first` on, which is at most writer->written. Those written before are passed over.
bool inputs_write(InputWriter *writer, Folder *folder, const Nbody__Job *job, uint64_t first, const uint8_t *rows,
                  size_t count, GError **error);

// Drops a file that is not whole.
void inputs_close(InputWriter *writer, Folder *folder);
