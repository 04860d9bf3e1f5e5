#include "tests/bench/bench.h"

#include <stdio.h>

Device *device;
bool on_gpu;

int bench_main(int argc, char **argv, const Bench *bench) {
    device = argc > 1 ? harness_open(argv[1], bench->cpu_threads) : nullptr;
    if (!device) {
        g_printerr("usage: %s cpu|cuda", argv[0]);
        for (const BenchTable *table = bench->tables; table->name; table++)
            g_printerr(" [%s]", table->name);
        g_printerr("\ncuda needs a GPU\n");
        return 2;
    }
    on_gpu = g_str_equal(argv[1], "cuda");
    if (bench->prepare)
        bench->prepare();
    (void)setvbuf(stdout, nullptr, _IOLBF, 0);
    printf("%s\n", device_name(device));
    for (const BenchTable *table = bench->tables; table->name; table++)
        if (argc == 2 || g_strv_contains((const char *const *)argv + 2, table->name))
            table->run();
    for (int i = 2; bench->run_other && i < argc; i++)
        if (g_ascii_isdigit(argv[i][0]))
            bench->run_other(argv[i]);
    device_close(device);
    return 0;
}
