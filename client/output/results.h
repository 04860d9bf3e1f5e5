// Writes the stream of one job into its result folder.
#pragma once

#include "client/output/particle_format.h"
#include "proto/protocol.pb-c.h"

typedef struct Results Results;

// Null names the default.
const ParticleFormat *results_find_format(const char *name, GError **error);

// Whether some job's results could have a file of this name.
bool results_may_write(const char *name);

// What tells a daemon's job from any other, in a result folder.
char *results_identity(const Nbody__JobInfo *info);

// The folder outlives the results, and is claimed when the stream starts: for `identity`, or for the daemon's job if
// that is null.
Results *results_create(Folder *folder, const char *identity, const ParticleFormat *format);
void results_free(Results *results);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Results, results_free)

// Makes a Follow ask for what the folder still lacks. What it points to is valid until the next call on the results.
void results_request(Results *results, Nbody__Follow *follow);

// Takes each reply of the stream. After a lost connection the stream may repeat rows; they are written once.
bool results_take(Results *results, const Nbody__Reply *reply, GError **error);
