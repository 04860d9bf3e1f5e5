// The step in a gas. It is a kernel of its own, so that other jobs do not pay for its registers.
#include "kernels/cuda/gas.cuh"
#include "kernels/cuda/gather.cuh"
#include "kernels/step/operations.h"

// A warp's electrons take far longer than a barrier across the grid, so even a few hundred are spread out.
constexpr uint32_t GAS_THREADS = 512;
constexpr uint32_t ONE_BLOCK_MOST = 128;
constexpr uint32_t PARTICLES_PER_BLOCK = 32;

constexpr uint32_t WINDOWS_BYTES = GAS_THREADS / GROUP_LANES * WINDOW_PARTICLES * sizeof(Outcome);
static_assert(WINDOWS_BYTES + GAS_THREADS * GROUP_SHARED_PER_THREAD <= 64 << 10, "Turing has no more shared memory");

static __constant__ Model gas_model;

static __global__ void __launch_bounds__(GAS_THREADS)
    gas_step_kernel(System *system, const __grid_constant__ Order order) {
    operation_step(team_of_grid(), &gas_model, system, &order, true);
}

bool cuda_gas_select(CudaDevice *device, const Model *model, GError **error) {
    return CUDA_CHECK(
        cudaMemcpyToSymbolAsync(gas_model, model, sizeof *model, 0, cudaMemcpyHostToDevice, device->stream), error);
}

bool cuda_gas_step(CudaDevice *device, System *system, const Order *order, GError **error) {
    Launch shape = {1, GAS_THREADS,
                    GAS_THREADS * (order->sums_forces ? +GATHER_SHARED_PER_THREAD : +GROUP_SHARED_PER_THREAD)};
    if (order->most > ONE_BLOCK_MOST) {
        shape.blocks = MIN(order->most / PARTICLES_PER_BLOCK, (uint32_t)device->properties.multiProcessorCount);
        shape.cooperative = true;
    }
    shape.shared_bytes += order->has_windows ? +WINDOWS_BYTES : 0;
    return cuda_launch(device, gas_step_kernel, shape, error, system, *order);
}
