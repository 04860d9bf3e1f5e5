// The last pass: each leaf sums the sources that were too near for its locals, and hands its fields over.
#include "kernels/tree/near.h"
#include "kernels/cpu/tree/passes.h"

#include <string.h>

constexpr int BATCH_BODIES = 512;
constexpr int LEAF_VECTORS = LEAF_BODIES / LANES;

// Where a body of no strength is put to fill a vector: far outside any tree.
constexpr float PADDING_DISTANCE = 0x1p24F;

// Bodies, measured from the leaf's centre. A batch is padded to whole vectors.
typedef struct {
    float x[BATCH_BODIES], y[BATCH_BODIES], z[BATCH_BODIES], strength[BATCH_BODIES];
    uint32_t count;
} Batch;

typedef struct {
    const Tree *tree;
    Target leaf;
    uint32_t count;
    bool precise;
    float least_square; // of the pairs summed in fp32
    Field sums[LEAF_BODIES];
    float steepness[LEAF_BODIES];   // see body_is_doubtful
    Lanes distant[LEAF_VECTORS][4]; // from cells that each body accepts though its leaf could not
    Batch batch;
} Sum;

// Sums the batch for every body of the leaf. With `own`, the batch starts with those same bodies.
VECTOR_CLONES static void sum_batch(Sum *sum, bool own) {
    Batch *batch = &sum->batch;
    const Cell *leaf = &sum->leaf.cell;
    float softening_squared = sum->leaf.softening_squared, least = sum->least_square;
    for (; batch->count % LANES; batch->count++) {
        batch->x[batch->count] = batch->y[batch->count] = batch->z[batch->count] = PADDING_DISTANCE;
        batch->strength[batch->count] = 0;
    }
    for (uint32_t target = 0; target < sum->count; target++) {
        const NearBody at = near_body(leaf, sum->tree->bodies[leaf->first + target]);
        float x = 0, y = 0, z = 0, potential = 0, steepness = 0;
        if (own) {
            batch->x[target] = PADDING_DISTANCE;
            batch->strength[target] = 0;
        }
#pragma omp simd simdlen(LANES) reduction(+ : x, y, z, potential, steepness) reduction(min : least)
        for (uint32_t source = 0; source < batch->count; source++) {
            NearPair pair =
                near_pair(at, (NearBody){batch->x[source], batch->y[source], batch->z[source], batch->strength[source]},
                          softening_squared);
            least = pair.square < least ? pair.square : least;
            x += pair.size * pair.x;
            y += pair.size * pair.y;
            z += pair.size * pair.z;
            potential += pair.potential;
            steepness += fabsf(pair.size);
        }
        if (own) {
            sum->steepness[target] = steepness;
            batch->x[target] = at.x;
            batch->strength[target] = at.strength;
        }
        Field *field = &sum->sums[target];
        *field = (Field){field->x + x, field->y + y, field->z + z, field->potential + potential};
    }
    sum->least_square = least;
    batch->count = 0;
}

PORTABLE void add_bodies(Sum *sum, const Cell *source) {
    const Cell *leaf = &sum->leaf.cell;
    const Body *bodies = sum->tree->bodies;
    if (sum->precise) {
        for (uint32_t target = 0; target < sum->count; target++)
            body_add_precisely(sum->tree, leaf->first + target, source->first, source->end, &sum->sums[target]);
        return;
    }
    Batch *batch = &sum->batch;
    if (batch->count + LEAF_BODIES > BATCH_BODIES)
        sum_batch(sum, false);
    size_t to = batch->count;
    for (size_t place = source->first; place < source->end; place++, to++) {
        NearBody body = near_body(leaf, bodies[place]);
        batch->x[to] = body.x;
        batch->y[to] = body.y;
        batch->z[to] = body.z;
        batch->strength[to] = body.strength;
    }
    batch->count = (uint32_t)to;
}

// Adds a cell's multipoles to each body, if every one of them accepts it.
PORTABLE bool add_cell(Sum *sum, uint32_t index) {
    const Tree *tree = sum->tree;
    const Cell *source = &tree->cells[index];
    Target points[LEAF_BODIES];
    float offsets[LEAF_BODIES][3];
    for (uint32_t body = 0; body < sum->count; body++) {
        points[body] = target_at(sum->leaf, tree->bodies[sum->leaf.cell.first + body], sum->leaf.cell.first + body);
        cell_seen_from(&points[body].cell, source->x, source->y, source->z, offsets[body]);
        if (!target_accepts(tree, POINT_ORDER, &points[body], source, offsets[body]))
            return false;
    }
    for (uint32_t first = 0; first < sum->count; first += LANES) {
        Separation separation;
        Lanes multipoles[MULTIPOLE_TERMS];
        for (int lane = 0; lane < LANES; lane++) {
            uint32_t body = MIN(first + lane, sum->count - 1);
            lanes_load_source(tree, POINT_ORDER, index, &points[body], offsets[body], lane, &separation, multipoles);
        }
        expansion_translate(POINT_ORDER, 1, true, &separation, multipoles, sum->distant[first / LANES]);
    }
    return true;
}

VECTOR_CLONES static void add_source(Sum *sum, uint32_t index) {
    const Cell *source = &sum->tree->cells[index];
    if (cell_is_leaf(source))
        add_bodies(sum, source);
    else if (!add_cell(sum, index))
        for (uint32_t child = source->child; child < source->child_end; child++)
            add_source(sum, child);
}

// Gives false if fp32 could not resolve or hold some pair.
static bool sum_sources(Sum *sum, uint32_t index, bool precise) {
    const Tree *tree = sum->tree;
    sum->precise = precise;
    sum->least_square = INFINITY;
    sum->batch.count = 0;
    memset(sum->sums, 0, sizeof sum->sums);
    memset(sum->steepness, 0, sizeof sum->steepness);
    memset(sum->distant, 0, sizeof sum->distant);
    add_source(sum, index);
    sum_batch(sum, !precise);
    for (Sources run = sources_of_cell(tree, LIST_DEFERRED, 0, index); run.count > 0; run = sources_after(run))
        for (uint32_t item = 0; item < run.count; item++)
            add_source(sum, sources_at(run, item));
    sum_batch(sum, false);
    return sum->least_square >= leaf_least_square(tree, &sum->leaf.cell);
}

PORTABLE void finish_leaf(const Sum *sum, uint32_t index) {
    float locals[LOCAL_TERMS];
    quads_load(local_quads(sum->tree, index), 1, LOCAL_TERMS, locals);
    for (uint32_t body = 0; body < sum->count; body++) {
        float distant[4];
        for (int term = 0; term < 4; term++)
            distant[term] = sum->distant[body / LANES][term][body % LANES];
        uint32_t place = sum->leaf.cell.first + body;
        Field field =
            body_add_locals(sum->tree, &sum->leaf.cell, locals, place, field_add_locals(sum->sums[body], distant));
        float size = field_size(field);
        for (bool again = body_is_doubtful(sum->tree, &sum->leaf, sum->steepness[body], size); again;
             again = alone_repeats(sum->tree, &sum->leaf, &size, field)) {
            Target point = target_alone(sum->tree, &sum->leaf, place, size);
            field = cpu_tree_alone(sum->tree, &point);
        }
        body_hand_over(sum->tree, true, place, field);
    }
}

VECTOR_CLONES void cpu_tree_near(const Tree *tree, uint32_t first, uint32_t end) {
    Sum sum;
    sum.tree = tree;
    for (uint32_t index = first; index < end; index++) {
        if (!cell_is_wanted(tree, index))
            continue;
        sum.leaf = leaf_target(tree, index);
        sum.count = sum.leaf.cell.end - sum.leaf.cell.first;
        if (!leaf_may_be_quick(tree, &sum.leaf) || !sum_sources(&sum, index, false))
            sum_sources(&sum, index, true);
        finish_leaf(&sum, index);
    }
}
