// The `particles` and `sources` sections, and the rows of particle files.
#include "proto/job_section.h"

#include <inttypes.h>
#include <math.h>

// A shape that touches a wall but for rounding is inside.
constexpr double NEARLY_ALL = 1 - 1e-12;

static const char *cube_crosses(const Nbody__Job *job, const Nbody__Group *group) {
    double half = group->size / 2 * NEARLY_ALL;
    const char *wall = job_wall_crossed(job, group->center, half);
    for (unsigned corner = 0; !wall && corner < 1U << job->dimensions; corner++) {
        double point[3] = {};
        for (unsigned axis = 0; axis < job->dimensions; axis++)
            point[axis] = group->center[axis] + (corner >> axis & 1 ? half : -half);
        wall = job_wall_crossed(job, point, 0);
    }
    return wall;
}

// The tails of a Gaussian or a Plummer sphere are for the engine to find, since they depend on the seed.
static const char *shape_crosses(const Nbody__Job *job, const Nbody__Group *group) {
    switch (group->shape) {
    case NBODY__GROUP__SHAPE__CUBE:
        return cube_crosses(job, group);
    case NBODY__GROUP__SHAPE__BALL:
        return job_wall_crossed(job, group->center, group->size * NEARLY_ALL);
    case NBODY__GROUP__SHAPE__LINE: {
        const char *wall = job_wall_crossed(job, group->from, 0);
        return wall ? wall : job_wall_crossed(job, group->to, 0);
    }
    default:
        return job_wall_crossed(job, group->center, 0);
    }
}

static bool resolve_shape(JobCheck *check, const Nbody__Group *group) {
    bool line = group->shape == NBODY__GROUP__SHAPE__LINE;
    bool sized = !line && group->shape != NBODY__GROUP__SHAPE__POINT;
    if (group->units || group->n_columns || group->has_step)
        return job_refuse(check,
                          group->units      ? "units"
                          : group->has_step ? "step"
                                            : "columns",
                          "belongs with a `file`");
    if (!job_make_species(check, "species", group->species))
        return false;
    if (sized && group->size <= 0)
        return job_refuse(check, "size", "must be given, and above 0, for this shape");
    if (!sized && group->size != 0)
        return job_refuse(check, "size", "means nothing for a %s; give a `shape` that has a size",
                          line ? "line" : "point");
    if (line == (vector_is_zero(group->from) && vector_is_zero(group->to)))
        return job_refuse(check, "shape", "`shape: line` and its ends, `from` and `to`, go together");
    if (line && !vector_is_zero(group->center))
        return job_refuse(check, "center", "a line is placed by `from` and `to` alone");
    const char *wall = shape_crosses(check->job, group);
    return !wall || job_refuse(check, nullptr, "reaches outside %s; particles must start inside the walls", wall);
}

static bool resolve_file(JobCheck *check, const Nbody__Group *group) {
    if (group->shape != NBODY__GROUP__SHAPE__POINT || group->has_size || !vector_is_zero(group->from) ||
        !vector_is_zero(group->to))
        return job_refuse(check, "file", "takes the place of `shape`, `size`, `from` and `to`; leave them out");
    return !group->species || job_use_species(check, "species", group->species);
}

static bool resolve_group(JobCheck *check, Nbody__Group *group) {
    return job_resolve_vector(check, "center", &group->n_center, &group->center, false) &&
           job_resolve_vector(check, "from", &group->n_from, &group->from, false) &&
           job_resolve_vector(check, "to", &group->n_to, &group->to, false) &&
           job_resolve_vector(check, "velocity", &group->n_velocity, &group->velocity, false) &&
           (group->file ? resolve_file(check, group) : resolve_shape(check, group));
}

bool job_resolve_particles(JobCheck *check) {
    const Nbody__Job *job = check->job;
    if (job->n_particles == 0 && job->n_sources == 0)
        return job_refuse(check, nullptr, "the job has neither `particles` nor `sources`");
    if (job->n_particles > JOB_MAX_GROUPS)
        return job_refuse(check, nullptr, "can have at most %d entries; put more particles in a file", JOB_MAX_GROUPS);
    uint64_t total = 0;
    for (size_t i = 0; i < job->n_particles; i++) {
        Nbody__Group *group = job->particles[i];
        job_enter(check, "particles.%zu", i);
        if (group->has_per_time)
            return job_refuse(check, "per_time", "belongs in `sources`; `particles` takes a `count`");
        if (!group->has_count && (group->file || group->shape != NBODY__GROUP__SHAPE__POINT))
            return job_refuse(check, "count", "is required");
        if (!group->has_count)
            group->count = 1;
        group->has_count = true;
        if (group->count > JOB_MAX_PARTICLES - total)
            return job_refuse(check, "count", "a job can have at most %d particles", JOB_MAX_PARTICLES);
        total += group->count;
        if (!resolve_group(check, group))
            return false;
    }
    return true;
}

bool job_resolve_sources(JobCheck *check) {
    const Nbody__Job *job = check->job;
    if (job->n_sources > JOB_MAX_SOURCES)
        return job_refuse(check, nullptr, "a job can have at most %d sources", JOB_MAX_SOURCES);
    for (size_t i = 0; i < job->n_sources; i++) {
        Nbody__Group *source = job->sources[i];
        job_enter(check, "sources.%zu", i);
        if (source->file)
            return job_refuse(check, "file", "a source draws from a shape; a file belongs in `particles`");
        if (source->shape == NBODY__GROUP__SHAPE__PLUMMER)
            return job_refuse(check, "shape", "a source cannot be a plummer, whose equilibrium needs a fixed count");
        if (source->has_count)
            return job_refuse(check, "count", "belongs in `particles`; a source takes `per_time`");
        if (!source->has_per_time || source->per_time < 0)
            return job_refuse(check, "per_time", "must be given, and not negative");
        if (source->per_time * job->time->step > JOB_MAX_PARTICLES)
            return job_refuse(check, "per_time", "emits %.3g particles a step, and a job can have at most %d",
                              source->per_time * job->time->step, JOB_MAX_PARTICLES);
        if (!resolve_group(check, source))
            return false;
    }
    return true;
}

uint64_t job_initial_count(const Nbody__Job *job) {
    uint64_t total = 0;
    for (size_t i = 0; i < job->n_particles; i++)
        total += job->particles[i]->count;
    return total;
}

uint64_t job_file_row_count(const Nbody__Job *job) {
    uint64_t total = 0;
    for (size_t i = 0; i < job->n_particles; i++)
        total += job->particles[i]->file ? job->particles[i]->count : 0;
    return total;
}

static bool check_row(const Nbody__Job *job, const Particle *row, bool accelerated, GError **error) {
    bool finite = isfinite(row->mass) && isfinite(row->charge) && isfinite(row->weight);
    for (int axis = 0; axis < 3; axis++)
        finite = finite && isfinite(row->position[axis]) && isfinite(row->velocity[axis]);
    if (!finite)
        return refuse(error, NBODY_ERROR_INPUT, "the particle has a value that is not finite");
    if (row->species >= job->n_species)
        return refuse(error, NBODY_ERROR_INPUT, "the particle is of no species that the job has");
    if (row->mass < 0)
        return refuse(error, NBODY_ERROR_INPUT, "the mass must not be negative");
    if (row->mass == 0 && row->charge != 0 && accelerated)
        return refuse(error, NBODY_ERROR_INPUT, "the mass must be above 0, because a field acts on the charge");
    if (row->weight <= 0)
        return refuse(error, NBODY_ERROR_INPUT, "the weight must be above 0");
    if (job->dimensions == 2 && (row->position[2] != 0 || row->velocity[2] != 0))
        return refuse(error, NBODY_ERROR_INPUT, "z and vz must be 0, because the job has 2 dimensions");
    if (job->population->at_limit == NBODY__POPULATION__AT_LIMIT__RESAMPLE &&
        row->charge != job->species[row->species]->charge)
        return refuse(error, NBODY_ERROR_INPUT,
                      "to keep the total charge, `at_limit: resample` needs each particle to have its species' "
                      "charge, here %g; declare a species for each charge, or use `weight`",
                      job->species[row->species]->charge);
    if (job->gas && !job_check_gas_row(job, row, error))
        return false;
    const char *wall = job_wall_crossed(job, row->position, 0);
    return !wall || refuse(error, NBODY_ERROR_INPUT, "the particle at (%g, %g, %g) is outside %s", row->position[0],
                           row->position[1], row->position[2], wall);
}

bool job_check_rows(const Nbody__Job *job, const Particle *rows, size_t count, size_t *bad_row, GError **error) {
    bool accelerated = job_accelerates_charges(job);
    for (size_t i = 0; i < count; i++) {
        if (!check_row(job, &rows[i], accelerated, error)) {
            if (bad_row)
                *bad_row = i;
            return false;
        }
    }
    return true;
}
