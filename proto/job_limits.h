// The limits on a job, which validation enforces and the engine relies on.
#pragma once

#include <stdint.h>

constexpr int JOB_MAX_SPECIES = 64;
constexpr int JOB_MAX_RULES = 64;
constexpr int JOB_MAX_PRODUCTS = 8; // particles that one rule creates at once
constexpr int JOB_MAX_SOURCES = 64;
constexpr int JOB_MAX_GROUPS = 4096; // entries of `particles`
constexpr int JOB_MAX_PARTICLES = 2000000000;
constexpr int JOB_MAX_REPLICAS = 1000000;
#define JOB_MAX_SPECIES_NAME_BYTES 64

constexpr int GAS_MAX_COMPONENTS = 8;
constexpr int GAS_MAX_CROSS_SECTIONS = 1024;
constexpr double GAS_MIN_DENSITY = 1e10; // molecules a cubic metre
constexpr double GAS_MAX_DENSITY = 1e30;
constexpr double GAS_MAX_TEMPERATURE = 1e5;
constexpr double GAS_MAX_ENERGY = 1e5; // eV: above it, a collision counts as past the end of its table

constexpr uint64_t JOB_MAX_STEPS = UINT64_C(1) << 47;

// Creation events that one particle may expect in one step. Past it, the step is too coarse.
constexpr double JOB_MAX_EVENTS_PER_STEP = 4.0;
