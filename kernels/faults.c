// The words for a step that could not be taken.
#include "kernels/state.h"
#include "proto/gas.h"

bool engine_explain_fault(const Engine *engine, const char *section, size_t group, GError **error) {
    uint64_t step = engine->system.ledger.step + 1;
    uint64_t detail = engine->system.fault & ((UINT64_C(1) << FAULT_SHIFT) - 1);
    switch ((Fault)(engine->system.fault >> FAULT_SHIFT)) {
    case FAULT_STARTS_OUTSIDE:
        return refuse(error, NBODY_ERROR_INPUT,
                      "%s.%zu: a particle starts outside the walls: move the shape, or make it smaller", section,
                      group + (size_t)detail);
    case FAULT_TOO_COARSE: {
        uint32_t bits = (uint32_t)detail;
        float events;
        memcpy(&events, &bits, sizeof events);
        return refuse(error, NBODY_ERROR_FAILED,
                      "the step is too coarse for the rules: in step %" G_GUINT64_FORMAT " a particle expects %.3g "
                      "creations, and the most is %g: set time.step to %.2g or less",
                      step, events, JOB_MAX_EVENTS_PER_STEP, engine->model.step * JOB_MAX_EVENTS_PER_STEP / 2 / events);
    }
    case FAULT_GAS_TOO_COARSE:
        return refuse(error, NBODY_ERROR_FAILED,
                      "the step is too coarse for the gas: in step %" G_GUINT64_FORMAT " the electrons multiply or "
                      "collide more often than one step can hold: set time.step to %.2g or less",
                      step, engine->model.step / 10);
    case FAULT_BEYOND_TABLES:
        return refuse(
            error, NBODY_ERROR_FAILED,
            "by step %" G_GUINT64_FORMAT " over 1%% of the collisions lie past the end of their cross "
            "section's table: use tables that reach higher energies, or lower the field or the starting speed",
            step);
    case FAULT_PAIR_TOO_HEAVY:
        return refuse(error, NBODY_ERROR_FAILED,
                      "in step %" G_GUINT64_FORMAT " an electron that stands for %.3g ionises, and its own ion would "
                      "heat it: keep weights below %.3g with a higher population.limit, or set interaction.softening "
                      "to %.2g or more",
                      step, (double)detail, engine->model.gas.greatest_weight,
                      gas_least_softening(engine->job, 4 * (double)detail));
    case FAULT_SPREAD_OUTSIDE:
        return refuse(error, NBODY_ERROR_FAILED,
                      "in step %" G_GUINT64_FORMAT " a newborn fell far outside the walls: make the rule's spread "
                      "smaller than the space between them",
                      step);
    case FAULT_TOO_MANY_BOUNCES:
        return refuse(error, NBODY_ERROR_FAILED,
                      "the step is too coarse for the walls: in step %" G_GUINT64_FORMAT
                      " a particle crosses from wall "
                      "to wall dozens of times: make time.step smaller",
                      step);
    default:
        return refuse(error, NBODY_ERROR_FAILED,
                      "in step %" G_GUINT64_FORMAT " the position or velocity of %s %" G_GUINT64_FORMAT
                      " stops being finite: raise interaction.softening, make time.step smaller, or check the units",
                      step, detail < RANDOM_SUBJECT_SOURCE ? "particle" : "emission", detail % RANDOM_SUBJECT_SOURCE);
    }
}

bool engine_explain_limit(const Engine *engine, GError **error) {
    return refuse(error, NBODY_ERROR_FAILED,
                  "step %" G_GUINT64_FORMAT " would pass the population limit of %u: raise population.limit, or set "
                  "population.at_limit to stop, saturate or resample",
                  engine->system.ledger.step + 1, engine->model.limit);
}
