// A job's results: an append-only run of records, each a checksummed header and then the very frame that carries the
// record to a client. The header says which rows it holds, so the daemon never unpacks one.
#pragma once

#include "daemon/files.h"

constexpr int SPOOL_MAX_KINDS = 32;

// Appends to a buffer, and creates the file only when that is flushed.
typedef struct {
    Path path;
    int fd;           // -1 until there is a file
    uint64_t written; // bytes in the file, or on their way there
    GByteArray *buffer;

    // What is on its way.
    GThreadPool *thread;
    GByteArray *outgoing;
    GError *failure;
} SpoolWriter;

// Keeps the first `length` bytes of the job's spool, and appends after them. Close it even if this fails.
bool spool_writer_open(SpoolWriter *writer, uint64_t id, uint64_t length, GError **error);
void spool_writer_close(SpoolWriter *writer);
uint64_t spool_length(const SpoolWriter *writer);
void spool_append(SpoolWriter *writer, const Nbody__Record *record);
bool spool_cut(SpoolWriter *writer, uint64_t length, GError **error);
// Has a second thread write the buffer while the next is filled. A later call waits for it, and reports its failure.
bool spool_start_flush(SpoolWriter *writer, GError **error);
bool spool_flush(SpoolWriter *writer, GError **error);
bool spool_sync(SpoolWriter *writer, GError **error);

// What a client holds of one kind of record.
typedef struct {
    bool any;
    uint64_t rows;
    uint64_t step;
} SpoolCursor;

typedef struct {
    uint64_t offset;    // of the next record
    uint64_t last_step; // the highest of the records before it
    SpoolCursor cursors[SPOOL_MAX_KINDS];
} SpoolReader;

typedef enum {
    SPOOL_MORE,    // call again
    SPOOL_END,     // no whole record is left before the limit
    SPOOL_SHORT,   // the file ends before the limit
    SPOOL_DAMAGED, // at reader->offset
} SpoolStatus;

// Adds the frames of the next few records that the cursors do not cover to `frames`, from the job's file or, if it is
// not null, from `inlined`. It blocks.
SpoolStatus spool_read(SpoolReader *reader, uint64_t id, GBytes *inlined, uint64_t limit, GByteArray *frames);
