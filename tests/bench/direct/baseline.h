// The textbook program, as the baseline: a tile kernel with a thread for each body, in plain fp32 or fp64.
#pragma once

#include <glib.h>
#include <stdint.h>

G_BEGIN_DECLS

// Seconds for a step of `count` bodies in a unit cube. With `round_trip` the host reads a birth counter after the
// step, and with it the bodies, and writes them back, as a program that compacts on the host does.
double baseline_step_seconds(uint32_t count, bool precise, bool round_trip);

G_END_DECLS
