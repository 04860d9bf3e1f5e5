#include "client/openpmd/state.h"

#include "client/openpmd/state_file.h"

#include <errno.h>

constexpr int NO_COLUMN = -1; // the record is 0 throughout

typedef struct {
    const char *name;
    int column; // of its first component
    size_t components;
    double dimension[7]; // powers of length, mass, time, current and three that are not used
    double weighting_power;
    ColumnType type;
    bool may_be_constant;
} RecordLayout;

static const RecordLayout records[] = {
    {"position", 0, 3, {1}, 0, REAL, false},
    {"positionOffset", NO_COLUMN, 3, {1}, 0, REAL, true},
    {"velocity", VELOCITY, 3, {1, 0, -1}, 0, REAL, false},
    {"momentum", MOMENTUM, 3, {1, 1, -1}, 1, REAL, false},
    {"mass", MASS, 1, {0, 1}, 1, REAL, true},
    {"charge", MASS + 1, 1, {0, 0, 1, 1}, 1, REAL, true},
    {"weighting", MASS + 2, 1, {}, 1, REAL, true},
    {"id", MASS + 3, 1, {}, 0, UNSIGNED, false},
    {"parent", MASS + 4, 1, {}, 0, SIGNED, true},
    {"replica", REPLICA, 1, {}, 0, UNSIGNED, true},
    {"acceleration", ACCELERATION, 3, {1, 0, -2}, 0, REAL, false},
    {"potential", ACCELERATION + 3, 1, {2, 0, -2}, 0, REAL, false},
};
constexpr size_t FORCE_RECORDS = 2; // the last ones
static const double volt[7] = {2, 1, -3, -1};

typedef struct {
    char *name;
    Handle group, vectors[G_N_ELEMENTS(records)]; // 0 where there is none
    uint64_t written;
    Column columns[COLUMNS];
} Species;

struct StateWriter {
    StateFile file;
    double time_step;
    bool potential_is_volts;
    size_t record_count, species_count;
    Species species[JOB_MAX_SPECIES];
};

StateWriter *state_writer_create(const char *draft, const Nbody__Job *job) {
    StateWriter *writer = g_new0(StateWriter, 1);
    writer->time_step = job->time->step;
    writer->potential_is_volts = job->interaction->law == NBODY__INTERACTION__LAW__COULOMB;
    writer->species_count = MIN(job->n_species, JOB_MAX_SPECIES);
    for (size_t i = 0; i < writer->species_count; i++)
        writer->species[i].name = g_uri_escape_string(job->species[i]->name, " +*^'=,()[]", false);
    if (state_file_create(&writer->file, draft, job))
        return writer;
    int cause = errno;
    state_writer_close(writer, true);
    errno = cause;
    return nullptr;
}

static bool describe_record(const StateWriter *writer, Handle record, const RecordLayout *layout) {
    bool is_volts = writer->potential_is_volts && g_str_equal(layout->name, "potential");
    uint32_t is_macro_weighted = g_str_equal(layout->name, "weighting");
    return attribute_write(record, "unitDimension", H5T_NATIVE_DOUBLE, is_volts ? volt : layout->dimension, 7) &&
           attribute_write_real(record, "timeOffset", 0) &&
           attribute_write_real(record, "weightingPower", layout->weighting_power) &&
           attribute_write(record, "macroWeighted", H5T_NATIVE_UINT32, &is_macro_weighted, 0);
}

// Every state lists every species, since openPMD-viewer looks for them in the first alone.
bool state_begin(StateWriter *writer, double time, bool has_forces) {
    writer->record_count = G_N_ELEMENTS(records) - (has_forces ? 0 : FORCE_RECORDS);
    if (!state_file_begin(&writer->file))
        return false;
    Handle state = writer->file.state;
    g_auto(Handle) particles = group_create(state, "particles", GROUP_SMALL);
    for (Species *species = writer->species; species < writer->species + writer->species_count; species++) {
        species->group = group_create(particles, species->name, GROUP_LARGE);
        for (size_t i = 0; i < writer->record_count; i++) {
            if (records[i].components == 1)
                continue;
            species->vectors[i] = group_create(species->group, records[i].name, GROUP_LARGE);
            if (!describe_record(writer, species->vectors[i], &records[i]))
                return false;
        }
    }
    return attribute_write_real(state, "time", time) && attribute_write_real(state, "dt", writer->time_step) &&
           attribute_write_real(state, "timeUnitSI", 1);
}

static bool add_to_component(const StateWriter *writer, Species *species, size_t index, size_t axis,
                             Chunk chunks[COLUMNS], size_t rows) {
    static const char *const axes[] = {"x", "y", "z"};
    const RecordLayout *record = &records[index];
    bool is_scalar = record->components == 1;
    ColumnLayout layout = {is_scalar ? record->name : axes[axis], record->type, is_scalar, record->may_be_constant};
    Handle parent = is_scalar ? species->group : species->vectors[index];
    size_t at = (size_t)record->column + axis;
    if (rows == CHUNK_ROWS)
        return record->column == NO_COLUMN ||
               column_add_chunk(&species->columns[at], parent, &layout, species->written, chunks[at].values);
    g_auto(Handle) component = record->column == NO_COLUMN ? column_of_zeros(parent, &layout, species->written + rows)
                                                           : column_finish(&species->columns[at], parent, &layout,
                                                                           species->written, chunks[at].values, rows);
    return attribute_write_real(component, "unitSI", 1) && (!is_scalar || describe_record(writer, component, record));
}

bool state_add_rows(StateWriter *writer, size_t index, Chunk chunks[COLUMNS], size_t rows) {
    Species *species = &writer->species[index];
    for (size_t i = 0; i < writer->record_count; i++)
        for (size_t axis = 0; axis < records[i].components; axis++)
            if (!add_to_component(writer, species, i, axis, chunks, rows))
                return false;
    species->written += rows;
    return true;
}

static void release_species(StateWriter *writer) {
    for (Species *species = writer->species; species < writer->species + writer->species_count; species++) {
        for (size_t i = 0; i < COLUMNS; i++)
            column_abandon(&species->columns[i]);
        for (size_t i = 0; i < G_N_ELEMENTS(records); i++)
            handle_release(species->vectors[i]);
        handle_release(species->group);
        *species = (Species){.name = species->name};
    }
}

bool state_end(StateWriter *writer, uint64_t step, const char *path) {
    release_species(writer);
    return state_file_add(&writer->file, step, path);
}

bool state_writer_close(StateWriter *writer, bool has_failed) {
    if (!has_failed)
        release_species(writer);
    bool closed = state_file_close(&writer->file, has_failed);
    for (size_t i = 0; i < writer->species_count; i++)
        g_free(writer->species[i].name);
    g_free(writer);
    return closed;
}
