#include "client/output/csv.h"

#include "client/input/number.h"
#include "client/input/parallel.h"
#include "proto/columns.h"

#include <errno.h>
#include <math.h>
#include <string.h>
#include <unistd.h>

constexpr int CELL_BYTES = NUMBER_MAX_TEXT + 1;
constexpr int MAX_PARTICLE_NUMBERS = 20;
constexpr int LEAST_PIECE_ROWS = 500;

struct CsvFile {
    int fd;
    char *path;
    bool has_header;
};

CsvFile *csv_create(Folder *folder, const char *name, GError **error) {
    int fd = folder_create(folder, name, error);
    if (fd < 0)
        return nullptr;
    CsvFile *file = g_new(CsvFile, 1);
    *file = (CsvFile){fd, g_build_filename(folder_path(folder), name, nullptr), false};
    return file;
}

static bool refuse_write(const CsvFile *file, GError **error) {
    return refuse(error, NBODY_ERROR_FAILED, "cannot write %s: %s", file->path, g_strerror(errno));
}

bool csv_close(CsvFile *file, GError **error) {
    if (!file)
        return true;
    bool closed = close(file->fd) == 0 || refuse_write(file, error);
    g_free(file->path);
    g_free(file);
    return closed;
}

// The `put` functions end each cell with a comma, and give the end of what they wrote.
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

// Some rows of a record, which one thread turns into text.
typedef struct Piece Piece;

typedef struct {
    const Nbody__Record *record;
    char *(*put_row)(char *at, Piece *piece, size_t row);
    size_t most_row_bytes;
    char **species_cells;
    bool has_lineage;
} Rows;

struct Piece {
    const Rows *rows;
    size_t first, end;
    char *text;
    size_t length;
    // Most particles have the mass, charge and weight of the last one of their species.
    struct {
        uint8_t bits[3 * sizeof(double)];
        char text[3 * CELL_BYTES];
        size_t length;
    } properties[JOB_MAX_SPECIES];
};

static void put_piece(void *pointer, void *) {
    Piece *piece = pointer;
    char *at = piece->text;
    for (size_t row = piece->first; row < piece->end; row++) {
        at = piece->rows->put_row(at, piece, row);
        at[-1] = '\n';
    }
    piece->length = (size_t)(at - piece->text);
}

static bool write_rows(CsvFile *file, const char *header, const Rows *rows, GError **error) {
    size_t total = rows->record->rows, count = 1;
    if (total > LEAST_PIECE_ROWS) {
        size_t width = parallel_width(); // which takes system calls
        count = MIN(total / LEAST_PIECE_ROWS, width);
    }
    g_autofree char *text = g_malloc(total * rows->most_row_bytes + 1);
    g_autofree Piece *pieces = g_new0(Piece, count);
    for (size_t i = 0; i < count; i++) {
        size_t first = i * total / count;
        pieces[i] = (Piece){rows, first, (i + 1) * total / count, .text = text + first * rows->most_row_bytes};
    }
    parallel_run(put_piece, pieces, count, sizeof *pieces, nullptr);
    bool written = file->has_header || write_fully(file->fd, header, strlen(header));
    file->has_header = true;
    for (size_t i = 0; written && i < count; i++)
        written = write_fully(file->fd, pieces[i].text, pieces[i].length);
    return written || refuse_write(file, error);
}

// A record's arrays need not be aligned.
static char *put_array_row(char *at, ProtobufCBinaryData array, size_t row, size_t width) {
    for (size_t i = row * width; i < (row + 1) * width; i++) {
        double value;
        memcpy(&value, array.data + i * sizeof value, sizeof value);
        at = put_number(at, value);
    }
    return at;
}

static char *put_table_row(char *at, Piece *piece, size_t row) {
    return put_array_row(at, piece->rows->record->table, row, piece->rows->record->n_columns);
}

bool csv_write_table(CsvFile *file, const Nbody__Record *record, GError **error) {
    g_autoptr(GString) header = g_string_new(nullptr);
    for (size_t i = 0; i < record->n_columns; i++)
        csv_append_text(header, record->columns[i]);
    header->str[header->len - 1] = '\n';
    return write_rows(file, header->str,
                      &(Rows){record, put_table_row, .most_row_bytes = record->n_columns * CELL_BYTES}, error);
}

static char *put_properties(char *at, Piece *piece, const Particle *particle) {
    const double values[] = {particle->mass, particle->charge, particle->weight};
    typeof(*piece->properties) *last = &piece->properties[particle->species];
    if (!last->length || memcmp(last->bits, (const uint8_t *)values, sizeof values) != 0) {
        memcpy(last->bits, values, sizeof values);
        last->length = (size_t)(put_numbers(last->text, values, 3) - last->text);
    }
    return mempcpy(at, last->text, last->length);
}

static char *put_particle_row(char *at, Piece *piece, size_t row) {
    const Nbody__Record *record = piece->rows->record;
    Particle particle = record_particle(record, row);
    if (piece->rows->has_lineage)
        at = put_integer(put_integer(put_integer(at, (int64_t)particle.id), particle.parent), particle.replica);
    at = stpcpy(at, piece->rows->species_cells[particle.species]);
    at = put_properties(put_numbers(put_numbers(at, particle.position, 3), particle.velocity, 3), piece, &particle);
    at = put_array_row(at, record->forces, row, record->has_forces ? sizeof(Force) / sizeof(double) : 0);
    return put_array_row(at, record->times, row, record->has_times ? 1 : 0);
}

static bool write_particles(CsvFile *file, const Nbody__Job *job, const Nbody__Record *record, bool has_lineage,
                            GError **error) {
    g_auto(GStrv) cells = g_new0(char *, job->n_species + 1);
    size_t longest = 0;
    for (size_t i = 0; i < job->n_species; i++) {
        GString *cell = g_string_new(nullptr);
        csv_append_text(cell, job->species[i]->name);
        longest = MAX(longest, cell->len);
        cells[i] = g_string_free(cell, false);
    }
    g_autofree char *header =
        g_strconcat(has_lineage ? "id,parent,replica," : "", "species,x,y,z,vx,vy,vz,mass,charge,weight",
                    record->has_forces ? ",ax,ay,az,potential" : "", record->has_times ? ",time" : "", "\n", nullptr);
    Rows rows = {record, put_particle_row, MAX_PARTICLE_NUMBERS * CELL_BYTES + longest, cells, has_lineage};
    return write_rows(file, header, &rows, error);
}

bool csv_write_particles(CsvFile *file, const Nbody__Job *job, const Nbody__Record *record, GError **error) {
    return write_particles(file, job, record, true, error);
}

bool csv_write_inputs(CsvFile *file, const Nbody__Job *job, const Nbody__Record *record, GError **error) {
    return write_particles(file, job, record, false, error);
}
