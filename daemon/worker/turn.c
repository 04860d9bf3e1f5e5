#include "daemon/worker/turn.h"

#include "daemon/spool.h"
#include "daemon/worker/checkpoint.h"

#include <poll.h>
#include <unistd.h>

// A job whose spool and checkpoint each stay under this, and that ends before its first report, leaves no file:
// the daemon stores both in a commit that it shares with other jobs.
constexpr int INLINE_BYTES = 64 << 10;

constexpr int FLUSH_BYTES = 2 << 20; // enough to be worth another thread's while

// Periodic checkpoints are this many times their own cost apart, which keeps them under 2% of the run.
constexpr int CHECKPOINT_SPACING = 60;

volatile sig_atomic_t fault_wanted;

typedef struct {
    const Nbody__Assignment *assignment;
    Nbody__Order__Stop stop;
    Nbody__Job *job;
    GMappedFile *rows;
    Engine *engine;
    EngineHost host;
    SpoolWriter spool;
    GBytes *inline_checkpoint;
    uint64_t checkpoint_bytes; // of both files
    uint64_t closing_length;
    bool saved;          // the checkpoint holds the engine's state
    bool closes_quickly; // which is how an interruption ends, and so is not interrupted
    bool in_snapshot;    // the last call from the engine was with a piece of one
    double saved_at;
    double save_seconds;
    double reported_at;
    GError *error;   // why the turn cannot go on
    GError *failure; // why the simulation cannot
} Turn;

static Nbody__Order *order_receive(void) {
    Nbody__Order *order = frame_receive(WORKER_CHANNEL_FD, &nbody__order__descriptor, nullptr);
    if (!order)
        _exit(0);
    return order;
}

void report_send(const Nbody__Report *report) {
    if (!frame_send(WORKER_CHANNEL_FD, &report->base, nullptr))
        _exit(0);
}

static void beat(Turn *turn, bool patient) {
    Nbody__Report report = NBODY__REPORT__INIT;
    report.kind = NBODY__REPORT__KIND__BEAT;
    SET_FIELD(&report, patient, patient);
    report_send(&report);
    turn->reported_at = seconds_monotonic();
}

static void report_state(Turn *turn, Nbody__Report__Kind kind, const char *text) {
    Nbody__Report report = NBODY__REPORT__INIT;
    report.kind = kind;
    report.text = (char *)text;
    if (turn->engine && !turn->error) {
        report.progress = (Nbody__Progress *)engine_progress(turn->engine);
        SET_FIELD(&report, open_length, spool_length(&turn->spool) - turn->closing_length);
        SET_FIELD(&report, closing_length, turn->closing_length);
        SET_FIELD(&report, result_bytes, spool_length(&turn->spool) + turn->checkpoint_bytes);
        if (turn->save_seconds > 0)
            SET_FIELD(&report, save_seconds, turn->save_seconds);
        if (turn->inline_checkpoint) {
            SET_FIELD(&report, spool, ((ProtobufCBinaryData){turn->spool.buffer->len, turn->spool.buffer->data}));
            SET_FIELD(&report, checkpoint, bytes_as_field(turn->inline_checkpoint));
        }
    }
    report_send(&report);
    turn->reported_at = seconds_monotonic();
}

static void take_orders(Turn *turn) {
    struct pollfd channel = {WORKER_CHANNEL_FD, POLLIN, 0};
    while (poll(&channel, 1, 0) > 0) {
        Nbody__Order *order = order_receive();
        turn->stop = MAX(turn->stop, order->stop);
        frame_free(order);
    }
}

static void beat_if_due(Turn *turn) {
    if (seconds_monotonic() - turn->reported_at > 2 * turn->assignment->report_interval)
        beat(turn, false);
}

static bool on_heartbeat(void *context) {
    Turn *turn = context;
    beat_if_due(turn);
    take_orders(turn);
    // A job that was cancelled in the middle of a snapshot would keep a part of it as if that were the whole.
    bool must_go_on = turn->closes_quickly || turn->in_snapshot;
    turn->in_snapshot = false;
    return must_go_on || turn->stop < NBODY__ORDER__STOP__INTERRUPT;
}

static bool on_record(void *context, const Nbody__Record *record) {
    Turn *turn = context;
    spool_append(&turn->spool, record);
    turn->in_snapshot = record->kind == NBODY__RECORD__KIND__SNAPSHOT;
    beat_if_due(turn);
    size_t most_buffered = turn->spool.fd < 0 ? INLINE_BYTES : FLUSH_BYTES;
    return !turn->error && (turn->spool.buffer->len <= most_buffered || spool_start_flush(&turn->spool, &turn->error));
}

static void measure_checkpoints(Turn *turn) {
    Path current = path_of_job(turn->assignment->id, FILE_CHECKPOINT);
    Path previous = path_of_job(turn->assignment->id, FILE_PREVIOUS);
    turn->checkpoint_bytes = file_size(current.text) + file_size(previous.text);
}

static bool save(Turn *turn) {
    if (turn->saved)
        return true;
    double start = seconds_monotonic();
    beat(turn, true);
    turn->saved = spool_sync(&turn->spool, &turn->error) &&
                  checkpoint_write(turn->assignment->id, turn->engine, spool_length(&turn->spool), &turn->error);
    measure_checkpoints(turn);
    turn->saved_at = seconds_monotonic();
    turn->save_seconds = turn->saved_at - start;
    return turn->saved;
}

// An inlined job that carries on does so from files, like any other.
static bool write_inlined_files(const Nbody__Assignment *assignment, GError **error) {
    Path checkpoint = path_of_job(assignment->id, FILE_CHECKPOINT);
    if (!assignment->has_checkpoint || file_size(checkpoint.text) > 0)
        return true;
    SpoolWriter spool;
    bool written = spool_writer_open(&spool, assignment->id, 0, error);
    g_byte_array_append(spool.buffer, assignment->spool.data, assignment->spool.len);
    written = written && spool_sync(&spool, error);
    spool_writer_close(&spool);
    return written && checkpoint_write_packed(assignment->id, assignment->checkpoint, error);
}

static bool load_inputs(Turn *turn, const Particle **rows) {
    const Nbody__Assignment *assignment = turn->assignment;
    turn->job = frame_unpack(&nbody__job__descriptor, assignment->job.data, assignment->job.len, &turn->error);
    if (!turn->job || !job_resolve(turn->job, nullptr, &turn->error))
        return false;
    uint64_t count = job_file_row_count(turn->job);
    if (count == 0)
        return true;
    Path path = path_of_rows(assignment->submission);
    turn->rows = g_mapped_file_new(path.text, false, nullptr);
    if (!turn->rows || g_mapped_file_get_length(turn->rows) < assignment->rows_offset + count * sizeof(Particle))
        return refuse(&turn->error, NBODY_ERROR_FAILED,
                      "the stored rows of its particle files are lost: submit it again");
    *rows = (const Particle *)(g_mapped_file_get_contents(turn->rows) + assignment->rows_offset);
    size_t bad_row;
    if (job_check_rows(turn->job, *rows, count, &bad_row, &turn->error))
        return true;
    g_prefix_error(&turn->error, "row %zu of its particle files: ", bad_row + 1);
    return false;
}

// Leaves turn->engine null, with no error, for a job that is only to be closed and has no checkpoint.
static bool load(Turn *turn, Device *device) {
    const Nbody__Assignment *assignment = turn->assignment;
    const Particle *rows = nullptr;
    if (!load_inputs(turn, &rows) || !write_inlined_files(assignment, &turn->error))
        return false;

    Checkpoint checkpoint;
    bool damaged = false;
    if (!checkpoint_open(&checkpoint, assignment->id, &damaged, &turn->error))
        return false;
    turn->saved = checkpoint.bytes != nullptr;
    uint64_t length = checkpoint.spool_length;
    if (turn->saved) {
        turn->engine =
            engine_load(device, turn->job, rows, assignment->memory_limit, checkpoint_read, &checkpoint, &turn->error);
        measure_checkpoints(turn);
    } else if (turn->stop != NBODY__ORDER__STOP__CLOSE) {
        turn->engine = engine_create(device, turn->job, rows, assignment->memory_limit, &turn->error);
    }
    checkpoint_close(&checkpoint);
    if (!turn->engine || !spool_writer_open(&turn->spool, assignment->id, length, &turn->error))
        return false;
    turn->saved_at = seconds_monotonic();
    report_state(turn, NBODY__REPORT__KIND__STARTED,
                 damaged ? "its last checkpoint was damaged, so it went back to an earlier state" : nullptr);
    return true;
}

// Steps until the job ends or is to stop. A fault of the device or the disk is left in turn->error.
static EngineStatus advance(Turn *turn, Device *device) {
    const Nbody__Assignment *assignment = turn->assignment;
    while (turn->stop == NBODY__ORDER__STOP__NONE) {
        if (fault_wanted)
            device_provoke_fault(device);
        turn->saved = false;
        EngineStatus status =
            engine_advance(turn->engine, assignment->report_interval, UINT64_MAX, &turn->host, &turn->failure);
        if (!turn->error && g_error_matches(turn->failure, NBODY_ERROR, NBODY_ERROR_DEVICE))
            turn->error = g_steal_pointer(&turn->failure);
        if (status != ENGINE_RUNNING)
            return status;
        double spacing = MAX(assignment->checkpoint_interval, CHECKPOINT_SPACING * turn->save_seconds);
        bool due = seconds_monotonic() - turn->saved_at >= spacing;
        if (due ? !save(turn) : !spool_flush(&turn->spool, &turn->error))
            break;
        report_state(turn, due ? NBODY__REPORT__KIND__CHECKPOINTED : NBODY__REPORT__KIND__PROGRESS, nullptr);
        take_orders(turn);
    }
    return ENGINE_INTERRUPTED;
}

// Appends the closing records. If an order to close comes while they are being worked out, they are made the quick way.
static bool append_closing_records(Turn *turn, bool quick) {
    uint64_t open_length = spool_length(&turn->spool);
    g_autoptr(GError) error = nullptr;
    turn->closes_quickly = quick;
    if (engine_finish(turn->engine, quick, &turn->host, &error) == ENGINE_DONE && !turn->error) {
        turn->closing_length = spool_length(&turn->spool) - open_length;
        return true;
    }
    if (error && !turn->error)
        turn->error = g_steal_pointer(&error);
    return !turn->error && spool_cut(&turn->spool, open_length, &turn->error) && !quick &&
           turn->stop == NBODY__ORDER__STOP__CLOSE && append_closing_records(turn, true);
}

// Stores the state from just before the closing records, from which the job can be extended, and then those records.
// False with no error if an order to stop came first, which leaves the job parked.
static bool close_job(Turn *turn, bool quick) {
    uint64_t id = turn->assignment->id;
    g_autoptr(GBytes) packed = nullptr;
    if (turn->spool.fd < 0 && !turn->saved && engine_save_size(turn->engine) <= INLINE_BYTES)
        packed = checkpoint_pack(id, turn->engine, spool_length(&turn->spool), &turn->error);
    else
        save(turn);
    if (turn->error)
        return false;
    if (!append_closing_records(turn, quick)) {
        if (!turn->error)
            save(turn);
        return false;
    }
    if (packed && turn->spool.fd < 0) {
        turn->checkpoint_bytes = g_bytes_get_size(packed);
        turn->inline_checkpoint = g_steal_pointer(&packed);
        return true;
    }
    beat(turn, true);
    if (!spool_sync(&turn->spool, &turn->error) ||
        (packed && !checkpoint_write_packed(id, bytes_as_field(packed), &turn->error)))
        return false;
    Path previous = path_of_job(id, FILE_PREVIOUS);
    unlink(previous.text);
    measure_checkpoints(turn);
    return true;
}

// How the turn ends, unless turn->error is set.
static Nbody__Report__Kind run(Turn *turn, Device *device) {
    if (!load(turn, device))
        return NBODY__REPORT__KIND__CLOSED;
    EngineStatus status = advance(turn, device);
    // Clients can read the last records while the checkpoint is written.
    if (status == ENGINE_DONE && !turn->error && turn->spool.fd >= 0 && spool_flush(&turn->spool, &turn->error))
        report_state(turn, NBODY__REPORT__KIND__PROGRESS, nullptr);
    if (turn->error)
        return NBODY__REPORT__KIND__FAILED;
    if (status == ENGINE_INTERRUPTED && turn->stop != NBODY__ORDER__STOP__CLOSE) {
        save(turn);
        return NBODY__REPORT__KIND__PARKED;
    }
    if (!close_job(turn, status != ENGINE_DONE))
        return NBODY__REPORT__KIND__PARKED;
    if (status == ENGINE_FAILED)
        return NBODY__REPORT__KIND__FAILED;
    // Closing records that were made the quick way lack their forces, even if the last step had been taken.
    return turn->closes_quickly ? NBODY__REPORT__KIND__CLOSED : NBODY__REPORT__KIND__DONE;
}

bool turn_take(Device *device, const Nbody__Order *order) {
    Turn turn = {.assignment = order->assignment,
                 .stop = order->stop,
                 .save_seconds = order->assignment->save_seconds,
                 .host = {on_record, on_heartbeat, &turn}};
    Nbody__Report__Kind kind = run(&turn, device);
    const char *text = turn.failure ? turn.failure->message : nullptr;
    if (turn.error) {
        text = turn.error->message;
        kind = turn.error->domain == G_FILE_ERROR       ? NBODY__REPORT__KIND__UNSTORED
               : turn.error->code == NBODY_ERROR_DEVICE ? NBODY__REPORT__KIND__FAULT
                                                        : NBODY__REPORT__KIND__FAILED;
    } else if (kind == NBODY__REPORT__KIND__DONE) {
        text = engine_reason(turn.engine);
    }
    report_state(&turn, kind, text);
    if (kind == NBODY__REPORT__KIND__FAULT)
        return false;

    g_clear_pointer(&turn.engine, engine_free);
    g_clear_pointer(&turn.rows, g_mapped_file_unref);
    g_clear_pointer(&turn.inline_checkpoint, g_bytes_unref);
    g_clear_error(&turn.error);
    g_clear_error(&turn.failure);
    spool_writer_close(&turn.spool);
    frame_free(turn.job);
    return true;
}
