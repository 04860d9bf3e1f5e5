// One population and all that a step of it needs. It lives in the back end's memory; the host copies it between
// batches.
#pragma once

#include "kernels/step/model.h"

// Aligned so that a GPU moves a particle in 16-byte pieces.
typedef struct __attribute__((aligned(16))) {
    Particle particle;
} Slot;

typedef enum {
    FATE_ALIVE,
    FATE_REMOVED,
    FATE_ABSORBED,
    FATE_NONE,   // a source, which is no particle
    FATE_FLYING, // plus its draws of random numbers: an electron in a gas that has yet to reach the step's end
} Fate;

#define NO_BIRTH UINT32_MAX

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
    uint32_t parent;   // a birth, or NO_BIRTH if its parent is the ancestor
    uint32_t ancestor; // its index; only in a gas
} Birth;

typedef struct {
    Slot slot;
    double time;
    uint64_t step; // the one that it ended
} Absorbed;

// Sums are made a tile of consecutive slots at a time, and tiles depend on the count alone. That fixes their order.
enum { TILE_GRAIN = 32, TILES_MAX = 8192 };

typedef struct {
    uint32_t survivors, born, born_alive;
} Census;

typedef struct {
    Census census;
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
    FAULT_NOT_FINITE, // detail: the ancestor's id
} Fault;

enum { FAULT_SHIFT = 56 };

// Counted with atomics while particles move.
typedef struct __attribute__((aligned(16))) {
    uint32_t born; // slots asked of System.births, which may be more than it has
    uint32_t born_alive;
    uint32_t deaths;   // of ancestors
    uint32_t absorbed; // ancestors and newborns
    uint64_t fault;    // the greatest of Fault << FAULT_SHIFT | detail
} Tally;

// The part of the state that every thread of a team keeps a copy of.
typedef struct {
    uint64_t step;
    uint64_t next_id;
    uint64_t created, removed, suppressed;
    uint32_t count;
    uint32_t series_rows, absorbed_rows; // written since the host last took them
} Ledger;

typedef enum {
    HALT_NONE,
    HALT_BATCH,  // the batch is over, or the population has left its range
    HALT_ROOM,   // the next step needs System.wanted
    HALT_SOLVER, // the solver needs more room
    HALT_LIMIT,  // the next step would pass the population limit
    HALT_FAULT,  // see System.fault
    HALT_FLYING, // a step in a gas is taking long: run it again, with the work space as it is, to carry on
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
enum { SERIES_ROWS = 4096 }; // in a batch, at most

// After the species comes the potential energy.
PORTABLE uint32_t series_columns(const Model *model) {
    return COLUMN_SPECIES + model->species_count + 1;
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

enum { SWARM_ROWS = 1024 }; // a step writes the row at its number modulo this

typedef struct {
    uint64_t collisions, beyond_tables;
    double ions, anions; // by weight
} GasTotals;

// Of the step under way. It starts as zeros.
typedef struct {
    uint64_t collisions, beyond_tables;
    uint64_t unfinished; // twice the passes up to the last that left electrons flying, plus 1 if the launch must end
    uint32_t passes;     // made by earlier launches
} GasWork;

// One species, while it is resampled.
typedef struct {
    double count, weight, length;
} Comb;

#define NO_STEP UINT64_MAX

typedef struct {
    // The state. Slots are in order of id, and change only when a step commits.
    Ledger ledger;
    uint32_t replica;
    double removed_energy;
    double potential_energy; // at potential_step
    uint64_t potential_step; // or NO_STEP
    GasTotals gas;
    Slot *slots;

    // Work space.
    Room room;
    Outcome *outcomes; // a slot each; solvers borrow it while they evaluate
    Body *bodies;      // a slot each, ready for the next step
    Field *fields;     // a slot each
    Birth *births;
    TileTally *tile_tallies;
    double *tile_sums; // for each tile: the kinetic energy, then each species' weight
    Tally tallies[2];  // for even and odd steps, so that one is cleared while the other counts
    FieldTask task;
    GasWork gas_work;
    double *gas_tile_sums; // GAS_SUMS for each tile
    Comb *combs;           // one for each species

    // What a batch leaves for the host.
    double *series;
    SwarmRow *swarm_rows;
    Absorbed *absorbed;
    uint32_t absorbed_written;
    Halt halt;
    Room wanted;
    uint64_t fault;
} System;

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

    // OPERATION_STEP
    uint64_t last_step;
    bool sums_forces; // the team does; otherwise a solver has just done so, if there are forces
    bool single;      // return after one step, so that the solver can run again

    // OPERATION_PROBE
    double duration;

    // OPERATION_POPULATE
    Shape shape;
    uint32_t species, first, count;
} Order;
