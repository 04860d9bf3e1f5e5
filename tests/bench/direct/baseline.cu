#include "tests/bench/direct/baseline.h"

#include <cuda_runtime.h>

constexpr int TILE = 256;

template <typename Real> struct alignas(16) Quad {
    Real x, y, z, w;
};

template <typename Real>
__global__ void step_kernel(const Quad<Real> *positions, Quad<Real> *moved, Quad<Real> *velocities, uint32_t count) {
    __shared__ Quad<Real> tile[TILE];
    const uint32_t index = blockIdx.x * TILE + threadIdx.x;
    const Quad<Real> own = positions[min(index, count - 1)];
    Real ax = 0, ay = 0, az = 0;
    for (uint32_t base = 0; base < count; base += TILE) {
        tile[threadIdx.x] = base + threadIdx.x < count ? positions[base + threadIdx.x] : Quad<Real>{};
        __syncthreads();
#pragma unroll 32
        for (int j = 0; j < TILE; j++) {
            Real dx = tile[j].x - own.x, dy = tile[j].y - own.y, dz = tile[j].z - own.z;
            Real inverse = rsqrt(fma(dx, dx, fma(dy, dy, fma(dz, dz, (Real)1e-8))));
            Real weight = tile[j].w * inverse * (inverse * inverse);
            ax = fma(weight, dx, ax);
            ay = fma(weight, dy, ay);
            az = fma(weight, dz, az);
        }
        __syncthreads();
    }
    if (index >= count)
        return;
    const Real step = (Real)1e-6;
    Quad<Real> v = velocities[index];
    velocities[index] = v = {v.x + step * ax, v.y + step * ay, v.z + step * az, 0};
    moved[index] = {own.x + step * v.x, own.y + step * v.y, own.z + step * v.z, own.w};
}

static void require(cudaError_t result) {
    if (result != cudaSuccess)
        g_error("CUDA: %s", cudaGetErrorString(result));
}

template <typename Real> static double time_steps(uint32_t count, bool round_trip) {
    const size_t bytes = count * sizeof(Quad<Real>);
    Quad<Real> *host = g_new0(Quad<Real>, 2 * count), *arrays = nullptr; // positions, velocities, moved positions
    for (uint32_t i = 0; i < count; i++)
        host[i] = {(Real)g_random_double(), (Real)g_random_double(), (Real)g_random_double(), (Real)1 / count};
    require(cudaMalloc(&arrays, 3 * bytes));
    require(cudaMemcpy(arrays, host, 2 * bytes, cudaMemcpyHostToDevice));

    const int steps = (int)CLAMP(2e10 / ((double)count * count), round_trip ? 1 : 3, round_trip ? 8 : 200);
    gint64 start = 0;
    for (int step = -1; step < steps; step++) {
        if (step == 0) {
            require(cudaDeviceSynchronize());
            start = g_get_monotonic_time();
        }
        step_kernel<<<(count + TILE - 1) / TILE, TILE>>>(arrays, arrays + 2 * count, arrays + count, count);
        require(cudaGetLastError());
        if (round_trip) {
            require(cudaMemcpy(host, arrays, sizeof(uint32_t), cudaMemcpyDeviceToHost));
            require(cudaMemcpy(host, arrays, 2 * bytes, cudaMemcpyDeviceToHost));
            require(cudaMemcpy(arrays, host, 2 * bytes, cudaMemcpyHostToDevice));
        }
    }
    require(cudaDeviceSynchronize());
    double seconds = 1e-6 * (double)(g_get_monotonic_time() - start) / steps;
    require(cudaFree(arrays));
    g_free(host);
    return seconds;
}

double baseline_step_seconds(uint32_t count, bool precise, bool round_trip) {
    return precise ? time_steps<double>(count, round_trip) : time_steps<float>(count, round_trip);
}
