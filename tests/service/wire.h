// Speaks the protocol to the lab's daemon with no client in between.
#pragma once

#include "tests/service/lab.h"

#define STATE(name) NBODY__JOB_INFO__STATE__##name

#define ASK(KIND, member, value)                                                                                       \
    (&(Nbody__Request){.base = PROTOBUF_C_MESSAGE_INIT(&nbody__request__descriptor),                                   \
                       .body_case = NBODY__REQUEST__BODY_##KIND,                                                       \
                       .member = (value)})
#define ASK_STATUS ASK(STATUS, status, &(Nbody__Empty)NBODY__EMPTY__INIT)

bool wire_answers(void);

// Both give a socket that is closed when the test ends. The second has exchanged Hellos.
int wire_connect(uid_t user);
int wire_open(uid_t user);
void wire_hang_up(int fd);

void wire_send_bytes(int fd, const void *bytes, size_t size);
void wire_send(int fd, const Nbody__Request *request);
Nbody__Reply *wire_receive(int fd); // null if the daemon has hung up
Nbody__Reply *wire_ask(int fd, const Nbody__Request *request);

// Asks for a job's results, and for those to come.
void wire_follow(int fd, uint64_t id);

#define assert_error(reply, words) assert_contains(wire_error(reply), (words))
const char *wire_error(const Nbody__Reply *reply);

// Each of these asks on a connection of its own, as an admin.
Nbody__Status *wire_status(void);
Nbody__JobInfo *wire_show(uint64_t id);
Nbody__Status__User *wire_user(uid_t user);
uint64_t wire_steps(uint64_t id);
pid_t wire_worker_of(uint64_t id); // 0 unless the job is on a device

// A job as the daemon holds it.
Nbody__Job *wire_job(uint64_t id);
