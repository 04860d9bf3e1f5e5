// Particles from one state of an openPMD file. Its species are merged in order of id, as final.csv has them.
#include "client/input/particle_file.h"
#include "client/openpmd/openpmd.h"

#include <inttypes.h>
#include <string.h>

static_assert((int)OPENPMD_REPLICA == (int)COLUMN_REPLICA && (int)OPENPMD_ID == (int)COLUMN_SPECIES,
              "the quantities are the numeric columns, then the id");

enum { BLOCK_ROWS = 64000 };

// The part of a species that is in memory.
typedef struct {
    uint64_t next, start, end; // rows
    double *block;             // a run of BLOCK_ROWS values for each quantity
} Queue;

typedef struct {
    ParticleFile *file;
    OpenPmdFile *source;
    Queue queues[JOB_MAX_SPECIES];
} Merger;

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
    const Queue *lowest = NULL;
    for (const Queue *queue = merger->queues; queue < merger->queues + merger->source->species_count; queue++)
        if (queue->next < queue->end && (!lowest || value_at(queue, OPENPMD_ID) < value_at(lowest, OPENPMD_ID)))
            lowest = queue;
    return (size_t)(lowest - merger->queues);
}

static bool merge(Merger *merger, uint64_t total, GError **error) {
    for (size_t index = 0; index < merger->source->species_count; index++)
        if (!refill(merger, index, error))
            return false;
    for (uint64_t row = 1; row <= total; row++) {
        size_t index = lowest_id(merger);
        Queue *queue = &merger->queues[index];
        const OpenPmdSpecies *species = &merger->source->species[index];
        double values[COLUMN_SPECIES];
        for (int column = 0; column < COLUMN_SPECIES; column++)
            values[column] = value_at(queue, column);
        memcpy(merger->file->has, species->has, COLUMN_SPECIES * sizeof(bool));
        if (!particle_file_add(merger->file, values, species->name, strlen(species->name), row, error) ||
            (++queue->next == queue->end && !refill(merger, index, error)))
            return false;
    }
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
    bool read = read_state(&merger, error);
    for (size_t i = 0; i < JOB_MAX_SPECIES; i++)
        g_free(merger.queues[i].block);
    openpmd_close(merger.source);
    return read;
}
