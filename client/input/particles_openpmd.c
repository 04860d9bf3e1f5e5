// Particles from one state of an openPMD file. Its species are merged in order of id, as final.csv has them.
#include "client/input/parallel.h"
#include "client/input/particle_file.h"
#include "client/openpmd/openpmd.h"

#include <inttypes.h>
#include <string.h>

static_assert((int)OPENPMD_REPLICA == (int)COLUMN_REPLICA && (int)OPENPMD_ID == (int)COLUMN_SPECIES,
              "the quantities are the numeric columns, then the id");

constexpr int BLOCK_ROWS = 130000;
constexpr int LEAST_PIECE_ROWS = 20000;

// The part of a species that is in memory.
typedef struct {
    uint64_t next, start, end; // rows
    double *block;             // a run of BLOCK_ROWS values for each quantity
    uint32_t species;          // in the job, once its first row is in
} Queue;

typedef struct {
    ParticleFile *file;
    OpenPmdFile *source;
    Queue queues[JOB_MAX_SPECIES];
    RowSource *unfilled; // the file's last rows, up to BLOCK_ROWS of them
    size_t unfilled_count;
} Merger;

// Some of those, which one thread fills.
typedef struct {
    size_t first, end;
} Piece;

static double value_at(const Queue *queue, int quantity) {
    return queue->block[quantity * BLOCK_ROWS + (queue->next - queue->start)];
}

// Quantities that a species lacks stay zero, and so with no ids the species follow one another.
static bool refill(Merger *merger, size_t index, GError **error) {
    Queue *queue = &merger->queues[index];
    const OpenPmdSpecies *species = &merger->source->species[index];
    queue->start = queue->next;
    queue->end = MIN(queue->start + BLOCK_ROWS, species->count);
    if (!queue->block)
        queue->block = g_new0(double, OPENPMD_QUANTITIES *BLOCK_ROWS);
    for (OpenPmdQuantity quantity = 0; queue->start < queue->end && quantity < OPENPMD_QUANTITIES; quantity++)
        if (species->has[quantity] &&
            !openpmd_read(merger->source, index, quantity, queue->start, queue->end - queue->start,
                          queue->block + quantity * BLOCK_ROWS, error))
            return false;
    return true;
}

static size_t lowest_id(const Merger *merger) {
    const Queue *lowest = nullptr;
    for (const Queue *queue = merger->queues; queue < merger->queues + merger->source->species_count; queue++)
        if (queue->next < queue->end && (!lowest || value_at(queue, OPENPMD_ID) < value_at(lowest, OPENPMD_ID)))
            lowest = queue;
    g_assert(lowest);
    return (size_t)(lowest - merger->queues);
}

static void fill_piece(void *pointer, void *context) {
    const Piece *piece = pointer;
    const Merger *merger = context;
    const ParticleFile *file = merger->file;
    size_t before = file->rows->count - merger->unfilled_count;
    for (size_t i = piece->first; i < piece->end; i++)
        particle_file_fill(file, &merger->unfilled[i], before + i, before + i - file->first_row + 1);
}

static void fill_rows(Merger *merger) {
    Piece pieces[PARALLEL_MAX_PIECES];
    size_t count = merger->unfilled_count, width = CLAMP(count / LEAST_PIECE_ROWS, 1, parallel_width());
    for (size_t i = 0; i < width; i++)
        pieces[i] = (Piece){i * count / width, (i + 1) * count / width};
    parallel_run(fill_piece, pieces, width, sizeof *pieces, merger);
    merger->unfilled_count = 0;
}

static bool take_row(Merger *merger, size_t index, uint64_t row, GError **error) {
    ParticleFile *file = merger->file;
    Queue *queue = &merger->queues[index];
    const OpenPmdSpecies *species = &merger->source->species[index];
    double replica = value_at(queue, COLUMN_REPLICA);
    if (queue->next == 0 || (species->has[COLUMN_REPLICA] && replica != file->replica)) {
        memcpy(file->has, species->has, COLUMN_SPECIES * sizeof(bool));
        if (!particle_file_admit(file, replica, species->name, strlen(species->name), row, error))
            return false;
        queue->species = (uint32_t)file->last_species;
    }
    merger->unfilled[merger->unfilled_count++] =
        (RowSource){queue->block + (queue->next - queue->start), species->has, BLOCK_ROWS, queue->species};
    file->rows->count++;
    bool is_used_up = ++queue->next == queue->end;
    if (is_used_up || merger->unfilled_count == BLOCK_ROWS)
        fill_rows(merger);
    return !is_used_up || refill(merger, index, error);
}

static bool merge(Merger *merger, uint64_t total, GError **error) {
    for (size_t index = 0; index < merger->source->species_count; index++)
        if (!refill(merger, index, error))
            return false;
    for (uint64_t row = 1; row <= total; row++)
        if (!take_row(merger, lowest_id(merger), row, error))
            return false;
    return true;
}

static bool check_units(const ParticleFile *file, const OpenPmdFile *source, GError **error) {
    const Nbody__FileUnits *units = file->group->units;
    if (file->group->n_columns || (units && (units->length || units->velocity || units->mass || units->charge)))
        return refuse(error, NBODY_ERROR_INPUT, "%s names its own columns and units; leave `columns` and `units` out",
                      file->path);
    if (source->is_natural == (file->job->units == NBODY__JOB__UNITS__NATURAL) || (units && units->has_system))
        return true;
    return refuse(error, NBODY_ERROR_INPUT,
                  "%s is in %s units and the job is not; to take its numbers as they are, give the entry `units: %s`",
                  file->path, source->is_natural ? "natural" : "SI", source->is_natural ? "si" : "natural");
}

static bool read_state(Merger *merger, GError **error) {
    ParticleFile *file = merger->file;
    OpenPmdFile *source = merger->source;
    uint64_t step =
        file->group->has_step ? file->group->step : g_array_index(source->steps, uint64_t, source->steps->len - 1);
    if (!check_units(file, source, error) || !openpmd_select(source, step, error))
        return false;
    file->states_units = file->has[COLUMN_SPECIES] = true;
    uint64_t total = 0;
    for (const OpenPmdSpecies *species = source->species; species < source->species + source->species_count;
         species++) {
        memcpy(file->has, species->has, COLUMN_SPECIES * sizeof(bool));
        if (!particle_file_begin(file, error))
            return false;
        total += species->count;
    }
    return particle_file_reserve(file, total, error) && merge(merger, total, error);
}

bool particles_openpmd_read(ParticleFile *file, GError **error) {
    Merger merger = {.file = file, .source = openpmd_open(file->path, error)};
    if (!merger.source)
        return false;
    merger.unfilled = g_new(RowSource, BLOCK_ROWS);
    bool read = read_state(&merger, error);
    for (size_t i = 0; i < JOB_MAX_SPECIES; i++)
        g_free(merger.queues[i].block);
    g_free(merger.unfilled);
    openpmd_close(merger.source);
    return read;
}
