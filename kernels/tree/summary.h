// The upward pass: a cell's bounds and multipoles, from its bodies or from its children.
#pragma once

#include "kernels/tree/expansion.h"

// On a GPU, a few neighbouring lanes share a cell's bodies or children, and the whole warp must make each call.
#ifdef __CUDACC__
constexpr int CELL_LANES = 4;
#else
constexpr int CELL_LANES = 1;
#endif

PORTABLE float cell_lanes_sum(float value) {
#ifdef __CUDA_ARCH__
    UNROLLED for (int by = 1; by < CELL_LANES; by *= 2) {
        value += __shfl_xor_sync(UINT32_MAX, value, by);
    }
#endif
    return value;
}

PORTABLE float cell_lanes_max(float value) {
#ifdef __CUDA_ARCH__
    UNROLLED for (int by = 1; by < CELL_LANES; by *= 2) {
        value = fmaxf(value, __shfl_xor_sync(UINT32_MAX, value, by));
    }
#endif
    return value;
}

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
PORTABLE void cell_centre_on(Cell *cell, Box *box, float *half) {
    UNROLLED for (int axis = 0; axis < 3; axis++) {
        box->low[axis] = -cell_lanes_max(-box->low[axis]);
        box->high[axis] = cell_lanes_max(box->high[axis]);
    }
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
PORTABLE float multipoles_size(const float *multipoles, float squares) {
    const float noise = 25; // those are many, and each is about the root of the squared strengths
    float factorial = 1;
    squares *= noise;
    UNROLLED for (int term = 0; term < MULTIPOLE_TERMS; term++) {
        if (term > 1 && term == TERMS_BELOW(term_degree(term)))
            factorial *= (float)term_degree(term);
        squares = MUL_ADD(multipoles[term] * factorial, multipoles[term] * factorial, squares);
    }
    return sqrtf(squares);
}

typedef struct {
    Cell cell;
    float half[3], squares, multipoles[MULTIPOLE_TERMS]; // the last two are a lane's share
} Summary;

PORTABLE void summarise_leaf(const Tree *tree, uint32_t lane, Summary *summary) {
    Cell *cell = &summary->cell;
    const Body *bodies = tree->bodies;
    cell->x = bodies[cell->first].x;
    cell->y = bodies[cell->first].y;
    cell->z = bodies[cell->first].z;
    Box box = {{0, 0, 0}, {0, 0, 0}};
    float offset[3];
    for (uint32_t place = cell->first + lane; place < cell->end; place += CELL_LANES) {
        const float point[3] = {0, 0, 0};
        Body body = bodies[place];
        cell_seen_from(cell, body.x, body.y, body.z, offset);
        box_include(&box, offset, point);
    }
    cell_centre_on(cell, &box, summary->half);

    // The radius is not known until the end, so the terms are first measured in the box's half diagonal.
    float diagonal = sqrtf(squared_length(summary->half)), unit = reciprocal_or_zero(diagonal), farthest = 0;
    for (uint32_t place = cell->first + lane; place < cell->end; place += CELL_LANES) {
        Body body = bodies[place];
        cell_seen_from(cell, body.x, body.y, body.z, offset);
        float y[3] = {offset[0] * unit, offset[1] * unit, offset[2] * unit}, strength = (float)body.strength;
        farthest = squared_length(y) > farthest ? squared_length(y) : farthest;
        summary->squares = MUL_ADD(strength, strength, summary->squares);
        float products[MULTIPOLE_TERMS];
        expansion_products(MULTIPOLE_TERMS, strength, y, products);
        UNROLLED for (int term = 0; term < MULTIPOLE_TERMS; term++) {
            summary->multipoles[term] += products[term];
        }
    }
    farthest = sqrtf(cell_lanes_max(farthest));
    cell->radius = diagonal * farthest;
    expansion_rescale(MULTIPOLE_TERMS, 0, reciprocal_or_zero(farthest), summary->multipoles);
}

PORTABLE void summarise_parent(const Tree *tree, uint32_t lane, Summary *summary) {
    Cell *cell = &summary->cell;
    const Cell *cells = tree->cells;
    cell->x = cells[cell->child].x;
    cell->y = cells[cell->child].y;
    cell->z = cells[cell->child].z;
    Box box = {{0, 0, 0}, {0, 0, 0}};
    float offset[3], farthest = 0;
    for (uint32_t child = cell->child + lane; child < cell->child_end; child += CELL_LANES) {
        cell_seen_from(cell, cells[child].x, cells[child].y, cells[child].z, offset);
        box_include(&box, offset, tree->notes[child].half);
        summary->squares += tree->notes[child].squares;
    }
    cell_centre_on(cell, &box, summary->half);
    for (uint32_t child = cell->child + lane; child < cell->child_end; child += CELL_LANES) {
        // Both a child's sphere and its box hold all its bodies.
        cell_seen_from(cell, cells[child].x, cells[child].y, cells[child].z, offset);
        const float *edges = tree->notes[child].half;
        float corner[3] = {fabsf(offset[0]) + edges[0], fabsf(offset[1]) + edges[1], fabsf(offset[2]) + edges[2]};
        float by_sphere = sqrtf(squared_length(offset)) + cells[child].radius, by_box = sqrtf(squared_length(corner));
        float reach = by_sphere < by_box ? by_sphere : by_box;
        farthest = reach > farthest ? reach : farthest;
    }
    cell->radius = cell_lanes_max(farthest);

    float unit = reciprocal_or_zero(cell->radius), part[MULTIPOLE_TERMS];
    for (uint32_t child = cell->child + lane; child < cell->child_end; child += CELL_LANES) {
        cell_seen_from(cell, cells[child].x, cells[child].y, cells[child].z, offset);
        float y[3] = {offset[0] * unit, offset[1] * unit, offset[2] * unit};
        multipoles_load(tree, ORDER, child, part);
        expansion_rescale(MULTIPOLE_TERMS, 0, cells[child].radius * unit, part);
        multipoles_shift(y, part);
        UNROLLED for (int term = 0; term < MULTIPOLE_TERMS; term++) {
            summary->multipoles[term] += part[term];
        }
    }
}

PORTABLE bool holds_wanted(const Tree *tree, uint32_t layer, const Cell *cell, uint32_t lane) {
    uint32_t first = layer == 0 ? cell->first : cell->child, end = layer == 0 ? cell->end : cell->child_end;
    bool wanted = false;
    for (uint32_t item = first + lane; item < end; item += CELL_LANES)
        wanted |= layer == 0 ? tree->origins[item] % tree->stride == 0 : tree->notes[item].wanted;
    return cell_lanes_max(wanted) > 0;
}

// One lane's part in a cell. One of its lanes `stores`, unless they are only keeping their warp company.
PORTABLE void tree_summarise(const Tree *tree, uint32_t layer, uint32_t index, uint32_t lane, bool stores) {
    Summary summary = {tree->cells[index], {}, 0, {}};
    if (layer == 0)
        summarise_leaf(tree, lane, &summary);
    else
        summarise_parent(tree, lane, &summary);
    UNROLLED for (int term = 0; term < MULTIPOLE_TERMS; term++) {
        summary.multipoles[term] = cell_lanes_sum(summary.multipoles[term]);
    }
    summary.squares = cell_lanes_sum(summary.squares);
    bool wanted = tree->stride == 1 || holds_wanted(tree, layer, &summary.cell, lane);
    if (!stores)
        return;
    summary.cell.size = multipoles_size(summary.multipoles, summary.squares);
    tree->cells[index] = summary.cell;
    UNROLLED for (int axis = 0; axis < 3; axis++) {
        tree->notes[index].half[axis] = summary.half[axis];
    }
    tree->notes[index].squares = summary.squares;
    tree->notes[index].wanted = wanted;
    quads_store(multipole_quad(tree, index, 0), MULTIPOLE_GROUP, MULTIPOLE_TERMS, summary.multipoles);
}
