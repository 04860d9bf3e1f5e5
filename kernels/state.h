// The inside of an engine, shared by the files that implement kernels/engine.h.
#pragma once

#include "kernels/backend.h"
#include "kernels/gas/swarm.h"

constexpr int RECORD_KINDS = NBODY__RECORD__KIND__REPLICAS + 1;

constexpr int TREE_CHECK_EVERY = 32; // steps

// Stored in checkpoints, for each replica.
typedef struct {
    uint64_t level;      // how far the self-check has tightened the tree
    uint64_t next_check; // the tree's first step from this one on is checked
    double last_error;   // of the samples that were accepted
} TreeChecks;

typedef struct {
    Tree tree;
    char *block;       // of device memory, which holds all its arrays
    uint32_t parts[2]; // for Tree.parts: in a step, and with potentials
    TreeChecks checks;
    double worst_error; // stored in checkpoints; NaN before the first sample
} TreeSolver;

typedef struct {
    char *tables;     // in device memory
    GPtrArray *notes; // for the summary
    SwarmReport report;
    uint64_t collisions; // before the last batch
    bool has_long_steps; // in that batch. It chooses how the next is run, and affects no result
    SwarmHistory swarm;  // stored in checkpoints
} GasHost;

typedef struct Ensemble Ensemble;

struct Engine {
    Device *device;
    const Backend *backend; // the device's
    const Nbody__Job *job;
    uint64_t memory_limit; // bytes
    Model model;
    double starting_electrons;
    Ensemble *ensemble; // null for one replica. Otherwise `system` holds whichever runs alone

    System system; // the host's copy, which is the true one between operations
    System *on_device;
    bool bodies_ready; // System.bodies are those of the next step
    void *solver_states[SOLVER_COUNT];
    TreeSolver tree;
    GasHost *gas;        // null if the job has none
    double step_seconds; // of the last batch's steps: it sizes the next batch, and nothing else
    uint64_t batch_steps;
    const char *reason; // null until the job is done

    // Stored in checkpoints, with the state part of `system`.
    double running;                   // seconds
    uint64_t observed_step;           // the last step whose potential energy and snapshot are out, or NO_STEP
    uint64_t rows_out[RECORD_KINDS];  // that the host has taken
    GArray *series;                   // doubles: rows that the host has yet to take
    GArray *absorbed;                 // the same, of Absorbed
    double last_row[ROW_COLUMNS_MAX]; // that the host took; the signal's next row starts there

    Nbody__Progress progress;
    Nbody__Gain gain;
    Nbody__Estimate arrival_time;
};

// engine.c

bool engine_populate(Engine *engine, const Particle *file_rows, GError **error); // a system that is empty
// Runs a batch that stops at `until` unless the system coasts, and acts on why it stopped. Its rows are not emitted.
bool engine_step_batch(Engine *engine, double seconds, uint64_t max_steps, uint64_t until, const EngineHost *host,
                       GError **error);
const char *engine_describe_end(const Engine *engine, SystemEnd end); // null for END_NONE

// room.c: device memory

// An engine with room for `count` particles and none in it.
Engine *engine_new(Device *device, const Nbody__Job *job, const Particle *file_rows, uint64_t memory_limit,
                   uint64_t count, GError **error);
// Grows the buffers that are smaller than `wanted`. If that fails for lack of memory, the state is kept.
bool engine_grow(Engine *engine, Room wanted, GError **error);

uint64_t engine_bytes(Engine *engine); // of its system and its tree

typedef struct {
    void **memory;
    size_t bytes;
} Buffer;

// Both place buffers one after another in a block, and give the bytes that they take. The block may be null.
size_t buffers_lay_out(const Buffer *buffers, size_t count, char *block);
size_t system_lay_out(const Engine *engine, System *system, Room room, uint32_t series_rows, char *block);

// A block for the tree, within the memory limit.
char *engine_allocate_tree(Engine *engine, size_t bytes, GError **error);

// tree/solver.c: the tree
uint32_t engine_tree_fewest(const Engine *engine); // the fewest bodies that the job gives it, or UINT32_MAX
uint64_t engine_tree_bytes(const Engine *engine, uint32_t slots); // about what it would take
void engine_tree_release(Engine *engine);                         // its memory, until the next evaluation
bool engine_tree_grow(Engine *engine, GError **error);            // after HALT_SOLVER
// The steps that may run before the self-check is due. A batch that starts with none left has one step.
uint64_t engine_tree_steps_unchecked(const Engine *engine);
// Both queue an evaluation. The first waits for it if the check is due, and the second always does.
bool engine_tree_step(Engine *engine, const FieldRequest *request, GError **error);
bool engine_tree_potentials(Engine *engine, const FieldRequest *request, GError **error);

// gas/host.c: only for a job with a gas
bool engine_gas_open(Engine *engine, GError **error);
void engine_gas_close(Engine *engine);
bool engine_gas_collect(Engine *engine, uint64_t first_step, GError **error); // the swarm's rows, after a batch
bool engine_gas_suits_windows(const Engine *engine);                          // in the next batch
void engine_gas_report(Engine *engine, const SwarmHistory *swarm, Nbody__Progress *progress);

// operate.c: work on the device
bool engine_solve(Engine *engine, SolverKind solver, const FieldRequest *request, GError **error);

bool engine_push(Engine *engine, GError **error); // the model and the system, before operations
bool engine_pull(Engine *engine, GError **error); // the system, after them
bool engine_operate(Engine *engine, Operation operation, Order order, GError **error); // push, run, pull
// Runs at most `steps` steps. System.halt says why it stopped.
bool engine_run_batch(Engine *engine, uint64_t steps, uint64_t until, const EngineHost *host, GError **error);
uint32_t engine_team_most(const Engine *engine);     // particles, up to which a step needs no solver
bool engine_measure(Engine *engine, GError **error); // adds the present state's row to the engine's
// Fills System.fields and System.potential_energy for the particles where they are.
// With `as_berth`, a population that a berth could hold gets the sums that it would there.
bool engine_evaluate_potentials(Engine *engine, bool as_berth, const EngineHost *host, GError **error);

// records.c: results

constexpr int TABLE_CELLS = 65536; // in one record

typedef struct {
    Nbody__Record__Kind kind;
    const char *const *names;
    uint32_t columns;
    uint64_t first_row;
    uint32_t rows;
    uint64_t step;
    const double *cells;
} Table;

// Gives the next rows of a state. `forces` is null if they are not wanted.
typedef bool (*ParticleReader)(Engine *engine, void *context, Particle *particles, Force *forces, uint32_t rows,
                               GError **error);

typedef struct {
    Nbody__Record__Kind kind;
    uint64_t step, count;
    bool forces;
    ParticleReader read;
    void *context;
} ParticleState;

bool engine_collect_rows(Engine *engine, GError **error); // from the device, after a batch
bool emit_table(const Table *table, const EngineHost *host, GError **error);
bool engine_emit_rows(Engine *engine, const EngineHost *host, GError **error);
// The caller counts these rows as out, once all of them are. The second is for the engine's own system.
bool engine_emit_state(Engine *engine, const ParticleState *state, const EngineHost *host, GError **error);
bool engine_emit_particles(Engine *engine, Nbody__Record__Kind kind, bool forces, const EngineHost *host,
                           GError **error);
// From System.fields, for the slots from `first` on.
bool engine_read_forces(Engine *engine, const Particle *particles, Force *forces, uint32_t first, uint32_t rows,
                        GError **error);

// summary.c

typedef struct {
    const void *first; // ReplicaHead
    uint32_t count;
    size_t stride;
} ReplicaList;

void engine_report_replicas(Engine *engine, ReplicaList list, Nbody__Progress *progress);
bool engine_emit_replicas(Engine *engine, ReplicaList list, const EngineHost *host, GError **error);

// checkpoint.c: for reading

bool checkpoint_refuse_damaged(GError **error);
bool checkpoint_check_limit(const Engine *engine, uint32_t count, GError **error);
bool checkpoint_check_slots(const Engine *engine, const Slot *slots, uint32_t count, GError **error);
bool checkpoint_read_array(GArray *array, uint64_t count, EngineRead read, void *context, GError **error);

// replicas/: only for a job with more than one

void ensemble_open(Engine *engine, const Particle *file_rows);
void ensemble_close(Engine *engine);
// Does about one launch's worth, and sets the engine's reason at the end. The engine must hold no rows.
bool ensemble_work(Engine *engine, double seconds, uint64_t max_steps, const EngineHost *host, GError **error);
bool ensemble_settle(Engine *engine, GError **error); // brings all the state to the host
void ensemble_add_swarm_row(Engine *engine, uint64_t step, const SwarmRow *row);
bool ensemble_finish(Engine *engine, bool quick, const EngineHost *host, GError **error);
void ensemble_report(Engine *engine, Nbody__Progress *progress);
bool ensemble_save(const Engine *engine, EngineWrite write, void *context, GError **error); // once it has settled
bool ensemble_load(Engine *engine, EngineRead read, void *context, GError **error);

// faults.c: why a job fails. Both set the error and return false.

bool engine_explain_fault(const Engine *engine, const char *section, size_t group, GError **error);
bool engine_explain_limit(const Engine *engine, GError **error);
