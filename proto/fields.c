#include "proto/fields.h"

#include <string.h>

// GLib allocates with malloc, so its memory and protobuf-c's can be freed by either.
void *message_create(const ProtobufCMessageDescriptor *descriptor) {
    void *message = g_malloc(descriptor->sizeof_message);
    protobuf_c_message_init(descriptor, message);
    return message;
}

static GBytes *message_pack(const ProtobufCMessage *message) {
    size_t size = protobuf_c_message_get_packed_size(message);
    uint8_t *packed = g_malloc(size + 1);
    protobuf_c_message_pack(message, packed);
    return g_bytes_new_take(packed, size);
}

void *message_copy(const void *message) {
    g_autoptr(GBytes) packed = message_pack(message);
    return protobuf_c_message_unpack(((const ProtobufCMessage *)message)->descriptor, nullptr, g_bytes_get_size(packed),
                                     g_bytes_get_data(packed, nullptr));
}

void message_free(void *message) {
    protobuf_c_message_free_unpacked(message, nullptr);
}

bool message_equal(const void *first, const void *second) {
    g_autoptr(GBytes) first_packed = message_pack(first);
    g_autoptr(GBytes) second_packed = message_pack(second);
    return g_bytes_equal(first_packed, second_packed);
}

static bool is_pointer(const ProtobufCFieldDescriptor *field) {
    return field->type == PROTOBUF_C_TYPE_STRING || field->type == PROTOBUF_C_TYPE_MESSAGE;
}

static size_t value_size(const ProtobufCFieldDescriptor *field) {
    switch (field->type) {
    case PROTOBUF_C_TYPE_STRING:
    case PROTOBUF_C_TYPE_MESSAGE:
        return sizeof(void *);
    case PROTOBUF_C_TYPE_BYTES:
        return sizeof(ProtobufCBinaryData);
    case PROTOBUF_C_TYPE_DOUBLE:
    case PROTOBUF_C_TYPE_INT64:
    case PROTOBUF_C_TYPE_SINT64:
    case PROTOBUF_C_TYPE_SFIXED64:
    case PROTOBUF_C_TYPE_UINT64:
    case PROTOBUF_C_TYPE_FIXED64:
        return sizeof(uint64_t);
    default:
        return sizeof(uint32_t);
    }
}

size_t field_count(const ProtobufCMessage *message, const ProtobufCFieldDescriptor *field) {
    if (field->label == PROTOBUF_C_LABEL_REPEATED)
        return G_STRUCT_MEMBER(size_t, message, field->quantifier_offset);
    if (is_pointer(field))
        return G_STRUCT_MEMBER(void *, message, field->offset) != nullptr;
    return field->label == PROTOBUF_C_LABEL_REQUIRED ||
           G_STRUCT_MEMBER(protobuf_c_boolean, message, field->quantifier_offset);
}

void *field_value(const ProtobufCMessage *message, const ProtobufCFieldDescriptor *field, size_t index) {
    if (field->label == PROTOBUF_C_LABEL_REPEATED)
        return G_STRUCT_MEMBER(char *, message, field->offset) + index * value_size(field);
    return G_STRUCT_MEMBER_P(message, field->offset);
}

void *field_add(ProtobufCMessage *message, const ProtobufCFieldDescriptor *field) {
    if (field->label == PROTOBUF_C_LABEL_REPEATED) {
        size_t index = G_STRUCT_MEMBER(size_t, message, field->quantifier_offset)++;
        void **values = G_STRUCT_MEMBER_P(message, field->offset);
        *values = g_realloc_n(*values, index + 1, value_size(field));
        return memset(field_value(message, field, index), 0, value_size(field));
    }
    if (field->label == PROTOBUF_C_LABEL_OPTIONAL && !is_pointer(field))
        G_STRUCT_MEMBER(protobuf_c_boolean, message, field->quantifier_offset) = true;
    return field_value(message, field, 0);
}

void field_clear(ProtobufCMessage *message, const ProtobufCFieldDescriptor *field) {
    for (size_t i = 0; i < field_count(message, field); i++) {
        void *value = field_value(message, field, i);
        if (field->type == PROTOBUF_C_TYPE_MESSAGE)
            message_free(*(void **)value);
        else if (field->type == PROTOBUF_C_TYPE_STRING)
            g_free(*(char **)value);
        else if (field->type == PROTOBUF_C_TYPE_BYTES)
            g_free(((ProtobufCBinaryData *)value)->data);
    }
    void *member = G_STRUCT_MEMBER_P(message, field->offset);
    if (field->label == PROTOBUF_C_LABEL_REPEATED) {
        g_clear_pointer((void **)member, g_free);
        G_STRUCT_MEMBER(size_t, message, field->quantifier_offset) = 0;
        return;
    }
    if (field->default_value && !is_pointer(field))
        memcpy(member, field->default_value, value_size(field));
    else
        memset(member, 0, value_size(field));
    if (field->label == PROTOBUF_C_LABEL_OPTIONAL && !is_pointer(field))
        G_STRUCT_MEMBER(protobuf_c_boolean, message, field->quantifier_offset) = false;
}
