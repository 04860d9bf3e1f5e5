#include "client/openpmd/column.h"

#include <string.h>

static Handle type_of(const ColumnLayout *layout) {
    return layout->type == REAL ? H5T_NATIVE_DOUBLE : layout->type == UNSIGNED ? H5T_NATIVE_UINT64 : H5T_NATIVE_INT64;
}

static Handle constant_create(Handle parent, const ColumnLayout *layout, uint64_t bits, uint64_t rows) {
    Handle group = group_create(parent, layout->name, layout->is_scalar ? GROUP_LARGE : GROUP_SMALL);
    if (attribute_write(group, "value", type_of(layout), &bits, 0) &&
        attribute_write(group, "shape", H5T_NATIVE_UINT64, &rows, 1))
        return group;
    handle_release(group);
    return H5I_INVALID_HID;
}

Handle column_of_zeros(Handle parent, const ColumnLayout *layout, uint64_t rows) {
    return constant_create(parent, layout, 0, rows);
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
static bool write_chunk(Column *column, Handle parent, const ColumnLayout *layout, hsize_t before,
                        const uint64_t values[CHUNK_ROWS], size_t count) {
    if (!column->dataset) {
        g_auto(Handle) space = H5Screate_simple(1, &before, &(hsize_t){H5S_UNLIMITED});
        g_auto(Handle) properties = object_properties(H5P_DATASET_CREATE);
        H5Pset_chunk(properties, 1, &(hsize_t){CHUNK_ROWS});
        H5Pset_fill_value(properties, type_of(layout), &column->constant);
        column->dataset =
            H5Dcreate2(parent, layout->name, type_of(layout), space, H5P_DEFAULT, properties, H5P_DEFAULT);
    }
    return H5Dset_extent(column->dataset, &(hsize_t){before + count}) >= 0 &&
           H5Dwrite_chunk(column->dataset, H5P_DEFAULT, 0, &before, CHUNK_ROWS * sizeof *values, values) >= 0;
}

bool column_add_chunk(Column *column, Handle parent, const ColumnLayout *layout, uint64_t before,
                      const uint64_t values[CHUNK_ROWS]) {
    return stays_constant(column, layout, before, values, CHUNK_ROWS) ||
           write_chunk(column, parent, layout, before, values, CHUNK_ROWS);
}

Handle column_finish(Column *column, Handle parent, const ColumnLayout *layout, uint64_t before,
                     uint64_t values[CHUNK_ROWS], size_t count) {
    bool written = true;
    if (before + count == 0 || stays_constant(column, layout, before, values, count)) {
        column->dataset = constant_create(parent, layout, column->constant, before + count);
    } else if (before == 0) {
        column->dataset = dataset_create(parent, layout->name, type_of(layout), values, count);
    } else if (count > 0) {
        memset(values + count, 0, (CHUNK_ROWS - count) * sizeof *values);
        written = write_chunk(column, parent, layout, before, values, count);
    }
    Handle component = written ? column->dataset : H5I_INVALID_HID;
    if (written)
        column->dataset = 0;
    column_abandon(column);
    return component;
}

void column_abandon(Column *column) {
    handle_release(column->dataset);
    *column = (Column){};
}
