// Sorts the bodies and cuts the layers.
#include "kernels/tree/shape.h"

#include "kernels/cpu/tree/passes.h"

constexpr int DIGIT_BITS = 8;
constexpr int DIGITS = 1 << DIGIT_BITS;
constexpr int PARTS_MAX = 64;

static Bounds find_bounds(const Body *bodies, uint32_t count, int threads) {
    Bounds all = bounds_of(bodies[0]);
#pragma omp parallel num_threads(threads)
    {
        Bounds mine = bounds_of(bodies[0]);
#pragma omp for nowait
        for (uint32_t index = 0; index < count; index++)
            mine = bounds_merge(mine, bounds_of(bodies[index]));
#pragma omp critical
        all = bounds_merge(all, mine);
    }
    return all;
}

// One stable pass of a radix sort, from keys[0] and `sorted` to keys[1] and `sorting`, which then change places.
static void sort_by_digit(Tree *tree, uint32_t shift, int threads) {
    uint32_t count = tree->state->count, parts = MIN(threads, PARTS_MAX), length = count / parts + 1;
    uint32_t next[PARTS_MAX][DIGITS] = {{}};
    uint64_t *keys = tree->keys[0], *new_keys = tree->keys[1];
    uint32_t *indices = tree->sorted, *new_indices = tree->sorting;
#pragma omp parallel num_threads(threads)
    {
#pragma omp for
        for (uint32_t part = 0; part < parts; part++)
            for (uint32_t place = part * length; place < MIN(count, (part + 1) * length); place++)
                next[part][keys[place] >> shift & (DIGITS - 1)]++;
#pragma omp single
        for (uint32_t digit = 0, before = 0; digit < DIGITS; digit++)
            for (uint32_t part = 0; part < parts; part++) {
                before += next[part][digit];
                next[part][digit] = before - next[part][digit];
            }
#pragma omp for nowait
        for (uint32_t part = 0; part < parts; part++)
            for (uint32_t place = part * length; place < MIN(count, (part + 1) * length); place++) {
                uint32_t to = next[part][keys[place] >> shift & (DIGITS - 1)]++;
                new_keys[to] = keys[place];
                new_indices[to] = indices[place];
            }
    }
    tree->keys[0] = new_keys;
    tree->keys[1] = keys;
    tree->sorted = new_indices;
    tree->sorting = indices;
}

static void make_keys(const Tree *tree, uint32_t word, uint64_t *keys, int threads) {
#pragma omp parallel for num_threads(threads)
    for (uint32_t place = 0; place < tree->state->count; place++)
        keys[place] = tree_key(tree, tree->sorted[place], word);
}

static void sort_bodies(Tree *tree, int threads) {
    for (uint32_t place = 0; place < tree->state->count; place++)
        tree->sorted[place] = place;
    for (uint32_t word = tree_key_words(tree); word-- > 0;) {
        make_keys(tree, word, tree->keys[0], threads);
        for (uint32_t shift = tree_unsorted_bits(tree); shift < KEY_WORD_BITS; shift += DIGIT_BITS)
            sort_by_digit(tree, shift, threads);
    }
    for (uint32_t word = 1; word < tree_key_words(tree); word++)
        make_keys(tree, word, tree->keys[word], threads);
}

static void mark_and_rank(const Tree *tree, int threads) {
    uint32_t layers = tree->state->top + 1;
#pragma omp parallel for num_threads(threads)
    for (uint32_t word = 0; word < tree->mark_words; word++) {
        uint32_t marks[LAYERS_MAX] = {};
        for (uint32_t bit = 0; bit < MARK_BITS; bit++)
            for (uint32_t layer = tree_height(tree, word * MARK_BITS + bit); layer-- > 0;)
                marks[layer] |= 1U << bit;
        for (uint32_t layer = 0; layer < layers; layer++)
            tree->marks[(size_t)layer * tree->mark_words + word] = marks[layer];
    }
    tree->ranks[0] = 0;
    for (size_t word = 0; word < (size_t)layers * tree->mark_words; word++)
        tree->ranks[word + 1] = tree->ranks[word] + BITS_SET(tree->marks[word]);
}

void cpu_tree_shape(Tree *tree, int threads) {
    uint32_t count = tree->task->count;
    tree->mark_words = tree_mark_words(count);
    tree_begin(tree, find_bounds(tree->task->bodies, count, threads), count);
    sort_bodies(tree, threads);
    mark_and_rank(tree, threads);
#pragma omp parallel for num_threads(threads)
    for (uint32_t place = 0; place <= count; place++)
        tree_link(tree, place);
}
