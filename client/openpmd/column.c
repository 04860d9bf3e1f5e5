#include "client/openpmd/column.h"

#include <string.h>

bool attribute_write(Handle object, const char *name, Handle type, const void *values, hsize_t count) {
    g_auto(Handle) space = count ? H5Screate_simple(1, &count, nullptr) : H5Screate(H5S_SCALAR);
    g_auto(Handle) attribute = H5Acreate2(object, name, type, space, H5P_DEFAULT, H5P_DEFAULT);
    return H5Awrite(attribute, type, values) >= 0;
}

// openPMD's readers need strings of a fixed length.
bool attribute_write_text(Handle object, const char *name, const char *text) {
    g_auto(Handle) type = H5Tcopy(H5T_C_S1);
    return H5Tset_size(type, strlen(text) + 1) >= 0 && attribute_write(object, name, type, text, 0);
}

bool attribute_write_real(Handle object, const char *name, double value) {
    return attribute_write(object, name, H5T_NATIVE_DOUBLE, &value, 0);
}

static Handle timeless_properties(Handle kind) {
    Handle properties = H5Pcreate(kind);
    H5Pset_obj_track_times(properties, false);
    return properties;
}

Handle group_create(Handle parent, const char *name) {
    g_auto(Handle) properties = timeless_properties(H5P_GROUP_CREATE);
    return name ? H5Gcreate2(parent, name, H5P_DEFAULT, properties, H5P_DEFAULT)
                : H5Gcreate_anon(parent, properties, H5P_DEFAULT);
}

Handle constant_create(Handle parent, const char *name, Handle type, const void *value, uint64_t rows) {
    Handle group = group_create(parent, name);
    if (attribute_write(group, "value", type, value, 0) && attribute_write(group, "shape", H5T_NATIVE_UINT64, &rows, 1))
        return group;
    handle_release(group);
    return H5I_INVALID_HID;
}

static Handle type_of(const ColumnLayout *layout) {
    return layout->type == REAL ? H5T_NATIVE_DOUBLE : layout->type == UNSIGNED ? H5T_NATIVE_UINT64 : H5T_NATIVE_INT64;
}

static bool stays_constant(Column *column, const ColumnLayout *layout, uint64_t before, const uint64_t *values,
                           size_t count) {
    if (column->dataset || !layout->may_be_constant)
        return false;
    if (before == 0)
        column->constant = values[0];
    uint64_t differences = 0;
    for (size_t i = 0; i < count; i++)
        differences |= values[i] ^ column->constant;
    return differences == 0;
}

// Chunks that were never written read as the fill value, which is the constant that they held.
static bool write_chunk(Column *column, Handle species, const ColumnLayout *layout, hsize_t before,
                        const uint64_t values[CHUNK_ROWS], size_t count) {
    if (!column->dataset) {
        g_auto(Handle) space = H5Screate_simple(1, &before, &(hsize_t){H5S_UNLIMITED});
        g_auto(Handle) properties = timeless_properties(H5P_DATASET_CREATE);
        H5Pset_chunk(properties, 1, &(hsize_t){CHUNK_ROWS});
        H5Pset_fill_value(properties, type_of(layout), &column->constant);
        column->dataset =
            H5Dcreate2(species, layout->path, type_of(layout), space, H5P_DEFAULT, properties, H5P_DEFAULT);
    }
    return H5Dset_extent(column->dataset, &(hsize_t){before + count}) >= 0 &&
           H5Dwrite_chunk(column->dataset, H5P_DEFAULT, 0, &before, CHUNK_ROWS * sizeof *values, values) >= 0;
}

bool column_add_chunk(Column *column, Handle species, const ColumnLayout *layout, uint64_t before,
                      const uint64_t values[CHUNK_ROWS]) {
    return stays_constant(column, layout, before, values, CHUNK_ROWS) ||
           write_chunk(column, species, layout, before, values, CHUNK_ROWS);
}

static bool write_whole(Column *column, Handle species, const ColumnLayout *layout, const uint64_t *values,
                        hsize_t count) {
    g_auto(Handle) space = H5Screate_simple(1, &count, nullptr);
    g_auto(Handle) properties = timeless_properties(H5P_DATASET_CREATE);
    column->dataset = H5Dcreate2(species, layout->path, type_of(layout), space, H5P_DEFAULT, properties, H5P_DEFAULT);
    return H5Dwrite(column->dataset, type_of(layout), H5S_ALL, H5S_ALL, H5P_DEFAULT, values) >= 0;
}

Handle column_finish(Column *column, Handle species, const ColumnLayout *layout, uint64_t before,
                     uint64_t values[CHUNK_ROWS], size_t count) {
    bool written = true;
    if (before + count == 0 || stays_constant(column, layout, before, values, count)) {
        column->dataset = constant_create(species, layout->path, type_of(layout), &column->constant, before + count);
    } else if (before == 0) {
        written = write_whole(column, species, layout, values, count);
    } else if (count > 0) {
        memset(values + count, 0, (CHUNK_ROWS - count) * sizeof *values);
        written = write_chunk(column, species, layout, before, values, count);
    }
    Handle component = written ? column->dataset : H5I_INVALID_HID;
    if (written)
        column->dataset = 0;
    column_abandon(column);
    return component;
}

void column_abandon(Column *column) {
    if (column->dataset)
        handle_release(column->dataset);
    *column = (Column){};
}
