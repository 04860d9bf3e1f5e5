#include "client/input/job_file.h"

#include "client/input/file_names.h"
#include "client/input/job_yaml.h"
#include "client/input/lxcat.h"
#include "client/input/parallel.h"
#include "client/input/particle_file.h"
#include "proto/fields.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

constexpr int MAX_JOB_BYTES = 4 << 20;
constexpr int LEAST_PIECE_ROWS = 50000;

// What was last read from particle files, which the members of a sweep mostly share.
typedef struct {
    char *folder;       // that paths are relative to
    Nbody__Job *before; // all that reading depended on
    Nbody__Job *after;  // the same, with the species and counts that it found
    GBytes *rows;
    uint32_t *lines;
    GHashTable *gases; // GasComponents as read, by file, name and database
} Inputs;

static Inputs inputs_beside(const char *job_path) {
    return (Inputs){g_path_get_dirname(job_path),
                    .gases = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, message_free)};
}

static void inputs_forget(Inputs *inputs) {
    g_clear_pointer(&inputs->before, message_free);
    g_clear_pointer(&inputs->after, message_free);
    g_clear_pointer(&inputs->rows, g_bytes_unref);
    g_clear_pointer(&inputs->lines, g_free);
}

static void inputs_clear(Inputs *inputs) {
    inputs_forget(inputs);
    g_hash_table_unref(inputs->gases);
    g_free(inputs->folder);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Inputs, inputs_clear)

static char *input_path(const Inputs *inputs, const char *file) {
    if (g_str_has_prefix(file, "~/") && g_getenv("HOME"))
        return g_build_filename(g_getenv("HOME"), file + 2, nullptr);
    bool stands_alone = g_path_is_absolute(file) || g_str_equal(inputs->folder, ".");
    return stands_alone ? g_strdup(file) : g_build_filename(inputs->folder, file, nullptr);
}

// A copy of the parts of a job that bear on reading its files.
static Nbody__Job *copy_file_parts(const Nbody__Job *job) {
    Nbody__Job parts = NBODY__JOB__INIT;
    Nbody__Interaction interaction = NBODY__INTERACTION__INIT;
    Nbody__UniformField field = NBODY__UNIFORM_FIELD__INIT;
    Nbody__Group shape = NBODY__GROUP__INIT;
    g_autofree Nbody__Group **groups = g_new(Nbody__Group *, job->n_particles);
    for (size_t i = 0; i < job->n_particles; i++)
        groups[i] = job->particles[i]->file ? job->particles[i] : &shape;
    interaction.law = job->interaction ? job->interaction->law : interaction.law;
    interaction.has_law = parts.has_units = parts.has_dimensions = true;
    parts.units = job->units;
    parts.dimensions = job->dimensions;
    parts.interaction = &interaction;
    parts.field = job->field ? &field : nullptr;
    parts.n_species = job->n_species;
    parts.species = job->species;
    parts.n_particles = job->n_particles;
    parts.particles = groups;
    return message_copy(&parts);
}

static bool read_group(const Inputs *inputs, Nbody__Group *group, const char *default_species, ParticleRows *rows,
                       GError **error) {
    g_autofree char *path = input_path(inputs, group->file);
    ParticleFile file = {.path = path,
                         .job = inputs->after,
                         .group = group,
                         .rows = rows,
                         .default_species = group->species ? group->species : default_species};
    if (!particle_file_read(&file, error))
        return false;
    size_t count = rows->count - file.first_row;
    if (group->has_count && group->count != count)
        return refuse(error, NBODY_ERROR_INPUT, "`count` is %" PRIu64 ", but %s has %zu particles; leave `count` out",
                      group->count, path, count);
    group->count = count;
    return true;
}

static bool read_files(Inputs *inputs, const JobDraft *draft, GError **error) {
    Nbody__Job *job = inputs->after;
    const char *default_species = job->n_species == 0   ? "particle"
                                  : job->n_species == 1 ? job->species[0]->name
                                                        : nullptr;
    ParticleRows rows = {};
    bool read = true;
    for (size_t i = 0; read && i < job->n_particles; i++) {
        Nbody__Group *group = job->particles[i];
        if (group->file && !read_group(inputs, group, default_species, &rows, error)) {
            g_autofree char *key = g_strdup_printf("particles.%zu.file", i);
            read = job_draft_blame(draft, key, error);
        }
    }
    inputs->rows = g_bytes_new_take(rows.rows, rows.count * sizeof(Particle));
    inputs->lines = rows.lines;
    return read;
}

static bool names_particle_file(const Nbody__Job *job) {
    for (size_t i = 0; i < job->n_particles; i++)
        if (job->particles[i]->file)
            return true;
    return false;
}

static bool load_inputs(Inputs *inputs, JobDraft *draft, GError **error) {
    Nbody__Job *job = draft->job;
    if (!names_particle_file(job)) {
        inputs_forget(inputs);
        inputs->rows = g_bytes_new(nullptr, 0);
        return true;
    }
    Nbody__Job *parts = copy_file_parts(job);
    if (inputs->before && message_equal(inputs->before, parts)) {
        message_free(parts);
    } else {
        inputs_forget(inputs);
        inputs->before = parts;
        inputs->after = message_copy(parts);
        if (!read_files(inputs, draft, error))
            return false;
    }
    for (size_t i = job->n_species; i < inputs->after->n_species; i++)
        job_species_declare(job, inputs->after->species[i]->name);
    for (size_t i = 0; i < job->n_particles; i++) {
        if (job->particles[i]->file) {
            job->particles[i]->has_count = true;
            job->particles[i]->count = inputs->after->particles[i]->count;
        }
    }
    return true;
}

static bool load_component(Inputs *inputs, Nbody__GasComponent *component, GError **error) {
    g_autofree char *path = input_path(inputs, component->file);
    g_autofree char *key = g_strjoin("\n", path, component->name, component->database, nullptr);
    const Nbody__GasComponent *known = g_hash_table_lookup(inputs->gases, key);
    if (!known) {
        if (!lxcat_read(path, component, error))
            return false;
        g_hash_table_insert(inputs->gases, g_steal_pointer(&key), message_copy(component));
        return true;
    }
    component->n_cross_sections = known->n_cross_sections;
    component->cross_sections = g_new(Nbody__CrossSection *, known->n_cross_sections);
    for (size_t i = 0; i < known->n_cross_sections; i++)
        component->cross_sections[i] = message_copy(known->cross_sections[i]);
    return true;
}

static bool load_gas(Inputs *inputs, const JobDraft *draft, GError **error) {
    const Nbody__Gas *gas = draft->job->gas;
    for (size_t i = 0; gas && i < gas->n_components && gas->n_components <= GAS_MAX_COMPONENTS; i++) {
        if (gas->components[i]->file && gas->components[i]->name &&
            !load_component(inputs, gas->components[i], error)) {
            g_autofree char *key = g_strdup_printf("gas.components.%zu.file", i);
            return job_draft_blame(draft, key, error);
        }
    }
    return true;
}

// Some rows, which one thread checks.
typedef struct {
    const Particle *rows;
    size_t count, bad_row;
    bool is_valid;
} Piece;

static void check_piece(void *pointer, void *job) {
    Piece *piece = pointer;
    piece->is_valid = job_check_rows(job, piece->rows, piece->count, &piece->bad_row, nullptr);
}

// Gives `count` if there is none.
static size_t find_bad_row(const Nbody__Job *job, const Particle *rows, size_t count) {
    Piece pieces[PARALLEL_MAX_PIECES];
    size_t width = count < 2 * LEAST_PIECE_ROWS ? 1 : MIN(count / LEAST_PIECE_ROWS, parallel_width());
    for (size_t i = 0; i < width; i++)
        pieces[i] = (Piece){.rows = rows + i * count / width, .count = (i + 1) * count / width - i * count / width};
    parallel_run(check_piece, pieces, width, sizeof *pieces, (void *)job);
    for (size_t i = 0; i < width; i++)
        if (!pieces[i].is_valid)
            return i * count / width + pieces[i].bad_row;
    return count;
}

static bool check_rows(const Inputs *inputs, const Nbody__Job *job, GError **error) {
    size_t size;
    const Particle *rows = g_bytes_get_data(inputs->rows, &size);
    size_t count = size / sizeof *rows, bad_row = count > 0 ? find_bad_row(job, rows, count) : 0;
    if (bad_row == count || job_check_rows(job, rows + bad_row, 1, nullptr, error))
        return true;
    Nbody__Group **group = job->particles;
    for (size_t row = bad_row; !(*group)->file || row >= (*group)->count; group++)
        row -= (*group)->file ? (*group)->count : 0;
    g_autofree char *path = input_path(inputs, (*group)->file);
    g_prefix_error(error, "%s:%" PRIu32 ": ", path, inputs->lines[bad_row]);
    return false;
}

void loaded_job_free(void *pointer) {
    LoadedJob *loaded = pointer;
    message_free(loaded->job);
    g_bytes_unref(loaded->rows);
    g_strfreev(loaded->settings);
    g_free(loaded);
}

static bool apply_settings(JobDraft *draft, char **settings, GError **error) {
    for (; settings && *settings; settings++)
        if (!job_draft_set(draft, *settings, error))
            return false;
    return true;
}

static bool add_member(GPtrArray *jobs, const JobDraft *base, char **settings, Inputs *inputs, GError **error) {
    g_autoptr(JobDraft) draft = job_draft_branch(base);
    if (!apply_settings(draft, settings, error))
        return false;
    bool has_own_seed = draft->job->has_seed;
    if (!load_inputs(inputs, draft, error) || !load_gas(inputs, draft, error) || !job_draft_resolve(draft, error) ||
        !check_rows(inputs, draft->job, error))
        return false;
    LoadedJob *loaded = g_new(LoadedJob, 1);
    *loaded = (LoadedJob){g_steal_pointer(&draft->job), g_bytes_ref(inputs->rows), g_strdupv(settings), has_own_seed};
    g_ptr_array_add(jobs, loaded);
    return true;
}

// Splits "KEY=A,[B,C]" into "KEY=A" and "KEY=[B,C]".
static GPtrArray *split_sweep(const char *sweep, GError **error) {
    const char *equals = strchr(sweep, '=');
    if (!equals) {
        g_set_error(error, NBODY_ERROR, NBODY_ERROR_INPUT, "--sweep '%s': write KEY=A,B,C", sweep);
        return nullptr;
    }
    GPtrArray *settings = g_ptr_array_new_with_free_func(g_free);
    int depth = 0;
    for (const char *start = equals + 1, *at = start;; at++) {
        depth += (*at == '[' || *at == '{') - (*at == ']' || *at == '}');
        if (*at && (*at != ',' || depth > 0))
            continue;
        g_autofree char *value = g_strndup(start, (size_t)(at - start));
        g_ptr_array_add(settings, g_strdup_printf("%.*s=%s", (int)(equals - sweep), sweep, g_strstrip(value)));
        if (!*at)
            return settings;
        start = at + 1;
    }
}

static bool add_members(GPtrArray *jobs, const JobDraft *base, char **sweeps, Inputs *inputs, GError **error) {
    g_autoptr(GPtrArray) axes = g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref);
    size_t count = 1;
    for (size_t i = 0; sweeps && sweeps[i]; i++) {
        GPtrArray *axis = split_sweep(sweeps[i], error);
        if (!axis)
            return false;
        g_ptr_array_add(axes, axis);
        size_t key_length = strcspn(sweeps[i], "=");
        for (size_t j = 0; j < i; j++)
            if (strncmp(sweeps[i], sweeps[j], key_length + 1) == 0)
                return refuse(error, NBODY_ERROR_INPUT, "--sweep %.*s is given twice", (int)key_length, sweeps[i]);
        count *= axis->len;
        if (count > SWEEP_MAX_JOBS)
            return refuse(error, NBODY_ERROR_INPUT, "a sweep can have at most %d jobs", SWEEP_MAX_JOBS);
    }
    g_autofree char **settings = g_new0(char *, axes->len + 1);
    for (size_t member = 0; member < count; member++) {
        for (size_t i = axes->len, rest = member; i-- > 0;) {
            const GPtrArray *axis = axes->pdata[i];
            settings[i] = axis->pdata[rest % axis->len];
            rest /= axis->len;
        }
        if (!add_member(jobs, base, settings, inputs, error)) {
            g_autofree char *all = g_strjoinv(", ", settings);
            if (axes->len)
                g_prefix_error(error, "with %s: ", all);
            return false;
        }
    }
    return true;
}

static JobDraft *read_draft(const char *path, GError **error) {
    bool is_stdin = g_str_equal(path, "-");
    const char *origin = is_stdin ? "standard input" : path;
    FILE *file = is_stdin ? stdin : fopen(path, "re");
    g_autoptr(GString) text = g_string_new(nullptr);
    char piece[1024];
    while (file && !feof(file) && !ferror(file) && text->len <= MAX_JOB_BYTES) {
        size_t size = fread(piece, 1, sizeof piece, file);
        g_string_append_len(text, piece, (gssize)size);
    }
    int failure = !file || ferror(file) ? errno : 0;
    if (file && !is_stdin)
        fclose(file);
    if (failure || text->len > MAX_JOB_BYTES) {
        g_set_error(error, NBODY_ERROR, NBODY_ERROR_INPUT, "cannot read %s: %s", origin,
                    failure ? g_strerror(failure) : "a job file can be at most 4 MiB");
        return nullptr;
    }
    JobDraft *draft = job_draft_parse(text->str, text->len, origin, error);
    if (draft && !draft->job->name && !is_stdin) {
        g_autofree char *stem = file_stem(path);
        draft->job->name = g_utf8_make_valid(stem, -1);
    }
    return draft;
}

GPtrArray *job_file_load(const char *path, char **settings, char **sweeps, GError **error) {
    g_autoptr(JobDraft) base = read_draft(path, error);
    if (!base || !apply_settings(base, settings, error))
        return nullptr;
    g_auto(Inputs) inputs = inputs_beside(path);
    g_autoptr(GPtrArray) jobs = g_ptr_array_new_with_free_func(loaded_job_free);
    return add_members(jobs, base, sweeps, &inputs, error) ? g_steal_pointer(&jobs) : nullptr;
}

Nbody__Job *job_file_load_without_rows(const char *path, GError **error) {
    g_autoptr(JobDraft) draft = read_draft(path, error);
    g_auto(Inputs) inputs = inputs_beside(path);
    return draft && load_gas(&inputs, draft, error) && job_draft_resolve(draft, error) ? g_steal_pointer(&draft->job)
                                                                                       : nullptr;
}
