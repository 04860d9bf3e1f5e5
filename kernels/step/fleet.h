// Many small replicas in one launch. Each berth is a system, run by a small team of its own or by a crew. It takes a
// ticket, runs that replica until it ends, has to wait or outgrows the berth, leaves it in the outbox, and takes the
// next. A replica that is under way when the launch ends stays aboard for the next.
#pragma once

#include "kernels/step/merge.h"
#include "kernels/step/replica.h"

// A berth runs at most this many steps between merges.
constexpr int BERTH_STEPS = 31;
constexpr int BERTH_ROWS = BERTH_STEPS + 1;

typedef struct __attribute__((aligned(16))) {
    System system;       // row 0 of its series is the last that was merged
    uint64_t swarm_from; // the swarm's rows from this step on are not merged yet
    uint64_t said;       // by the team's leader, to the others
    uint32_t chunk;      // steps to run at once
    bool is_occupied, is_leaving, is_unpopulated;
    bool is_merged[BERTH_ROWS + BERTH_STEPS]; // of the rows, and then of the swarm's
} Berth;

constexpr uint32_t NO_PARCEL = UINT32_MAX;

typedef struct {
    uint32_t replica;
    uint32_t parcel; // its place in the inbox, or NO_PARCEL for a replica that has yet to start
} Ticket;

typedef struct {
    uint32_t tickets_taken, outbox_asked; // either may count past what there is
    uint64_t outbox_filled;
    uint32_t aboard; // replicas, as the launch ends
    uint32_t table_is_full;
    uint32_t calls_host; // above 0 if the launch should end soon: to empty the table or the outbox, or to make room
} FleetCounters;

// Whether the berths can be run by crews (kernels/step/crew.h).
PORTABLE bool model_suits_crews(const Model *model) {
    return model->law == LAW_NONE && (model->gas.component_count == 0 || model->source_count == 0);
}

// The arguments of a launch. All pointers are to the back end's memory.
typedef struct {
    Berth *berths;
    uint32_t berth_count, busy; // `busy` of them will have work
    FleetCounters *counters;
    ReplicaHead *aboard; // of those replicas, in any order
    const Ticket *tickets;
    uint32_t ticket_count;
    ParcelUnit *inbox, *outbox;
    uint32_t inbox_units, outbox_units;
    MergeTable table;

    // How a replica starts: these slots, of which the shapes then fill their own.
    const Slot *first_slots;
    const Order *shapes;
    uint32_t first_count, shape_count;

    Horizon horizon;
    uint32_t most; // a larger replica leaves
    bool evicts;   // every replica leaves
    bool stops_at_limit;
    uint64_t nanoseconds, max_steps; // for each berth
} Fleet;
