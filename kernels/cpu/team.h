// A team of OpenMP threads, each a group of one lane. kernels/step/team.h has the contract.
#pragma once

#include "kernels/physics/field.h"

#include <omp.h>
#include <string.h>

// Builds a function for each generation of x86 vector units; the loader picks one. Sanitized code has no vectors.
#if defined(__x86_64__) && !defined(__clang__)
#define TARGET_CLONES __attribute__((target_clones("arch=x86-64-v4", "arch=x86-64-v3", "default")))
#else
#define TARGET_CLONES
#endif
#ifdef __SANITIZE_ADDRESS__
#define VECTOR_CLONES
#else
#define VECTOR_CLONES TARGET_CLONES
#endif

#define TEAM_FUNCTION static inline __attribute__((unused))
#define TEAM_RARE_FUNCTION static __attribute__((noinline, unused))
#define TEAM_VECTOR_FUNCTION VECTOR_CLONES static __attribute__((flatten, unused)) // a rare one that uses Reals

constexpr int GROUP_LANES = 1;

typedef struct {
    uint32_t group, groups, lane;
} Team;

TEAM_FUNCTION Team team_of_group(Team) {
    return (Team){0, 1, 0};
}

TEAM_FUNCTION void team_sync(Team team) {
    if (team.groups > 1) {
#pragma omp barrier
    }
}

TEAM_FUNCTION double group_sum(double value) {
    return value;
}

TEAM_FUNCTION double group_max(double value) {
    return value;
}

TEAM_FUNCTION uint32_t group_count(uint32_t value) {
    return value;
}

TEAM_FUNCTION uint32_t group_scan(uint32_t value, uint32_t *total) {
    *total = value;
    return 0;
}

TEAM_FUNCTION double group_scan_real(double value, double *total) {
    *total = value;
    return 0;
}

TEAM_FUNCTION uint32_t group_rank(bool truth, uint32_t *total) {
    return group_scan(truth, total);
}

TEAM_FUNCTION void group_sync(void) {
}

#define GROUP_ARRAY(name, length) uint32_t name[length]
#define GROUP_WINDOW(Type, name, length) Type name[length]

TEAM_FUNCTION void window_fetch(void *to, const void *from) {
    memcpy(to, from, 16);
}

TEAM_FUNCTION void window_await(void) {
}

TEAM_FUNCTION void shared_add_wide(uint64_t *counter, uint64_t value) {
    __atomic_fetch_add(counter, value, __ATOMIC_RELAXED);
}

TEAM_FUNCTION uint32_t shared_add(uint32_t *counter, uint32_t value) {
    return __atomic_fetch_add(counter, value, __ATOMIC_RELAXED);
}

TEAM_FUNCTION void shared_max(uint64_t *greatest, uint64_t value) {
    uint64_t seen = __atomic_load_n(greatest, __ATOMIC_RELAXED);
    while (seen < value &&
           !__atomic_compare_exchange_n(greatest, &seen, value, true, __ATOMIC_RELAXED, __ATOMIC_RELAXED))
        continue;
}

TEAM_FUNCTION uint64_t shared_claim(uint64_t *word, uint64_t value) {
    uint64_t before = 0;
    __atomic_compare_exchange_n(word, &before, value, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED);
    return before;
}

TEAM_FUNCTION uint64_t team_clock(void) {
    return (uint64_t)(1e9 * omp_get_wtime());
}

TEAM_FUNCTION void team_fall_in(Team) {
}

void team_direct(Team team, const Body *bodies, Field *fields, uint32_t count, const FieldOptions *options);
