// Which of a step's newborns are kept when only some fit. Each has the same chance, the number kept is exact, and any
// thread can tell any newborn's place from its rank alone.
//
// Newborns are ranked in a fixed order and come in litters, such as an electron and its ion. Litters are sampled at
// even intervals from a random start. If that keeps a few too many, a run of them at a random place goes too.
#pragma once

#include "kernels/physics/random.h"

typedef struct {
    uint32_t litter;  // newborns in a litter; 0 if all are kept
    uint32_t litters; // offered
    uint32_t litters_kept;
    uint32_t phase;      // of the sampling, below `litters`
    uint32_t surplus;    // newborns in the kept litters that still do not fit
    uint32_t surplus_at; // where their run starts among those in the kept litters; it may wrap round
} Saturation;

PORTABLE Saturation saturation_none(void) {
    Saturation all = {0, 0, 0, 0, 0, 0};
    return all;
}

// For room < offered.
PORTABLE Saturation saturation_draw(uint32_t offered, uint32_t room, uint32_t litter, Random *random) {
    Saturation choice;
    choice.litter = offered % litter == 0 ? litter : 1;
    choice.litters = offered / choice.litter;
    choice.litters_kept = (room + choice.litter - 1) / choice.litter;
    choice.phase = (uint32_t)(random_uniform(random) * choice.litters);
    choice.surplus = choice.litters_kept * choice.litter - room;
    choice.surplus_at = (uint32_t)(random_uniform(random) * (room + choice.surplus));
    return choice;
}

PORTABLE uint32_t overlap_below(uint32_t end, uint32_t start, uint32_t length) {
    return end <= start ? 0 : end - start < length ? end - start : length;
}

// How many of the newborns ranked below `rank` are kept. One is kept if this rises from its rank to the next.
PORTABLE uint32_t saturation_kept_before(const Saturation *choice, uint32_t rank) {
    if (choice->litter == 0)
        return rank;
    uint64_t progress = (uint64_t)(rank / choice->litter) * choice->litters_kept + choice->phase;
    uint32_t sampled = (uint32_t)(progress / choice->litters) * choice->litter;
    if (progress % choice->litters + choice->litters_kept >= choice->litters)
        sampled += rank % choice->litter;
    uint32_t wrapped =
        overlap_below(choice->surplus_at + choice->surplus, choice->litters_kept * choice->litter, choice->surplus);
    return sampled - overlap_below(sampled, choice->surplus_at, choice->surplus) - overlap_below(sampled, 0, wrapped);
}
