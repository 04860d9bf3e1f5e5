// A fleet on a GPU: a block for each berth. It is one warp while there are replicas enough to fill the GPU that way,
// unless crews can take them or their steps are long.
#include "kernels/cuda/crew.cuh"
#include "kernels/cuda/gather.cuh"
#include "kernels/cuda/launch.cuh"
#include "kernels/cuda/solvers.cuh"
#include "kernels/step/berth.h"

// The warps that a multiprocessor holds; a step's registers allow no more.
constexpr uint32_t BERTH_WARPS = 16;
constexpr uint32_t BERTH_THREADS_MOST = BERTH_WARPS * GROUP_LANES;

// A step with forces is long in a gas or with many bodies. More teams on a multiprocessor, each at its own place in
// that step's code, would mostly wait for instructions.
constexpr uint32_t LONG_STEP_BERTHS = 2;
constexpr uint32_t LONG_STEP_BODIES = 256;

static __constant__ Model fleet_model;

TEAM_FUNCTION void berth_run_steps(Team team, const Model *model, System *system, const Order *order, bool in_gas) {
    operation_step(team, model, system, order, in_gas);
}

// Steps read their system all the time, so the berth lives in shared memory during the launch.
template <bool in_gas>
static __global__ void __launch_bounds__(BERTH_THREADS_MOST) fleet_kernel(const __grid_constant__ Fleet fleet) {
    __shared__ Berth berth;
    Team team = team_of_block();
    team.is_crowded = team.groups == 1;
    berth_work(team, &fleet_model, &fleet, blockIdx.x, &berth, in_gas);
}

uint32_t cuda_fleet_berths(const Device *device, const Model *model, uint64_t count) {
    bool is_long =
        model->law != LAW_NONE && (model->gas.component_count > 0 || count * model->bodies_each > LONG_STEP_BODIES);
    return device->processors * (model_suits_crews(model) ? +POOL_SWARMS_MOST
                                 : is_long                ? +LONG_STEP_BERTHS
                                                          : +BERTH_WARPS);
}

bool cuda_run_fleet(Device *base, const Model *model, const Fleet *fleet, GError **error) {
    auto *device = (CudaDevice *)base;
    uint32_t warps = base->processors * BERTH_WARPS;
    if (model_suits_crews(model) && fleet->busy > warps / 2)
        return cuda_run_crews(device, model, fleet, error);
    Launch shape = {fleet->berth_count, BERTH_THREADS_MOST};
    while (shape.threads > GROUP_LANES && fleet->busy * (shape.threads / GROUP_LANES) > warps)
        shape.threads /= 2;
    shape.shared_bytes = MAX(shape.threads * GATHER_SHARED_PER_THREAD, +GATHER_SHARED_LEAST);
    return CUDA_CHECK(
               cudaMemcpyToSymbolAsync(fleet_model, model, sizeof *model, 0, cudaMemcpyHostToDevice, device->stream),
               error) &&
           cuda_launch(device, model->gas.component_count > 0 ? fleet_kernel<true> : fleet_kernel<false>, shape, error,
                       *fleet);
}
