// A client's connection: who is at the other end, and its requests, taken one at a time.
#pragma once

#include "daemon/channel.h"
#include "daemon/entry.h"

typedef struct Follower Follower;
typedef struct Submission Submission;

typedef struct {
    Service *service;
    User *user;
    bool is_admin;
    Channel channel;
    GList link; // in service->connections

    bool greeted;
    bool dispatching;
    bool busy;               // `request` has not been answered yet
    Nbody__Request *request; // being answered, or waiting for the stream to end
    Follower *follower;
    Submission *submission; // that waits for its next Upload

    size_t buffered;   // what it counts for in user->buffered_bytes
    size_t unwritten;  // bytes that waited for the client at the last look
    double written_at; // when that last changed
    double refused_at; // when it was sent its last words, or 0
} Connection;

// A Reply whose body is `field`, in capitals and as it is.
#define REPLY(FIELD, field, value)                                                                                     \
    ((Nbody__Reply){.base = PROTOBUF_C_MESSAGE_INIT(&nbody__reply__descriptor),                                        \
                    .body_case = NBODY__REPLY__BODY_##FIELD,                                                           \
                    .field = (value)})

// Accepts a connection from `listener`, or takes standard input if that is null.
void connection_open(Service *service, uv_stream_t *listener);

// Closes connections that have stalled in a way that costs others.
void connections_supervise(Service *service);

// A connection's memory outlasts its socket for as long as a request or a reference holds it.
Connection *connection_hold(Connection *connection);
void connection_release(Connection *connection);

void connection_send(Connection *connection, Nbody__Reply reply);
void connection_send_error(Connection *connection, NbodyError code, const char *format, ...) G_GNUC_PRINTF(3, 4);

// Sends an error, and hangs up.
void connection_refuse(Connection *connection, const GError *error);

// A handler calls this once, when it has answered. It frees the request, and may free the connection.
void connection_finish_request(Connection *connection);

// Takes up the requests that are waiting.
void connection_dispatch(Connection *connection);

bool connection_owns(const Connection *connection, const Nbody__JobInfo *info);

// Checks that `entry`, as found for `id`, is a job and, if `must_own`, one that the client may read and change.
bool connection_check_job(const Connection *connection, const Entry *entry, uint64_t id, bool must_own, GError **error);
