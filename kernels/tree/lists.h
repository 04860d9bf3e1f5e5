// The lists of sources that cells keep. Where a list lies depends on timing; what it holds does not.
#pragma once

#include "kernels/tree/tree.h"

// A list is a chain of chunks in Tree.lists: these words, then the sources' indices in Tree.cells.
enum { CHUNK_PREVIOUS, CHUNK_COUNT, CHUNK_HEADER };

PORTABLE ListStore list_store(ListKind kind, uint32_t layer) {
    return kind == LIST_DEFERRED && layer > 0 ? STORE_LASTING : STORE_PASSING;
}

// Reserves a chunk for `count` sources after `previous`. Gives NO_LIST, and fails the evaluation, if there is no room.
PORTABLE uint32_t list_extend(const Tree *tree, ListStore store, uint32_t previous, uint32_t count) {
    unsigned long long words = CHUNK_HEADER + count;
#ifdef __CUDA_ARCH__
    unsigned long long chunk = atomicAdd(&tree->state->asked[store].now, words);
#else
    unsigned long long chunk = __atomic_fetch_add(&tree->state->asked[store].now, words, __ATOMIC_RELAXED);
#endif
    if (chunk + words > tree->room.list_words[store]) {
        tree->task->failure = 1;
        return NO_LIST;
    }
    tree->lists[store][chunk + CHUNK_PREVIOUS] = previous;
    tree->lists[store][chunk + CHUNK_COUNT] = count;
    return (uint32_t)chunk;
}

PORTABLE unsigned long long lists_need(const TreeState *state, ListStore store) {
    return state->asked[store].now > state->asked[store].most ? state->asked[store].now : state->asked[store].most;
}

// They stay as they are until the next is made.
PORTABLE void lists_drop_passing(const Tree *tree) {
    tree->state->asked[STORE_PASSING].most = lists_need(tree->state, STORE_PASSING);
    tree->state->asked[STORE_PASSING].now = 0;
}

// A run of sources: a chunk, or a whole layer. One with no sources ends a list.
typedef struct {
    const uint32_t *words; // that hold the chunk, or null
    uint32_t first, count; // in those, or else in Tree.cells
    uint32_t previous;
} Sources;

PORTABLE Sources sources_in_chunk(const uint32_t *words, uint32_t chunk) {
    Sources run = {words, 0, 0, NO_LIST};
    if (chunk != NO_LIST) {
        run.first = chunk + CHUNK_HEADER;
        run.count = words[chunk + CHUNK_COUNT];
        run.previous = words[chunk + CHUNK_PREVIOUS];
    }
    return run;
}

PORTABLE Sources sources_of_cell(const Tree *tree, ListKind kind, uint32_t layer, uint32_t cell) {
    return sources_in_chunk(tree->lists[list_store(kind, layer)], tree->notes[cell].lists[kind]);
}

PORTABLE Sources sources_of_layer(const Tree *tree, uint32_t layer) {
    uint32_t first = tree_layer_first(tree, layer);
    Sources run = {nullptr, first, tree_layer_end(tree, layer) - first, NO_LIST};
    return run;
}

PORTABLE Sources sources_after(Sources run) {
    return sources_in_chunk(run.words, run.previous);
}

PORTABLE uint32_t sources_at(Sources run, uint32_t item) {
    return run.words ? run.words[run.first + item] : run.first + item;
}
