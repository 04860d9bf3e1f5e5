// The lists of sources that cells hand down. Where a list lies depends on timing; what it holds does not.
#pragma once

#include "kernels/tree/tree.h"

// A list is a chain of chunks in Tree.lists: these words, then the sources' indices in Tree.cells.
enum { CHUNK_PREVIOUS, CHUNK_COUNT, CHUNK_HEADER };

// Reserves a chunk for `count` sources after `previous`. Gives NO_LIST, and fails the evaluation, if there is no room.
PORTABLE uint32_t list_extend(const Tree *tree, uint32_t previous, uint32_t count) {
    unsigned long long words = CHUNK_HEADER + count;
#ifdef __CUDA_ARCH__
    unsigned long long chunk = atomicAdd(&tree->state->list_words, words);
#else
    unsigned long long chunk = __atomic_fetch_add(&tree->state->list_words, words, __ATOMIC_RELAXED);
#endif
    if (chunk + words > tree->room.list_words) {
        tree->task->failure = 1;
        return NO_LIST;
    }
    tree->lists[chunk + CHUNK_PREVIOUS] = previous;
    tree->lists[chunk + CHUNK_COUNT] = count;
    return (uint32_t)chunk;
}

// A run of sources: a chunk, or a whole layer. One with no sources ends a list.
typedef struct {
    uint32_t first, count; // in Tree.lists if `listed`, else in Tree.cells
    uint32_t previous;
    bool listed;
} Sources;

PORTABLE Sources sources_in(const Tree *tree, uint32_t chunk) {
    Sources run = {0, 0, NO_LIST, true};
    if (chunk != NO_LIST) {
        run.first = chunk + CHUNK_HEADER;
        run.count = tree->lists[chunk + CHUNK_COUNT];
        run.previous = tree->lists[chunk + CHUNK_PREVIOUS];
    }
    return run;
}

PORTABLE Sources sources_of_layer(const Tree *tree, uint32_t layer) {
    uint32_t first = tree_layer_first(tree, layer);
    Sources run = {first, tree_layer_end(tree, layer) - first, NO_LIST, false};
    return run;
}

PORTABLE Sources sources_after(const Tree *tree, Sources run) {
    return sources_in(tree, run.previous);
}

PORTABLE uint32_t sources_at(const Tree *tree, Sources run, uint32_t item) {
    return run.listed ? tree->lists[run.first + item] : run.first + item;
}
