// Parses YAML within bounds, and says where and why it does not parse.
#pragma once

#include "proto/error.h"

#include <yaml.h>

constexpr int JOB_FILE_MAX_VALUES = 200000;

// `origin` names the text in errors. On success the caller deletes the document, which may have no root.
bool yaml_text_load(const char *text, size_t size, const char *origin, yaml_document_t *document, GError **error);
