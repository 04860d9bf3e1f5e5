// The arithmetic of a direct sum: scaled coordinates that fp32 can hold, and the terms of one pair.
#pragma once

#include "kernels/physics/field.h"
#include "kernels/physics/vector.h"

#include <string.h>

// The origin and units in which pairs are summed. The units are powers of two, so scaling rounds nothing.
// A frame only has to be roughly right: a sum that it cannot hold is noticed, and done again in fp64.
typedef struct {
    Vector origin;
    double per_length, per_strength;
    double strength; // 1 / per_strength
    double softening_squared;
} Frame;

// A typical distance, in a frame. It is large so that SOFTENING_FLOOR lies below any distance that can be resolved.
constexpr double FRAME_TYPICAL_LENGTH = 0x1p12;

// The least squared softening, so that a body's term with itself, or with one at the same place, is 0 times a number.
#define SOFTENING_FLOOR(precise) ((precise) ? 0x1p-400 : 0x1p-76)

// The fields that a frame holds. Below this range, terms lost to underflow could matter. Above it, the floor could.
constexpr double FRAME_WEAKEST_FIELD = 0x1p-58;
constexpr double FRAME_STRONGEST_FIELD = 0x1p40;

// The greatest power of two that is at most a positive x, and its reciprocal.
PORTABLE double power_of_two_below(double x, double *reciprocal) {
    uint64_t bits;
    memcpy(&bits, &x, sizeof bits);
    bits &= UINT64_C(0x7ff0000000000000);
    uint64_t reciprocal_bits = UINT64_C(0x7fe0000000000000) - bits;
    memcpy(&x, &bits, sizeof x);
    memcpy(reciprocal, &reciprocal_bits, sizeof x);
    return x;
}

// For numbers. Heeding NaN, as fmin and fmax do, would double a GPU's work.
PORTABLE double lesser(double a, double b) {
    return a < b ? a : b;
}

PORTABLE double greater(double a, double b) {
    return a < b ? b : a;
}

PORTABLE double median_of_three(double a, double b, double c) {
    return greater(lesser(a, b), lesser(greater(a, b), c));
}

PORTABLE double body_gap(Body a, Body b) {
    return fabs(a.x - b.x) + fabs(a.y - b.y) + fabs(a.z - b.z);
}

// From three bodies, so that it costs no pass over all of them and ignores an outlier. For count > 0.
PORTABLE Frame frame_choose(const Body *bodies, uint32_t count, const FieldOptions *options) {
    Body a = bodies[count / 4], b = bodies[count / 2], c = bodies[count - 1 - count / 4];
    double length = lesser(body_gap(a, b), lesser(body_gap(b, c), body_gap(a, c)));
    if (length == 0)
        length = body_gap(a, b) + body_gap(b, c);
    length += options->softening;
    double strength =
        greater(greater(options->strongest, fabs(a.strength)), greater(fabs(b.strength), fabs(c.strength)));

    Frame frame;
    // fp64 differences are exact enough as they stand, and moving the origin would round them.
    frame.origin = options->precise ? vector(0, 0, 0)
                                    : vector(median_of_three(a.x, b.x, c.x), median_of_three(a.y, b.y, c.y),
                                             median_of_three(a.z, b.z, c.z));
    power_of_two_below(length > 0x1p-500 ? length : 1, &frame.per_length);
    frame.per_length *= FRAME_TYPICAL_LENGTH;
    frame.strength = power_of_two_below(strength > 0x1p-1000 ? strength : 1, &frame.per_strength);
    double softening = options->softening * frame.per_length;
    frame.softening_squared = softening * softening;
    return frame;
}

PORTABLE double frame_floored_softening(const Frame *frame, bool precise) {
    return greater(frame->softening_squared, SOFTENING_FLOOR(precise));
}

PORTABLE Body frame_enter(const Frame *frame, Body body) {
    Body scaled = {(body.x - frame->origin.x) * frame->per_length, (body.y - frame->origin.y) * frame->per_length,
                   (body.z - frame->origin.z) * frame->per_length, body.strength * frame->per_strength};
    return scaled;
}

PORTABLE Field frame_leave(const Frame *frame, Field sum) {
    double potential_unit = frame->strength * frame->per_length, unit = potential_unit * frame->per_length;
    Field field = {sum.x * unit, sum.y * unit, sum.z * unit, sum.potential * potential_unit};
    return field;
}

// For float or double alike.
#define SOFTENED_SQUARE(dx, dy, dz, softening_squared)                                                                 \
    MUL_ADD(dx, dx, MUL_ADD(dy, dy, MUL_ADD(dz, dz, softening_squared)))

// A coordinate in fp32 is a high part and this rest: 48 bits in all.
PORTABLE float coordinate_low(double coordinate) {
    return (float)(coordinate - (double)(float)coordinate);
}

// The high parts of neighbours subtract exactly, so the difference is right to fp32's precision however near they are.
PORTABLE float coordinate_difference(float high, float low, float other_high, float other_low) {
    return (high - other_high) + (low - other_low);
}

// A body in a frame, without those rests.
typedef struct {
    float x, y, z, strength;
} RoughBody;

PORTABLE RoughBody frame_enter_roughly(const Frame *frame, Body body) {
    Body scaled = frame_enter(frame, body);
    RoughBody rough = {(float)scaled.x, (float)scaled.y, (float)scaled.z, (float)scaled.strength};
    return rough;
}

// A neighbour nearer than this part of a body's distance from the origin has too few of the 48 bits left for 1e-5.
constexpr float FRAME_RESOLUTION = 0x1p-30f;

// Whether 48 bits were enough for a target, given the size of its field. Its neighbours are taken to be as strong as
// itself, within bounds, and to lie at the typical distance, or nearer if the field says so.
PORTABLE bool frame_resolves(const Frame *frame, RoughBody target, double size) {
    float nearest_squared = SOFTENED_SQUARE(target.x, target.y, target.z, 0.0f) * (FRAME_RESOLUTION * FRAME_RESOLUTION);
    bool is_softened = nearest_squared <= (float)frame->softening_squared;
    bool is_central = nearest_squared <= (float)(FRAME_TYPICAL_LENGTH * FRAME_TYPICAL_LENGTH);
    bool is_weak = nearest_squared * size <= fminf(fmaxf(fabsf(target.strength), 0x1p-20f), 1);
    return is_softened | (is_central & is_weak);
}

// Whether a target's sum, made in a frame, can be trusted. NaN cannot. Branches here would slow a GPU's small steps.
PORTABLE bool frame_holds(const Frame *frame, bool precise, RoughBody target, Field sum, double weakest) {
    double size = fabs(sum.x) + fabs(sum.y) + fabs(sum.z);
    bool is_resolved = precise || frame_resolves(frame, target, size), is_finite = isfinite(sum.potential);
    return (size >= weakest) & (size <= FRAME_STRONGEST_FIELD) & is_finite & is_resolved;
}

PORTABLE float inverse_root_float(float square) {
#ifdef __CUDA_ARCH__
    float inverse;
    asm("rsqrt.approx.ftz.f32 %0, %1;" : "=f"(inverse) : "f"(square));
    return inverse;
#else
    return 1 / sqrtf(square);
#endif
}

#ifdef __CUDACC__
// It has 20 bits or more.
static __device__ __forceinline__ double inverse_root_estimate(double square) {
    double estimate;
    asm("rsqrt.approx.ftz.f64 %0, %1;" : "=d"(estimate) : "d"(square));
    return estimate;
}
#endif

// 1 / s from s^2, with no branch. A square that is 0 or denormal gives 0.
PORTABLE double inverse_root_double(double square) {
#ifdef __CUDA_ARCH__
    // With miss = 1 - square estimate^2, the answer is estimate (1 - miss)^(-1/2).
    double estimate = __double2hiint(square) >= 0x00100000 ? inverse_root_estimate(square) : 0;
    double miss = fma(-square * estimate, estimate, 1.0);
    return fma(estimate * miss, fma(miss, 0.375, 0.5), estimate);
#else
    double inverse = 1 / sqrt(square);
    return square > 0 ? inverse : 0;
#endif
}

// 1 / s^3 from s^2.
PORTABLE float inverse_cube_float(float square) {
#ifdef __CUDA_ARCH__
    float inverse = inverse_root_float(square);
    return inverse * inverse * inverse;
#else
    return 1 / (square * sqrtf(square));
#endif
}

PORTABLE double inverse_cube_double(double square) {
#ifdef __CUDA_ARCH__
    // With miss = 1 - square estimate^2, the answer is estimate^3 (1 - miss)^(-3/2).
    double estimate = inverse_root_estimate(square);
    double squared = estimate * estimate, cubed = squared * estimate, miss = fma(-square, squared, 1.0);
    return fma(cubed * miss, fma(miss, 1.875, 1.5), cubed);
#else
    return 1 / (square * sqrt(square));
#endif
}

// Adds another body's term in plain fp64, with no frame.
PORTABLE void field_add_exact(Field *field, Body target, Body other, double softening) {
    double dx = target.x - other.x, dy = target.y - other.y, dz = target.z - other.z;
    double square = SOFTENED_SQUARE(dx, dy, dz, softening * softening);
    if (square == 0)
        return;
    double inverse = 1 / sqrt(square), potential = other.strength * inverse, size = potential * inverse;
    field->x = MUL_ADD(size, dx * inverse, field->x);
    field->y = MUL_ADD(size, dy * inverse, field->y);
    field->z = MUL_ADD(size, dz * inverse, field->z);
    field->potential += potential;
}
