// Cartesian Taylor expansions of 1 / s, softening included. That kernel is not harmonic, so no term can be left out.
//
// A term is a triple of powers n = (i, j, k), of degree |n| = i + j + k. With y = (position - centre) / radius:
//   multipoles, of degree below the order:  M[n] = sum of strength (-y)^n / n!
//   locals, of degree up to the order:      potential = L[0] + radius * sum over n > 0 of L[n] y^n / n!
// Measuring each cell in its own radius keeps every term within fp32's range at any depth, a radius of 0 included.
// Every order and count must be a constant: the loops then unroll, and the arrays become registers.
#pragma once

#include "kernels/tree/tree.h"

// The number of terms of degree below a limit.
#define TERMS_BELOW(limit) ((limit) * ((limit) + 1) * ((limit) + 2) / 6)
#define QUADS(terms) (((terms) + 3) / 4)

constexpr int MULTIPOLE_TERMS = TERMS_BELOW(ORDER);
constexpr int LOCAL_TERMS = TERMS_BELOW(ORDER + 1);

// What the far interaction computes with: one source a thread on a GPU, and a vector of them on a CPU.
#ifdef __CUDACC__
typedef float Lanes;
#define LANE(lanes, lane) (&(lanes))[lane]
#else
constexpr int LANES = 8;
typedef float Lanes __attribute__((vector_size(LANES * sizeof(float))));
#define LANE(lanes, lane) (lanes)[lane]
#endif

// Terms are in order of degree, then of j + k, then of k. These hold up to degree 6.
PORTABLE int term_degree(int term) {
    return (term >= 1) + (term >= 4) + (term >= 10) + (term >= 20) + (term >= 35) + (term >= 56);
}

PORTABLE int term_power(int term, int axis) {
    int degree = term_degree(term), rest = term - TERMS_BELOW(degree);
    int row = (rest >= 1) + (rest >= 3) + (rest >= 6) + (rest >= 10) + (rest >= 15) + (rest >= 21);
    int k = rest - row * (row + 1) / 2;
    return axis == 0 ? degree - row : axis == 1 ? row - k : k;
}

PORTABLE int term_of(int i, int j, int k) {
    return TERMS_BELOW(i + j + k) + (j + k) * (j + k + 1) / 2 + k;
}

PORTABLE int term_moved(int term, int axis, int by) {
    return term_of(term_power(term, 0) + (axis == 0) * by, term_power(term, 1) + (axis == 1) * by,
                   term_power(term, 2) + (axis == 2) * by);
}

PORTABLE int term_product(int a, int b) {
    return term_of(term_power(a, 0) + term_power(b, 0), term_power(a, 1) + term_power(b, 1),
                   term_power(a, 2) + term_power(b, 2));
}

// The axis on which a term other than the first has its least power that is not 0. Recurrences are cheapest along it.
PORTABLE int term_axis(int term) {
    unsigned i = term_power(term, 0) - 1, j = term_power(term, 1) - 1, k = term_power(term, 2) - 1;
    return i <= j && i <= k ? 0 : j <= k ? 1 : 2;
}

// Eight neighbouring cells share each cache line, since the lanes of a warp mostly read siblings.
constexpr int MULTIPOLE_GROUP = 8;

PORTABLE Quad *multipole_quad(const Tree *tree, uint32_t cell, int quad) {
    size_t group = cell / MULTIPOLE_GROUP;
    return &tree->multipoles[(group * QUADS(MULTIPOLE_TERMS) + quad) * MULTIPOLE_GROUP + cell % MULTIPOLE_GROUP];
}

PORTABLE Quad *local_quads(const Tree *tree, uint32_t cell) {
    return &tree->locals[(size_t)cell * QUADS(LOCAL_TERMS)];
}

PORTABLE void quads_load(const Quad *quads, int stride, int count, float *terms) {
    UNROLLED for (int quad = 0; quad < QUADS(count); quad++) {
        Quad loaded = quads[quad * stride];
        UNROLLED for (int part = 0; part < 4; part++) {
            if (4 * quad + part < count)
                terms[4 * quad + part] = loaded.term[part];
        }
    }
}

PORTABLE void quads_store(Quad *quads, int stride, int count, const float *terms) {
    UNROLLED for (int quad = 0; quad < QUADS(count); quad++) {
        Quad stored;
        UNROLLED for (int part = 0; part < 4; part++) {
            stored.term[part] = 4 * quad + part < count ? terms[4 * quad + part] : 0;
        }
        quads[quad * stride] = stored;
    }
}

PORTABLE void multipoles_load(const Tree *tree, int order, uint32_t cell, float *multipoles) {
    quads_load(multipole_quad(tree, cell, 0), MULTIPOLE_GROUP, TERMS_BELOW(order), multipoles);
}

// products[n] = factor y^n / n!
PORTABLE void expansion_products(int count, float factor, const float *y, float *products) {
    products[0] = factor;
    UNROLLED for (int term = 1; term < count; term++) {
        int axis = term_axis(term);
        products[term] = products[term_moved(term, axis, -1)] * (y[axis] * (1.0F / (float)term_power(term, axis)));
    }
}

// Multiplies each term of degree d > base by ratio^(d - base).
PORTABLE void expansion_rescale(int count, int base, float ratio, float *terms) {
    float factor = 1;
    UNROLLED for (int term = TERMS_BELOW(base + 1); term < count; term++) {
        if (term == TERMS_BELOW(term_degree(term)))
            factor *= ratio;
        terms[term] *= factor;
    }
}

// Takes multipoles from a centre that lies at -y to the origin, an axis at a time.
PORTABLE void multipoles_shift(const float *y, float *multipoles) {
    UNROLLED for (int axis = 0; axis < 3; axis++) {
        UNROLLED for (int term = MULTIPOLE_TERMS - 1; term > 0; term--) {
            float factor = 1;
            UNROLLED for (int by = 1; by < ORDER; by++) {
                factor *= y[axis] * (1.0F / (float)by);
                if (by <= term_power(term, axis))
                    multipoles[term] = MUL_ADD(factor, multipoles[term_moved(term, axis, -by)], multipoles[term]);
            }
        }
    }
}

// Takes the locals of a cell of this radius to a centre at y.
PORTABLE void locals_shift(float radius, const float *y, float *locals) {
    float potential = locals[0];
    locals[0] = 0;
    UNROLLED for (int axis = 0; axis < 3; axis++) {
        UNROLLED for (int term = 0; term < TERMS_BELOW(ORDER); term++) {
            float factor = 1;
            UNROLLED for (int by = 1; by <= ORDER; by++) {
                factor *= y[axis] * (1.0F / (float)by);
                if (term_degree(term) + by <= ORDER)
                    locals[term] = MUL_ADD(factor, locals[term_moved(term, axis, by)], locals[term]);
            }
        }
    }
    locals[0] = MUL_ADD(radius, locals[0], potential);
}

// The field and potential at y, as the first four locals of a point: the potential, then its gradient.
PORTABLE void locals_evaluate(float radius, const float *y, const float *locals, float *point) {
    float products[LOCAL_TERMS], change = 0;
    expansion_products(LOCAL_TERMS, 1, y, products);
    point[1] = point[2] = point[3] = 0;
    UNROLLED for (int term = LOCAL_TERMS - 1; term >= 0; term--) {
        if (term > 0)
            change = MUL_ADD(products[term], locals[term], change);
        UNROLLED for (int axis = 0; axis < 3; axis++) {
            if (term_degree(term) < ORDER)
                point[1 + axis] = MUL_ADD(products[term], locals[term_moved(term, axis, 1)], point[1 + axis]);
        }
    }
    point[0] = MUL_ADD(radius, change, locals[0]);
}

// Two cells, in units of the softened distance s between their centres.
typedef struct {
    Lanes direction[3]; // from the source to the target
    Lanes source_radius, target_radius;
    Lanes inverse, inverse_square; // of s
} Separation;

// The derivatives of 1 / s where s = 1. With f[n] = (d / s ds)^n (1 / s), d f[n] / dx = x f[n + 1], so those of each f
// follow from those of the next, which are one degree lower.
PORTABLE void kernel_derivatives(int order, const Lanes *direction, Lanes *derivatives) {
    const Lanes zero = {};
    const float at_one[] = {1, -1, 3, -15, 105, -945, 10395};
    UNROLLED for (int degree = 0; degree <= order; degree++) {
        UNROLLED for (int term = TERMS_BELOW(order + 1) - 1; term > 0; term--) {
            if (term >= TERMS_BELOW(degree + 1))
                continue;
            int axis = term_axis(term), power = term_power(term, axis);
            Lanes below = derivatives[term_moved(term, axis, -1)];
            derivatives[term] = power == 1 ? direction[axis] * below
                                           : MUL_ADD(direction[axis], below,
                                                     (float)(power - 1) * derivatives[term_moved(term, axis, -2)]);
        }
        derivatives[0] = zero + at_one[order - degree];
    }
}

// Adds what a source's multipoles of one degree give to a target's locals, from degree 1 up to `highest`, and moves
// *factor on to the next degree.
PORTABLE void translate_degree(int order, int degree, int highest, const Separation *separation, Lanes *factor,
                               const Lanes *multipoles, const Lanes *derivatives, Lanes *locals) {
    if (degree >= order)
        return;
    int count = TERMS_BELOW(1 + (highest < order - degree ? highest : order - degree));
    UNROLLED for (int term = TERMS_BELOW(degree); term < TERMS_BELOW(degree + 1); term++) {
        Lanes scaled = multipoles[term] * *factor;
        UNROLLED for (int local = 1; local < count; local++) {
            if (local > 1 && local == TERMS_BELOW(term_degree(local)))
                scaled *= separation->target_radius;
            locals[local] = MUL_ADD(scaled, derivatives[term_product(term, local)], locals[local]);
        }
    }
    *factor *= separation->source_radius;
}

// Adds a source's multipoles to a target's locals, up to degree `highest`. The first is left out without `potentials`.
PORTABLE void expansion_translate(int order, int highest, bool potentials, const Separation *separation,
                                  const Lanes *multipoles, Lanes *locals) {
    Lanes derivatives[LOCAL_TERMS], factor = separation->inverse;
    kernel_derivatives(order, separation->direction, derivatives);
    int for_potential = potentials ? TERMS_BELOW(order) : 0;
    UNROLLED for (int term = 0; term < for_potential; term++) {
        if (term > 0 && term == TERMS_BELOW(term_degree(term)))
            factor *= separation->source_radius;
        locals[0] = MUL_ADD(multipoles[term] * factor, derivatives[term], locals[0]);
    }
    // These are not a loop, since nvcc gives up unrolling one so large.
    factor = separation->inverse_square;
    translate_degree(order, 0, highest, separation, &factor, multipoles, derivatives, locals);
    translate_degree(order, 1, highest, separation, &factor, multipoles, derivatives, locals);
    translate_degree(order, 2, highest, separation, &factor, multipoles, derivatives, locals);
    translate_degree(order, 3, highest, separation, &factor, multipoles, derivatives, locals);
    translate_degree(order, 4, highest, separation, &factor, multipoles, derivatives, locals);
    translate_degree(order, 5, highest, separation, &factor, multipoles, derivatives, locals);
}
