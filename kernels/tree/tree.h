// The data of the fast multipole solver. docs/tree.md describes the method.
//
// Bodies are sorted along a Morton curve, which implies a binary radix tree of any depth. Only a few cuts through that
// tree are kept, called layers: layer k holds the greatest nodes with at most tree_layer_bodies(k) bodies. So the
// number of passes depends on the count alone, however deep the clustering. Cells of layer 0 are leaves.
#pragma once

#include "kernels/tree/sample.h"

constexpr int LEAF_BODIES = 32;
constexpr int LAYER_SHIFT = 2; // a layer's cells hold 1 << LAYER_SHIFT times as many bodies as those of the layer below
constexpr int TOP_CELLS = 16; // the top layer is the lowest that would have no more cells than this, were they all full
// The highest, which have too few cells to keep a device busy, and so are never targets.
constexpr int SOURCE_LAYERS = 3;
constexpr int LAYERS_MAX = 12; // enough for 2^31 bodies
constexpr int KEY_WORD_BITS = 63;
constexpr int KEY_WORDS = 3;
constexpr int KEY_BITS = KEY_WORDS * KEY_WORD_BITS;
constexpr int MARK_BITS = 32;

// Of an expansion that acts on a cell, and of one that acts on a single body.
constexpr int ORDER = 6;
constexpr int POINT_ORDER = 4;

// Lengths and strengths in cells, expansions and Tree.bodies are in the units of TreeState.
typedef struct __attribute__((aligned(16))) {
    double x, y, z;
    float radius;              // 0 only if all its bodies are at the centre
    float size;                // of its multipoles, as a strength: what the error of a far interaction scales with
    uint32_t first, end;       // in Tree.bodies
    uint32_t child, child_end; // in Tree.cells
} Cell;

// A target's sources: those too near to accept, which it hands down, and those that wait to be translated.
typedef enum { LIST_DEFERRED, LIST_ACCEPTED, LIST_KINDS } ListKind;

// Only the lists that are handed down last through an evaluation. The others are dropped after each part of a layer.
typedef enum { STORE_LASTING, STORE_PASSING, STORES } ListStore;

constexpr uint32_t NO_LIST = UINT32_MAX;

// What only a cell itself, its parent and its children read.
typedef struct __attribute__((aligned(16))) {
    float half[3]; // of the edges of its bounding box
    float squares; // the sum of its bodies' squared strengths
    uint32_t parent;
    uint32_t lists[LIST_KINDS]; // the last chunk of each, or NO_LIST
    float per_allowance;        // 1 / the error in its field that one far interaction may make
    float worst;                // the greatest error that it or an ancestor accepted
    bool wanted;                // whether the field of any of its bodies is
} CellNotes;

typedef struct __attribute__((aligned(16))) {
    float term[4];
} Quad;

// What an evaluation finds out for itself.
typedef struct {
    double anchor[3], key_scale; // a position's integer coordinates are (position - anchor) key_scale + key_offset
    int64_t key_offset[3];
    double per_length, per_strength;   // powers of two
    double field_unit, potential_unit; // lead back to the task's units
    double softening_squared;
    uint32_t count, top;
    uint32_t lacks_key_bits, cells_wanted; // either, if not 0, ends the evaluation
    uint32_t doubtful;                     // bodies that wait to walk the tree alone

    // Words asked of Tree.lists, which may be more than they have. Each counter has a cache line of its own.
    struct __attribute__((aligned(128))) {
        unsigned long long now, most; // the second is of earlier lists, which have been dropped
    } asked[STORES];
} TreeState;

// No result depends on any of these: an evaluation that lacks room fails instead.
typedef struct {
    uint32_t bodies, cells, list_words[STORES];
    size_t spare_bytes;
} TreeRoom;

typedef struct {
    float negligible; // an error, as a share of a source's own field, that is always allowed
    float excessive;  // and one that never is
    float share;      // of a body's estimated field that makes its allowance
    float doubt;      // a body is summed again, alone, if its leaf's worst error is more than this share of its field
    float resolution; // pairs nearer than this many radii of their leaf are beyond fp32, so the leaf is summed in fp64
    float cost;       // of a body, roughly, as a multiple of that at the default tolerance
} TreeAccuracy;

typedef struct {
    FieldTask *task;
    double softening; // in the task's units
    uint32_t stride;  // only every stride-th body's field is wanted
    TreeAccuracy accuracy;
    TreeRoom room;
    uint32_t key_bits;   // how many of the keys' leading bits are sorted; like the room, it changes no result
    uint32_t parts;      // into which the leaves are cut, at least; the same goes for this
    uint32_t mark_words; // in each layer's row of `marks`

    // In the engine's scratch space.
    Body *bodies;               // leaf by leaf, and within a leaf in the task's order
    uint64_t *keys[KEY_WORDS];  // in sorted order; the first two are also the sort's buffers
    uint32_t *sorted, *sorting; // indices in the task, in the order of the keys, and the sort's other buffer
    uint32_t *origins;          // the same for `bodies`

    // In the tree's own block.
    TreeState *state;
    uint32_t *marks; // a row of bits for each layer: set where a cell starts, and at the count
    uint32_t *ranks; // the number of bits set before each word of `marks`, so the index of a cell
    Cell *cells;     // layer by layer, with an unused one after each
    CellNotes *notes;
    Quad *multipoles;        // see multipole_quad
    Quad *locals;            // cell by cell
    uint32_t *lists[STORES]; // see lists.h
    Sample *sample;
    void *spare; // the back end's own work space
} Tree;

PORTABLE uint64_t tree_layer_bodies(uint32_t layer) {
    return (uint64_t)LEAF_BODIES << (LAYER_SHIFT * layer);
}

PORTABLE uint32_t tree_top_layer(uint32_t count) {
    uint32_t top = 1;
    while (tree_layer_bodies(top) * TOP_CELLS < count)
        top++;
    return top;
}

// Where the descent starts.
PORTABLE uint32_t tree_start_layer(uint32_t top) {
    return top > SOURCE_LAYERS ? top - SOURCE_LAYERS : 0;
}

PORTABLE uint32_t tree_key_words(const Tree *tree) {
    return (tree->key_bits + KEY_WORD_BITS - 1) / KEY_WORD_BITS;
}

PORTABLE bool tree_stands(const Tree *tree) {
    return tree->state->count > 0 && !tree->state->lacks_key_bits && !tree->state->cells_wanted;
}

PORTABLE uint32_t tree_layer_first(const Tree *tree, uint32_t layer) {
    return tree->ranks[(size_t)layer * tree->mark_words];
}

PORTABLE uint32_t tree_layer_end(const Tree *tree, uint32_t layer) {
    return tree_layer_first(tree, layer + 1) - 1;
}

// A cell of a higher layer that passes has the same bodies as a leaf.
PORTABLE bool cell_is_leaf(const Cell *cell) {
    return cell->end - cell->first <= LEAF_BODIES;
}

// A share of a layer's cells, so that its passing lists fit in memory and no launch lasts long.
typedef struct {
    uint32_t layer, index, count;
} Part;

typedef struct {
    uint32_t first, end;
} CellRange;

PORTABLE Part part_first(uint32_t layer, uint32_t leaf_parts) {
    Part part = {layer, 0, ((leaf_parts - 1) >> LAYER_SHIFT * layer) + 1};
    return part;
}

PORTABLE CellRange part_cells(const Tree *tree, Part part) {
    uint32_t first = tree_layer_first(tree, part.layer);
    uint64_t cells = tree_layer_end(tree, part.layer) - first;
    CellRange range = {first + (uint32_t)(cells * part.index / part.count),
                       first + (uint32_t)(cells * (part.index + 1) / part.count)};
    return range;
}

PORTABLE bool cell_is_wanted(const Tree *tree, uint32_t cell) {
    return tree->stride == 1 || tree->notes[cell].wanted;
}

#ifdef __CUDA_ARCH__
#define LEADING_ZEROS(word) __clz((int)(word))
#define LEADING_ZEROS_64(word) __clzll((long long)(word))
#define TRAILING_ZEROS(word) (__ffs((int)(word)) - 1)
#define BITS_SET(word) __popc(word)
#else
#define LEADING_ZEROS(word) __builtin_clz(word)
#define LEADING_ZEROS_64(word) __builtin_clzll(word)
#define TRAILING_ZEROS(word) __builtin_ctz(word)
#define BITS_SET(word) __builtin_popcount(word)
#endif
