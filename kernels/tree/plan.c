#include "kernels/tree/plan.h"

#include "kernels/tree/expansion.h"
#include "kernels/tree/lists.h"

TreeAccuracy tree_accuracy(double tolerance, bool precise) {
    return (TreeAccuracy){
        .widest = 0.85F,
        .negligible = (float)(0.001 * tolerance),
        .share = (float)(10 * tolerance),
        .doubt = (float)(30 * tolerance),
        .resolution = precise ? INFINITY : (float)(0x1p-24 / tolerance),
        .cost = (float)pow(1e-3 / tolerance, 1.0 / 3),
        .own = 0.05F,
        .open = 1.3F,
        .open_leaf = 0.7F,
        .noise = 25,
        .ta = 2.4F,
        .tg = 0.25F,
    };
}

TreeRoom tree_room_for(TreeRoom room, uint32_t bodies) {
    enum { BODIES_PER_CELL = 13, SPARE_CELLS = 1024, LIST_WORDS_PER_CELL = 128 };
    room.bodies = MAX(room.bodies, bodies);
    room.cells = MAX(room.cells, room.bodies / BODIES_PER_CELL + SPARE_CELLS);
    for (int kind = 0; kind < LIST_KINDS; kind++)
        room.list_words[kind] = MAX(room.list_words[kind], MIN((uint64_t)room.cells * LIST_WORDS_PER_CELL, NO_LIST));
    return room;
}

TreeRoom tree_room_after(TreeRoom room, const TreeState *state) {
    if (state->cells_wanted)
        room.cells = state->cells_wanted + state->cells_wanted / 4;
    // A list that was lost is not handed down, so the need may be greater than what was asked.
    for (ListKind kind = 0; kind < LIST_KINDS; kind++)
        if (lists_need(state, kind) > room.list_words[kind])
            room.list_words[kind] = MIN(lists_need(state, kind) / 4 * 5, NO_LIST);
    return room;
}

uint32_t tree_key_bits_after(uint32_t bits) {
    // The sort takes a pass for each 8 bits, and most trees need few of them.
    static const uint32_t choices[] = {16, 24, 32, 40, 48, KEY_WORD_BITS, 2 * KEY_WORD_BITS, KEY_BITS};
    size_t next = 0;
    while (next + 1 < G_N_ELEMENTS(choices) && choices[next] <= bits)
        next++;
    return choices[next];
}

uint32_t tree_mark_words(uint32_t most) {
    return most / MARK_BITS + 1;
}

size_t tree_rank_count(uint32_t most) {
    return (size_t)(tree_top_layer(most) + 1) * tree_mark_words(most) + 1;
}

static void *take(char *block, size_t *used, size_t count, size_t size) {
    enum { ALIGNMENT = 256 };
    size_t start = *used;
    *used += (count * size + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
    return block ? block + start : NULL;
}

size_t tree_lay_out(Tree *tree, char *block) {
    TreeRoom room = tree->room;
    size_t used = 0;
    tree->state = take(block, &used, 1, sizeof *tree->state);
    tree->marks = take(block, &used, tree_rank_count(room.bodies), sizeof *tree->marks);
    tree->ranks = take(block, &used, tree_rank_count(room.bodies), sizeof *tree->ranks);
    tree->cells = take(block, &used, room.cells, sizeof *tree->cells);
    tree->notes = take(block, &used, room.cells, sizeof *tree->notes);
    tree->multipoles = take(block, &used, (size_t)room.cells + MULTIPOLE_GROUP, QUADS(MULTIPOLE_TERMS) * sizeof(Quad));
    tree->locals = take(block, &used, room.cells, QUADS(LOCAL_TERMS) * sizeof(Quad));
    for (int kind = 0; kind < LIST_KINDS; kind++)
        tree->lists[kind] = take(block, &used, room.list_words[kind], sizeof(uint32_t));
    tree->sample = take(block, &used, 1, sizeof *tree->sample);
    tree->spare = take(block, &used, room.spare_bytes, 1);
    return used;
}

void tree_borrow(Tree *tree, void *scratch, size_t most) {
    tree->bodies = scratch;
    uint64_t *keys = (uint64_t *)(tree->bodies + most);
    for (uint32_t word = 0; word < KEY_WORDS; word++)
        tree->keys[word] = keys + word * most;
    tree->sorted = (uint32_t *)(keys + KEY_WORDS * most);
    tree->sorting = tree->sorted + most;
    tree->origins = tree->sorting + most;
}
