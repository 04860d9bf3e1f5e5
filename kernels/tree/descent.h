// The downward pass: what a target cell takes from its parent, and what it does with each source.
//
// A target inherits its parent's locals and the list of sources that were too near the parent. It estimates its own
// field from the two, and accepts the sources whose error is a small enough share of that. So a cell in a strong,
// smooth field accepts almost any neighbour, while one in a cloud of mixed signs looks much farther.
#pragma once

#include "kernels/physics/single.h"
#include "kernels/tree/lists.h"
#include "kernels/tree/summary.h"

// Below this squared distance, strength / distance^2 could overflow fp32.
constexpr float LEAST_SQUARE = 0x1p-78F;

// The error model. These were fitted to the distributions in tests/tree, and the self-check makes up for any misfit.
constexpr float WIDEST = 0.85F; // (sum of two radii / distance)^2 past which no expansion is used
// Of a target's squared radius beside a source's: a force is one degree short of a potential.
constexpr float TARGET_WEIGHT = 1.8F;
constexpr float OWN_FIELD = 0.008F; // the share of a cell's field at its edge that its bodies can count on

// A source that is too near is opened if it is larger than this many radii of its target.
constexpr float OPENING_RADII = 1.3F;
constexpr float LEAF_OPENING_RADII = 0.7F;

PORTABLE float softened_square(const float *offset, float softening_squared) {
    return SOFTENED_SQUARE(offset[0], offset[1], offset[2], softening_squared);
}

// A cell, or one of a leaf's bodies as a cell with no radius.
typedef struct {
    Cell cell;
    float softening_squared;
    float per_allowance;
    float worst;          // of the errors that it has accepted
    float opening_radius; // a source that is too near, but no larger than this, is left to its children
} Target;

PORTABLE Target target_for(const Tree *tree, uint32_t layer, uint32_t index) {
    Target target;
    target.cell = tree->cells[index];
    target.softening_squared = (float)tree->state->softening_squared;
    target.per_allowance = target.worst = 0;
    target.opening_radius = target.cell.radius * (layer == 0 ? LEAF_OPENING_RADII : OPENING_RADII);
    return target;
}

PORTABLE Target target_at(Target leaf, Body body, uint32_t place) {
    leaf.cell.first = place;
    leaf.cell.end = place + 1;
    leaf.cell.x = body.x;
    leaf.cell.y = body.y;
    leaf.cell.z = body.z;
    leaf.cell.radius = 0;
    return leaf;
}

// The layer where the descent starts is handed neither lists nor locals.
PORTABLE bool layer_inherits(const Tree *tree, uint32_t layer) {
    return layer < tree_start_layer(tree->state->top);
}

PORTABLE Sources sources_inherited(const Tree *tree, uint32_t layer, uint32_t index) {
    return layer_inherits(tree, layer) ? sources_of_cell(tree, LIST_DEFERRED, layer + 1, tree->notes[index].parent)
                                       : sources_of_layer(tree, tree->state->top);
}

PORTABLE float worst_inherited(const Tree *tree, uint32_t layer, uint32_t index) {
    return layer_inherits(tree, layer) ? tree->notes[tree->notes[index].parent].worst : 0;
}

// The top layer is too coarse to estimate a field from.
PORTABLE Sources sources_to_estimate(const Tree *tree, uint32_t layer, Sources inherited) {
    return layer_inherits(tree, layer) ? inherited : sources_of_layer(tree, layer + 1);
}

// Starts a child's locals from its parent's, which it spoils.
PORTABLE void locals_hand_down(const Tree *tree, const Cell *parent, uint32_t child, float *locals) {
    const Cell *cell = &tree->cells[child];
    float unit = reciprocal_or_zero(parent->radius), offset[3];
    cell_seen_from(cell, parent->x, parent->y, parent->z, offset);
    float y[3] = {offset[0] * unit, offset[1] * unit, offset[2] * unit};
    locals_shift(parent->radius, y, locals);
    expansion_rescale(LOCAL_TERMS, 1, cell->radius * unit, locals);
    quads_store(local_quads(tree, child), 1, LOCAL_TERMS, locals);
}

// Adds the gradient of the potential at a target's centre, were a source a uniform ball.
PORTABLE void estimate_add(const Tree *tree, const Target *target, uint32_t index, float *gradient) {
    const Cell *source = &tree->cells[index];
    float offset[3], strength = multipole_quad(tree, index, 0)->term[0];
    cell_seen_from(&target->cell, source->x, source->y, source->z, offset);
    float square = squared_length(offset), radius = source->radius;
    square = (square > radius * radius ? square : radius * radius) + target->softening_squared;
    float inverse = square > LEAST_SQUARE ? inverse_root_float(square) : 0;
    UNROLLED for (int axis = 0; axis < 3; axis++) {
        gradient[axis] = MUL_ADD(-strength * inverse * inverse, offset[axis] * inverse, gradient[axis]);
    }
}

// The field in a cell is about that at its centre, plus that of its own bodies at its edge.
PORTABLE float target_per_allowance(const Tree *tree, const Target *target, const float *gradient) {
    float square = MUL_ADD(target->cell.radius, target->cell.radius, target->softening_squared);
    float inverse = square > LEAST_SQUARE ? inverse_root_float(square) : 0;
    float own = target->cell.size * inverse * inverse * (target->cell.radius * inverse);
    float unit = reciprocal_or_zero(own + fabsf(gradient[0]) + fabsf(gradient[1]) + fabsf(gradient[2]));
    float scaled[3] = {gradient[0] * unit, gradient[1] * unit, gradient[2] * unit};
    float field = MUL_ADD(OWN_FIELD * own, unit, sqrtf(squared_length(scaled)));
    // A small leaf could be allowed more for the same RMS, but its errors would be too rare for a sample to find.
    float bodies = (float)(cell_is_leaf(&target->cell) ? (uint32_t)LEAF_BODIES : target->cell.end - target->cell.first);
    return unit > 0 ? unit * sqrtf(bodies) / (tree->accuracy.share * field) : INFINITY;
}

// `offset` is the target's centre, seen from the source's.
PORTABLE bool target_accepts(const Tree *tree, int order, Target *target, const Cell *source, const float *offset) {
    float radius = target->cell.radius, reach = radius + source->radius;
    float square = softened_square(offset, target->softening_squared);
    float inverse = inverse_root_float(square), inverse_square = inverse * inverse;
    float ratio = MUL_ADD(radius * TARGET_WEIGHT, radius, source->radius * source->radius) * inverse_square;
    float share = ratio * ratio * (order == ORDER ? ratio : 1), width = reach * reach * inverse_square;
    float error =
        source->size * inverse_square * single_rough_ratio(share, 1 - width); // the series diverges at a width of 1
    if (square <= LEAST_SQUARE)
        return reach == 0 && squared_length(offset) == 0;
    bool allowed = error * target->per_allowance <= 1 || share < tree->accuracy.negligible;
    bool accepts = allowed && width < WIDEST && share < tree->accuracy.excessive;
    target->worst = accepts && error > target->worst ? error : target->worst;
    return accepts;
}

typedef enum { VERDICT_IGNORE, VERDICT_ACCEPT, VERDICT_OPEN, VERDICT_DEFER } Verdict;

// No cell is accepted by one that it holds, so no body ever acts on itself. A leaf is not in its own list.
PORTABLE Verdict target_judge(const Tree *tree, uint32_t layer, Target *target, const Cell *source,
                              const float *offset) {
    if (source->first == target->cell.first && source->end == target->cell.end)
        return layer == 0 ? VERDICT_IGNORE : VERDICT_DEFER;
    if (source->first <= target->cell.first && source->end >= target->cell.end)
        return VERDICT_OPEN;
    if (target_accepts(tree, ORDER, target, source, offset))
        return VERDICT_ACCEPT;
    return source->radius > target->opening_radius && !cell_is_leaf(source) ? VERDICT_OPEN : VERDICT_DEFER;
}

// Fills one lane of the arguments of expansion_translate.
// Coincident cells exert no force on each other, and with no softening they have no potential either.
PORTABLE void lanes_load_source(const Tree *tree, int order, uint32_t index, const Target *target, const float *offset,
                                int lane, Separation *separation, Lanes *multipoles) {
    float square = softened_square(offset, target->softening_squared), terms[MULTIPOLE_TERMS];
    float inverse = square > 0x1p-126F ? inverse_root_float(square) : 0;
    UNROLLED for (int axis = 0; axis < 3; axis++) {
        LANE(separation->direction[axis], lane) = offset[axis] * inverse;
    }
    LANE(separation->source_radius, lane) = tree->cells[index].radius * inverse;
    LANE(separation->target_radius, lane) = target->cell.radius * inverse;
    LANE(separation->inverse, lane) = inverse;
    LANE(separation->inverse_square, lane) = square > LEAST_SQUARE ? inverse * inverse : 0;
    multipoles_load(tree, order, index, terms);
    UNROLLED for (int term = 0; term < TERMS_BELOW(order); term++) {
        LANE(multipoles[term], lane) = terms[term];
    }
}
