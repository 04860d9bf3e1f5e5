// A fleet on the CPU: a berth for each thread.
#include "kernels/cpu/device.h"
#include "kernels/step/berth.h"

TEAM_FUNCTION void berth_run_steps(Team team, const Model *model, System *system, const Order *order, bool in_gas) {
    if (in_gas)
        cpu_gas_step(team, model, system, order);
    else
        operation_step(team, model, system, order, false);
}

bool cpu_run_fleet(Device *device G_GNUC_UNUSED, const Model *model, const Fleet *fleet, GError **error G_GNUC_UNUSED) {
#pragma omp parallel for num_threads(fleet->berth_count) schedule(static, 1)
    for (uint32_t i = 0; i < fleet->berth_count; i++)
        berth_work((Team){0, 1, 0}, model, fleet, &fleet->berths[i], model->gas.component_count > 0);
    return true;
}
