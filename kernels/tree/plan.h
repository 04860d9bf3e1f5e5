// What the host decides about a tree, for either back end: its settings, its room and the layout of its memory.
#pragma once

#include "kernels/tree/tree.h"

#include <glib.h>

G_BEGIN_DECLS

// The tolerances that a tree serves. A looser one would save little, and a tighter one is beyond fp32.
constexpr double TREE_LOOSEST_TOLERANCE = 1e-2;
constexpr double TREE_LEAST_TOLERANCE = 1e-6;

// `setting` is the tolerance as the self-check has tightened it. With `precise`, every near pair is summed in fp64.
TreeAccuracy tree_accuracy(double tolerance, double setting, bool precise, bool potentials);

// Room that is no less than `room`, and enough for most distributions of this many bodies.
TreeRoom tree_room_for(TreeRoom room, uint32_t bodies);

// Gives more of whatever a failed evaluation lacked, or more parts. False if no room could hold its lists.
bool tree_room_grow(TreeRoom *room, uint32_t *parts, const TreeState *state);

// The next number of key bits to try.
uint32_t tree_key_bits_after(uint32_t bits);

// Points a tree's own arrays into a block of memory, by its room, and gives the block's size. `block` may be null.
size_t tree_lay_out(Tree *tree, char *block);

// Points the others into scratch space, of TREE_BORROWED_BYTES for each of `most` bodies.
constexpr int TREE_BORROWED_BYTES = sizeof(Body) + KEY_WORDS * sizeof(uint64_t) + 3 * sizeof(uint32_t);
void tree_borrow(Tree *tree, void *scratch, size_t most);

// The length of a row of Tree.marks, and that of Tree.marks and Tree.ranks, for an evaluation of at most `most` bodies.
uint32_t tree_mark_words(uint32_t most);
size_t tree_rank_count(uint32_t most);

G_END_DECLS
