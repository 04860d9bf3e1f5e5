#include "client/input/yaml_text.h"

#include <string.h>

// libyaml's time is quadratic in both.
constexpr int MAX_DEPTH = 16;
constexpr int MAX_ANCHORS = 1000;
constexpr int SHORT_BYTES = 4096; // a text this short is quick to load, whatever it holds

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(yaml_parser_t, yaml_parser_delete)
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(yaml_document_t, yaml_document_delete)

static void start_parser(yaml_parser_t *parser, const char *text, size_t size) {
    yaml_parser_initialize(parser);
    yaml_parser_set_input_string(parser, (const unsigned char *)text, size);
}

static bool refuse_syntax(const yaml_parser_t *parser, const char *text, size_t size, const char *origin,
                          GError **error) {
    if (parser->error == YAML_READER_ERROR) {
        size_t line = 1;
        for (size_t i = 0; i < MIN(parser->problem_offset, size); i++)
            line += text[i] == '\n';
        return refuse(error, NBODY_ERROR_INPUT, "%s:%zu: %s; save the file as UTF-8 text", origin, line,
                      parser->problem);
    }
    const char *hint =
        memmem(text, size, "\u00a0", 2) ? "; the file has no-break spaces, so type them again as plain ones"
        : parser->error == YAML_SCANNER_ERROR && memchr(text, '\t', size) ? "; indent with spaces, not tabs"
                                                                          : "";
    g_autofree char *context =
        parser->context ? g_strdup_printf(" %s from line %zu", parser->context, parser->context_mark.line + 1)
                        : nullptr;
    return refuse(error, NBODY_ERROR_INPUT, "%s:%zu: not valid YAML: %s%s%s", origin, parser->problem_mark.line + 1,
                  parser->problem ? parser->problem : "out of memory", context ? context : "", hint);
}

static bool has_anchor(const yaml_event_t *event) {
    return (event->type == YAML_SCALAR_EVENT && event->data.scalar.anchor) ||
           (event->type == YAML_SEQUENCE_START_EVENT && event->data.sequence_start.anchor) ||
           (event->type == YAML_MAPPING_START_EVENT && event->data.mapping_start.anchor);
}

static bool check_bounds(const char *text, size_t size, const char *origin, GError **error) {
    g_auto(yaml_parser_t) parser;
    start_parser(&parser, text, size);
    int depth = 0, anchors = 0, nodes = 0;
    for (yaml_event_type_t type = YAML_NO_EVENT; type != YAML_STREAM_END_EVENT;) {
        yaml_event_t event;
        if (!yaml_parser_parse(&parser, &event))
            return refuse_syntax(&parser, text, size, origin, error);
        type = event.type;
        size_t line = event.start_mark.line + 1;
        anchors += has_anchor(&event);
        yaml_event_delete(&event);
        bool opens = type == YAML_SEQUENCE_START_EVENT || type == YAML_MAPPING_START_EVENT;
        depth += opens - (type == YAML_SEQUENCE_END_EVENT || type == YAML_MAPPING_END_EVENT);
        if (depth > MAX_DEPTH)
            return refuse(error, NBODY_ERROR_INPUT, "%s:%zu: nested more than %d deep", origin, line, MAX_DEPTH);
        nodes += opens || type == YAML_SCALAR_EVENT;
        if (nodes > 2 * JOB_FILE_MAX_VALUES) // each may have a key
            return refuse(error, NBODY_ERROR_INPUT, "%s:%zu: more than %d values", origin, line, JOB_FILE_MAX_VALUES);
        if (anchors > MAX_ANCHORS)
            return refuse(error, NBODY_ERROR_INPUT, "%s:%zu: more than %d anchors", origin, line, MAX_ANCHORS);
    }
    return true;
}

// Empty documents may follow the first, as after a last `---`.
static bool check_rest(yaml_parser_t *parser, const char *text, size_t size, const char *origin, GError **error) {
    for (;;) {
        g_auto(yaml_document_t) document;
        if (!yaml_parser_load(parser, &document))
            return refuse_syntax(parser, text, size, origin, error);
        const yaml_node_t *root = yaml_document_get_root_node(&document);
        if (!root)
            return true;
        if (root->type != YAML_SCALAR_NODE || root->data.scalar.length > 0)
            return refuse(error, NBODY_ERROR_INPUT, "%s:%zu: a second document starts; a file holds one job", origin,
                          root->start_mark.line + 1);
    }
}

bool yaml_text_load(const char *text, size_t size, const char *origin, yaml_document_t *document, GError **error) {
    // Only `<<` merges can nest past MAX_DEPTH and still make a job.
    if ((size > SHORT_BYTES || memchr(text, '<', size)) && !check_bounds(text, size, origin, error))
        return false;
    g_auto(yaml_parser_t) parser;
    start_parser(&parser, text, size);
    if (!yaml_parser_load(&parser, document))
        return refuse_syntax(&parser, text, size, origin, error);
    if (check_rest(&parser, text, size, origin, error))
        return true;
    yaml_document_delete(document);
    return false;
}
