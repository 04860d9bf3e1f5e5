// The inside of a job with more than one replica. Replicas rest in host memory. Small ones take their turns in a fleet,
// and large ones alone, in the engine's own system. Both run the same step, so where a replica runs has no effect.
#pragma once

#include "kernels/state.h"

typedef struct {
    ReplicaHead head;   // the latest that is known; while the replica is on the device, its parcel is older
    ParcelUnit *parcel; // with no absorbed rows; null until it first comes back
    void *box;          // the GRcBox that the parcel lies in, perhaps among others
    GArray *absorbed;   // rows that wait for the replicas before this one to end, or null
    TreeChecks tree;
    uint64_t bytes; // of its particles, when it was last weighed
} Replica;

// The sums of merge.h, on the host.
typedef struct {
    GTree *pending;   // of MergedStep, by step
    ExactSum *totals; // of the changes before the first pending step; row_columns
    double *induced;  // over all replicas, at that step
} Merged;

typedef struct {
    uint64_t step;
    ExactSum sums[]; // merge_columns
} MergedStep;

constexpr int TICKETS_MOST = 1 << 17;
constexpr int UPLOAD_BYTES = 1 << 20;

typedef struct {
    Fleet fleet;
    char *block; // of device memory, which holds all of it; null until it is needed
    size_t bytes;
    Room room, wanted;
    GArray *tickets; // the device's, of which the first `taken` are
    uint32_t taken, aboard;
    uint32_t ticketed;  // replicas up to this one may have a ticket before they have a Replica
    ReplicaHead *heads; // a copy of Fleet.aboard
    ParcelUnit *landed; // a copy of the outbox, which is unpacked during the next launch
    size_t landed_units;
    bool has_sums;  // its table may
    bool is_closed; // the memory is needed for a large replica
} FleetHost;

constexpr uint32_t NO_REPLICA = UINT32_MAX;

struct Ensemble {
    uint32_t count;
    GArray *replicas; // of Replica: those that have been queued, which are the first ones
    uint64_t bytes;   // of them all
    const Particle *file_rows;
    Merged merged;
    Horizon horizon;

    // Replicas with a turn to take, by where they will take it.
    GQueue for_fleet, for_solo;
    FleetHost fleet;
    uint32_t solo;          // the replica in the engine's system, or NO_REPLICA
    double *solo_last_row;  // row_columns
    uint32_t first_running; // all before it have ended, and their absorbed rows are out
};

static inline size_t merged_step_bytes(const Model *model) {
    return sizeof(MergedStep) + merge_columns(model) * sizeof(ExactSum);
}

static inline Replica *ensemble_replica(const Ensemble *ensemble, uint32_t index) {
    return &g_array_index(ensemble->replicas, Replica, index);
}

static inline Parcel replica_parcel(const Engine *engine, const Replica *replica) {
    return parcel_at(&engine->model, replica->parcel, replica->head.ledger.count);
}

static inline ReplicaTurn ensemble_turn(const Engine *engine, const ReplicaHead *head) {
    return replica_turn(&engine->model, &head->ledger, &head->ending, head->potential_step, engine->ensemble->horizon);
}

// ensemble.c
uint32_t ensemble_start_replica(Engine *engine);     // the next one, or NO_REPLICA
void ensemble_queue(Engine *engine, uint32_t index); // if it has a turn to take
void ensemble_weigh(Engine *engine, Replica *replica);
void replica_keep_absorbed(Replica *replica, const Absorbed *rows, uint32_t count);

// fleet.c
uint32_t fleet_most(const Engine *engine); // particles of a replica that it is worth running there now; 0 if none
bool fleet_is_busy(const FleetHost *host);
bool fleet_run(Engine *engine, double seconds, uint64_t max_steps, GError **error); // one launch
bool fleet_settle(Engine *engine, GError **error); // brings all its replicas and sums to the host

// berths.c
uint32_t fleet_capacity(const Engine *engine); // particles of a replica
bool fleet_ask_room(Engine *engine, Room wanted);
bool fleet_make_room(Engine *engine, GError **error); // opens the fleet, or gives it the room that was asked for
bool fleet_empty_table(Engine *engine, uint32_t places, GError **error);
void fleet_release(Engine *engine); // after fleet_settle, or with the engine

// parcels.c
void advise_huge_pages(char *memory, size_t bytes);
ParcelUnit *parcel_box_new(size_t bytes);                                  // a GRcBox, not set
void replica_keep_parcel(Replica *replica, ParcelUnit *parcel, void *box); // takes a reference; both may be null
void fleet_take_landed(Engine *engine);
bool fleet_upload_inbox(Engine *engine, GError **error); // with the parcels of its tickets

// solo.c
bool solo_load(Engine *engine, uint32_t index, GError **error); // into the engine's system, for a look
bool solo_run(Engine *engine, double seconds, uint64_t max_steps, const EngineHost *host, GError **error); // one turn
bool solo_park(Engine *engine, GError **error);

// merged.c
void merged_init(Merged *merged, const Model *model);
void merged_clear(Merged *merged);
ExactSum *merged_at(Merged *merged, const Model *model, uint64_t step);
void merged_add(Merged *merged, const Model *model, uint64_t step, const ExactSum *sums);
// Moves the steps before `end` into the engine's series, but for the last that there is.
void merged_take(Engine *engine, uint64_t end);
// Adds the rows of all steps to the engine's series, and changes nothing else.
void merged_show_rest(Engine *engine, bool with_potential);
// The swarm's history as it will be when all steps have been taken.
SwarmHistory merged_swarm(Engine *engine);

// results.c
void ensemble_release_absorbed(Engine *engine);
bool ensemble_emit_particles(Engine *engine, Nbody__Record__Kind kind, uint64_t step, bool forces,
                             const EngineHost *host, GError **error);
uint64_t ensemble_particles(const Ensemble *ensemble);
