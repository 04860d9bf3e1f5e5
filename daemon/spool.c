#include "daemon/spool.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>
#include <xxhash.h>

constexpr int SPOOL_VERSION = 1;
constexpr int READ_BYTES = 256 << 10;
constexpr int READ_RECORDS = 4096;

typedef struct {
    uint16_t version;
    uint16_t kind;
    uint32_t frame_bytes;
    uint64_t first_row;
    uint64_t step;
    uint64_t frame_checksum;
    uint32_t rows;
    uint32_t header_checksum; // of all that comes before it, so that a reader can skip the frame
} Header;

static uint32_t header_checksum(const Header *header) {
    return (uint32_t)XXH3_64bits(header, offsetof(Header, header_checksum));
}

bool spool_writer_open(SpoolWriter *writer, uint64_t id, uint64_t length, GError **error) {
    *writer =
        (SpoolWriter){path_of_job(id, FILE_SPOOL), -1, length, g_byte_array_new(), .outgoing = g_byte_array_new()};
    if (length == 0) {
        unlink(writer->path.text);
        return true;
    }
    writer->fd = file_open_to_write(writer->path.text, error);
    return writer->fd >= 0 && spool_cut(writer, length, error);
}

// After a failure the file has a hole, so every later call fails too.
static bool await_flush(SpoolWriter *writer, GError **error) {
    if (writer->thread)
        g_thread_pool_free(g_steal_pointer(&writer->thread), false, true);
    if (writer->failure)
        g_propagate_error(error, g_error_copy(writer->failure));
    return !writer->failure;
}

void spool_writer_close(SpoolWriter *writer) {
    await_flush(writer, nullptr);
    if (writer->buffer && writer->fd >= 0)
        close(writer->fd);
    g_clear_pointer(&writer->buffer, g_byte_array_unref);
    g_clear_pointer(&writer->outgoing, g_byte_array_unref);
    g_clear_error(&writer->failure);
}

uint64_t spool_length(const SpoolWriter *writer) {
    return writer->written + writer->buffer->len;
}

void spool_append(SpoolWriter *writer, const Nbody__Record *record) {
    Nbody__Reply reply = NBODY__REPLY__INIT;
    reply.body_case = NBODY__REPLY__BODY_RECORD;
    reply.record = (Nbody__Record *)record;
    GByteArray *buffer = writer->buffer;
    size_t frame = buffer->len + sizeof(Header);
    g_byte_array_set_size(buffer, frame);
    frame_append(buffer, &reply.base);
    Header header = {.version = SPOOL_VERSION,
                     .kind = record->kind,
                     .frame_bytes = buffer->len - frame,
                     .first_row = record->first_row,
                     .step = record->step,
                     .frame_checksum = XXH3_64bits(buffer->data + frame, buffer->len - frame),
                     .rows = record->rows};
    header.header_checksum = header_checksum(&header);
    memcpy(buffer->data + frame - sizeof header, &header, sizeof header);
}

bool spool_cut(SpoolWriter *writer, uint64_t length, GError **error) {
    if (!await_flush(writer, error))
        return false;
    writer->written = MIN(writer->written, length);
    g_byte_array_set_size(writer->buffer, length - writer->written);
    return writer->fd < 0 || ftruncate(writer->fd, writer->written) == 0 ||
           file_fail(error, "truncate", writer->path.text);
}

static void write_outgoing(void *context, void *) {
    SpoolWriter *writer = context;
    const GByteArray *bytes = writer->outgoing;
    file_write_at(writer->fd, writer->path.text, bytes->data, bytes->len, writer->written - bytes->len,
                  &writer->failure);
}

static bool swap_buffers(SpoolWriter *writer, GError **error) {
    if (!await_flush(writer, error) ||
        (writer->fd < 0 && (writer->fd = file_open_to_write(writer->path.text, error)) < 0))
        return false;
    GByteArray *full = writer->buffer;
    writer->buffer = g_byte_array_set_size(writer->outgoing, 0);
    writer->outgoing = full;
    writer->written += full->len;
    return true;
}

bool spool_start_flush(SpoolWriter *writer, GError **error) {
    if (!swap_buffers(writer, error))
        return false;
    writer->thread = g_thread_pool_new(write_outgoing, nullptr, 1, false, nullptr);
    g_thread_pool_push(writer->thread, writer, nullptr);
    return true;
}

bool spool_flush(SpoolWriter *writer, GError **error) {
    if (!swap_buffers(writer, error))
        return false;
    write_outgoing(writer, nullptr);
    return await_flush(writer, error);
}

bool spool_sync(SpoolWriter *writer, GError **error) {
    return spool_flush(writer, error) && file_sync(writer->fd, writer->path.text, error);
}

typedef struct {
    int fd;
    GBytes *inlined;
} Source;

static bool source_read(Source source, void *bytes, size_t size, uint64_t offset) {
    if (!source.inlined)
        return file_read_at(source.fd, bytes, size, offset);
    const void *region = g_bytes_get_region(source.inlined, 1, offset, size);
    if (region)
        memcpy(bytes, region, size);
    return region != nullptr;
}

static bool is_news(const SpoolCursor *cursor, const Header *header) {
    return !cursor->any || header->first_row + header->rows > cursor->rows ||
           (header->rows == 0 && header->step > cursor->step);
}

static SpoolStatus read_record(SpoolReader *reader, Source source, uint64_t limit, GByteArray *frames) {
    Header header;
    uint64_t frame = reader->offset + sizeof header;
    if (frame > limit)
        return SPOOL_END;
    if (!source_read(source, &header, sizeof header, reader->offset))
        return SPOOL_SHORT;
    if (header.version != SPOOL_VERSION || header.header_checksum != header_checksum(&header) ||
        header.kind >= SPOOL_MAX_KINDS || header.frame_bytes > FRAME_MAX_BYTES)
        return SPOOL_DAMAGED;
    if (frame + header.frame_bytes > limit)
        return SPOOL_END;

    SpoolCursor *cursor = &reader->cursors[header.kind];
    if (is_news(cursor, &header)) {
        size_t start = frames->len;
        g_byte_array_set_size(frames, start + header.frame_bytes);
        bool whole = source_read(source, frames->data + start, header.frame_bytes, frame);
        if (!whole || XXH3_64bits(frames->data + start, header.frame_bytes) != header.frame_checksum) {
            g_byte_array_set_size(frames, start);
            return whole ? SPOOL_DAMAGED : SPOOL_SHORT;
        }
        *cursor = (SpoolCursor){true, header.first_row + header.rows, header.step};
    }
    reader->offset = frame + header.frame_bytes;
    reader->last_step = MAX(reader->last_step, header.step);
    return SPOOL_MORE;
}

SpoolStatus spool_read(SpoolReader *reader, uint64_t id, GBytes *inlined, uint64_t limit, GByteArray *frames) {
    Path path = path_of_job(id, FILE_SPOOL);
    Source source = {inlined ? -1 : open(path.text, O_RDONLY | O_CLOEXEC), inlined};
    SpoolStatus status = SPOOL_MORE;
    for (int count = 0; status == SPOOL_MORE && count < READ_RECORDS && frames->len < READ_BYTES; count++)
        status = read_record(reader, source, limit, frames);
    if (source.fd >= 0)
        close(source.fd);
    return status;
}
