#include "tests/engine/harness.h"

#include "client/input/job_yaml.h"
#include "client/input/lxcat.h"
#include "proto/columns.h"
#include "proto/fields.h"

#include <string.h>

Device *harness_open(const char *backend, int threads) {
    g_autoptr(GError) error = nullptr;
    bool cuda = strcmp(backend, "cuda") == 0;
    if (!cuda && strcmp(backend, "cpu") != 0)
        g_error("the back end is cpu or cuda, not %s", backend);
    if (cuda && device_count_gpus(nullptr) == 0)
        return nullptr;
    Device *device = device_open(cuda ? BACKEND_CUDA : BACKEND_CPU, 0, threads, UINT64_MAX, &error);
    g_assert_no_error(error);
    return device;
}

static void append(GArray *array, ProtobufCBinaryData bytes) {
    g_array_append_vals(array, bytes.data, (guint)(bytes.len / g_array_get_element_size(array)));
}

static void append_particles(GArray *array, const Nbody__Record *record) {
    g_assert_true(record_has_particles(record));
    for (size_t row = 0; row < record->rows; row++) {
        Particle particle = record_particle(record, row);
        g_array_append_val(array, particle);
    }
}

static bool take_record(void *context, const Nbody__Record *record) {
    Run *run = context;
    g_assert_cmpuint(nbody__record__get_packed_size(record), <=, ENGINE_MAX_RECORD_BYTES);
    g_assert_cmpuint(record->first_row, <=, run->rows[record->kind]);
    if (record->first_row < run->rows[record->kind])
        return true; // sent again after an interruption
    run->rows[record->kind] += record->rows;
    switch (record->kind) {
    case NBODY__RECORD__KIND__SERIES:
        if (!run->columns) {
            run->columns = g_new0(char *, record->n_columns + 1);
            for (size_t i = 0; i < record->n_columns; i++)
                run->columns[i] = g_strdup(record->columns[i]);
        }
        append(run->series, record->table);
        break;
    case NBODY__RECORD__KIND__SNAPSHOT:
        g_assert_cmpuint(record->step, >=, run->next_snapshot);
        run->next_snapshot = record->step + !record->more;
        append_particles(run->snapshots, record);
        break;
    case NBODY__RECORD__KIND__FINAL:
        append_particles(run->final, record);
        append(run->forces, record->forces);
        break;
    case NBODY__RECORD__KIND__ABSORBED:
        append_particles(run->absorbed, record);
        append(run->absorbed_times, record->times);
        break;
    case NBODY__RECORD__KIND__SIGNAL:
        append(run->signal, record->table);
        break;
    case NBODY__RECORD__KIND__REPLICAS:
        append(run->replicas, record->table);
        break;
    default:
        break;
    }
    return true;
}

static Nbody__Job *parse(const char *yaml) {
    g_autoptr(GError) error = nullptr;
    g_autoptr(JobDraft) draft = job_draft_parse(yaml, strlen(yaml), "job", &error);
    g_assert_no_error(error);
    const Nbody__Gas *gas = draft->job->gas;
    for (size_t i = 0; gas && i < gas->n_components && !error; i++)
        if (gas->components[i]->file)
            lxcat_read(gas->components[i]->file, gas->components[i], &error);
    if (!error)
        job_draft_resolve(draft, &error);
    g_assert_no_error(error);
    return g_steal_pointer(&draft->job);
}

Run *run_create(Device *device, const char *yaml, const Particle *rows, uint64_t memory_limit) {
    Run *run = g_new0(Run, 1);
    run->job = parse(yaml);
    run->file_rows = g_memdup2(rows, job_file_row_count(run->job) * sizeof(Particle));
    run->host = (EngineHost){take_record, nullptr, run};
    run->series = g_array_new(false, false, sizeof(double));
    run->signal = g_array_new(false, false, sizeof(double));
    run->replicas = g_array_new(false, false, sizeof(double));
    run->absorbed_times = g_array_new(false, false, sizeof(double));
    run->snapshots = g_array_new(false, false, sizeof(Particle));
    run->final = g_array_new(false, false, sizeof(Particle));
    run->absorbed = g_array_new(false, false, sizeof(Particle));
    run->forces = g_array_new(false, false, sizeof(Force));
    run->engine = engine_create(device, run->job, run->file_rows, memory_limit, &run->error);
    run->status = run->engine ? ENGINE_RUNNING : ENGINE_FAILED;
    return run;
}

void run_complete(Run *run, uint64_t batch) {
    while (run->status == ENGINE_RUNNING)
        run->status = engine_advance(run->engine, 1, batch, &run->host, &run->error);
    if (g_error_matches(run->error, NBODY_ERROR, NBODY_ERROR_DEVICE))
        g_error("%s", run->error->message);
    if (!run->engine)
        return;
    g_autoptr(GError) error = nullptr;
    EngineStatus closed = engine_finish(run->engine, false, &run->host, &error);
    g_assert_no_error(error);
    g_assert_cmpint(closed, ==, ENGINE_DONE);
}

Run *run_job(Device *device, const Particle *rows, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *yaml = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    Run *run = run_create(device, yaml, rows, 0);
    run_complete(run, UINT64_MAX);
    return run;
}

void run_free(Run *run) {
    engine_free(run->engine);
    message_free(run->job);
    g_free(run->file_rows);
    g_clear_error(&run->error);
    g_strfreev(run->columns);
    GArray *arrays[] = {run->series, run->snapshots,      run->final,  run->absorbed,
                        run->forces, run->absorbed_times, run->signal, run->replicas};
    for (size_t i = 0; i < G_N_ELEMENTS(arrays); i++)
        g_array_unref(arrays[i]);
    g_free(run);
}

typedef struct {
    GByteArray *bytes;
    size_t read;
} Checkpoint;

static bool checkpoint_write(void *context, const void *bytes, size_t size, GError **) {
    g_byte_array_append(((Checkpoint *)context)->bytes, bytes, (guint)size);
    return true;
}

static bool checkpoint_read(void *context, void *bytes, size_t size, GError **error) {
    Checkpoint *checkpoint = context;
    if (size > checkpoint->bytes->len - checkpoint->read)
        return refuse(error, NBODY_ERROR_FAILED, "the checkpoint ends early");
    memcpy(bytes, checkpoint->bytes->data + checkpoint->read, size);
    checkpoint->read += size;
    return true;
}

void run_reload(Run *run, Device *device, const char *yaml) {
    g_autoptr(GError) error = nullptr;
    Checkpoint checkpoint = {g_byte_array_new(), 0};
    engine_save(run->engine, checkpoint_write, &checkpoint, &error);
    g_assert_no_error(error);
    g_assert_cmpuint(checkpoint.bytes->len, ==, engine_save_size(run->engine));
    engine_free(run->engine);
    if (yaml) {
        message_free(run->job);
        run->job = parse(yaml);
    }
    run->engine = engine_load(device, run->job, run->file_rows, 0, checkpoint_read, &checkpoint, &error);
    g_assert_no_error(error);
    g_assert_cmpuint(checkpoint.read, ==, checkpoint.bytes->len);
    g_byte_array_unref(checkpoint.bytes);
    g_clear_error(&run->error);
    run->status = ENGINE_RUNNING;
}

size_t run_series_rows(const Run *run) {
    return run->series->len / g_strv_length(run->columns);
}

double run_series(const Run *run, long row, const char *column) {
    size_t columns = g_strv_length(run->columns), index = row < 0 ? run_series_rows(run) + row : (size_t)row;
    g_assert_cmpuint(index, <, run_series_rows(run));
    for (size_t i = 0; i < columns; i++)
        if (strcmp(run->columns[i], column) == 0)
            return g_array_index(run->series, double, index *columns + i);
    g_error("the series has no column %s", column);
}

const Particle *run_particle(const Run *run, size_t index) {
    g_assert_cmpuint(index, <, run->final->len);
    return &g_array_index(run->final, Particle, index);
}

bool run_same(const Run *a, const Run *b) {
    const struct {
        const char *name;
        GArray *a, *b;
    } parts[] = {
        {"series", a->series, b->series},       {"snapshots", a->snapshots, b->snapshots},
        {"final", a->final, b->final},          {"forces", a->forces, b->forces},
        {"absorbed", a->absorbed, b->absorbed}, {"times", a->absorbed_times, b->absorbed_times},
        {"signal", a->signal, b->signal},       {"replicas", a->replicas, b->replicas},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(parts); i++) {
        size_t bytes = (size_t)parts[i].a->len * g_array_get_element_size(parts[i].a);
        if (parts[i].a->len != parts[i].b->len ||
            (bytes > 0 && memcmp(parts[i].a->data, parts[i].b->data, bytes) != 0)) {
            g_printerr("the runs differ in %s, with %u and %u elements\n", parts[i].name, parts[i].a->len,
                       parts[i].b->len);
            return false;
        }
    }
    return true;
}
