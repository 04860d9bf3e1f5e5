// Sorts particles by species, in batches that a second thread writes. That thread has the larger share of
// the work. Once started, it makes every call to HDF5 until the file is closed.
#include "client/openpmd/state.h"
#include "proto/columns.h"

#include <errno.h>
#include <string.h>

constexpr int SPARE_BATCHES = 4; // how far the rows may be ahead of the file

typedef struct {
    size_t species, rows;
    bool begins_state, ends_state, has_forces;
    uint64_t step;
    double time;
    Chunk chunks[COLUMNS];
} Batch;

struct OpenPmdWriter {
    char *path;
    StateWriter *states;
    GThreadPool *thread;
    GAsyncQueue *free_batches;
    int failure; // an errno, which the thread sets atomically

    size_t species_count;
    Batch *filling[JOB_MAX_SPECIES];
    bool is_in_state, has_state;
    uint64_t last_step; // of the last whole state
};

static bool refuse_write(const char *path, int cause, GError **error) {
    return refuse(error, NBODY_ERROR_FAILED, "cannot write %s: %s", path, g_strerror(cause ? cause : EIO));
}

static herr_t note_failure(Handle, void *context) {
    OpenPmdWriter *writer = context;
    g_atomic_int_compare_and_exchange(&writer->failure, 0, errno ? errno : EIO);
    return 0;
}

// HDF5 may write in any call, even one that closes an object. So no failure of any call lets a state be added.
static void write_batch(void *pointer, void *context) {
    Batch *batch = pointer;
    OpenPmdWriter *writer = context;
    H5Eset_auto2(H5E_DEFAULT, note_failure, writer); // which each thread has for itself
    errno = 0;
    if (!writer->failure &&
        !((!batch->begins_state || state_begin(writer->states, batch->time, batch->has_forces)) &&
          state_add_rows(writer->states, batch->species, batch->chunks, batch->rows) && !writer->failure &&
          (!batch->ends_state || state_end(writer->states, batch->step, writer->path))))
        note_failure(H5E_DEFAULT, writer);
    H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr);
    g_async_queue_push_front(writer->free_batches, batch);
}

static void start_batch(OpenPmdWriter *writer, size_t species) {
    Batch *batch = writer->filling[species] = g_async_queue_pop(writer->free_batches);
    batch->species = species;
    batch->rows = 0;
}

OpenPmdWriter *openpmd_create(const char *draft, const Nbody__Job *job, GError **error) {
    StateWriter *states = state_writer_create(draft, job);
    if (!states) {
        refuse_write(draft, errno, error);
        return nullptr;
    }
    OpenPmdWriter *writer = g_new(OpenPmdWriter, 1);
    *writer = (OpenPmdWriter){.path = g_strdup(draft),
                              .states = states,
                              .free_batches = g_async_queue_new_full(g_free),
                              .species_count = MIN(job->n_species, JOB_MAX_SPECIES)};
    for (size_t i = 0; i < writer->species_count + SPARE_BATCHES; i++)
        g_async_queue_push(writer->free_batches, g_new(Batch, 1));
    for (size_t i = 0; i < writer->species_count; i++)
        start_batch(writer, i);
    return writer;
}

void openpmd_name(OpenPmdWriter *writer, const char *path) {
    g_free(writer->path);
    writer->path = g_strdup(path);
}

static void send_batch(OpenPmdWriter *writer, size_t species, const Nbody__Record *record, bool ends_state) {
    Batch *batch = writer->filling[species];
    batch->begins_state = !writer->is_in_state;
    batch->ends_state = ends_state;
    batch->has_forces = record->has_forces;
    batch->step = record->step;
    batch->time = record->time;
    writer->is_in_state = !ends_state;
    // A small final state leaves this thread nothing else to do.
    if (!writer->thread && (record->kind != NBODY__RECORD__KIND__FINAL || batch->rows == CHUNK_ROWS))
        writer->thread = g_thread_pool_new(write_batch, writer, 1, false, nullptr);
    if (writer->thread)
        g_thread_pool_push(writer->thread, batch, nullptr);
    else
        write_batch(batch, writer);
    start_batch(writer, species);
}

// Appends the record's rows that are listed.
static void fill_batch(Batch *batch, const Nbody__Record *record, const uint32_t *rows, size_t count) {
    Chunk *chunks = batch->chunks;
    size_t first = batch->rows;
    for (size_t word = 0; word < PARTICLE_WORDS; word++) {
        ProtobufCBinaryData column = record->particles[word];
        for (size_t i = 0; i < count; i++)
            chunks[word].values[first + i] = column_word(column, rows[i]) >> (word == REPLICA ? 32 : 0);
    }
    for (size_t axis = 0; axis < 3; axis++)
        for (size_t at = first; at < first + count; at++)
            chunks[MOMENTUM + axis].reals[at] = chunks[MASS].reals[at] * chunks[VELOCITY + axis].reals[at];
    for (size_t word = 0; record->has_forces && word < COLUMNS - ACCELERATION; word++)
        for (size_t i = 0; i < count; i++)
            memcpy(&chunks[ACCELERATION + word].reals[first + i],
                   record->forces.data + rows[i] * sizeof(Force) + word * sizeof(double), sizeof(double));
    batch->rows += count;
}

static void add_rows(OpenPmdWriter *writer, const Nbody__Record *record) {
    g_autofree uint32_t *rows = g_new(uint32_t, record->rows);
    for (size_t species = 0, left = record->rows; left > 0; species++) {
        size_t count = 0;
        for (uint32_t row = 0; row < record->rows; row++) {
            rows[count] = row;
            count += record_species(record, row) == species;
        }
        left -= count;
        for (size_t done = 0, taken; done < count; done += taken) {
            Batch *batch = writer->filling[species];
            taken = MIN(count - done, CHUNK_ROWS - batch->rows);
            fill_batch(batch, record, rows + done, taken);
            if (batch->rows == CHUNK_ROWS)
                send_batch(writer, species, record, false);
        }
    }
}

bool openpmd_write(OpenPmdWriter *writer, const Nbody__Record *record, GError **error) {
    if (writer->has_state && record->step == writer->last_step)
        return true; // the final state is the last snapshot
    add_rows(writer, record);
    if (!record->more) {
        for (size_t i = 0; i < writer->species_count; i++)
            send_batch(writer, i, record, i + 1 == writer->species_count);
        writer->has_state = true;
        writer->last_step = record->step;
    }
    int failure = g_atomic_int_get(&writer->failure);
    return !failure || refuse_write(writer->path, failure, error);
}

bool openpmd_finish(OpenPmdWriter *writer, GError **error) {
    if (writer->thread)
        g_thread_pool_free(writer->thread, false, true);
    bool closed = state_writer_close(writer->states, writer->failure != 0) ||
                  refuse_write(writer->path, writer->failure ? writer->failure : errno, error);
    for (size_t i = 0; i < writer->species_count; i++)
        g_free(writer->filling[i]);
    g_async_queue_unref(writer->free_batches);
    g_free(writer->path);
    g_free(writer);
    return closed;
}
