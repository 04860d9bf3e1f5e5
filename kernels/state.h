// The inside of an engine, shared by the files that implement kernels/engine.h.
#pragma once

#include "kernels/backend.h"

enum { RECORD_KINDS = NBODY__RECORD__KIND__ABSORBED + 1 };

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

// operate.c: work on the device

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
