#include "kernels/tree/plan.h"

#include "kernels/state.h"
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
    constexpr int BODIES_PER_CELL = 13;
    constexpr int SPARE_CELLS = 1024;
    const uint64_t words_per_cell[STORES] = {[STORE_LASTING] = 64, [STORE_PASSING] = 224};
    room.bodies = MAX(room.bodies, bodies);
    room.cells = MAX(room.cells, room.bodies / BODIES_PER_CELL + SPARE_CELLS);
    for (ListStore store = 0; store < STORES; store++)
        room.list_words[store] = MAX(room.list_words[store], MIN(room.cells * words_per_cell[store], NO_LIST));
    return room;
}

bool tree_room_grow(TreeRoom *room, uint32_t *parts, const TreeState *state) {
    constexpr int PART_BODIES_LEAST = 100000; // fewer would leave a GPU idle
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

size_t tree_lay_out(Tree *tree, char *block) {
    const TreeRoom room = tree->room;
    const size_t cells = room.cells;
    const Buffer buffers[] = {
        {(void **)&tree->state, sizeof *tree->state},
        {(void **)&tree->marks, tree_rank_count(room.bodies) * sizeof *tree->marks},
        {(void **)&tree->ranks, tree_rank_count(room.bodies) * sizeof *tree->ranks},
        {(void **)&tree->cells, cells * sizeof *tree->cells},
        {(void **)&tree->notes, cells * sizeof *tree->notes},
        {(void **)&tree->multipoles, (cells + MULTIPOLE_GROUP) * QUADS(MULTIPOLE_TERMS) * sizeof(Quad)},
        {(void **)&tree->locals, cells * QUADS(LOCAL_TERMS) * sizeof(Quad)},
        {(void **)&tree->lists[STORE_LASTING], room.list_words[STORE_LASTING] * sizeof(uint32_t)},
        {(void **)&tree->lists[STORE_PASSING], room.list_words[STORE_PASSING] * sizeof(uint32_t)},
        {(void **)&tree->sample, sizeof *tree->sample},
        {&tree->spare, room.spare_bytes},
    };
    return buffers_lay_out(buffers, G_N_ELEMENTS(buffers), block);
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
