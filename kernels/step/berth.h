// The work of one berth of a fleet. Only the leader writes the berth's own fields, with a barrier on each side.
#pragma once

#include "kernels/step/fleet.h"
#include "kernels/step/operations.h"

constexpr int CHUNK_NANOSECONDS = 2000000; // the steps that are run at once aim at this

// The back end's way to operation_step.
TEAM_FUNCTION void berth_run_steps(Team team, const Model *model, System *system, const Order *order, bool in_gas);

// Gives every thread the leader's value.
TEAM_FUNCTION uint64_t berth_agree(Team team, Berth *berth, uint64_t value) {
    team_sync(team);
    if (team_leads(team))
        berth->said = value;
    team_sync(team);
    return berth->said;
}

TEAM_FUNCTION void berth_copy(Team team, void *to, const void *from, size_t bytes) {
    for (size_t i = team_rank(team); i < bytes / sizeof(ParcelUnit); i += team_size(team))
        ((ParcelUnit *)to)[i] = ((const ParcelUnit *)from)[i];
}

TEAM_RARE_FUNCTION bool berth_board(Team team, const Model *model, const Fleet *fleet, Berth *berth) {
    uint64_t taken = berth_agree(team, berth, team_leads(team) ? shared_add(&fleet->counters->tickets_taken, 1) : 0);
    if (taken >= fleet->ticket_count)
        return false;
    System *system = &berth->system;
    Ticket ticket = fleet->tickets[taken];
    bool is_new = ticket.parcel == NO_PARCEL;
    Parcel parcel = parcel_at(model, fleet->inbox + (is_new ? 0 : ticket.parcel), 0);
    if (team_leads(team)) {
        ReplicaHead head = replica_head_at_start(ticket.replica);
        head.ledger.next_id = head.ledger.count = fleet->first_count;
        replica_enter(model, system, is_new ? &head : parcel.head, is_new ? nullptr : parcel.induced);
        system_clear_work(model, system);
        system->ledger.series_rows = 1;
        berth->swarm_from = system->ledger.step;
        berth->chunk = 1;
        berth->is_occupied = true;
    }
    team_sync(team);
    for (uint32_t i = team_rank(team); i < row_columns(model); i += team_size(team))
        system->series[i] = is_new ? 0 : parcel.last_row[i];
    berth_copy(team, system->slots, is_new ? fleet->first_slots : parcel.slots, system->ledger.count * sizeof(Slot));
    team_sync(team);
    for (uint32_t i = team_rank(team); is_new && i < fleet->first_count; i += team_size(team))
        system->slots[i].particle.replica = ticket.replica;
    team_sync(team);
    for (uint32_t i = 0; is_new && i < fleet->shape_count; i++)
        operation_populate(team, model, system, &fleet->shapes[i]);
    team_sync(team);
    if (team_leads(team))
        berth->is_leaving = berth->is_unpopulated = system->fault != 0;
    team_sync(team);
    return true;
}

// Gives false if the outbox is full.
TEAM_RARE_FUNCTION bool berth_leave(Team team, const Model *model, const Fleet *fleet, Berth *berth) {
    const System *system = &berth->system;
    uint32_t count = system->ledger.count, absorbed = system->ledger.absorbed_rows;
    uint32_t units = (uint32_t)parcel_units(model, count, absorbed);
    uint64_t place = berth_agree(team, berth, team_leads(team) ? shared_add(&fleet->counters->outbox_asked, units) : 0);
    if (place + units > fleet->outbox_units) {
        if (team_leads(team))
            shared_add(&fleet->counters->calls_host, 1);
        return false;
    }
    Parcel parcel = parcel_at(model, fleet->outbox + place, count);
    berth_copy(team, parcel.slots, system->slots, count * sizeof(Slot));
    berth_copy(team, parcel.absorbed, system->absorbed, absorbed * sizeof(Absorbed));
    uint32_t columns = row_columns(model), sums = yield_sums(model);
    for (uint32_t i = team_rank(team); parcel.last_row + i < (double *)parcel.slots; i += team_size(team)) {
        uint32_t sum = YIELD_INDUCED + i - columns;
        parcel.last_row[i] = i < columns ? system->series[i] : sum < sums ? system->yield[sum] : 0;
    }
    if (team_leads(team)) {
        ReplicaHead head = replica_head_of(system);
        head.halt = system->halt;
        head.wanted = system->wanted;
        head.is_unpopulated = berth->is_unpopulated;
        *parcel.head = head;
        shared_max(&fleet->counters->outbox_filled, place + units);
        if (head.halt == HALT_ROOM &&
            (head.wanted.slots > system->room.slots || head.wanted.births > system->room.births))
            shared_add(&fleet->counters->calls_host, 1);
        berth->is_occupied = false;
    }
    team_sync(team);
    return true;
}

TEAM_FUNCTION uint32_t berth_swarm_rows(const Model *model, const Berth *berth) {
    return model->measures_swarm ? (uint32_t)(berth->system.ledger.step - berth->swarm_from) : 0;
}

// Until its rows have to be merged.
TEAM_FUNCTION uint32_t berth_steps_free(const Model *model, const Berth *berth) {
    return count_min(BERTH_ROWS - berth->system.ledger.series_rows, BERTH_STEPS - berth_swarm_rows(model, berth));
}

// Gives false if the table is full. The same call then carries on in a later launch.
TEAM_RARE_FUNCTION bool berth_merge(Team team, const Model *model, const Fleet *fleet, Berth *berth) {
    System *system = &berth->system;
    uint32_t rows = system->ledger.series_rows, swarm_rows = berth_swarm_rows(model, berth);
    uint32_t columns = row_columns(model), left = 0;
    if (rows == 1 && swarm_rows == 0)
        return true;
    for (uint32_t i = team.lane; team.group == 0 && i < rows + swarm_rows; i += GROUP_LANES) {
        const double *row = system->series + (size_t)count_min(i, rows - 1) * columns;
        uint64_t step = i < rows ? (uint64_t)row[COLUMN_STEP] : berth->swarm_from + (i - rows) + 1;
        if (berth->is_merged[i] || (i >= rows && !gas_measures_swarm(model, step - 1)))
            continue;
        ExactSum *sums = merge_table_claim(model, fleet->table, step);
        if (sums && i < rows)
            merge_row(model, sums, i > 0 ? row - columns : nullptr, row, i + 1 < rows ? row + columns : nullptr);
        else if (sums)
            merge_swarm_row(model, sums, &system->swarm_rows[(step - 1) % SWARM_ROWS]);
        berth->is_merged[i] = sums != nullptr;
        left += sums == nullptr;
    }
    if (berth_agree(team, berth, group_count(left)) > 0) {
        if (team_leads(team)) {
            shared_add(&fleet->counters->table_is_full, 1);
            shared_add(&fleet->counters->calls_host, 1);
        }
        return false;
    }
    for (uint32_t i = team_rank(team); i < columns; i += team_size(team))
        system->series[i] = system->series[(size_t)(rows - 1) * columns + i];
    for (uint32_t i = team_rank(team); i < rows + swarm_rows; i += team_size(team))
        berth->is_merged[i] = false;
    if (team_leads(team)) {
        system->ledger.series_rows = 1;
        berth->swarm_from = system->ledger.step;
    }
    team_sync(team);
    return true;
}

// Does a turn other than TURN_STEP.
TEAM_RARE_FUNCTION void berth_attend(Team team, const Model *model, Berth *berth, ReplicaTurn turn) {
    System *system = &berth->system;
    if (turn == TURN_OBSERVE) {
        Order order;
        memset(&order, 0, sizeof order);
        order.sums_forces = model->law != LAW_NONE;
        if (order.sums_forces)
            operation_probe(team, model, system, &order);
        team_sync(team);
        operation_potential(team, model, system, &order);
    }
    if (turn == TURN_CLOSE)
        operation_measure(team, model, system);
    team_sync(team);
    if (!team_leads(team))
        return;
    system->halt = HALT_NONE;
    berth->is_leaving = turn == TURN_WAIT || turn == TURN_ENDED;
    if (turn == TURN_CLOSE) {
        system->ledger.series_rows++;
        system->ending.closed_step = system->ledger.step;
    }
}

TEAM_RARE_FUNCTION void berth_resample(Team team, const Model *model, System *system) {
    operation_resample(team, model, system);
}

// `in_gas` is a constant, as for operation_step. So may `has_forces` be.
TEAM_FUNCTION void berth_step(Team team, const Model *model, const Fleet *fleet, Berth *berth, uint32_t steps,
                              bool has_forces, bool in_gas) {
    System *system = &berth->system;
    Order order;
    memset(&order, 0, sizeof order);
    order.most = count_min(count_min(2 * system->ledger.count + 64, fleet->most), model->resample_above);
    order.last_step = batch_last_step(model, &system->ledger, steps, fleet->horizon.rows);
    // Once only ions that are held in place are left, no force has any effect.
    bool is_frozen = in_gas && system->ledger.coasting && !model->has_far_images && !gas_carries_any(model);
    order.sums_forces = has_forces && !is_frozen;
    order.duration = ledger_duration(model, &system->ledger);
    if (order.sums_forces)
        operation_probe(team, model, system, &order);
    team_sync(team);
    berth_run_steps(team, model, system, &order, in_gas);
    team_sync(team);
    if (system->ledger.count > model->resample_above)
        berth_resample(team, model, system);
    if (!team_leads(team))
        return;
    if (system->halt == HALT_LIMIT && fleet->stops_at_limit)
        system->ending.stopped_at = model->limit;
    else if (system->halt != HALT_BATCH && system->halt != HALT_FLYING)
        berth->is_leaving = true; // for the host to make room, or to explain
    if (!berth->is_leaving)
        system->halt = HALT_NONE;
}

TEAM_FUNCTION bool berth_must_leave(const Fleet *fleet, const Berth *berth) {
    return berth->is_leaving || fleet->evicts || berth->system.ledger.count > fleet->most;
}

TEAM_FUNCTION ReplicaTurn berth_turn(const Model *model, const Fleet *fleet, const Berth *berth) {
    const System *system = &berth->system;
    return replica_turn(model, &system->ledger, &system->ending, system->potential_step, fleet->horizon);
}

// Whether it can step as it is.
TEAM_FUNCTION bool berth_is_ready(const Model *model, const Fleet *fleet, const Berth *berth) {
    return berth->is_occupied && !berth_must_leave(fleet, berth) && berth_steps_free(model, berth) > 0 &&
           berth_turn(model, fleet, berth) == TURN_STEP;
}

// Does all that comes before the berth's next step. Gives false if it has no more to do in this launch.
TEAM_FUNCTION bool berth_tend(Team team, const Model *model, const Fleet *fleet, Berth *berth, uint64_t deadline) {
    while (true) {
        bool is_late = berth_agree(team, berth, team_clock() > deadline);
        if (!berth->is_occupied && (is_late || fleet->evicts || !berth_board(team, model, fleet, berth)))
            return false;
        bool leaves = berth_must_leave(fleet, berth);
        if ((leaves || berth_steps_free(model, berth) == 0) && !berth_merge(team, model, fleet, berth)) {
            if (team_leads(team))
                berth->is_leaving = leaves; // whatever the next launch says, since its rows are half merged
            return false;
        }
        if (leaves ? !berth_leave(team, model, fleet, berth) : is_late)
            return false;
        if (leaves)
            continue;
        ReplicaTurn turn = berth_turn(model, fleet, berth);
        if (turn == TURN_STEP)
            return true;
        berth_attend(team, model, berth, turn);
    }
}

// The launch's deadline as one thread sees it now: 0 if the launch has to end for another reason.
TEAM_FUNCTION uint64_t fleet_deadline(const Fleet *fleet, uint64_t start, uint64_t steps) {
    return steps >= fleet->max_steps || shared_add(&fleet->counters->calls_host, 0) > 0 ? 0
                                                                                        : start + fleet->nanoseconds;
}

// For one thread, as the launch ends.
TEAM_FUNCTION void fleet_report(const Fleet *fleet, const Berth *berth) {
    if (berth->is_occupied)
        fleet->aboard[shared_add(&fleet->counters->aboard, 1)] = replica_head_of(&berth->system);
}

// A launch of a berth that has a team to itself. `berth` is a copy in quick memory.
TEAM_FUNCTION void berth_work(Team team, const Model *model, const Fleet *fleet, uint32_t index, Berth *berth,
                              bool in_gas) {
    const Ledger *ledger = &berth->system.ledger;
    berth_copy(team, berth, &fleet->berths[index], sizeof *berth);
    uint64_t start = team_clock(), taken = 0;
    while (berth_tend(team, model, fleet, berth, team_leads(team) ? fleet_deadline(fleet, start, taken) : 0)) {
        uint32_t steps = count_min(berth->chunk, berth_steps_free(model, berth));
        steps = fleet->max_steps - taken < steps ? (uint32_t)(fleet->max_steps - taken) : steps;
        uint64_t first = ledger->step, stride = ledger_stride(model, ledger), before = team_clock();
        berth_step(team, model, fleet, berth, steps, model->law != LAW_NONE, in_gas);
        taken += steps;
        float each = (float)(team_clock() - before) * (float)stride / fmaxf((float)(ledger->step - first), 1);
        if (team_leads(team))
            berth->chunk = (uint32_t)fminf(1 + CHUNK_NANOSECONDS / (each + 1), BERTH_STEPS);
    }
    team_sync(team);
    berth_copy(team, &fleet->berths[index], berth, sizeof *berth);
    if (team_leads(team))
        fleet_report(fleet, berth);
}
