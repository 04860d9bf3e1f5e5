// Products of matrices on the tensor cores, to nearly fp32's precision, from numbers split into two fp16 parts.
// Of an 8 x 8 block of fp16, lane 4g + t holds columns 2t and 2t + 1 of row g, in one word.
#pragma once

#include "kernels/step/team.h"

#include <cuda_fp16.h>

constexpr uint32_t HALF_ONE = 0x3c00;
constexpr uint32_t HALF_MINUS_ONE = 0xbc00;

// Two numbers' high parts, and their low ones.
struct Halves {
    uint32_t high, low;
};

TEAM_FUNCTION Halves halves_of(float first, float second) {
    const __half2 high = __floats2half2_rn(first, second);
    const __half2 parts[2] = {high, __floats2half2_rn(first - __low2float(high), second - __high2float(high))};
    Halves halves;
    memcpy(&halves, parts, sizeof halves);
    return halves;
}

// Each of four numbers' two parts in a word.
TEAM_FUNCTION uint4 halves_interleaved(float4 value) {
    const Halves a = halves_of(value.x, value.y), b = halves_of(value.z, value.w);
    return {__byte_perm(a.high, a.low, 0x5410), __byte_perm(a.high, a.low, 0x7632), __byte_perm(b.high, b.low, 0x5410),
            __byte_perm(b.high, b.low, 0x7632)};
}

// Adds the product of 16 x 8 and 8 x 8, the right given transposed.
// Lane 4g + t gets columns 2t and 2t + 1 of row g, and then of row g + 8.
TEAM_FUNCTION void tensor_add_product(float4 *sum, uint2 left, uint32_t right) {
    asm("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, {%4,%5}, {%6}, {%0,%1,%2,%3};"
        : "+f"(sum->x), "+f"(sum->y), "+f"(sum->z), "+f"(sum->w)
        : "r"(left.x), "r"(left.y), "r"(right));
}

// The same for 16 x 16 and 16 x 8. The left's blocks go down and then across.
TEAM_FUNCTION void tensor_add_product(float4 *sum, uint4 left, uint2 right) {
#if __CUDA_ARCH__ >= 800
    asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
        : "+f"(sum->x), "+f"(sum->y), "+f"(sum->z), "+f"(sum->w)
        : "r"(left.x), "r"(left.y), "r"(left.z), "r"(left.w), "r"(right.x), "r"(right.y));
#else
    tensor_add_product(sum, uint2{left.x, left.y}, right.x);
    tensor_add_product(sum, uint2{left.z, left.w}, right.y);
#endif
}

// The high and low parts of 16 x 8 numbers. A product with minus the identity takes the high parts from the whole.
TEAM_FUNCTION void tensor_split(float4 whole, uint2 *high, uint2 *low) {
    const uint32_t lane = threadIdx.x % GROUP_LANES, row = lane / 4;
    *high = {halves_of(whole.x, whole.y).high, halves_of(whole.z, whole.w).high};
    tensor_add_product(&whole, *high, row / 2 == lane % 4 ? HALF_MINUS_ONE << 16 * (row % 2) : 0);
    *low = {halves_of(whole.x, whole.y).high, halves_of(whole.z, whole.w).high};
}

TEAM_FUNCTION uint32_t tensor_transposed(uint32_t block) {
    asm("movmatrix.sync.aligned.m8n8.trans.b16 %0, %0;" : "+r"(block));
    return block;
}

TEAM_FUNCTION uint4 tensor_transposed(uint4 blocks) {
    return {tensor_transposed(blocks.x), tensor_transposed(blocks.z), tensor_transposed(blocks.y),
            tensor_transposed(blocks.w)};
}

// Four blocks from shared memory. Lane 8b + i names row i of block b.
template <bool transposed> TEAM_FUNCTION uint4 tensor_load(const uint4 *row) {
    const uint32_t address = (uint32_t)__cvta_generic_to_shared(row);
    uint4 blocks;
    if (transposed)
        asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0,%1,%2,%3}, [%4];"
                     : "=r"(blocks.x), "=r"(blocks.y), "=r"(blocks.z), "=r"(blocks.w)
                     : "r"(address)
                     : "memory");
    else
        asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0,%1,%2,%3}, [%4];"
                     : "=r"(blocks.x), "=r"(blocks.y), "=r"(blocks.z), "=r"(blocks.w)
                     : "r"(address)
                     : "memory");
    return blocks;
}
