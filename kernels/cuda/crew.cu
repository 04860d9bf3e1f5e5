// A crew on each multiprocessor.
#include "kernels/cuda/crew.cuh"
#include "kernels/cuda/gather.cuh"
#include "kernels/step/crew.h"

constexpr uint32_t CREW_WARPS = 16;
constexpr uint32_t CREW_THREADS = CREW_WARPS * GROUP_LANES;

static __constant__ Model crew_model;

// Always one, with no forces. The rest of operation_step would only take registers.
TEAM_FUNCTION void berth_run_steps(Team team, const Model *model, System *system, const Order *, bool in_gas) {
    Ledger ledger = system->ledger;
    Halt halt = step_once(team, model, system, system, &ledger, in_gas, nullptr);
    batch_close(team, model, system, &ledger, halt == HALT_NONE ? HALT_BATCH : halt, 0);
}

template <bool in_gas>
static __global__ void __launch_bounds__(CREW_THREADS) crew_kernel(const __grid_constant__ Fleet fleet) {
    __shared__ Crew crew;
    __shared__ Berth desks[CREW_WARPS];
    Team team = team_of_block();
    crew_work(team, &crew_model, &fleet, blockIdx.x, gridDim.x, &crew, &desks[team.group], in_gas);
}

bool cuda_run_crews(CudaDevice *device, const Model *model, const Fleet *fleet, GError **error) {
    Launch shape = {device->base.processors, CREW_THREADS, CREW_THREADS * GROUP_SHARED_PER_THREAD};
    return CUDA_CHECK(
               cudaMemcpyToSymbolAsync(crew_model, model, sizeof *model, 0, cudaMemcpyHostToDevice, device->stream),
               error) &&
           cuda_launch(device, model->gas.component_count > 0 ? crew_kernel<true> : crew_kernel<false>, shape, error,
                       *fleet);
}
