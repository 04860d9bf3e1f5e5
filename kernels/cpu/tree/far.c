// The passes over cells: up the layers for multipoles, and down them for locals.
#include "kernels/cpu/tree/passes.h"
#include "kernels/tree/near.h"

#include <string.h>

constexpr int CHUNK_SOURCES = 256;

// One target's walk through its sources.
typedef struct {
    const Tree *tree;
    uint32_t layer;
    Target target;

    Lanes locals[LOCAL_TERMS]; // each lane sums its own sources
    Lanes multipoles[MULTIPOLE_TERMS];
    Separation separation;
    int accepted; // lanes filled

    uint32_t deferred[CHUNK_SOURCES], deferred_count, list;
    Field pairs; // of a body alone, which defers nothing
} Walk;

VECTOR_CLONES static void translate_accepted(Walk *walk) {
    // A lane with no source keeps its last one's numbers, which these two cancel.
    for (int lane = walk->accepted; lane < LANES; lane++)
        walk->separation.inverse[lane] = walk->separation.inverse_square[lane] = 0;
    expansion_translate(ORDER, ORDER, true, &walk->separation, walk->multipoles, walk->locals);
    walk->accepted = 0;
}

static void store_deferred(Walk *walk) {
    ListStore store = list_store(LIST_DEFERRED, walk->layer);
    walk->list = list_extend(walk->tree, store, walk->list, walk->deferred_count);
    if (walk->list != NO_LIST)
        memcpy(&walk->tree->lists[store][walk->list + CHUNK_HEADER], walk->deferred,
               walk->deferred_count * sizeof(uint32_t));
    walk->deferred_count = 0;
}

PORTABLE void accept_source(Walk *walk, uint32_t index, const float *offset) {
    int lane = walk->accepted++;
    lanes_load_source(walk->tree, ORDER, index, &walk->target, offset, lane, &walk->separation, walk->multipoles);
    if (walk->accepted == LANES)
        translate_accepted(walk);
}

PORTABLE void visit(Walk *walk, bool alone, uint32_t root) {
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
        Verdict verdict = alone ? alone_judge(walk->tree, &walk->target, source, offset)
                                : target_judge(walk->tree, walk->layer, &walk->target, source, offset);
        if (verdict == VERDICT_ACCEPT) {
            accept_source(walk, index, offset);
        } else if (verdict == VERDICT_OPEN) {
            depth++;
            stack[depth].next = source->child;
            stack[depth].end = source->child_end;
        } else if (alone) {
            body_add_precisely(walk->tree, walk->target.cell.first, source->first, source->end, &walk->pairs);
        } else if (verdict == VERDICT_DEFER) {
            walk->deferred[walk->deferred_count++] = index;
            if (walk->deferred_count == CHUNK_SOURCES)
                store_deferred(walk);
        }
    }
}

PORTABLE void descend_to(const Tree *tree, uint32_t layer, uint32_t index) {
    Walk walk = {.tree = tree, .layer = layer, .target = target_for(tree, layer, index), .list = NO_LIST};
    float locals[LOCAL_TERMS] = {};
    if (layer_inherits(tree, layer))
        quads_load(local_quads(tree, index), 1, LOCAL_TERMS, locals);
    Sources inherited = sources_inherited(tree, layer, index);

    float gradient[3] = {locals[1], locals[2], locals[3]};
    for (Sources run = sources_to_estimate(tree, layer, inherited); run.count > 0; run = sources_after(run))
        for (uint32_t item = 0; item < run.count; item++)
            estimate_add(tree, &walk.target, sources_at(run, item), gradient);
    walk.target.per_allowance = target_per_allowance(tree, &walk.target, gradient);

    for (Sources run = inherited; run.count > 0; run = sources_after(run))
        for (uint32_t item = 0; item < run.count; item++)
            visit(&walk, false, sources_at(run, item));
    if (walk.accepted > 0)
        translate_accepted(&walk);
    if (walk.deferred_count > 0)
        store_deferred(&walk);

    for (int term = 0; term < LOCAL_TERMS; term++)
        for (int lane = 0; lane < LANES; lane++)
            locals[term] += walk.locals[term][lane];
    if (layer == 0)
        quads_store(local_quads(tree, index), 1, LOCAL_TERMS, locals);
    for (uint32_t child = walk.target.cell.child; layer > 0 && child < walk.target.cell.child_end; child++) {
        float copy[LOCAL_TERMS];
        memcpy(copy, locals, sizeof copy);
        locals_hand_down(tree, &walk.target.cell, child, copy);
    }
    tree->notes[index].lists[LIST_DEFERRED] = walk.list;
    tree->notes[index].per_allowance = walk.target.per_allowance;
    tree->notes[index].worst = fmaxf(walk.target.worst, worst_inherited(tree, layer, index));
}

VECTOR_CLONES Field cpu_tree_alone(const Tree *tree, const Target *point) {
    Walk walk = {.tree = tree, .target = *point};
    Sources top = sources_of_layer(tree, tree->state->top);
    for (uint32_t item = 0; item < top.count; item++)
        visit(&walk, true, sources_at(top, item));
    translate_accepted(&walk);
    for (int lane = 0; lane < LANES; lane++) {
        float point_locals[4] = {walk.locals[0][lane], walk.locals[1][lane], walk.locals[2][lane],
                                 walk.locals[3][lane]};
        walk.pairs = field_add_locals(walk.pairs, point_locals);
    }
    return walk.pairs;
}

VECTOR_CLONES void cpu_tree_far(const Tree *tree, uint32_t layer, uint32_t first, uint32_t end) {
    for (uint32_t index = first; index < end; index++)
        if (cell_is_wanted(tree, index))
            descend_to(tree, layer, index);
}

VECTOR_CLONES void cpu_tree_summarise(const Tree *tree, uint32_t layer, uint32_t first, uint32_t end) {
    for (uint32_t index = first; index < end; index++)
        tree_summarise(tree, layer, index, 0, true);
}
