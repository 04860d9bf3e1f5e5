// What the far images of a unit charge between two plates do to a point, with lengths in gaps.
// They lie in four rows, two gaps apart, on the line through the charge: like and unlike ones, below and above.
#pragma once

#include "kernels/physics/reals.h"

typedef struct {
    Reals potential;
    Reals along;  // the field along the line
    Reals across; // times the offset from the line, the field away from it
} ImageSum;

// The point lies `distance` above the image. The squared offset is softened.
PORTABLE void image_add(ImageSum *sum, double charge, Reals distance, Reals offset_squared) {
    Reals inverse = reals_inverse_root(MUL_ADD(distance, distance, offset_squared));
    Reals cube = charge * inverse * (inverse * inverse);
    sum->potential += charge * inverse;
    sum->along = MUL_ADD(distance, cube, sum->along);
    sum->across += cube;
}

// The rest of a row, from one gap past the distance u on, by the Euler-Maclaurin formula to the third derivative.
// `side` is 1 for a row below. The potential lacks -charge log(result) / 2, which only the four rows together keep
// finite.
PORTABLE Reals image_add_tail(ImageSum *sum, double charge, double side, Reals u, Reals offset_squared) {
    const double second = 1.0 / 12, fourth = 7.0 / 720;
    Reals square = MUL_ADD(u, u, offset_squared), inverse = reals_inverse_root(square);
    Reals per_square = inverse * inverse, cosine = u * inverse, t = cosine * cosine;
    Reals spread = MUL_ADD(square, inverse, u), size = cosine * per_square;
    Reals potential = MUL_ADD(per_square, MUL_ADD(t, 15 * fourth, -9 * fourth), -second);
    Reals along = MUL_ADD(t, MUL_ADD(t, 105 * fourth, -90 * fourth), 9 * fourth);
    along = MUL_ADD(per_square, MUL_ADD(per_square, along, MUL_ADD(t, -3 * second, second)), 0.5);
    Reals across = MUL_ADD(per_square, MUL_ADD(t, 105 * fourth, -45 * fourth), -3 * second);
    across = MUL_ADD(size * per_square, across, 0.5 * inverse * reals_inverse(spread));
    sum->potential = MUL_ADD(charge * size, potential, sum->potential);
    sum->along = MUL_ADD(charge * side * inverse, along, sum->along);
    sum->across += charge * across;
    return spread;
}

// log(a / b) / 2, as a series. The ratio of the spreads is at most 1.5, and nearer to 1 with more terms in the rows.
PORTABLE Reals half_log_ratio(Reals a, Reals b) {
    Reals x = (a - b) * reals_inverse(a + b), square = x * x;
    Reals series = MUL_ADD(square, MUL_ADD(square, 1.0 / 9, 1.0 / 7), 1.0 / 5);
    return x * MUL_ADD(square, MUL_ADD(square, series, 1.0 / 3), 1.0);
}

// `here` is the point's height above the lower plate, and `there` the charge's. Farther off than the root of
// `reach_squared` the plates screen the charge, so that its far images just cancel it and its two mirrors.
PORTABLE ImageSum far_images_sum(double here, Reals there, Reals offset_squared, uint32_t terms, double reach_squared) {
    ImageSum sum = {reals_all(0), reals_all(0), reals_all(0)};
    Reals like = here - there, unlike = (here - 1) + there;
    if (reals_least(offset_squared) > reach_squared) {
        image_add(&sum, -1, like, offset_squared);
        image_add(&sum, 1, unlike + 1, offset_squared);
        image_add(&sum, 1, unlike - 1, offset_squared);
        return sum;
    }
    double even = 2, odd = 3;
    GPU_ROLLED
    for (uint32_t term = 0; term < terms; term++, even += 2, odd += 2) {
        image_add(&sum, 1, like + even, offset_squared);
        image_add(&sum, -1, unlike + odd, offset_squared);
        image_add(&sum, 1, like - even, offset_squared);
        image_add(&sum, -1, unlike - odd, offset_squared);
    }
    Reals like_below = image_add_tail(&sum, 1, 1, (even - 1) + like, offset_squared);
    Reals unlike_below = image_add_tail(&sum, -1, 1, even + unlike, offset_squared);
    Reals like_above = image_add_tail(&sum, 1, -1, (even - 1) - like, offset_squared);
    Reals unlike_above = image_add_tail(&sum, -1, -1, even - unlike, offset_squared);
    sum.potential += half_log_ratio(unlike_below * unlike_above, like_below * like_above);
    return sum;
}
