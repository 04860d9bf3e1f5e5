// A fleet on a GPU: a block for each berth. It is one warp while there are replicas enough to fill the GPU that way.
#include "kernels/cuda/gather.cuh"
#include "kernels/cuda/launch.cuh"
#include "kernels/cuda/solvers.cuh"
#include "kernels/step/berth.h"

enum : uint32_t { BERTH_THREADS_MOST = CUDA_BERTHS_PER_MULTIPROCESSOR * GROUP_LANES };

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
    berth_copy(team, &berth, &fleet.berths[blockIdx.x], sizeof berth);
    berth_work(team, &fleet_model, &fleet, &berth, in_gas);
    team_sync(team);
    berth_copy(team, &fleet.berths[blockIdx.x], &berth, sizeof berth);
}

bool cuda_run_fleet(Device *base, const Model *model, const Fleet *fleet, GError **error) {
    auto *device = (CudaDevice *)base;
    Launch shape = {fleet->berth_count, BERTH_THREADS_MOST};
    while (shape.threads > GROUP_LANES && fleet->busy * (shape.threads / GROUP_LANES) > base->berths)
        shape.threads /= 2;
    shape.shared_bytes = MAX(shape.threads * GATHER_SHARED_PER_THREAD, +GATHER_SHARED_LEAST);
    return CUDA_CHECK(
               cudaMemcpyToSymbolAsync(fleet_model, model, sizeof *model, 0, cudaMemcpyHostToDevice, device->stream),
               error) &&
           cuda_launch(device, model->gas.component_count > 0 ? fleet_kernel<true> : fleet_kernel<false>, shape, error,
                       *fleet);
}
