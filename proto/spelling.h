// Suggests what a misspelt word was meant to be.
#pragma once

#include <glib.h>

G_BEGIN_DECLS

// The end of an error message: "did you mean 'softening'?" if one of the valid words is near, else all of them.
char *spelling_advice(const char *word, const GPtrArray *valid_words);

G_END_DECLS
