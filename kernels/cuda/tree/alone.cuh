// Doubtful bodies, whose fields nearly cancel, walk the tree alone. A warp takes a body.
#pragma once

#include "kernels/cuda/tree/walk.cuh"
#include "kernels/tree/near.h"

struct Doubtful {
    uint32_t leaf, place;
    float size; // of its field, as found so far
};

// They wait where the keys were.
TEAM_FUNCTION void doubtful_queue(const Tree *tree, Doubtful body) {
    uint32_t index = atomicAdd(&tree->state->doubtful, 1);
    tree->keys[0][index] = (uint64_t)body.leaf << 32 | body.place;
    tree->sorting[index] = __float_as_uint(body.size);
}

TEAM_FUNCTION Doubtful doubtful_at(const Tree *tree, uint32_t index) {
    uint64_t both = tree->keys[0][index];
    return {(uint32_t)(both >> 32), (uint32_t)both, __uint_as_float(tree->sorting[index])};
}

// A source to each lane.
template <bool potentials> TEAM_FUNCTION Field sum_alone(const Tree *tree, Target point, WalkStack *stack) {
    Field sum = {0, 0, 0, 0};
    for (Walk walk = {sources_of_layer(tree, tree->state->top), stack, 0}; walk_goes_on(&walk);) {
        uint32_t index = walk_take(&walk);
        Cell source = tree->cells[index == NO_CELL ? 0 : index];
        float offset[3], multipoles[MULTIPOLE_TERMS], locals[4] = {0, 0, 0, 0};
        cell_seen_from(&point.cell, source.x, source.y, source.z, offset);
        Verdict verdict = index == NO_CELL ? VERDICT_IGNORE : alone_judge(tree, &point, &source, offset);
        walk_open(&walk, verdict == VERDICT_OPEN, &source);
        if (verdict == VERDICT_ACCEPT) {
            Separation separation;
            lanes_load_source(tree, ORDER, index, &point, offset, 0, &separation, multipoles);
            expansion_translate(ORDER, 1, potentials, &separation, multipoles, locals);
            sum = field_add_locals(sum, locals);
        }
        for (uint32_t lanes = __ballot_sync(ALL_LANES, verdict == VERDICT_DEFER); lanes; lanes &= lanes - 1) {
            uint32_t other = __shfl_sync(ALL_LANES, source.first, TRAILING_ZEROS(lanes)) + lane_index();
            uint32_t end = __shfl_sync(ALL_LANES, source.end, TRAILING_ZEROS(lanes));
            body_add_precisely(tree, point.cell.first, other, min(other + 1, end), &sum);
        }
    }
    return {group_sum(sum.x), group_sum(sum.y), group_sum(sum.z), group_sum(sum.potential)};
}

template <bool potentials>
TEAM_FUNCTION void doubtful_settle(const Tree *tree, const Target *leaf, uint32_t place, float size, WalkStack *stack) {
    Field field;
    do
        field = sum_alone<potentials>(tree, target_alone(tree, leaf, place, size), stack);
    while (alone_repeats(tree, leaf, &size, field));
    if (lane_index() == 0)
        body_hand_over(tree, potentials, place, field);
}
