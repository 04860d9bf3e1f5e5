// Streams a job to a client: the job, its rows, and its records, in chunks that are read off the loop and only as fast
// as the client takes them. Progress is never queued up: a slow client gets the latest.
#include "daemon/requests/requests.h"
#include "daemon/spool.h"
#include "proto/rows.h"

#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>

constexpr int CHUNKS_PER_FOLLOWER = 3; // one is read, one is sent, and libuv has yet to say that the third was
constexpr int CHUNKS_PER_USER = 8;     // bounds the daemon's memory, however many readers stall
constexpr int CHUNK_ROWS = 8192;

struct Follower {
    Connection *connection;
    Entry *entry; // null once it has stopped
    uint64_t id;
    Listener listener;
    Nbody__Follow wanted;
    uint32_t epoch;
    unsigned rewinds;

    bool info_due;
    bool job_due;
    uint64_t rows_offset;
    uint64_t rows_end;
    SpoolReader reader;
    uint64_t so_far;  // the spool's length at the start, where a stream that does not wait ends
    uint64_t read_to; // the limit up to which no whole record is left

    unsigned chunks;
    bool reading;
    bool starved;
};

typedef struct {
    uv_work_t request;
    Follower *follower;
    GByteArray *frames;
    uint64_t source; // the job, or for rows its submission
    uint64_t limit;
    uint64_t rows_offset;
    SpoolReader reader;
    GBytes *inlined;
    SpoolStatus status;
} Chunk;

static void follower_clear(void *context) {
    connection_release(((Follower *)context)->connection);
}

void follower_stop(Follower *follower) {
    if (!follower->entry)
        return;
    Connection *connection = follower->connection;
    if (follower->starved)
        g_queue_remove(&connection->user->starved, follower);
    entry_unlisten(g_steal_pointer(&follower->entry), &follower->listener);
    connection->follower = nullptr;
    g_rc_box_release_full(follower, follower_clear);
}

// The reply that ends a stream is always followed by the channel's callback, which takes up the next request.
static void fail(Follower *follower, const char *trouble) {
    connection_send_error(follower->connection, NBODY_ERROR_FAILED, "job %" PRIu64 ": %s", follower->id, trouble);
    follower_stop(follower);
}

static uint64_t spool_limit(const Follower *follower) {
    const Nbody__StoredJob *stored = follower->entry->stored;
    if (state_has_ended(stored->info->state))
        return stored->open_length + stored->closing_length;
    return follower->wanted.wait ? stored->open_length : MIN(stored->open_length, follower->so_far);
}

static void begin(Follower *follower) {
    const Entry *entry = follower->entry;
    follower->epoch = entry->info->epoch;
    follower->rewinds = entry->rewinds;
    follower->job_due = follower->wanted.job;
    follower->rows_offset = entry->stored->rows_offset;
    follower->rows_end = follower->rows_offset + (follower->wanted.rows ? entry->stored->rows_length : 0);
    follower->reader = (SpoolReader){};
    follower->so_far = entry->stored->open_length;
    follower->read_to = 0;
    follower->info_due = false;
    connection_send_info(follower->connection, entry);
}

static void restart(Follower *follower) {
    connection_send(follower->connection, REPLY(RESTART, restart, &(Nbody__Empty)NBODY__EMPTY__INIT));
    begin(follower);
}

static void on_chunk_sent(void *context) {
    Chunk *chunk = context;
    Follower *follower = chunk->follower;
    User *user = follower->connection->user;
    follower->chunks--;
    user->chunks--;
    g_bytes_unref(chunk->inlined);
    g_free(chunk);
    // Those who wait are woken through their entries, so that no follower runs inside another.
    for (Follower *starved; (starved = g_queue_pop_head(&user->starved));) {
        starved->starved = false;
        entry_changed(starved->entry);
    }
    g_rc_box_release_full(follower, follower_clear);
}

// Null if the follower has to wait for one.
static Chunk *chunk_new(Follower *follower) {
    User *user = follower->connection->user;
    if (follower->chunks >= CHUNKS_PER_FOLLOWER)
        return nullptr;
    if (user->chunks >= CHUNKS_PER_USER) {
        if (!follower->starved)
            g_queue_push_tail(&user->starved, follower);
        follower->starved = true;
        return nullptr;
    }
    user->chunks++;
    follower->chunks++;
    follower->reading = true;
    Chunk *chunk = g_new0(Chunk, 1);
    chunk->follower = g_rc_box_acquire(follower);
    chunk->frames = g_byte_array_new();
    return chunk;
}

static void send_chunk(Chunk *chunk, const char *trouble) {
    Follower *follower = g_rc_box_acquire(chunk->follower);
    if (!follower->entry || follower->connection->refused_at != 0)
        g_byte_array_set_size(chunk->frames, 0);
    channel_send_frames(&follower->connection->channel, chunk->frames, on_chunk_sent, chunk);
    if (follower->entry && trouble)
        fail(follower, trouble);
    else if (follower->entry)
        follower_pump(follower);
    g_rc_box_release_full(follower, follower_clear);
}

static void on_bodies_read(void *context, JobBodies *bodies, const char *failure) {
    Chunk *chunk = context;
    Follower *follower = chunk->follower;
    Entry *entry = follower->entry;
    follower->reading = false;
    if (entry && !failure && follower->job_due) {
        Nbody__PackedJobReply reply = NBODY__PACKED_JOB_REPLY__INIT;
        reply.job = bytes_as_field(bodies->job);
        frame_append(chunk->frames, &reply.base);
        follower->job_due = false;
    }
    if (entry && !failure && entry->stored->inlined && !entry->bodies.spool && !entry->committing) {
        entry->bodies.spool = g_steal_pointer(&bodies->spool);
        failure = entry->bodies.spool || chunk->frames->len > 0 ? nullptr : "its stored results are lost";
    }
    send_chunk(chunk, failure);
}

static void read_rows(uv_work_t *request) {
    Chunk *chunk = (Chunk *)request;
    Path path = path_of_rows(chunk->source);
    ProtobufCBinaryData rows = {.len = chunk->limit - chunk->rows_offset};
    g_autofree uint8_t *bytes = rows.data = g_malloc(rows.len);
    int fd = open(path.text, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return;
    if (file_read_at(fd, bytes, rows.len, chunk->rows_offset))
        frame_append(chunk->frames, &REPLY(ROWS, rows, rows).base);
    close(fd);
}

static void on_rows_read(uv_work_t *request, [[maybe_unused]] int status) {
    Chunk *chunk = (Chunk *)request;
    chunk->follower->reading = false;
    chunk->follower->rows_offset = chunk->limit;
    send_chunk(chunk, chunk->frames->len > 0 ? nullptr : "the stored rows of its particle files are lost");
}

static void read_records(uv_work_t *request) {
    Chunk *chunk = (Chunk *)request;
    chunk->status = spool_read(&chunk->reader, chunk->source, chunk->inlined, chunk->limit, chunk->frames);
}

static bool read_next(Follower *follower);

static bool is_held_up(const Follower *follower) {
    const Connection *connection = follower->connection;
    return follower->entry->committing || connection->channel.closing || connection->refused_at != 0;
}

static void on_records_read(uv_work_t *request, [[maybe_unused]] int status) {
    Chunk *chunk = (Chunk *)request;
    Follower *follower = chunk->follower;
    const Entry *entry = follower->entry;
    follower->reader = chunk->reader;
    if (chunk->status != SPOOL_MORE)
        follower->read_to = chunk->limit;
    // A spool that a worker has cut back, or that lost its tail in a crash, is no fault: the rest will be made again.
    bool was_cut = !entry || entry->loading || entry->rewinds != follower->rewinds;
    bool is_lost = !was_cut && (chunk->status == SPOOL_DAMAGED ||
                                (chunk->status == SPOOL_SHORT && entry->stored->closing_length > 0));
    if (was_cut && chunk->status != SPOOL_END)
        follower->read_to = 0;
    g_autofree char *trouble =
        is_lost ? g_strdup_printf("its stored results are damaged after step %" PRIu64, chunk->reader.last_step)
                : nullptr;
    // Sending takes as long as reading, so the next chunk is started first.
    follower->reading = false;
    if (chunk->status == SPOOL_MORE && !was_cut && !entry->stored->inlined && entry->info->epoch == follower->epoch &&
        !is_held_up(follower))
        read_next(follower);
    send_chunk(chunk, trouble);
}

// Starts on the next chunk if it can, and tells whether there is any left.
static bool read_next(Follower *follower) {
    Entry *entry = follower->entry;
    uv_loop_t *loop = &entry->service->loop;
    uint64_t limit = spool_limit(follower);
    bool rows_due = follower->rows_offset < follower->rows_end;
    bool records_due = follower->wanted.records && follower->read_to < limit;
    if (!follower->job_due && !rows_due && (!records_due || entry->loading))
        return records_due;
    Chunk *chunk = chunk_new(follower);
    if (!chunk)
        return true;
    if (follower->job_due || (!rows_due && entry->stored->inlined && !entry->bodies.spool)) {
        entry_read_bodies(entry, on_bodies_read, chunk);
    } else if (rows_due) {
        chunk->source = entry->stored->submission;
        chunk->rows_offset = follower->rows_offset;
        chunk->limit = MIN(follower->rows_end, follower->rows_offset + CHUNK_ROWS * sizeof(Particle));
        uv_queue_work(loop, &chunk->request, read_rows, on_rows_read);
    } else {
        chunk->source = follower->id;
        chunk->limit = limit;
        chunk->reader = follower->reader;
        chunk->inlined = entry->stored->inlined ? g_bytes_ref(entry->bodies.spool) : nullptr;
        uv_queue_work(loop, &chunk->request, read_records, on_records_read);
    }
    return true;
}

// A job that went back to a checkpoint and then ended there leaves a client with rows that it never made again.
static bool is_ahead_of_job(const Follower *follower) {
    for (int kind = 0; follower->wanted.records && kind < SPOOL_MAX_KINDS; kind++)
        if (follower->reader.cursors[kind].step > follower->reader.last_step)
            return true;
    return false;
}

static void send_info_if_due(Follower *follower) {
    const Nbody__JobInfo *info = follower->entry->info;
    if (!follower->info_due || state_has_ended(info->state) || follower->connection->channel.unsent > 0 ||
        follower->job_due || follower->rows_offset < follower->rows_end)
        return;
    follower->info_due = false;
    connection_send_info(follower->connection, follower->entry);
}

void follower_pump(Follower *follower) {
    Connection *connection = follower->connection;
    const Entry *entry = follower->entry;
    if (is_held_up(follower))
        return;
    if (follower->reading) {
        if (follower->epoch == entry->info->epoch)
            send_info_if_due(follower);
        return;
    }
    if (entry->removed) {
        fail(follower, "it has been removed");
        return;
    }
    if (follower->epoch != entry->info->epoch && (follower->wanted.job || follower->wanted.records))
        restart(follower);
    if (follower->rewinds != entry->rewinds) {
        follower->rewinds = entry->rewinds;
        follower->reader.offset = follower->reader.last_step = follower->read_to = 0;
    }
    bool has_ended = state_has_ended(entry->info->state);
    bool is_reading = read_next(follower);
    if (!is_reading && has_ended && is_ahead_of_job(follower)) {
        restart(follower);
        is_reading = read_next(follower);
    }
    if (!is_reading && (has_ended || !follower->wanted.wait)) {
        connection_send_info(connection, entry);
        connection_send(connection, REPLY(END, end, &(Nbody__Empty)NBODY__EMPTY__INIT));
        follower_stop(follower);
    } else {
        send_info_if_due(follower);
    }
}

static void on_entry_change(void *context) {
    Follower *follower = context;
    follower->info_due = true;
    follower_pump(follower);
}

static void start_following(Connection *connection, Entry *entry, const Nbody__Follow *follow) {
    Follower *follower = connection->follower = g_rc_box_new0(Follower);
    follower->connection = connection_hold(connection);
    follower->entry = entry;
    follower->id = follow->id;
    follower->wanted = *follow;
    entry_listen(entry, &follower->listener, on_entry_change, follower);
    if (follow->n_cursors > 0 && follow->epoch != entry->info->epoch) {
        restart(follower);
    } else {
        begin(follower);
        for (size_t i = 0; i < follow->n_cursors; i++) {
            const Nbody__Cursor *cursor = follow->cursors[i];
            follower->reader.cursors[cursor->kind % SPOOL_MAX_KINDS] = (SpoolCursor){true, cursor->rows, cursor->step};
        }
    }
    follower_pump(follower);
}

static void on_found(void *context, Entry **entry, const char *failure) {
    Connection *connection = context;
    const Nbody__Follow *follow = connection->request->follow;
    g_autoptr(GError) error = nullptr;
    if (failure)
        connection_send_error(connection, NBODY_ERROR_FAILED, "%s", failure);
    else if (!connection_check_job(connection, *entry, follow->id, follow->job || follow->rows || follow->records,
                                   &error))
        connection_send_error(connection, error->code, "%s", error->message);
    else if (!connection->channel.closing)
        start_following(connection, *entry, follow);
    connection_finish_request(connection);
}

void request_follow(Connection *connection) {
    entries_find(connection->service, &connection->request->follow->id, 1, on_found, connection);
}
