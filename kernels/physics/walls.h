// Planes and spheres that bound the particles. A particle on a wall is inside.
#pragma once

#include "kernels/physics/motion.h"

constexpr int WALL_RADIAL = 3;
constexpr int WALLS_MAX = 8;

// One side of the allowed region.
typedef struct {
    int axis;       // 0, 1, 2 or WALL_RADIAL
    bool reflects;  // otherwise it absorbs
    double outward; // +1 for a `max`, -1 for a `min`
    double at;      // coordinate or radius
} Wall;

typedef struct {
    int count;
    Wall sides[WALLS_MAX];
    Vector center; // of the radial ones
} Walls;

// How far outside a side a point is: negative inside.
PORTABLE double wall_excess(const Walls *walls, const Wall *wall, Vector point) {
    double coordinate = wall->axis == WALL_RADIAL ? vector_length(vector_subtract(point, walls->center))
                                                  : vector_get(point, wall->axis);
    return wall->outward * (coordinate - wall->at);
}

// The outward unit normal.
PORTABLE Vector wall_normal(const Walls *walls, const Wall *wall, Vector point) {
    if (wall->axis != WALL_RADIAL)
        return vector_with(vector(0, 0, 0), wall->axis, wall->outward);
    Vector radial = vector_subtract(point, walls->center);
    double radius = vector_length(radial);
    return radius > 0 ? vector_scale(radial, wall->outward / radius) : vector(wall->outward, 0, 0);
}

// Turns a velocity that points outward back in.
PORTABLE Vector wall_bounce(Vector velocity, Vector normal) {
    return vector_add_scaled(velocity, -2 * fmax(vector_dot(velocity, normal), 0.0), normal);
}

PORTABLE bool walls_contain(const Walls *walls, Vector point) {
    for (int i = 0; i < walls->count; i++)
        if (wall_excess(walls, &walls->sides[i], point) > 0)
            return false;
    return true;
}

// Mirrors a motion that is a little outside back in. False if it is too far outside for that.
PORTABLE bool walls_mirror(const Walls *walls, Motion *motion) {
    for (int round = 0; round < 16; round++) {
        if (walls_contain(walls, motion->position))
            return true;
        for (int i = 0; i < walls->count; i++) {
            const Wall *wall = &walls->sides[i];
            double excess = wall_excess(walls, wall, motion->position);
            if (excess > 0) {
                Vector normal = wall_normal(walls, wall, motion->position);
                motion->position = vector_add_scaled(motion->position, -2 * excess, normal);
                motion->velocity = wall_bounce(motion->velocity, normal);
            }
        }
    }
    return false;
}

// When a flight first passes a plane, or INFINITY. It may do so and turn back within the flight.
PORTABLE double plane_crossing_time(const Wall *wall, const Flight *flight) {
    double speed = wall->outward * vector_get(flight->start.velocity, wall->axis);
    double end_speed = wall->outward * vector_get(flight->end.velocity, wall->axis);
    bool ends_outside = wall->outward * (vector_get(flight->end.position, wall->axis) - wall->at) > 0;
    if (!ends_outside && !(speed > 0 && end_speed < 0))
        return INFINITY;
    double gap = fmax(wall->outward * (wall->at - vector_get(flight->start.position, wall->axis)), 0.0);
    double acceleration = (end_speed - speed) / flight->duration;
    double arrival_squared = speed * speed + 2 * acceleration * gap;
    if (!ends_outside && arrival_squared <= 0)
        return INFINITY;
    double arrival = sqrt(fmax(arrival_squared, 0.0));
    // Of the root's two forms, take the one in which nothing cancels.
    double time = speed > 0 ? 2 * gap / (speed + arrival) : acceleration > 0 ? (arrival - speed) / acceleration : 0;
    return fmin(time, flight->duration);
}

// The last moment inside before a flight passes a sphere, or INFINITY.
PORTABLE double sphere_crossing_time(const Walls *walls, const Wall *wall, const Flight *flight) {
    double outside = flight->duration;
    if (!(wall_excess(walls, wall, flight->end.position) > 0)) {
        // A flight can pass right through an inner sphere, or turn back beyond an outer one.
        double approach = vector_dot(vector_subtract(flight->start.position, walls->center), flight->start.velocity);
        double departure = vector_dot(vector_subtract(flight->end.position, walls->center), flight->end.velocity);
        if (!(wall->outward * approach > 0 && wall->outward * departure < 0))
            return INFINITY;
        outside *= approach / (approach - departure);
        if (!(wall_excess(walls, wall, flight_position(flight, outside)) > 0))
            return INFINITY;
    }
    double inside = 0;
    for (int halving = 0; halving < 52; halving++) {
        double middle = (inside + outside) / 2;
        if (wall_excess(walls, wall, flight_position(flight, middle)) > 0)
            outside = middle;
        else
            inside = middle;
    }
    return inside;
}

typedef struct {
    const Wall *wall; // null if the flight stays inside
    double time;      // into the flight; its duration if there is no wall
    Vector position;
} Crossing;

PORTABLE Crossing walls_first_crossing(const Walls *walls, const Flight *flight, bool absorbing_only) {
    Crossing first = {nullptr, INFINITY, flight->end.position};
    for (int i = 0; i < walls->count && flight->duration > 0; i++) {
        const Wall *wall = &walls->sides[i];
        if (absorbing_only && wall->reflects)
            continue;
        double time =
            wall->axis == WALL_RADIAL ? sphere_crossing_time(walls, wall, flight) : plane_crossing_time(wall, flight);
        if (time < first.time) {
            first.wall = wall;
            first.time = time;
        }
    }
    if (first.wall)
        first.position = vector_with(flight_position(flight, first.time), first.wall->axis, first.wall->at);
    else
        first.time = flight->duration;
    return first;
}
