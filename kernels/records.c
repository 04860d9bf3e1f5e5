// Turns the device's buffers into records.
#include "kernels/state.h"
#include "proto/columns.h"

// Rows in one record, which keeps it under ENGINE_MAX_RECORD_BYTES.
constexpr int PARTICLE_ROWS = 8000;

// A batch ends at about this many absorbed rows. More would cost the host more in fresh memory than they save in waits.
constexpr int ABSORBED_BATCH_ROWS = 32768;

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

static bool emit_with_particles(const EngineHost *host, Nbody__Record record, const Particle *particles,
                                GError **error) {
    void *columns = record_set_particles(&record, particles);
    bool emitted = emit(host, &record, error);
    g_free(columns);
    return emitted;
}

static void set_bytes(ProtobufCBinaryData *field, protobuf_c_boolean *present, const void *data, size_t size) {
    *field = (ProtobufCBinaryData){size, (uint8_t *)data};
    *present = true;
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
    size_t cells = (size_t)system->ledger.series_rows * row_columns(&engine->model);
    if (!append_download(engine, engine->series, system->series, cells, error) ||
        !append_download(engine, engine->absorbed, system->absorbed, system->ledger.absorbed_rows, error))
        return false;
    uint32_t wanted = system->wanted.absorbed, for_one_step = wanted - MIN(wanted, system->ledger.absorbed_rows);
    system->wanted.absorbed = MAX(for_one_step, MIN(wanted, ABSORBED_BATCH_ROWS));
    system->ledger.series_rows = system->ledger.absorbed_rows = 0;
    return true;
}

bool emit_table(const Table *table, const EngineHost *host, GError **error) {
    Nbody__Record record = NBODY__RECORD__INIT;
    record.kind = table->kind;
    record.first_row = table->first_row;
    record.rows = table->rows;
    record.step = table->step;
    record.n_columns = table->columns;
    record.columns = (char **)table->names;
    set_bytes(&record.table, &record.has_table, table->cells, (size_t)table->rows * table->columns * sizeof(double));
    return table->rows == 0 || emit(host, &record, error);
}

// The time, and the mean currents since the row before: their sum, and each species'.
static void make_signal_row(const Model *model, const double *before, const double *row, double *signal) {
    double duration = (row[COLUMN_STEP] - before[COLUMN_STEP]) * model->step;
    signal[0] = row[COLUMN_TIME];
    signal[1] = 0;
    for (uint32_t i = 0, column = series_columns(model); i < model->species_count; i++, column++) {
        signal[2 + i] = duration > 0 ? (row[column] - before[column]) / duration : 0;
        signal[1] += signal[2 + i];
    }
}

// Each row gives one of the series and, between plates, one of the signal.
static bool emit_series(const Engine *engine, const double *cells, uint32_t rows, const EngineHost *host,
                        GError **error) {
    const Model *model = &engine->model;
    uint32_t columns = row_columns(model), shown = series_columns(model), currents = 2 + model->species_count;
    const char *names[COLUMN_SPECIES + JOB_MAX_SPECIES + 1], *signal_names[2 + JOB_MAX_SPECIES] = {"time", "current"};
    memcpy(names, series_names, sizeof series_names);
    for (size_t i = 0; i < engine->job->n_species; i++)
        names[COLUMN_SPECIES + i] = signal_names[2 + i] = engine->job->species[i]->name;
    names[shown - 1] = "potential_energy";

    g_autofree double *series = g_malloc_n(rows, shown * sizeof(double));
    g_autofree double *signal = g_malloc_n(rows, currents * sizeof(double));
    for (size_t i = 0; i < rows; i++) {
        const double *row = cells + i * columns;
        memcpy(series + i * shown, row, shown * sizeof(double));
        if (model->has_signal)
            make_signal_row(model, i > 0 ? row - columns : engine->last_row, row, signal + i * currents);
    }
    uint64_t first = engine->rows_out[NBODY__RECORD__KIND__SERIES];
    uint64_t step = (uint64_t)cells[(size_t)(rows - 1) * columns + COLUMN_STEP];
    return emit_table(&(Table){NBODY__RECORD__KIND__SERIES, names, shown, first, rows, step, series}, host, error) &&
           (!model->has_signal ||
            emit_table(&(Table){NBODY__RECORD__KIND__SIGNAL, signal_names, currents, first, rows, step, signal}, host,
                       error));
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
    set_bytes(&record.times, &record.has_times, times, rows * sizeof(double));
    return emit_with_particles(host, record, particles, error);
}

bool engine_emit_rows(Engine *engine, const EngineHost *host, GError **error) {
    uint32_t columns = row_columns(&engine->model);
    while (engine->series->len > 0) {
        uint32_t rows = MIN(engine->series->len, TABLE_CELLS) / columns;
        if (!emit_series(engine, (const double *)engine->series->data, rows, host, error))
            return false;
        engine->rows_out[NBODY__RECORD__KIND__SERIES] += rows;
        memcpy(engine->last_row, (const double *)engine->series->data + (size_t)(rows - 1) * columns,
               columns * sizeof(double));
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

bool engine_read_forces(Engine *engine, const Particle *particles, Force *forces, uint32_t first, uint32_t rows,
                        GError **error) {
    const Model *model = &engine->model;
    g_autofree Field *fields = g_new0(Field, body_index(model, MAX(rows, 1)));
    if (model->law != LAW_NONE &&
        !engine->backend->download(engine->device, fields, engine->system.fields + body_index(model, first),
                                   body_index(model, rows) * sizeof(Field), error))
        return false;
    for (uint32_t i = 0; i < rows; i++) {
        Field field = fields[body_index(model, i)];
        Vector acceleration =
            field_response(model, particle_charge_to_mass(&particles[i]), vector(field.x, field.y, field.z));
        vector_store(forces[i].acceleration, vector_add(acceleration, vector(0, 0, 0))); // adding 0 turns -0 into 0
        forces[i].potential = model->coupling * field.potential + 0.0;
    }
    return true;
}

bool engine_emit_state(Engine *engine, const ParticleState *state, const EngineHost *host, GError **error) {
    uint64_t count = state->count, capacity = CLAMP(count, 1, PARTICLE_ROWS), first = 0;
    g_autofree Particle *particles = g_new(Particle, capacity);
    g_autofree Force *forces = state->forces ? g_new(Force, capacity) : nullptr;
    Nbody__Record record = NBODY__RECORD__INIT;
    record.kind = state->kind;
    record.step = state->step;
    record.has_time = true;
    record.time = (double)record.step * engine->model.step;
    do {
        record.first_row = engine->rows_out[state->kind] + first;
        record.rows = (uint32_t)MIN(count - first, capacity);
        record.has_more = record.more = first + record.rows < count;
        if (forces)
            set_bytes(&record.forces, &record.has_forces, forces, record.rows * sizeof(Force));
        if (!state->read(engine, state->context, particles, forces, record.rows, error) ||
            !emit_with_particles(host, record, particles, error) ||
            (count > capacity && !engine_heartbeat(host, error)))
            return false;
        first += record.rows;
    } while (first < count);
    return true;
}

static bool read_slots(Engine *engine, void *context, Particle *particles, Force *forces, uint32_t rows,
                       GError **error) {
    uint32_t *next = context, first = *next;
    *next += rows;
    return engine->backend->download(engine->device, particles, engine->system.slots + first, rows * sizeof(Particle),
                                     error) &&
           (!forces || engine_read_forces(engine, particles, forces, first, rows, error));
}

bool engine_emit_particles(Engine *engine, Nbody__Record__Kind kind, bool forces, const EngineHost *host,
                           GError **error) {
    const Ledger *ledger = &engine->system.ledger;
    uint32_t next = 0;
    return engine_emit_state(engine, &(ParticleState){kind, ledger->step, ledger->count, forces, read_slots, &next},
                             host, error);
}
