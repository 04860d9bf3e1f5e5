// Steps of a small population with forces. In most of them nothing comes, goes or meets a wall. Such a calm step is
// made together with its forces, and costs one barrier of the team. Any other is found out, and left to step_once.
//
// Each block takes a run of the particles. While half of its warps sum the run's fields, the helpers do all that needs
// no field: they make the random draws, and measure the state. Then they move the run.
#pragma once

#include "kernels/cuda/gather.cuh"
#include "kernels/step/operations.h"

// With more threads, a step would not have the registers that it needs.
constexpr uint32_t CALM_HELPERS = 4;
constexpr uint32_t CALM_RUN_MOST = CALM_HELPERS * GROUP_LANES;
constexpr uint32_t CALM_THREADS = 2 * CALM_RUN_MOST;

// The helpers join in the sums of a longer run.
constexpr uint32_t CALM_SHORT_RUN = 4 * CALM_HELPERS;

// A calm step reads one state and writes another, so the system's own buffers take turns with these.
template <uint32_t most> struct CalmSpare {
    Slot slots[most];
    Body bodies[most];
    double tile_sums[most / TILE_GRAIN * (1 + JOB_MAX_SPECIES)];
    uint64_t eventful_step; // the last that was found not to be calm. A stale one costs only time
};

// A block's shared memory.
struct Calm {
    System states[2]; // copies of the system, with its own buffers and with the spare ones
    Field fields[CALM_RUN_MOST];
};

struct CalmRun {
    uint32_t first, end, count; // of all particles
    uint32_t stage_size;
};

template <bool one_block>
TEAM_FUNCTION void calm_sum(const Model *model, const Body *bodies, CalmRun run, Team summers, Field *fields) {
    if (run.count == 1) {
        if (team_leads(summers))
            fields[0] = {0, 0, 0, 0};
        return;
    }
    const Gather task = {bodies,
                         fields,
                         run.count,
                         run.first,
                         run.end,
                         1,
                         model->forces.softening,
                         frame_choose(bodies, run.count, &model->forces),
                         team_size(summers),
                         run.stage_size};
    __builtin_assume(!one_block || run.count <= FEW_BODIES);
    gather_run<true>(summers, task, model->forces.precise);
}

// A particle that waits for its field.
struct CalmStart {
    Slot slot;
    double charge_to_mass;
    bool is_calm;
};

TEAM_FUNCTION CalmStart calm_start(const Model *model, const System *state, uint64_t step, uint32_t index) {
    const Slot slot = state->slots[index];
    const Species *species = &model->species[slot.particle.species];
    const Random random = random_stream(model->seed, state->replica, slot.particle.id, step);
    return {slot, particle_charge_to_mass(&slot.particle), rules_are_quiet(model, species, random) && !species->drifts};
}

// Writes the particle into the next state, and gives whether nothing else can happen to it.
TEAM_FUNCTION bool calm_move(const Model *model, CalmStart start, Field field, const System *next, uint32_t index) {
    Particle *particle = &start.slot.particle;
    const Flight flight = plain_move(model, particle, start.charge_to_mass, field, &next->bodies[index]);
    particle_set_motion(particle, flight.end);
    next->slots[index] = start.slot;
    return start.is_calm && motion_is_finite(flight.end) &&
           (model->walls.count == 0 || !walls_first_crossing(&model->walls, &flight, false).wall);
}

// The team's barrier. Gives whether the step was calm for every thread.
template <bool one_block>
TEAM_FUNCTION bool calm_agree(Team team, bool is_calm, uint64_t step, volatile uint64_t *eventful_step) {
    if (one_block)
        return __syncthreads_and(is_calm);
    if (!is_calm)
        *eventful_step = step;
    team_sync(team);
    return *eventful_step != step;
}

// Makes calm steps until the batch is over, which gives true, or until the next is not calm. That one's fields are then
// in the system.
template <bool one_block>
TEAM_FUNCTION bool calm_steps(Team team, const Model *model, const Order *order, Calm &calm, uint32_t stage_size,
                              uint64_t *eventful_step, Ledger *ledger) {
    const uint32_t warp = __shfl_sync(ALL_LANES, threadIdx.x / GROUP_LANES, 0), count = ledger->count;
    const uint32_t block = one_block ? 0 : blockIdx.x, blocks = one_block ? 1 : gridDim.x;
    const uint32_t each = divide_up(count, blocks), rank = threadIdx.x - CALM_RUN_MOST, index = block * each + rank;
    const CalmRun run = {count_min(block * each, count), count_min((block + 1) * each, count), count, stage_size};
    const bool helps = warp >= CALM_HELPERS, moves = rank < run.end - run.first;
    const bool is_short = one_block || (each <= CALM_SHORT_RUN && count <= stage_size);
    const uint32_t summers = is_short ? CALM_HELPERS : 2 * CALM_HELPERS;
    // The helpers then join the sums' one barrier from their own work, where they wait least. Merely arriving at it
    // would be quicker, but racecheck cannot follow two barriers that are open at once.
    const bool stages_apart = is_short && count > GROUP_LANES && run.first < run.end;
    // A short run has the first helper, the tiles start with the second, and the last ones write the rows.
    const Team helpers = {warp % CALM_HELPERS * blocks + block, CALM_HELPERS * blocks, team.lane};
    const Tiling tiling = tiling_make({(warp - 1) % CALM_HELPERS * blocks + block, helpers.groups}, count);

    Ledger now = *ledger;
    now.coasting = 0; // a job that coasts has a yield, which makes every step eventful
    uint32_t turn = 0;
    for (bool more = true; more; turn = 1 - turn) {
        const System *state = &calm.states[turn];
        CalmStart start;
        bool is_calm = true, row_due = false;
        if (helps) {
            if (moves)
                start = calm_start(model, state, now.step, index);
            if (one_block && stages_apart)
                gather_sync();
            is_calm = !model->has_yield && (model->source_count == 0 || sources_emissions(model, now.step) == 0);
            row_due = series_row_due(model, &now, state->potential_step);
            GPU_ROLLED
            for (uint32_t tile = tiling.first; row_due && tile < tiling.end; tile++)
                measure_tile(helpers, model, state, &tiling, tile, count);
            if (!one_block && stages_apart)
                gather_sync();
        }
        if (warp < summers && run.first < run.end)
            calm_sum<one_block>(model, state->bodies, run, {warp, summers, team.lane}, calm.fields);
        __syncthreads();
        if (moves) {
            const Field field = calm.fields[rank];
            is_calm &= calm_move(model, start, field, &calm.states[1 - turn], index);
            state->fields[index] = field;
        }
        if (!calm_agree<one_block>(team, is_calm, now.step, eventful_step))
            break;
        if (row_due)
            measure_write_row(helpers, model, state, &tiling, &now);
        now.series_rows += row_due;
        more = ++now.step < order->last_step;
    }
    if (turn == 1) {
        if (moves) {
            calm.states[0].slots[index] = calm.states[1].slots[index];
            calm.states[0].bodies[index] = calm.states[1].bodies[index];
        }
        team_sync(team);
    }
    // Only the helpers have counted the rows.
    __shared__ uint32_t series_rows;
    if (threadIdx.x == CALM_THREADS - 1)
        series_rows = now.series_rows;
    __syncthreads();
    const bool is_over = now.step > ledger->step && now.step >= order->last_step;
    ledger->step = now.step;
    ledger->series_rows = series_rows;
    return is_over;
}

// As operation_step, for a job with no images and no gas.
template <bool one_block, uint32_t most>
TEAM_FUNCTION void calm_operation(Team team, const Model *model, System *system, const Order *order,
                                  CalmSpare<most> *spare, uint32_t stage_size) {
    __shared__ Calm calm;
    static_assert(sizeof(System) / sizeof(uint64_t) <= CALM_THREADS, "a thread copies a word");
    if (threadIdx.x < sizeof(System) / sizeof(uint64_t))
        for (System &state : calm.states)
            memcpy((uint64_t *)&state + threadIdx.x, (const uint64_t *)system + threadIdx.x, sizeof(uint64_t));
    __syncthreads();
    if (threadIdx.x == 0) {
        calm.states[1].slots = spare->slots;
        calm.states[1].bodies = spare->bodies;
        calm.states[1].tile_sums = spare->tile_sums;
    }
    __syncthreads();
    Ledger ledger = system->ledger;
    Halt halt = HALT_NONE;
    while (halt == HALT_NONE) {
        if (measure_keeps_totals(team) && team.lane == 0)
            calm.states[0].removed_energy = calm.states[1].removed_energy = system->removed_energy;
        const bool coasted = ledger.coasting;
        if (order->sums_forces &&
            calm_steps<one_block>(team, model, order, calm, stage_size, &spare->eventful_step, &ledger))
            halt = HALT_BATCH;
        else
            halt = step_once(team, model, system, one_block ? system : &calm.states[0], &ledger, false, nullptr);
        if (halt == HALT_NONE && batch_is_over(model, order, &ledger, coasted))
            halt = HALT_BATCH;
    }
    batch_close(team, model, system, &ledger, halt, 0);
}
