#include "client/input/parallel.h"

size_t parallel_width(void) {
    return MIN(g_get_num_processors(), PARALLEL_MAX_PIECES);
}

void parallel_run(GFunc work, void *pieces, size_t count, size_t size, void *context) {
    GThreadPool *pool = count > 1 ? g_thread_pool_new(work, context, (int)count - 1, false, nullptr) : nullptr;
    for (size_t i = 1; i < count; i++)
        g_thread_pool_push(pool, (char *)pieces + i * size, nullptr);
    work(pieces, context);
    if (pool)
        g_thread_pool_free(pool, false, true);
}
