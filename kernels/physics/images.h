// The image charges of one conducting plane, or of two parallel ones.
// A body's mirror in each plate is handed to the solver as a body. Between two plates the mirrors have mirrors without
// end: these far images lie a gap or more from every particle, and are summed here.
#pragma once

#include "kernels/physics/field.h"
#include "kernels/physics/vector.h"

typedef struct {
    int axis;
    double low, high; // a plate that is not there is infinitely far
    double accuracy;  // relative, of the far images' field
    uint32_t terms;   // images summed one by one, in each of their four rows
} Plates;

PORTABLE Vector body_position(Body body) {
    return vector(body.x, body.y, body.z);
}

PORTABLE Body body_make(Vector position, double strength) {
    Body body = {position.x, position.y, position.z, strength};
    return body;
}

// Past a plate, a body would change places with its mirror.
PORTABLE Body plates_confine(const Plates *plates, Body body) {
    Vector position = body_position(body);
    double height = fmin(fmax(vector_get(position, plates->axis), plates->low), plates->high);
    return body_make(vector_with(position, plates->axis, height), body.strength);
}

PORTABLE Body plates_mirror(const Plates *plates, Body body, uint32_t plate) {
    double at = plate == 0 && isfinite(plates->low) ? plates->low : plates->high;
    Vector position = body_position(body);
    return body_make(vector_with(position, plates->axis, at + (at - vector_get(position, plates->axis))),
                     -body.strength);
}

// The tail of a row, taken after this many terms, is off by about 0.12 / (2 terms)^6 of a charge's field at one gap.
PORTABLE uint32_t plates_terms_for(double accuracy) {
    return (uint32_t)fmax(ceil(pow(0.12 / accuracy, 1.0 / 6) / 2), 2.0);
}

// What unit charges do to a point, with lengths in gaps. The field away from their line is `across` times the offset.
typedef struct {
    double potential, along, across;
    double spread; // the potential lacks -log(spread) / 2, which diverges for one row but not for the four together
} ImageRow;

PORTABLE double image_inverse_root(double square) {
#ifdef __CUDA_ARCH__
    return rsqrt(square);
#else
    return 1 / sqrt(square);
#endif
}

// Charges at distances first, first + 2 and so on along a line that lies sqrt(offset_squared) to one side.
// The tail is the Euler-Maclaurin formula about the midpoint, to the third derivative.
PORTABLE ImageRow image_row(double first, double offset_squared, uint32_t terms) {
    ImageRow row = {0, 0, 0, 0};
    for (uint32_t term = 0; term < terms; term++) {
        double u = first + 2 * term, inverse = image_inverse_root(u * u + offset_squared);
        double cube = inverse * inverse * inverse;
        row.potential += inverse;
        row.along += u * cube;
        row.across += cube;
    }
    const double second = 1.0 / 12, fourth = 7.0 / 720;
    double u = first + 2 * terms - 1, square = u * u + offset_squared, inverse = image_inverse_root(square);
    double per_square = inverse * inverse, cube = inverse * per_square, fifth = cube * per_square;
    double t = u * u * per_square;
    row.spread = u + square * inverse;
    row.potential -= second * u * cube + fourth * u * fifth * (9 - 15 * t);
    row.along += inverse / 2 - second * (3 * t - 1) * cube + fourth * (9 + t * (105 * t - 90)) * fifth;
    row.across +=
        inverse / (2 * row.spread) - 3 * second * u * fifth - fourth * u * fifth * per_square * (45 - 105 * t);
    return row;
}

// Adds the field of a source's far images, as a solver would give it.
PORTABLE void plates_add_far(const Plates *plates, Field *field, Body target, Body source, double softening) {
    double per_gap = 1 / (plates->high - plates->low), soft = softening * per_gap;
    double here = (vector_get(body_position(target), plates->axis) - plates->low) * per_gap;
    double there = (vector_get(body_position(source), plates->axis) - plates->low) * per_gap;
    Vector offset = vector_scale(vector_subtract(body_position(target), body_position(source)), per_gap);
    offset = vector_with(offset, plates->axis, 0);
    double offset_squared = vector_dot(offset, offset) + soft * soft;

    ImageRow like_below = image_row(2 + here - there, offset_squared, plates->terms);
    ImageRow like_above = image_row(2 - here + there, offset_squared, plates->terms);
    ImageRow unlike_below = image_row(2 + here + there, offset_squared, plates->terms);
    ImageRow unlike_above = image_row(4 - here - there, offset_squared, plates->terms);
    double potential = (like_below.potential - unlike_below.potential) +
                       (like_above.potential - unlike_above.potential) +
                       log(unlike_below.spread * unlike_above.spread / (like_below.spread * like_above.spread)) / 2;
    double along = (like_below.along - unlike_below.along) - (like_above.along - unlike_above.along);
    double across = (like_below.across - unlike_below.across) + (like_above.across - unlike_above.across);

    double unit = source.strength * per_gap;
    Vector push = vector_scale(vector_with(vector_scale(offset, across), plates->axis, along), unit * per_gap);
    field->x += push.x;
    field->y += push.y;
    field->z += push.z;
    field->potential += unit * potential;
}
