// Spreads the reading and writing of large files over the processor's cores.
#pragma once

#include <glib.h>

constexpr int PARALLEL_MAX_PIECES = 16;

// How many pieces are worth having at once.
size_t parallel_width(void);

// Calls work(piece, context) on each of `count` pieces of `size` bytes, all at once, and waits for them.
void parallel_run(GFunc work, void *pieces, size_t count, size_t size, void *context);
