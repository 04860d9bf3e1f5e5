#include "proto/spelling.h"

#include <stdbool.h>
#include <string.h>

enum { MAX_WORD = 64 };

// Levenshtein distance, blind to letter case, over the first MAX_WORD bytes.
static size_t edit_distance(const char *first, const char *second) {
    size_t width = strnlen(second, MAX_WORD);
    size_t row[MAX_WORD + 1];
    for (size_t j = 0; j <= width; j++)
        row[j] = j;
    for (size_t i = 0; i < MAX_WORD && first[i]; i++) {
        size_t diagonal = row[0]++;
        for (size_t j = 1; j <= width; j++) {
            size_t replaced = diagonal + (g_ascii_tolower(first[i]) != g_ascii_tolower(second[j - 1]));
            diagonal = row[j];
            row[j] = MIN(replaced, MIN(row[j], row[j - 1]) + 1);
        }
    }
    return row[width];
}

char *spelling_advice(const char *word, const GPtrArray *valid_words) {
    const char *nearest = NULL;
    size_t least = (strlen(word) + 2) / 2; // any further, and half the word would have to change
    GString *all = g_string_new(valid_words->len ? "choose from " : "there is none to choose from");
    for (guint i = 0; i < valid_words->len; i++) {
        const char *candidate = valid_words->pdata[i];
        size_t distance = edit_distance(word, candidate);
        if (distance < least) {
            least = distance;
            nearest = candidate;
        }
        g_string_append_printf(all, "%s%s", i ? ", " : "", candidate);
    }
    if (nearest)
        g_string_printf(all, "did you mean '%s'?", nearest);
    return g_string_free(all, false);
}
