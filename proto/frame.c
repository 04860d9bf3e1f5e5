#include "proto/frame.h"

#include <errno.h>
#include <malloc.h>
#include <string.h>
#include <unistd.h>

void frame_append(GByteArray *out, const ProtobufCMessage *message) {
    size_t start = out->len;
    size_t size = protobuf_c_message_get_packed_size(message);
    uint32_t header = GUINT32_TO_LE(size);
    g_byte_array_set_size(out, start + FRAME_HEADER_BYTES + size);
    memcpy(out->data + start, &header, FRAME_HEADER_BYTES);
    protobuf_c_message_pack(message, out->data + start + FRAME_HEADER_BYTES);
}

static bool check_size(size_t size, GError **error) {
    return size <= FRAME_MAX_BYTES ||
           refuse(error, NBODY_ERROR_INPUT, "a frame of %zu bytes is past the limit of %d", size, FRAME_MAX_BYTES);
}

bool frame_read_header(const uint8_t header[FRAME_HEADER_BYTES], size_t *size, GError **error) {
    uint32_t length;
    memcpy(&length, header, FRAME_HEADER_BYTES);
    *size = GUINT32_FROM_LE(length);
    return check_size(*size, error);
}

typedef struct {
    const uint8_t *next;
    const uint8_t *end;
} Wire;

static bool read_varint(Wire *wire, uint64_t *value) {
    *value = 0;
    for (int shift = 0; shift < 64 && wire->next < wire->end; shift += 7) {
        uint8_t byte = *wire->next++;
        *value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return true;
    }
    return false;
}

// Steps over one field's value, and leaves its bytes in *value.
static bool read_value(Wire *wire, unsigned wire_type, Wire *value) {
    uint64_t size = wire_type == PROTOBUF_C_WIRE_TYPE_64BIT ? 8 : 4;
    if (wire_type == PROTOBUF_C_WIRE_TYPE_VARINT) {
        value->next = wire->next;
        bool whole = read_varint(wire, &size);
        value->end = wire->next;
        return whole;
    }
    if (wire_type == PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED && !read_varint(wire, &size))
        return false;
    if (size > (uint64_t)(wire->end - wire->next))
        return false;
    *value = (Wire){wire->next, wire->next + size};
    wire->next = value->end;
    return true;
}

static bool enum_values_known(const ProtobufCEnumDescriptor *type, Wire wire) {
    uint64_t value;
    while (wire.next < wire.end)
        if (!read_varint(&wire, &value) || value > INT_MAX || !protobuf_c_enum_descriptor_get_value(type, (int)value))
            return false;
    return true;
}

// Checks what protobuf-c lets through. It has to look at the bytes: unpacking hides all that follows a NUL.
static bool check_message(const ProtobufCMessageDescriptor *type, Wire wire, int depth, GError **error) {
    if (depth > FRAME_MAX_DEPTH)
        return refuse(error, NBODY_ERROR_INPUT, "malformed frame: nested deeper than %d", FRAME_MAX_DEPTH);
    while (wire.next < wire.end) {
        uint64_t tag;
        Wire value;
        if (!read_varint(&wire, &tag) || tag > UINT32_MAX || !read_value(&wire, tag & 7, &value))
            return refuse(error, NBODY_ERROR_INPUT, "malformed frame: a field of %s is cut short", type->name);
        const ProtobufCFieldDescriptor *field = protobuf_c_message_descriptor_get_field(type, tag >> 3);
        if (!field)
            return refuse(error, NBODY_ERROR_INPUT,
                          "malformed frame: %s has no field %u in version " NBODY_VERSION " of nbodyd", type->name,
                          (unsigned)(tag >> 3));
        const char *fault = nullptr;
        if (field->type == PROTOBUF_C_TYPE_STRING &&
            !g_utf8_validate_len((const char *)value.next, value.end - value.next, nullptr))
            fault = "is not UTF-8 text, or holds a NUL";
        if (field->type == PROTOBUF_C_TYPE_ENUM && !enum_values_known(field->descriptor, value))
            fault = "has an unknown value";
        if (field->type == PROTOBUF_C_TYPE_BOOL && field->label != PROTOBUF_C_LABEL_REPEATED &&
            (tag & 7) != PROTOBUF_C_WIRE_TYPE_VARINT)
            fault = "is not true or false";
        if (fault)
            return refuse(error, NBODY_ERROR_INPUT, "malformed frame: %s.%s %s", type->name, field->name, fault);
        if (field->type == PROTOBUF_C_TYPE_MESSAGE && !check_message(field->descriptor, value, depth + 1, error))
            return false;
    }
    return true;
}

typedef struct {
    size_t used;
    bool exceeded;
} Budget;

static void *budget_allocate(void *context, size_t size) {
    Budget *budget = context;
    if (size > FRAME_MAX_UNPACKED_BYTES || budget->used + size > FRAME_MAX_UNPACKED_BYTES) {
        budget->exceeded = true;
        return nullptr;
    }
    void *block = malloc(size);
    budget->used += malloc_usable_size(block);
    return block;
}

static void budget_free(void *context, void *block) {
    Budget *budget = context;
    budget->used -= malloc_usable_size(block);
    free(block);
}

void *frame_unpack_counted(const ProtobufCMessageDescriptor *type, const uint8_t *bytes, size_t size, size_t *taken,
                           GError **error) {
    if (size > 0 && !check_message(type, (Wire){bytes, bytes + size}, 1, error))
        return nullptr;
    Budget budget = {};
    ProtobufCAllocator allocator = {budget_allocate, budget_free, &budget};
    ProtobufCMessage *message = protobuf_c_message_unpack(type, &allocator, size, bytes);
    if (!message && budget.exceeded)
        g_set_error(error, NBODY_ERROR, NBODY_ERROR_INPUT, "a frame unpacks to more than the limit of %d bytes",
                    FRAME_MAX_UNPACKED_BYTES);
    else if (!message)
        g_set_error(error, NBODY_ERROR, NBODY_ERROR_INPUT,
                    "malformed frame: in a %s, a required field is missing or a field has the wrong type", type->name);
    *taken = budget.used;
    return message;
}

void *frame_unpack(const ProtobufCMessageDescriptor *type, const uint8_t *bytes, size_t size, GError **error) {
    size_t taken;
    return frame_unpack_counted(type, bytes, size, &taken, error);
}

void frame_free(void *message) {
    if (message)
        protobuf_c_message_free_unpacked(message, nullptr);
}

static bool transfer(int fd, uint8_t *bytes, size_t size, bool sending, GError **error) {
    while (size > 0) {
        ssize_t moved = TEMP_FAILURE_RETRY(sending ? write(fd, bytes, size) : read(fd, bytes, size));
        if (moved <= 0)
            return refuse(error, NBODY_ERROR_NO_DAEMON, "lost the connection to the daemon: %s",
                          moved < 0 ? g_strerror(errno) : "it was closed");
        bytes += moved;
        size -= moved;
    }
    return true;
}

bool frame_send(int fd, const ProtobufCMessage *message, GError **error) {
    g_autoptr(GByteArray) frame = g_byte_array_new();
    frame_append(frame, message);
    return check_size(frame->len - FRAME_HEADER_BYTES, error) && transfer(fd, frame->data, frame->len, true, error);
}

void *frame_receive(int fd, const ProtobufCMessageDescriptor *type, GError **error) {
    uint8_t header[FRAME_HEADER_BYTES];
    size_t size;
    if (!transfer(fd, header, sizeof header, false, error) || !frame_read_header(header, &size, error))
        return nullptr;
    uint8_t *bytes = g_malloc(size);
    void *message = transfer(fd, bytes, size, false, error) ? frame_unpack(type, bytes, size, error) : nullptr;
    g_free(bytes);
    return message;
}
