// Three-vectors, by value.
#pragma once

#include "kernels/physics/portable.h"

typedef struct {
    double x, y, z;
} Vector;

PORTABLE Vector vector(double x, double y, double z) {
    Vector result = {x, y, z};
    return result;
}

PORTABLE Vector vector_load(const double *from) {
    return vector(from[0], from[1], from[2]);
}

PORTABLE void vector_store(double *to, Vector v) {
    to[0] = v.x;
    to[1] = v.y;
    to[2] = v.z;
}

PORTABLE Vector vector_add(Vector a, Vector b) {
    return vector(a.x + b.x, a.y + b.y, a.z + b.z);
}

PORTABLE Vector vector_subtract(Vector a, Vector b) {
    return vector(a.x - b.x, a.y - b.y, a.z - b.z);
}

PORTABLE Vector vector_scale(Vector v, double factor) {
    return vector(v.x * factor, v.y * factor, v.z * factor);
}

// a + factor b
PORTABLE Vector vector_add_scaled(Vector a, double factor, Vector b) {
    return vector(MUL_ADD(factor, b.x, a.x), MUL_ADD(factor, b.y, a.y), MUL_ADD(factor, b.z, a.z));
}

PORTABLE double vector_dot(Vector a, Vector b) {
    return MUL_ADD(a.x, b.x, MUL_ADD(a.y, b.y, a.z * b.z));
}

PORTABLE Vector vector_cross(Vector a, Vector b) {
    return vector(a.y * b.z - a.z * b.y, a.z * b.x - a.x * b.z, a.x * b.y - a.y * b.x);
}

PORTABLE double vector_length(Vector v) {
    return sqrt(vector_dot(v, v));
}

PORTABLE double cos_half_turns(double half_turns) {
#ifdef __CUDA_ARCH__
    return cospi(half_turns);
#else
    return cos(M_PI * half_turns);
#endif
}

// By selection, not by indexing, which would move a vector out of a GPU's registers.
PORTABLE double vector_get(Vector v, int axis) {
    return axis == 0 ? v.x : axis == 1 ? v.y : v.z;
}

PORTABLE Vector vector_with(Vector v, int axis, double value) {
    return vector(axis == 0 ? value : v.x, axis == 1 ? value : v.y, axis == 2 ? value : v.z);
}
