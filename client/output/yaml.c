#include "client/output/yaml.h"

#include "client/input/number.h"
#include "client/output/json.h"

#include <string.h>
#include <yaml.h>

static int add_scalar(yaml_document_t *document, const char *text, bool is_quoted) {
    return yaml_document_add_scalar(document, nullptr, (yaml_char_t *)text, -1,
                                    is_quoted ? YAML_DOUBLE_QUOTED_SCALAR_STYLE : YAML_ANY_SCALAR_STYLE);
}

// Quotes text that a YAML reader could take for something else.
static int add_text(yaml_document_t *document, const char *text) {
    static const char *const keywords[] = {"null", "true", "false", "yes", "no", "on", "off", nullptr};
    g_autofree char *lower = g_ascii_strdown(text, -1);
    return add_scalar(document, text, !g_ascii_isalpha(*text) || g_strv_contains(keywords, lower));
}

static int add_number(yaml_document_t *document, const json_t *value) {
    char text[NUMBER_MAX_TEXT + 1];
    *(json_is_real(value) ? number_format(text, json_real_value(value))
                          : number_format_integer(text, json_integer_value(value))) = 0;
    // YAML 1.1 readers such as PyYAML take 1e-05 for text, and 1.0e-05 for a number.
    g_autoptr(GString) number = g_string_new(text);
    if (!strchr(text, '.'))
        g_string_replace(number, "e", ".0e", 1);
    return add_scalar(document, number->str, false);
}

static bool holds_objects(json_t *value) {
    const char *key;
    json_t *member;
    json_object_foreach(value, key, member) {
        if (json_is_object(member) || json_is_object(json_array_get(member, 0)))
            return true;
    }
    return json_is_object(json_array_get(value, 0));
}

// Each section and each entry of a list takes one line.
static int add_node(yaml_document_t *document, json_t *value, bool is_inline) {
    is_inline = is_inline || !holds_objects(value);
    const char *key;
    size_t index;
    json_t *member;
    if (json_is_object(value)) {
        int map = yaml_document_add_mapping(document, nullptr,
                                            is_inline ? YAML_FLOW_MAPPING_STYLE : YAML_BLOCK_MAPPING_STYLE);
        json_object_foreach(value, key, member) {
            int name = add_text(document, key);
            yaml_document_append_mapping_pair(document, map, name, add_node(document, member, is_inline));
        }
        return map;
    }
    if (json_is_array(value)) {
        int list = yaml_document_add_sequence(document, nullptr,
                                              is_inline ? YAML_FLOW_SEQUENCE_STYLE : YAML_BLOCK_SEQUENCE_STYLE);
        json_array_foreach(value, index, member) {
            yaml_document_append_sequence_item(document, list, add_node(document, member, true));
        }
        return list;
    }
    if (json_is_string(value))
        return add_text(document, json_string_value(value));
    if (json_is_number(value))
        return add_number(document, value);
    return add_scalar(document, json_is_true(value) ? "true" : json_is_false(value) ? "false" : "null", false);
}

static int append_text(void *text, unsigned char *bytes, size_t size) {
    g_string_append_len(text, (const char *)bytes, (gssize)size);
    return 1;
}

char *job_to_yaml(const Nbody__Job *job) {
    g_autoptr(json_t) tree = json_from_message(job);
    yaml_document_t document;
    yaml_document_initialize(&document, nullptr, nullptr, nullptr, true, true);
    add_node(&document, tree, false);

    GString *text = g_string_new(nullptr);
    yaml_emitter_t emitter;
    yaml_emitter_initialize(&emitter);
    yaml_emitter_set_output(&emitter, append_text, text);
    yaml_emitter_set_unicode(&emitter, true);
    yaml_emitter_set_width(&emitter, -1);
    yaml_emitter_dump(&emitter, &document); // deletes the document
    yaml_emitter_flush(&emitter);
    yaml_emitter_delete(&emitter);
    return g_string_free(text, false);
}
