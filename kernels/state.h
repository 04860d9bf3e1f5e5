// The inside of an engine, shared by the files that implement kernels/engine.h.
#pragma once

#include "kernels/backend.h"
#include "kernels/gas/swarm.h"

enum { RECORD_KINDS = NBODY__RECORD__KIND__ABSORBED + 1 };

enum { TREE_CHECK_EVERY = 32 }; // steps

typedef struct {
    Tree tree;
    char *block;       // of device memory, which holds all its arrays
    uint32_t parts[2]; // for Tree.parts: in a step, and with potentials

    // Stored in checkpoints.
    uint32_t level;                 // how far the self-check has tightened it
    uint64_t next_check;            // the tree's first step from this one on is checked
    double last_error, worst_error; // of the samples that were accepted; the worst is NaN before the first
} TreeSolver;

typedef struct {
    char *tables;     // in device memory
    GPtrArray *notes; // for the summary
    SwarmReport report;
    SwarmHistory swarm; // stored in checkpoints
} GasHost;

struct Engine {
    Device *device;
    const Backend *backend; // the device's
    const Nbody__Job *job;
    uint64_t memory_limit; // bytes
    uint64_t last_step;
    Model model;

    System system; // the host's copy, which is the true one between operations
    System *on_device;
    bool bodies_ready; // System.bodies are those of the next step
    void *solver_states[SOLVER_COUNT];
    TreeSolver tree;
    GasHost *gas;        // NULL if the job has none
    double step_seconds; // of the last batch's steps: it sizes the next batch, and nothing else
    uint64_t batch_steps;
    const char *reason; // NULL until the job is done

    // Stored in checkpoints, with the state part of `system`.
    double running;                  // seconds
    uint64_t observed_step;          // the last step whose potential energy and snapshot are out, or NO_STEP
    uint64_t rows_out[RECORD_KINDS]; // that the host has taken
    GArray *series;                  // doubles: rows that the host has yet to take
    GArray *absorbed;                // the same, of Absorbed

    Nbody__Progress progress;
};

// room.c: device memory

// An engine with room for `count` particles and none in it.
Engine *engine_new(Device *device, const Nbody__Job *job, const Particle *file_rows, uint64_t memory_limit,
                   uint64_t count, GError **error);
// Grows the buffers that are smaller than `wanted`. If that fails for lack of memory, the state is kept.
bool engine_grow(Engine *engine, Room wanted, GError **error);

// A block for the tree, within the memory limit.
char *engine_allocate_tree(Engine *engine, size_t bytes, GError **error);

// tree/solver.c: the tree
uint32_t engine_tree_fewest(const Engine *engine); // the least population that the job gives it, or UINT32_MAX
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
// Carries on a step that has halted with HALT_FLYING, with heartbeats, until it halts otherwise.
bool engine_gas_land(Engine *engine, Order order, const EngineHost *host, GError **error);
bool engine_gas_collect(Engine *engine, uint64_t first_step, GError **error); // the swarm's rows, after a batch
void engine_gas_report(Engine *engine, Nbody__Progress *progress);

// operate.c: work on the device
bool engine_solve(Engine *engine, SolverKind solver, const FieldRequest *request, GError **error);

bool engine_push(Engine *engine, GError **error); // the model and the system, before operations
bool engine_pull(Engine *engine, GError **error); // the system, after them
bool engine_operate(Engine *engine, Operation operation, Order order, GError **error); // push, run, pull
// Runs at most `steps` steps. System.halt says why it stopped.
bool engine_run_batch(Engine *engine, uint64_t steps, const EngineHost *host, GError **error);
// Fills System.fields and System.potential_energy for the particles where they are.
bool engine_evaluate_potentials(Engine *engine, const EngineHost *host, GError **error);

// records.c: results

bool engine_collect_rows(Engine *engine, GError **error); // from the device, after a batch
bool engine_emit_rows(Engine *engine, const EngineHost *host, GError **error);
bool engine_emit_closing_row(Engine *engine, const EngineHost *host, GError **error);
bool engine_emit_particles(Engine *engine, Nbody__Record__Kind kind, bool forces, const EngineHost *host,
                           GError **error);

// faults.c: why a job fails. Both set the error and return false.

bool engine_explain_fault(const Engine *engine, const char *section, size_t group, GError **error);
bool engine_explain_limit(const Engine *engine, GError **error);
