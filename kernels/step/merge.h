// Adds up the replicas' series, exactly, so that the order in which they run has no effect.
//
// A replica writes rows at steps of its own, and its values hold from one row to the next. So what is stored, under
// each row's step, is the change that the row makes; the sum of the changes up to a step is the total there. Induced
// charge grows evenly between rows, and is stored as changes of its slope.
#pragma once

#include "kernels/step/system.h"
#include "kernels/step/team.h"

#include <string.h>

// A word takes 40 bits of each number, which leaves room for the carries of JOB_MAX_REPLICAS. Sizes from 1e-80 to 1e84
// are held in full. The last word counts the numbers that were too large.
constexpr int EXACT_WORDS = 16;
constexpr int EXACT_WORD_BITS = 40;
constexpr int EXACT_LEAST_EXPONENT = -320;

typedef struct {
    uint64_t words[EXACT_WORDS]; // two's complement
} ExactSum;

TEAM_FUNCTION void exact_add(ExactSum *sum, double value) {
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    uint64_t digits = (bits & ((UINT64_C(1) << 52) - 1)) | UINT64_C(1) << 52;
    int place = (int)(bits >> 52 & 0x7ff) - 1075 - EXACT_LEAST_EXPONENT;
    if (place <= -53)
        return;
    if (place > (EXACT_WORDS - 1) * EXACT_WORD_BITS - 53) {
        shared_add_wide(&sum->words[EXACT_WORDS - 1], 1);
        return;
    }
    digits >>= place < 0 ? -place : 0;
    place = place < 0 ? 0 : place;
    for (int word = place / EXACT_WORD_BITS, shift = place % EXACT_WORD_BITS; digits > 0; word++, shift = 0) {
        uint64_t piece = digits << shift & ((UINT64_C(1) << EXACT_WORD_BITS) - 1);
        if (piece > 0)
            shared_add_wide(&sum->words[word], value < 0 ? 0 - piece : piece);
        digits >>= EXACT_WORD_BITS - shift;
    }
}

// A step's sums: one for each column of a row and then, if the job measures a swarm, the swarm's.
PORTABLE uint32_t merge_columns(const Model *model) {
    return row_columns(model) + (model->measures_swarm ? GAS_SUMS : 0);
}

// For each of the job's steps.
TEAM_FUNCTION double merge_slope(const double *from, const double *to, uint32_t column) {
    double steps = from && to ? to[COLUMN_STEP] - from[COLUMN_STEP] : 0;
    return steps > 0 ? (to[column] - from[column]) / steps : 0;
}

// Adds to the sums of a row's step. `before` and `after` are its neighbours in a run of rows, or null at the run's
// ends. A run starts with the last row of the one before, and the first with a row of zeros.
TEAM_FUNCTION void merge_row(const Model *model, ExactSum *sums, const double *before, const double *row,
                             const double *after) {
    for (uint32_t column = COLUMN_PARTICLES; column < row_columns(model); column++) {
        bool is_induced = column >= series_columns(model);
        double old = is_induced ? merge_slope(before, row, column) : (before ? before : row)[column];
        double now = is_induced ? merge_slope(row, after, column) : row[column];
        if (old != now) {
            exact_add(&sums[column], now);
            exact_add(&sums[column], -old);
        }
    }
}

// The replicas' electrons count as one swarm, whose places count from 0. These sums are values, not changes.
TEAM_FUNCTION void merge_swarm_row(const Model *model, ExactSum *sums, const SwarmRow *row) {
    const double *own = row->sums;
    sums += row_columns(model);
    for (int i = GAS_SUM_COUNT; i < GAS_SUM_PLACE; i++)
        exact_add(&sums[i], own[i]);
    for (int axis = 0; axis < 3; axis++) {
        double origin = vector_get(row->origin, axis), place = own[GAS_SUM_PLACE + axis] + origin * own[GAS_SUM_WEIGHT];
        exact_add(&sums[GAS_SUM_PLACE + axis], place);
        exact_add(&sums[GAS_SUM_PLACE_SQUARED + axis],
                  own[GAS_SUM_PLACE_SQUARED + axis] + origin * (own[GAS_SUM_PLACE + axis] + place));
        exact_add(&sums[GAS_SUM_PLACE_VELOCITY + axis],
                  own[GAS_SUM_PLACE_VELOCITY + axis] + origin * own[GAS_SUM_VELOCITY + axis]);
    }
}

// The sums of some steps, hashed, in the back end's memory. The host empties it when it is full. It starts
// small, so that a small job has little to clear and to read.
constexpr int MERGE_TABLE_PLACES_LEAST = 256;
constexpr int MERGE_TABLE_PLACES_MOST = 4096;
constexpr int MERGE_TABLE_PROBES = 64;

typedef struct {
    uint32_t places; // a power of two
    uint64_t *keys;  // a step plus 1, or 0 for a free place. After them come merge_columns sums for each place
} MergeTable;

PORTABLE ExactSum *merge_table_sums(const Model *model, MergeTable table, uint32_t place) {
    return (ExactSum *)(table.keys + table.places) + (size_t)place * merge_columns(model);
}

// Null if there is no room for the step.
TEAM_FUNCTION ExactSum *merge_table_claim(const Model *model, MergeTable table, uint64_t step) {
    uint32_t start = (uint32_t)(step * UINT64_C(0x9e3779b97f4a7c15) >> 52);
    for (uint32_t probe = 0; probe < MERGE_TABLE_PROBES; probe++) {
        uint32_t place = (start + probe) & (table.places - 1);
        uint64_t key = shared_claim(&table.keys[place], step + 1);
        if (key == 0 || key == step + 1)
            return merge_table_sums(model, table, place);
    }
    return nullptr;
}
