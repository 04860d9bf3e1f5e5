// From bodies to cells: keys, the layers' boundaries, and the links between cells. Each function does one body's part.
#pragma once

#include "kernels/tree/tree.h"

typedef struct {
    double low[3], high[3];
    double strongest;
} Bounds;

PORTABLE Bounds bounds_of(Body body) {
    Bounds bounds = {{body.x, body.y, body.z}, {body.x, body.y, body.z}, fabs(body.strength)};
    return bounds;
}

PORTABLE Bounds bounds_merge(Bounds a, Bounds b) {
    for (int axis = 0; axis < 3; axis++) {
        a.low[axis] = b.low[axis] < a.low[axis] ? b.low[axis] : a.low[axis];
        a.high[axis] = b.high[axis] > a.high[axis] ? b.high[axis] : a.high[axis];
    }
    a.strongest = b.strongest > a.strongest ? b.strongest : a.strongest;
    return a;
}

// The power of two that takes a size to about 2^16. That leaves fp32 the range for strength / distance^3 at distances
// down to the last bit of a double, and for strengths 25 decades under the strongest.
PORTABLE double tree_scale_for(double size) {
    return size > 0x1p-900 && size < 0x1p900 ? ldexp(1.0, 15 - ilogb(size)) : 1;
}

PORTABLE void tree_begin(const Tree *tree, Bounds bounds, uint32_t count) {
    TreeState *state = tree->state;
    double extent = 0;
    for (int axis = 0; axis < 3; axis++)
        extent = fmax(extent, bounds.high[axis] - bounds.low[axis]);
    double key_scale = extent > 0x1p-900 ? 0x1.ffffp62 / extent : 0;
    for (int axis = 0; axis < 3; axis++) {
        // Doubles are finest near 0, and measuring from the nearest point to it keeps those digits.
        double anchor = fmin(fmax(0.0, bounds.low[axis]), bounds.high[axis]);
        state->anchor[axis] = anchor;
        state->key_offset[axis] = -(int64_t)((bounds.low[axis] - anchor) * key_scale);
    }
    double per_length = tree_scale_for(fmax(extent, tree->softening)), per_strength = tree_scale_for(bounds.strongest);
    state->key_scale = key_scale;
    state->per_length = per_length;
    state->per_strength = per_strength;
    state->potential_unit = per_length / per_strength;
    state->field_unit = per_length / per_strength * per_length;
    state->softening_squared = tree->softening * per_length * (tree->softening * per_length);
    state->count = count;
    state->top = tree_top_layer(count);
    state->lacks_key_bits = state->cells_wanted = state->doubtful = 0;
    for (int store = 0; store < STORES; store++)
        state->asked[store].now = state->asked[store].most = 0;
}

// One word's bits of a coordinate, each followed by two zeros.
PORTABLE uint64_t key_part(const TreeState *state, double position, int axis, uint32_t word) {
    constexpr int PART_BITS = KEY_WORD_BITS / 3;
    uint64_t bits =
        (uint64_t)((int64_t)((position - state->anchor[axis]) * state->key_scale) + state->key_offset[axis]);
    bits = bits >> PART_BITS * (KEY_WORDS - 1 - word) & ((1 << PART_BITS) - 1);
    bits = (bits | bits << 32) & UINT64_C(0x001f00000000ffff);
    bits = (bits | bits << 16) & UINT64_C(0x001f0000ff0000ff);
    bits = (bits | bits << 8) & UINT64_C(0x100f00f00f00f00f);
    bits = (bits | bits << 4) & UINT64_C(0x10c30c30c30c30c3);
    return (bits | bits << 2) & UINT64_C(0x1249249249249249);
}

// The low bits of the first word that are not sorted. They are 0 in every key.
PORTABLE uint32_t tree_unsorted_bits(const Tree *tree) {
    return tree->key_bits < KEY_WORD_BITS ? KEY_WORD_BITS - tree->key_bits : 0;
}

PORTABLE uint64_t tree_key(const Tree *tree, uint32_t index, uint32_t word) {
    const TreeState *state = tree->state;
    Body body = tree->task->bodies[index];
    uint64_t key = key_part(state, body.x, 0, word) << 2 | key_part(state, body.y, 1, word) << 1 |
                   key_part(state, body.z, 2, word);
    return key >> tree_unsorted_bits(tree) << tree_unsorted_bits(tree);
}

// The leading bits that the keys at two places share. Equal keys go on with the bits of their places.
PORTABLE int shared_bits(const Tree *tree, uint32_t a, uint32_t b) {
    for (uint32_t word = 0; word < KEY_WORDS; word++) {
        uint64_t differing = word < tree_key_words(tree) ? tree->keys[word][a] ^ tree->keys[word][b] : 0;
        if (differing)
            return (int)word * KEY_WORD_BITS + LEADING_ZEROS_64(differing) - 1;
    }
    return KEY_BITS + LEADING_ZEROS((a ^ b) | 1); // a may be b
}

// The keys that share some leading bits with the one at a place.
typedef struct {
    uint32_t place;
    int bits;
    uint32_t above, below;     // how many places are looked at
    uint64_t first_word, mask; // enough to tell them by, if the node is `shallow`
} Node;

PORTABLE bool node_reaches(const Tree *tree, const Node *node, bool shallow, int direction, uint32_t distance) {
    bool looks = distance <= (direction > 0 ? node->above : node->below);
    uint32_t place = looks ? node->place + direction * distance : node->place;
    return looks & (shallow ? ((tree->keys[0][place] ^ node->first_word) & node->mask) == 0
                            : shared_bits(tree, node->place, place) >= node->bits);
}

// Searches both ways at once, so that the loads overlap.
PORTABLE uint32_t node_size(const Tree *tree, const Node *node, bool shallow) {
    uint32_t above = 0, below = 0, stride = LEAF_BODIES;
    while (node_reaches(tree, node, shallow, 1, stride) + node_reaches(tree, node, shallow, -1, stride) > 0)
        stride *= 2;
    for (stride /= 2; stride > 0; stride /= 2) {
        above += node_reaches(tree, node, shallow, 1, above + stride) ? stride : 0;
        below += node_reaches(tree, node, shallow, -1, below + stride) ? stride : 0;
    }
    return 1 + above + below;
}

// The number of bodies whose keys share `bits` with the one at `place`. Exact up to `most`, and past it otherwise.
PORTABLE uint32_t node_bodies(const Tree *tree, uint32_t place, int bits, uint32_t most) {
    uint32_t after = tree->state->count - 1 - place;
    Node node = {place, bits, after < most ? after : most, place < most ? place : most, tree->keys[0][place], 0};
    if (bits > (tree_key_words(tree) == 1 ? KEY_BITS : KEY_WORD_BITS))
        return node_size(tree, &node, false);
    node.mask = UINT64_MAX << (bits < KEY_WORD_BITS ? KEY_WORD_BITS - bits : 0);
    return node_size(tree, &node, true);
}

PORTABLE bool bodies_coincide(const Tree *tree, uint32_t a, uint32_t b) {
    Body one = tree->task->bodies[tree->sorted[a]], other = tree->task->bodies[tree->sorted[b]];
    return one.x == other.x && one.y == other.y && one.z == other.z;
}

// The number of layers in which a cell starts at a place in the sorted order.
// It also notices when more key bits would give other cells, which makes the tree independent of Tree.key_bits.
PORTABLE uint32_t tree_height(const Tree *tree, uint32_t place) {
    uint32_t count = tree->state->count, top = tree->state->top;
    if (place > count || count == 0)
        return 0;
    if (place == 0 || place == count)
        return top + 1;
    int bits = shared_bits(tree, place - 1, place);
    uint32_t most = (uint32_t)tree_layer_bodies(top), height = 0;
    uint32_t bodies = node_bodies(tree, place, bits < KEY_BITS ? bits : (int)KEY_BITS, most);
    if (bits >= KEY_BITS && bodies > LEAF_BODIES) {
        if (tree->key_bits < KEY_BITS && !bodies_coincide(tree, place - 1, place)) {
            tree->state->lacks_key_bits = 1;
            tree->task->failure = 1;
        }
        bodies = node_bodies(tree, place, bits, most);
    }
    while (height <= top && bodies > tree_layer_bodies(height))
        height++;
    return height;
}

PORTABLE bool is_marked(const Tree *tree, uint32_t layer, uint32_t place) {
    return tree->marks[(size_t)layer * tree->mark_words + place / MARK_BITS] >> place % MARK_BITS & 1;
}

// The cell of a layer that holds a place.
PORTABLE uint32_t cell_holding(const Tree *tree, uint32_t layer, uint32_t place) {
    size_t word = (size_t)layer * tree->mark_words + place / MARK_BITS;
    return tree->ranks[word] + BITS_SET(tree->marks[word] << (MARK_BITS - 1 - place % MARK_BITS)) - 1;
}

// Writes the cells that start or end at a place.
PORTABLE void link_cells(const Tree *tree, uint32_t place) {
    uint32_t top = tree->state->top, below = 0;
    for (uint32_t layer = 0; layer <= top && is_marked(tree, layer, place); layer++) {
        uint32_t cell = cell_holding(tree, layer, place);
        tree->cells[cell].first = place;
        tree->cells[cell].child = below;
        if (layer < top)
            tree->notes[cell].parent = cell_holding(tree, layer + 1, place);
        if (place > 0) {
            tree->cells[cell - 1].end = place;
            tree->cells[cell - 1].child_end = below;
        }
        below = cell;
    }
}

// Copies a body into its leaf. The order within a leaf is the task's, as the keys' would depend on Tree.key_bits.
PORTABLE void place_body(const Tree *tree, uint32_t place) {
    // A leaf spans two words of marks at most.
    uint32_t word = place / MARK_BITS, bit = place % MARK_BITS;
    uint32_t before = tree->marks[word] << (MARK_BITS - 1 - bit), after = tree->marks[word] >> bit >> 1;
    uint32_t first =
        before ? place - LEADING_ZEROS(before) : word * MARK_BITS - 1 - LEADING_ZEROS(tree->marks[word - 1]);
    uint32_t end =
        after ? place + 1 + TRAILING_ZEROS(after) : (word + 1) * MARK_BITS + TRAILING_ZEROS(tree->marks[word + 1]);
    uint32_t index = tree->sorted[place], to = first;
    Body body = tree->task->bodies[index];
    for (uint32_t other = first; other < end; other++)
        to += tree->sorted[other] < index;
    double scale = tree->state->per_length;
    Body scaled = {body.x * scale, body.y * scale, body.z * scale, body.strength * tree->state->per_strength};
    tree->bodies[to] = scaled;
    tree->origins[to] = index;
}

// For every place up to and including the count, once the marks are ranked.
PORTABLE void tree_link(const Tree *tree, uint32_t place) {
    TreeState *state = tree->state;
    if (place > state->count || state->count == 0 || state->lacks_key_bits)
        return;
    uint32_t cells = tree_layer_first(tree, state->top + 1);
    if (cells > tree->room.cells) {
        if (place == 0) {
            state->cells_wanted = cells;
            tree->task->failure = 1;
        }
        return;
    }
    link_cells(tree, place);
    if (place < state->count)
        place_body(tree, place);
}
