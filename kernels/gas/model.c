#include "kernels/gas/model.h"

#include "kernels/physics/electron.h"
#include "proto/gas.h"

#include <float.h>

static uint32_t species_or_none(Model *model, const Nbody__Job *job, const char *name) {
    int index = job_species_index(job, name);
    if (index < 0)
        return NO_SPECIES;
    model->species[index].is_fixed = true;
    return (uint32_t)index;
}

void gas_model_init(Model *model, const Nbody__Job *job) {
    Gas *gas = &model->gas;
    gas->component_count = (uint32_t)job->gas->n_components;
    for (uint32_t i = 0; i < gas->component_count; i++) {
        double mass_ratio = gas_elastic(job->gas->components[i])->parameter;
        double thermal_speed = sqrt(BOLTZMANN_CONSTANT * job->gas->temperature * mass_ratio / ELECTRON_MASS);
        gas->molecules[i] = (GasMolecule){(float)(mass_ratio / (1 + mass_ratio)), (float)thermal_speed};
    }
    gas->charge_to_mass = -ELEMENTARY_CHARGE / ELECTRON_MASS;
    gas->gyration = float3_from(vector_scale(model->magnetic, gas->charge_to_mass));
    gas->turning_rate = (float)vector_length(float3_widen(gas->gyration));
    gas->form = (gas->turning_rate > 0 ? FORM_MAGNETIC : 0) | (gas->component_count > 1 ? FORM_MIXTURE : 0) |
                (model->walls.count > 0 ? FORM_WALLS : 0);
    gas->longest_flight = ELECTRON_MAX_TURN / fmaxf(gas->turning_rate, FLT_MIN);
    gas->electron = (uint32_t)job_species_index(job, "electron");
    gas->ion = species_or_none(model, job, "ion");
    gas->anion = species_or_none(model, job, "anion");
    model->species[gas->electron].collides = true;
    gas->greatest_weight =
        job->interaction->law == NBODY__INTERACTION__LAW__COULOMB ? gas_greatest_weight(job) : INFINITY;
    gas->swarm_step = UINT64_MAX;
    if (job->output->has_swarm_after)
        gas->swarm_step = (uint64_t)ceil(job->output->swarm_after / model->step * (1 - 4 * DBL_EPSILON));
    model->litter = model->source_count == 0 && gas->ion != NO_SPECIES && gas->anion == NO_SPECIES ? 2 : 1;
    model->forces.equal_strength &= gas->ion == NO_SPECIES && gas->anion == NO_SPECIES;
}
