// Numbers that a thread works on together: one on a GPU, and a vector of them on a CPU. Operators apply to each.
#pragma once

#include "kernels/physics/pair.h"

#ifdef __CUDACC__
constexpr int REALS = 1;
typedef double Reals;
#define REAL(reals, which) (&(reals))[which]
#else
constexpr int REALS = 4; // more would make AVX2 code pass them through memory
typedef double Reals __attribute__((vector_size(REALS * sizeof(double))));
#define REAL(reals, which) (reals)[which]
#endif

PORTABLE Reals reals_all(double value) {
    Reals zeros = {};
    return value - zeros;
}

// From a list that has `left` numbers, at least one. `filler` stands for those that it lacks.
PORTABLE Reals reals_load(const double *from, uint32_t left, double filler) {
#ifdef __CUDACC__
    (void)left;
    (void)filler;
    return *from;
#else
    Reals reals;
    if (left >= REALS)
        memcpy(&reals, from, sizeof reals);
    else
        reals = (Reals){from[0], left > 1 ? from[1] : filler, left > 2 ? from[2] : filler, filler};
    return reals;
#endif
}

PORTABLE double reals_sum(Reals reals) {
    double sum = REAL(reals, 0);
    for (int i = 1; i < REALS; i++)
        sum += REAL(reals, i);
    return sum;
}

PORTABLE double reals_least(Reals reals) {
    double least = REAL(reals, 0);
    for (int i = 1; i < REALS; i++)
        least = lesser(least, REAL(reals, i));
    return least;
}

// This and the next are for positive numbers.
PORTABLE Reals reals_inverse_root(Reals squares) {
#ifdef __CUDACC__
    return inverse_root_double(squares);
#else
    for (int i = 0; i < REALS; i++)
        squares[i] = sqrt(squares[i]);
    return 1 / squares;
#endif
}

PORTABLE Reals reals_inverse(Reals reals) {
#ifdef __CUDACC__
    double root = inverse_root_double(reals); // half the work of a division
    return root * root;
#else
    return 1 / reals;
#endif
}
