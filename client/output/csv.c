#include "client/output/csv.h"

#include "client/input/number.h"

#include <errno.h>
#include <math.h>
#include <string.h>
#include <unistd.h>

enum { FLUSH_BYTES = 256 << 10, CELL_BYTES = NUMBER_MAX_TEXT + 1, MAX_PARTICLE_NUMBERS = 20 };

struct CsvFile {
    int fd;
    char *path;
    bool has_header;
    GString *text; // not yet written
};

CsvFile *csv_create(Folder *folder, const char *name, GError **error) {
    int fd = folder_create(folder, name, error);
    if (fd < 0)
        return NULL;
    CsvFile *file = g_new(CsvFile, 1);
    *file = (CsvFile){fd, g_build_filename(folder_path(folder), name, NULL), false, g_string_new(NULL)};
    return file;
}

static bool refuse_write(const CsvFile *file, GError **error) {
    return refuse(error, NBODY_ERROR_FAILED, "cannot write %s: %s", file->path, g_strerror(errno));
}

bool csv_close(CsvFile *file, GError **error) {
    if (!file)
        return true;
    bool closed = close(file->fd) == 0 || refuse_write(file, error);
    g_string_free(file->text, true);
    g_free(file->path);
    g_free(file);
    return closed;
}

static bool flush(CsvFile *file, GError **error) {
    bool written = write_fully(file->fd, file->text->str, file->text->len) || refuse_write(file, error);
    g_string_truncate(file->text, 0);
    return written;
}

// Room for a row of up to `size` bytes.
static char *begin_row(CsvFile *file, size_t size) {
    size_t used = file->text->len;
    return g_string_set_size(file->text, used + size)->str + used;
}

// Each cell ends in a comma, and the last one's becomes the newline.
static bool end_row(CsvFile *file, char *end, GError **error) {
    end[-1] = '\n';
    g_string_truncate(file->text, (size_t)(end - file->text->str));
    return file->text->len < FLUSH_BYTES || flush(file, error);
}

static char *put_integer(char *at, int64_t value) {
    at = number_format_integer(at, value);
    *at = ',';
    return at + 1;
}

// A whole number is written as one, so that step 100000 is not 1e+05. NaN is an empty cell.
static char *put_number(char *at, double value) {
    if (fabs(value) < 1e15 && value == (double)(int64_t)value && (value != 0 || !signbit(value)))
        return put_integer(at, (int64_t)value);
    at = isnan(value) ? at : number_format(at, value);
    *at = ',';
    return at + 1;
}

static char *put_numbers(char *at, const double *values, size_t count) {
    for (size_t i = 0; i < count; i++)
        at = put_number(at, values[i]);
    return at;
}

void csv_append_number(GString *text, double value) {
    char cell[CELL_BYTES];
    g_string_append_len(text, cell, put_number(cell, value) - cell);
}

void csv_append_text(GString *text, const char *value) {
    g_autoptr(GString) cell = g_string_new(value);
    if (*value && strchr("=+-@\t\r", *value))
        g_string_prepend_c(cell, '\'');
    g_string_replace(cell, "\"", "\"\"", 0);
    g_string_append_printf(text, strpbrk(value, "\",;#\t\r\n") ? "\"%s\"," : "%s,", cell->str);
}

bool csv_write_table(CsvFile *file, const Nbody__Record *record, GError **error) {
    for (size_t i = 0; !file->has_header && i < record->n_columns; i++)
        csv_append_text(file->text, record->columns[i]);
    if (!file->has_header && !end_row(file, file->text->str + file->text->len, error))
        return false;
    file->has_header = true;
    const uint8_t *cell = record->table.data;
    for (size_t row = 0; row < record->rows; row++) {
        char *at = begin_row(file, record->n_columns * CELL_BYTES);
        for (size_t i = 0; i < record->n_columns; i++, cell += sizeof(double)) {
            double value;
            memcpy(&value, cell, sizeof value);
            at = put_number(at, value);
        }
        if (!end_row(file, at, error))
            return false;
    }
    return flush(file, error);
}

// The text of a species' cells. Most of its particles have the same mass, charge and weight as the one before.
typedef struct {
    char *name;
    uint8_t properties[3 * sizeof(double)];
    char properties_text[3 * CELL_BYTES];
    size_t name_length, properties_length;
} SpeciesCells;

static char *put_state(char *at, const Particle *particle, SpeciesCells *cells) {
    at = mempcpy(at, cells->name, cells->name_length);
    at = put_numbers(put_numbers(at, particle->position, 3), particle->velocity, 3);
    const double properties[] = {particle->mass, particle->charge, particle->weight};
    if (!cells->properties_length || memcmp(cells->properties, (const uint8_t *)properties, sizeof properties) != 0) {
        memcpy(cells->properties, properties, sizeof properties);
        cells->properties_length =
            (size_t)(put_numbers(cells->properties_text, properties, 3) - cells->properties_text);
    }
    return mempcpy(at, cells->properties_text, cells->properties_length);
}

static char *put_extras(char *at, const Nbody__Record *record, size_t row) {
    if (record->has_forces) {
        Force force;
        memcpy(&force, record->forces.data + row * sizeof force, sizeof force);
        at = put_number(put_numbers(at, force.acceleration, 3), force.potential);
    }
    if (record->has_times) {
        double time;
        memcpy(&time, record->times.data + row * sizeof time, sizeof time);
        at = put_number(at, time);
    }
    return at;
}

static bool write_rows(CsvFile *file, SpeciesCells *species, size_t species_count, const Nbody__Record *record,
                       bool with_lineage, GError **error) {
    for (size_t row = 0; row < record->rows; row++) {
        Particle particle;
        memcpy(&particle, record->particles.data + row * sizeof particle, sizeof particle);
        if (particle.species >= species_count)
            return refuse(error, NBODY_ERROR_FAILED, "the daemon sent a particle of no species that the job has");
        SpeciesCells *cells = &species[particle.species];
        char *at = begin_row(file, MAX_PARTICLE_NUMBERS * CELL_BYTES + cells->name_length);
        if (with_lineage)
            at = put_integer(put_integer(put_integer(at, (int64_t)particle.id), particle.parent), particle.replica);
        if (!end_row(file, put_extras(put_state(at, &particle, cells), record, row), error))
            return false;
    }
    return flush(file, error);
}

static bool write_particles(CsvFile *file, const Nbody__Job *job, const Nbody__Record *record, bool with_lineage,
                            GError **error) {
    if (!file->has_header)
        g_string_append_printf(file->text, "%sspecies,x,y,z,vx,vy,vz,mass,charge,weight%s%s\n",
                               with_lineage ? "id,parent,replica," : "",
                               record->has_forces ? ",ax,ay,az,potential" : "", record->has_times ? ",time" : "");
    file->has_header = true;
    g_autofree SpeciesCells *species = g_new0(SpeciesCells, job->n_species);
    for (size_t i = 0; i < job->n_species; i++) {
        GString *cell = g_string_new(NULL);
        csv_append_text(cell, job->species[i]->name);
        species[i].name_length = cell->len;
        species[i].name = g_string_free(cell, false);
    }
    bool written = write_rows(file, species, job->n_species, record, with_lineage, error);
    for (size_t i = 0; i < job->n_species; i++)
        g_free(species[i].name);
    return written;
}

bool csv_write_particles(CsvFile *file, const Nbody__Job *job, const Nbody__Record *record, GError **error) {
    return write_particles(file, job, record, true, error);
}

bool csv_write_inputs(CsvFile *file, const Nbody__Job *job, const Nbody__Record *record, GError **error) {
    return write_particles(file, job, record, false, error);
}
