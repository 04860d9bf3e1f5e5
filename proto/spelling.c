#include "proto/spelling.h"

#include <string.h>

constexpr int MAX_WORD = 64;

static bool same_letter(char first, char second) {
    return g_ascii_tolower(first) == g_ascii_tolower(second);
}

// The letters to add, drop, replace or swap with a neighbour, over the first MAX_WORD bytes.
static size_t edit_distance(const char *first, const char *second) {
    size_t height = strnlen(first, MAX_WORD), width = strnlen(second, MAX_WORD);
    int cost[MAX_WORD + 1][MAX_WORD + 1];
    for (size_t i = 0; i <= height; i++) {
        for (size_t j = 0; j <= width; j++) {
            cost[i][j] = (int)(i + j);
            if (i > 0 && j > 0)
                cost[i][j] = MIN(cost[i - 1][j - 1] + !same_letter(first[i - 1], second[j - 1]),
                                 MIN(cost[i - 1][j], cost[i][j - 1]) + 1);
            if (i > 1 && j > 1 && same_letter(first[i - 1], second[j - 2]) && same_letter(first[i - 2], second[j - 1]))
                cost[i][j] = MIN(cost[i][j], cost[i - 2][j - 2] + 1);
        }
    }
    return (size_t)cost[height][width];
}

char *spelling_advice(const char *word, const GPtrArray *valid_words) {
    const char *nearest = nullptr;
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
