#include "kernels/tree/plan.h"

#include "kernels/tree/expansion.h"
#include "kernels/tree/lists.h"

TreeAccuracy tree_accuracy(double tolerance, double setting, bool precise, bool potentials) {
    return (TreeAccuracy){
        .negligible = (float)(0.001 * setting),
        // Where close neighbours make every field strong, an error that is small beside it can still spoil a potential.
        .excessive = potentials ? (float)(50 * setting) : INFINITY,
        .share = (float)(20 * setting),
        .doubt = (float)(10 * tolerance),
        .resolution = precise ? INFINITY : (float)(0x1p-24 / setting),
        .cost = (float)cbrt(1e-3 / setting),
    };
}

TreeRoom tree_room_for(TreeRoom room, uint32_t bodies) {
    enum { BODIES_PER_CELL = 13, SPARE_CELLS = 1024 };
    const uint64_t words_per_cell[STORES] = {[STORE_LASTING] = 64, [STORE_PASSING] = 224};
    room.bodies = MAX(room.bodies, bodies);
    room.cells = MAX(room.cells, room.bodies / BODIES_PER_CELL + SPARE_CELLS);
    for (ListStore store = 0; store < STORES; store++)
        room.list_words[store] = MAX(room.list_words[store], MIN(room.cells * words_per_cell[store], NO_LIST));
    return room;
}

bool tree_room_grow(TreeRoom *room, uint32_t *parts, const TreeState *state) {
    enum { PART_BODIES_LEAST = 100000 }; // fewer would leave a GPU idle
    if (state->cells_wanted)
        room->cells = state->cells_wanted + state->cells_wanted / 4;
    for (ListStore store = 0; store < STORES; store++) {
        if (lists_need(state, store) <= room->list_words[store])
            continue;
        // A list that was lost is not handed down, so the need may be greater than what was asked.
        double words = 1.125 * (double)lists_need(state, store);
        if (store == STORE_PASSING) {
            double in_all = words * *parts, most = MAX(*parts, room->bodies / PART_BODIES_LEAST);
            *parts = (uint32_t)fmin(ceil(in_all / room->list_words[store]), most);
            words = in_all / *parts;
        }
        if (words > NO_LIST)
            return false;
        room->list_words[store] = MAX(room->list_words[store], (uint32_t)words);
    }
    return true;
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
    for (ListStore store = 0; store < STORES; store++)
        tree->lists[store] = take(block, &used, room.list_words[store], sizeof(uint32_t));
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
