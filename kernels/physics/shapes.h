// Distributions that particles are drawn from. In a planar job each keeps to the xy plane.
#pragma once

#include "kernels/physics/motion.h"
#include "kernels/physics/random.h"

typedef enum { SHAPE_POINT, SHAPE_CUBE, SHAPE_BALL, SHAPE_GAUSSIAN, SHAPE_LINE, SHAPE_PLUMMER } ShapeKind;

typedef struct {
    ShapeKind kind;
    double size;
    Motion center;  // for a line, its start
    Vector span;    // from a line's start to its end
    double binding; // G times the shape's mass under gravity, else 0: sets a Plummer model's velocities
} Shape;

constexpr double PLUMMER_MASS_KEPT = 0.999;

// Aarseth, Henon and Wielen (1974): the radius from the enclosed mass, the speed by rejection.
PORTABLE Motion plummer_sphere(Random *random, double scale, double binding) {
    double root = cbrt(PLUMMER_MASS_KEPT * random_uniform(random));
    double radius = root / sqrt(1 - root * root);
    double share, density; // share of the escape speed, distributed as q^2 (1 - q^2)^(7/2), which stays below 0.1
    do {
        share = random_uniform(random);
        double rest = 1 - share * share;
        density = share * share * rest * rest * rest * sqrt(rest);
    } while (0.1 * random_uniform(random) > density);
    double escape = sqrt(2 * binding / (scale * sqrt(1 + radius * radius)));
    Motion motion;
    motion.position = vector_scale(random_direction(random, false), scale * radius);
    motion.velocity = vector_scale(random_direction(random, false), share * escape);
    return motion;
}

// The disc whose potential in its plane is Plummer's (Kuzmin 1956), on circular orbits.
PORTABLE Motion plummer_disc(Random *random, double scale, double binding) {
    double outside = 1 - PLUMMER_MASS_KEPT * random_uniform(random); // equals 1 / sqrt(1 + radius^2)
    double radius = sqrt(1 - outside * outside) / outside;
    double speed = radius * sqrt(binding / scale * outside * outside * outside);
    Vector outward = random_on_circle(random);
    Motion motion = {vector_scale(outward, scale * radius), vector(-speed * outward.y, speed * outward.x, 0)};
    return motion;
}

PORTABLE Motion shape_draw(const Shape *shape, Random *random, bool planar) {
    Motion offset = {vector(0, 0, 0), vector(0, 0, 0)};
    switch (shape->kind) {
    case SHAPE_POINT:
        break;
    case SHAPE_CUBE:
        for (int axis = 0; axis < (planar ? 2 : 3); axis++)
            offset.position = vector_with(offset.position, axis, shape->size * (random_uniform(random) - 0.5));
        break;
    case SHAPE_BALL: {
        double enclosed = random_uniform(random);
        double radius = shape->size * (planar ? sqrt(enclosed) : cbrt(enclosed));
        offset.position = vector_scale(random_direction(random, planar), radius);
        break;
    }
    case SHAPE_GAUSSIAN:
        offset.position = vector_scale(random_gaussian(random, planar), shape->size);
        break;
    case SHAPE_LINE:
        offset.position = vector_scale(shape->span, random_uniform(random));
        break;
    case SHAPE_PLUMMER:
        offset = planar ? plummer_disc(random, shape->size, shape->binding)
                        : plummer_sphere(random, shape->size, shape->binding);
        break;
    }
    Motion motion = {vector_add(shape->center.position, offset.position),
                     vector_add(shape->center.velocity, offset.velocity)};
    return motion;
}
