#include "client/plot/states.h"

#include "client/output/json.h"
#include "client/plot/table.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

constexpr int BLOCK_ROWS = 64000;
constexpr int TYPICAL_ROW_BYTES = 150;

typedef struct {
    uint64_t step;
    double time;
    bool is_final;
} CsvState;

struct States {
    char *folder;
    const Nbody__Job *job;
    OpenPmdFile *file; // null for CSV
    GArray *csv_states;
    GRand *random;
};

static int compare_states(const void *first, const void *second) {
    uint64_t first_step = ((const CsvState *)first)->step, second_step = ((const CsvState *)second)->step;
    return (first_step > second_step) - (first_step < second_step);
}

static void list_csv_states(States *states) {
    g_autoptr(json_t) summary = json_load_in(states->folder, "summary.json");
    CsvState final = {(uint64_t)json_integer_value(json_object_get(summary, "steps")),
                      json_number_value(json_object_get(summary, "time")), true};
    g_autofree char *final_path = g_build_filename(states->folder, "final.csv", nullptr);
    bool has_final = g_file_test(final_path, G_FILE_TEST_EXISTS);
    if (has_final)
        g_array_append_val(states->csv_states, final);
    g_autoptr(GDir) entries = g_dir_open(states->folder, 0, nullptr);
    for (const char *name; entries && (name = g_dir_read_name(entries));) {
        char *rest = nullptr;
        uint64_t step =
            g_str_has_prefix(name, "snapshot-") ? g_ascii_strtoull(name + strlen("snapshot-"), &rest, 10) : 0;
        CsvState snapshot = {step, (double)step * states->job->time->step, false};
        if (g_strcmp0(rest, ".csv") == 0 && !(has_final && step == final.step))
            g_array_append_val(states->csv_states, snapshot);
    }
    g_array_sort(states->csv_states, compare_states);
}

States *states_open(const char *folder, const Nbody__Job *job, GError **error) {
    g_autoptr(States) states = g_new(States, 1);
    *states = (States){g_strdup(folder), job, .csv_states = g_array_new(false, false, sizeof(CsvState)),
                       .random = g_rand_new_with_seed(1)};
    g_autofree char *path = g_build_filename(folder, "particles.h5", nullptr);
    if (!g_file_test(path, G_FILE_TEST_EXISTS))
        list_csv_states(states);
    else if (!(states->file = openpmd_open(path, error)))
        return nullptr;
    return g_steal_pointer(&states);
}

void states_close(States *states) {
    if (states->file)
        openpmd_close(states->file);
    g_array_unref(states->csv_states);
    g_rand_free(states->random);
    g_free(states->folder);
    g_free(states);
}

size_t states_count(const States *states) {
    return (states->file ? states->file->steps : states->csv_states)->len;
}

// The rows to pass over, so that one in `stride` is taken on average. A fixed stride could miss a whole species.
static size_t random_gap(States *states, size_t stride) {
    return stride == 1 ? 0 : (size_t)g_rand_int_range(states->random, 0, (gint32)(2 * stride - 1));
}

static void add_point(Cloud *cloud, double across, double up, double weight, int species) {
    Point point = {{across, up}, (float)weight, (uint32_t)species};
    if (isfinite(across) && isfinite(up) && point.weight > 0 && isfinite(point.weight) && species >= 0) {
        g_array_append_val(cloud->points, point);
        cloud->least_weight = fminf(cloud->least_weight, point.weight);
    }
}

static bool sample_species(States *states, size_t index, const int axes[2], size_t most, Cloud *cloud, GError **error) {
    const OpenPmdSpecies *species = &states->file->species[index];
    const OpenPmdQuantity quantities[] = {OPENPMD_X + axes[0], OPENPMD_X + axes[1], OPENPMD_WEIGHT};
    g_autofree double *block = g_new(double, 3 * BLOCK_ROWS);
    size_t stride = species->count / most + 1;
    int job_species = job_species_index(states->job, species->name);
    cloud->particles += species->count;
    for (uint64_t first = 0, row = 0; first < species->count; first += BLOCK_ROWS) {
        size_t count = MIN(BLOCK_ROWS, species->count - first);
        for (size_t i = 0; i < 3; i++)
            if (!openpmd_read(states->file, index, quantities[i], first, count, block + i * BLOCK_ROWS, error))
                return false;
        for (; row < first + count; row += 1 + random_gap(states, stride)) {
            const double *values = block + (row - first);
            add_point(cloud, values[0], values[BLOCK_ROWS], values[2 * BLOCK_ROWS] * (double)stride, job_species);
        }
    }
    return true;
}

static void sample_csv(States *states, CsvState state, const int axes[2], size_t most, Cloud *cloud) {
    static const char *const axis_names[] = {"x", "y", "z"};
    g_autofree char *name =
        state.is_final ? g_strdup("final.csv") : g_strdup_printf("snapshot-%" PRIu64 ".csv", state.step);
    g_autoptr(ResultTable) table = result_table_open(states->folder, name);
    cloud->time = state.time;
    if (!table)
        return;
    int across = result_table_column(table, axis_names[axes[0]]), up = result_table_column(table, axis_names[axes[1]]);
    int weight = result_table_column(table, "weight"), species = result_table_column(table, "species");
    size_t stride = (size_t)(table->cursor.end - table->cursor.at) / TYPICAL_ROW_BYTES / most + 1;
    for (; result_table_next(table) && (size_t)species < table->row.count;
         result_table_skip(table, random_gap(states, stride))) {
        cloud->particles += stride;
        g_autofree char *species_name = cell_copy(table->row.cells[species]);
        add_point(cloud, result_table_number(table, across), result_table_number(table, up),
                  result_table_number(table, weight) * (double)stride, job_species_index(states->job, species_name));
    }
}

bool states_sample(States *states, size_t index, const int axes[2], size_t most, Cloud *cloud, GError **error) {
    g_array_set_size(cloud->points, 0);
    cloud->particles = 0;
    cloud->least_weight = INFINITY;
    if (!states->file) {
        sample_csv(states, g_array_index(states->csv_states, CsvState, index), axes, most, cloud);
        return true;
    }
    if (!openpmd_select(states->file, g_array_index(states->file->steps, uint64_t, index), error))
        return false;
    cloud->time = states->file->time;
    for (size_t i = 0; i < states->file->species_count; i++)
        if (!sample_species(states, i, axes, most / states->file->species_count, cloud, error))
            return false;
    return true;
}
