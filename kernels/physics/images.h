// The image charges of one conducting plane, or of two parallel ones.
// A body's mirror in each plate is handed to the solver as a body. Between two plates the mirrors have mirrors without
// end: these far images lie a gap or more from every particle, and image_rows.h sums them.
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
