// A file to which states are added, and which holds whole ones wherever the program stops. A failure leaves its cause
// in errno, or 0.
#pragma once

#include "client/openpmd/handle.h"

typedef struct {
    Handle state; // the one that is being written, or 0

    Handle file;
    char *draft;
    Handle shown, spare; // groups that list the states; the first is /data
    Handle last;         // the state that the spare list lacks, or 0
    uint64_t last_step;
} StateFile;

// The file must be closed even if this fails.
bool state_file_create(StateFile *file, const char *draft, const Nbody__Job *job);
// Starts `state`, which readers do not see until it is added.
bool state_file_begin(StateFile *file);
// With its first state, the file moves from the draft to `path`.
bool state_file_add(StateFile *file, uint64_t step, const char *path);
// Drops a state that was not added. Nothing more is written if `has_failed`.
bool state_file_close(StateFile *file, bool has_failed);
