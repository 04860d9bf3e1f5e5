// What the engine's benchmarks share. Each is run as `PROGRAM cpu|cuda [TABLE...]`, and with no table runs them all.
#pragma once

#include "tests/engine/harness.h"

typedef struct {
    const char *name;
    void (*run)(void);
} BenchTable;

typedef struct {
    const BenchTable *tables;            // ends with one that has no name
    int cpu_threads;                     // 0 for all
    void (*prepare)(void);               // or null; called once the device is open
    void (*run_other)(const char *word); // or null; for an argument that starts with a digit
} Bench;

extern Device *device;
extern bool on_gpu;

// Gives the exit status.
int bench_main(int argc, char **argv, const Bench *bench);
