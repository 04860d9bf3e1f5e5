// Puts absorbed particles in order of step and id. The device writes them in the order of its atomics.
#include "kernels/state.h"

enum { DIGIT_BITS = 8, DIGITS = 1 << DIGIT_BITS };

typedef struct {
    uint64_t value;
    size_t row;
} Key;

// A stable radix sort, which skips the digits that all keys share. It leaves the result in *keys.
static void sort_keys(Key **keys, Key **spare, size_t count) {
    uint64_t differences = 0;
    for (size_t i = 0; i < count; i++)
        differences |= (*keys)[i].value ^ (*keys)[0].value;
    for (int shift = 0; shift < 64; shift += DIGIT_BITS) {
        if ((differences >> shift) % DIGITS == 0)
            continue;
        Key *from = *keys, *to = *spare;
        size_t starts[DIGITS + 1] = {0};
        for (size_t i = 0; i < count; i++)
            starts[(from[i].value >> shift) % DIGITS + 1]++;
        for (size_t digit = 1; digit < DIGITS; digit++)
            starts[digit] += starts[digit - 1];
        for (size_t i = 0; i < count; i++)
            to[starts[(from[i].value >> shift) % DIGITS]++] = from[i];
        *keys = to;
        *spare = from;
    }
}

// The rows of one step.
static void sort_by_id(Absorbed *rows, size_t count) {
    g_autofree Key *keys = g_new(Key, count);
    g_autofree Key *spare = g_new(Key, count);
    for (size_t i = 0; i < count; i++)
        keys[i] = (Key){rows[i].slot.particle.id, i};
    sort_keys(&keys, &spare, count);
    g_autofree Absorbed *unsorted = g_memdup2(rows, count * sizeof *rows);
    for (size_t i = 0; i < count; i++)
        rows[i] = unsorted[keys[i].row];
}

// A step's rows are all written before the next step's.
void absorbed_sort(Absorbed *rows, size_t count) {
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && rows[end].step == rows[first].step)
            end++;
        if (end - first > 1)
            sort_by_id(rows + first, end - first);
    }
}
