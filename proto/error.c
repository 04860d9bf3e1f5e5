#include "proto/error.h"

GQuark nbody_error_quark(void) {
    return g_quark_from_static_string("nbody-error");
}
