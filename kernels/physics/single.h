// The fp32 arithmetic of an electron's flights and collisions.
#pragma once

#include "kernels/physics/vector.h"

#include <string.h>

typedef struct {
    float x, y, z;
} Float3;

PORTABLE Float3 float3_make(float x, float y, float z) {
    Float3 result = {x, y, z};
    return result;
}

PORTABLE Float3 float3_from(Vector v) {
    return float3_make((float)v.x, (float)v.y, (float)v.z);
}

PORTABLE Vector float3_widen(Float3 v) {
    return vector(v.x, v.y, v.z);
}

PORTABLE Float3 float3_add(Float3 a, Float3 b) {
    return float3_make(a.x + b.x, a.y + b.y, a.z + b.z);
}

PORTABLE Float3 float3_scale(Float3 v, float factor) {
    return float3_make(v.x * factor, v.y * factor, v.z * factor);
}

// a + factor b
PORTABLE Float3 float3_add_scaled(Float3 a, float factor, Float3 b) {
    return float3_make(MUL_ADD(factor, b.x, a.x), MUL_ADD(factor, b.y, a.y), MUL_ADD(factor, b.z, a.z));
}

// start + a . b
PORTABLE float float3_add_dot(float start, Float3 a, Float3 b) {
    return MUL_ADD(a.x, b.x, MUL_ADD(a.y, b.y, MUL_ADD(a.z, b.z, start)));
}

PORTABLE Float3 float3_cross(Float3 a, Float3 b) {
    return float3_make(MUL_ADD(a.y, b.z, -a.z * b.y), MUL_ADD(a.z, b.x, -a.x * b.z), MUL_ADD(a.x, b.y, -a.y * b.x));
}

// Both give b if a is NaN, and are one instruction.
PORTABLE float single_min(float a, float b) {
#ifdef __CUDA_ARCH__
    return fminf(a, b);
#else
    return a < b ? a : b;
#endif
}

PORTABLE float single_max(float a, float b) {
#ifdef __CUDA_ARCH__
    return fmaxf(a, b);
#else
    return a > b ? a : b;
#endif
}

// To about 1e-7.
PORTABLE float single_rough_ratio(float a, float b) {
#ifdef __CUDA_ARCH__
    float inverse;
    asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(inverse) : "f"(b));
    return a * inverse;
#else
    return a / b;
#endif
}

PORTABLE uint32_t single_bits(float x) {
    uint32_t bits;
    memcpy(&bits, &x, sizeof bits);
    return bits;
}

PORTABLE float single_from_bits(uint32_t bits) {
    float x;
    memcpy(&x, &bits, sizeof x);
    return x;
}

// The first or the second. A CPU's compiler would make branches of a run of plain conditionals, and then no vector
// code.
PORTABLE uint32_t word_select(bool takes_first, uint32_t first, uint32_t second) {
#ifdef __CUDA_ARCH__
    return takes_first ? first : second;
#else
    uint32_t mask = -(uint32_t)takes_first;
    return (first & mask) | (second & ~mask);
#endif
}

PORTABLE float single_select(bool takes_first, float first, float second) {
    return single_from_bits(word_select(takes_first, single_bits(first), single_bits(second)));
}

PORTABLE Float3 float3_select(bool takes_first, Float3 first, Float3 second) {
    return float3_make(single_select(takes_first, first.x, second.x), single_select(takes_first, first.y, second.y),
                       single_select(takes_first, first.z, second.z));
}

// x, negated if the top bit of `word` is set.
PORTABLE float single_signed(float x, uint32_t word) {
    return single_from_bits(single_bits(x) ^ (word & 0x80000000));
}

// To about 1e-7, for x >= 0.
PORTABLE float single_rough_root(float x) {
#ifdef __CUDA_ARCH__
    float root;
    asm("sqrt.approx.ftz.f32 %0, %1;" : "=f"(root) : "f"(x));
    return root;
#else
    return sqrtf(x);
#endif
}

// Rounded without bias, for a normal x > 0. A collision with a heavy atom changes an electron's energy by only 1e-5, so
// a bias in the last bit would show.
PORTABLE float single_root(float x) {
#ifdef __CUDA_ARCH__
    float inverse;
    asm("rsqrt.approx.ftz.f32 %0, %1;" : "=f"(inverse) : "f"(x));
    float root = x * inverse;
    return fmaf(fmaf(-root, root, x), 0.5f * inverse, root);
#else
    return sqrtf(x);
#endif
}

// From 0 to 2^31. It says nothing of the word's top bit, which is left for single_signed.
PORTABLE float single_magnitude(uint32_t word) {
    return fabsf((float)(int32_t)word);
}

// Above 0, and at most 1.
PORTABLE float single_uniform(uint32_t word) {
    return MUL_ADD(single_magnitude(word), 0x1p-31f, 0x1p-32f);
}

// An exponential deviate with mean 1 / ln 2.
PORTABLE float single_halvings(uint32_t word) {
    float uniform = single_uniform(word);
#ifdef __CUDA_ARCH__
    float logarithm;
    asm("lg2.approx.ftz.f32 %0, %1;" : "=f"(logarithm) : "f"(uniform));
    return fabsf(logarithm);
#else
    // uniform = mantissa / 2^halvings with the mantissa near 1, whose logarithm is a short series for 2 artanh.
    int32_t exponent = (int32_t)(single_bits(uniform) - single_bits((float)M_SQRT1_2)) >> 23;
    float mantissa = single_from_bits(single_bits(uniform) - ((uint32_t)exponent << 23));
    float s = (1 - mantissa) / (1 + mantissa), q = s * s;
    return s * (float)(2 / M_LN2) * (1 + q * (1.0f / 3 + q * (1.0f / 5 + q * (1.0f / 7)))) - (float)exponent;
#endif
}

// An isotropic direction: the word's place on a spiral of 65,536 turns from pole to pole. Its length is 1 within 1e-5.
PORTABLE Float3 single_direction(uint32_t word) {
    float z = (float)(int32_t)word * 0x1p-31f, across = single_rough_root(MUL_ADD(-z, z, 1.0f));
#ifdef __CUDA_ARCH__
    float angle = (float)(int32_t)(word << 16) * (float)(M_PI * 0x1p-31);
    return float3_make(across * __cosf(angle), across * __sinf(angle), z);
#else
    // The series serve for half a turn, and one bit mirrors that.
    float angle = (float)(int32_t)(word << 17 | 1 << 16) * (float)(M_PI * 0x1p-32), q = angle * angle;
    float sine = angle * (1 - q * (1.0f / 6 - q * (1.0f / 120 - q * (1.0f / 5040 - q * (1.0f / 362880)))));
    float cosine = 1 - q * (1.0f / 2 - q * (1.0f / 24 - q * (1.0f / 720 - q * (1.0f / 40320 - q * (1.0f / 3628800)))));
    return float3_make(single_signed(across, word << 16) * cosine, across * sine, z);
#endif
}
