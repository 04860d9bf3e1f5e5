// Resolves a job section by section. The small sections are here; the others have a file each.
#include "proto/job_section.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <sys/random.h>

constexpr int MAX_NAME_BYTES = 200;
constexpr int BYTES_PER_SLOT = 300;
constexpr int FIXED_BYTES = 2 << 20;

void job_enter(JobCheck *check, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    g_vsnprintf(check->scope, sizeof check->scope, format, arguments);
    va_end(arguments);
}

void job_blame(JobCheck *check, const char *key, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *problem = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_autofree char *path = g_strconcat(check->scope, *check->scope && key ? "." : "", key, nullptr);
    g_set_error(check->error, NBODY_ERROR, NBODY_ERROR_INPUT, "%s: %s", *path ? path : "job", problem);
    if (check->key)
        *check->key = g_steal_pointer(&path);
}

bool job_text_is_plain(const char *text) {
    if (!g_utf8_validate(text, -1, nullptr))
        return false;
    for (; *text; text = g_utf8_next_char(text))
        if (g_unichar_iscntrl(g_utf8_get_char(text)))
            return false;
    return true;
}

bool job_resolve_vector(JobCheck *check, const char *key, size_t *count, double **vector, bool along_z) {
    bool planar = check->job->dimensions == 2;
    if (*count != 0 && *count != 3 && !(planar && *count == 2))
        return job_refuse(check, key, "has %zu numbers; write [x, y%s]", *count, planar && !along_z ? "" : ", z");
    *vector = g_renew(double, *vector, 3);
    while (*count < 3)
        (*vector)[(*count)++] = 0;
    if (planar && along_z && ((*vector)[0] != 0 || (*vector)[1] != 0))
        return job_refuse(check, key, "must point along z in 2 dimensions, or it turns particles out of the plane");
    if (planar && !along_z && (*vector)[2] != 0)
        return job_refuse(check, key, "has a z component, but the job has 2 dimensions");
    return true;
}

static bool check_fields(JobCheck *check, const ProtobufCMessage *message, const char *path);

static bool check_value(JobCheck *check, const ProtobufCFieldDescriptor *field, const void *value, const char *key) {
    if (field->type == PROTOBUF_C_TYPE_MESSAGE)
        return check_fields(check, *(ProtobufCMessage *const *)value, key);
    if (field->type == PROTOBUF_C_TYPE_DOUBLE && !isfinite(*(const double *)value))
        return job_refuse(check, key, "must be a finite number");
    if (field->type == PROTOBUF_C_TYPE_STRING && !job_text_is_plain(*(char *const *)value))
        return job_refuse(check, key, "must be UTF-8 text with no control characters");
    if (field->type == PROTOBUF_C_TYPE_ENUM && !protobuf_c_enum_descriptor_get_value(field->descriptor, *(int *)value))
        return job_refuse(check, key, "has a value that version " NBODY_VERSION " does not know");
    return true;
}

// What protobuf-c lets through. An unknown field is refused because ignoring it would run other physics than was asked.
static bool check_fields(JobCheck *check, const ProtobufCMessage *message, const char *path) {
    if (message->n_unknown_fields)
        return job_refuse(check, path, "has a key that version " NBODY_VERSION " does not know");
    for (unsigned f = 0; f < message->descriptor->n_fields; f++) {
        const ProtobufCFieldDescriptor *field = &message->descriptor->fields[f];
        bool indexed = field->label == PROTOBUF_C_LABEL_REPEATED && field->type == PROTOBUF_C_TYPE_MESSAGE;
        size_t count = field_count(message, field);
        char key[128];
        for (size_t i = 0; i < count; i++) {
            if (i == 0 || indexed)
                g_snprintf(key, sizeof key, indexed ? "%s%s%s.%zu" : "%s%s%s", path ? path : "", path ? "." : "",
                           field->name, i);
            if (!check_value(check, field, field_value(message, field, i), key))
                return false;
        }
    }
    return true;
}

// Marks the schema's defaults as given, so that a stored job keeps them whatever a later version prefers.
static void record_defaults(ProtobufCMessage *message) {
    for (unsigned f = 0; f < message->descriptor->n_fields; f++) {
        const ProtobufCFieldDescriptor *field = &message->descriptor->fields[f];
        if (field->default_value)
            field_add(message, field);
        for (size_t i = 0; field->type == PROTOBUF_C_TYPE_MESSAGE && i < field_count(message, field); i++)
            record_defaults(*(ProtobufCMessage **)field_value(message, field, i));
    }
}

static bool resolve_identity(JobCheck *check) {
    Nbody__Job *job = check->job;
    if (!job->name)
        job->name = g_strdup("job");
    if (!*job->name || strlen(job->name) > MAX_NAME_BYTES)
        return job_refuse(check, "name", "must be 1 to %d bytes long", MAX_NAME_BYTES);
    if (!job->has_seed) {
        if (getrandom(&job->seed, sizeof job->seed, 0) != sizeof job->seed)
            return job_refuse(check, "seed", "none could be drawn; give one");
        job->seed >>= 16; // 15 digits, which every JSON reader and spreadsheet holds exactly
        job->has_seed = true;
    }
    if (job->seed > INT64_MAX)
        return job_refuse(check, "seed", "must be at most %" PRId64, INT64_MAX);
    if (job->dimensions != 2 && job->dimensions != 3)
        return job_refuse(check, "dimensions", "must be 2 or 3");
    if (job->replicas < 1 || job->replicas > JOB_MAX_REPLICAS)
        return job_refuse(check, "replicas", "must be between 1 and %d; for more, sweep the seed", JOB_MAX_REPLICAS);
    return true;
}

// An end that is a whole number of steps but for rounding takes that many, not one more.
static double steps_to_end(const Nbody__Time *time) {
    return ceil(time->end / time->step * (1 - 4 * DBL_EPSILON));
}

static bool resolve_time(JobCheck *check) {
    const Nbody__Time *time = check->job->time;
    if (!time || (!time->has_end && !time->has_steps))
        return job_refuse(check, nullptr, "needs `end` or `steps`, as in time: {step: 1e-12, steps: 1000}");
    if (!time->has_step && (time->has_end || time->steps > 0))
        return job_refuse(check, "step", "is required");
    if (time->has_step && time->step <= 0)
        return job_refuse(check, "step", "must be above 0");
    if (time->end < 0)
        return job_refuse(check, "end", "must not be negative");
    if (time->steps > JOB_MAX_STEPS)
        return job_refuse(check, "steps", "must be at most %" PRIu64, JOB_MAX_STEPS);
    if (!time->has_steps && steps_to_end(time) > (double)JOB_MAX_STEPS)
        return job_refuse(check, "end", "is %.3g steps away, and a job can take %.3g; check the unit of time.step",
                          steps_to_end(time), (double)JOB_MAX_STEPS);
    return true;
}

static bool resolve_interaction(JobCheck *check) {
    Nbody__Interaction *interaction = check->job->interaction;
    if (!interaction || !interaction->has_law)
        return job_refuse(check, "law", "is required: coulomb, gravity or none");
    if (!interaction->has_softening && interaction->law != NBODY__INTERACTION__LAW__NONE)
        return job_refuse(check, "softening", "is required unless the law is none; it may be 0");
    if (interaction->softening < 0)
        return job_refuse(check, "softening", "must not be negative");
    if (interaction->tolerance <= 0 || interaction->tolerance >= 1)
        return job_refuse(check, "tolerance", "must be between 0 and 1");
    return true;
}

static bool resolve_field(JobCheck *check) {
    if (!check->job->field)
        check->job->field = message_create(&nbody__uniform_field__descriptor);
    Nbody__UniformField *field = check->job->field;
    return job_resolve_vector(check, "electric", &field->n_electric, &field->electric, false) &&
           job_resolve_vector(check, "magnetic", &field->n_magnetic, &field->magnetic, true);
}

static bool resolve_population(JobCheck *check) {
    if (!check->job->population)
        check->job->population = message_create(&nbody__population__descriptor);
    const Nbody__Population *population = check->job->population;
    uint64_t initial = job_initial_count(check->job);
    if (!population->has_limit)
        return population->at_limit == NBODY__POPULATION__AT_LIMIT__FAIL ||
               job_refuse(check, "limit", "is required unless at_limit is fail");
    if (population->limit < 1 || population->limit > JOB_MAX_PARTICLES)
        return job_refuse(check, "limit", "must be between 1 and %d", JOB_MAX_PARTICLES);
    if (initial > population->limit)
        return job_refuse(check, "limit", "is %" PRIu64 ", but the job starts with %" PRIu64 " particles",
                          population->limit, initial);
    if (population->at_limit == NBODY__POPULATION__AT_LIMIT__RESAMPLE && population->limit < 2 * check->job->n_species)
        return job_refuse(check, "limit", "must be at least %zu, twice the number of species, to resample",
                          2 * check->job->n_species);
    return true;
}

static bool resolve_output(JobCheck *check) {
    if (!check->job->output)
        check->job->output = message_create(&nbody__output__descriptor);
    Nbody__Output *output = check->job->output;
    if (check->job->gas && !output->has_absorbed)
        output->absorbed = false;
    if (output->has_swarm_after && !check->job->gas)
        return job_refuse(check, "swarm_after", "measures electrons in a gas, and the job has no `gas`");
    double end = (double)job_step_count(check->job) * check->job->time->step;
    if (output->has_swarm_after && (output->swarm_after < 0 || output->swarm_after >= end))
        return job_refuse(check, "swarm_after", "must be from 0 to before the job's end, %g s", end);
    if (output->series_every < 1 || output->series_every > JOB_MAX_STEPS)
        return job_refuse(check, "series_every", "must be between 1 and %" PRIu64, JOB_MAX_STEPS);
    if (output->snapshot_every > JOB_MAX_STEPS)
        return job_refuse(check, "snapshot_every", "must be at most %" PRIu64, JOB_MAX_STEPS);
    return true;
}

// Each may rely on those above it.
static const struct {
    const char *scope;
    bool (*resolve)(JobCheck *check);
} sections[] = {
    {"", resolve_identity},
    {"time", resolve_time},
    {"interaction", resolve_interaction},
    {"field", resolve_field},
    {"walls", job_resolve_walls},
    {"species", job_resolve_species},
    {"gas", job_resolve_gas},
    {"particles", job_resolve_particles},
    {"sources", job_resolve_sources},
    {"rules", job_resolve_rules},
    {"population", resolve_population},
    {"output", resolve_output},
    {"species", job_complete_species},
};

bool job_resolve(Nbody__Job *job, char **key, GError **error) {
    JobCheck check = {.job = job, .key = key, .error = error};
    if (!check_fields(&check, &job->base, nullptr))
        return false;
    for (size_t i = 0; i < G_N_ELEMENTS(sections); i++) {
        job_enter(&check, "%s", sections[i].scope);
        if (!sections[i].resolve(&check))
            return false;
    }
    record_defaults(&job->base);
    return true;
}

static Nbody__Job *copy_without_bounds(const Nbody__Job *job) {
    Nbody__Job *copy = message_copy(job);
    copy->time->has_end = copy->time->has_steps = copy->population->has_limit = false;
    return copy;
}

bool job_check_extension(const Nbody__Job *before, const Nbody__Job *after, GError **error) {
    Nbody__Job *first = copy_without_bounds(before);
    Nbody__Job *second = copy_without_bounds(after);
    bool same = message_equal(first, second);
    message_free(first);
    message_free(second);
    return same || refuse(error, NBODY_ERROR_INPUT,
                          "a job that carries on can change only time.end, time.steps and population.limit; "
                          "submit a new job for any other change");
}

uint64_t job_step_count(const Nbody__Job *job) {
    uint64_t steps = job->time->has_steps ? job->time->steps : JOB_MAX_STEPS;
    return job->time->has_end ? (uint64_t)fmin(steps_to_end(job->time), (double)steps) : steps;
}

uint64_t job_memory_need(const Nbody__Job *job, uint64_t particles) {
    return FIXED_BYTES + particles * job_bodies_each(job) * BYTES_PER_SLOT;
}
