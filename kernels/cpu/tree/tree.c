// The tree solver on a CPU: the order of its passes, and the sums of its self-check.
#include "kernels/cpu/tree/passes.h"

constexpr int BODIES_PER_THREAD = 512;
constexpr int CELLS_PER_TASK = 8;
constexpr int BODIES_PER_BEAT = 32768;
constexpr int SAMPLE_TILE = 16;

typedef void (*Pass)(const Tree *tree, uint32_t layer, uint32_t first, uint32_t end);

static int threads_for(const Device *device, uint32_t count) {
    return CLAMP((int)(count / BODIES_PER_THREAD), 1, ((const CpuDevice *)device)->threads);
}

static void run_pass(const Tree *tree, Pass pass, Part part, int threads) {
    CellRange cells = part_cells(tree, part);
#pragma omp parallel for num_threads(threads) schedule(dynamic)
    for (uint32_t cell = cells.first; cell < cells.end; cell += CELLS_PER_TASK)
        pass(tree, part.layer, cell, MIN(cell + CELLS_PER_TASK, cells.end));
}

static void descend(const Tree *tree, uint32_t layer, uint32_t first, uint32_t end) {
    cpu_tree_far(tree, layer, first, end);
    if (layer == 0 && !__atomic_load_n(&tree->task->failure, __ATOMIC_RELAXED))
        cpu_tree_near(tree, first, end);
}

static bool evaluate(Device *device, Tree tree, const FieldRequest *request, GError **error) {
    uint32_t count = tree.task->count;
    if (count == 0 || tree.task->failure)
        return true;
    int threads = threads_for(device, count);
    cpu_tree_shape(&tree, threads);
    if (!tree_stands(&tree))
        return true;
    uint32_t pieces = 1 + (uint32_t)(count * fmax(tree.accuracy.cost, 1) / BODIES_PER_BEAT / threads);
    for (uint32_t layer = 0; layer <= tree.state->top; layer++) {
        if (pieces > 1 && !engine_heartbeat(request->host, error))
            return false;
        run_pass(&tree, cpu_tree_summarise, part_first(layer, 1), threads);
    }
    for (uint32_t layer = tree_start_layer(tree.state->top) + 1; layer-- > 0;)
        for (Part part = part_first(layer, MAX(pieces, tree.parts)); part.index < part.count; part.index++) {
            if (pieces > 1 && !engine_heartbeat(request->host, error))
                return false;
            run_pass(&tree, descend, part, threads);
            lists_drop_passing(&tree);
        }
    return true;
}

// Adds the bodies from `first` up to `end` to a tile of the sample, whose bodies are the vectors' lanes.
VECTOR_CLONES static void sample_tile(const SampleRequest *request, uint32_t tile, uint32_t first, uint32_t end) {
    const Body *bodies = request->task->bodies;
    double at[3][SAMPLE_TILE], sums[4][SAMPLE_TILE] = {{}}, softening_squared = request->softening * request->softening;
    double indices[SAMPLE_TILE]; // as wide as the rest
    for (uint32_t lane = 0; lane < SAMPLE_TILE; lane++) {
        uint32_t index = sample_index(request, tile + lane);
        indices[lane] = index;
        at[0][lane] = bodies[index].x;
        at[1][lane] = bodies[index].y;
        at[2][lane] = bodies[index].z;
    }
    for (uint32_t other = first; other < end; other++) {
        double x = bodies[other].x, y = bodies[other].y, z = bodies[other].z, strength = bodies[other].strength;
#pragma omp simd
        for (uint32_t lane = 0; lane < SAMPLE_TILE; lane++)
            pair_add_fp64(at[0][lane] - x, at[1][lane] - y, at[2][lane] - z, indices[lane] == other ? 0 : strength,
                          softening_squared, &sums[0][lane], &sums[1][lane], &sums[2][lane], &sums[3][lane]);
    }
    for (uint32_t lane = 0; lane < SAMPLE_TILE; lane++) {
        Field *exact = &request->sample->exact[tile + lane];
        Field part = {sums[0][lane], sums[1][lane], sums[2][lane], sums[3][lane]};
        *exact = first > 0 ? field_sum(*exact, part) : part;
        request->sample->found[tile + lane] = request->task->fields[(uint32_t)indices[lane]];
    }
}

static bool sample(Device *device, const Tree *, const SampleRequest *request, const EngineHost *host, GError **error) {
    for (uint32_t first = 0; first < request->count; first += BODIES_PER_BEAT) {
        if (first > 0 && !engine_heartbeat(host, error))
            return false;
#pragma omp parallel for num_threads(threads_for(device, request->count))
        for (uint32_t tile = 0; tile < sample_size(request); tile += SAMPLE_TILE)
            sample_tile(request, tile, first, MIN(first + BODIES_PER_BEAT, request->count));
    }
    return true;
}

const TreeBackend cpu_tree = {.evaluate = evaluate, .sample = sample, .even_count = 8192};
