// Turns the device's buffers into records.
#include "kernels/state.h"

#include <stdlib.h>

// Rows in one record, which keeps it under ENGINE_MAX_RECORD_BYTES.
enum { PARTICLE_ROWS = 8000, TABLE_CELLS = 65536 };

static const char *const series_names[COLUMN_SPECIES] = {
    [COLUMN_STEP] = "step",
    [COLUMN_TIME] = "time",
    [COLUMN_PARTICLES] = "particles",
    [COLUMN_CREATED] = "created",
    [COLUMN_REMOVED] = "removed",
    [COLUMN_KINETIC_ENERGY] = "kinetic_energy",
    [COLUMN_REMOVED_ENERGY] = "removed_energy",
};

static bool emit(const EngineHost *host, const Nbody__Record *record, GError **error) {
    if (host->emit(host->context, record))
        return true;
    g_set_error_literal(error, ENGINE_INTERRUPTION, 0, "interrupted");
    return false;
}

static void set_bytes(ProtobufCBinaryData *field, protobuf_c_boolean *present, const void *data, size_t size) {
    *field = (ProtobufCBinaryData){size, (uint8_t *)data};
    *present = true;
}

static int compare_absorbed(const void *left, const void *right) {
    const Absorbed *a = left, *b = right;
    if (a->step != b->step)
        return a->step < b->step ? -1 : 1;
    return (a->slot.particle.id > b->slot.particle.id) - (a->slot.particle.id < b->slot.particle.id);
}

static bool append_download(Engine *engine, GArray *array, const void *from, size_t count, GError **error) {
    size_t size = g_array_get_element_size(array), before = array->len;
    if (count == 0)
        return true;
    g_array_set_size(array, (guint)(before + count));
    return engine->backend->download(engine->device, array->data + before * size, from, count * size, error);
}

bool engine_collect_rows(Engine *engine, GError **error) {
    System *system = &engine->system;
    size_t cells = (size_t)system->ledger.series_rows * series_columns(&engine->model);
    if (!append_download(engine, engine->series, system->series, cells, error) ||
        !append_download(engine, engine->absorbed, system->absorbed, system->ledger.absorbed_rows, error))
        return false;
    g_array_sort(engine->absorbed, compare_absorbed);
    system->ledger.series_rows = system->ledger.absorbed_rows = system->absorbed_written = 0;
    return true;
}

static bool emit_series(const Engine *engine, const double *cells, uint32_t rows, const EngineHost *host,
                        GError **error) {
    uint32_t columns = series_columns(&engine->model);
    const char *names[COLUMN_SPECIES + JOB_MAX_SPECIES + 1];
    memcpy(names, series_names, sizeof series_names);
    for (size_t i = 0; i < engine->job->n_species; i++)
        names[COLUMN_SPECIES + i] = engine->job->species[i]->name;
    names[columns - 1] = "potential_energy";

    Nbody__Record record = NBODY__RECORD__INIT;
    record.kind = NBODY__RECORD__KIND__SERIES;
    record.first_row = engine->rows_out[record.kind];
    record.rows = rows;
    record.step = (uint64_t)cells[(size_t)(rows - 1) * columns + COLUMN_STEP];
    record.n_columns = columns;
    record.columns = (char **)names;
    set_bytes(&record.table, &record.has_table, cells, (size_t)rows * columns * sizeof(double));
    return emit(host, &record, error);
}

static bool emit_absorbed(const Engine *engine, const Absorbed *absorbed, uint32_t rows, const EngineHost *host,
                          GError **error) {
    g_autofree Particle *particles = g_new(Particle, rows);
    g_autofree double *times = g_new(double, rows);
    for (uint32_t i = 0; i < rows; i++) {
        particles[i] = absorbed[i].slot.particle;
        times[i] = absorbed[i].time;
    }
    Nbody__Record record = NBODY__RECORD__INIT;
    record.kind = NBODY__RECORD__KIND__ABSORBED;
    record.first_row = engine->rows_out[record.kind];
    record.rows = rows;
    record.step = absorbed[rows - 1].step;
    set_bytes(&record.particles, &record.has_particles, particles, rows * sizeof(Particle));
    set_bytes(&record.times, &record.has_times, times, rows * sizeof(double));
    return emit(host, &record, error);
}

bool engine_emit_rows(Engine *engine, const EngineHost *host, GError **error) {
    uint32_t columns = series_columns(&engine->model);
    while (engine->series->len > 0) {
        uint32_t rows = MIN(engine->series->len, TABLE_CELLS) / columns;
        if (!emit_series(engine, (const double *)engine->series->data, rows, host, error))
            return false;
        engine->rows_out[NBODY__RECORD__KIND__SERIES] += rows;
        g_array_remove_range(engine->series, 0, rows * columns);
    }
    guint taken = 0;
    while (taken < engine->absorbed->len) {
        uint32_t rows = MIN(engine->absorbed->len - taken, PARTICLE_ROWS);
        if (!emit_absorbed(engine, &g_array_index(engine->absorbed, Absorbed, taken), rows, host, error))
            break;
        engine->rows_out[NBODY__RECORD__KIND__ABSORBED] += rows;
        taken += rows;
    }
    if (taken > 0)
        g_array_remove_range(engine->absorbed, 0, taken);
    return engine->absorbed->len == 0;
}

bool engine_emit_closing_row(Engine *engine, const EngineHost *host, GError **error) {
    double row[COLUMN_SPECIES + JOB_MAX_SPECIES + 1];
    return engine_operate(engine, OPERATION_MEASURE, (Order){0}, error) &&
           engine->backend->download(engine->device, row, engine->system.series,
                                     series_columns(&engine->model) * sizeof(double), error) &&
           emit_series(engine, row, 1, host, error);
}

static bool download_forces(Engine *engine, const Particle *particles, Force *forces, uint32_t first, uint32_t rows,
                            GError **error) {
    const Model *model = &engine->model;
    g_autofree Field *fields = g_new0(Field, MAX(rows, 1));
    if (model->law != LAW_NONE &&
        !engine->backend->download(engine->device, fields, engine->system.fields + first, rows * sizeof(Field), error))
        return false;
    for (uint32_t i = 0; i < rows; i++) {
        Vector acceleration = particle_response(model, &particles[i], vector(fields[i].x, fields[i].y, fields[i].z));
        vector_store(forces[i].acceleration, vector_add(acceleration, vector(0, 0, 0))); // adding 0 turns -0 into 0
        forces[i].potential = model->coupling * fields[i].potential + 0.0;
    }
    return true;
}

// The caller counts the rows as out, once all of them are.
bool engine_emit_particles(Engine *engine, Nbody__Record__Kind kind, bool forces, const EngineHost *host,
                           GError **error) {
    uint32_t count = engine->system.ledger.count, capacity = CLAMP(count, 1, PARTICLE_ROWS), first = 0;
    g_autofree Particle *particles = g_new(Particle, capacity);
    g_autofree Force *force_rows = g_new(Force, capacity);
    Nbody__Record record = NBODY__RECORD__INIT;
    record.kind = kind;
    record.step = engine->system.ledger.step;
    record.has_time = true;
    record.time = (double)record.step * engine->model.step;
    do {
        record.first_row = engine->rows_out[kind] + first;
        record.rows = MIN(count - first, capacity);
        record.has_more = record.more = first + record.rows < count;
        set_bytes(&record.particles, &record.has_particles, particles, record.rows * sizeof(Particle));
        if (forces)
            set_bytes(&record.forces, &record.has_forces, force_rows, record.rows * sizeof(Force));
        if (!engine->backend->download(engine->device, particles, engine->system.slots + first, record.particles.len,
                                       error) ||
            (forces && !download_forces(engine, particles, force_rows, first, record.rows, error)) ||
            !emit(host, &record, error) || (count > capacity && !engine_heartbeat(host, error)))
            return false;
        first += record.rows;
    } while (first < count);
    return true;
}
