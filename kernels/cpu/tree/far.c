// The passes over cells: up the layers for multipoles, and down them for locals.
#include "kernels/cpu/tree/passes.h"
#include "kernels/tree/descent.h"

#include <string.h>

enum { CHUNK_SOURCES = 256 };

// One target's walk through its sources.
typedef struct {
    const Tree *tree;
    uint32_t layer;
    Target target;

    Lanes locals[LOCAL_TERMS_MAX]; // each lane sums its own sources
    Lanes multipoles[MULTIPOLE_TERMS_MAX];
    Separation separation;
    int accepted; // lanes filled

    uint32_t deferred[CHUNK_SOURCES], deferred_count, list;
} Walk;

VECTOR_CLONES static void translate_accepted(Walk *walk) {
    // A lane with no source keeps its last one's numbers, which these two cancel.
    for (int lane = walk->accepted; lane < LANES; lane++)
        walk->separation.inverse[lane] = walk->separation.inverse_square[lane] = 0;
    if (walk->tree->accuracy.order == ORDER_LOW)
        expansion_translate(ORDER_LOW, LOCAL_TERMS(ORDER_LOW), &walk->separation, walk->multipoles, walk->locals);
    else
        expansion_translate(ORDER_HIGH, LOCAL_TERMS(ORDER_HIGH), &walk->separation, walk->multipoles, walk->locals);
    walk->accepted = 0;
}

static void store_deferred(Walk *walk) {
    walk->list = list_extend(walk->tree, walk->list, walk->deferred_count);
    if (walk->list != NO_LIST)
        memcpy(&walk->tree->lists[walk->list + CHUNK_HEADER], walk->deferred, walk->deferred_count * sizeof(uint32_t));
    walk->deferred_count = 0;
}

PORTABLE void accept_source(Walk *walk, int order, uint32_t index, const float *offset) {
    int lane = walk->accepted++;
    lanes_load_source(walk->tree, order, index, &walk->target, offset, lane, &walk->separation, walk->multipoles);
    if (walk->accepted == LANES)
        translate_accepted(walk);
}

PORTABLE void visit(Walk *walk, int order, uint32_t root) {
    struct {
        uint32_t next, end;
    } stack[LAYERS_MAX + 1] = {{root, root + 1}};
    for (int depth = 0; depth >= 0;) {
        if (stack[depth].next == stack[depth].end) {
            depth--;
            continue;
        }
        uint32_t index = stack[depth].next++;
        const Cell *source = &walk->tree->cells[index];
        float offset[3];
        cell_seen_from(&walk->target.cell, source->x, source->y, source->z, offset);
        Verdict verdict = target_judge(walk->tree, order, walk->layer, &walk->target, source, offset);
        if (verdict == VERDICT_ACCEPT) {
            accept_source(walk, order, index, offset);
        } else if (verdict == VERDICT_OPEN) {
            depth++;
            stack[depth].next = source->child;
            stack[depth].end = source->child_end;
        } else if (verdict == VERDICT_DEFER) {
            walk->deferred[walk->deferred_count++] = index;
            if (walk->deferred_count == CHUNK_SOURCES)
                store_deferred(walk);
        }
    }
}

PORTABLE void descend_to(const Tree *tree, int order, uint32_t layer, uint32_t index) {
    Walk walk = {.tree = tree, .layer = layer, .target = target_for(tree, layer, index), .list = NO_LIST};
    float locals[LOCAL_TERMS_MAX] = {0};
    Sources inherited = target_inherit(tree, order, layer, &walk.target, index, locals);

    float gradient[3] = {locals[1], locals[2], locals[3]};
    for (Sources run = inherited; run.count > 0; run = sources_after(tree, run))
        for (uint32_t item = 0; item < run.count; item++)
            estimate_add(tree, order, &walk.target, sources_at(tree, run, item), gradient);
    walk.target.allowance = target_allowance(tree, layer, &walk.target, gradient);

    for (Sources run = inherited; run.count > 0; run = sources_after(tree, run))
        for (uint32_t item = 0; item < run.count; item++)
            visit(&walk, order, sources_at(tree, run, item));
    if (walk.accepted > 0)
        translate_accepted(&walk);
    if (walk.deferred_count > 0)
        store_deferred(&walk);

    for (int term = 0; term < LOCAL_TERMS(order); term++)
        for (int lane = 0; lane < LANES; lane++)
            locals[term] += walk.locals[term][lane];
    quads_store(local_quads(tree, order, index), 1, LOCAL_TERMS(order), locals);
    tree->notes[index].list = walk.list;
    tree->notes[index].allowance = walk.target.allowance;
}

VECTOR_CLONES void cpu_tree_far(const Tree *tree, uint32_t layer, uint32_t first, uint32_t end) {
    for (uint32_t index = first; index < end; index++)
        if (tree->accuracy.order == ORDER_LOW)
            descend_to(tree, ORDER_LOW, layer, index);
        else
            descend_to(tree, ORDER_HIGH, layer, index);
}

VECTOR_CLONES void cpu_tree_summarise(const Tree *tree, uint32_t layer, uint32_t first, uint32_t end) {
    for (uint32_t index = first; index < end; index++)
        if (tree->accuracy.order == ORDER_LOW)
            tree_summarise(tree, ORDER_LOW, layer, index);
        else
            tree_summarise(tree, ORDER_HIGH, layer, index);
}
