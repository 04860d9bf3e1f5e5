// The electrons that a lane has in flight, and the loop in which nearly all of a gas step's time goes. A GPU's lane
// holds one. A CPU thread holds several, field by field, so that the compiler can turn a round of trials into vector
// code.
#pragma once

#include "kernels/gas/queue.h"
#include "kernels/physics/electron.h"

#include <strings.h>

constexpr int HANDS = GROUP_LANES == 1 ? 16 : 1;

// What it costs to end legs and start others, whether one or all, in rounds of trials.
constexpr int SERVICE_ROUNDS = HANDS == 1 ? 6 : 1;

// A leg ends when the electron's draws reach a multiple of this.
constexpr int LEG_DRAWS = 1024;

typedef struct {
    float x[HANDS], y[HANDS], z[HANDS];
} HandVectors;

typedef struct {
    HandVectors shift, velocity, acceleration, clearance;
    float pull[HANDS], per_pull[HANDS], elapsed[HANDS], left[HANDS];
    uint32_t dice_low[HANDS], dice_middle[HANDS], dice_high[HANDS], draws[HANDS];
    uint32_t work[HANDS];                       // the traveller, or NO_WORK
    uint32_t stop[HANDS];                       // TRIAL_DONE while it flies
    uint32_t real[HANDS], beyond_tables[HANDS]; // collisions, since they were last taken
} Hands;

PORTABLE Float3 hand_vector(const HandVectors *vectors, uint32_t hand) {
    return float3_make(vectors->x[hand], vectors->y[hand], vectors->z[hand]);
}

PORTABLE void hand_set_vector(HandVectors *vectors, uint32_t hand, Float3 value) {
    vectors->x[hand] = value.x;
    vectors->y[hand] = value.y;
    vectors->z[hand] = value.z;
}

PORTABLE Electron hands_get(const Hands *hands, uint32_t hand) {
    Electron electron = {hand_vector(&hands->shift, hand),
                         hand_vector(&hands->velocity, hand),
                         hand_vector(&hands->acceleration, hand),
                         hands->pull[hand],
                         hands->per_pull[hand],
                         hands->elapsed[hand],
                         hands->left[hand],
                         hand_vector(&hands->clearance, hand),
                         {hands->dice_low[hand], hands->dice_middle[hand], hands->dice_high[hand]},
                         hands->draws[hand]};
    return electron;
}

// Stores what a trial changes.
PORTABLE void hands_update(Hands *hands, uint32_t hand, const Electron *electron) {
    hand_set_vector(&hands->shift, hand, electron->shift);
    hand_set_vector(&hands->velocity, hand, electron->velocity);
    hands->elapsed[hand] = electron->elapsed;
    hands->draws[hand] = electron->draws;
}

PORTABLE void hands_take(Hands *hands, uint32_t hand, Electron electron) {
    hands_update(hands, hand, &electron);
    hand_set_vector(&hands->acceleration, hand, electron.acceleration);
    hand_set_vector(&hands->clearance, hand, electron.clearance);
    hands->pull[hand] = electron.pull;
    hands->per_pull[hand] = electron.per_pull;
    hands->left[hand] = electron.left;
    hands->dice_low[hand] = electron.dice.low;
    hands->dice_middle[hand] = electron.dice.middle;
    hands->dice_high[hand] = electron.dice.high;
    hands->stop[hand] = TRIAL_DONE;
}

PORTABLE CollisionCount hands_take_count(Hands *hands, uint32_t hand) {
    CollisionCount count = {hands->real[hand], hands->beyond_tables[hand]};
    hands->real[hand] = hands->beyond_tables[hand] = 0;
    return count;
}

PORTABLE void hands_clear(Hands *hands) {
    memset(hands, 0, sizeof *hands);
    for (uint32_t hand = 0; hand < HANDS; hand++) {
        hands->work[hand] = NO_WORK;
        hands->stop[hand] = TRIAL_PAUSED;
    }
}

// Over the whole group.
TEAM_FUNCTION uint32_t hands_flying(const Hands *hands) {
    uint32_t flying = 0;
    for (uint32_t hand = 0; hand < HANDS; hand++) {
        uint32_t lanes;
        group_rank(hands->stop[hand] == TRIAL_DONE, &lanes);
        flying += lanes;
    }
    return flying;
}

// One trial for each electron that flies. A lane with one hand calls it only if that does.
PORTABLE void hands_round(Hands *hands, const Gas *gas, uint32_t form) {
    int32_t cells[HANDS];
    float draws[HANDS];
    uint32_t words[HANDS], inelastic = 0; // a bit for each hand
    INDEPENDENT_ITERATIONS
    for (uint32_t hand = 0; hand < HANDS; hand++) {
        Electron electron = hands_get(hands, hand);
        uint32_t before = HANDS == 1 ? (uint32_t)TRIAL_DONE : hands->stop[hand];
        Impact impact;
        CollisionCount made = {0, 0};
        uint32_t stop = electron_trial(&electron, gas, form, before == TRIAL_DONE, &impact, &made);
        stop = word_select((stop | electron.draws % LEG_DRAWS) == 0, TRIAL_PAUSED, stop);
        stop = word_select(before == TRIAL_DONE, stop, before);
        hands_update(hands, hand, &electron);
        hands->stop[hand] = stop;
        hands->real[hand] += made.real;
        cells[hand] = impact.cell;
        draws[hand] = impact.draw;
        words[hand] = impact.word;
        inelastic |= (uint32_t)(stop == TRIAL_INELASTIC) << hand;
    }
    for (; inelastic != 0; inelastic &= inelastic - 1) {
        uint32_t hand = HANDS == 1 ? 0 : (uint32_t)ffs((int)inelastic) - 1;
        Float3 velocity = hand_vector(&hands->velocity, hand);
        Impact impact = {cells[hand], draws[hand], words[hand]};
        CollisionCount made = {0, 0};
        hands->stop[hand] = electron_lose_energy(&velocity, gas, form, impact, &made);
        hands->beyond_tables[hand] += made.beyond_tables;
        hand_set_vector(&hands->velocity, hand, velocity);
    }
}

// Makes rounds until the electrons that have stopped have sat out as many trials as serving them will cost, which makes
// the sum of the two least. Gives the number of rounds.
TEAM_FUNCTION uint32_t hands_run_form(Hands *hands, const Gas *gas, uint32_t form) {
    constexpr int ROUNDS_PER_COUNT = HANDS == 1 ? 2 : 1;
    uint32_t started = hands_flying(hands), flying = started, rounds = 0;
    for (uint32_t missed = 0; flying > 0 && missed < SERVICE_ROUNDS * started; rounds += ROUNDS_PER_COUNT) {
        GPU_UNROLLED
        for (uint32_t i = 0; i < ROUNDS_PER_COUNT; i++)
            if (HANDS > 1 || hands->stop[0] == TRIAL_DONE)
                hands_round(hands, gas, form);
        flying = hands_flying(hands);
        missed += ROUNDS_PER_COUNT * (started - flying);
    }
    return rounds;
}

TEAM_FUNCTION uint32_t hands_run(Hands *hands, const Gas *gas) {
    static_assert((FORM_MAGNETIC | FORM_MIXTURE | FORM_WALLS) == 7, "each form is built by itself");
    switch (gas->form) {
    case 0:
        return hands_run_form(hands, gas, 0);
    case 1:
        return hands_run_form(hands, gas, 1);
    case 2:
        return hands_run_form(hands, gas, 2);
    case 3:
        return hands_run_form(hands, gas, 3);
    case 4:
        return hands_run_form(hands, gas, 4);
    case 5:
        return hands_run_form(hands, gas, 5);
    case 6:
        return hands_run_form(hands, gas, 6);
    default:
        return hands_run_form(hands, gas, 7);
    }
}
