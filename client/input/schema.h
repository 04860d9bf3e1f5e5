// What the comments in the .proto files say about each field. The head of job.proto explains them.
#pragma once

#include "proto/fields.h"

typedef struct {
    const char *unit; // null for a pure number
    bool is_map, is_short, is_sparse, is_internal;
} FieldNotes;

FieldNotes schema_notes(const ProtobufCMessageDescriptor *message, const ProtobufCFieldDescriptor *field);

// The field that a plain value sets when it stands in place of this message, or null.
const ProtobufCFieldDescriptor *schema_short_field(const ProtobufCMessageDescriptor *message);
