// Messages as JSON, through their descriptors.
#pragma once

#include "proto/protocol.pb-c.h"

#include <glib.h>
#include <jansson.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC(json_t, json_decref)

// Has the fields that are present, in the form that a job file gives them. A number that is not finite is null.
json_t *json_from_message(const void *message);

// What summary.json holds.
json_t *json_summary(const Nbody__JobInfo *info);

// Adds a path, which need not be UTF-8, to the object, and gives the object.
json_t *json_with_path(json_t *object, const char *key, const char *path);

// Null if the file is missing or is not JSON.
json_t *json_load_in(const char *folder, const char *name);

// Indented, with a newline at the end.
char *json_text(const json_t *value);

// Prints the value to standard output, and releases it.
void json_print(json_t *value);

// An enumeration's value as users write it: "queued".
char *enum_word(const ProtobufCEnumDescriptor *descriptor, int value);
