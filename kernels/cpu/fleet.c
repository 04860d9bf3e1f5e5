// A fleet on the CPU: a berth for each thread. In a gas, where a small replica would leave most of a thread's hands
// empty, each thread is a crew.
#include "kernels/cpu/device.h"
#include "kernels/step/crew.h"

constexpr int CREW_BERTHS = 8;

TEAM_FUNCTION void berth_run_steps(Team team, const Model *model, System *system, const Order *order, bool in_gas) {
    if (in_gas)
        cpu_gas_step(team, model, system, order);
    else
        operation_step(team, model, system, order, false);
}

uint32_t cpu_fleet_berths(const Device *device, const Model *model, [[maybe_unused]] uint64_t count) {
    return device->processors * (model->gas.component_count > 0 && model_suits_crews(model) ? CREW_BERTHS : 1);
}

bool cpu_run_fleet(Device *device, const Model *model, const Fleet *fleet, GError **) {
    uint32_t threads = MIN(fleet->berth_count, device->processors);
#pragma omp parallel for num_threads(threads) schedule(static, 1)
    for (uint32_t i = 0; i < threads; i++) {
        const Team team = {0, 1, 0};
        Berth desk;
        Crew crew;
        if (fleet->berth_count > threads)
            crew_work(team, model, fleet, i, threads, &crew, &desk, true);
        else
            berth_work(team, model, fleet, i, &desk, model->gas.component_count > 0);
    }
    return true;
}
