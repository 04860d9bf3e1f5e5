// A handler for each kind of request. It answers connection->request, now or later, and then finishes it.
#pragma once

#include "daemon/connection.h"

// submit.c
void request_submit(Connection *connection);
void request_upload(Connection *connection);
void submission_abandon(Submission *submission);

// Resolves a job, checks that some device can hold it, and packs it.
GBytes *job_admit(Service *service, Nbody__Job *job, GError **error);

// follow.c
void request_follow(Connection *connection);
void follower_pump(Follower *follower);
void follower_stop(Follower *follower);

// query.c
void request_show(Connection *connection);
void request_list(Connection *connection);
void request_status(Connection *connection);
void connection_send_info(Connection *connection, const Entry *entry);

// control.c
void request_control(Connection *connection);

// admin.c
void request_drain(Connection *connection);
void drain_answer(Service *service);
void retention_apply(Service *service);
