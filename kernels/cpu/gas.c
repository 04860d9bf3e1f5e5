// The step in a gas, built for each generation of processor: its flights gain much from fused multiply-adds.
#include "kernels/cpu/device.h"
#include "kernels/step/operations.h"

VECTOR_CLONES __attribute__((flatten)) void cpu_run_pass(Team team, Pass *pass) {
    pass_run(team, pass);
}

VECTOR_CLONES __attribute__((flatten)) void cpu_gas_step(Team team, const Model *model, System *system,
                                                         const Order *order) {
    operation_step(team, model, system, order, true);
}
