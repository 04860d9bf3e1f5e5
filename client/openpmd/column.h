// One record component of one species, written as its values come in and before their number is known.
#pragma once

#include "client/openpmd/handle.h"

constexpr int CHUNK_ROWS = 16384;

typedef struct {
    const char *path;                     // from the species' group: "position/x"
    enum { REAL, UNSIGNED, SIGNED } type; // each is 8 bytes
    bool may_be_constant;                 // if all its values are the same, only one is stored
} ColumnLayout;

// Starts zeroed.
typedef struct {
    Handle dataset;    // once a chunk has had to be written
    uint64_t constant; // until then, the bits of every value so far
} Column;

// Adds CHUNK_ROWS values after the `before` that the column has.
bool column_add_chunk(Column *column, Handle species, const ColumnLayout *layout, uint64_t before,
                      const uint64_t values[CHUNK_ROWS]);

// Adds the last `count` values, and gives the component. The column is then as new.
Handle column_finish(Column *column, Handle species, const ColumnLayout *layout, uint64_t before,
                     uint64_t values[CHUNK_ROWS], size_t count);

void column_abandon(Column *column);

// These leave out the times at which HDF5 would stamp each object, so that the same results are the same bytes.
Handle group_create(Handle parent, const char *name); // with no name, the group is not yet linked
Handle constant_create(Handle parent, const char *name, Handle type, const void *value, uint64_t rows);

// A `count` of 0 is a scalar.
bool attribute_write(Handle object, const char *name, Handle type, const void *values, hsize_t count);
bool attribute_write_text(Handle object, const char *name, const char *text);
bool attribute_write_real(Handle object, const char *name, double value);
