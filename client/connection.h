// The line to a daemon: its socket, ssh to its host, or a private daemon of our own.
#pragma once

#include "client/options.h"
#include "proto/frame.h"
#include "proto/protocol.pb-c.h"

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Nbody__Reply, frame_free)

typedef struct Connection Connection;

// Whether the options, the environment or this machine's set-up say that there is a daemon to use.
bool connection_has_daemon(const Options *options);

Connection *connection_open(const Options *options, GError **error);
Connection *connection_open_private(const char *state_folder, const char *backend, GError **error);

// connection_open in two parts, between which the daemon answers while the caller does other work. Only the second
// reports a failure.
Connection *connection_dial(const Options *options);
bool connection_establish(Connection *connection, GError **error);

// A private daemon has checkpointed and ended when this returns.
void connection_close(Connection *connection);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Connection, connection_close)

// If *error says that the daemon went away, waits for it to come back, clears the error and gives true.
bool connection_recover(Connection *connection, GError **error);

bool connection_send(Connection *connection, const Nbody__Request *request, GError **error);

// An Error from the daemon is given as an error, and so is a pending signal.
Nbody__Reply *connection_receive(Connection *connection, GError **error);

// Sends a request and receives its one reply, which must be of the kind expected.
Nbody__Reply *connection_ask(Connection *connection, const Nbody__Request *request, Nbody__Reply__BodyCase expected,
                             GError **error);

// The daemon's socket on this machine with nothing said on it, or -1.
int connection_open_socket(const Options *options, GError **error);

// A request with one part: `Nbody__Request request = REQUEST(SHOW, show, id);`
#define REQUEST(KIND, member, value)                                                                                   \
    {PROTOBUF_C_MESSAGE_INIT(&nbody__request__descriptor), .body_case = NBODY__REQUEST__BODY_##KIND, .member = (value)}
