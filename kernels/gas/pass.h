// One group's part in a pass over a step's travellers. It looks through its share of them, and keeps its lanes busy
// from a queue of those that are still flying and of the electrons that they free. The travellers are those of one
// swarm, or of a pool of small ones.
#pragma once

#include "kernels/gas/hands.h"
#include "kernels/gas/legs.h"
#include "kernels/step/tiles.h"

// A group makes this many rounds of trials in one step of one launch, which is some 50 ms.
constexpr int FLIGHT_ROUNDS = HANDS == 1 ? 1 << 17 : 1 << 18;

// In a pool, work is named by its swarm's index above its traveller's number.
constexpr int POOL_SWARMS_MOST = 128;
constexpr int POOL_NUMBER_BITS = 24;
constexpr int POOL_DEAL_LEAST = 12;

typedef struct {
    Swarm swarms[POOL_SWARMS_MOST];
    uint32_t starts[POOL_SWARMS_MOST]; // the travellers of all the swarms before each
    uint32_t count, travellers;
    uint32_t dealt; // which may count past the travellers
} Pool;

typedef struct {
    Swarm swarm;        // with a pool, only its model is set
    Pool *pool;         // or null
    uint32_t next, end; // travellers to look at
    uint32_t rounds;
    Queue queue;
    // This lane's. A pool's go straight to their systems instead.
    CollisionCount count;
    bool leaves_work;
} Pass;

TEAM_FUNCTION uint32_t pass_number(const Pass *pass, uint32_t work) {
    return pass->pool ? work % (1 << POOL_NUMBER_BITS) : work;
}

TEAM_FUNCTION Swarm pass_swarm(const Pass *pass, uint32_t work) {
    Swarm swarm = pass->pool ? pass->pool->swarms[work >> POOL_NUMBER_BITS] : pass->swarm;
    swarm.model = pass->swarm.model; // which a GPU knows to be a constant
    swarm.first = pass->swarm.first;
    return swarm;
}

// Leaves an electron, or NO_WORK, for the next pass.
TEAM_FUNCTION void pass_leave(Pass *pass, uint32_t work) {
    pass->leaves_work |= work != NO_WORK;
    if (pass->pool && work != NO_WORK) {
        GasWork *left = &pass_swarm(pass, work).system->gas_work;
        shared_max(&left->unfinished, 2 * (uint64_t)left->passes);
    }
}

TEAM_FUNCTION void collisions_publish(System *system, CollisionCount count) {
    if (count.real > 0)
        shared_add_wide(&system->gas_work.collisions, count.real);
    if (count.beyond_tables > 0)
        shared_add_wide(&system->gas_work.beyond_tables, count.beyond_tables);
}

// Gives each lane a traveller, or NO_WORK. Groups take a swarm's in turns, TILE_GRAIN at a time. They take a pool's as
// they need them, so that all end together.
TEAM_FUNCTION uint32_t pass_deal(Team team, Pass *pass, uint32_t wanted) {
    Pool *pool = pass->pool;
    wanted = count_min(!pool ? UINT32_MAX : wanted > POOL_DEAL_LEAST ? wanted : +POOL_DEAL_LEAST, GROUP_LANES);
    if (pool)
        pass->next = group_count(team.lane == 0 ? shared_add(&pool->dealt, wanted) : 0);
    uint32_t place = pass->next + team.lane, index = 0;
    pass->next += wanted;
    if (!pool && pass->next % TILE_GRAIN == 0)
        pass->next += (team.groups - 1) * TILE_GRAIN;
    if (team.lane >= wanted || place >= pass->end)
        return NO_WORK;
    if (!pool)
        return place;
    for (uint32_t leap = POOL_SWARMS_MOST / 2; leap > 0; leap /= 2)
        index += index + leap < pool->count && pool->starts[index + leap] <= place ? leap : 0;
    return index << POOL_NUMBER_BITS | (place - pool->starts[index]);
}

// Looks at the next travellers, at least `wanted`. Gives this lane's, if it is flying.
TEAM_FUNCTION uint32_t pass_look(Team team, Pass *pass, uint32_t wanted) {
    uint32_t work = pass_deal(team, pass, wanted), number = pass_number(pass, work);
    if (work == NO_WORK)
        return NO_WORK;
    Swarm swarm = pass_swarm(pass, work);
    if (!swarm.is_first || number >= swarm.particles)
        return *traveller_at(&swarm, number).fate >= FATE_FLYING ? work : NO_WORK;
    Outcome outcome;
    outcome.slot = swarm.system->slots[number];
    outcome_start(swarm.model, &outcome);
    swarm.outcomes[number] = outcome;
    return outcome.fate == FATE_FLYING ? work : NO_WORK;
}

// Ends the leg in one of each lane's hands if it has stopped, and starts the next: the same electron's, or one from the
// queue. A tired group takes no more up.
TEAM_FUNCTION void pass_serve(Team team, Pass *pass, Hands *hands, uint32_t hand, bool is_tired) {
    uint32_t work = hands->work[hand], stop = hands->stop[hand], newborn = NO_WORK, idle;
    if (work != NO_WORK && stop != TRIAL_DONE) {
        Swarm swarm = pass_swarm(pass, work);
        Electron electron = hands_get(hands, hand);
        CollisionCount count = hands_take_count(hands, hand);
        uint32_t number = pass_number(pass, work);
        bool flies_on = leg_end(&swarm, number, &electron, stop, &count, &newborn);
        newborn += newborn == NO_WORK ? 0 : work - number;
        if (pass->pool)
            collisions_publish(swarm.system, count);
        pass->count.real += count.real;
        pass->count.beyond_tables += count.beyond_tables;
        pass_leave(pass, flies_on && is_tired ? work : NO_WORK);
        work = flies_on && !is_tired ? work : NO_WORK;
    }
    pass_leave(pass, queue_push(&pass->queue, newborn) ? NO_WORK : newborn);
    group_rank(work == NO_WORK, &idle);
    if (!is_tired) {
        while (pass->queue.length < idle && pass->next < pass->end)
            queue_push(&pass->queue, pass_look(team, pass, idle - pass->queue.length));
        uint32_t taken = queue_pop(&pass->queue, work == NO_WORK);
        work = work == NO_WORK ? taken : work;
    }
    hands->work[hand] = work;
    if (work != NO_WORK && stop != TRIAL_DONE) {
        Swarm swarm = pass_swarm(pass, work);
        hands_take(hands, hand, leg_begin(&swarm, pass_number(pass, work)));
    }
}

TEAM_FUNCTION void pass_run(Team team, Pass *pass) {
    GROUP_ARRAY(places, QUEUE_PLACES);
    Queue queue = {places, 0, 0};
    pass->queue = queue;
    Hands hands;
    hands_clear(&hands);
    while (true) {
        for (uint32_t hand = 0; hand < HANDS; hand++)
            if (HANDS == 1 || hands.stop[hand] != TRIAL_DONE)
                pass_serve(team, pass, &hands, hand, pass->rounds >= FLIGHT_ROUNDS);
        uint32_t made = hands_run(&hands, &pass->swarm.model->gas);
        if (made == 0)
            break;
        pass->rounds += made + SERVICE_ROUNDS;
    }
    while (pass->queue.length > 0 || pass->next < pass->end)
        pass_leave(pass, pass->queue.length > 0 ? queue_pop(&pass->queue, true) : pass_look(team, pass, GROUP_LANES));
}

#ifdef __CUDACC__
TEAM_FUNCTION void team_run_pass(Team team, Pass *pass) {
    pass_run(team, pass);
}
#else
void cpu_run_pass(Team team, Pass *pass); // built once, so that a flight is the same in a pool

TEAM_FUNCTION void team_run_pass(Team team, Pass *pass) {
    cpu_run_pass(team, pass);
}
#endif
