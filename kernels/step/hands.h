// The electrons that a lane has in flight, and the loop in which nearly all of a gas step's time goes. A GPU's lane
// holds one. A CPU thread holds several, field by field, so that the compiler can turn a round of trials into vector
// code.
#pragma once

#include "kernels/physics/electron.h"
#include "kernels/step/queue.h"

enum { HANDS = GROUP_LANES == 1 ? 16 : 1 };

// A leg ends when the electron's draws reach a multiple of this.
enum { LEG_DRAWS = 1024 };

typedef struct {
    float x[HANDS], y[HANDS], z[HANDS];
} HandVectors;

typedef struct {
    HandVectors shift, velocity, acceleration, clearance;
    float pull[HANDS], per_pull[HANDS], elapsed[HANDS], left[HANDS];
    uint32_t lineage_low[HANDS], lineage_high[HANDS], draws[HANDS];
    uint32_t number[HANDS]; // of the traveller, or NO_WORK
    uint32_t stop[HANDS];   // TRIAL_DONE while it flies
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
                         hands->lineage_low[hand],
                         hands->lineage_high[hand],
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
    hands->lineage_low[hand] = electron.lineage_low;
    hands->lineage_high[hand] = electron.lineage_high;
    hands->stop[hand] = TRIAL_DONE;
}

PORTABLE void hands_clear(Hands *hands) {
    memset(hands, 0, sizeof *hands);
    for (uint32_t hand = 0; hand < HANDS; hand++) {
        hands->number[hand] = NO_WORK;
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

// One trial for each electron that flies.
PORTABLE void hands_round(Hands *hands, const Gas *gas, uint32_t form, Dice dice, CollisionCount *count) {
    int32_t cells[HANDS];
    float draws[HANDS];
    uint32_t inelastic = 0;
    CollisionCount made = {0, 0};
    INDEPENDENT_ITERATIONS
    for (uint32_t hand = 0; hand < HANDS; hand++) {
        Electron electron = hands_get(hands, hand);
        uint32_t before = hands->stop[hand];
        Impact impact;
        uint32_t stop = electron_trial(&electron, gas, form, dice, before == TRIAL_DONE, &impact, &made);
        stop = word_select((stop | electron.draws % LEG_DRAWS) == 0, TRIAL_PAUSED, stop);
        stop = word_select(before == TRIAL_DONE, stop, before);
        hands_update(hands, hand, &electron);
        hands->stop[hand] = stop;
        cells[hand] = impact.cell;
        draws[hand] = impact.draw;
        inelastic += stop == TRIAL_INELASTIC;
    }
    count->real += made.real;
    count->beyond_tables += made.beyond_tables;
    for (uint32_t hand = 0; hand < HANDS && inelastic > 0; hand++) {
        if (hands->stop[hand] != TRIAL_INELASTIC)
            continue;
        Float3 velocity = hand_vector(&hands->velocity, hand);
        Impact impact = {cells[hand], draws[hand]};
        hands->stop[hand] = electron_lose_energy(&velocity, gas, impact, count);
        hand_set_vector(&hands->velocity, hand, velocity);
        inelastic--;
    }
}

// Makes rounds until a good part of the electrons have stopped, since on a GPU ending one leg costs as much as ending
// all. Gives the number of rounds.
TEAM_FUNCTION uint32_t hands_run_form(Hands *hands, const Gas *gas, uint32_t form, Dice dice, CollisionCount *count) {
    uint32_t flying = hands_flying(hands), enough = flying * 3 / 4, rounds = 0;
    for (; flying > enough; rounds++) {
        hands_round(hands, gas, form, dice, count);
        flying = hands_flying(hands);
    }
    return rounds;
}

TEAM_FUNCTION uint32_t hands_run(Hands *hands, const Gas *gas, Dice dice, CollisionCount *count) {
    static_assert((FORM_MAGNETIC | FORM_MIXTURE | FORM_WALLS) == 7, "each form is built by itself");
    switch (gas->form) {
    case 0:
        return hands_run_form(hands, gas, 0, dice, count);
    case 1:
        return hands_run_form(hands, gas, 1, dice, count);
    case 2:
        return hands_run_form(hands, gas, 2, dice, count);
    case 3:
        return hands_run_form(hands, gas, 3, dice, count);
    case 4:
        return hands_run_form(hands, gas, 4, dice, count);
    case 5:
        return hands_run_form(hands, gas, 5, dice, count);
    case 6:
        return hands_run_form(hands, gas, 6, dice, count);
    default:
        return hands_run_form(hands, gas, 7, dice, count);
    }
}
