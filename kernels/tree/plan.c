#include "kernels/tree/plan.h"

#include "kernels/tree/expansion.h"

TreeAccuracy tree_accuracy(double tolerance, bool precise) {
    uint32_t order = tolerance > 2e-4 ? ORDER_LOW : ORDER_HIGH;
    TreeAccuracy accuracy = {
        .order = order,
        .widest = 0.8F,
        .narrowest = (float)pow(0.001 * tolerance, 2.0 / order),
        .share = (float)(0.4 * tolerance),
        .tightening = 0.65F,
        .resolution = precise ? INFINITY : (float)(0x1p-24 / tolerance),
        .cost = (float)pow(1e-3 / tolerance, 0.4),
        .own = 0.25F,
        .open = 1.0F,
        .open_leaf = 0.8F,
        .noise = 25,
        .ta = 1.4F,
        .tb = 0,
        .tg = 1,
    };
    return accuracy;
}

TreeRoom tree_room_for(TreeRoom room, uint32_t bodies, uint32_t order) {
    enum { FIRST_KEY_BITS = 40, BODIES_PER_CELL = 11, SPARE_CELLS = 4096, LIST_WORDS_PER_CELL = 64 };
    room.bodies = MAX(room.bodies, bodies);
    room.cells = MAX(room.cells, room.bodies / BODIES_PER_CELL + SPARE_CELLS);
    room.list_words =
        MAX(room.list_words, MIN((uint64_t)room.cells * LIST_WORDS_PER_CELL * (order == ORDER_LOW ? 1 : 3), NO_LIST));
    room.key_bits = MAX(room.key_bits, FIRST_KEY_BITS);
    room.order = MAX(room.order, order);
    return room;
}

TreeRoom tree_room_after(TreeRoom room, const TreeState *state) {
    // The sort takes a pass for each 8 bits, and most trees need few of them.
    static const uint32_t key_bits[] = {48, KEY_WORD_BITS, 2 * KEY_WORD_BITS, KEY_BITS};
    if (state->lacks_key_bits) {
        size_t next = 0;
        while (next + 1 < G_N_ELEMENTS(key_bits) && key_bits[next] <= room.key_bits)
            next++;
        room.key_bits = key_bits[next];
    }
    if (state->cells_wanted)
        room.cells = state->cells_wanted + state->cells_wanted / 4;
    // A list that was lost is not handed down, so the need is greater than what was asked.
    if (state->list_words > room.list_words)
        room.list_words = MIN(state->list_words + state->list_words / 2, NO_LIST);
    return room;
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
    for (uint32_t word = 0; word < KEY_WORDS; word++)
        tree->keys[word] = take(block, &used, word < MAX(2, tree_key_words(tree)) ? room.bodies : 0, sizeof(uint64_t));
    tree->sorted = take(block, &used, room.bodies, sizeof *tree->sorted);
    tree->origins = take(block, &used, room.bodies, sizeof *tree->origins);
    tree->bodies = take(block, &used, room.bodies, sizeof *tree->bodies);
    tree->marks = take(block, &used, tree_rank_count(room.bodies), sizeof *tree->marks);
    tree->ranks = take(block, &used, tree_rank_count(room.bodies), sizeof *tree->ranks);
    tree->cells = take(block, &used, room.cells, sizeof *tree->cells);
    tree->notes = take(block, &used, room.cells, sizeof *tree->notes);
    tree->multipoles =
        take(block, &used, (size_t)room.cells + MULTIPOLE_GROUP, QUADS(MULTIPOLE_TERMS(room.order)) * sizeof(Quad));
    tree->locals = take(block, &used, room.cells, QUADS(LOCAL_TERMS(room.order)) * sizeof(Quad));
    tree->lists = take(block, &used, room.list_words, sizeof *tree->lists);
    tree->sample = take(block, &used, 1, sizeof *tree->sample);
    tree->spare = take(block, &used, room.spare_bytes, 1);
    return used;
}
