// The one error convention: a function that can fail takes a GError ** last and returns false or null.
// A message says what was wrong, where, and what to do.
#pragma once

#include <glib.h>

G_BEGIN_DECLS

#define NBODY_ERROR (nbody_error_quark())

typedef enum {
    NBODY_ERROR_INPUT,     // bad usage, or a bad job, file or frame
    NBODY_ERROR_FAILED,    // the job or the request could not be carried out
    NBODY_ERROR_DENIED,    // not this user's to do, or past a quota
    NBODY_ERROR_NO_DAEMON, // nothing answers at the socket
    NBODY_ERROR_DEVICE,    // the device faulted: only a new process recovers
} NbodyError;

GQuark nbody_error_quark(void);

// Sets *error and returns false, so that a check reads `return refuse(error, ...)`.
#define refuse(error, code, ...) (g_set_error((error), NBODY_ERROR, (code), __VA_ARGS__), false)

G_END_DECLS
