// How slots are cut into tiles and tiles are dealt to groups.
#pragma once

#include "kernels/step/system.h"
#include "kernels/step/team.h"

// Sums for each species are made for this many in one pass, which a GPU can keep in registers.
constexpr int SPECIES_AT_ONCE = 4;

typedef struct {
    uint32_t items;
    uint32_t width, count; // of the tiles
    uint32_t first, end;   // the tiles of this group
} Tiling;

TEAM_FUNCTION uint32_t count_min(uint32_t a, uint32_t b) {
    return a < b ? a : b;
}

PORTABLE uint32_t divide_up(uint32_t a, uint32_t b) {
    return (a + b - 1) / b;
}

TEAM_FUNCTION Tiling tiling_make(Team team, uint32_t items) {
    Tiling tiling = {items, TILE_GRAIN, divide_up(items, TILE_GRAIN), 0, 0};
    if (tiling.count > TILES_MAX) {
        tiling.width *= divide_up(tiling.count, TILES_MAX);
        tiling.count = divide_up(items, tiling.width);
    }
    uint32_t each = tiling.count <= team.groups ? 1 : divide_up(tiling.count, team.groups);
    tiling.first = count_min(team.group * each, tiling.count);
    tiling.end = count_min(tiling.first + each, tiling.count);
    return tiling;
}

// The end of a tile's items, or `limit` if that is less.
TEAM_FUNCTION uint32_t tile_end(const Tiling *tiling, uint32_t tile, uint32_t limit) {
    return count_min((tile + 1) * tiling->width, limit);
}

// Adds the lanes' shares of a sum that is zero in most tiles. Finding that out is quicker than adding.
TEAM_FUNCTION void tile_publish(Team team, double *sum, double share) {
    double total = group_count(share != 0) > 0 ? group_sum(share) : 0;
    if (team.lane == 0)
        *sum = total;
}

// One group adds a number for each tile. They are `stride` doubles apart.
TEAM_FUNCTION double tiles_sum(Team team, const Tiling *tiling, const double *values, uint32_t stride) {
    constexpr int AT_ONCE = 16; // loads in flight: the rest of the team may be waiting
    double sum = team.lane < tiling->count ? 0 + values[team.lane * stride] : 0;
    GPU_ROLLED
    for (uint32_t first = GROUP_LANES + team.lane; first < tiling->count; first += AT_ONCE * GROUP_LANES) {
        double loaded[AT_ONCE];
        GPU_UNROLLED
        for (uint32_t i = 0; i < AT_ONCE; i++)
            loaded[i] = first + i * GROUP_LANES < tiling->count ? values[(first + i * GROUP_LANES) * stride] : 0;
        GPU_UNROLLED
        for (uint32_t i = 0; i < AT_ONCE; i++)
            sum += loaded[i];
    }
    return group_sum(sum);
}
