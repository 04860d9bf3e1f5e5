// Each state is built in a group that nothing links to, and linked once it is whole and on disk. So the file holds
// whole states whenever the program is stopped.
#include "client/openpmd/column.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

// The first eleven are the words of a Particle.
enum { MASS = 6, SPECIES = 11, REPLICA = 11, MOMENTUM, ACCELERATION = MOMENTUM + 3, COLUMNS = ACCELERATION + 4 };
static_assert(offsetof(Particle, mass) == MASS * 8 && offsetof(Particle, species) == SPECIES * 8, "see above");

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
    {"weighting", false, false, {0}, 1},
    {"id", false, false, {0}, 0},
    {"parent", false, false, {0}, 0},
    {"replica", false, false, {0}, 0},
    {"acceleration", true, true, {1, 0, -2}, 0},
    {"potential", false, true, {2, 0, -2}, 0},
};
static const double volt[7] = {2, 1, -3, -1};

typedef struct {
    char *name;
    Handle group;
    uint64_t written;
    size_t buffered;
    uint64_t (*buffers)[CHUNK_ROWS];
    Column columns[COLUMNS];
} Species;

// A species' full buffers, which a second thread writes while the first fills others. Writing them to the file takes as
// long as receiving and sorting their rows. No other call goes to HDF5 meanwhile.
typedef struct {
    GThreadPool *thread; // NULL unless they are on their way
    Species *species;
    uint64_t before;
    uint64_t (*buffers)[CHUNK_ROWS];
    int failure; // an errno
} Chunks;

struct OpenPmdWriter {
    char *path;
    Handle file, state; // `state` is 0 between states
    double time_step;
    bool potential_is_volts, has_forces, has_state;
    uint64_t last_step; // of the last whole state
    size_t species_count;
    Species species[JOB_MAX_SPECIES];
    Chunks chunks;
};

static size_t column_count(const OpenPmdWriter *writer) {
    return writer->has_forces ? COLUMNS : ACCELERATION;
}

static bool refuse_write(const OpenPmdWriter *writer, GError **error) {
    return refuse(error, NBODY_ERROR_FAILED, "cannot write %s: %s", writer->path,
                  errno ? g_strerror(errno) : "HDF5 failed");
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
    return data >= 0 && attribute_write(file, "openPMDextension", H5T_NATIVE_UINT32, &(uint32_t){0}, 0);
}

OpenPmdWriter *openpmd_create(const char *path, const Nbody__Job *job, GError **error) {
    OpenPmdWriter *writer = g_new0(OpenPmdWriter, 1);
    writer->path = g_strdup(path);
    writer->time_step = job->time->step;
    writer->potential_is_volts = job->interaction->law == NBODY__INTERACTION__LAW__COULOMB;
    writer->species_count = MIN(job->n_species, JOB_MAX_SPECIES);
    for (size_t i = 0; i < writer->species_count; i++) {
        writer->species[i].name = g_uri_escape_string(job->species[i]->name, " +*^'=,()[]", false);
        writer->species[i].buffers = g_malloc(COLUMNS * sizeof *writer->species[i].buffers);
    }
    writer->chunks.buffers = g_malloc(COLUMNS * sizeof *writer->chunks.buffers);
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
    refuse_write(writer, error);
    openpmd_finish(writer, NULL);
    return NULL;
}

// Every state lists every species, since openPMD-viewer looks for them in the first alone.
static bool begin_state(OpenPmdWriter *writer, const Nbody__Record *record) {
    writer->has_forces = record->has_forces;
    writer->state = group_create(writer->file, NULL);
    g_auto(Handle) particles = group_create(writer->state, "particles");
    for (Species *species = writer->species; species < writer->species + writer->species_count; species++) {
        species->group = group_create(particles, species->name);
        for (const RecordLayout *layout = records; layout < records + G_N_ELEMENTS(records); layout++)
            if (layout->is_vector && (writer->has_forces || !layout->is_force))
                handle_release(group_create(species->group, layout->name));
    }
    return attribute_write_real(writer->state, "time", record->time) &&
           attribute_write_real(writer->state, "dt", writer->time_step) &&
           attribute_write_real(writer->state, "timeUnitSI", 1);
}

static void write_chunks(void *pointer, void *writer) {
    Chunks *chunks = pointer;
    Species *species = chunks->species;
    H5Eset_auto2(H5E_DEFAULT, NULL, NULL); // which each thread has for itself
    errno = 0;
    for (size_t i = 0; !chunks->failure && i < column_count(writer); i++)
        if (!column_add_chunk(&species->columns[i], species->group, &layouts[i], chunks->before, chunks->buffers[i]))
            chunks->failure = errno ? errno : EIO;
}

static bool await_chunks(Chunks *chunks) {
    if (chunks->thread)
        g_thread_pool_free(g_steal_pointer(&chunks->thread), false, true);
    errno = chunks->failure;
    return !chunks->failure;
}

static bool send_chunks(OpenPmdWriter *writer, Species *species) {
    Chunks *chunks = &writer->chunks;
    if (!await_chunks(chunks))
        return false;
    uint64_t(*free_buffers)[CHUNK_ROWS] = chunks->buffers;
    *chunks = (Chunks){g_thread_pool_new(write_chunks, writer, 1, false, NULL), species, species->written,
                       species->buffers, 0};
    g_thread_pool_push(chunks->thread, chunks, NULL);
    species->buffers = free_buffers;
    species->written += CHUNK_ROWS;
    species->buffered = 0;
    return true;
}

static bool add_rows(OpenPmdWriter *writer, const Nbody__Record *record) {
    for (size_t row = 0; row < record->rows; row++) {
        Particle particle;
        const uint8_t *bytes = record->particles.data + row * sizeof particle;
        memcpy(&particle, bytes, sizeof particle);
        if (particle.species >= writer->species_count) {
            errno = EPROTO;
            return false;
        }
        Species *species = &writer->species[particle.species];
        uint64_t(*buffers)[CHUNK_ROWS] = species->buffers;
        size_t at = species->buffered++;
        for (size_t i = 0; i < REPLICA; i++)
            memcpy(&buffers[i][at], bytes + i * sizeof(uint64_t), sizeof(uint64_t));
        buffers[REPLICA][at] = particle.replica;
        for (size_t axis = 0; axis < 3; axis++)
            memcpy(&buffers[MOMENTUM + axis][at], &(double){particle.mass * particle.velocity[axis]}, sizeof(double));
        for (size_t i = 0; record->has_forces && i < COLUMNS - ACCELERATION; i++)
            memcpy(&buffers[ACCELERATION + i][at], record->forces.data + row * sizeof(Force) + i * sizeof(double),
                   sizeof(double));
        if (species->buffered == CHUNK_ROWS && !send_chunks(writer, species))
            return false;
    }
    return true;
}

static bool describe_record(const OpenPmdWriter *writer, Handle species, const RecordLayout *layout) {
    g_auto(Handle) record = H5Oopen(species, layout->name, H5P_DEFAULT);
    bool is_volts = writer->potential_is_volts && g_str_equal(layout->name, "potential");
    uint32_t is_macro_weighted = g_str_equal(layout->name, "weighting");
    return attribute_write(record, "unitDimension", H5T_NATIVE_DOUBLE, is_volts ? volt : layout->dimension, 7) &&
           attribute_write_real(record, "timeOffset", 0) &&
           attribute_write_real(record, "weightingPower", layout->weighting_power) &&
           attribute_write(record, "macroWeighted", H5T_NATIVE_UINT32, &is_macro_weighted, 0);
}

static bool end_species(const OpenPmdWriter *writer, Species *species) {
    static const char *const offsets[] = {"positionOffset/x", "positionOffset/y", "positionOffset/z"};
    for (size_t i = 0; i < column_count(writer); i++) {
        g_auto(Handle) component = column_finish(&species->columns[i], species->group, &layouts[i], species->written,
                                                 species->buffers[i], species->buffered);
        if (!attribute_write_real(component, "unitSI", 1))
            return false;
    }
    for (size_t axis = 0; axis < 3; axis++) {
        g_auto(Handle) component = constant_create(species->group, offsets[axis], H5T_NATIVE_DOUBLE, &(double){0},
                                                   species->written + species->buffered);
        if (!attribute_write_real(component, "unitSI", 1))
            return false;
    }
    for (const RecordLayout *layout = records; layout < records + G_N_ELEMENTS(records); layout++)
        if ((writer->has_forces || !layout->is_force) && !describe_record(writer, species->group, layout))
            return false;
    return true;
}

static void release_state(OpenPmdWriter *writer) {
    for (Species *species = writer->species; species < writer->species + writer->species_count; species++) {
        for (size_t i = 0; i < COLUMNS; i++)
            column_abandon(&species->columns[i]);
        handle_release(species->group);
        species->written = species->buffered = 0;
    }
    handle_release(writer->state);
    writer->state = 0;
}

static bool end_state(OpenPmdWriter *writer, uint64_t step) {
    for (size_t i = 0; i < writer->species_count; i++)
        if (!end_species(writer, &writer->species[i]))
            return false;
    g_autofree char *name = g_strdup_printf("data/%" PRIu64, step);
    if (H5Fflush(writer->file, H5F_SCOPE_LOCAL) < 0 ||
        H5Olink(writer->state, writer->file, name, H5P_DEFAULT, H5P_DEFAULT) < 0 ||
        H5Fflush(writer->file, H5F_SCOPE_LOCAL) < 0)
        return false;
    release_state(writer);
    writer->has_state = true;
    writer->last_step = step;
    return true;
}

bool openpmd_write(OpenPmdWriter *writer, const Nbody__Record *record, GError **error) {
    if (writer->has_state && record->step == writer->last_step)
        return true; // the final state is the last snapshot
    errno = 0;
    return ((writer->state || begin_state(writer, record)) && add_rows(writer, record) &&
            (record->more || (await_chunks(&writer->chunks) && end_state(writer, record->step)))) ||
           refuse_write(writer, error);
}

bool openpmd_finish(OpenPmdWriter *writer, GError **error) {
    await_chunks(&writer->chunks);
    if (writer->state)
        release_state(writer);
    errno = 0;
    bool closed = H5Fclose(writer->file) >= 0 || refuse_write(writer, error);
    for (size_t i = 0; i < writer->species_count; i++) {
        g_free(writer->species[i].name);
        g_free(writer->species[i].buffers);
    }
    g_free(writer->chunks.buffers);
    g_free(writer->path);
    g_free(writer);
    return closed;
}
