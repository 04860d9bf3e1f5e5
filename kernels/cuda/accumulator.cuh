// A sum of floats that many warps add to with integer atomics, so that it comes out the same in any order.
// It has several 64-bit words, each for a band of exponents. A float is added to one of them, exactly unless it lies
// below the lowest band. The range is that of a frame's fields (kernels/physics/pair.h).
#pragma once

#include "kernels/physics/pair.h"

constexpr int ACCUMULATOR_WORDS = 4;
constexpr int ACCUMULATOR_BAND = 21; // exponents to a word: with 24 bits of mantissa, 2^18 floats fit in one
constexpr int ACCUMULATOR_LOWEST_EXPONENT = -58; // of a float that is added exactly
constexpr int ACCUMULATOR_UNIT_EXPONENT = ACCUMULATOR_LOWEST_EXPONENT - 23;
constexpr uint32_t ACCUMULATOR_MOST_TERMS = 1 << 18;

// Word w of a sum is at words[w * stride]. Returns false, and spoils the sum, for a value that is too large or NaN.
static __device__ __forceinline__ bool accumulator_add(unsigned long long *words, uint32_t stride, float value) {
    const int place = (__float_as_int(value) >> 23 & 0xff) - (127 + ACCUMULATOR_LOWEST_EXPONENT);
    const uint32_t word = (uint32_t)max(place, 0) / ACCUMULATOR_BAND;
    const float per_unit = __int_as_float((127 - ACCUMULATOR_UNIT_EXPONENT - (int)word * ACCUMULATOR_BAND) << 23);
    const bool fits = word < ACCUMULATOR_WORDS;
    atomicAdd(words + (fits ? word : 0) * stride, (unsigned long long)__float2ll_rn(value * per_unit));
    return fits;
}

// A double goes in as two floats, which keeps 48 bits of it.
static __device__ __forceinline__ bool accumulator_add(unsigned long long *words, uint32_t stride, double value) {
    return accumulator_add(words, stride, (float)value) & accumulator_add(words, stride, coordinate_low(value));
}

static __device__ __forceinline__ double accumulator_read(const unsigned long long *words, size_t stride) {
    double sum = 0;
#pragma unroll
    for (int word = ACCUMULATOR_WORDS - 1; word >= 0; word--)
        sum = fma(sum, (double)(1 << ACCUMULATOR_BAND), (double)(long long)words[word * stride]);
    return ldexp(sum, ACCUMULATOR_UNIT_EXPONENT);
}

// The least sum whose error, from the bits that up to 2^18 terms lost below the lowest band, is far within the
// precision. Those errors have either sign.
static __device__ __forceinline__ double accumulator_weakest(bool precise) {
    return ldexp(1.0, ACCUMULATOR_UNIT_EXPONENT + 7 + (precise ? 43 : 22));
}
