// A body inside a frame, as the pair loops read it: two 16-byte halves in either precision.
#pragma once

#include "kernels/physics/pair.h"

template <typename Real> struct Triple {
    Real x, y, z;
};

template <typename Real> struct Point;

template <> struct Point<float> {
    using Half = float4;
    Half first;  // the coordinates' high parts, and the strength
    Half second; // their low parts
};

template <> struct Point<double> {
    using Half = double2;
    Half first;  // x, y
    Half second; // z, strength
};

static __device__ __forceinline__ void point_set(Point<float> *point, Body body) {
    point->first = make_float4((float)body.x, (float)body.y, (float)body.z, (float)body.strength);
    point->second = make_float4(coordinate_low(body.x), coordinate_low(body.y), coordinate_low(body.z), 0);
}

static __device__ __forceinline__ void point_set(Point<double> *point, Body body) {
    point->first = make_double2(body.x, body.y);
    point->second = make_double2(body.z, body.strength);
}

static __device__ __forceinline__ float point_strength(const Point<float> &point) {
    return point.first.w;
}

static __device__ __forceinline__ double point_strength(const Point<double> &point) {
    return point.second.y;
}

static __device__ __forceinline__ RoughBody point_rough(const Point<float> &point) {
    return {point.first.x, point.first.y, point.first.z, point.first.w};
}

static __device__ __forceinline__ RoughBody point_rough(const Point<double> &point) {
    return {(float)point.first.x, (float)point.first.y, (float)point.second.x, (float)point.second.y};
}

// a - b, to the full precision of the type.
static __device__ __forceinline__ Triple<float> point_difference(const Point<float> &a, const Point<float> &b) {
    return {coordinate_difference(a.first.x, a.second.x, b.first.x, b.second.x),
            coordinate_difference(a.first.y, a.second.y, b.first.y, b.second.y),
            coordinate_difference(a.first.z, a.second.z, b.first.z, b.second.z)};
}

static __device__ __forceinline__ Triple<double> point_difference(const Point<double> &a, const Point<double> &b) {
    return {a.first.x - b.first.x, a.first.y - b.first.y, a.second.x - b.second.x};
}

static __device__ __forceinline__ float inverse_cube(float square) {
    return inverse_cube_float(square);
}

static __device__ __forceinline__ double inverse_cube(double square) {
    return inverse_cube_double(square);
}

template <bool planar, typename Real>
static __device__ __forceinline__ Real softened_square(Triple<Real> d, Real softening_squared) {
    return planar ? fma(d.x, d.x, fma(d.y, d.y, softening_squared)) : SOFTENED_SQUARE(d.x, d.y, d.z, softening_squared);
}

template <bool planar, typename Real>
static __device__ __forceinline__ void add_scaled(Triple<Real> *sum, Real factor, Triple<Real> d) {
    sum->x = fma(factor, d.x, sum->x);
    sum->y = fma(factor, d.y, sum->y);
    if (!planar)
        sum->z = fma(factor, d.z, sum->z);
}
