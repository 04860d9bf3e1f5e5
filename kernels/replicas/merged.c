// The replicas' series on the host: the changes of kernels/step/merge.h, and the rows that they add up to.
#include "kernels/replicas/ensemble.h"

static int compare_steps(const void *left, const void *right, void *) {
    uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;
    return (a > b) - (a < b);
}

void merged_init(Merged *merged, const Model *model) {
    merged->pending = g_tree_new_full(compare_steps, nullptr, nullptr, g_free);
    merged->totals = g_new0(ExactSum, row_columns(model));
    merged->induced = g_new0(double, model->species_count);
}

void merged_clear(Merged *merged) {
    g_tree_unref(merged->pending);
    g_free(merged->totals);
    g_free(merged->induced);
}

ExactSum *merged_at(Merged *merged, const Model *model, uint64_t step) {
    MergedStep *entry = g_tree_lookup(merged->pending, &step);
    if (!entry) {
        entry = g_malloc0(merged_step_bytes(model));
        entry->step = step;
        g_tree_insert(merged->pending, &entry->step, entry);
    }
    return entry->sums;
}

static void add_sums(ExactSum *to, const ExactSum *from, uint32_t count) {
    for (uint32_t i = 0; i < count; i++)
        for (int word = 0; word < EXACT_WORDS; word++)
            to[i].words[word] += from[i].words[word];
}

void merged_add(Merged *merged, const Model *model, uint64_t step, const ExactSum *sums) {
    add_sums(merged_at(merged, model, step), sums, merge_columns(model));
}

void ensemble_add_swarm_row(Engine *engine, uint64_t step, const SwarmRow *row) {
    merge_swarm_row(&engine->model, merged_at(&engine->ensemble->merged, &engine->model, step), row);
}

static double exact_value(const ExactSum *sum) {
    long double value = 0;
    for (int word = 0; word < EXACT_WORDS - 1; word++)
        if (sum->words[word] != 0)
            value += ldexpl((int64_t)sum->words[word], word * EXACT_WORD_BITS + EXACT_LEAST_EXPONENT);
    return sum->words[EXACT_WORDS - 1] == 0 ? (double)value : NAN;
}

static void add_to_swarm(const Model *model, SwarmHistory *history, const MergedStep *entry) {
    if (!model->measures_swarm || entry->step < MAX(model->gas.swarm_step, 1))
        return;
    SwarmRow row = {};
    for (uint32_t i = 0; i < GAS_SUMS; i++)
        row.sums[i] = exact_value(&entry->sums[row_columns(model) + i]);
    swarm_add(history, &row, model->step);
}

// Moves `totals` and `induced` over a step whose values hold for `stride` steps, and adds its row if one is due.
static void pass_step(Engine *engine, ExactSum *totals, double *induced, const MergedStep *entry, uint64_t stride,
                      bool is_last, bool with_potential) {
    const Model *model = &engine->model;
    uint32_t shown = series_columns(model), columns = row_columns(model);
    add_sums(totals, entry->sums, columns);
    bool is_observed = entry->step == 0 || output_is_due(entry->step, stride, model->snapshot_every);
    if (is_last || is_observed || output_is_due(entry->step, stride, model->series_every)) {
        g_assert(shown > 0 && shown <= columns && columns <= ROW_COLUMNS_MAX);
        double row[ROW_COLUMNS_MAX];
        for (uint32_t i = 0; i < columns; i++)
            row[i] = i < shown ? exact_value(&totals[i]) : induced[i - shown] / engine->ensemble->count;
        row[COLUMN_STEP] = (double)entry->step;
        row[COLUMN_TIME] = (double)entry->step * model->step;
        if (!with_potential || !(is_last || is_observed))
            row[shown - 1] = NAN;
        g_array_append_vals(engine->series, row, columns);
    }
    for (uint32_t i = shown; i < columns; i++)
        induced[i - shown] += exact_value(&totals[i]) * (double)stride;
}

void merged_take(Engine *engine, uint64_t end) {
    Merged *merged = &engine->ensemble->merged;
    while (g_tree_nnodes(merged->pending) > 1) {
        GTreeNode *node = g_tree_node_first(merged->pending);
        const MergedStep *entry = g_tree_node_value(node), *next = g_tree_node_value(g_tree_node_next(node));
        uint64_t step = entry->step;
        if (step >= end)
            return;
        pass_step(engine, merged->totals, merged->induced, entry, next->step - step, false, true);
        if (engine->gas)
            add_to_swarm(&engine->model, &engine->gas->swarm, entry);
        g_tree_remove(merged->pending, &step);
    }
}

void merged_show_rest(Engine *engine, bool with_potential) {
    const Merged *merged = &engine->ensemble->merged;
    g_autofree ExactSum *totals = g_memdup2(merged->totals, row_columns(&engine->model) * sizeof(ExactSum));
    g_autofree double *induced = g_memdup2(merged->induced, engine->model.species_count * sizeof(double));
    for (GTreeNode *node = g_tree_node_first(merged->pending), *next; node; node = next) {
        next = g_tree_node_next(node);
        const MergedStep *entry = g_tree_node_value(node);
        uint64_t stride = next ? ((const MergedStep *)g_tree_node_value(next))->step - entry->step : 1;
        pass_step(engine, totals, induced, entry, stride, !next, with_potential);
    }
}

SwarmHistory merged_swarm(Engine *engine) {
    SwarmHistory history = engine->gas->swarm;
    for (GTreeNode *node = g_tree_node_first(engine->ensemble->merged.pending); node; node = g_tree_node_next(node))
        add_to_swarm(&engine->model, &history, g_tree_node_value(node));
    return history;
}
