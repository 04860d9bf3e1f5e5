// A replica between its turns on the device, and what it is to do next.
#pragma once

#include "kernels/step/system.h"

// A system's state, but for its particles and its induced charges. Checkpoints hold these very bytes.
typedef struct __attribute__((aligned(16))) {
    Ledger ledger; // absorbed_rows counts those in the parcel
    Ending ending;
    double removed_energy, potential_energy;
    uint64_t potential_step;
    GasTotals gas;
    double yield[YIELD_INDUCED];
    uint32_t replica;

    // Why it left a berth.
    uint32_t halt;
    Room wanted;
    uint32_t is_unpopulated; // its first particles could not be made
} ReplicaHead;

// A parcel is a head, the replica's last row of the series, its induced charges, its slots, and the rows of absorbed
// particles that it has gathered. Each part is a whole number of these units.
typedef Piece ParcelUnit;

typedef struct {
    ReplicaHead *head;
    double *last_row, *induced;
    Slot *slots;
    Absorbed *absorbed;
} Parcel;

PORTABLE size_t parcel_fixed_units(const Model *model) {
    return sizeof(ReplicaHead) / sizeof(ParcelUnit) + (row_columns(model) + yield_sums(model) - YIELD_INDUCED + 1) / 2;
}

PORTABLE size_t parcel_units(const Model *model, uint32_t particles, uint32_t absorbed) {
    return parcel_fixed_units(model) + (particles * sizeof(Slot) + absorbed * sizeof(Absorbed)) / sizeof(ParcelUnit);
}

PORTABLE Parcel parcel_at(const Model *model, ParcelUnit *units, uint32_t particles) {
    double *row = (double *)((ReplicaHead *)units + 1);
    Slot *slots = (Slot *)(units + parcel_fixed_units(model));
    Parcel parcel = {(ReplicaHead *)units, row, row + row_columns(model), slots, (Absorbed *)(slots + particles)};
    return parcel;
}

PORTABLE ReplicaHead replica_head_at_start(uint32_t replica) {
    ReplicaHead head;
    memset(&head, 0, sizeof head);
    head.replica = replica;
    head.potential_step = head.ending.closed_step = NO_STEP;
    return head;
}

PORTABLE ReplicaHead replica_head_of(const System *system) {
    ReplicaHead head = replica_head_at_start(system->replica);
    head.ledger = system->ledger;
    head.ledger.series_rows = 0;
    head.ending = system->ending;
    head.removed_energy = system->removed_energy;
    head.potential_energy = system->potential_energy;
    head.potential_step = system->potential_step;
    head.gas = system->gas;
    memcpy(head.yield, system->yield, sizeof head.yield);
    return head;
}

// `induced` is null for zeros.
PORTABLE void replica_enter(const Model *model, System *system, const ReplicaHead *head, const double *induced) {
    system->replica = head->replica;
    system->ledger = head->ledger;
    system->ending = head->ending;
    system->removed_energy = head->removed_energy;
    system->potential_energy = head->potential_energy;
    system->potential_step = head->potential_step;
    system->gas = head->gas;
    for (uint32_t i = 0; i < yield_sums(model); i++)
        system->yield[i] = i < YIELD_INDUCED ? head->yield[i] : induced ? induced[i - YIELD_INDUCED] : 0;
}

// Replicas wait for each other at these steps: for a snapshot, and so that the rows that are being merged stay few.
// One that coasts writes few rows, and waits only for the snapshot.
typedef struct {
    uint64_t snapshot, rows;
} Horizon;

typedef enum {
    TURN_OBSERVE, // evaluate the potential energy
    TURN_STEP,
    TURN_CLOSE, // write the last row
    TURN_WAIT,
    TURN_ENDED,
} ReplicaTurn;

PORTABLE ReplicaTurn replica_turn(const Model *model, const Ledger *ledger, const Ending *ending,
                                  uint64_t potential_step, Horizon horizon) {
    bool is_over = system_end(model, ledger, ending) != END_NONE;
    if ((is_over || ledger_is_observed(model, ledger)) && potential_step != ledger->step)
        return TURN_OBSERVE;
    if (is_over)
        return ending->closed_step == ledger->step ? TURN_ENDED : TURN_CLOSE;
    bool waits = ledger->step + ledger_stride(model, ledger) > horizon.snapshot ||
                 (!ledger->coasting && ledger->step >= horizon.rows);
    return waits ? TURN_WAIT : TURN_STEP;
}
