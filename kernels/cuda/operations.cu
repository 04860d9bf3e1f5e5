// Runs the step's operations. One kernel does a whole batch of steps, with barriers between their stages: inside one
// block while the population is tiny, and across the grid above that.
#include "kernels/cuda/gas.cuh"
#include "kernels/cuda/gather.cuh"
#include "kernels/cuda/launch.cuh"
#include "kernels/cuda/small.cuh"
#include "kernels/cuda/solvers.cuh"

constexpr uint32_t TEAM_THREADS = 512;

// Populations up to which one block beats the grid, whose barriers take a microsecond each.
constexpr uint32_t ONE_BLOCK_MOST_WITH_FORCES = 96;
constexpr uint32_t ONE_BLOCK_MOST = 256;
constexpr uint32_t PER_BLOCK = 8;

static __constant__ Model selected_model;

template <Operation operation>
__global__ void __launch_bounds__(TEAM_THREADS) operation_kernel(System *system, const __grid_constant__ Order order) {
    operation_run(operation, team_of_grid(), &selected_model, system, &order);
}

__global__ void __launch_bounds__(CALM_THREADS, 1) small_kernel(System *system, const __grid_constant__ Order order) {
    small_step(&selected_model, system, &order);
}

static __device__ CalmSpare<CUDA_TEAM_DIRECT_MOST> calm_spare;

__global__ void __launch_bounds__(CALM_THREADS, 1)
    calm_kernel(System *system, const __grid_constant__ Order order, uint32_t stage_size) {
    calm_operation<false>(team_of_grid(), &selected_model, system, &order, &calm_spare, stage_size);
}

static void (*const operation_kernels[OPERATION_COUNT])(System *, Order) = {
    operation_kernel<OPERATION_POPULATE>,  operation_kernel<OPERATION_PROBE>,   operation_kernel<OPERATION_STEP>,
    operation_kernel<OPERATION_POTENTIAL>, operation_kernel<OPERATION_MEASURE>, operation_kernel<OPERATION_RESAMPLE>,
};

bool cuda_select(Device *base, const Model *model, GError **error) {
    if (model->gas.component_count > 0 && !cuda_gas_select((CudaDevice *)base, model, error))
        return false;
    return CUDA_CHECK(cudaMemcpyToSymbolAsync(selected_model, model, sizeof *model, 0, cudaMemcpyHostToDevice,
                                              ((CudaDevice *)base)->stream),
                      error);
}

bool cuda_run(Device *base, Operation operation, System *system, const Order *order, GError **error) {
    auto *device = (CudaDevice *)base;
    if (operation == OPERATION_GAS_STEP)
        return cuda_gas_step(device, system, order, error);
    const uint32_t processors = base->processors;
    const bool can_be_calm = operation == OPERATION_STEP && !order->single && !order->has_images;
    if (can_be_calm && order->most <= SMALL_SLOTS)
        return cuda_launch(device, small_kernel, {1, CALM_THREADS, GATHER_SHARED_LEAST}, error, system, *order);
    if (can_be_calm && order->sums_forces && order->most <= processors * CALM_RUN_MOST) {
        // All the sources are staged at once, if they fit.
        const size_t room = device->properties.sharedMemPerBlockOptin - 2 * sizeof(Calm);
        const uint32_t stage_size = MIN(order->most + GROUP_LANES, room / sizeof(Body)) / GROUP_LANES * GROUP_LANES;
        const Launch shape = {MIN(order->most / CALM_HELPERS, processors), CALM_THREADS, stage_size * sizeof(Body),
                              true};
        return cuda_launch(device, calm_kernel, shape, error, system, *order, stage_size);
    }
    Launch shape = {1, TEAM_THREADS,
                    TEAM_THREADS * (order->sums_forces ? +GATHER_SHARED_PER_THREAD : +GROUP_SHARED_PER_THREAD)};
    if (order->most > (order->sums_forces ? ONE_BLOCK_MOST_WITH_FORCES : ONE_BLOCK_MOST)) {
        // A block fills a multiprocessor's registers, so there is at most one on each.
        uint32_t wanted = order->most / (order->sums_forces ? PER_BLOCK : 128U);
        shape.blocks = CLAMP(wanted, 1, processors);
        shape.cooperative = true;
    }
    return cuda_launch(device, operation_kernels[operation], shape, error, system, *order);
}
