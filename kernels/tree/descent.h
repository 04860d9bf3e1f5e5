// The downward pass: what a target cell takes from its parent, and what it does with each source.
//
// A target inherits its parent's locals and the list of sources that were too near the parent. It estimates its own
// field from the two, and accepts the sources whose error is a small enough share of that. So a cell in a strong,
// smooth field accepts almost any neighbour, while one in a cloud of mixed signs looks much farther.
#pragma once

#include "kernels/tree/lists.h"
#include "kernels/tree/summary.h"

// Below this squared distance, strength / distance^2 could overflow fp32.
#define LEAST_SQUARE 0x1p-78F

PORTABLE float inverse_root(float square) {
#ifdef __CUDA_ARCH__
    float inverse;
    asm("rsqrt.approx.ftz.f32 %0, %1;" : "=f"(inverse) : "f"(square));
    return inverse;
#else
    return 1 / sqrtf(square);
#endif
}

PORTABLE float softened_square(const float *offset, float softening_squared) {
    return MUL_ADD(offset[0], offset[0],
                   MUL_ADD(offset[1], offset[1], MUL_ADD(offset[2], offset[2], softening_squared)));
}

// A cell, or one of a leaf's bodies as a cell with no radius.
typedef struct {
    Cell cell;
    float softening_squared;
    float allowance;
    float opening_radius; // a source that is too near is opened if it is larger than this, and left for later if not
} Target;

PORTABLE Target target_for(const Tree *tree, uint32_t layer, uint32_t index) {
    Target target;
    target.cell = tree->cells[index];
    target.softening_squared = (float)tree->state->softening_squared;
    target.allowance = 0;
    target.opening_radius = target.cell.radius * (layer == 0 ? tree->accuracy.open_leaf : tree->accuracy.open);
    return target;
}

PORTABLE Target target_at(Target leaf, Body body) {
    leaf.cell.x = body.x;
    leaf.cell.y = body.y;
    leaf.cell.z = body.z;
    leaf.cell.radius = 0;
    return leaf;
}

// Sets the locals, which start at 0, and gives the sources.
PORTABLE Sources target_inherit(const Tree *tree, int order, uint32_t layer, const Target *target, uint32_t index,
                                float *locals) {
    if (layer + 1 == tree->state->top)
        return sources_of_layer(tree, layer + 1);
    uint32_t parent_index = tree->notes[index].parent;
    Cell parent = tree->cells[parent_index];
    float unit = reciprocal_or_zero(parent.radius), offset[3];
    cell_seen_from(&target->cell, parent.x, parent.y, parent.z, offset);
    float y[3] = {offset[0] * unit, offset[1] * unit, offset[2] * unit};
    quads_load(local_quads(tree, order, parent_index), 1, LOCAL_TERMS(order), locals);
    locals_shift(order, parent.radius, y, locals);
    expansion_rescale(LOCAL_TERMS(order), 1, target->cell.radius * unit, locals);
    return sources_in(tree, tree->notes[parent_index].list);
}

// Adds the gradient of the potential at a target's centre, were a source a uniform ball.
PORTABLE void estimate_add(const Tree *tree, int order, const Target *target, uint32_t index, float *gradient) {
    const Cell *source = &tree->cells[index];
    float offset[3], strength = multipole_quad(tree, order, index, 0)->term[0];
    cell_seen_from(&target->cell, source->x, source->y, source->z, offset);
    float square = squared_length(offset), radius = source->radius;
    square = (square > radius * radius ? square : radius * radius) + target->softening_squared;
    float inverse = square > LEAST_SQUARE ? inverse_root(square) : 0;
    UNROLLED for (int axis = 0; axis < 3; axis++) {
        gradient[axis] = MUL_ADD(-strength * inverse * inverse, offset[axis] * inverse, gradient[axis]);
    }
}

// The field in a cell is about that at its centre, plus that of its own bodies at its edge.
PORTABLE float target_allowance(const Tree *tree, uint32_t layer, const Target *target, const float *gradient) {
    float square = MUL_ADD(target->cell.radius, target->cell.radius, target->softening_squared);
    float inverse = square > LEAST_SQUARE ? inverse_root(square) : 0;
    float own = target->cell.size * inverse * inverse * (target->cell.radius * inverse);
    float share = tree->accuracy.share;
    for (uint32_t below = 0; below < layer; below++)
        share *= tree->accuracy.tightening;
    return share *
           (tree->accuracy.own * own + (fabsf(gradient[0]) + fabsf(gradient[1]) + fabsf(gradient[2])) * (2.0F / 3));
}

// `offset` is the target's centre, seen from the source's.
PORTABLE bool target_accepts(const Tree *tree, int order, const Target *target, const Cell *source,
                             const float *offset) {
    float radius = target->cell.radius, reach = radius + source->radius;
    float square = softened_square(offset, target->softening_squared);
    if (square <= LEAST_SQUARE)
        return reach == 0 && squared_length(offset) == 0;
    float inverse = inverse_root(square), inverse_square = inverse * inverse;
    float ratio =
        MUL_ADD(radius * tree->accuracy.ta, radius, source->radius * (source->radius + tree->accuracy.tb * radius)) *
        inverse_square;
    float error = source->size * inverse_square;
    float many = radius * radius / (source->radius * source->radius + 1e-37F);
    error *= many < 1 ? 1 : many < tree->accuracy.tg ? many : tree->accuracy.tg;
    UNROLLED for (int power = 0; power + 1 < order; power += 2) {
        error *= ratio;
    }
    if (order % 2)
        error *= ratio > 0 ? ratio * inverse_root(ratio) : 0;
    return reach * reach < tree->accuracy.widest * square &&
           (error <= target->allowance || ratio < tree->accuracy.narrowest);
}

typedef enum { VERDICT_IGNORE, VERDICT_ACCEPT, VERDICT_OPEN, VERDICT_DEFER } Verdict;

// No cell is accepted by one that it holds, so no body ever acts on itself. A leaf is not in its own list.
PORTABLE Verdict target_judge(const Tree *tree, int order, uint32_t layer, const Target *target, const Cell *source,
                              const float *offset) {
    if (source->first == target->cell.first && source->end == target->cell.end)
        return layer == 0 ? VERDICT_IGNORE : VERDICT_DEFER;
    if (source->first <= target->cell.first && source->end >= target->cell.end)
        return VERDICT_OPEN;
    if (target_accepts(tree, order, target, source, offset))
        return VERDICT_ACCEPT;
    return source->radius > target->opening_radius && !cell_is_leaf(source) ? VERDICT_OPEN : VERDICT_DEFER;
}

// Fills one lane of the arguments of expansion_translate.
// Coincident cells exert no force on each other, and with no softening they have no potential either.
PORTABLE void lanes_load_source(const Tree *tree, int order, uint32_t index, const Target *target, const float *offset,
                                int lane, Separation *separation, Lanes *multipoles) {
    float square = softened_square(offset, target->softening_squared), terms[MULTIPOLE_TERMS_MAX];
    float inverse = square > 0x1p-126F ? inverse_root(square) : 0;
    UNROLLED for (int axis = 0; axis < 3; axis++) {
        LANE(separation->direction[axis], lane) = offset[axis] * inverse;
    }
    LANE(separation->source_radius, lane) = tree->cells[index].radius * inverse;
    LANE(separation->target_radius, lane) = target->cell.radius * inverse;
    LANE(separation->inverse, lane) = inverse;
    LANE(separation->inverse_square, lane) = square > LEAST_SQUARE ? inverse * inverse : 0;
    multipoles_load(tree, order, index, terms);
    UNROLLED for (int term = 0; term < MULTIPOLE_TERMS(order); term++) {
        LANE(multipoles[term], lane) = terms[term];
    }
}

// Near pairs are summed in fp32, on coordinates measured from the leaf's centre. If one is closer than this squared
// distance, it has lost too many digits or may have overflowed, and the leaf is summed again in fp64.
PORTABLE float leaf_least_square(const Tree *tree, const Cell *leaf) {
    float least = leaf->radius * tree->accuracy.resolution;
    return MUL_ADD(least, least, 0x1p-68F);
}

// False where the leaf's own pairs are sure to fail that test.
PORTABLE bool leaf_may_be_quick(const Tree *tree, const Target *leaf) {
    return leaf_least_square(tree, &leaf->cell) <=
               4 * leaf->cell.radius * leaf->cell.radius + leaf->softening_squared ||
           (leaf->cell.end - leaf->cell.first == 1 && isfinite(tree->accuracy.resolution));
}

// Where a body of no strength is put to fill a vector: far outside any tree.
#define PADDING_DISTANCE 0x1p24F

PORTABLE void body_add_precisely(const Tree *tree, uint32_t place, uint32_t first, uint32_t end, Field *sum) {
    Body body = tree->bodies[place];
    double softening_squared = tree->state->softening_squared;
    for (uint32_t index = first; index < end; index++) {
        Body other = tree->bodies[index];
        pair_add_fp64(body.x - other.x, body.y - other.y, body.z - other.z, index == place ? 0 : other.strength,
                      softening_squared, &sum->x, &sum->y, &sum->z, &sum->potential);
    }
}

// Adds the leaf's locals, and `distant`, the locals of the body as a point, to its pairs' sum, and hands that over.
PORTABLE void body_finish(const Tree *tree, int order, const Cell *leaf, const float *locals, uint32_t place,
                          Field near, const float *distant) {
    Body body = tree->bodies[place];
    float offset[3], far[4], unit = -reciprocal_or_zero(leaf->radius);
    cell_seen_from(leaf, body.x, body.y, body.z, offset);
    float y[3] = {offset[0] * unit, offset[1] * unit, offset[2] * unit};
    locals_evaluate(order, leaf->radius, y, locals, far);
    double field_unit = tree->state->field_unit;
    Field field = {(near.x - (far[1] + distant[1])) * field_unit, (near.y - (far[2] + distant[2])) * field_unit,
                   (near.z - (far[3] + distant[3])) * field_unit,
                   (near.potential + (far[0] + distant[0])) * tree->state->potential_unit};
    tree->task->fields[tree->origins[place]] = field;
}
