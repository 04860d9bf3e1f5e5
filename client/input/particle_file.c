#include "client/input/particle_file.h"

#include "proto/spelling.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

// The first whose suffix ends the file's name reads it.
static const struct {
    const char *suffix;
    bool (*read)(ParticleFile *file, GError **error);
} formats[] = {
    {".h5", particles_openpmd_read},
    {".hdf5", particles_openpmd_read},
    {"", particles_csv_read},
};

static const char *const column_names[] = {"x",    "y",      "z",      "vx",      "vy",      "vz",
                                           "mass", "charge", "weight", "replica", "species", "ignore"};

// What results and pandas add, and an input has no use for.
static const char *const unused_names[] = {"id",        "parent", "ax",         "ay",   "az",
                                           "potential", "index",  "unnamed: 0", nullptr};

const char *particle_column_name(Column column) {
    return column_names[column];
}

static Column column_named(const char *name) {
    Column column = 0;
    while (column < COLUMN_UNKNOWN && g_ascii_strcasecmp(name, column_names[column]) != 0)
        column++;
    return column;
}

Column particle_file_column(const ParticleFile *file, const char *name) {
    for (size_t i = 0; i < file->group->n_columns; i++)
        if (g_ascii_strcasecmp(name, file->group->columns[i]->name) == 0)
            return column_named(file->group->columns[i]->meaning);
    g_autofree char *lower = g_ascii_strdown(name, -1);
    return g_strv_contains(unused_names, lower) ? COLUMN_IGNORED : column_named(name);
}

char *particle_column_advice(const char *unknown_name) {
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    for (size_t i = 0; i < G_N_ELEMENTS(column_names); i++)
        g_ptr_array_add(names, (char *)column_names[i]);
    return spelling_advice(unknown_name, names);
}

static bool find_scales(ParticleFile *file, GError **error) {
    static const Nbody__FileUnits none = NBODY__FILE_UNITS__INIT;
    const Nbody__FileUnits *units = file->group->units ? file->group->units : &none;
    const struct {
        const char *key, *unit, *si_unit;
        Column first, last;
    } quantities[] = {
        {"length", units->length, "m", COLUMN_X, COLUMN_Z},
        {"velocity", units->velocity, "m/s", COLUMN_VX, COLUMN_VZ},
        {"mass", units->mass, "kg", COLUMN_MASS, COLUMN_MASS},
        {"charge", units->charge, "C", COLUMN_CHARGE, COLUMN_CHARGE},
    };
    bool natural = file->job->units == NBODY__JOB__UNITS__NATURAL;
    if (units->has_system && units->system != file->job->units)
        return refuse(error, NBODY_ERROR_INPUT, "the file's `units` and the job's must both be si or both be natural");
    for (size_t i = 0; i < G_N_ELEMENTS(quantities); i++) {
        UnitScale scale = {1, 1};
        if (quantities[i].unit && natural)
            return refuse(error, NBODY_ERROR_INPUT, "a job in natural units takes no units.%s", quantities[i].key);
        if (quantities[i].unit && !unit_scale(quantities[i].unit, quantities[i].si_unit, &scale, error)) {
            g_prefix_error(error, "units.%s: ", quantities[i].key);
            return false;
        }
        bool is_stated = quantities[i].unit || natural || units->has_system || file->states_units;
        for (Column column = quantities[i].first; column <= quantities[i].last; column++) {
            if (file->has[column] && !is_stated)
                return refuse(error, NBODY_ERROR_INPUT,
                              "the unit of column %s in %s is not stated; give `units: si` or `units: {%s: UNIT}`",
                              column_names[column], file->path, quantities[i].key);
            file->scales[column] = scale;
        }
        file->divides |= scale.divisor != 1;
    }
    return true;
}

bool particle_file_begin(ParticleFile *file, GError **error) {
    for (Column column = COLUMN_X; column <= (file->job->dimensions == 2 ? COLUMN_Y : COLUMN_Z); column++)
        if (!file->has[column])
            return refuse(error, NBODY_ERROR_INPUT, "%s has no column %s", file->path, column_names[column]);
    if (!file->has[COLUMN_SPECIES] && !file->default_species)
        return refuse(error, NBODY_ERROR_INPUT, "%s has no species column, so its entry needs a `species`", file->path);
    for (size_t axis = 0; axis < 3; axis++) {
        file->offsets[COLUMN_X + axis] = axis < file->group->n_center ? file->group->center[axis] : 0;
        file->offsets[COLUMN_VX + axis] = axis < file->group->n_velocity ? file->group->velocity[axis] : 0;
    }
    return find_scales(file, error);
}

// The job's spelling of a species that the file writes in another letter case.
static const char *spelling_in_job(const ParticleFile *file, const char *name, GError **error) {
    const Nbody__Job *job = file->job;
    if (job_species_index(job, name) >= 0)
        return name;
    const char *found = nullptr;
    for (size_t i = 0; i < job->n_species; i++) {
        const Nbody__Species *species = job->species[i];
        if (g_ascii_strcasecmp(name, species->name) != 0)
            continue;
        if (found || !species->has_mass) {
            g_set_error(error, NBODY_ERROR, NBODY_ERROR_INPUT,
                        "is species '%s' the same as '%s'? Spell them alike, or declare both under `species`", name,
                        species->name);
            return nullptr;
        }
        found = species->name;
    }
    bool is_electron = job->units == NBODY__JOB__UNITS__SI && g_ascii_strcasecmp(name, "electron") == 0;
    return found ? found : is_electron ? "electron" : name;
}

// A species that the job does not declare is taken up if the file says all that matters about its particles.
static bool find_species(ParticleFile *file, const char *text, size_t length, GError **error) {
    Nbody__Job *job = file->job;
    for (size_t i = 0; length && i < MIN(job->n_species, JOB_MAX_SPECIES); i++) {
        const char *known = file->spellings[i].text;
        if (file->spellings[i].length == length && memcmp(known, text, length) == 0) {
            file->last_species = (int)i;
            return true;
        }
    }
    g_autofree char *written = g_strndup(text, length);
    const char *fault = job_species_name_fault(strlen(written) == length ? written : "\n");
    if (fault)
        return refuse(error, NBODY_ERROR_INPUT, "'%.80s': %s", written, fault);
    const char *name = spelling_in_job(file, written, error);
    if (!name)
        return false;
    size_t declared = job->n_species;
    file->last_species = job_species_declare(job, name);
    const Nbody__Species *species = job->species[file->last_species];
    if (job->n_species > JOB_MAX_SPECIES)
        return refuse(error, NBODY_ERROR_INPUT, "a job can have at most %d species", JOB_MAX_SPECIES);
    bool charge_matters = job->field || (job->interaction && job->interaction->law == NBODY__INTERACTION__LAW__COULOMB);
    bool lacks_mass = !species->has_mass && !file->has[COLUMN_MASS];
    bool lacks_charge =
        job->n_species > declared && !species->has_charge && !file->has[COLUMN_CHARGE] && charge_matters;
    const char *lack = lacks_mass ? "mass" : lacks_charge ? "charge" : nullptr;
    if (lack)
        return refuse(error, NBODY_ERROR_INPUT,
                      "species '%s' has no %s; give it one under `species`, or add a %s column", name, lack, lack);
    file->spellings[file->last_species].length = length;
    memcpy(file->spellings[file->last_species].text, text, length);
    return true;
}

// Without huge pages, most of the time that a large file takes goes to page faults.
static void ask_for_huge_pages(void *memory, size_t size) {
    size_t slack = (uintptr_t)memory % (size_t)getpagesize();
    madvise((char *)memory - slack, size + slack, MADV_HUGEPAGE);
}

bool particle_file_reserve(ParticleFile *file, uint64_t count, GError **error) {
    ParticleRows *rows = file->rows;
    uint64_t wanted = rows->count + count;
    if (wanted <= rows->capacity)
        return true;
    if (wanted > JOB_MAX_PARTICLES)
        return refuse(error, NBODY_ERROR_INPUT, "a job can have at most %d particles", JOB_MAX_PARTICLES);
    size_t capacity = CLAMP(rows->capacity * 3 / 2 + 1024, wanted, JOB_MAX_PARTICLES);
    Particle *grown = g_try_renew(Particle, rows->rows, capacity);
    rows->rows = grown ? grown : rows->rows;
    uint32_t *lines = grown ? g_try_renew(uint32_t, rows->lines, capacity) : nullptr;
    if (!lines)
        return refuse(error, NBODY_ERROR_INPUT, "there is not enough memory for %" PRIu64 " particles", wanted);
    rows->lines = lines;
    rows->capacity = capacity;
    ask_for_huge_pages(grown, capacity * sizeof *grown);
    return true;
}

static double converted(const ParticleFile *file, const RowSource *source, Column column, double otherwise) {
    if (!source->has[column])
        return otherwise;
    double product = source->values[column * source->stride] * file->scales[column].multiplier;
    return file->divides ? product / file->scales[column].divisor : product;
}

void particle_file_fill(const ParticleFile *file, const RowSource *source, size_t index, size_t line) {
    const Nbody__Species *species = file->job->species[source->species];
    file->rows->lines[index] = (uint32_t)line;
    Particle *row = &file->rows->rows[index];
    *row = (Particle){.mass = converted(file, source, COLUMN_MASS, species->mass),
                      .charge = converted(file, source, COLUMN_CHARGE, species->charge),
                      .weight = source->has[COLUMN_WEIGHT] ? source->values[COLUMN_WEIGHT * source->stride] : 1,
                      .parent = NO_PARENT,
                      .species = source->species};
    for (int axis = 0; axis < 3; axis++) {
        row->position[axis] = converted(file, source, COLUMN_X + axis, 0) + file->offsets[COLUMN_X + axis];
        row->velocity[axis] = converted(file, source, COLUMN_VX + axis, 0) + file->offsets[COLUMN_VX + axis];
    }
}

static bool admit(ParticleFile *file, double replica, const char *species, size_t species_length, GError **error) {
    if (file->has[COLUMN_REPLICA] && file->rows->count == file->first_row)
        file->replica = replica;
    if (file->has[COLUMN_REPLICA] && file->replica != replica)
        return refuse(error, NBODY_ERROR_INPUT, "a second replica starts; keep the rows of one replica");
    if (species_length == 0 && file->has[COLUMN_SPECIES] && !file->group->species)
        return refuse(error, NBODY_ERROR_INPUT, "column species is empty");
    return find_species(file, species_length ? species : file->default_species,
                        species_length ? species_length : strlen(file->default_species), error) &&
           (file->rows->count < file->rows->capacity || particle_file_reserve(file, 1, error));
}

bool particle_file_admit(ParticleFile *file, double replica, const char *species, size_t species_length, size_t line,
                         GError **error) {
    if (admit(file, replica, species, species_length, error))
        return true;
    g_prefix_error(error, "%s:%zu: ", file->path, line);
    return false;
}

bool particle_file_add(ParticleFile *file, const double values[COLUMN_SPECIES], const char *species,
                       size_t species_length, size_t line, GError **error) {
    double replica = file->has[COLUMN_REPLICA] ? values[COLUMN_REPLICA] : 0;
    if (!particle_file_admit(file, replica, species, species_length, line, error))
        return false;
    particle_file_fill(file, &(RowSource){values, file->has, 1, (uint32_t)file->last_species}, file->rows->count++,
                       line);
    return true;
}

static bool check_column_map(const Nbody__Group *group, GError **error) {
    for (size_t i = 0; i < group->n_columns; i++) {
        const char *meaning = group->columns[i]->meaning ? group->columns[i]->meaning : "";
        if (column_named(meaning) == COLUMN_UNKNOWN) {
            g_autofree char *advice = particle_column_advice(meaning);
            return refuse(error, NBODY_ERROR_INPUT, "columns.%s: '%s' is not a known column; %s",
                          group->columns[i]->name, meaning, advice);
        }
    }
    return true;
}

bool particle_file_read(ParticleFile *file, GError **error) {
    struct stat status;
    if (stat(file->path, &status) != 0)
        return refuse(error, NBODY_ERROR_INPUT, "cannot read %s: %s", file->path, g_strerror(errno));
    if (!S_ISREG(status.st_mode))
        return refuse(error, NBODY_ERROR_INPUT, "cannot read %s: it is not a regular file", file->path);
    g_autofree char *lower = g_ascii_strdown(file->path, -1);
    size_t format = 0;
    while (!g_str_has_suffix(lower, formats[format].suffix))
        format++;
    file->first_row = file->rows->count;
    if (file->group->has_step && formats[format].read != particles_openpmd_read)
        return refuse(error, NBODY_ERROR_INPUT, "`step` picks a state of an openPMD file, and %s is text", file->path);
    if (!check_column_map(file->group, error) || !formats[format].read(file, error))
        return false;
    return file->rows->count > file->first_row || refuse(error, NBODY_ERROR_INPUT, "%s has no particles", file->path);
}
