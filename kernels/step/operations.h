// The operations that a back end runs on a system, each with a whole team.
#pragma once

#include "kernels/gas/step.h"
#include "kernels/step/commit.h"
#include "kernels/step/far_images.h"
#include "kernels/step/move.h"
#include "kernels/step/plain.h"
#include "kernels/step/resample.h"
#include "kernels/step/yield.h"

TEAM_FUNCTION void operation_populate(Team team, const Model *model, System *system, const Order *order) {
    for (uint32_t i = team_rank(team); i < order->count; i += team_size(team)) {
        uint32_t id = order->first + i;
        Random random = random_stream(model->seed, system->replica, id, RANDOM_STEP_START);
        Motion motion = shape_draw(&order->shape, &random, model->forces.planar);
        if (!walls_contain(&model->walls, motion.position))
            shared_max(&system->fault, (uint64_t)FAULT_STARTS_OUTSIDE << FAULT_SHIFT);
        if (!motion_is_finite(motion))
            shared_max(&system->fault, (uint64_t)FAULT_NOT_FINITE << FAULT_SHIFT | id);
        Slot slot = {particle_make(model, order->species, motion, 1, system->replica)};
        slot.particle.id = id;
        system->slots[id] = slot;
    }
}

TEAM_FUNCTION void operation_probe(Team team, const Model *model, System *system, const Order *order) {
    for (uint32_t i = team_rank(team); i < system->ledger.count; i += team_size(team)) {
        Slot slot = system->slots[i];
        bodies_set(model, system->bodies, i, &slot.particle, order->duration);
    }
}

// With `sums_forces` the team sums the fields itself, in fp64, so that they do not depend on which team it is.
TEAM_FUNCTION void operation_potential(Team team, const Model *model, System *system, const Order *order) {
    uint32_t count = system->ledger.count, imaged = system->imaged;
    for (uint32_t i = team.group; order->sums_forces && imaged == 0 && i < count; i += team.groups) {
        Field field = field_exact(team.lane, system->bodies, count * model->bodies_each, i * model->bodies_each,
                                  model->forces.softening);
        if (team.lane == 0)
            system->fields[body_index(model, i)] = field;
    }
    team_sync(team);
    if (model->has_far_images) {
        imaged = far_images_add(team, model, system, count, imaged);
        if (team_leads(team)) {
            system->imaged = imaged < count ? imaged : 0;
            system->halt = imaged < count ? HALT_FLYING : HALT_NONE;
        }
        if (imaged < count)
            return;
    }
    const Field none = {0, 0, 0, 0}; // for the mirrors, which solvers skip, since the host reads the array whole
    for (uint32_t i = team_rank(team); model->bodies_each > 1 && i < count; i += team_size(team))
        for (uint32_t mirror = 1; mirror < model->bodies_each; mirror++)
            system->fields[body_index(model, i) + mirror] = none;
    Tiling tiling = tiling_make(team, model->law == LAW_NONE ? 0 : count);
    for (uint32_t tile = tiling.first; tile < tiling.end; tile++) {
        double sum = 0;
        for (uint32_t i = tile * tiling.width + team.lane; i < tile_end(&tiling, tile, tiling.items); i += GROUP_LANES)
            sum += system->bodies[body_index(model, i)].strength * system->fields[body_index(model, i)].potential;
        sum = group_sum(sum);
        if (team.lane == 0)
            system->tile_sums[tile] = sum;
    }
    team_sync(team);
    if (team.group == 0) {
        double sum = tiles_sum(team, &tiling, system->tile_sums, 1);
        if (team.lane == 0) {
            system->potential_energy = sum == 0 ? 0 : model->coupling * sum / 2;
            system->potential_step = system->ledger.step;
        }
    }
}

TEAM_FUNCTION void operation_measure(Team team, const Model *model, System *system) {
    Ledger ledger = system->ledger;
    Tiling tiling = tiling_make(team, ledger.count);
    measure_tiles(team, model, system, ledger.count, ledger.count);
    team_sync(team);
    measure_write_row(team, model, system, &tiling, &ledger);
    for (uint32_t i = YIELD_INDUCED + team_rank(team); i < yield_sums(model); i += team_size(team))
        series_next_row(model, system, &ledger)[series_columns(model) + i - YIELD_INDUCED] = system->yield[i];
}

// `coasted` is from before the last step: a batch that was sized for long steps would be far too many short ones.
PORTABLE bool batch_is_over(const Model *model, const Order *order, const Ledger *ledger, bool coasted) {
    return ledger->step + ledger_stride(model, ledger) > order->last_step || ledger->count < order->fewest ||
           ledger->count > order->most || (ledger->count == 0 && model->source_count == 0) ||
           (coasted && !ledger->coasting);
}

// One step, given its fields. It commits whole, or leaves the state as it was and says why.
// The series' row for a state is written by the step that leaves it, so a job's last row is always its closing one.
// `near` is the system, or a copy that is quicker to read, for its buffers and whatever else no step changes.
// With `batch`, which may be null, the caller will take the next step too unless that batch is over.
TEAM_FUNCTION Halt step_once(Team team, const Model *model, System *system, System *near, Ledger *ledger, bool in_gas,
                             const Order *batch) {
    Tiling tiling = tiling_make(team, ledger->count + sources_emissions(model, ledger->step));
    if (tiling.items > near->room.slots) {
        Room wanted = {tiling.items, 0, 0};
        if (team_leads(team))
            system->wanted = wanted;
        return HALT_ROOM;
    }
    Tally *counting = &system->tallies[ledger->tally], blank = {0, 0, 0, 0, 0, 0, 0};
    if (team_leads(team))
        system->tallies[1 - ledger->tally] = blank;
    bool row_due = series_row_due(model, ledger, near->potential_step);
    bool has_windows = in_gas && batch && batch->has_windows;
    // With work for all, a tile is measured just before it moves, so that it is read from memory once.
    bool measured = !row_due || (tiling.count < team.groups && !has_windows);
    if (row_due && measured)
        measure_tiles(team, model, near, tiling.items, ledger->count);
    Halt halt = in_gas ? gas_move(team, model, system, counting, ledger, &tiling, !measured, has_windows) : HALT_NONE;
    if (halt != HALT_NONE)
        return halt;
    for (uint32_t tile = tiling.first; tile < tiling.end && !in_gas; tile++) {
        if (!measured)
            measure_tile(team, model, near, &tiling, tile, ledger->count);
        move_tile(team, model, near, counting, ledger, &tiling, tile);
    }
    if (model->has_yield && (!in_gas || counting->born <= near->room.births))
        yield_tiles(team, model, system, counting, tiling, ledger->count, (double)ledger->step * model->step);
    team_sync(team);

    Tally tally = *counting;
    Verdict verdict = commit_judge(model, near, ledger, &tally);
    if (verdict.halt != HALT_NONE) {
        if (team_leads(team)) {
            system->wanted = verdict.wanted;
            system->fault = tally.fault;
        }
        return verdict.halt;
    }
    if (model->has_yield)
        yield_commit(team, model, system, tiling, row_due ? series_next_row(model, system, ledger) : nullptr);
    if (row_due) {
        measure_write_row(team, model, system, &tiling, ledger);
        ledger->series_rows++;
    }
    if (measure_keeps_totals(team) && (tally.deaths > 0 || tally.born > tally.born_alive)) {
        double energy =
            tiles_sum(team, &tiling, &system->tile_tallies->removed_energy, sizeof(TileTally) / sizeof(double));
        if (team.lane == 0)
            system->removed_energy += energy;
    }
    // Survivors that keep their places are left for the next step, whose windows read them anyway.
    Ledger after = *ledger;
    commit_ledger(&after, &verdict, &tally);
    bool defers = has_windows && tally.deaths == 0 && !batch_is_over(model, batch, &after, ledger->coasting);
    if (in_gas)
        gas_commit(team, model, system, ledger, &tiling, &tally, defers ? ledger->count : 0);
    if (defers)
        window_commit_newborns(team, model, near, ledger, &verdict, &tiling);
    else
        commit_tiles(team, model, near, ledger, &verdict, &tiling);
    if (verdict.wanted.absorbed > ledger->absorbed_rows) {
        Absorbed *rows = near->absorbed + ledger->absorbed_rows;
        commit_absorbed(team, near, tiling, ledger->count, rows, rows + tally.absorbed,
                        (double)ledger->step * model->step, verdict.step);
    }
    *ledger = after;
    team_sync(team);
    return HALT_NONE;
}

TEAM_FUNCTION void batch_close(Team team, const Model *model, System *system, const Ledger *ledger, Halt halt,
                               uint32_t imaged) {
    // No thread may still be reading what it started from.
    if (halt != HALT_NONE && halt != HALT_BATCH)
        team_sync(team);
    if (team_leads(team)) {
        system->ledger = *ledger;
        system->halt = halt;
        system->imaged = imaged;
        system->task.count = halt == HALT_NONE ? ledger->count * model->bodies_each : 0;
    }
}

// `in_gas` is a constant, so that each kind of step is built without the other.
TEAM_FUNCTION void operation_step(Team team, const Model *model, System *system, const Order *order, bool in_gas) {
    Ledger ledger = system->ledger;
    if (system->halt != HALT_NONE)
        return; // the rest of a batch that was queued ahead
    Halt halt = system->task.failure ? HALT_SOLVER : HALT_NONE;
    uint32_t imaged = model->has_far_images ? system->imaged : 0;
    while (halt == HALT_NONE) {
        if (order->sums_forces && imaged == 0) {
            team_direct(team, system->bodies, system->fields, ledger.count * model->bodies_each, &model->forces);
            team_sync(team);
        }
        if (model->has_far_images && imaged < ledger.count)
            imaged = far_images_add(team, model, system, ledger.count, imaged);
        bool has_fields = !model->has_far_images || imaged == ledger.count, coasted = ledger.coasting;
        halt = !has_fields                  ? HALT_FLYING
               : model->is_plain && !in_gas ? step_plain(team, model, system, &ledger)
                                            : step_once(team, model, system, system, &ledger, in_gas, order);
        imaged = halt == HALT_FLYING ? imaged : 0;
        if (halt == HALT_NONE && batch_is_over(model, order, &ledger, coasted))
            halt = HALT_BATCH;
        if (order->single)
            break;
    }
    batch_close(team, model, system, &ledger, halt, imaged);
}

// Any but OPERATION_GAS_STEP, which a back end builds by itself.
TEAM_FUNCTION void operation_run(Operation operation, Team team, const Model *model, System *system,
                                 const Order *order) {
    switch (operation) {
    case OPERATION_POPULATE:
        operation_populate(team, model, system, order);
        break;
    case OPERATION_PROBE:
        operation_probe(team, model, system, order);
        break;
    case OPERATION_POTENTIAL:
        operation_potential(team, model, system, order);
        break;
    case OPERATION_MEASURE:
        operation_measure(team, model, system);
        break;
    case OPERATION_RESAMPLE:
        operation_resample(team, model, system);
        break;
    default:
        operation_step(team, model, system, order, false);
    }
}
