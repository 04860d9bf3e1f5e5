#include "client/output/json.h"

#include "client/input/schema.h"

#include <math.h>

constexpr int SUMMARY_FORMAT = 1;

char *enum_word(const ProtobufCEnumDescriptor *descriptor, int value) {
    const ProtobufCEnumValue *found = protobuf_c_enum_descriptor_get_value(descriptor, value);
    return g_ascii_strdown(found ? found->name : "unknown", -1);
}

static json_t *json_from_double(double value) {
    return isfinite(value) ? json_real(value) : json_null();
}

// A message of which only the {short} field is present stands as that field's value.
static json_t *shorten(json_t *object, const ProtobufCMessageDescriptor *descriptor) {
    const ProtobufCFieldDescriptor *field = json_object_size(object) == 1 ? schema_short_field(descriptor) : nullptr;
    json_t *value = field ? json_incref(json_object_get(object, field->name)) : nullptr;
    if (!value)
        return object;
    json_decref(object);
    return value;
}

static json_t *json_from_value(const ProtobufCFieldDescriptor *field, const void *value) {
    switch (field->type) {
    case PROTOBUF_C_TYPE_MESSAGE:
        return shorten(json_from_message(*(void *const *)value), field->descriptor);
    case PROTOBUF_C_TYPE_STRING:
        return json_string(*(char *const *)value);
    case PROTOBUF_C_TYPE_ENUM: {
        g_autofree char *word = enum_word(field->descriptor, *(const int *)value);
        return json_string(word);
    }
    case PROTOBUF_C_TYPE_BOOL:
        return json_boolean(*(const protobuf_c_boolean *)value);
    case PROTOBUF_C_TYPE_DOUBLE:
        return json_from_double(*(const double *)value);
    case PROTOBUF_C_TYPE_UINT32:
        return json_integer(*(const uint32_t *)value);
    case PROTOBUF_C_TYPE_INT32:
        return json_integer(*(const int32_t *)value);
    case PROTOBUF_C_TYPE_UINT64:
    case PROTOBUF_C_TYPE_INT64:
        return json_integer(*(const int64_t *)value);
    default:
        return json_null();
    }
}

static json_t *json_from_map(const ProtobufCMessage *message, const ProtobufCFieldDescriptor *field) {
    const ProtobufCMessageDescriptor *entry_type = field->descriptor;
    json_t *map = json_object();
    for (size_t i = 0; i < field_count(message, field); i++) {
        const ProtobufCMessage *entry = *(void **)field_value(message, field, i);
        json_t *object = json_from_message(entry);
        json_object_del(object, entry_type->fields[0].name);
        json_object_set_new(map, *(char **)field_value(entry, &entry_type->fields[0], 0), shorten(object, entry_type));
    }
    return map;
}

static bool is_zero(const ProtobufCMessage *message, const ProtobufCFieldDescriptor *field) {
    for (size_t i = 0; i < field_count(message, field); i++)
        if (field->type != PROTOBUF_C_TYPE_DOUBLE || *(double *)field_value(message, field, i) != 0)
            return false;
    return true;
}

static json_t *json_from_field(const ProtobufCMessage *message, const ProtobufCFieldDescriptor *field) {
    size_t count = field_count(message, field);
    if (count == 0 || field->type == PROTOBUF_C_TYPE_BYTES)
        return nullptr;
    FieldNotes notes = schema_notes(message->descriptor, field);
    if (notes.is_internal || (notes.is_sparse && is_zero(message, field)))
        return nullptr;
    if (notes.is_map)
        return json_from_map(message, field);
    if (field->label != PROTOBUF_C_LABEL_REPEATED)
        return json_from_value(field, field_value(message, field, 0));
    json_t *list = json_array();
    for (size_t i = 0; i < count; i++)
        json_array_append_new(list, json_from_value(field, field_value(message, field, i)));
    return list;
}

json_t *json_from_message(const void *message) {
    const ProtobufCMessageDescriptor *descriptor = ((const ProtobufCMessage *)message)->descriptor;
    json_t *object = json_object();
    for (unsigned i = 0; i < descriptor->n_fields; i++) {
        json_t *value = json_from_field(message, &descriptor->fields[i]);
        if (value)
            json_object_set_new(object, descriptor->fields[i].name, value);
    }
    return object;
}

json_t *json_summary(const Nbody__JobInfo *info) {
    // Every summary has these keys, in this order. What is not known yet, or is another user's, is null.
    static const char *const first_keys[] = {"id",   "name",      "owner",   "state",   "reason",  "seed",   "steps",
                                             "time", "particles", "created", "removed", "backend", "device", "version"};
    static const char *const counts[] = {"steps", "time", "particles", "created", "removed"};
    static const char *const dropped_keys[] = {"progress", "queued", "running", "epoch"};
    json_t *summary = json_object();
    for (size_t i = 0; i < G_N_ELEMENTS(first_keys); i++)
        json_object_set_new(summary, first_keys[i], json_null());
    for (size_t i = 0; info->name && i < G_N_ELEMENTS(counts); i++)
        json_object_set_new(summary, counts[i], json_integer(0));
    json_object_set_new(summary, "seconds",
                        json_pack("{soso}", "queued", json_from_double(info->queued), "running",
                                  json_from_double(info->progress ? info->progress->running : 0)));
    if (info->progress)
        json_object_update_new(summary, json_from_message(info->progress));
    json_object_update_new(summary, json_from_message(info));
    for (size_t i = 0; i < G_N_ELEMENTS(dropped_keys); i++)
        json_object_del(summary, dropped_keys[i]);
    json_object_set_new(summary, "format", json_integer(SUMMARY_FORMAT));
    return summary;
}

json_t *json_with_path(json_t *object, const char *key, const char *path) {
    g_autofree char *text = g_utf8_make_valid(path, -1);
    json_object_set_new(object, key, json_string(text));
    return object;
}

json_t *json_load_in(const char *folder, const char *name) {
    g_autofree char *path = g_build_filename(folder, name, nullptr);
    return json_load_file(path, 0, nullptr);
}

char *json_text(const json_t *value) {
    g_autofree char *text = json_dumps(value, JSON_INDENT(2));
    return g_strconcat(text, "\n", nullptr);
}

void json_print(json_t *value) {
    g_autofree char *text = json_text(value);
    fputs(text, stdout);
    json_decref(value);
}
