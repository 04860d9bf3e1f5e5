#include "client/output/results.h"

#include "client/input/file_names.h"
#include "client/output/inputs.h"
#include "client/output/json.h"
#include "client/output/lxcat.h"
#include "client/output/yaml.h"
#include "proto/columns.h"
#include "proto/fields.h"
#include "proto/spelling.h"

#include <fnmatch.h>
#include <inttypes.h>

// The first is the default.
static const ParticleFormat *const formats[] = {&particle_format_openpmd, &particle_format_csv};

constexpr int MAX_KINDS = 32;

// How far the rows of one kind of record have come.
typedef struct {
    Nbody__Cursor cursor;
    bool has_started;
    CsvFile *file; // KIND.csv, unless the particle format writes this kind
} Sequence;

struct Results {
    Folder *folder;
    char *identity;
    const ParticleFormat *format;
    void *particle_writer;
    Nbody__Job *job;
    Nbody__JobInfo *info;
    Sequence sequences[MAX_KINDS];
    Nbody__Cursor *cursors[MAX_KINDS];

    InputWriter inputs;
    uint64_t inputs_received; // rows, in this pass of the stream
};

const ParticleFormat *results_find_format(const char *name, GError **error) {
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    for (size_t i = 0; i < G_N_ELEMENTS(formats); i++) {
        if (!name || g_ascii_strcasecmp(name, formats[i]->name) == 0)
            return formats[i];
        g_ptr_array_add(names, (char *)formats[i]->name);
    }
    g_autofree char *advice = spelling_advice(name, names);
    g_set_error(error, NBODY_ERROR, NBODY_ERROR_INPUT, "--format: '%s' is not a format; %s", name, advice);
    return nullptr;
}

static bool is_state(Nbody__Record__Kind kind) {
    return kind == NBODY__RECORD__KIND__SNAPSHOT || kind == NBODY__RECORD__KIND__FINAL;
}

static char *file_of_kind(int kind) {
    g_autofree char *word = enum_word(&nbody__record__kind__descriptor, kind);
    return g_strconcat(word, ".csv", nullptr);
}

bool results_may_write(const char *name) {
    for (size_t i = 0; i < G_N_ELEMENTS(formats); i++)
        for (const char *const *pattern = formats[i]->file_patterns; *pattern; pattern++)
            if (fnmatch(*pattern, name, 0) == 0)
                return true;
    for (unsigned i = 0; i < nbody__record__kind__descriptor.n_values; i++) {
        int kind = nbody__record__kind__descriptor.values[i].value;
        g_autofree char *file = file_of_kind(kind);
        if (!is_state(kind) && g_str_equal(name, file))
            return true;
    }
    return g_str_equal(name, "job.yaml") || g_str_equal(name, "summary.json") || g_str_equal(name, INPUT_DRAFT_NAME);
}

// Ids are never reused by one daemon, but another daemon, or one with a new state folder, counts from 1 again.
char *results_identity(const Nbody__JobInfo *info) {
    return g_strdup_printf("job %" PRIu64 " %.6f", info->id, info->submitted);
}

Results *results_create(Folder *folder, const char *identity, const ParticleFormat *format) {
    Results *results = g_new0(Results, 1);
    results->folder = folder;
    results->identity = g_strdup(identity);
    results->format = format;
    return results;
}

// Closes every file, and reports the first failure.
static bool close_files(Results *results, GError **error) {
    bool closed =
        !results->particle_writer || results->format->close(g_steal_pointer(&results->particle_writer), error);
    for (size_t kind = 0; kind < MAX_KINDS; kind++) {
        closed &= csv_close(results->sequences[kind].file, closed ? error : nullptr);
        results->sequences[kind] = (Sequence){};
    }
    return closed;
}

void results_free(Results *results) {
    close_files(results, nullptr);
    inputs_close(&results->inputs, results->folder);
    message_free(results->job);
    message_free(results->info);
    g_free(results->identity);
    g_free(results);
}

void results_request(Results *results, Nbody__Follow *follow) {
    follow->has_job = follow->job = follow->has_records = follow->records = follow->has_rows = true;
    follow->rows = !results->job || results->inputs.written < job_file_row_count(results->job);
    follow->cursors = results->cursors;
    follow->n_cursors = 0;
    for (size_t kind = 0; kind < MAX_KINDS; kind++)
        if (results->sequences[kind].has_started)
            results->cursors[follow->n_cursors++] = &results->sequences[kind].cursor;
    follow->has_epoch = follow->n_cursors > 0;
    follow->epoch = results->info ? results->info->epoch : 0;
}

static bool write_summary(Results *results, GError **error) {
    g_autoptr(json_t) summary = json_summary(results->info);
    g_autofree char *text = json_text(summary);
    return folder_write(results->folder, "summary.json", text, error);
}

// A summary says that the job has ended only once the folder holds all of its results.
static bool take_info(Results *results, const Nbody__JobInfo *info, GError **error) {
    bool is_new_state = !results->info || results->info->state != info->state;
    if (!results->identity)
        results->identity = results_identity(info);
    if (!results->info) {
        g_autofree char *removed = nullptr;
        if (!folder_claim(results->folder, results->identity, info->epoch, error) ||
            !(removed = folder_take(results->folder, "summary.json", error)))
            return false;
    }
    message_free(results->info);
    results->info = message_copy(info);
    return !is_new_state || info->state >= NBODY__JOB_INFO__STATE__DONE || write_summary(results, error);
}

static bool open_particles(Results *results, GError **error) {
    if (!results->particle_writer)
        results->particle_writer = results->format->open(results->folder, results->job, error);
    return results->particle_writer != nullptr;
}

// The particle writer starts now, so that a short job runs meanwhile.
static bool take_job(Results *results, const Nbody__Job *job, GError **error) {
    message_free(results->job);
    results->job = message_copy(job);
    job_adopt_inputs(results->job); // another program may have submitted it, with any label for its files
    results->inputs_received = 0;
    for (size_t i = 0; job->gas && i < job->gas->n_components; i++) {
        const Nbody__GasComponent *component = results->job->gas->components[i];
        g_autofree char *tables = component->file ? lxcat_format(component) : nullptr;
        if (tables && !folder_write(results->folder, component->file, tables, error))
            return false;
    }
    g_autofree char *text = job_to_yaml(results->job);
    return folder_write(results->folder, "job.yaml", text, error) && open_particles(results, error);
}

static bool take_inputs(Results *results, ProtobufCBinaryData rows, GError **error) {
    uint64_t first = results->inputs_received;
    results->inputs_received += rows.len / sizeof(Particle);
    return inputs_write(&results->inputs, results->folder, results->job, first, rows.data, rows.len / sizeof(Particle),
                        error);
}

static ProtobufCBinaryData drop_bytes(ProtobufCBinaryData array, size_t count) {
    return (ProtobufCBinaryData){array.len - count, array.data + count};
}

// Checks the arrays' lengths, and drops the first rows.
static bool drop_rows(Nbody__Record *record, uint32_t count) {
    const struct {
        ProtobufCBinaryData *array;
        bool is_present;
        size_t row_size;
    } arrays[] = {
        {&record->table, record->n_columns > 0, record->n_columns * sizeof(double)},
        {&record->forces, record->has_forces, sizeof(Force)},
        {&record->times, record->has_times, sizeof(double)},
    };
    if (record->n_columns > 0 ? record->n_particles > 0 : !record_has_particles(record))
        return false;
    for (size_t i = 0; i < record->n_particles; i++)
        if (record->particles[i].len > sizeof(uint64_t))
            record->particles[i] = drop_bytes(record->particles[i], count * sizeof(uint64_t));
    for (size_t i = 0; i < G_N_ELEMENTS(arrays); i++) {
        ProtobufCBinaryData *array = arrays[i].array;
        if (array->len != (arrays[i].is_present ? record->rows * arrays[i].row_size : 0))
            return false;
        if (array->len)
            *array = drop_bytes(*array, count * arrays[i].row_size);
    }
    record->first_row += count;
    record->rows -= count;
    return true;
}

static bool write_record(Results *results, const Nbody__Record *record, GError **error) {
    if (is_state(record->kind))
        return open_particles(results, error) &&
               results->format->write(results->particle_writer, results->job, record, error);
    CsvFile **file = &results->sequences[record->kind].file;
    if (!*file) {
        g_autofree char *name = file_of_kind(record->kind);
        *file = csv_create(results->folder, name, error);
    }
    return *file && (record->n_columns ? csv_write_table(*file, record, error)
                                       : csv_write_particles(*file, results->job, record, error));
}

static bool take_record(Results *results, Nbody__Record record, GError **error) {
    g_assert((unsigned)record.kind < MAX_KINDS);
    Sequence *sequence = &results->sequences[record.kind];
    uint64_t held = sequence->cursor.rows, end = record.first_row + record.rows;
    if (record.first_row > held)
        return refuse(error, NBODY_ERROR_FAILED, "the daemon's results lack rows %" PRIu64 " to %" PRIu64, held,
                      record.first_row - 1);
    bool is_new_empty_state = record.rows == 0 && (!sequence->has_started || record.step > sequence->cursor.step);
    if (end <= held && !is_new_empty_state)
        return true;
    // The reply keeps its own list, which it will free.
    g_autofree ProtobufCBinaryData *columns = g_memdup2(record.particles, record.n_particles * sizeof *columns);
    record.particles = columns;
    if (!drop_rows(&record, (uint32_t)MIN(held - record.first_row, record.rows)) ||
        (is_state(record.kind) && record.n_columns))
        return refuse(error, NBODY_ERROR_FAILED, "the daemon sent a malformed record");
    if (!record_check_species(&record, results->job->n_species, error))
        return false;
    nbody__cursor__init(&sequence->cursor);
    sequence->cursor.kind = record.kind;
    sequence->cursor.rows = end;
    sequence->cursor.step = record.step;
    sequence->has_started = true;
    return write_record(results, &record, error);
}

static bool can_absorb(const Nbody__Job *job) {
    const Nbody__Wall *walls[] = {job->walls->x, job->walls->y, job->walls->z, job->walls->radius};
    for (size_t i = 0; i < G_N_ELEMENTS(walls); i++)
        if (walls[i] && walls[i]->kind != NBODY__WALL__KIND__REFLECT)
            return true;
    return false;
}

static bool finish(Results *results, GError **error) {
    // A script finds absorbed.csv even if no particle happened to reach a wall.
    Nbody__Record none = NBODY__RECORD__INIT;
    none.kind = NBODY__RECORD__KIND__ABSORBED;
    none.has_times = true;
    if (results->job->output->absorbed && can_absorb(results->job) && !write_record(results, &none, error))
        return false;
    return close_files(results, error) && write_summary(results, error);
}

bool results_take(Results *results, const Nbody__Reply *reply, GError **error) {
    switch (reply->body_case) {
    case NBODY__REPLY__BODY_INFO:
        return take_info(results, reply->info, error);
    case NBODY__REPLY__BODY_RESTART:
        g_clear_pointer(&results->info, message_free);
        return close_files(results, error) && folder_discard_results(results->folder, error);
    case NBODY__REPLY__BODY_JOB:
        return take_job(results, reply->job, error);
    case NBODY__REPLY__BODY_ROWS:
    case NBODY__REPLY__BODY_RECORD:
    case NBODY__REPLY__BODY_END:
        break;
    default:
        return true;
    }
    if (!results->job || !results->info)
        return refuse(error, NBODY_ERROR_FAILED, "the daemon sent results before their job");
    return reply->body_case == NBODY__REPLY__BODY_ROWS     ? take_inputs(results, reply->rows, error)
           : reply->body_case == NBODY__REPLY__BODY_RECORD ? take_record(results, *reply->record, error)
                                                           : finish(results, error);
}
