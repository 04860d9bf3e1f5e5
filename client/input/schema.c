#include "client/input/schema.h"

static const struct {
    const char *message, *field;
    FieldNotes notes;
} rows[] = {
#include "schema_rows.inc"
};

FieldNotes schema_notes(const ProtobufCMessageDescriptor *message, const ProtobufCFieldDescriptor *field) {
    for (size_t i = 0; i < G_N_ELEMENTS(rows); i++)
        if (g_str_equal(rows[i].field, field->name) && g_str_equal(rows[i].message, message->short_name))
            return rows[i].notes;
    return (FieldNotes){};
}

const ProtobufCFieldDescriptor *schema_short_field(const ProtobufCMessageDescriptor *message) {
    for (unsigned i = 0; i < message->n_fields; i++)
        if (schema_notes(message, &message->fields[i]).is_short)
            return &message->fields[i];
    return nullptr;
}
