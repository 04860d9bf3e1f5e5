// Cartesian Taylor expansions of 1 / s, softening included. That kernel is not harmonic, so no term can be left out.
//
// A term is a triple of powers n = (i, j, k), of degree |n| = i + j + k. With y = (position - centre) / radius:
//   multipoles, of degree below the order:  M[n] = sum of strength (-y)^n / n!
//   locals, of degree up to the order:      potential = L[0] + radius * sum over n > 0 of L[n] y^n / n!
// Measuring each cell in its own radius keeps every term within fp32's range at any depth, a radius of 0 included.
//
// `order` must be a constant: the loops then unroll, and the arrays become registers.
#pragma once

#include "kernels/tree/tree.h"

// The number of terms of degree below a limit.
#define TERMS_BELOW(limit) ((limit) * ((limit) + 1) * ((limit) + 2) / 6)
#define MULTIPOLE_TERMS(order) TERMS_BELOW(order)
#define LOCAL_TERMS(order) TERMS_BELOW((order) + 1)
#define QUADS(terms) (((terms) + 3) / 4)

enum { MULTIPOLE_TERMS_MAX = MULTIPOLE_TERMS(ORDER_HIGH), LOCAL_TERMS_MAX = LOCAL_TERMS(ORDER_HIGH) };

// What the far interaction computes with: one source a thread on a GPU, and a vector of them on a CPU.
#ifdef __CUDACC__
typedef float Lanes;
#define LANE(lanes, lane) (&(lanes))[lane]
#ifdef __CUDA_ARCH__
#define UNROLLED _Pragma("unroll")
#else
#define UNROLLED
#endif
#else
enum { LANES = 8 };
typedef float Lanes __attribute__((vector_size(LANES * sizeof(float))));
#define LANE(lanes, lane) (lanes)[lane]
#define UNROLLED _Pragma("GCC unroll 128")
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

// An axis on which a term other than the first has a power.
PORTABLE int term_axis(int term) {
    return term_power(term, 0) ? 0 : term_power(term, 1) ? 1 : 2;
}

// Eight neighbouring cells share each cache line, since the lanes of a warp mostly read siblings.
enum { MULTIPOLE_GROUP = 8 };

PORTABLE Quad *multipole_quad(const Tree *tree, int order, uint32_t cell, int quad) {
    size_t group = cell / MULTIPOLE_GROUP;
    return &tree->multipoles[(group * QUADS(MULTIPOLE_TERMS(order)) + quad) * MULTIPOLE_GROUP + cell % MULTIPOLE_GROUP];
}

PORTABLE Quad *local_quads(const Tree *tree, int order, uint32_t cell) {
    return &tree->locals[(size_t)cell * QUADS(LOCAL_TERMS(order))];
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
    quads_load(multipole_quad(tree, order, cell, 0), MULTIPOLE_GROUP, MULTIPOLE_TERMS(order), multipoles);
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
PORTABLE void multipoles_shift(int order, const float *y, float *multipoles) {
    UNROLLED for (int axis = 0; axis < 3; axis++) {
        UNROLLED for (int term = MULTIPOLE_TERMS(order) - 1; term > 0; term--) {
            float factor = 1;
            UNROLLED for (int by = 1; by < ORDER_HIGH; by++) {
                factor *= y[axis] * (1.0F / (float)by);
                if (by <= term_power(term, axis))
                    multipoles[term] = MUL_ADD(factor, multipoles[term_moved(term, axis, -by)], multipoles[term]);
            }
        }
    }
}

// Takes the locals of a cell of this radius to a centre at y.
PORTABLE void locals_shift(int order, float radius, const float *y, float *locals) {
    float potential = locals[0];
    locals[0] = 0;
    UNROLLED for (int axis = 0; axis < 3; axis++) {
        UNROLLED for (int term = 0; term < TERMS_BELOW(order); term++) {
            float factor = 1;
            UNROLLED for (int by = 1; by <= ORDER_HIGH; by++) {
                factor *= y[axis] * (1.0F / (float)by);
                if (term_degree(term) + by <= order)
                    locals[term] = MUL_ADD(factor, locals[term_moved(term, axis, by)], locals[term]);
            }
        }
    }
    locals[0] = MUL_ADD(radius, locals[0], potential);
}

// The field and potential at y, as the first four locals of a point: the potential, then its gradient.
PORTABLE void locals_evaluate(int order, float radius, const float *y, const float *locals, float *point) {
    float products[LOCAL_TERMS_MAX], change = 0;
    expansion_products(LOCAL_TERMS(order), 1, y, products);
    point[1] = point[2] = point[3] = 0;
    UNROLLED for (int term = LOCAL_TERMS(order) - 1; term >= 0; term--) {
        if (term > 0)
            change = MUL_ADD(products[term], locals[term], change);
        UNROLLED for (int axis = 0; axis < 3; axis++) {
            if (term_degree(term) < order)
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

// The derivatives of 1 / s where s = 1, by differentiating s^2 d(1/s)/dx = -x / s again and again.
PORTABLE void kernel_derivatives(int order, const Lanes *direction, Lanes *derivatives) {
    const Lanes zero = {0};
    derivatives[0] = zero + 1;
    UNROLLED for (int term = 1; term < LOCAL_TERMS(order); term++) {
        int last = term_axis(term);
        Lanes sum = direction[last] * (float)(1 - 2 * term_power(term, last)) * derivatives[term_moved(term, last, -1)];
        UNROLLED for (int axis = 0; axis < 3; axis++) {
            int power = term_power(term, axis);
            if (power > 0 && axis != last)
                sum = MUL_ADD(direction[axis] * (float)(-2 * power), derivatives[term_moved(term, axis, -1)], sum);
            if (power > 1)
                sum = MUL_ADD(zero + (float)((1 - power) * (power - (axis == last))),
                              derivatives[term_moved(term, axis, -2)], sum);
        }
        derivatives[term] = sum;
    }
}

// Adds a source's multipoles, which it spoils, to the first `count` of a target's locals.
PORTABLE void expansion_translate(int order, int count, const Separation *separation, Lanes *multipoles,
                                  Lanes *locals) {
    Lanes derivatives[LOCAL_TERMS_MAX], factor = separation->source_radius;
    kernel_derivatives(order, separation->direction, derivatives);
    UNROLLED for (int term = 1; term < MULTIPOLE_TERMS(order); term++) {
        if (term > 1 && term == TERMS_BELOW(term_degree(term)))
            factor *= separation->source_radius;
        multipoles[term] *= factor;
    }
    UNROLLED for (int term = 0; term < count; term++) {
        if (term == TERMS_BELOW(term_degree(term)))
            factor = term == 0   ? separation->inverse
                     : term == 1 ? separation->inverse_square
                                 : factor * separation->target_radius;
        Lanes sum = multipoles[0] * derivatives[term];
        int others = term == 0 ? MULTIPOLE_TERMS(order) : LOCAL_TERMS(order - term_degree(term));
        UNROLLED for (int other = 1; other < others; other++) {
            sum = MUL_ADD(multipoles[other], derivatives[term_product(term, other)], sum);
        }
        locals[term] = MUL_ADD(factor, sum, locals[term]);
    }
}
