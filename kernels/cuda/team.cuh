// A team of warps: one block, or all the blocks of a cooperative launch. kernels/step/team.h has the contract.
#pragma once

#include "kernels/physics/field.h"

#include <cooperative_groups.h>
#include <cuda_pipeline_primitives.h>

#define TEAM_FUNCTION static __device__ __forceinline__
#define TEAM_RARE_FUNCTION [[maybe_unused]] static __device__ __noinline__
#define TEAM_VECTOR_FUNCTION TEAM_RARE_FUNCTION

constexpr uint32_t GROUP_LANES = 32;
constexpr uint32_t ALL_LANES = 0xffffffff;

struct Team {
    uint32_t group, groups, lane;
    bool spans_blocks;
    bool is_crowded; // many other teams share its multiprocessor
    bool is_warp;    // one of a larger block
};

// Consecutive groups lie in different blocks, so that a little work spreads over many multiprocessors.
TEAM_FUNCTION Team team_of_grid() {
    uint32_t warp = threadIdx.x / GROUP_LANES, warps = blockDim.x / GROUP_LANES;
    return {warp * gridDim.x + blockIdx.x, warps * gridDim.x, threadIdx.x % GROUP_LANES, gridDim.x > 1};
}

TEAM_FUNCTION Team team_of_block() {
    return {threadIdx.x / GROUP_LANES, blockDim.x / GROUP_LANES, threadIdx.x % GROUP_LANES, false};
}

TEAM_FUNCTION Team team_of_group(Team team) {
    return {0, 1, team.lane, false, false, true};
}

TEAM_FUNCTION void team_sync(Team team) {
    if (team.is_warp)
        __syncwarp();
    else if (team.spans_blocks)
        cooperative_groups::this_grid().sync();
    else
        __syncthreads();
}

template <typename Number> TEAM_FUNCTION Number group_sum(Number value) {
#pragma unroll
    for (uint32_t distance = GROUP_LANES / 2; distance > 0; distance /= 2)
        value += __shfl_xor_sync(ALL_LANES, value, distance);
    return value;
}

template <typename Real> TEAM_FUNCTION Real group_max(Real value) {
#pragma unroll
    for (uint32_t distance = GROUP_LANES / 2; distance > 0; distance /= 2)
        value = fmax(value, __shfl_xor_sync(ALL_LANES, value, distance));
    return value;
}

TEAM_FUNCTION uint32_t group_count(uint32_t value) {
#if __CUDA_ARCH__ >= 800
    return __reduce_add_sync(ALL_LANES, value);
#else
    return group_sum(value);
#endif
}

template <typename Number> TEAM_FUNCTION Number group_scan(Number value, Number *total) {
    Number sum = value;
#pragma unroll
    for (uint32_t distance = 1; distance < GROUP_LANES; distance *= 2) {
        Number below = __shfl_up_sync(ALL_LANES, sum, distance);
        sum += threadIdx.x % GROUP_LANES >= distance ? below : 0;
    }
    *total = __shfl_sync(ALL_LANES, sum, GROUP_LANES - 1);
    return sum - value;
}

TEAM_FUNCTION double group_scan_real(double value, double *total) {
    return group_scan(value, total);
}

TEAM_FUNCTION uint32_t group_rank(bool truth, uint32_t *total) {
    uint32_t votes = __ballot_sync(ALL_LANES, truth);
    *total = __popc(votes);
    return __popc(votes & ((1u << threadIdx.x % GROUP_LANES) - 1));
}

TEAM_FUNCTION void group_sync() {
    __syncwarp();
}

// From global memory.
TEAM_FUNCTION void prefetch(const void *memory) {
    asm volatile("prefetch.global.L1 [%0];" ::"l"(__cvta_generic_to_global(memory)));
}

// In dynamic shared memory, which team_direct uses too, between other barriers.
constexpr uint32_t GROUP_SHARED_PER_THREAD = 16;
#define GROUP_ARRAY(name, length)                                                                                      \
    static_assert((length) * sizeof(uint32_t) <= GROUP_LANES * GROUP_SHARED_PER_THREAD, "the launch has room for it"); \
    extern __shared__ uint32_t name##_of_block[];                                                                      \
    uint32_t *const name = name##_of_block + threadIdx.x / GROUP_LANES * (length)

// After those arrays.
#define GROUP_WINDOW(Type, name, length)                                                                               \
    extern __shared__ uint4 name##_of_block[];                                                                         \
    Type *const name = (Type *)(name##_of_block + blockDim.x * GROUP_SHARED_PER_THREAD / sizeof(uint4)) +              \
                       threadIdx.x / GROUP_LANES * (length)

// It passes the first-level cache by.
TEAM_FUNCTION void window_fetch(void *to, const void *from) {
    __pipeline_memcpy_async(to, from, 16);
}

TEAM_FUNCTION void window_await() {
    __pipeline_commit();
    __pipeline_wait_prior(0);
}

TEAM_FUNCTION void shared_add_wide(uint64_t *counter, uint64_t value) {
    atomicAdd((unsigned long long *)counter, (unsigned long long)value);
}

TEAM_FUNCTION uint32_t shared_add(uint32_t *counter, uint32_t value) {
    return atomicAdd(counter, value);
}

TEAM_FUNCTION void shared_max(uint64_t *greatest, uint64_t value) {
    atomicMax((unsigned long long *)greatest, (unsigned long long)value);
}

TEAM_FUNCTION uint64_t shared_claim(uint64_t *word, uint64_t value) {
    return atomicCAS((unsigned long long *)word, 0, (unsigned long long)value);
}

TEAM_FUNCTION uint64_t team_clock() {
    uint64_t nanoseconds;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(nanoseconds));
    return nanoseconds;
}

// A step's code is larger than the instruction cache, so teams that go through it at different times spend most of
// theirs fetching it. Waiting for the next tick of a slow clock makes them go through it together.
TEAM_FUNCTION void team_fall_in(Team team) {
    const uint32_t tick = 1 << 16; // nanoseconds
    if (!team.is_crowded)
        return;
    for (uint32_t start = (uint32_t)team_clock(); ((uint32_t)team_clock() ^ start) < tick;)
        __nanosleep(128);
    __syncwarp();
}
