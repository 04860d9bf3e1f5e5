// population.png, energy.png and signal.png: columns against time.
#include "client/plot/plots.h"
#include "client/plot/table.h"

#include <math.h>

constexpr int WIDTH = 1000;
constexpr int HEIGHT = 560;
constexpr int BUCKETS = 2000;
constexpr int MAX_MARKED_POINTS = 60;

// A column, thinned to its extremes in each bucket of rows so that no peak is lost.
typedef struct {
    const char *title;
    int column, added_column; // the second is -1 unless the trace is a sum
    GArray *points;           // pairs of time and value
    double low[2], high[2];   // of the bucket that is being filled
    bool has_bucket, is_total;
    double largest, least_positive; // the first in magnitude
    double end;                     // the last time at which it is not zero
} Trace;

typedef struct {
    Trace traces[JOB_MAX_SPECIES + 4];
    size_t count;
    double duration;
} Traces;

static void traces_clear(Traces *traces) {
    for (size_t i = 0; i < traces->count; i++)
        g_array_unref(traces->traces[i].points);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Traces, traces_clear)

static void add_trace(Traces *traces, const char *title, int column, int added_column) {
    traces->traces[traces->count++] =
        (Trace){title, column, added_column, g_array_new(false, false, 2 * sizeof(double)), .least_positive = INFINITY};
}

static void add_species(Traces *traces, const ResultTable *table, const Nbody__Job *job) {
    for (size_t i = 0; i < job->n_species; i++)
        add_trace(traces, job->species[i]->name, result_table_column(table, job->species[i]->name), -1);
}

static void close_bucket(Trace *trace) {
    if (!trace->has_bucket)
        return;
    bool rises = trace->low[0] <= trace->high[0];
    g_array_append_vals(trace->points, rises ? trace->low : trace->high, 1);
    if (trace->low[0] != trace->high[0])
        g_array_append_vals(trace->points, rises ? trace->high : trace->low, 1);
    trace->has_bucket = false;
}

static void add_value(Trace *trace, double time, double value) {
    if (isnan(time) || isnan(value))
        return;
    if (!trace->has_bucket || value < trace->low[1])
        trace->low[0] = time, trace->low[1] = value;
    if (!trace->has_bucket || value >= trace->high[1])
        trace->high[0] = time, trace->high[1] = value;
    trace->has_bucket = true;
    trace->end = value != 0 ? time : trace->end;
    trace->largest = fmax(trace->largest, fabs(value));
    trace->least_positive = value > 0 ? fmin(trace->least_positive, value) : trace->least_positive;
}

// The first buckets are smaller, for a logarithmic axis of time.
static void read_traces(Traces *traces, ResultTable *table) {
    int time_column = result_table_column(table, "time");
    const char *start = table->cursor.at;
    for (const char *bucket = table->cursor.at; result_table_next(table);) {
        double time = result_table_number(table, time_column);
        traces->duration = fmax(traces->duration, time);
        ptrdiff_t bucket_bytes = MIN(table->cursor.end - start, 20 * (bucket - start)) / BUCKETS;
        bool ends_bucket = table->cursor.at - bucket > bucket_bytes || table->cursor.at == table->cursor.end;
        bucket = ends_bucket ? table->cursor.at : bucket;
        for (Trace *trace = traces->traces; trace < traces->traces + traces->count; trace++) {
            double added = trace->added_column < 0 ? 0 : result_table_number(table, trace->added_column);
            add_value(trace, time, result_table_number(table, trace->column) + added);
            if (ends_bucket)
                close_bucket(trace);
        }
    }
}

static double largest_of(const Trace *traces, size_t count) {
    double largest = 0;
    for (size_t i = 0; i < count; i++)
        largest = fmax(largest, traces[i].largest);
    return largest;
}

// Electrons that are gone long before their ions would be a sliver of a linear axis of time. Gives 0 if it will do.
static double logarithmic_start(const Traces *traces, size_t species) {
    double briefest = traces->duration;
    for (size_t i = 0; i < species; i++)
        briefest = traces->traces[i].end > 0 ? fmin(briefest, traces->traces[i].end) : briefest;
    return traces->duration > 20 * briefest ? briefest / 100 : 0;
}

typedef struct {
    const char *name, *axis_name; // the first names the file too
    DisplayUnit unit;
    double floor, start; // of the magnitudes and the times that logarithmic axes show; 0 for a linear axis
} Chart;

// Traces that are zero throughout are left out, and so is a chart with no others.
static bool draw(const Nbody__Job *job, Chart chart, const Trace *traces, size_t count, double duration,
                 Gallery *gallery, GError **error) {
    if (largest_of(traces, count) == 0)
        return true;
    g_autofree char *file_name = g_strconcat(chart.name, ".png", nullptr);
    g_autoptr(Figure) figure = figure_create(file_name, WIDTH, HEIGHT);
    DisplayUnit time_unit = display_unit(job, QUANTITY_TIME, duration);
    figure_label(figure, "title", "%s: %s", job->name, chart.name);
    figure_axis(figure, 'x', "time", time_unit);
    figure_axis(figure, 'y', chart.axis_name, chart.unit);
    if (chart.start > 0)
        figure_command(figure, "set logscale x; set xrange [%g:%g]", chart.start / time_unit.size,
                       duration / time_unit.size);
    else
        figure_command(figure, duration > 0 ? "set autoscale xfix" : "set xrange [-1:1]");
    if (chart.floor > 0)
        figure_command(figure, "set logscale y; set yrange [%g:%g]", chart.floor / chart.unit.size,
                       1.5 * largest_of(traces, count) / chart.unit.size);
    else
        figure_command(figure, "set yrange [*<0:0<*]; set autoscale yfix; set offsets 0, 0, graph 0.04, graph 0.02");
    for (size_t i = 0; i < count; i++) {
        if (traces[i].largest == 0)
            continue;
        const GArray *points = traces[i].points;
        const char *style = points->len <= MAX_MARKED_POINTS ? "linespoints pointtype 7 pointsize 0.8" : "lines";
        figure_curve(figure, traces[i].title, traces[i].is_total ? "lines dashtype 3" : style,
                     traces[i].is_total ? COLOUR_BLACK : i);
        for (const double *point = (double *)points->data; point < (double *)points->data + 2 * points->len; point += 2)
            figure_point(figure, point[0] / time_unit.size,
                         (chart.floor > 0 ? fabs(point[1]) : point[1]) / chart.unit.size, 0);
    }
    return figure_save(figure, gallery, error);
}

bool plot_series(const char *folder, const Nbody__Job *job, Gallery *gallery, GError **error) {
    g_autoptr(ResultTable) table = result_table_open(folder, "series.csv");
    if (!table)
        return true;
    g_auto(Traces) traces = {};
    add_species(&traces, table, job);
    size_t species = traces.count;
    int kinetic = result_table_column(table, "kinetic_energy"),
        potential = result_table_column(table, "potential_energy");
    add_trace(&traces, "kinetic", kinetic, -1);
    if (job->interaction->law != NBODY__INTERACTION__LAW__NONE) {
        add_trace(&traces, "potential", potential, -1);
        add_trace(&traces, "their sum", kinetic, potential);
    }
    add_trace(&traces, "removed", result_table_column(table, "removed_energy"), -1);
    read_traces(&traces, table);

    double least = INFINITY;
    for (size_t i = 0; i < species; i++)
        least = fmin(least, traces.traces[i].least_positive);
    const Trace *energies = traces.traces + species;
    size_t energy_count = traces.count - species;
    Chart population = {"population",
                        "particles",
                        {nullptr, 1},
                        .floor = largest_of(traces.traces, species) >= 100 * least ? 0.8 * least : 0};
    Chart energy = {"energy", "energy", .unit = display_unit(job, QUANTITY_ENERGY, largest_of(energies, energy_count))};
    population.start = energy.start = logarithmic_start(&traces, species);
    return draw(job, population, traces.traces, species, traces.duration, gallery, error) &&
           draw(job, energy, energies, energy_count, traces.duration, gallery, error);
}

bool plot_signal(const char *folder, const Nbody__Job *job, Gallery *gallery, GError **error) {
    g_autoptr(ResultTable) table = result_table_open(folder, "signal.csv");
    if (!table)
        return true;
    g_auto(Traces) traces = {};
    add_species(&traces, table, job);
    add_trace(&traces, "total", result_table_column(table, "current"), -1);
    read_traces(&traces, table);
    Trace *total = &traces.traces[job->n_species];
    total->is_total = true;
    Chart signal = {"signal", "induced current", .unit = display_unit(job, QUANTITY_CURRENT, total->largest)};
    signal.start = logarithmic_start(&traces, job->n_species);
    if (signal.start > 0) { // and the ions' tail is faint beside the electrons' spike
        double faintest = total->largest;
        for (const Trace *trace = traces.traces; trace < total; trace++)
            faintest = trace->largest > 0 ? fmin(faintest, trace->largest) : faintest;
        signal.axis_name = "magnitude of the induced current";
        signal.floor = faintest / 300;
    }
    return draw(job, signal, traces.traces, traces.count, traces.duration, gallery, error);
}
