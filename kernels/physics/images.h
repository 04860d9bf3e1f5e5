// The image charges of one conducting plane, or of two parallel ones.
// A body's mirror in each plate is handed to the solver as a body. Between two plates the mirrors have mirrors without
// end: these far images lie a gap or more from every particle, and are summed here.
#pragma once

#include "kernels/physics/pair.h"

typedef struct {
    int axis;
    double low, high; // a plate that is not there is infinitely far
    double accuracy;  // relative, of the far images' field
    double reach;     // in gaps along the plates: past it, they screen a charge's field to within that accuracy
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

// A charge's field between the plates dies as about 5 exp(-pi distance).
PORTABLE double plates_reach_for(double accuracy) {
    return log(5 / accuracy) / M_PI;
}

// What unit charges do to a point, with lengths in gaps. The field away from their line is `across` times the offset.
typedef struct {
    double potential, along, across;
    double spread; // the potential lacks -log(spread) / 2, which diverges for one row but not for the four together
} ImageRow;

PORTABLE void image_row_add(ImageRow *row, double charge, double distance, double offset_squared) {
    double inverse = inverse_root_double(MUL_ADD(distance, distance, offset_squared));
    double cube = charge * inverse * inverse * inverse;
    row->potential += charge * inverse;
    row->along = MUL_ADD(distance, cube, row->along);
    row->across += cube;
}

// Charges at distances first, first + 2 and so on along a line that lies sqrt(offset_squared) to one side.
// The tail is the Euler-Maclaurin formula about the midpoint, to the third derivative.
PORTABLE ImageRow image_row(double first, double offset_squared, uint32_t terms) {
    ImageRow row = {0, 0, 0, 0};
    for (uint32_t term = 0; term < terms; term++)
        image_row_add(&row, 1, first + 2 * term, offset_squared);
    const double second = 1.0 / 12, fourth = 7.0 / 720;
    double u = first + 2 * terms - 1, square = u * u + offset_squared, inverse = inverse_root_double(square);
    double per_square = inverse * inverse, cube = inverse * per_square, fifth = cube * per_square;
    double t = u * u * per_square;
    row.spread = u + square * inverse;
    row.potential -= second * u * cube + fourth * u * fifth * (9 - 15 * t);
    row.along += inverse / 2 - second * (3 * t - 1) * cube + fourth * (9 + t * (105 * t - 90)) * fifth;
    row.across +=
        inverse / (2 * row.spread) - 3 * second * u * fifth - fourth * u * fifth * per_square * (45 - 105 * t);
    return row;
}

// A target and a source, with lengths in gaps.
typedef struct {
    double here, there;    // their heights
    Vector offset;         // along the plates
    double offset_squared; // softened
    double per_gap, strength;
} PlatePair;

PORTABLE PlatePair plates_pair(const Plates *plates, Body target, Body source, double softening) {
    double per_gap = 1 / (plates->high - plates->low), soft = softening * per_gap;
    Vector offset = vector_scale(vector_subtract(body_position(target), body_position(source)), per_gap);
    offset = vector_with(offset, plates->axis, 0);
    PlatePair pair = {(vector_get(body_position(target), plates->axis) - plates->low) * per_gap,
                      (vector_get(body_position(source), plates->axis) - plates->low) * per_gap,
                      offset,
                      vector_dot(offset, offset) + soft * soft,
                      per_gap,
                      source.strength};
    return pair;
}

PORTABLE bool plates_screen(const Plates *plates, const PlatePair *pair) {
    return pair->offset_squared > plates->reach * plates->reach;
}

// The far images of a source that is screened cancel it and its two mirrors.
PORTABLE ImageRow far_images_screened(const PlatePair *pair) {
    ImageRow all = {0, 0, 0, 0};
    image_row_add(&all, -1, pair->here - pair->there, pair->offset_squared);
    image_row_add(&all, 1, pair->here + pair->there, pair->offset_squared);
    image_row_add(&all, 1, pair->here + pair->there - 2, pair->offset_squared);
    return all;
}

PORTABLE ImageRow far_images_summed(const Plates *plates, const PlatePair *pair) {
    ImageRow like_below = image_row(2 + pair->here - pair->there, pair->offset_squared, plates->terms);
    ImageRow like_above = image_row(2 - pair->here + pair->there, pair->offset_squared, plates->terms);
    ImageRow unlike_below = image_row(2 + pair->here + pair->there, pair->offset_squared, plates->terms);
    ImageRow unlike_above = image_row(4 - pair->here - pair->there, pair->offset_squared, plates->terms);
    ImageRow all = {(like_below.potential - unlike_below.potential) + (like_above.potential - unlike_above.potential) +
                        log(unlike_below.spread * unlike_above.spread / (like_below.spread * like_above.spread)) / 2,
                    (like_below.along - unlike_below.along) - (like_above.along - unlike_above.along),
                    (like_below.across - unlike_below.across) + (like_above.across - unlike_above.across), 0};
    return all;
}

// Adds the field of a source's far images, as a solver would give it.
PORTABLE void plates_add_far(const Plates *plates, Field *field, const PlatePair *pair, ImageRow all) {
    double unit = pair->strength * pair->per_gap;
    Vector push = vector_with(vector_scale(pair->offset, all.across), plates->axis, all.along);
    push = vector_add_scaled(vector(field->x, field->y, field->z), unit * pair->per_gap, push);
    Field sum = {push.x, push.y, push.z, MUL_ADD(unit, all.potential, field->potential)};
    *field = sum;
}
