// Frames: a 32-bit little-endian length, then that many bytes of one protobuf message.
#pragma once

#include "proto/error.h"

#include <protobuf-c/protobuf-c.h>

G_BEGIN_DECLS

constexpr int PROTOCOL_VERSION = 1;
constexpr int FRAME_HEADER_BYTES = 4;
constexpr int FRAME_MAX_BYTES = 16 << 20;          // of the message
constexpr int FRAME_MAX_UNPACKED_BYTES = 64 << 20; // of the memory that it unpacks to
constexpr int FRAME_MAX_DEPTH = 16;
constexpr int SUBMIT_TOKEN_BYTES = 16;

// Adds the message to `out` as a frame.
void frame_append(GByteArray *out, const ProtobufCMessage *message);

// Reads a header. A length past FRAME_MAX_BYTES is an error.
bool frame_read_header(const uint8_t header[FRAME_HEADER_BYTES], size_t *size, GError **error);

// Unpacks a message that is not trusted: its text is UTF-8 with no NUL, and its fields and enum values are known ones.
// Every part of the result comes from malloc.
void *frame_unpack(const ProtobufCMessageDescriptor *type, const uint8_t *bytes, size_t size, GError **error);

// The same, and tells how many bytes of memory the result takes.
void *frame_unpack_counted(const ProtobufCMessageDescriptor *type, const uint8_t *bytes, size_t size, size_t *taken,
                           GError **error);

// Frees an unpacked message, or nothing if given null.
void frame_free(void *message);

// These block, on a socket or a pipe, and carry on after a signal: poll first to be interruptible. The program must
// ignore SIGPIPE. A peer that is gone is NBODY_ERROR_NO_DAEMON; a bad frame is NBODY_ERROR_INPUT.
// Receiving reads no byte past the frame.
bool frame_send(int fd, const ProtobufCMessage *message, GError **error);
void *frame_receive(int fd, const ProtobufCMessageDescriptor *type, GError **error);

G_END_DECLS
