// Small things that the daemon and the worker both use.
#pragma once

#include "proto/frame.h"
#include "proto/internal.pb-c.h"

// Sets an optional scalar field of a message.
#define SET_FIELD(message, field, value) ((message)->has_##field = true, (message)->field = (value))

// The worker's end of its socket pair, and the lock that it holds for as long as it can write.
constexpr int WORKER_CHANNEL_FD = 0;
constexpr int WORKER_LOCK_FD = 3;

static inline double seconds_monotonic(void) {
    return (double)g_get_monotonic_time() / G_USEC_PER_SEC;
}

static inline double seconds_since_1970(void) {
    return (double)g_get_real_time() / G_USEC_PER_SEC;
}

static inline GBytes *bytes_from_message(const ProtobufCMessage *message) {
    uint8_t *packed = g_malloc(protobuf_c_message_get_packed_size(message));
    return g_bytes_new_take(packed, protobuf_c_message_pack(message, packed));
}

static inline ProtobufCBinaryData bytes_as_field(GBytes *bytes) {
    return (ProtobufCBinaryData){g_bytes_get_size(bytes), (uint8_t *)g_bytes_get_data(bytes, nullptr)};
}

// Replaces a string that the holder owns with a copy of `value`, which may be null.
static inline void text_replace(char **text, const char *value) {
    char *copy = g_strdup(value);
    g_free(*text);
    *text = copy;
}
