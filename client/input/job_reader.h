// Maps YAML nodes onto a job's messages, through the descriptors of job.proto. A job file and --set share it.
#pragma once

#include "client/input/job_yaml.h"
#include "client/input/schema.h"
#include "client/input/yaml_text.h"

#define OPTION_PLACE "--set"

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

#define refuse_key(reader, key, ...)                                                                                   \
    (g_set_error((reader)->error, NBODY_ERROR, NBODY_ERROR_INPUT, __VA_ARGS__),                                        \
     job_draft_blame((reader)->draft, (key), (reader)->error), false)

// Notes where a key is, and counts it against the limit.
bool visit_key(Reader *reader, const char *key, const yaml_node_t *node);

const ProtobufCFieldDescriptor *find_field(Reader *reader, const ProtobufCMessageDescriptor *descriptor,
                                           const char *name, const char *key);

// `depth` is that of merges, and starts at 0.
bool read_pairs(Reader *reader, ProtobufCMessage *message, const char *parent, yaml_node_t *node, int depth);

// The first replaces all of the target's values; the second the one at `value`.
bool read_field(Reader *reader, Target target, yaml_node_t *node);
bool read_value(Reader *reader, Target target, void *value, yaml_node_t *node);

// The entries of a {map} field. find_entry gives null if none has the name.
char **entry_name(ProtobufCMessage *entry);
ProtobufCMessage **find_entry(Target target, const char *name);
bool read_entry(Reader *reader, Target target, ProtobufCMessage **entry, const char *name, yaml_node_t *node);
