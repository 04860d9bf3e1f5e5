// The `walls` section.
#include "proto/job_section.h"

#include <math.h>

static const char *const wall_keys[] = {"walls.x", "walls.y", "walls.z", "walls.radius"};
constexpr int WALL_Z = 2;
constexpr int WALL_RADIUS = 3;

static Nbody__Wall *wall_at(const Nbody__Job *job, size_t index) {
    Nbody__Wall *walls[] = {job->walls->x, job->walls->y, job->walls->z, job->walls->radius};
    return walls[index];
}

const Nbody__Wall *job_conductor(const Nbody__Job *job) {
    for (size_t i = 0; i < WALL_RADIUS; i++)
        if (wall_at(job, i) && wall_at(job, i)->kind == NBODY__WALL__KIND__CONDUCTOR)
            return wall_at(job, i);
    return nullptr;
}

bool job_has_signal(const Nbody__Job *job) {
    const Nbody__Wall *wall = job_conductor(job);
    return wall && wall->has_min && wall->has_max;
}

uint32_t job_bodies_each(const Nbody__Job *job) {
    const Nbody__Wall *wall = job->interaction->law == NBODY__INTERACTION__LAW__COULOMB ? job_conductor(job) : nullptr;
    return wall ? 1 + !!wall->has_min + !!wall->has_max : 1;
}

static bool resolve_wall(JobCheck *check, Nbody__Wall *wall, size_t index) {
    if (index == WALL_Z && check->job->dimensions == 2)
        return job_refuse(check, nullptr, "the job has 2 dimensions, and so no z");
    if (!wall->has_kind)
        return job_refuse(check, "kind",
                          "is required: say whether the wall is to absorb or reflect, or is a conductor");
    if (wall->kind == NBODY__WALL__KIND__CONDUCTOR && index == WALL_RADIUS)
        return job_refuse(check, "kind", "only planes can be conductors; use `absorb`");
    if (wall->kind == NBODY__WALL__KIND__CONDUCTOR && wall != job_conductor(check->job))
        return job_refuse(check, "kind", "conductors must be parallel, and another axis has them; use `absorb`");
    if (!wall->has_min && !wall->has_max)
        return job_refuse(check, nullptr, "needs `min`, `max` or both");
    if (wall->has_min && wall->has_max && wall->min >= wall->max)
        return job_refuse(check, "max", "must be above min");
    if (!job_resolve_vector(check, "center", &wall->n_center, &wall->center, false))
        return false;
    if (index != WALL_RADIUS)
        return vector_is_zero(wall->center) || job_refuse(check, "center", "belongs to walls.radius alone");
    if (wall->min < 0)
        return job_refuse(check, "min", "must not be negative");
    if (wall->has_max && wall->max <= 0)
        return job_refuse(check, "max", "must be above 0");
    return true;
}

bool job_resolve_walls(JobCheck *check) {
    if (!check->job->walls)
        check->job->walls = message_create(&nbody__walls__descriptor);
    for (size_t i = 0; i < G_N_ELEMENTS(wall_keys); i++) {
        Nbody__Wall *wall = wall_at(check->job, i);
        job_enter(check, "%s", wall_keys[i]);
        if (wall && !resolve_wall(check, wall, i))
            return false;
    }
    return true;
}

const char *job_wall_crossed(const Nbody__Job *job, const double point[3], double margin) {
    for (size_t i = 0; i < G_N_ELEMENTS(wall_keys); i++) {
        const Nbody__Wall *wall = wall_at(job, i);
        if (!wall)
            continue;
        double low, high;
        if (i == WALL_RADIUS) {
            const double *center = wall->center;
            double distance = hypot(hypot(point[0] - center[0], point[1] - center[1]), point[2] - center[2]);
            low = fmax(distance - margin, 0);
            high = distance + margin;
        } else {
            low = point[i] - margin;
            high = point[i] + margin;
        }
        if ((wall->has_min && low < wall->min) || (wall->has_max && high > wall->max))
            return wall_keys[i];
    }
    return nullptr;
}
