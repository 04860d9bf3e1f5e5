// Each state is built in a group that nothing links to, and linked once it is whole and on disk. So the file holds
// whole states whenever the program is stopped.
#include "client/openpmd/state.h"

#include <errno.h>
#include <inttypes.h>

static const ColumnLayout layouts[COLUMNS] = {
    {"position/x", REAL, false},
    {"position/y", REAL, false},
    {"position/z", REAL, false},
    {"velocity/x", REAL, false},
    {"velocity/y", REAL, false},
    {"velocity/z", REAL, false},
    {"mass", REAL, true},
    {"charge", REAL, true},
    {"weighting", REAL, true},
    {"id", UNSIGNED, false},
    {"parent", SIGNED, true},
    {"replica", UNSIGNED, true},
    {"momentum/x", REAL, false},
    {"momentum/y", REAL, false},
    {"momentum/z", REAL, false},
    {"acceleration/x", REAL, false},
    {"acceleration/y", REAL, false},
    {"acceleration/z", REAL, false},
    {"potential", REAL, false},
};

typedef struct {
    const char *name;
    bool is_vector, is_force;
    double dimension[7]; // powers of length, mass, time, current and three that are not used
    double weighting_power;
} RecordLayout;

static const RecordLayout records[] = {
    {"position", true, false, {1}, 0},
    {"positionOffset", true, false, {1}, 0},
    {"velocity", true, false, {1, 0, -1}, 0},
    {"momentum", true, false, {1, 1, -1}, 1},
    {"mass", false, false, {0, 1}, 1},
    {"charge", false, false, {0, 0, 1, 1}, 1},
    {"weighting", false, false, {}, 1},
    {"id", false, false, {}, 0},
    {"parent", false, false, {}, 0},
    {"replica", false, false, {}, 0},
    {"acceleration", true, true, {1, 0, -2}, 0},
    {"potential", false, true, {2, 0, -2}, 0},
};
static const double volt[7] = {2, 1, -3, -1};

typedef struct {
    char *name;
    Handle group;
    uint64_t written;
    Column columns[COLUMNS];
} Species;

struct StateWriter {
    Handle file, state; // `state` is 0 between states
    double time_step;
    bool potential_is_volts, has_forces;
    size_t species_count;
    Species species[JOB_MAX_SPECIES];
};

static size_t column_count(const StateWriter *writer) {
    return writer->has_forces ? COLUMNS : ACCELERATION;
}

static bool write_root(Handle file, const Nbody__Job *job) {
    const char *const texts[][2] = {
        {"openPMD", "1.1.0"},
        {"basePath", "/data/%T/"},
        {"particlesPath", "particles/"},
        {"iterationEncoding", "groupBased"},
        {"iterationFormat", "/data/%T/"},
        {"software", "nbodyd"},
        {"softwareVersion", NBODY_VERSION},
        {UNITS_ATTRIBUTE, job->units == NBODY__JOB__UNITS__SI ? "si" : "natural"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        if (!attribute_write_text(file, texts[i][0], texts[i][1]))
            return false;
    g_auto(Handle) data = group_create(file, "data");
    return data >= 0 && attribute_write(file, "openPMDextension", H5T_NATIVE_UINT32, &(uint32_t){}, 0);
}

StateWriter *state_writer_create(const char *path, const Nbody__Job *job) {
    StateWriter *writer = g_new0(StateWriter, 1);
    writer->time_step = job->time->step;
    writer->potential_is_volts = job->interaction->law == NBODY__INTERACTION__LAW__COULOMB;
    writer->species_count = MIN(job->n_species, JOB_MAX_SPECIES);
    for (size_t i = 0; i < writer->species_count; i++)
        writer->species[i].name = g_uri_escape_string(job->species[i]->name, " +*^'=,()[]", false);
    g_auto(Handle) access = file_access();
    g_auto(Handle) creation = H5Pcreate(H5P_FILE_CREATE);
    H5Pset_obj_track_times(creation, false);
    errno = 0;
    writer->file = H5Fcreate(path, H5F_ACC_EXCL, creation, access);
    // The groups above the states keep the oldest format, in which adding a link rewrites the fewest blocks. Those
    // below take that of HDF5 1.8, in which a small group is a tenth of the size.
    if (write_root(writer->file, job) && H5Fset_libver_bounds(writer->file, H5F_LIBVER_V18, H5F_LIBVER_V18) >= 0 &&
        H5Fflush(writer->file, H5F_SCOPE_LOCAL) >= 0)
        return writer;
    int cause = errno;
    state_writer_close(writer);
    errno = cause;
    return nullptr;
}

// Every state lists every species, since openPMD-viewer looks for them in the first alone.
bool state_begin(StateWriter *writer, double time, bool has_forces) {
    writer->has_forces = has_forces;
    writer->state = group_create(writer->file, nullptr);
    g_auto(Handle) particles = group_create(writer->state, "particles");
    for (Species *species = writer->species; species < writer->species + writer->species_count; species++) {
        species->group = group_create(particles, species->name);
        for (const RecordLayout *layout = records; layout < records + G_N_ELEMENTS(records); layout++)
            if (layout->is_vector && (writer->has_forces || !layout->is_force))
                handle_release(group_create(species->group, layout->name));
    }
    return attribute_write_real(writer->state, "time", time) &&
           attribute_write_real(writer->state, "dt", writer->time_step) &&
           attribute_write_real(writer->state, "timeUnitSI", 1);
}

static bool describe_record(const StateWriter *writer, Handle species, const RecordLayout *layout) {
    g_auto(Handle) record = H5Oopen(species, layout->name, H5P_DEFAULT);
    bool is_volts = writer->potential_is_volts && g_str_equal(layout->name, "potential");
    uint32_t is_macro_weighted = g_str_equal(layout->name, "weighting");
    return attribute_write(record, "unitDimension", H5T_NATIVE_DOUBLE, is_volts ? volt : layout->dimension, 7) &&
           attribute_write_real(record, "timeOffset", 0) &&
           attribute_write_real(record, "weightingPower", layout->weighting_power) &&
           attribute_write(record, "macroWeighted", H5T_NATIVE_UINT32, &is_macro_weighted, 0);
}

static bool end_species(const StateWriter *writer, Species *species, Chunk chunks[COLUMNS], size_t rows) {
    static const char *const offsets[] = {"positionOffset/x", "positionOffset/y", "positionOffset/z"};
    for (size_t i = 0; i < column_count(writer); i++) {
        g_auto(Handle) component =
            column_finish(&species->columns[i], species->group, &layouts[i], species->written, chunks[i].values, rows);
        if (!attribute_write_real(component, "unitSI", 1))
            return false;
    }
    for (size_t axis = 0; axis < 3; axis++) {
        g_auto(Handle) component =
            constant_create(species->group, offsets[axis], H5T_NATIVE_DOUBLE, &(double){}, species->written + rows);
        if (!attribute_write_real(component, "unitSI", 1))
            return false;
    }
    for (const RecordLayout *layout = records; layout < records + G_N_ELEMENTS(records); layout++)
        if ((writer->has_forces || !layout->is_force) && !describe_record(writer, species->group, layout))
            return false;
    return true;
}

bool state_add_rows(StateWriter *writer, size_t index, Chunk chunks[COLUMNS], size_t rows) {
    Species *species = &writer->species[index];
    if (rows < CHUNK_ROWS)
        return end_species(writer, species, chunks, rows);
    for (size_t i = 0; i < column_count(writer); i++)
        if (!column_add_chunk(&species->columns[i], species->group, &layouts[i], species->written, chunks[i].values))
            return false;
    species->written += CHUNK_ROWS;
    return true;
}

static void release_state(StateWriter *writer) {
    for (Species *species = writer->species; species < writer->species + writer->species_count; species++) {
        for (size_t i = 0; i < COLUMNS; i++)
            column_abandon(&species->columns[i]);
        handle_release(species->group);
        species->written = 0;
    }
    handle_release(writer->state);
    writer->state = 0;
}

bool state_end(StateWriter *writer, uint64_t step) {
    g_autofree char *name = g_strdup_printf("data/%" PRIu64, step);
    if (H5Fflush(writer->file, H5F_SCOPE_LOCAL) < 0 ||
        H5Olink(writer->state, writer->file, name, H5P_DEFAULT, H5P_DEFAULT) < 0 ||
        H5Fflush(writer->file, H5F_SCOPE_LOCAL) < 0)
        return false;
    release_state(writer);
    return true;
}

bool state_writer_close(StateWriter *writer) {
    if (writer->state)
        release_state(writer);
    errno = 0;
    bool closed = H5Fclose(writer->file) >= 0;
    for (size_t i = 0; i < writer->species_count; i++)
        g_free(writer->species[i].name);
    g_free(writer);
    return closed;
}
