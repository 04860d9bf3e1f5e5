// One body's field in plain fp64, summed by a group. It is the last resort of the direct sum.
#pragma once

#include "kernels/physics/pair.h"
#include "kernels/step/team.h"

TEAM_FUNCTION Field field_group_sum(Field field) {
    Field total = {group_sum(field.x), group_sum(field.y), group_sum(field.z), group_sum(field.potential)};
    return total;
}

TEAM_RARE_FUNCTION Field field_exact(uint32_t lane, const Body *bodies, uint32_t count, uint32_t target,
                                     double softening) {
    Field field = {0, 0, 0, 0};
    Body self = bodies[target];
    for (uint32_t other = lane; other < count; other += GROUP_LANES)
        if (other != target)
            field_add_exact(&field, self, bodies[other], softening);
    return field_group_sum(field);
}
