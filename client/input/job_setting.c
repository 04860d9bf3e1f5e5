// --set KEY=VALUE.
#include "client/input/job_reader.h"

#include <inttypes.h>
#include <string.h>

static bool set_path(Reader *reader, ProtobufCMessage *message, char **path, const char *key, yaml_node_t *node);

// Finds the element of a list that `name` counts to. One past the end appends, and a vector grows to reach it.
static void *find_element(Reader *reader, Target target, const char *name) {
    size_t count = field_count(target.message, target.field);
    bool is_vector = target.field->type == PROTOBUF_C_TYPE_DOUBLE;
    guint64 index, last = is_vector ? 2 : count;
    if (is_vector && strlen(name) == 1 && strchr("xyz", *name))
        index = *name - 'x';
    else if (!g_ascii_string_to_unsigned(name, 10, 0, last, &index, nullptr)) {
        (void)refuse_key(reader, target.key, "'%s' is not an index from 0 to %" PRIu64, name, last);
        return nullptr;
    }
    for (; is_vector ? count < 3 : count <= index; count++)
        field_add(target.message, target.field);
    return field_value(target.message, target.field, index);
}

static bool set_inside(Reader *reader, Target target, char **path, yaml_node_t *node) {
    void *value;
    if (schema_notes(target.message->descriptor, target.field).is_map) {
        ProtobufCMessage **entry = find_entry(target, *path);
        if (!entry) {
            entry = field_add(target.message, target.field);
            *entry = message_create(target.field->descriptor);
            *entry_name(*entry) = g_strdup(*path);
        }
        if (!path[1])
            return read_entry(reader, target, entry, *path, node);
        return set_path(reader, *entry, path + 1, target.key, node);
    }
    if (target.field->label == PROTOBUF_C_LABEL_REPEATED)
        value = find_element(reader, target, *path++);
    else
        value = field_add(target.message, target.field);
    if (!value)
        return false;
    if (!*path)
        return read_value(reader, target, value, node);
    if (target.field->type != PROTOBUF_C_TYPE_MESSAGE)
        return refuse_key(reader, target.key, "%s has no keys inside it", target.field->name);
    if (!*(void **)value)
        *(void **)value = message_create(target.field->descriptor);
    return set_path(reader, *(void **)value, path, target.key, node);
}

static bool set_path(Reader *reader, ProtobufCMessage *message, char **path, const char *key, yaml_node_t *node) {
    Target target = {message, find_field(reader, message->descriptor, *path, key), key};
    if (!target.field)
        return false;
    return path[1] ? set_inside(reader, target, path + 1, node) : read_field(reader, target, node);
}

// Whichever end comes first stops a job, so a new end takes the place of the other kind unless that was set too.
static void drop_other_end(JobDraft *draft, const char *key) {
    Nbody__Time *time = draft->job->time;
    if (!time || !time->has_end || !time->has_steps)
        return;
    const char *other = g_str_equal(key, "time.end")     ? "time.steps"
                        : g_str_equal(key, "time.steps") ? "time.end"
                                                         : nullptr;
    if (other && g_strcmp0(g_hash_table_lookup(draft->places, other), OPTION_PLACE) != 0)
        field_clear(&time->base,
                    protobuf_c_message_descriptor_get_field_by_name(time->base.descriptor, strchr(other, '.') + 1));
}

bool job_draft_set(JobDraft *draft, const char *assignment, GError **error) {
    g_auto(GStrv) sides = g_strsplit(assignment, "=", 2);
    if (g_strv_length(sides) != 2 || !*g_strstrip(sides[0]))
        return refuse(error, NBODY_ERROR_INPUT, "--set '%s': write KEY=VALUE, as in time.steps=100", assignment);
    const char *key = sides[0];
    g_autofree char *origin = g_strconcat("--set ", key, nullptr);
    Reader reader = {.draft = draft, .is_option = true, .error = error};
    if (!yaml_text_load(sides[1], strlen(sides[1]), origin, &reader.document, error))
        return false;
    yaml_node_t *root = yaml_document_get_root_node(&reader.document);
    g_auto(GStrv) path = g_strsplit(key, ".", -1);
    bool set = root ? visit_key(&reader, key, root) && set_path(&reader, &draft->job->base, path, key, root)
                    : refuse(error, NBODY_ERROR_INPUT, "%s: has no value; `null` removes a key", origin);
    yaml_document_delete(&reader.document);
    drop_other_end(draft, key);
    return set;
}
