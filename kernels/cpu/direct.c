// The direct sum on a CPU, with Newton's third law. Tiles meet as in a round-robin tournament: in a round no tile has
// two partners, so threads never share a sum and each sum is added in the order of the rounds.
#include "kernels/cpu/device.h"
#include "kernels/step/exact.h"
#include "kernels/step/tiles.h"

constexpr int TILE_WIDTH = 512;
constexpr int TILE_WIDTH_LEAST = 128;
constexpr int TILES_WANTED = 32;

// Pairs that a thread does in a few milliseconds, or in a tenth of a second if it is sanitized or starved.
constexpr double PAIRS_PER_HEARTBEAT = 5e6;

// Sanitized, a row of pairs is not vectorised, and would take half of the tests' time. It only touches elements of a
// tile that tile_load, which is checked, has written.
#ifdef __SANITIZE_ADDRESS__
#define ROW_FUNCTION TARGET_CLONES static __attribute__((no_sanitize("address", "undefined")))
#else
#define ROW_FUNCTION static inline __attribute__((always_inline))
#endif

typedef struct {
    const Body *bodies;
    Field *fields;
    uint32_t count, targets; // the tiles have the targets first
    const FieldOptions *options;
    Frame frame;
    uint32_t width, tiles;
    uint32_t rounds; // odd; an even number of tiles gets one more, which is empty
} Sum;

#define REAL float
#define NAME(name) name##_mixed
#define DIFFERENCE(axis) coordinate_difference(high[axis], low[axis], b->high[axis][j], b->low[axis][j])
#define INVERSE_CUBE inverse_cube_float
#define HAS_LOW_PARTS 1
#include "kernels/cpu/direct_pairs.h"

#define REAL double
#define NAME(name) name##_double
#define DIFFERENCE(axis) (high[axis] - b->high[axis][j])
#define INVERSE_CUBE inverse_cube_double
#define HAS_LOW_PARTS 0
#include "kernels/cpu/direct_pairs.h"

static uint32_t tile_width(uint32_t count) {
    return CLAMP(divide_up(count, TILES_WANTED * 16) * 16, TILE_WIDTH_LEAST, TILE_WIDTH);
}

static Sum sum_plan(const Body *bodies, Field *fields, uint32_t count, const FieldOptions *options) {
    Sum sum = {bodies,
               fields,
               count,
               count / options->stride,
               options,
               frame_choose(bodies, count, options),
               tile_width(count),
               0,
               0};
    sum.tiles = divide_up(count, sum.width);
    sum.rounds = sum.tiles | 1;
    return sum;
}

// A thread's contiguous share of a range.
static void team_share(Team team, uint32_t *first, uint32_t *end) {
    uint64_t start = *first, length = *end - *first;
    *first = (uint32_t)(start + length * team.group / team.groups);
    *end = (uint32_t)(start + length * (team.group + 1) / team.groups);
}

static void sum_clear(Team team, const Sum *sum) {
    uint32_t first = 0, end = sum->count;
    team_share(team, &first, &end);
    memset(sum->fields + first, 0, (end - first) * sizeof(Field));
    team_sync(team);
}

// In round r, tiles r + k and r - k meet, and tile r meets itself. Runs the matches with k from `first` to `end`.
static void sum_matches(Team team, const Sum *sum, uint32_t round, uint32_t first, uint32_t end) {
    for (uint32_t k = first + team.group; k < end; k += team.groups) {
        uint32_t a = (round + k) % sum->rounds, b = (round + sum->rounds - k) % sum->rounds;
        if (MAX(a, b) < sum->tiles && MIN(a, b) * sum->width < sum->targets)
            (sum->options->precise ? tiles_double : tiles_mixed)(sum, a, b);
    }
    team_sync(team);
}

static void sum_finish(Team team, const Sum *sum, uint32_t first, uint32_t end) {
    team_share(team, &first, &end);
    const uint32_t stride = sum->options->stride;
    for (uint32_t i = first * stride; i < end * stride; i += stride)
        sum->fields[i] =
            frame_holds(&sum->frame, sum->options->precise, frame_enter_roughly(&sum->frame, sum->bodies[i]),
                        sum->fields[i], FRAME_WEAKEST_FIELD)
                ? frame_leave(&sum->frame, sum->fields[i])
                : field_exact(0, sum->bodies, sum->count, i, sum->options->softening);
}

// Bodies that all coincide exert no force. Summing would show it too, but only by the last resort.
static bool settle_coincident(Team team, const Body *bodies, Field *fields, uint32_t count,
                              const FieldOptions *options) {
    double strength = 0;
    for (uint32_t i = 0; i < count; i++) {
        if (body_gap(bodies[i], bodies[0]) > 0)
            return false;
        strength += bodies[i].strength;
    }
    // A total less one's own share cancels if that share is nearly all.
    for (uint32_t i = team.group; i < count; i += team.groups) {
        bool cancels = options->potentials && fabs(bodies[i].strength) > fabs(strength - bodies[i].strength);
        double potential = options->softening > 0 ? (strength - bodies[i].strength) / options->softening : 0;
        fields[i] = cancels ? field_exact(0, bodies, count, i, options->softening) : (Field){0, 0, 0, potential};
    }
    return true;
}

void team_direct(Team team, const Body *bodies, Field *fields, uint32_t count, const FieldOptions *options) {
    if (settle_coincident(team, bodies, fields, count, options))
        return;
    Sum sum = sum_plan(bodies, fields, count, options);
    sum_clear(team, &sum);
    for (uint32_t round = 0; round < sum.rounds; round++)
        sum_matches(team, &sum, round, 0, sum.rounds / 2 + 1);
    sum_finish(team, &sum, 0, sum.targets);
}

int cpu_direct_threads(const CpuDevice *device, uint32_t count) {
    return CLAMP((int)(count / tile_width(count) / 2), 1, device->threads);
}

// As team_direct, with heartbeats between the pieces.
static bool direct_evaluate(Device *device, void **, const FieldRequest *request, GError **error) {
    const FieldTask *task = request->task;
    const Team alone = {0, 1, 0};
    if (settle_coincident(alone, task->bodies, task->fields, task->count, &request->options))
        return true;
    Sum sum = sum_plan(task->bodies, task->fields, task->count, &request->options);
    sum_clear(alone, &sum);
    int threads = cpu_direct_threads((const CpuDevice *)device, sum.count);
    uint32_t matches = sum.rounds / 2 + 1;
    uint32_t piece = (uint32_t)threads * (uint32_t)(PAIRS_PER_HEARTBEAT / sum.width / sum.width);
    uint32_t rounds = MAX(piece / matches, 1);
    for (uint32_t start = 0; start < sum.rounds; start += rounds) {
        for (uint32_t first = 0; first < matches; first += piece) {
#pragma omp parallel num_threads(threads)
            for (uint32_t round = start; round < MIN(start + rounds, sum.rounds); round++)
                sum_matches(team_of_threads(), &sum, round, first, MIN(first + piece, matches));
            if (!engine_heartbeat(request->host, error))
                return false;
        }
    }
    piece = (uint32_t)threads * (uint32_t)(1 + PAIRS_PER_HEARTBEAT / 4 / sum.count);
    for (uint32_t first = 0; first < sum.targets; first += piece) {
#pragma omp parallel num_threads(threads)
        sum_finish(team_of_threads(), &sum, first, MIN(first + piece, sum.targets));
        if (!engine_heartbeat(request->host, error))
            return false;
    }
    return true;
}

const Solver cpu_direct = {.evaluate = direct_evaluate};
