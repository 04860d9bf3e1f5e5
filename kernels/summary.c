// What is reported of each replica and over all of them: the progress, the gain and replicas.csv.
#include "kernels/model.h"
#include "kernels/state.h"

static const ReplicaHead *head_at(ReplicaList list, uint32_t index) {
    return (const ReplicaHead *)((const char *)list.first + index * list.stride);
}

// Why a replica's arrivals are not its whole avalanche, or null.
static const char *why_cut_short(const Engine *engine, const ReplicaHead *head) {
    if (head->ledger.suppressed > 0)
        return "births were suppressed at the population limit: raise population.limit, or set at_limit to resample";
    if (head->ledger.step == 0 || head->yield[YIELD_REMAINING] > 0)
        return head->ending.stopped_at == engine->model.limit
                   ? "electrons remain at the population limit: raise population.limit"
                   : "electrons remain, or particles that create them: the job must run until they are all gone";
    return nullptr;
}

static const char *why_no_gain(const Engine *engine) {
    if (engine->model.source_count > 0)
        return "a gain is for each starting electron, and the job has sources";
    return engine->starting_electrons > 0 ? nullptr : "the job starts with no electron";
}

static double gain_of(const Engine *engine, const ReplicaHead *head) {
    bool has_gain = engine->model.has_anode && !why_no_gain(engine) && !why_cut_short(engine, head);
    return has_gain ? head->yield[YIELD_ARRIVALS] / engine->starting_electrons : NAN;
}

static double arrival_of(const ReplicaHead *head) {
    return head->yield[YIELD_ARRIVALS] > 0 ? head->yield[YIELD_ARRIVAL_TIMES] / head->yield[YIELD_ARRIVALS] : NAN;
}

static void measure_gain(Engine *engine, ReplicaList list) {
    double arrivals = 0, times = 0, own_times = 0, timed = 0, count = list.count;
    for (uint32_t i = 0; i < list.count; i++) {
        const ReplicaHead *head = head_at(list, i);
        arrivals += head->yield[YIELD_ARRIVALS];
        times += head->yield[YIELD_ARRIVAL_TIMES];
        timed += !isnan(arrival_of(head));
        own_times += isnan(arrival_of(head)) ? 0 : arrival_of(head);
    }
    double mean = arrivals / count / engine->starting_electrons, arrival = times / arrivals;
    double gain_squares = 0, arrival_squares = 0, own_squares = 0;
    for (uint32_t i = 0; i < list.count; i++) {
        const ReplicaHead *head = head_at(list, i);
        gain_squares += pow(gain_of(engine, head) - mean, 2);
        arrival_squares += pow(head->yield[YIELD_ARRIVAL_TIMES] - arrival * head->yield[YIELD_ARRIVALS], 2);
        own_squares += isnan(arrival_of(head)) ? 0 : pow(arrival_of(head) - own_times / timed, 2);
    }
    Nbody__Gain *gain = &engine->gain;
    nbody__gain__init(gain);
    double variance = list.count > 1 ? gain_squares / (count - 1) : NAN;
    gain->mean = mean;
    gain->error = sqrt(variance / count);
    gain->relative_variance = variance / (mean * mean);
    if (timed == 0)
        return;
    gain->arrival_time = &engine->arrival_time;
    nbody__estimate__init(gain->arrival_time);
    gain->arrival_time->value = arrival;
    gain->arrival_time->error = timed > 1 ? sqrt(arrival_squares * timed / (timed - 1)) / arrivals : NAN;
    gain->has_time_resolution = true;
    gain->time_resolution = timed > 1 ? sqrt(own_squares / (timed - 1)) : NAN;
}

static void report_gain(Engine *engine, ReplicaList list, Nbody__Progress *progress) {
    const char *why = why_no_gain(engine);
    for (uint32_t i = 0; i < list.count && !why; i++)
        why = why_cut_short(engine, head_at(list, i));
    if (!why && list.count < engine->job->replicas)
        why = "not all replicas have run";
    progress->gain_omitted = (char *)why;
    if (why)
        return;
    measure_gain(engine, list);
    progress->gain = &engine->gain;
}

// A system that stops at its limit is nearer its end the nearer it is to that, and a step's cost rises with its
// population.
static double fraction_done(const Engine *engine, const ReplicaHead *head) {
    const Ledger *ledger = &head->ledger;
    const Model *model = &engine->model;
    if (ledger->next_id == 0 && ledger->step == 0)
        return engine->reason != nullptr;
    if (system_end(model, ledger, &head->ending) != END_NONE)
        return 1;
    double fraction = (double)ledger->step / (double)model->last_step;
    if (engine->job->population->at_limit == NBODY__POPULATION__AT_LIMIT__STOP && model_creates(model)) {
        double filled = (double)ledger->count / model->limit;
        fraction = fmax(fraction, model->law == LAW_NONE ? filled : filled * filled);
    }
    return fraction;
}

void engine_report_replicas(Engine *engine, ReplicaList list, Nbody__Progress *progress) {
    progress->has_steps = progress->has_time = progress->has_particles = progress->has_created = true;
    progress->has_removed = progress->has_fraction = true;
    progress->has_suppressed = engine->model.saturates;
    progress->has_collisions = progress->has_beyond_tables = progress->has_ions = progress->has_anions = !!engine->gas;
    for (uint32_t i = 0; i < list.count; i++) {
        const ReplicaHead *head = head_at(list, i);
        progress->steps = MAX(progress->steps, head->ledger.step);
        progress->particles += head->ledger.count;
        progress->created += head->ledger.created;
        progress->removed += head->ledger.removed;
        progress->suppressed += head->ledger.suppressed;
        progress->fraction += fraction_done(engine, head);
        progress->collisions += head->gas.collisions;
        progress->beyond_tables += (double)head->gas.beyond_tables;
        progress->ions += head->gas.ions;
        progress->anions += head->gas.anions;
    }
    progress->time = (double)progress->steps * engine->model.step;
    progress->fraction /= engine->job->replicas;
    progress->beyond_tables /= fmax((double)progress->collisions, 1);
    if (engine->model.has_anode)
        report_gain(engine, list, progress);
}

bool engine_emit_replicas(Engine *engine, ReplicaList list, const EngineHost *host, GError **error) {
    static const char *const names[] = {"replica", "gain", "births", "losses", "arrival_time", "particles", "time"};
    constexpr int COLUMNS = G_N_ELEMENTS(names);
    constexpr int ROWS = TABLE_CELLS / COLUMNS;
    if (!engine->ensemble && !engine->model.has_anode)
        return true;
    g_autoptr(GArray) cells = g_array_new(false, false, sizeof(double));
    for (uint32_t first = 0; first < list.count; first += ROWS) {
        g_array_set_size(cells, 0);
        Table table = {NBODY__RECORD__KIND__REPLICAS, names, COLUMNS, first, MIN(list.count - first, ROWS), 0, nullptr};
        for (uint32_t i = first; i < first + table.rows; i++) {
            const ReplicaHead *head = head_at(list, i);
            const double row[COLUMNS] = {i,
                                         gain_of(engine, head),
                                         head->yield[YIELD_BIRTHS],
                                         head->yield[YIELD_LOSSES],
                                         arrival_of(head),
                                         head->ledger.count,
                                         (double)head->ledger.step * engine->model.step};
            g_array_append_vals(cells, row, COLUMNS);
            table.step = MAX(table.step, head->ledger.step);
        }
        table.cells = (const double *)cells->data;
        if (!emit_table(&table, host, error))
            return false;
    }
    return true;
}
