// Parcels on the host: where they are kept, and their way to and from a fleet.
#include "kernels/replicas/ensemble.h"

#include <omp.h>
#include <sys/mman.h>

constexpr int COPY_BYTES_PER_THREAD = 6 << 20;

// Touching fresh memory costs several times as much as copying from a GPU, and huge pages save most of that.
void advise_huge_pages(char *memory, size_t bytes) {
    const size_t huge_page = 2 << 20, before = -(uintptr_t)memory % huge_page;
    if (bytes >= before + huge_page)
        madvise(memory + before, (bytes - before) / huge_page * huge_page, MADV_HUGEPAGE);
}

ParcelUnit *parcel_box_new(size_t bytes) {
    void *box = g_rc_box_alloc(bytes);
    advise_huge_pages(box, bytes);
    return box;
}

void replica_keep_parcel(Replica *replica, ParcelUnit *parcel, void *box) {
    g_clear_pointer(&replica->box, g_rc_box_release);
    replica->parcel = parcel;
    replica->box = box;
}

typedef struct {
    ParcelUnit *to;
    const ParcelUnit *from;
    size_t units;
} ParcelMove;

// The caller then copies the parcel to `place`, which lies in `box`.
static void take_parcel(Engine *engine, ParcelUnit *units, ParcelUnit *place, ParcelUnit *box) {
    Ensemble *ensemble = engine->ensemble;
    ReplicaHead *head = (ReplicaHead *)units, came = *head;
    Parcel parcel = parcel_at(&engine->model, units, came.ledger.count);
    Replica *replica = ensemble_replica(ensemble, came.replica);
    replica_keep_absorbed(replica, parcel.absorbed, came.ledger.absorbed_rows);
    head->ledger.absorbed_rows = head->halt = 0;
    head->wanted = (Room){};
    replica->head = came.is_unpopulated ? replica_head_at_start(came.replica) : *head;
    if (came.is_unpopulated)
        replica_keep_parcel(replica, nullptr, nullptr);
    else
        replica_keep_parcel(replica, place, g_rc_box_acquire(box));

    came.wanted.absorbed -= MIN(came.wanted.absorbed, came.ledger.absorbed_rows);

    // Run alone, a replica that has failed fails again, and says why.
    bool has_failed = came.is_unpopulated || came.halt == HALT_FAULT || came.halt == HALT_LIMIT;
    if (has_failed || (came.halt == HALT_ROOM && !fleet_ask_room(engine, came.wanted)))
        g_queue_push_tail(&ensemble->for_solo, GUINT_TO_POINTER(came.replica));
    else
        ensemble_queue(engine, came.replica);
}

static ParcelUnit *parcel_after(const Model *model, ParcelUnit *units) {
    const Ledger *ledger = &((const ReplicaHead *)units)->ledger;
    return units + parcel_units(model, ledger->count, ledger->absorbed_rows);
}

// Replicas with the same turn share a box, since they will give up their parcels at about the same time.
void fleet_take_landed(Engine *engine) {
    const Model *model = &engine->model;
    FleetHost *host = &engine->ensemble->fleet;
    ParcelUnit *end = host->landed + host->landed_units, *boxes[TURN_ENDED + 1] = {nullptr};
    size_t sizes[TURN_ENDED + 1] = {}, filled[TURN_ENDED + 1] = {};
    for (ParcelUnit *units = host->landed; units < end; units = parcel_after(model, units)) {
        const ReplicaHead *head = (const ReplicaHead *)units;
        sizes[ensemble_turn(engine, head)] += parcel_units(model, head->ledger.count, 0);
    }
    g_autoptr(GArray) moves = g_array_new(false, false, sizeof(ParcelMove));
    for (ParcelUnit *units = host->landed, *next; units < end; units = next) {
        const ReplicaHead *head = (const ReplicaHead *)units;
        ReplicaTurn turn = ensemble_turn(engine, head);
        next = parcel_after(model, units);
        if (!boxes[turn])
            boxes[turn] = parcel_box_new(sizes[turn] * sizeof(ParcelUnit));
        ParcelMove move = {boxes[turn] + filled[turn], units, parcel_units(model, head->ledger.count, 0)};
        g_array_append_val(moves, move);
        filled[turn] += move.units;
        take_parcel(engine, units, move.to, boxes[turn]);
    }
    // Most of the time goes on the kernel's clearing of fresh pages, which threads can share.
    size_t threads =
        CLAMP(host->landed_units * sizeof(ParcelUnit) / COPY_BYTES_PER_THREAD, 1, engine->device->processors);
#pragma omp parallel for num_threads(MIN((int)threads, omp_get_max_threads())) schedule(static)
    for (uint32_t i = 0; i < moves->len; i++) {
        ParcelMove move = g_array_index(moves, ParcelMove, i);
        memcpy(move.to, move.from, move.units * sizeof(ParcelUnit));
    }
    for (size_t i = 0; i < G_N_ELEMENTS(boxes); i++)
        g_clear_pointer(&boxes[i], g_rc_box_release);
    host->landed_units = 0;
}

// Small parcels are gathered, so that each upload is worth its call.
bool fleet_upload_inbox(Engine *engine, GError **error) {
    FleetHost *host = &engine->ensemble->fleet;
    g_autoptr(GArray) piece = g_array_new(false, false, sizeof(ParcelUnit));
    ParcelUnit *to = host->fleet.inbox;
    for (uint32_t i = 0; i < host->tickets->len; i++) {
        Ticket ticket = g_array_index(host->tickets, Ticket, i);
        if (ticket.parcel != NO_PARCEL) {
            const Replica *replica = ensemble_replica(engine->ensemble, ticket.replica);
            g_array_append_vals(piece, replica->parcel,
                                (guint)parcel_units(&engine->model, replica->head.ledger.count, 0));
        }
        if (piece->len < UPLOAD_BYTES / sizeof(ParcelUnit) && i + 1 < host->tickets->len)
            continue;
        if (!engine->backend->upload(engine->device, to, piece->data, piece->len * sizeof(ParcelUnit), error))
            return false;
        to += piece->len;
        g_array_set_size(piece, 0);
    }
    return true;
}
