// A team of warps: one block, or all the blocks of a cooperative launch. kernels/step/team.h has the contract.
#pragma once

#include "kernels/physics/field.h"

#include <cooperative_groups.h>

#define TEAM_FUNCTION static __device__ __forceinline__
#define TEAM_RARE_FUNCTION [[maybe_unused]] static __device__ __noinline__

enum : uint32_t { GROUP_LANES = 32, ALL_LANES = 0xffffffff };

struct Team {
    uint32_t group, groups, lane;
    bool spans_blocks;
};

// Consecutive groups lie in different blocks, so that a little work spreads over many multiprocessors.
TEAM_FUNCTION Team team_of_grid() {
    uint32_t warp = threadIdx.x / GROUP_LANES, warps = blockDim.x / GROUP_LANES;
    return {warp * gridDim.x + blockIdx.x, warps * gridDim.x, threadIdx.x % GROUP_LANES, gridDim.x > 1};
}

TEAM_FUNCTION void team_sync(Team team) {
    if (team.spans_blocks)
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

TEAM_FUNCTION uint32_t group_count(uint32_t value) {
#if __CUDA_ARCH__ >= 800
    return __reduce_add_sync(ALL_LANES, value);
#else
    return group_sum(value);
#endif
}

TEAM_FUNCTION uint32_t group_scan(uint32_t value, uint32_t *total) {
    uint32_t sum = value;
#pragma unroll
    for (uint32_t distance = 1; distance < GROUP_LANES; distance *= 2) {
        uint32_t below = __shfl_up_sync(ALL_LANES, sum, distance);
        sum += threadIdx.x % GROUP_LANES >= distance ? below : 0;
    }
    *total = __shfl_sync(ALL_LANES, sum, GROUP_LANES - 1);
    return sum - value;
}

TEAM_FUNCTION uint32_t shared_add(uint32_t *counter, uint32_t value) {
    return atomicAdd(counter, value);
}

TEAM_FUNCTION void shared_max(uint64_t *greatest, uint64_t value) {
    atomicMax((unsigned long long *)greatest, (unsigned long long)value);
}
