#include "daemon/channel.h"

// Reading goes on this far past a message that the owner is not ready for, so that a hang-up is still noticed.
constexpr int READ_AHEAD_BYTES = 64 << 10;

typedef struct {
    uv_write_t request;
    GByteArray *frames;
    ChannelCallback on_sent;
    void *context;
} Write;

void channel_init(Channel *channel, uv_loop_t *loop, ChannelCallback on_change, ChannelCallback on_closed,
                  void *context) {
    *channel = (Channel){.on_change = on_change, .on_closed = on_closed, .context = context};
    uv_pipe_init(loop, &channel->pipe, false);
    channel->pipe.data = channel;
}

static void drop_input(Channel *channel) {
    g_clear_pointer(&channel->input, g_byte_array_unref);
    channel->consumed = 0;
}

static void on_pipe_closed(uv_handle_t *handle) {
    Channel *channel = handle->data;
    drop_input(channel);
    channel->on_closed(channel->context);
}

void channel_close(Channel *channel) {
    if (!channel->closing)
        uv_close((uv_handle_t *)&channel->pipe, on_pipe_closed);
    channel->closing = true;
}

size_t channel_buffered(const Channel *channel) {
    return channel->input ? channel->input->len - channel->consumed : 0;
}

// Whether all of the first frame has come.
static bool has_frame(const Channel *channel, size_t *size, GError **error) {
    size_t buffered = channel_buffered(channel);
    return buffered >= FRAME_HEADER_BYTES && frame_read_header(channel->input->data + channel->consumed, size, error) &&
           buffered >= FRAME_HEADER_BYTES + *size;
}

static void on_allocate(uv_handle_t *, [[maybe_unused]] size_t suggested, uv_buf_t *buffer) {
    static char shared[256 << 10]; // each read is copied out before the next
    *buffer = uv_buf_init(shared, sizeof shared);
}

static void on_read(uv_stream_t *stream, ssize_t count, const uv_buf_t *buffer) {
    Channel *channel = stream->data;
    if (count < 0)
        channel_close(channel);
    if (count <= 0 || channel->discarding)
        return;
    if (!channel->input)
        channel->input = g_byte_array_new();
    if (channel->consumed > 0)
        g_byte_array_remove_range(channel->input, 0, channel->consumed);
    channel->consumed = 0;
    g_byte_array_append(channel->input, (const uint8_t *)buffer->base, count);
    channel->read_at = seconds_monotonic();
    channel->on_change(channel->context);

    size_t size = 0;
    if (!channel->closing && channel_buffered(channel) > READ_AHEAD_BYTES &&
        (has_frame(channel, &size, nullptr) || size > FRAME_MAX_BYTES)) {
        uv_read_stop(stream);
        channel->reading = false;
    }
}

void channel_start(Channel *channel) {
    if (channel->reading || channel->closing)
        return;
    channel->reading = true;
    channel->read_at = seconds_monotonic();
    if (uv_read_start((uv_stream_t *)&channel->pipe, on_allocate, on_read) != 0)
        channel_close(channel);
}

void channel_discard_input(Channel *channel) {
    channel->discarding = true;
    drop_input(channel);
    channel_start(channel);
}

void *channel_next(Channel *channel, const ProtobufCMessageDescriptor *type, GError **error) {
    size_t size;
    if (!has_frame(channel, &size, error)) {
        channel_start(channel);
        return nullptr;
    }
    const uint8_t *bytes = channel->input->data + channel->consumed + FRAME_HEADER_BYTES;
    void *message = frame_unpack_counted(type, bytes, size, &channel->unpacked, error);
    channel->consumed += FRAME_HEADER_BYTES + size;
    if (channel_buffered(channel) == 0)
        drop_input(channel);
    return message;
}

static void finish_write(Channel *channel, Write *write) {
    if (write->on_sent)
        write->on_sent(write->context);
    else
        channel->unsent -= write->frames->len;
    g_byte_array_unref(write->frames);
    g_free(write);
}

// A failed write closes nothing: the peer is gone, and what it sent before it went is still to be read.
static void on_written(uv_write_t *request, int status) {
    Channel *channel = request->handle->data;
    finish_write(channel, (Write *)request);
    if (status != 0)
        channel_start(channel);
    if (!channel->closing)
        channel->on_change(channel->context);
}

void channel_send_frames(Channel *channel, GByteArray *frames, ChannelCallback on_sent, void *context) {
    Write *write = g_new(Write, 1);
    *write = (Write){.frames = frames, .on_sent = on_sent, .context = context};
    channel->unsent += on_sent ? 0 : frames->len;
    uv_buf_t buffer = uv_buf_init((char *)frames->data, frames->len);
    if (channel->closing || frames->len == 0 ||
        uv_write(&write->request, (uv_stream_t *)&channel->pipe, &buffer, 1, on_written) != 0)
        finish_write(channel, write);
}

void channel_send(Channel *channel, const ProtobufCMessage *message) {
    GByteArray *frame = g_byte_array_new();
    frame_append(frame, message);
    channel_send_frames(channel, frame, nullptr, nullptr);
}
