// What the engine asks of a back end: memory, operations on a system, and force solvers.
// Work is queued in order and may run later; `download` waits for all of it.
#pragma once

#include "kernels/engine.h"
#include "kernels/step/fleet.h"
#include "kernels/tree/tree.h"

G_BEGIN_DECLS

// Work that was stopped by a callback fails with this domain, which never leaves the engine.
#define ENGINE_INTERRUPTION (engine_interruption_quark())
GQuark engine_interruption_quark(void);

// Calls the host's heartbeat. A solver does so between the launches of an evaluation that takes long.
bool engine_heartbeat(const EngineHost *host, GError **error);

typedef struct {
    FieldTask *task; // in the back end's memory
    FieldOptions options;
    void *scratch; // sizeof(Outcome) bytes for each of options.most bodies, free for the solver's use
    const EngineHost *host;
} FieldRequest;

typedef enum { SOLVER_DIRECT, SOLVER_COUNT } SolverKind;

typedef struct {
    // Queues an evaluation. *state is the solver's own for this engine, and starts as null.
    bool (*evaluate)(Device *device, void **state, const FieldRequest *request, GError **error);
    void (*free)(Device *device, void *state); // for a state that is not null
} Solver;

// The passes of the tree. The engine owns its memory and checks its accuracy.
typedef struct {
    bool (*spare_bytes)(uint32_t most, size_t *bytes, GError **error); // of Tree.spare; null if it needs none
    bool (*evaluate)(Device *device, Tree tree, const FieldRequest *request, GError **error);
    bool (*sample)(Device *device, const Tree *tree, const SampleRequest *request, const EngineHost *host,
                   GError **error);
    uint32_t even_count; // at which it is as fast as the direct sum, for the default tolerance
} TreeBackend;

typedef struct {
    void (*close)(Device *device);
    // Lack of memory is NBODY_ERROR_FAILED, and harms nothing. The bytes are aligned to 16, and not set.
    void *(*allocate)(Device *device, size_t bytes, GError **error);
    void (*release)(Device *device, void *memory);
    bool (*upload)(Device *device, void *to, const void *from, size_t bytes, GError **error);
    bool (*download)(Device *device, void *to, const void *from, size_t bytes, GError **error);
    bool (*copy)(Device *device, void *to, const void *from, size_t bytes, GError **error);
    // Names the model of the operations that follow. It must stay in place until they have run.
    bool (*select)(Device *device, const Model *model, GError **error);
    bool (*run)(Device *device, Operation operation, System *system, const Order *order, GError **error);
    // The berths that it can put to use, for replicas that start with `count` particles.
    uint32_t (*fleet_berths)(const Device *device, const Model *model, uint64_t count);
    bool (*run_fleet)(Device *device, const Model *model, const Fleet *fleet, GError **error);
    void (*provoke_fault)(Device *device);
    uint32_t team_direct_most; // up to this many bodies, the team sums forces itself
    uint32_t window_fewest;    // particles for each processor, from which a gas's windows pay
    const Solver *solvers[SOLVER_COUNT];
    const TreeBackend *tree;
} Backend;

// A back end's own device type starts with this.
struct Device {
    const Backend *backend;
    char name[256];
    uint64_t memory;
    uint64_t host_room;  // bytes of the host's memory that a job's replicas may take
    uint32_t processors; // threads, or a GPU's multiprocessors
};

Device *cpu_open(int threads, uint64_t memory);
int cuda_count(GError **error);
Device *cuda_open(int index, GError **error);

G_END_DECLS
