// An ancestor and its descendants within one step. One thread follows them all, in the order of their births and with
// one stream of random numbers, so the order in which atomics hand out slots has no effect.
#pragma once

#include "kernels/step/system.h"
#include "kernels/step/team.h"

typedef struct {
    const Model *model;
    Birth *births;
    uint32_t birth_room;
    Tally *tally;
    Random random;
    Vector field;         // the solver's, at the ancestor: all of the family feel it
    double duration;      // of the step
    bool has_rules;       // false if the caller knows that there are none, so that their code is left out
    uint32_t first, last; // the list of births
    uint32_t traveller;   // the birth that is moving, or NO_BIRTH for the ancestor
} Family;

// With no births yet. The caller gives it its random numbers.
TEAM_FUNCTION Family family_make(const Model *model, const System *system, Tally *tally, Vector field) {
    Family family;
    family.model = model;
    family.births = system->births;
    family.birth_room = system->room.births;
    family.tally = tally;
    family.field = field;
    family.duration = model->step;
    family.has_rules = true;
    family.first = family.last = family.traveller = NO_BIRTH;
    return family;
}

TEAM_FUNCTION void tally_fault(Tally *tally, Fault fault, uint64_t detail) {
    shared_max(&tally->fault, (uint64_t)fault << FAULT_SHIFT | detail);
}

// Adds a newborn, `time` into the step. If there is no room, the tally shows it and the step is done again.
TEAM_FUNCTION void family_add(Family *family, const Particle *particle, double time) {
    uint32_t index = shared_add(&family->tally->born, 1);
    if (index >= family->birth_room)
        return;
    double height = vector_get(vector_load(particle->position), family->model->plates.axis);
    Birth birth = {{*particle}, time, NO_BIRTH, FATE_ALIVE, family->traveller, 0, height};
    family->births[index] = birth;
    if (family->first == NO_BIRTH)
        family->first = index;
    else
        family->births[family->last].next = index;
    family->last = index;
}
