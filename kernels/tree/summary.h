// The upward pass: a cell's bounds and multipoles, from its bodies or from its children.
#pragma once

#include "kernels/tree/expansion.h"

// Measured from a point inside the cell, so that fp32 resolves it, and a cell of coincident bodies has no size at all.
typedef struct {
    float low[3], high[3];
} Box;

PORTABLE float reciprocal_or_zero(float length) {
    return length > 0x1p-100F ? 1 / length : 0;
}

PORTABLE float squared_length(const float *v) {
    return MUL_ADD(v[0], v[0], MUL_ADD(v[1], v[1], v[2] * v[2]));
}

// The cell's centre, seen from a point.
PORTABLE void cell_seen_from(const Cell *cell, double x, double y, double z, float *offset) {
    offset[0] = (float)(cell->x - x);
    offset[1] = (float)(cell->y - y);
    offset[2] = (float)(cell->z - z);
}

// Takes in the box with these half edges from whose centre the box's own origin is seen at `offset`.
PORTABLE void box_include(Box *box, const float *offset, const float *half) {
    UNROLLED for (int axis = 0; axis < 3; axis++) {
        float low = -offset[axis] - half[axis], high = -offset[axis] + half[axis];
        box->low[axis] = low < box->low[axis] ? low : box->low[axis];
        box->high[axis] = high > box->high[axis] ? high : box->high[axis];
    }
}

// Moves a cell's centre from the box's origin to its middle.
PORTABLE void cell_centre_on(Cell *cell, const Box *box, float *half) {
    Cell origin = *cell;
    cell->x += 0.5F * (box->low[0] + box->high[0]);
    cell->y += 0.5F * (box->low[1] + box->high[1]);
    cell->z += 0.5F * (box->low[2] + box->high[2]);
    float moved[3]; // which rounding may leave short of the middle
    cell_seen_from(cell, origin.x, origin.y, origin.z, moved);
    UNROLLED for (int axis = 0; axis < 3; axis++) {
        float down = moved[axis] - box->low[axis], up = box->high[axis] - moved[axis];
        half[axis] = down > up ? down : up;
    }
}

// The terms that an expansion leaves out are about as large as those it keeps, or, where those cancel, as large as
// random signs would make them.
PORTABLE float multipoles_size(int order, const float *multipoles, float squares) {
    float factorial = 1;
    UNROLLED for (int term = 0; term < MULTIPOLE_TERMS(order); term++) {
        if (term > 1 && term == TERMS_BELOW(term_degree(term)))
            factorial *= (float)term_degree(term);
        squares = MUL_ADD(multipoles[term] * factorial, multipoles[term] * factorial, squares);
    }
    return sqrtf(squares);
}

PORTABLE void summary_store(const Tree *tree, int order, uint32_t index, Cell cell, const float *half, float squares,
                            const float *multipoles) {
    cell.size = multipoles_size(order, multipoles, squares * tree->accuracy.noise);
    tree->cells[index] = cell;
    UNROLLED for (int axis = 0; axis < 3; axis++) {
        tree->notes[index].half[axis] = half[axis];
    }
    tree->notes[index].squares = squares;
    quads_store(multipole_quad(tree, order, index, 0), MULTIPOLE_GROUP, MULTIPOLE_TERMS(order), multipoles);
}

PORTABLE void summarise_leaf(const Tree *tree, int order, uint32_t index) {
    Cell cell = tree->cells[index];
    const Body *bodies = tree->bodies;
    cell.x = bodies[cell.first].x;
    cell.y = bodies[cell.first].y;
    cell.z = bodies[cell.first].z;
    Box box = {{0, 0, 0}, {0, 0, 0}};
    float offset[3], half[3] = {0, 0, 0};
    for (uint32_t place = cell.first + 1; place < cell.end; place++) {
        Body body = bodies[place];
        cell_seen_from(&cell, body.x, body.y, body.z, offset);
        box_include(&box, offset, half);
    }
    cell_centre_on(&cell, &box, half);

    // The radius is not known until the end, so the terms are first measured in the box's half diagonal.
    float diagonal = sqrtf(squared_length(half)), unit = reciprocal_or_zero(diagonal), farthest = 0, squares = 0;
    float multipoles[MULTIPOLE_TERMS_MAX] = {0}, products[MULTIPOLE_TERMS_MAX];
    for (uint32_t place = cell.first; place < cell.end; place++) {
        Body body = bodies[place];
        cell_seen_from(&cell, body.x, body.y, body.z, offset);
        float y[3] = {offset[0] * unit, offset[1] * unit, offset[2] * unit}, strength = (float)body.strength;
        farthest = squared_length(y) > farthest ? squared_length(y) : farthest;
        squares = MUL_ADD(strength, strength, squares);
        expansion_products(MULTIPOLE_TERMS(order), strength, y, products);
        UNROLLED for (int term = 0; term < MULTIPOLE_TERMS(order); term++) {
            multipoles[term] += products[term];
        }
    }
    cell.radius = diagonal * sqrtf(farthest);
    expansion_rescale(MULTIPOLE_TERMS(order), 0, reciprocal_or_zero(sqrtf(farthest)), multipoles);
    summary_store(tree, order, index, cell, half, squares, multipoles);
}

PORTABLE void summarise_parent(const Tree *tree, int order, uint32_t index) {
    Cell cell = tree->cells[index];
    const Cell *cells = tree->cells;
    cell.x = cells[cell.child].x;
    cell.y = cells[cell.child].y;
    cell.z = cells[cell.child].z;
    Box box = {{0, 0, 0}, {0, 0, 0}};
    float offset[3], half[3], farthest = 0, squares = 0;
    for (uint32_t child = cell.child; child < cell.child_end; child++) {
        cell_seen_from(&cell, cells[child].x, cells[child].y, cells[child].z, offset);
        box_include(&box, offset, tree->notes[child].half);
        squares += tree->notes[child].squares;
    }
    cell_centre_on(&cell, &box, half);
    for (uint32_t child = cell.child; child < cell.child_end; child++) {
        // Both a child's sphere and its box hold all its bodies.
        cell_seen_from(&cell, cells[child].x, cells[child].y, cells[child].z, offset);
        const float *edges = tree->notes[child].half;
        float corner[3] = {fabsf(offset[0]) + edges[0], fabsf(offset[1]) + edges[1], fabsf(offset[2]) + edges[2]};
        float by_sphere = sqrtf(squared_length(offset)) + cells[child].radius, by_box = sqrtf(squared_length(corner));
        float reach = by_sphere < by_box ? by_sphere : by_box;
        farthest = reach > farthest ? reach : farthest;
    }
    cell.radius = farthest;

    float unit = reciprocal_or_zero(cell.radius), multipoles[MULTIPOLE_TERMS_MAX] = {0}, part[MULTIPOLE_TERMS_MAX];
    for (uint32_t child = cell.child; child < cell.child_end; child++) {
        cell_seen_from(&cell, cells[child].x, cells[child].y, cells[child].z, offset);
        float y[3] = {offset[0] * unit, offset[1] * unit, offset[2] * unit};
        multipoles_load(tree, order, child, part);
        expansion_rescale(MULTIPOLE_TERMS(order), 0, cells[child].radius * unit, part);
        multipoles_shift(order, y, part);
        UNROLLED for (int term = 0; term < MULTIPOLE_TERMS(order); term++) {
            multipoles[term] += part[term];
        }
    }
    summary_store(tree, order, index, cell, half, squares, multipoles);
}

PORTABLE void tree_summarise(const Tree *tree, int order, uint32_t layer, uint32_t index) {
    if (layer == 0)
        summarise_leaf(tree, order, index);
    else
        summarise_parent(tree, order, index);
}
