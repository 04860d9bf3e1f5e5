#include "daemon/worker/checkpoint.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>
#define XXH_STATIC_LINKING_ONLY
#include <xxhash.h>

#define CHECKPOINT_MAGIC "nbodyd-c"
constexpr int CHECKPOINT_VERSION = 1;

typedef struct {
    [[gnu::nonstring]] char magic[8];
    uint64_t version;
    uint64_t id;
    uint64_t spool_length;
} Header;

// Where the bytes go: to memory if there is any, else to the file.
typedef struct {
    XXH3_state_t checksum;
    GByteArray *memory;
    Path path;
    uint64_t offset;
    int fd;
} Sink;

static bool sink_write(void *context, const void *bytes, size_t size, GError **error) {
    Sink *sink = context;
    XXH3_64bits_update(&sink->checksum, bytes, size);
    if (sink->memory)
        g_byte_array_append(sink->memory, bytes, size);
    else if (!file_write_at(sink->fd, sink->path.text, bytes, size, sink->offset, error))
        return false;
    sink->offset += size;
    return true;
}

static bool sink_fill(Sink *sink, uint64_t id, Engine *engine, uint64_t spool_length, GError **error) {
    Header header = {CHECKPOINT_MAGIC, CHECKPOINT_VERSION, id, spool_length};
    XXH3_64bits_reset(&sink->checksum);
    if (!sink_write(sink, &header, sizeof header, error) || !engine_save(engine, sink_write, sink, error))
        return false;
    uint64_t checksum = XXH3_64bits_digest(&sink->checksum);
    return sink_write(sink, &checksum, sizeof checksum, error);
}

static bool sink_open(Sink *sink, uint64_t id, GError **error) {
    *sink = (Sink){.path = path_of_job(id, FILE_PARTIAL)};
    unlink(sink->path.text);
    sink->fd = file_open_to_write(sink->path.text, error);
    return sink->fd >= 0;
}

// Makes a file that was `filled` the job's checkpoint, or deletes it.
static bool sink_close(Sink *sink, uint64_t id, bool filled, GError **error) {
    Path current = path_of_job(id, FILE_CHECKPOINT);
    Path previous = path_of_job(id, FILE_PREVIOUS);
    bool done = filled && file_sync(sink->fd, sink->path.text, error);
    close(sink->fd);
    if (done &&
        ((rename(current.text, previous.text) != 0 && errno != ENOENT) || rename(sink->path.text, current.text) != 0))
        done = file_fail(error, "replace", current.text);
    if (!done)
        unlink(sink->path.text);
    return done && folder_sync(FOLDER_JOBS, error);
}

bool checkpoint_write(uint64_t id, Engine *engine, uint64_t spool_length, GError **error) {
    Sink sink;
    return sink_open(&sink, id, error) &&
           sink_close(&sink, id, sink_fill(&sink, id, engine, spool_length, error), error);
}

GBytes *checkpoint_pack(uint64_t id, Engine *engine, uint64_t spool_length, GError **error) {
    Sink sink = {.memory = g_byte_array_new()};
    if (sink_fill(&sink, id, engine, spool_length, error))
        return g_byte_array_free_to_bytes(sink.memory);
    g_byte_array_unref(sink.memory);
    return nullptr;
}

bool checkpoint_write_packed(uint64_t id, ProtobufCBinaryData packed, GError **error) {
    Sink sink;
    return sink_open(&sink, id, error) &&
           sink_close(&sink, id, file_write_at(sink.fd, sink.path.text, packed.data, packed.len, 0, error), error);
}

// Every version of the format is to keep the magic, the version after it, and the checksum at the end.
static bool read_header(GBytes *file, Header *header) {
    size_t size;
    const uint8_t *bytes = g_bytes_get_data(file, &size);
    uint64_t checksum;
    if (size < sizeof *header + sizeof checksum)
        return false;
    size -= sizeof checksum;
    memcpy(header, bytes, sizeof *header);
    memcpy(&checksum, bytes + size, sizeof checksum);
    return memcmp(header->magic, CHECKPOINT_MAGIC, sizeof header->magic) == 0 && checksum == XXH3_64bits(bytes, size);
}

// Leaves checkpoint->bytes null if the file is not there or is damaged.
static bool open_file(Checkpoint *checkpoint, uint64_t id, const char *path, GError **error) {
    g_autoptr(GError) cause = nullptr;
    g_autoptr(GMappedFile) file = g_mapped_file_new(path, false, &cause);
    if (!file)
        return cause->code == G_FILE_ERROR_NOENT || refuse(error, NBODY_ERROR_FAILED, "%s", cause->message);
    g_autoptr(GBytes) bytes = g_mapped_file_get_bytes(file);
    Header header;
    if (!read_header(bytes, &header))
        return true;
    if (header.version != CHECKPOINT_VERSION)
        return refuse(error, NBODY_ERROR_FAILED, "its checkpoint was written by another version of nbodyd");
    Path spool = path_of_job(id, FILE_SPOOL);
    if (header.id == id && header.spool_length <= file_size(spool.text))
        *checkpoint = (Checkpoint){g_steal_pointer(&bytes), sizeof header, header.spool_length};
    return true;
}

bool checkpoint_open(Checkpoint *checkpoint, uint64_t id, bool *damaged, GError **error) {
    Path current = path_of_job(id, FILE_CHECKPOINT);
    Path previous = path_of_job(id, FILE_PREVIOUS);
    *checkpoint = (Checkpoint){};
    do {
        if (!open_file(checkpoint, id, current.text, error))
            return false;
        *damaged |= !checkpoint->bytes && unlink(current.text) == 0;
    } while (!checkpoint->bytes && rename(previous.text, current.text) == 0);
    return true;
}

void checkpoint_close(Checkpoint *checkpoint) {
    g_clear_pointer(&checkpoint->bytes, g_bytes_unref);
    *checkpoint = (Checkpoint){};
}

bool checkpoint_read(void *context, void *bytes, size_t size, GError **error) {
    Checkpoint *checkpoint = context;
    if (size == 0)
        return true;
    const void *region = g_bytes_get_region(checkpoint->bytes, 1, checkpoint->offset, size);
    if (!region)
        return refuse(error, NBODY_ERROR_INPUT, "the checkpoint ends too soon");
    memcpy(bytes, region, size);
    checkpoint->offset += size;
    return true;
}
