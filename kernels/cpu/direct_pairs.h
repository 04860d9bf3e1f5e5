// The pairs between two tiles. direct.c includes this once for each precision, having defined REAL, NAME(name),
// DIFFERENCE(axis), INVERSE_CUBE(square) and HAS_LOW_PARTS.

typedef struct {
    alignas(64) REAL high[3][TILE_WIDTH];
    alignas(64) REAL low[3][HAS_LOW_PARTS ? TILE_WIDTH : 1];
    alignas(64) REAL strength[TILE_WIDTH];
    alignas(64) REAL sums[4][TILE_WIDTH];
    uint32_t count;
} NAME(Tile);

static inline __attribute__((always_inline)) void NAME(tile_load)(NAME(Tile) * tile, const Sum *sum, uint32_t index) {
    uint32_t first = index * sum->width;
    tile->count = MIN(sum->width, sum->count - first);
    for (uint32_t i = 0; i < tile->count; i++) {
        Body body = frame_enter(&sum->frame, sum->bodies[body_of_rank(first + i, sum->targets, sum->options->stride)]);
        const double position[3] = {body.x, body.y, body.z};
        for (int axis = 0; axis < 3; axis++) {
            tile->high[axis][i] = (REAL)position[axis];
            if (HAS_LOW_PARTS)
                tile->low[axis][i] = coordinate_low(position[axis]);
        }
        tile->strength[i] = (REAL)body.strength;
        for (int part = 0; part < 4; part++)
            tile->sums[part][i] = 0;
    }
}

static inline __attribute__((always_inline)) void NAME(tile_store)(const NAME(Tile) * tile, const Sum *sum,
                                                                   uint32_t index) {
    const uint32_t first = index * sum->width;
    for (uint32_t i = 0; i < tile->count && first + i < sum->targets; i++) {
        Field *field = sum->fields + (size_t)(first + i) * sum->options->stride;
        *field = field_sum(*field, (Field){tile->sums[0][i], tile->sums[1][i], tile->sums[2][i], tile->sums[3][i]});
    }
}

// Body i of `a` with the bodies of `b` below `end`, both ways.
ROW_FUNCTION void NAME(row)(NAME(Tile) * a, uint32_t i, NAME(Tile) * b, uint32_t end, REAL softening_squared,
                            bool potentials) {
    const REAL high[3] = {a->high[0][i], a->high[1][i], a->high[2][i]}, strength = a->strength[i];
    const uint32_t l = HAS_LOW_PARTS ? i : 0;
    [[maybe_unused]] const REAL low[3] = {a->low[0][l], a->low[1][l], a->low[2][l]};
    REAL x = 0, y = 0, z = 0, potential = 0;
#pragma omp simd reduction(+ : x, y, z, potential)
    for (size_t j = 0; j < end; j++) {
        REAL dx = DIFFERENCE(0), dy = DIFFERENCE(1), dz = DIFFERENCE(2);
        REAL square = SOFTENED_SQUARE(dx, dy, dz, softening_squared), weight = INVERSE_CUBE(square);
        REAL on_a = weight * b->strength[j], on_b = weight * strength;
        x += on_a * dx;
        y += on_a * dy;
        z += on_a * dz;
        b->sums[0][j] -= on_b * dx;
        b->sums[1][j] -= on_b * dy;
        b->sums[2][j] -= on_b * dz;
        if (potentials) {
            REAL apart = square > (REAL)SOFTENING_FLOOR(!HAS_LOW_PARTS) ? square : 0;
            potential += on_a * apart;
            b->sums[3][j] += on_b * apart;
        }
    }
    a->sums[0][i] += x;
    a->sums[1][i] += y;
    a->sums[2][i] += z;
    a->sums[3][i] += potential;
}

// Adds the pairs between two tiles, or within one, to the fields of both.
VECTOR_CLONES static void NAME(tiles)(const Sum *sum, uint32_t first, uint32_t second) {
    NAME(Tile) a, other, *b = first == second ? &a : &other;
    NAME(tile_load)(&a, sum, first);
    if (first != second)
        NAME(tile_load)(b, sum, second);
    REAL softening_squared = (REAL)frame_floored_softening(&sum->frame, !HAS_LOW_PARTS);
    for (uint32_t i = 0; i < a.count; i++) {
        uint32_t end = first == second ? i : b->count;
        if (sum->options->potentials)
            NAME(row)(&a, i, b, end, softening_squared, true);
        else
            NAME(row)(&a, i, b, end, softening_squared, false);
    }
    NAME(tile_store)(&a, sum, first);
    if (first != second)
        NAME(tile_store)(b, sum, second);
}

#undef REAL
#undef NAME
#undef DIFFERENCE
#undef INVERSE_CUBE
#undef HAS_LOW_PARTS
