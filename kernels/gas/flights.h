// Flies all of a step's electrons, newborns included, in passes. In a pass each group looks through its share of the
// travellers, and keeps its lanes busy from a queue of those that are still flying and of the electrons that they free.
// What a group leaves, because its queue was full or its launch has run long, the next pass deals out again.
#pragma once

#include "kernels/gas/hands.h"
#include "kernels/gas/legs.h"
#include "kernels/step/sources.h"
#include "kernels/step/tiles.h"

// A group makes this many rounds of trials in one step of one launch, which is some 50 ms.
enum { FLIGHT_ROUNDS = HANDS == 1 ? 1 << 17 : 1 << 18 };

// One group's progress through a pass.
typedef struct {
    Queue queue;
    uint32_t next, end; // travellers to look at; the group takes TILE_GRAIN at a time
    bool is_first;      // the ancestors are still in their slots
    bool leaves_work;   // of this lane
} Pass;

// Looks at the next travellers, one for each lane. Gives this lane's, if it is flying.
TEAM_FUNCTION uint32_t pass_look(Team team, const Swarm *swarm, Pass *pass) {
    uint32_t number = pass->next + team.lane;
    pass->next += GROUP_LANES;
    if (pass->next % TILE_GRAIN == 0)
        pass->next += (team.groups - 1) * TILE_GRAIN;
    if (number >= pass->end)
        return NO_WORK;
    if (!pass->is_first || number >= swarm->particles)
        return *traveller_at(swarm, number).fate >= FATE_FLYING ? number : NO_WORK;
    Outcome outcome = {swarm->system->slots[number], 0, NO_BIRTH, FATE_ALIVE};
    bool is_electron = outcome.slot.particle.species == swarm->model->gas.electron;
    if (!is_electron && swarm->model->species[outcome.slot.particle.species].is_fixed)
        vector_store(outcome.slot.particle.velocity, vector(0, 0, 0));
    outcome.fate = is_electron ? FATE_FLYING : FATE_ALIVE;
    swarm->system->outcomes[number] = outcome;
    return is_electron ? number : NO_WORK;
}

// Ends the leg in one of each lane's hands if it has stopped, and starts the next: the same electron's, or one from the
// queue. A tired group takes no more up.
TEAM_FUNCTION void pass_serve(Team team, const Swarm *swarm, Pass *pass, Hands *hands, uint32_t hand, bool is_tired,
                              CollisionCount *count) {
    uint32_t number = hands->number[hand], stop = hands->stop[hand], newborn = NO_WORK, idle;
    if (number != NO_WORK && stop != TRIAL_DONE) {
        Electron electron = hands_get(hands, hand);
        bool flies_on = leg_end(swarm, number, &electron, stop, count, &newborn);
        pass->leaves_work |= flies_on && is_tired;
        number = flies_on && !is_tired ? number : NO_WORK;
    }
    pass->leaves_work |= !queue_push(&pass->queue, newborn);
    group_rank(number == NO_WORK, &idle);
    if (!is_tired) {
        while (pass->queue.length < idle && pass->next < pass->end)
            queue_push(&pass->queue, pass_look(team, swarm, pass));
        uint32_t taken = queue_pop(&pass->queue, number == NO_WORK);
        number = number == NO_WORK ? taken : number;
    }
    hands->number[hand] = number;
    if (number != NO_WORK && stop != TRIAL_DONE)
        hands_take(hands, hand, leg_begin(swarm, number));
}

// Gives whether the group leaves any electron flying.
TEAM_FUNCTION bool pass_run(Team team, const Swarm *swarm, Pass *pass, uint32_t *rounds, CollisionCount *count) {
    Hands hands;
    hands_clear(&hands);
    while (true) {
        for (uint32_t hand = 0; hand < HANDS; hand++)
            if (HANDS == 1 || hands.stop[hand] != TRIAL_DONE)
                pass_serve(team, swarm, pass, &hands, hand, *rounds >= FLIGHT_ROUNDS, count);
        uint32_t made = hands_run(&hands, &swarm->model->gas, count);
        if (made == 0)
            break;
        *rounds += made + SERVICE_ROUNDS;
    }
    while (pass->next < pass->end)
        pass->leaves_work |= pass_look(team, swarm, pass) != NO_WORK;
    return group_count(pass->leaves_work) > 0 || pass->queue.length > 0;
}

// Makes the step's emissions, as births whose ancestors are no particles.
TEAM_FUNCTION void flights_emit(Team team, const Swarm *swarm, uint64_t step) {
    const Model *model = swarm->model;
    const System *system = swarm->system;
    for (uint32_t i = swarm->particles + team_rank(team); i < swarm->ancestors; i += team_size(team)) {
        uint64_t subject = RANDOM_SUBJECT_SOURCE + (i - swarm->particles);
        Family family = family_make(model, system, swarm->tally, vector(0, 0, 0));
        family.random = random_stream(model->seed, system->replica, subject, step);
        sources_emit(&family, system->replica, step, i - swarm->particles);
        system->outcomes[i].first_birth = family.first;
        system->outcomes[i].fate = FATE_NONE;
        if (family.first == NO_BIRTH)
            continue;
        Birth *birth = &system->births[family.first];
        birth->ancestor = i;
        birth->slot.particle.id = subject;
        if (birth->slot.particle.species == model->gas.electron)
            birth->fate = FATE_FLYING;
    }
    team_sync(team);
}

// Gives HALT_NONE when every electron has landed, or the births have outgrown their room. After HALT_FLYING, the same
// call on the same system carries on.
TEAM_FUNCTION Halt flights_run(Team team, const Swarm *swarm, GasWork *work, uint64_t step) {
    GROUP_ARRAY(places, QUEUE_PLACES);
    uint32_t passes = work->passes, rounds = 0, births = swarm->ancestors - swarm->particles;
    if (passes == 0 && births > 0)
        flights_emit(team, swarm, step);
    while (true) {
        if (passes > 0) {
            births = swarm->tally->born;
            team_sync(team); // before any thread changes what the others have read
        }
        uint32_t end = swarm->ancestors + count_min(births, swarm->system->room.births);
        Pass pass = {{places, 0, 0}, team.group * TILE_GRAIN, end, passes == 0, false};
        CollisionCount count = {0, 0};
        bool leaves_work = pass_run(team, swarm, &pass, &rounds, &count);
        passes++;
        uint32_t real = group_count(count.real), beyond = group_count(count.beyond_tables);
        if (team.lane == 0 && real > 0)
            shared_add_wide(&work->collisions, real);
        if (team.lane == 0 && beyond > 0)
            shared_add_wide(&work->beyond_tables, beyond);
        if (team.lane == 0 && leaves_work)
            shared_max(&work->unfinished, 2 * (uint64_t)passes + (rounds >= FLIGHT_ROUNDS));
        team_sync(team);

        uint64_t unfinished = work->unfinished;
        if (unfinished / 2 < passes || swarm->tally->born > swarm->system->room.births)
            return HALT_NONE;
        if (unfinished % 2 == 1) {
            if (team_leads(team))
                work->passes = passes;
            return HALT_FLYING;
        }
    }
}
