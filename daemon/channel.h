// Frames over a libuv pipe. The owner pulls messages when it is ready for them, and reading stops while it is not.
#pragma once

#include "daemon/common.h"

#include <uv.h>

typedef struct Channel Channel;
typedef void (*ChannelCallback)(void *context);

struct Channel {
    uv_pipe_t pipe;
    ChannelCallback on_change; // bytes have come or gone
    ChannelCallback on_closed; // the last call, after which the channel may be freed or set up again
    void *context;
    GByteArray *input; // null when empty
    size_t consumed;   // bytes of it
    size_t unsent;     // bytes from channel_send that the peer has not yet taken
    size_t unpacked;   // bytes of memory that the last message took
    double read_at;    // when bytes last came
    bool reading;
    bool discarding;
    bool closing;
};

void channel_init(Channel *channel, uv_loop_t *loop, ChannelCallback on_change, ChannelCallback on_closed,
                  void *context);
void channel_start(Channel *channel);
void channel_close(Channel *channel);

// From now on drops all input, so that a peer that is still writing gets as far as reading our last words.
void channel_discard_input(Channel *channel);

// The next message, or null: with an error if the frame is bad, without one if it has not all come.
void *channel_next(Channel *channel, const ProtobufCMessageDescriptor *type, GError **error);
size_t channel_buffered(const Channel *channel);

// Writes to a channel that is closing are dropped.
void channel_send(Channel *channel, const ProtobufCMessage *message);

// Takes whole frames, and calls `on_sent` once it is done with them, which may be before it returns.
void channel_send_frames(Channel *channel, GByteArray *frames, ChannelCallback on_sent, void *context);
