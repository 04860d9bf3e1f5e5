// Reaches the fields of any message through its descriptor.
#pragma once

#include <glib.h>
#include <protobuf-c/protobuf-c.h>

G_BEGIN_DECLS

// Messages own their parts and are allocated with malloc, as unpacking does.
void *message_create(const ProtobufCMessageDescriptor *descriptor);
void *message_copy(const void *message);
void message_free(void *message);
bool message_equal(const void *first, const void *second);

// How many values the field holds: 0 or 1 unless it is repeated.
size_t field_count(const ProtobufCMessage *message, const ProtobufCFieldDescriptor *field);

// The address of one value. For a string or a message, that value is a pointer.
void *field_value(const ProtobufCMessage *message, const ProtobufCFieldDescriptor *field, size_t index);

// Appends a zeroed value to a repeated field, or marks another as present. Gives the value's address.
void *field_add(ProtobufCMessage *message, const ProtobufCFieldDescriptor *field);

// Frees the field's values and makes it absent.
void field_clear(ProtobufCMessage *message, const ProtobufCFieldDescriptor *field);

G_END_DECLS
