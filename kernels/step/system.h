// One population and all that a step of it needs. It lives in the back end's memory; the host copies it between
// batches.
#pragma once

#include "kernels/step/model.h"

#include <string.h>

// Aligned so that a GPU moves a particle in 16-byte pieces.
typedef struct __attribute__((aligned(16))) {
    Particle particle;
} Slot;

typedef struct __attribute__((aligned(16), may_alias)) {
    uint64_t halves[2];
} Piece;

typedef enum {
    FATE_ALIVE,
    FATE_REMOVED,
    FATE_ABSORBED,
    FATE_NONE,   // a source, which is no particle
    FATE_FLYING, // plus its draws of random numbers: an electron in a gas that has yet to reach the step's end
} Fate;

constexpr uint32_t NO_BIRTH = UINT32_MAX;

// What became of an ancestor, that is, of a particle at the step's start or of an emission from a source.
typedef struct {
    Slot slot;            // at the step's end, or as it went
    double time;          // into the step, if it went
    uint32_t first_birth; // its descendants of all generations, as a list in which parents come before children
    uint32_t fate;
} Outcome;

typedef struct {
    Slot slot;
    double time; // into the step: of its birth until it has travelled, then of its end
    uint32_t next;
    uint32_t fate;
    uint32_t parent;     // a birth, or NO_BIRTH if its parent is the ancestor
    uint32_t ancestor;   // its index; only in a gas
    double start_height; // where it was born, along the plates' axis
} Birth;

typedef struct {
    Slot slot;
    double time;
    uint64_t step; // the one that it ended
} Absorbed;

// Sums are made a tile of consecutive slots at a time, and tiles depend on the count alone. That fixes their order.
constexpr int TILE_GRAIN = 32;
constexpr int TILES_MAX = 8192;

typedef struct {
    uint32_t survivors, born, born_alive;
    uint32_t absorbed, born_absorbed; // ancestors, and newborns
} Census;

PORTABLE Census census_add(Census a, Census b) {
    Census sum = {a.survivors + b.survivors, a.born + b.born, a.born_alive + b.born_alive, a.absorbed + b.absorbed,
                  a.born_absorbed + b.born_absorbed};
    return sum;
}

typedef struct __attribute__((aligned(16))) {
    Census census; // of the group with this index, over all its tiles
    double removed_energy;
} TileTally;

typedef enum {
    FAULT_NONE,
    FAULT_TOO_MANY_BOUNCES,
    FAULT_SPREAD_OUTSIDE,
    FAULT_STARTS_OUTSIDE, // detail: the source's index, or 0
    FAULT_TOO_COARSE,     // detail: the bits of a float, the creation events expected in the step
    FAULT_GAS_TOO_COARSE,
    FAULT_BEYOND_TABLES,
    FAULT_PAIR_TOO_HEAVY, // detail: its weight
    FAULT_NOT_FINITE,     // detail: the ancestor's id
} Fault;

constexpr int FAULT_SHIFT = 56;

// Counted with atomics while particles move.
typedef struct __attribute__((aligned(16))) {
    uint32_t born; // slots asked of System.births, which may be more than it has
    uint32_t born_alive;
    uint32_t deaths;   // of ancestors
    uint32_t absorbed; // ancestors
    uint64_t fault;    // the greatest of Fault << FAULT_SHIFT | detail
    uint32_t lively;   // above 0 if a particle is left that does not coast
    uint32_t born_absorbed;
} Tally;

// The part of the state that every thread of a team keeps a copy of.
typedef struct {
    uint64_t step;
    uint64_t next_id;
    uint64_t created, removed, suppressed;
    uint32_t count;
    uint32_t series_rows, absorbed_rows; // written since the host last took them
    uint16_t tally;                      // which of System.tallies the next step counts in
    uint16_t coasting;                   // 1 while only particles that coast are left
} Ledger;

// The steps that coasting takes while the time doubles: to follow a cloud's expansion, and at most.
constexpr int COASTING_STEPS_LEAST = 16;
constexpr int COASTING_STEPS_MOST = 128;

// How many of the job's steps the next one stands for. While coasting it ends on a grid whose spacing grows with the
// time, and which is the same for every replica.
PORTABLE uint64_t ledger_stride(const Model *model, const Ledger *ledger) {
    if (!ledger->coasting || ledger->step >= model->last_step)
        return 1;
    uint64_t spacing = model->least_stride;
    while (2 * spacing * (spacing < model->gap_stride ? COASTING_STEPS_LEAST : COASTING_STEPS_MOST) <= ledger->step)
        spacing *= 2;
    uint64_t end = (ledger->step | (spacing - 1)) + 1;
    return (end < model->last_step ? end : model->last_step) - ledger->step;
}

PORTABLE double ledger_duration(const Model *model, const Ledger *ledger) {
    return ledger->coasting ? (double)ledger_stride(model, ledger) * model->step : model->step;
}

// Output that is asked for every so many steps shows the last state at or before each of them.
PORTABLE bool output_is_due(uint64_t step, uint64_t stride, uint64_t every) {
    return every == 1 || (every > 0 && (step + stride - 1) % every < stride);
}

// The first multiple of `every` from `step` on, or UINT64_MAX.
PORTABLE uint64_t output_next(uint64_t step, uint64_t every) {
    return every > 0 ? (step + every - 1) / every * every : UINT64_MAX;
}

// Whether this state's potential energy is wanted, and with it perhaps a snapshot.
PORTABLE bool ledger_is_observed(const Model *model, const Ledger *ledger) {
    return ledger->step == 0 || output_is_due(ledger->step, ledger_stride(model, ledger), model->snapshot_every);
}

// A batch of this many steps goes no further. Unless the system coasts, it does not pass `until` either.
PORTABLE uint64_t batch_last_step(const Model *model, const Ledger *ledger, uint64_t steps, uint64_t until) {
    uint64_t stride = ledger_stride(model, ledger), last = ledger->step + steps * stride;
    uint64_t snapshot = output_next(ledger->step + stride, model->snapshot_every);
    last = last < snapshot ? last : snapshot;
    last = last < until || ledger->coasting ? last : until;
    return last < model->last_step ? last : model->last_step;
}

typedef struct {
    uint64_t stopped_at;  // the population limit at which `at_limit: stop` ended it, or 0
    uint64_t closed_step; // of a replica's last row, or NO_STEP
} Ending;

typedef enum { END_NONE, END_EXTINCT, END_TIME, END_LIMIT } SystemEnd;

PORTABLE SystemEnd system_end(const Model *model, const Ledger *ledger, const Ending *ending) {
    return ledger->step >= model->last_step                 ? END_TIME
           : ending->stopped_at == model->limit             ? END_LIMIT
           : ledger->count == 0 && model->source_count == 0 ? END_EXTINCT
                                                            : END_NONE;
}

typedef enum {
    HALT_NONE,
    HALT_BATCH,  // the batch is over, or the population has left its range
    HALT_ROOM,   // the next step needs System.wanted
    HALT_SOLVER, // the solver needs more room
    HALT_LIMIT,  // the next step would pass the population limit
    HALT_FAULT,  // see System.fault
    HALT_FLYING, // a step is taking long: run it again, with the work space as it is, to carry on
} Halt;

typedef struct {
    uint32_t slots, births, absorbed;
} Room;

// The columns of the series that come before the species' own.
enum {
    COLUMN_STEP,
    COLUMN_TIME,
    COLUMN_PARTICLES,
    COLUMN_CREATED,
    COLUMN_REMOVED,
    COLUMN_KINETIC_ENERGY,
    COLUMN_REMOVED_ENERGY,
    COLUMN_SPECIES,
};
constexpr int SERIES_ROWS = 4096; // in a batch, at most

// After the species comes the potential energy.
PORTABLE uint32_t series_columns(const Model *model) {
    return COLUMN_SPECIES + model->species_count + 1;
}

// A row holds the series' columns and then, with a signal, the charge that each species has induced so far.
constexpr int ROW_COLUMNS_MAX = COLUMN_SPECIES + 2 * JOB_MAX_SPECIES + 1;

PORTABLE uint32_t row_columns(const Model *model) {
    return series_columns(model) + (model->has_signal ? model->species_count : 0);
}

// Totals over the job's electrons, by weight, and after them each species' induced charge.
// YIELD_REMAINING also counts the particles that may yet create electrons.
enum { YIELD_BIRTHS, YIELD_LOSSES, YIELD_ARRIVALS, YIELD_ARRIVAL_TIMES, YIELD_REMAINING, YIELD_INDUCED };

PORTABLE uint32_t yield_sums(const Model *model) {
    return YIELD_INDUCED + row_columns(model) - series_columns(model);
}

// Sums over a step's electrons, by weight. Those from GAS_SUM_COUNT on are over the living, at the step's end.
enum {
    GAS_SUM_IONS,
    GAS_SUM_ANIONS,
    GAS_SUM_COUNT, // without weights
    GAS_SUM_WEIGHT,
    GAS_SUM_ENERGY,
    GAS_SUM_VELOCITY, // this and the rest: x, y, z
    GAS_SUM_PLACE = GAS_SUM_VELOCITY + 3,
    GAS_SUM_PLACE_SQUARED = GAS_SUM_PLACE + 3,
    GAS_SUM_PLACE_VELOCITY = GAS_SUM_PLACE_SQUARED + 3,
    GAS_SUMS = GAS_SUM_PLACE_VELOCITY + 3,
};

typedef struct {
    Vector origin; // of the places
    double sums[GAS_SUMS];
} SwarmRow;

constexpr int SWARM_ROWS = 1024; // a step writes the row at its number modulo this

typedef struct {
    uint64_t collisions, beyond_tables;
    double ions, anions; // by weight
} GasTotals;

// Of the step under way. A batch starts with zeros.
typedef struct {
    uint64_t collisions, beyond_tables;
    uint64_t unfinished; // twice the passes up to the last that left electrons flying, plus 1 if the launch must end
    uint32_t passes;     // made by earlier launches
    uint32_t unplaced;   // the first particles, which the step before has left in their outcomes for this one to place
} GasWork;

// One species, while it is resampled.
typedef struct {
    double count, weight, length;
} Comb;

constexpr uint64_t NO_STEP = UINT64_MAX;

typedef struct {
    // The state. Slots are in order of id, and change only when a step commits; but see GasWork.unplaced.
    Ledger ledger;
    Ending ending;
    uint32_t replica;
    double removed_energy;
    double potential_energy; // at potential_step
    uint64_t potential_step; // or NO_STEP
    GasTotals gas;
    double yield[YIELD_INDUCED + JOB_MAX_SPECIES];
    Slot *slots;

    // Work space.
    Room room;
    Outcome *outcomes; // a body each; solvers borrow it while they evaluate
    Body *bodies;      // Model.bodies_each for each slot, ready for the next step
    Field *fields;     // a body each
    Birth *births;
    TileTally *tile_tallies;
    double *tile_sums; // for each tile: the kinetic energy, then each species' weight
    Tally tallies[2];  // steps take turns, so that one is cleared while the other counts
    FieldTask task;
    uint32_t imaged;         // particles of a step under way whose fields hold the far images
    double *yield_tile_sums; // yield_sums for each tile
    GasWork gas_work;
    uint8_t *eventful;     // for each slot, after a pass through windows: whether it may have given birth or gone
    double *gas_tile_sums; // GAS_SUMS for each tile
    Comb *combs;           // one for each species

    // What a batch leaves for the host.
    double *series;
    SwarmRow *swarm_rows;
    Absorbed *absorbed; // in order of step and id
    Halt halt;
    Room wanted;
    uint64_t fault;
} System;

// Drops whatever step was under way.
PORTABLE void system_clear_work(const Model *model, System *system) {
    FieldTask task = {system->bodies, system->fields, system->ledger.count * model->bodies_each, 0};
    system->task = task;
    system->halt = HALT_NONE;
    system->fault = system->imaged = 0;
    memset(system->tallies, 0, sizeof system->tallies);
    memset(&system->gas_work, 0, sizeof system->gas_work);
}

typedef enum {
    OPERATION_POPULATE,  // fill slots from a shape
    OPERATION_PROBE,     // set `bodies` from the slots
    OPERATION_STEP,      // run steps
    OPERATION_POTENTIAL, // sum the potential energy from `fields`
    OPERATION_MEASURE,   // write the series' row for the present state
    OPERATION_RESAMPLE,  // thin the population
    OPERATION_GAS_STEP,  // OPERATION_STEP for a job with a gas
    OPERATION_COUNT,
} Operation;

// The arguments of an operation.
typedef struct {
    uint32_t fewest, most; // the range that the population is in

    bool sums_forces; // the team does; otherwise a solver has just done so, if there are forces

    // OPERATION_STEP
    uint64_t last_step; // the batch stops short of passing it, after its first step
    bool has_images;
    bool single; // return after one step, so that the solver can run again

    // OPERATION_GAS_STEP
    bool has_windows; // of kernels/gas/window.h, which have no effect on results

    // OPERATION_PROBE
    double duration;

    // OPERATION_POPULATE
    Shape shape;
    uint32_t species, first, count;
} Order;
