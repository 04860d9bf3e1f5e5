#include "client/input/job_reader.h"

#include "client/input/units.h"
#include "proto/spelling.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

// Aliases can make a short text stand for any number of values, of any length, so long text counts as many.
constexpr int BYTES_PER_VALUE = 64;
constexpr int MAX_MERGE_DEPTH = 8;

static char *join_key(const char *parent, const char *child) {
    return g_strconcat(parent, *parent ? "." : "", child, nullptr);
}

bool visit_key(Reader *reader, const char *key, const yaml_node_t *node) {
    g_hash_table_insert(reader->draft->places, g_strdup(key),
                        reader->is_option
                            ? g_strdup(OPTION_PLACE)
                            : g_strdup_printf("%s:%zu", reader->draft->origin, node->start_mark.line + 1));
    reader->values += 1 + strlen(key) / BYTES_PER_VALUE;
    return reader->values <= JOB_FILE_MAX_VALUES ||
           refuse_key(reader, key, "the job has more than %d values", JOB_FILE_MAX_VALUES);
}

static yaml_node_t *node_at(Reader *reader, int index) {
    return yaml_document_get_node(&reader->document, index);
}

// Null unless the node is a scalar that is a C string.
static const char *text_of(const yaml_node_t *node) {
    const char *text = node->type == YAML_SCALAR_NODE ? (const char *)node->data.scalar.value : nullptr;
    return text && strlen(text) == node->data.scalar.length ? text : nullptr;
}

static bool is_null(const yaml_node_t *node) {
    const char *text = text_of(node);
    return text && node->data.scalar.style == YAML_PLAIN_SCALAR_STYLE &&
           (!*text || g_str_equal(text, "~") || g_ascii_strcasecmp(text, "null") == 0);
}

static bool read_choice(Reader *reader, Target target, const char *text, int *value) {
    const ProtobufCEnumDescriptor *choices = target.field->descriptor;
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    for (unsigned i = 0; i < choices->n_values; i++) {
        *value = choices->values[i].value;
        if (g_ascii_strcasecmp(text, choices->values[i].name) == 0)
            return true;
        g_ptr_array_add(names, g_ascii_strdown(choices->values[i].name, -1));
    }
    g_autofree char *advice = spelling_advice(text, names);
    return refuse_key(reader, target.key, "'%s' is not one of the choices; %s", text, advice);
}

static bool read_truth(Reader *reader, Target target, const char *text, protobuf_c_boolean *value) {
    static const char *const words[] = {"false", "true", "no", "yes", "off", "on"};
    for (size_t i = 0; i < G_N_ELEMENTS(words); i++) {
        *value = i % 2 == 1;
        if (g_ascii_strcasecmp(text, words[i]) == 0)
            return true;
    }
    return refuse_key(reader, target.key, "'%s' is neither true nor false", text);
}

static bool read_number(Reader *reader, Target target, const char *text, double *value) {
    const char *unit = schema_notes(target.message->descriptor, target.field).unit;
    bool has_unit = false;
    if (!quantity_parse(text, unit, value, &has_unit, reader->error))
        return job_draft_blame(reader->draft, target.key, reader->error);
    if (has_unit && !reader->draft->key_with_unit)
        reader->draft->key_with_unit = g_strdup(target.key);
    return true;
}

static bool read_count(Reader *reader, Target target, const char *text, void *value) {
    bool is_wide = target.field->type == PROTOBUF_C_TYPE_UINT64;
    guint64 count, most = is_wide ? UINT64_MAX : UINT32_MAX;
    if (!g_ascii_string_to_unsigned(text, 10, 0, most, &count, nullptr)) {
        double number;
        if (!read_number(reader, target, text, &number))
            return false;
        most = MIN(most, UINT64_C(1) << 53); // past it, a double skips whole numbers
        if (number < 0 || number != floor(number) || number > (double)most)
            return refuse_key(reader, target.key, "'%s' is not a whole number from 0 to %" PRIu64, text, most);
        count = (uint64_t)number;
    }
    if (is_wide)
        *(uint64_t *)value = count;
    else
        *(uint32_t *)value = (uint32_t)count;
    return true;
}

static bool read_message(Reader *reader, ProtobufCMessage *message, const char *key, yaml_node_t *node);

bool read_value(Reader *reader, Target target, void *value, yaml_node_t *node) {
    if (target.field->type == PROTOBUF_C_TYPE_MESSAGE) {
        message_free(*(void **)value);
        *(void **)value = message_create(target.field->descriptor);
        return read_message(reader, *(void **)value, target.key, node);
    }
    const char *text = text_of(node);
    if (!text)
        return refuse_key(reader, target.key, "takes a single value, not a list or a map");
    reader->values += strlen(text) / BYTES_PER_VALUE;
    switch (target.field->type) {
    case PROTOBUF_C_TYPE_STRING:
        g_free(*(char **)value);
        *(char **)value = g_strdup(text);
        return true;
    case PROTOBUF_C_TYPE_ENUM:
        return read_choice(reader, target, text, value);
    case PROTOBUF_C_TYPE_BOOL:
        return read_truth(reader, target, text, value);
    case PROTOBUF_C_TYPE_DOUBLE:
        return read_number(reader, target, text, value);
    case PROTOBUF_C_TYPE_UINT32:
    case PROTOBUF_C_TYPE_UINT64:
        return read_count(reader, target, text, value);
    default:
        return refuse_key(reader, target.key, "cannot be given in a job file");
    }
}

char **entry_name(ProtobufCMessage *entry) {
    return field_value(entry, &entry->descriptor->fields[0], 0);
}

ProtobufCMessage **find_entry(Target target, const char *name) {
    for (size_t i = 0; i < field_count(target.message, target.field); i++) {
        ProtobufCMessage **entry = field_value(target.message, target.field, i);
        if (g_strcmp0(*entry_name(*entry), name) == 0)
            return entry;
    }
    return nullptr;
}

bool read_entry(Reader *reader, Target target, ProtobufCMessage **entry, const char *name, yaml_node_t *node) {
    bool read = read_value(reader, target, entry, node);
    g_free(*entry_name(*entry));
    *entry_name(*entry) = g_strdup(name);
    return read;
}

static bool read_map(Reader *reader, Target target, yaml_node_t *node) {
    if (node->type != YAML_MAPPING_NODE)
        return refuse_key(reader, target.key, "takes a map by name, as in {name: ...}");
    if (node->data.mapping.pairs.top - node->data.mapping.pairs.start > JOB_MAX_GROUPS)
        return refuse_key(reader, target.key, "has too many entries");
    for (yaml_node_pair_t *pair = node->data.mapping.pairs.start; pair < node->data.mapping.pairs.top; pair++) {
        const char *name = text_of(node_at(reader, pair->key));
        if (!name)
            return refuse_key(reader, target.key, "a name must be plain text");
        g_autofree char *key = join_key(target.key, name);
        if (!visit_key(reader, key, node_at(reader, pair->key)))
            return false;
        if (find_entry(target, name))
            return refuse_key(reader, key, "is given twice");
        Target entry = {target.message, target.field, key};
        if (!read_entry(reader, entry, field_add(target.message, target.field), name, node_at(reader, pair->value)))
            return false;
    }
    return true;
}

// A list of one entry may be written as that entry.
static bool read_list(Reader *reader, Target target, yaml_node_t *node) {
    bool is_list = node->type == YAML_SEQUENCE_NODE;
    if (!is_list && target.field->type == PROTOBUF_C_TYPE_DOUBLE)
        return refuse_key(reader, target.key, "takes a vector, as in [0, 0, 1]");
    yaml_node_item_t *items = is_list ? node->data.sequence.items.start : nullptr;
    ptrdiff_t count = is_list ? node->data.sequence.items.top - items : 1;
    for (ptrdiff_t i = 0; i < count; i++) {
        yaml_node_t *item = is_list ? node_at(reader, items[i]) : node;
        g_autofree char *key = g_strdup_printf("%s.%td", target.key, i);
        Target element = {target.message, target.field, key};
        if (!visit_key(reader, key, item) ||
            !read_value(reader, element, field_add(target.message, target.field), item))
            return false;
    }
    return true;
}

bool read_field(Reader *reader, Target target, yaml_node_t *node) {
    field_clear(target.message, target.field);
    if (is_null(node))
        return true;
    if (target.field->label != PROTOBUF_C_LABEL_REPEATED)
        return read_value(reader, target, field_add(target.message, target.field), node);
    return schema_notes(target.message->descriptor, target.field).is_map ? read_map(reader, target, node)
                                                                         : read_list(reader, target, node);
}

const ProtobufCFieldDescriptor *find_field(Reader *reader, const ProtobufCMessageDescriptor *descriptor,
                                           const char *name, const char *key) {
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    for (unsigned i = 0; i < descriptor->n_fields; i++) {
        const ProtobufCFieldDescriptor *field = &descriptor->fields[i];
        if (g_ascii_strcasecmp(name, field->name) == 0 && !schema_notes(descriptor, field).is_internal)
            return field;
    }
    for (unsigned i = 0; i < descriptor->n_fields; i++)
        if (!schema_notes(descriptor, &descriptor->fields[i]).is_internal)
            g_ptr_array_add(names, (char *)descriptor->fields[i].name);
    g_autofree char *advice = g_ascii_isdigit(*name) ? g_strdup("if this follows a decimal comma, write a point")
                              : strchr(name, ':')    ? g_strdup("put a space after the colon")
                                                     : spelling_advice(name, names);
    (void)refuse_key(reader, key, "unknown key; %s", advice);
    return nullptr;
}

bool read_pairs(Reader *reader, ProtobufCMessage *message, const char *parent, yaml_node_t *node, int depth) {
    if (node->type != YAML_MAPPING_NODE || depth > MAX_MERGE_DEPTH)
        return refuse_key(reader, parent, "expected keys with values, as in {%s: ...}",
                          message->descriptor->fields[0].name);
    yaml_node_pair_t *first = node->data.mapping.pairs.start, *end = node->data.mapping.pairs.top;
    // Keys merged in with `<<: *anchor` come first, so that the map's own replace them.
    for (yaml_node_pair_t *pair = first; pair < end; pair++)
        if (g_strcmp0(text_of(node_at(reader, pair->key)), "<<") == 0 &&
            !(visit_key(reader, parent, node) &&
              read_pairs(reader, message, parent, node_at(reader, pair->value), depth + 1)))
            return false;
    g_autoptr(GHashTable) seen = g_hash_table_new(nullptr, nullptr);
    for (yaml_node_pair_t *pair = first; pair < end; pair++) {
        const char *name = text_of(node_at(reader, pair->key));
        if (!name)
            return refuse_key(reader, parent, "a key must be plain text");
        if (g_str_equal(name, "<<"))
            continue;
        g_autofree char *lower = g_ascii_strdown(name, -1);
        g_autofree char *key = join_key(parent, lower);
        if (!visit_key(reader, key, node_at(reader, pair->key)))
            return false;
        const ProtobufCFieldDescriptor *field = find_field(reader, message->descriptor, name, key);
        if (!field)
            return false;
        if (!g_hash_table_add(seen, (void *)field))
            return refuse_key(reader, key, "is given twice");
        yaml_node_t *value = node_at(reader, pair->value);
        bool is_single = field->type != PROTOBUF_C_TYPE_MESSAGE && field->label != PROTOBUF_C_LABEL_REPEATED;
        if (is_single && is_null(value) && !*text_of(value))
            return refuse_key(reader, key, "has no value");
        if (!read_field(reader, (Target){message, field, key}, value))
            return false;
    }
    return true;
}

static bool read_message(Reader *reader, ProtobufCMessage *message, const char *key, yaml_node_t *node) {
    if (is_null(node))
        return true;
    const ProtobufCFieldDescriptor *short_field = text_of(node) ? schema_short_field(message->descriptor) : nullptr;
    return short_field ? read_field(reader, (Target){message, short_field, key}, node)
                       : read_pairs(reader, message, key, node, 0);
}
