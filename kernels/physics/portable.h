// What lets one inline source build as C and as CUDA.
#pragma once

#include <math.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __CUDACC__
#define PORTABLE static __host__ __device__ __forceinline__
#else
#define PORTABLE static inline __attribute__((always_inline, unused))
#endif

// Before a loop over a local array, which a GPU can then keep in registers; and before one that has a turn or two,
// where unrolling would only add code to fetch.
#ifdef __CUDA_ARCH__
#define GPU_UNROLLED _Pragma("unroll")
#define GPU_ROLLED _Pragma("unroll 1")
#else
#define GPU_UNROLLED
#define GPU_ROLLED
#endif

// The same for a CPU's registers too.
#ifdef __CUDACC__
#define UNROLLED GPU_UNROLLED
#else
#define UNROLLED _Pragma("GCC unroll 128")
#endif

// Before a loop that a CPU may run as vector code whatever its pointers point to.
#if defined(__CUDACC__) || defined(__clang__)
#define INDEPENDENT_ITERATIONS
#else
#define INDEPENDENT_ITERATIONS _Pragma("GCC ivdep")
#endif

// a * b + c, fused where the hardware can. The CUDA build fuses nowhere else.
#ifdef __CUDA_ARCH__
#define MUL_ADD(a, b, c) fma((a), (b), (c))
#else
#define MUL_ADD(a, b, c) ((a) * (b) + (c))
#endif
