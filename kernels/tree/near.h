// The last pass: what a leaf's bodies add to its locals, and what is done for one whose field nearly cancels.
#pragma once

#include "kernels/tree/descent.h"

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

PORTABLE Target leaf_target(const Tree *tree, uint32_t index) {
    Target leaf = target_for(tree, 0, index);
    leaf.per_allowance = tree->notes[index].per_allowance;
    leaf.worst = tree->notes[index].worst;
    return leaf;
}

// A body as those pairs take it.
typedef struct __attribute__((aligned(16))) {
    float x, y, z, strength;
} NearBody;

PORTABLE NearBody near_body(const Cell *leaf, Body body) {
    NearBody near = {(float)(body.x - leaf->x), (float)(body.y - leaf->y), (float)(body.z - leaf->z),
                     (float)body.strength};
    return near;
}

// The source adds `size` times the offset to the target's field.
typedef struct {
    float x, y, z, square;
    float size, potential;
} NearPair;

PORTABLE NearPair near_pair(NearBody target, NearBody source, float softening_squared) {
    float dx = target.x - source.x, dy = target.y - source.y, dz = target.z - source.z;
    float square = SOFTENED_SQUARE(dx, dy, dz, softening_squared), inverse = inverse_root_float(square);
    float potential = source.strength * inverse;
    NearPair pair = {dx, dy, dz, square, potential * (inverse * inverse), potential};
    return pair;
}

PORTABLE void body_add_precisely(const Tree *tree, uint32_t place, uint32_t first, uint32_t end, Field *sum) {
    Body body = tree->bodies[place];
    double softening_squared = tree->state->softening_squared;
    for (uint32_t index = first; index < end; index++) {
        Body other = tree->bodies[index];
        pair_add_fp64(body.x - other.x, body.y - other.y, body.z - other.z, index == place ? 0 : other.strength,
                      softening_squared, &sum->x, &sum->y, &sum->z, &sum->potential);
    }
}

// Adds the locals of a point: the potential, then its gradient.
PORTABLE Field field_add_locals(Field field, const float *point) {
    Field sum = {field.x - point[1], field.y - point[2], field.z - point[3], field.potential + point[0]};
    return sum;
}

PORTABLE Field body_add_locals(const Tree *tree, const Cell *leaf, const float *locals, uint32_t place, Field field) {
    Body body = tree->bodies[place];
    float offset[3], point[4], unit = -reciprocal_or_zero(leaf->radius);
    cell_seen_from(leaf, body.x, body.y, body.z, offset);
    float y[3] = {offset[0] * unit, offset[1] * unit, offset[2] * unit};
    locals_evaluate(leaf->radius, y, locals, point);
    return field_add_locals(field, point);
}

PORTABLE void body_hand_over(const Tree *tree, bool potentials, uint32_t place, Field field) {
    double unit = tree->state->field_unit;
    Field result = {field.x * unit, field.y * unit, field.z * unit,
                    potentials ? field.potential * tree->state->potential_unit : 0};
    tree->task->fields[tree->origins[place]] = result;
}

// A leaf's allowance suits a typical body. A few bodies' fields cancel so nearly that their errors would outweigh all
// the others', and too few for a sample to find: those walk the whole tree again, alone.
PORTABLE float field_size(Field field) {
    return (float)(fabs(field.x) + fabs(field.y) + fabs(field.z)) * (2.0F / 3);
}

// `steepness` is the sum of |strength| / distance^3 over the leaf's other bodies, where that was summed in fp32.
PORTABLE bool body_is_doubtful(const Tree *tree, const Target *leaf, float steepness, float size) {
    return fmaxf(leaf->worst, 0x1p-22F * leaf->cell.radius * steepness) > tree->accuracy.doubt * size;
}

PORTABLE float alone_allowance(const Tree *tree, const Target *leaf, float size) {
    const float tightest = 1e-6F; // of the leaf's worst error, which bounds the work where a field is exactly 0
    return fmaxf(0.1F * tree->accuracy.share * size, tightest * leaf->worst);
}

PORTABLE Target target_alone(const Tree *tree, const Target *leaf, uint32_t place, float size) {
    Target point = target_at(*leaf, tree->bodies[place], place);
    point.per_allowance = 1 / alone_allowance(tree, leaf, size);
    return point;
}

// The size that a walk was set for may have been mostly error. This moves it on to the field that the walk found.
PORTABLE bool alone_repeats(const Tree *tree, const Target *leaf, float *size, Field found) {
    float before = alone_allowance(tree, leaf, *size);
    *size = field_size(found);
    return alone_allowance(tree, leaf, *size) < before / 4;
}

// VERDICT_DEFER is for a leaf, whose bodies are then summed in fp64.
PORTABLE Verdict alone_judge(const Tree *tree, Target *point, const Cell *source, const float *offset) {
    bool holds = source->first <= point->cell.first && source->end > point->cell.first;
    if (!holds && target_accepts(tree, ORDER, point, source, offset))
        return VERDICT_ACCEPT;
    return cell_is_leaf(source) ? VERDICT_DEFER : VERDICT_OPEN;
}
