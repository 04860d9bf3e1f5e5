// Any bytes, as any message that crosses a socket: an error or a message, and that packs to one that is taken again.
#include "daemon/common.h"
#include "proto/job.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static const ProtobufCMessageDescriptor *const types[] = {&nbody__request__descriptor, &nbody__reply__descriptor,
                                                              &nbody__job__descriptor, &nbody__report__descriptor};
    FuzzInput input = {data, size};
    const ProtobufCMessageDescriptor *type = types[fuzz_take(&input) % G_N_ELEMENTS(types)];
    g_autoptr(GError) error = NULL;
    ProtobufCMessage *message = frame_unpack(type, input.data, input.size, &error);
    g_assert_true(!message == !!error);
    if (!message)
        return 0;
    if (type == &nbody__job__descriptor)
        job_resolve((Nbody__Job *)message, NULL, NULL);
    g_assert_true(protobuf_c_message_check(message));
    g_autoptr(GByteArray) frame = g_byte_array_new();
    frame_append(frame, message);
    size_t length;
    g_assert_true(frame_read_header(frame->data, &length, NULL) && length == frame->len - FRAME_HEADER_BYTES);
    ProtobufCMessage *again = frame_unpack(type, frame->data + FRAME_HEADER_BYTES, length, &error);
    g_assert_no_error(error);
    frame_free(again);
    frame_free(message);
    return 0;
}
