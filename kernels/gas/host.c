// The host's side of a job with a gas: its tables, its long steps, and its part of the summary.
#include "kernels/gas/tables.h"
#include "kernels/state.h"

// Windows pay up to this many collisions for each particle in a step.
constexpr int WINDOW_COLLISIONS_MOST = 20;

// Whether the electrons come and go by collisions alone.
static bool swarm_is_free(const Model *model) {
    return model->walls.count == 0 && model->source_count == 0 && !model->saturates;
}

bool engine_gas_open(Engine *engine, GError **error) {
    GasHost *gas = engine->gas = g_new0(GasHost, 1);
    gas->notes = g_ptr_array_new_with_free_func(g_free);
    GasTables tables = gas_tables_build(&engine->model, engine->job, gas->notes);
    if (engine->job->output->has_swarm_after && !swarm_is_free(&engine->model))
        g_ptr_array_add(gas->notes,
                        g_strdup("swarm: with walls, sources or `at_limit: saturate`, the swarm's growth and "
                                 "spread are not the gas's own, so only its means are given"));
    gas->tables = engine->backend->allocate(engine->device, tables.bytes, error);
    bool uploaded =
        gas->tables && engine->backend->upload(engine->device, gas->tables, tables.block, tables.bytes, error);
    if (uploaded)
        gas_tables_bind(&tables, gas->tables, &engine->model.gas);
    g_free(tables.block);
    return uploaded;
}

void engine_gas_close(Engine *engine) {
    if (engine->gas->tables)
        engine->backend->release(engine->device, engine->gas->tables);
    g_ptr_array_unref(engine->gas->notes);
    g_free(engine->gas);
}

bool engine_gas_suits_windows(const Engine *engine) {
    bool suits = engine->model.law == LAW_NONE && engine->model.source_count == 0 && !engine->gas->has_long_steps;
    return suits && engine->system.ledger.count >= engine->backend->window_fewest * engine->device->processors;
}

static void judge_steps(GasHost *gas, const System *system, uint64_t steps) {
    if (steps > 0)
        gas->has_long_steps =
            system->gas.collisions - gas->collisions > WINDOW_COLLISIONS_MOST * steps * system->ledger.count;
    gas->collisions = system->gas.collisions;
}

bool engine_gas_collect(Engine *engine, uint64_t first_step, GError **error) {
    judge_steps(engine->gas, &engine->system, engine->system.ledger.step - first_step);
    uint64_t end = engine->system.ledger.step, first = MAX(first_step + 1, engine->model.gas.swarm_step) - 1;
    if (!engine->model.measures_swarm || first >= end)
        return true;
    g_autofree SwarmRow *rows = g_new(SwarmRow, end - first);
    if (!engine->backend->download(engine->device, rows, engine->system.swarm_rows + first % SWARM_ROWS,
                                   (end - first) * sizeof(SwarmRow), error))
        return false;
    for (uint64_t i = 0; i < end - first; i++) {
        if (engine->ensemble)
            ensemble_add_swarm_row(engine, first + i + 1, &rows[i]);
        else
            swarm_add(&engine->gas->swarm, &rows[i], engine->model.step);
    }
    return true;
}

void engine_gas_report(Engine *engine, const SwarmHistory *swarm, Nbody__Progress *progress) {
    GasHost *gas = engine->gas;
    progress->swarm = swarm_report(swarm, swarm_is_free(&engine->model), &gas->report);
    progress->n_notes = gas->notes->len;
    progress->notes = (char **)gas->notes->pdata;
}
