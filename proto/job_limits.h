// The limits on a job, which validation enforces and the engine relies on.
#pragma once

#include <stdint.h>

enum {
    JOB_MAX_SPECIES = 64,
    JOB_MAX_RULES = 64,
    JOB_MAX_PRODUCTS = 8, // particles that one rule creates at once
    JOB_MAX_SOURCES = 64,
    JOB_MAX_GROUPS = 4096, // entries of `particles`
    JOB_MAX_PARTICLES = 2000000000,
    JOB_MAX_REPLICAS = 1000000,
};
#define JOB_MAX_SPECIES_NAME_BYTES 64

enum { GAS_MAX_COMPONENTS = 8, GAS_MAX_CROSS_SECTIONS = 1024 };
#define GAS_MIN_DENSITY 1e10 // molecules a cubic metre
#define GAS_MAX_DENSITY 1e30
#define GAS_MAX_TEMPERATURE 1e5
#define GAS_MAX_ENERGY 1e5 // eV: above it, a collision counts as past the end of its table

#define JOB_MAX_STEPS (UINT64_C(1) << 47)

// Creation events that one particle may expect in one step. Past it, the step is too coarse.
#define JOB_MAX_EVENTS_PER_STEP 4.0
