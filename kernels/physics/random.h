// Counter-based random numbers. A stream is named by (seed, replica, subject, step), so what a particle draws depends
// neither on where it is stored nor on what other particles draw.
#pragma once

#include "kernels/physics/vector.h"

#ifdef __CUDACC__
#define R123_CUDA_DEVICE __host__ __device__
#endif
#ifdef __CUDA_ARCH__ // a 64-bit product costs an idle addition
#define R123_USE_64BIT 0
#define R123_USE_MULHILO32_MULHI_INTRIN 1
#define R123_MULHILO32_MULHI_INTRIN __umulhi
#endif
#include <Random123/philox.h>

// Subjects and steps have 48 bits. Particle ids and real steps use the lower 47.
constexpr uint64_t RANDOM_SUBJECT_SOURCE = UINT64_C(1) << 47; // plus the emission's index within its step
constexpr uint64_t RANDOM_SUBJECT_LIMIT = (UINT64_C(1) << 48) - 1;
constexpr uint64_t RANDOM_SUBJECT_RESAMPLE = RANDOM_SUBJECT_LIMIT - 1;
constexpr uint64_t RANDOM_SUBJECT_GAS = RANDOM_SUBJECT_LIMIT - 2;
constexpr uint64_t RANDOM_STEP_START = UINT64_C(1) << 47; // the initial shapes

typedef struct {
    philox4x32_key_t key;
    philox4x32_ctr_t counter; // word 0 counts the blocks drawn
    philox4x32_ctr_t block;
    int words_left;
} Random;

PORTABLE Random random_stream(uint64_t seed, uint32_t replica, uint64_t subject, uint64_t step) {
    uint64_t key = seed + replica * UINT64_C(0x9e3779b97f4a7c15);
    uint32_t high_bits = (uint32_t)(subject >> 32) << 16 | (uint32_t)(step >> 32);
    Random random = {
        {{(uint32_t)key, (uint32_t)(key >> 32)}}, {{0, (uint32_t)subject, (uint32_t)step, high_bits}}, {{}}, 0};
    return random;
}

// The next 128 bits.
PORTABLE philox4x32_ctr_t random_block(Random *random) {
    philox4x32_ctr_t block = philox4x32(random->counter, random->key);
    random->counter.v[0]++;
    return block;
}

PORTABLE uint64_t random_bits(Random *random) {
    if (random->words_left == 0) {
        random->block = random_block(random);
        random->words_left = 2;
        return (uint64_t)random->block.v[0] << 32 | random->block.v[1];
    }
    random->words_left = 0;
    return (uint64_t)random->block.v[2] << 32 | random->block.v[3];
}

// Strictly between 0 and 1.
PORTABLE double random_uniform(Random *random) {
    return ((double)(int64_t)(random_bits(random) >> 12) + 0.5) * 0x1p-52;
}

// With mean 1.
PORTABLE double random_exponential(Random *random) {
    return -log(random_uniform(random));
}

// A point of the unit circle in the xy plane.
PORTABLE Vector random_on_circle(Random *random) {
    double half_turns = 2 * random_uniform(random);
#ifdef __CUDA_ARCH__
    return vector(cospi(half_turns), sinpi(half_turns), 0);
#else
    return vector(cos(M_PI * half_turns), sin(M_PI * half_turns), 0);
#endif
}

PORTABLE Vector random_direction(Random *random, bool planar) {
    Vector around = random_on_circle(random);
    if (planar)
        return around;
    double z = 2 * random_uniform(random) - 1;
    return vector_with(vector_scale(around, sqrt(1 - z * z)), 2, z);
}

// Each component has unit variance (Box and Muller).
PORTABLE Vector random_gaussian(Random *random, bool planar) {
    Vector result = vector(0, 0, 0);
    for (int pair = 0; pair < (planar ? 1 : 2); pair++) {
        double radius = sqrt(2 * random_exponential(random));
        Vector point = vector_scale(random_on_circle(random), radius);
        result = pair == 0 ? point : vector_with(result, 2, point.x);
    }
    return result;
}
