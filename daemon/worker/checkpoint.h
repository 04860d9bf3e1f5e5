// A checkpoint: a header, the engine's stream, and a checksum of both. The header holds the length that the spool had,
// so a checkpoint needs nothing from the database to carry its job on.
#pragma once

#include "daemon/files.h"
#include "kernels/engine.h"

// A checkpoint that has passed its checks.
typedef struct {
    GBytes *bytes;
    size_t offset; // of the next byte for the engine
    uint64_t spool_length;
} Checkpoint;

// Replaces the job's checkpoint atomically, and keeps the one before it. The spool must have been synced.
bool checkpoint_write(uint64_t id, Engine *engine, uint64_t spool_length, GError **error);

// The same bytes in memory, and their way into a file.
GBytes *checkpoint_pack(uint64_t id, Engine *engine, uint64_t spool_length, GError **error);
bool checkpoint_write_packed(uint64_t id, ProtobufCBinaryData packed, GError **error);

// Opens the newest checkpoint that is whole and that the spool bears out, or leaves `bytes` null. Those that are not
// are deleted, and set *damaged. One that cannot be read, or is of another version, is kept and is an error.
bool checkpoint_open(Checkpoint *checkpoint, uint64_t id, bool *damaged, GError **error);
void checkpoint_close(Checkpoint *checkpoint);

// An EngineRead.
bool checkpoint_read(void *checkpoint, void *bytes, size_t size, GError **error);
