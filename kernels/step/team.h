// The step is written once, for a team of threads that all run the same code. A team is made of groups, and a group of
// GROUP_LANES lanes: a warp on a GPU, one thread on a CPU. No result depends on the size of the team.
//
// Each back end supplies, for `Team team` with its members `group`, `groups` and `lane`:
//   team_sync(team)               a barrier after which all that was written is seen
//   team_of_group(team)           this thread's group, as a team by itself
//   group_sum(double)             over the lanes, in a fixed order; every lane gets the total
//   group_max(double)             the greatest over the lanes
//   group_count(uint32_t)         the same for counts
//   group_scan(uint32_t, &total)  the sum over the lanes below this one
//   group_scan_real               the same for doubles
//   group_rank(bool, &total)      the same for truths
//   group_sync()                  a barrier among the lanes
//   GROUP_ARRAY(name, length)     declares the one array of uint32_t that the lanes share
//   GROUP_WINDOW(Type, name, length)  declares a second, for a launch that was given room for it
//   window_fetch(to, from)        starts to copy 16 bytes into that; window_await() waits for this thread's copies
//   shared_add_wide               shared_add for 64 bits
//   shared_add, shared_max        atomics; shared_add returns the value before
//   shared_claim                  sets a word that is 0, and returns the value before
//   team_clock()                  nanoseconds. It may end a launch, and must affect no result
//   team_fall_in(team)            may wait, to get in step with other teams
// Before kernels/step/operations.h is included, it also declares team_direct: the direct sum for a population that is
// too small to be worth a launch.
#pragma once

#ifdef __CUDACC__
#include "kernels/cuda/team.cuh"
#else
#include "kernels/cpu/team.h"
#endif

TEAM_FUNCTION bool team_leads(Team team) {
    return team.group == 0 && team.lane == 0;
}

// For a loop in which each thread takes every team_size-th item.
TEAM_FUNCTION uint32_t team_rank(Team team) {
    return team.group * GROUP_LANES + team.lane;
}

TEAM_FUNCTION uint32_t team_size(Team team) {
    return team.groups * GROUP_LANES;
}
