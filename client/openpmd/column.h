// One record component of one species, written as its values come in and before their number is known.
#pragma once

#include "client/openpmd/object.h"

constexpr int CHUNK_ROWS = 16384;

typedef enum { REAL, UNSIGNED, SIGNED } ColumnType; // each is 8 bytes

typedef struct {
    const char *name; // in its parent: "x" or "mass"
    ColumnType type;
    bool is_scalar;       // and so has the attributes of a record too
    bool may_be_constant; // if all its values are the same, only one is stored
} ColumnLayout;

// Starts zeroed.
typedef struct {
    Handle dataset;    // once a chunk has had to be written
    uint64_t constant; // until then, the bits of every value so far
} Column;

// Adds CHUNK_ROWS values after the `before` that the column has.
bool column_add_chunk(Column *column, Handle parent, const ColumnLayout *layout, uint64_t before,
                      const uint64_t values[CHUNK_ROWS]);

// Adds the last `count` values, and gives the component. The column is then as new.
Handle column_finish(Column *column, Handle parent, const ColumnLayout *layout, uint64_t before,
                     uint64_t values[CHUNK_ROWS], size_t count);

void column_abandon(Column *column);

Handle column_of_zeros(Handle parent, const ColumnLayout *layout, uint64_t rows);
