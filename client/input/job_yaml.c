#include "client/input/job_yaml.h"

#include "client/input/schema.h"
#include "client/input/units.h"
#include "client/input/yaml_text.h"
#include "proto/spelling.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

// Aliases can make a short text stand for any number of values, of any length, so long text counts as many.
enum { BYTES_PER_VALUE = 64, MAX_MERGE_DEPTH = 8 };
static const char option_place[] = "--set";

typedef struct {
    JobDraft *draft;
    yaml_document_t document;
    bool is_option;
    size_t values;
    GError **error;
} Reader;

// One field of one message, and its key from the top of the job.
typedef struct {
    ProtobufCMessage *message;
    const ProtobufCFieldDescriptor *field;
    const char *key;
} Target;

static char *join_key(const char *parent, const char *child) {
    return g_strconcat(parent, *parent ? "." : "", child, NULL);
}

// A key that the file lacks takes the place of its nearest parent.
static const char *place_of(const JobDraft *draft, const char *key) {
    g_autofree char *path = g_strdup(key);
    for (char *dot = path + strlen(path); dot; dot = strrchr(path, '.')) {
        *dot = 0;
        const char *place = g_hash_table_lookup(draft->places, path);
        if (place)
            return place;
    }
    return draft->origin;
}

bool job_draft_blame(const JobDraft *draft, const char *key, GError **error) {
    g_prefix_error(error, "%s: %s%s", place_of(draft, key), key, *key ? ": " : "");
    return false;
}

#define refuse_key(reader, key, ...)                                                                                   \
    (g_set_error((reader)->error, NBODY_ERROR, NBODY_ERROR_INPUT, __VA_ARGS__),                                        \
     job_draft_blame((reader)->draft, (key), (reader)->error), false)

static bool visit(Reader *reader, const char *key, const yaml_node_t *node) {
    g_hash_table_insert(reader->draft->places, g_strdup(key),
                        reader->is_option
                            ? g_strdup(option_place)
                            : g_strdup_printf("%s:%zu", reader->draft->origin, node->start_mark.line + 1));
    reader->values += 1 + strlen(key) / BYTES_PER_VALUE;
    return reader->values <= JOB_FILE_MAX_VALUES ||
           refuse_key(reader, key, "the job has more than %d values", JOB_FILE_MAX_VALUES);
}

static yaml_node_t *node_at(Reader *reader, int index) {
    return yaml_document_get_node(&reader->document, index);
}

// NULL unless the node is a scalar that is a C string.
static const char *text_of(const yaml_node_t *node) {
    const char *text = node->type == YAML_SCALAR_NODE ? (const char *)node->data.scalar.value : NULL;
    return text && strlen(text) == node->data.scalar.length ? text : NULL;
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
    if (!g_ascii_string_to_unsigned(text, 10, 0, most, &count, NULL)) {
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

// Replaces the value at `value`, which is one of the target's.
static bool read_value(Reader *reader, Target target, void *value, yaml_node_t *node) {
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

static char **entry_name(ProtobufCMessage *entry) {
    return field_value(entry, &entry->descriptor->fields[0], 0);
}

// The entry of this name in a {map} field, or NULL.
static ProtobufCMessage **find_entry(Target target, const char *name) {
    for (size_t i = 0; i < field_count(target.message, target.field); i++) {
        ProtobufCMessage **entry = field_value(target.message, target.field, i);
        if (g_strcmp0(*entry_name(*entry), name) == 0)
            return entry;
    }
    return NULL;
}

static bool read_entry(Reader *reader, Target target, ProtobufCMessage **entry, const char *name, yaml_node_t *node) {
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
        if (!visit(reader, key, node_at(reader, pair->key)))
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
    yaml_node_item_t *items = is_list ? node->data.sequence.items.start : NULL;
    ptrdiff_t count = is_list ? node->data.sequence.items.top - items : 1;
    for (ptrdiff_t i = 0; i < count; i++) {
        yaml_node_t *item = is_list ? node_at(reader, items[i]) : node;
        g_autofree char *key = g_strdup_printf("%s.%td", target.key, i);
        Target element = {target.message, target.field, key};
        if (!visit(reader, key, item) || !read_value(reader, element, field_add(target.message, target.field), item))
            return false;
    }
    return true;
}

static bool read_field(Reader *reader, Target target, yaml_node_t *node) {
    field_clear(target.message, target.field);
    if (is_null(node))
        return true;
    if (target.field->label != PROTOBUF_C_LABEL_REPEATED)
        return read_value(reader, target, field_add(target.message, target.field), node);
    return schema_notes(target.message->descriptor, target.field).is_map ? read_map(reader, target, node)
                                                                         : read_list(reader, target, node);
}

static const ProtobufCFieldDescriptor *find_field(Reader *reader, const ProtobufCMessageDescriptor *descriptor,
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
    return NULL;
}

static bool read_pairs(Reader *reader, ProtobufCMessage *message, const char *parent, yaml_node_t *node, int depth) {
    if (node->type != YAML_MAPPING_NODE || depth > MAX_MERGE_DEPTH)
        return refuse_key(reader, parent, "expected keys with values, as in {%s: ...}",
                          message->descriptor->fields[0].name);
    yaml_node_pair_t *first = node->data.mapping.pairs.start, *end = node->data.mapping.pairs.top;
    // Keys merged in with `<<: *anchor` come first, so that the map's own replace them.
    for (yaml_node_pair_t *pair = first; pair < end; pair++)
        if (g_strcmp0(text_of(node_at(reader, pair->key)), "<<") == 0 &&
            !(visit(reader, parent, node) &&
              read_pairs(reader, message, parent, node_at(reader, pair->value), depth + 1)))
            return false;
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    for (yaml_node_pair_t *pair = first; pair < end; pair++) {
        const char *name = text_of(node_at(reader, pair->key));
        if (!name)
            return refuse_key(reader, parent, "a key must be plain text");
        if (g_str_equal(name, "<<"))
            continue;
        g_autofree char *lower = g_ascii_strdown(name, -1);
        g_autofree char *key = join_key(parent, lower);
        if (!visit(reader, key, node_at(reader, pair->key)))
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
    const ProtobufCFieldDescriptor *short_field = text_of(node) ? schema_short_field(message->descriptor) : NULL;
    return short_field ? read_field(reader, (Target){message, short_field, key}, node)
                       : read_pairs(reader, message, key, node, 0);
}

static bool set_path(Reader *reader, ProtobufCMessage *message, char **path, const char *key, yaml_node_t *node);

// Finds the element of a list that `name` counts to. One past the end appends, and a vector grows to reach it.
static void *find_element(Reader *reader, Target target, const char *name) {
    size_t count = field_count(target.message, target.field);
    bool is_vector = target.field->type == PROTOBUF_C_TYPE_DOUBLE;
    guint64 index, last = is_vector ? 2 : count;
    if (is_vector && strlen(name) == 1 && strchr("xyz", *name))
        index = *name - 'x';
    else if (!g_ascii_string_to_unsigned(name, 10, 0, last, &index, NULL)) {
        (void)refuse_key(reader, target.key, "'%s' is not an index from 0 to %" PRIu64, name, last);
        return NULL;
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
                                                         : NULL;
    if (other && g_strcmp0(g_hash_table_lookup(draft->places, other), option_place) != 0)
        field_clear(&time->base,
                    protobuf_c_message_descriptor_get_field_by_name(time->base.descriptor, strchr(other, '.') + 1));
}

bool job_draft_set(JobDraft *draft, const char *assignment, GError **error) {
    g_auto(GStrv) sides = g_strsplit(assignment, "=", 2);
    if (g_strv_length(sides) != 2 || !*g_strstrip(sides[0]))
        return refuse(error, NBODY_ERROR_INPUT, "--set '%s': write KEY=VALUE, as in time.steps=100", assignment);
    const char *key = sides[0];
    g_autofree char *origin = g_strconcat("--set ", key, NULL);
    Reader reader = {.draft = draft, .is_option = true, .error = error};
    if (!yaml_text_load(sides[1], strlen(sides[1]), origin, &reader.document, error))
        return false;
    yaml_node_t *root = yaml_document_get_root_node(&reader.document);
    g_auto(GStrv) path = g_strsplit(key, ".", -1);
    bool set = root ? visit(&reader, key, root) && set_path(&reader, &draft->job->base, path, key, root)
                    : refuse(error, NBODY_ERROR_INPUT, "%s: has no value; `null` removes a key", origin);
    yaml_document_delete(&reader.document);
    drop_other_end(draft, key);
    return set;
}

static JobDraft *draft_create(Nbody__Job *job, const char *origin) {
    JobDraft *draft = g_new0(JobDraft, 1);
    draft->job = job;
    draft->origin = g_strdup(origin);
    draft->places = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    return draft;
}

JobDraft *job_draft_copy(const Nbody__Job *job, const char *origin) {
    return draft_create(message_copy(job), origin);
}

JobDraft *job_draft_branch(const JobDraft *draft) {
    JobDraft *branch = g_new(JobDraft, 1);
    *branch = (JobDraft){message_copy(draft->job), g_strdup(draft->origin), g_hash_table_ref(draft->places),
                         g_strdup(draft->key_with_unit)};
    return branch;
}

JobDraft *job_draft_parse(const char *text, size_t size, const char *origin, GError **error) {
    g_autoptr(JobDraft) draft = draft_create(message_create(&nbody__job__descriptor), origin);
    Reader reader = {.draft = draft, .error = error};
    if (!yaml_text_load(text, size, origin, &reader.document, error))
        return NULL;
    yaml_node_t *root = yaml_document_get_root_node(&reader.document);
    bool read = root && root->type == YAML_MAPPING_NODE
                    ? read_pairs(&reader, &draft->job->base, "", root, 0)
                    : refuse(error, NBODY_ERROR_INPUT, "%s: %s; `nbody example demo` prints one", origin,
                             root ? "this is not a job, which is a YAML map of keys" : "the job is empty");
    yaml_document_delete(&reader.document);
    return read ? g_steal_pointer(&draft) : NULL;
}

void job_draft_free(JobDraft *draft) {
    message_free(draft->job);
    g_free(draft->origin);
    g_hash_table_unref(draft->places);
    g_free(draft->key_with_unit);
    g_free(draft);
}

bool job_draft_resolve(JobDraft *draft, GError **error) {
    if (draft->job->units == NBODY__JOB__UNITS__NATURAL && draft->key_with_unit) {
        g_set_error(error, NBODY_ERROR, NBODY_ERROR_INPUT, "a job in natural units takes plain numbers, with no unit");
        return job_draft_blame(draft, draft->key_with_unit, error);
    }
    g_autofree char *key = NULL;
    if (job_resolve(draft->job, &key, error))
        return true;
    g_prefix_error(error, "%s: ", place_of(draft, key));
    return false;
}

Nbody__Job *job_from_yaml(const char *text, GError **error) {
    g_autoptr(JobDraft) draft = job_draft_parse(text, strlen(text), "job", error);
    return draft && job_draft_resolve(draft, error) ? g_steal_pointer(&draft->job) : NULL;
}
