// Reads our own files and those of other programs, which may scale their values, offset their positions, give momenta
// in place of velocities, and give a mass or a charge for the whole of a weighted particle.
#include "client/openpmd/handle.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

constexpr int MAX_TEXT_BYTES = 256;

typedef struct {
    OpenPmdFile base;
    char *path;
    Handle file;
    char particles_path[MAX_TEXT_BYTES];
    GHashTable *state_names; // by step, since a name may have zeros in front
    Handle groups[JOB_MAX_SPECIES];
} Reader;

static const struct {
    const char *path;
    const char *other; // for a position its offset; for a velocity the momentum that may stand in its place
} sources[OPENPMD_QUANTITIES] = {
    {"position/x", "positionOffset/x"},
    {"position/y", "positionOffset/y"},
    {"position/z", "positionOffset/z"},
    {"velocity/x", "momentum/x"},
    {"velocity/y", "momentum/y"},
    {"velocity/z", "momentum/z"},
    {"mass", nullptr},
    {"charge", nullptr},
    {"weighting", nullptr},
    {"replica", nullptr},
    {"id", nullptr},
};

static bool is_velocity(OpenPmdQuantity quantity) {
    return quantity >= OPENPMD_VX && quantity <= OPENPMD_VZ;
}

static bool exists(Handle group, const char *path) {
    return H5Lexists(group, path, H5P_DEFAULT) > 0;
}

static Handle open_single_attribute(Handle object, const char *name) {
    Handle attribute = H5Aexists(object, name) > 0 ? H5Aopen(object, name, H5P_DEFAULT) : H5I_INVALID_HID;
    g_auto(Handle) space = H5Aget_space(attribute);
    if (H5Sget_simple_extent_npoints(space) == 1)
        return attribute;
    handle_release(attribute);
    return H5I_INVALID_HID;
}

static double number_attribute(Handle object, const char *name, double otherwise) {
    g_auto(Handle) attribute = open_single_attribute(object, name);
    double value;
    return H5Aread(attribute, H5T_NATIVE_DOUBLE, &value) >= 0 ? value : otherwise;
}

// Leaves the text empty if there is none.
static void text_attribute(Handle object, const char *name, char text[MAX_TEXT_BYTES]) {
    g_auto(Handle) attribute = open_single_attribute(object, name);
    g_auto(Handle) type = H5Aget_type(attribute);
    char *held = nullptr;
    memset(text, 0, MAX_TEXT_BYTES);
    if (H5Tis_variable_str(type) > 0 && H5Aread(attribute, type, &held) >= 0 && held)
        g_strlcpy(text, held, MAX_TEXT_BYTES);
    else if (H5Tget_class(type) == H5T_STRING && !held && H5Tget_size(type) < MAX_TEXT_BYTES)
        H5Aread(attribute, type, text);
    H5free_memory(held);
}

static herr_t add_name([[maybe_unused]] hid_t group, const char *name, const H5L_info_t *, void *names) {
    g_ptr_array_add(names, g_strdup(name));
    return 0;
}

// Null if the group cannot be read.
static GPtrArray *member_names(Handle parent, const char *path) {
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    bool listed =
        H5Literate_by_name(parent, path, H5_INDEX_NAME, H5_ITER_INC, nullptr, add_name, names, H5P_DEFAULT) >= 0;
    return listed ? g_steal_pointer(&names) : nullptr;
}

static int compare_steps(const void *first, const void *second) {
    return (*(const uint64_t *)first > *(const uint64_t *)second) -
           (*(const uint64_t *)first < *(const uint64_t *)second);
}

static bool read_root(Reader *reader, GError **error) {
    if (reader->file < 0)
        return refuse(error, NBODY_ERROR_INPUT, "%s is not an HDF5 file, or is damaged or cut short", reader->path);
    char text[MAX_TEXT_BYTES];
    text_attribute(reader->file, "openPMD", text);
    text_attribute(reader->file, "particlesPath", reader->particles_path);
    if (!g_str_has_prefix(text, "1.") || !*reader->particles_path)
        return refuse(error, NBODY_ERROR_INPUT, "%s is HDF5, but holds no particles in the layout of openPMD 1",
                      reader->path);
    text_attribute(reader->file, UNITS_ATTRIBUTE, text);
    reader->base.is_natural = g_str_equal(text, "natural");
    g_autoptr(GPtrArray) names = member_names(reader->file, "data");
    for (guint i = 0; names && i < names->len; i++) {
        guint64 step;
        if (g_ascii_string_to_unsigned(names->pdata[i], 10, 0, UINT64_MAX, &step, nullptr)) {
            g_array_append_val(reader->base.steps, step);
            g_hash_table_insert(reader->state_names, g_memdup2(&step, sizeof step), g_strdup(names->pdata[i]));
        }
    }
    g_array_sort(reader->base.steps, compare_steps);
    return reader->base.steps->len || refuse(error, NBODY_ERROR_INPUT, "%s holds no state", reader->path);
}

OpenPmdFile *openpmd_open(const char *path, GError **error) {
    g_auto(Handle) access = file_access();
    Reader *reader = g_new0(Reader, 1);
    reader->path = g_strdup(path);
    reader->file = H5Fopen(path, H5F_ACC_RDONLY, access);
    reader->base.steps = g_array_new(false, false, sizeof(uint64_t));
    reader->state_names = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, g_free);
    if (read_root(reader, error))
        return &reader->base;
    openpmd_close(&reader->base);
    return nullptr;
}

static void forget_state(Reader *reader) {
    for (size_t i = 0; i < reader->base.species_count; i++) {
        handle_release(reader->groups[i]);
        g_free(reader->base.species[i].name);
    }
    reader->base.species_count = 0;
}

void openpmd_close(OpenPmdFile *file) {
    Reader *reader = (Reader *)file;
    forget_state(reader);
    handle_release(reader->file);
    g_array_unref(file->steps);
    g_hash_table_unref(reader->state_names);
    g_free(reader->path);
    g_free(reader);
}

// Negative unless it is a list of values.
static double component_length(Handle component) {
    if (H5Iget_type(component) != H5I_DATASET)
        return number_attribute(component, "shape", -1);
    g_auto(Handle) space = H5Dget_space(component);
    return H5Sget_simple_extent_ndims(space) == 1 ? (double)H5Sget_simple_extent_npoints(space) : -1;
}

static bool describe_species(const Reader *reader, Handle group, OpenPmdSpecies *species, GError **error) {
    g_auto(Handle) x = H5Oopen(group, sources[OPENPMD_X].path, H5P_DEFAULT);
    double count = component_length(x);
    if (!(count >= 0))
        return refuse(error, NBODY_ERROR_INPUT, "%s: species '%s' has no position/x", reader->path, species->name);
    if (count > JOB_MAX_PARTICLES)
        return refuse(error, NBODY_ERROR_INPUT, "%s: species '%s' has %g particles, and a job can have at most %d",
                      reader->path, species->name, count, JOB_MAX_PARTICLES);
    species->count = (uint64_t)count;
    for (OpenPmdQuantity quantity = 0; quantity < OPENPMD_QUANTITIES; quantity++)
        species->has[quantity] =
            exists(group, sources[quantity].path) || (is_velocity(quantity) && exists(group, sources[quantity].other));
    return true;
}

bool openpmd_select(OpenPmdFile *file, uint64_t step, GError **error) {
    Reader *reader = (Reader *)file;
    forget_state(reader);
    const char *state_name = g_hash_table_lookup(reader->state_names, &step);
    if (!state_name)
        return refuse(error, NBODY_ERROR_INPUT,
                      "%s has no step %" PRIu64 "; its first is %" PRIu64 " and its last %" PRIu64, reader->path, step,
                      g_array_index(file->steps, uint64_t, 0),
                      g_array_index(file->steps, uint64_t, file->steps->len - 1));
    g_autofree char *path = g_strconcat("data/", state_name, nullptr);
    g_auto(Handle) state = H5Gopen2(reader->file, path, H5P_DEFAULT);
    g_auto(Handle) particles = H5Gopen2(state, reader->particles_path, H5P_DEFAULT);
    g_autoptr(GPtrArray) names = member_names(particles, ".");
    if (!names)
        return refuse(error, NBODY_ERROR_INPUT, "%s: step %" PRIu64 " has no particles", reader->path, step);
    if (names->len > JOB_MAX_SPECIES)
        return refuse(error, NBODY_ERROR_INPUT, "%s: a job can have at most %d species", reader->path, JOB_MAX_SPECIES);
    file->time = number_attribute(state, "time", 0) * number_attribute(state, "timeUnitSI", 1);
    for (guint i = 0; i < names->len; i++) {
        char *name = g_uri_unescape_string(names->pdata[i], nullptr);
        file->species[file->species_count++] = (OpenPmdSpecies){.name = name ? name : g_strdup(names->pdata[i])};
        reader->groups[i] = H5Gopen2(particles, names->pdata[i], H5P_DEFAULT);
        if (!describe_species(reader, reader->groups[i], &file->species[i], error))
            return false;
    }
    return true;
}

// Some rows of one species.
typedef struct {
    const Reader *reader;
    size_t species;
    hsize_t first, count;
    GError **error;
} Slice;

static bool read_stored(const Slice *slice, Handle component, double *values) {
    if (component_length(component) != (double)slice->reader->base.species[slice->species].count)
        return false;
    if (H5Iget_type(component) == H5I_DATASET) {
        g_auto(Handle) memory = H5Screate_simple(1, &slice->count, nullptr);
        g_auto(Handle) space = H5Dget_space(component);
        return H5Sselect_hyperslab(space, H5S_SELECT_SET, &slice->first, nullptr, &slice->count, nullptr) >= 0 &&
               H5Dread(component, H5T_NATIVE_DOUBLE, memory, space, H5P_DEFAULT, values) >= 0;
    }
    double value = number_attribute(component, "value", NAN);
    for (size_t i = 0; i < slice->count; i++)
        values[i] = value;
    return true;
}

static bool lacks_filter(Handle component) {
    g_auto(Handle) properties = H5Dget_create_plist(component);
    return H5Pall_filters_avail(properties) == 0;
}

static bool read_scaled(const Slice *slice, const char *path, double *values) {
    g_auto(Handle) component = H5Oopen(slice->reader->groups[slice->species], path, H5P_DEFAULT);
    double unit = number_attribute(component, "unitSI", NAN);
    bool is_read = !isnan(unit) && read_stored(slice, component, values);
    if (!is_read && lacks_filter(component))
        return refuse(slice->error, NBODY_ERROR_INPUT,
                      "%s is compressed with a plug-in filter; convert it with `h5repack -f GZIP=1`",
                      slice->reader->path);
    if (!is_read)
        return refuse(
            slice->error, NBODY_ERROR_INPUT,
            "%s: %s of species '%s' is missing or damaged, has no unitSI, or lacks a number for each particle",
            slice->reader->path, path, slice->reader->base.species[slice->species].name);
    for (size_t i = 0; unit != 1 && i < slice->count; i++)
        values[i] *= unit;
    return true;
}

static bool read_unweighted(const Slice *slice, const char *path, double *values) {
    if (!read_scaled(slice, path, values))
        return false;
    g_autofree char *record_name = g_strndup(path, strcspn(path, "/"));
    g_auto(Handle) record = H5Oopen(slice->reader->groups[slice->species], record_name, H5P_DEFAULT);
    double power =
        number_attribute(record, "macroWeighted", 0) != 0 ? number_attribute(record, "weightingPower", 0) : 0;
    if (power == 0 || !slice->reader->base.species[slice->species].has[OPENPMD_WEIGHT])
        return true;
    g_autofree double *weights = g_new(double, slice->count);
    if (!read_scaled(slice, sources[OPENPMD_WEIGHT].path, weights))
        return false;
    for (size_t i = 0; i < slice->count; i++)
        values[i] /= pow(weights[i], power);
    return true;
}

static bool is_constant_zero(Handle group, const char *path) {
    g_auto(Handle) component = H5Oopen(group, path, H5P_DEFAULT);
    return H5Iget_type(component) == H5I_GROUP && number_attribute(component, "value", NAN) == 0;
}

bool openpmd_read(OpenPmdFile *file, size_t species, OpenPmdQuantity quantity, uint64_t first, size_t count,
                  double *values, GError **error) {
    const Slice slice = {(Reader *)file, species, first, count, error};
    Handle group = slice.reader->groups[species];
    const char *path = sources[quantity].path, *other = sources[quantity].other;
    if (quantity >= OPENPMD_WEIGHT)
        return read_scaled(&slice, path, values);
    bool from_momentum = is_velocity(quantity) && !exists(group, path);
    bool has_offset = quantity <= OPENPMD_Z && exists(group, other) && !is_constant_zero(group, other);
    if (!read_unweighted(&slice, from_momentum ? other : path, values))
        return false;
    if (!from_momentum && !has_offset)
        return true;
    g_autofree double *terms = g_new(double, count);
    if (!read_unweighted(&slice, from_momentum ? sources[OPENPMD_MASS].path : other, terms))
        return false;
    for (size_t i = 0; i < count; i++)
        values[i] = from_momentum ? values[i] / terms[i] : values[i] + terms[i];
    return true;
}
