// gain.png: the replicas' gains, beside the Polya distribution of the same mean and variance.
#include "client/plot/plots.h"
#include "client/plot/table.h"

#include <math.h>

constexpr int WIDTH = 1000;
constexpr int HEIGHT = 560;
constexpr int MAX_BINS = 80;
constexpr int CURVE_POINTS = 300;

static void draw_polya(Figure *figure, double mean, double relative_variance, double area, double first, double last) {
    double shape = 1 / relative_variance;
    g_autofree char *title = g_strdup_printf("Polya, θ = %.2f", shape - 1);
    figure_curve(figure, title, "lines", 1);
    for (int i = 0; i <= CURVE_POINTS; i++) {
        double gain = first + (last - first) * i / CURVE_POINTS, scaled = shape * gain / mean;
        figure_point(figure, gain, area / gain * exp(shape * log(scaled) - scaled - lgamma(shape)), 0);
    }
}

bool plot_gain(const char *folder, const Nbody__Job *job, Gallery *gallery, GError **error) {
    g_autoptr(ResultTable) table = result_table_open(folder, "replicas.csv");
    g_autoptr(GArray) array = g_array_new(false, false, sizeof(double));
    double sum = 0, least = INFINITY, most = 0;
    bool are_whole = true;
    for (int column = table ? result_table_column(table, "gain") : -1; column >= 0 && result_table_next(table);) {
        double gain = result_table_number(table, column);
        if (!(gain >= 0))
            continue;
        g_array_append_val(array, gain);
        sum += gain, least = fmin(least, gain), most = fmax(most, gain);
        are_whole &= gain == floor(gain);
    }
    if (array->len < 2 || most == 0)
        return true;

    // Bins of whole gains each hold equally many of them, or the histogram would ripple.
    double count = array->len, mean = sum / count, squares = 0;
    double width = (most > least ? most - least : most) / fmin(ceil(2 * cbrt(count)), MAX_BINS - 1);
    width = are_whole ? ceil(width) : width;
    double start = are_whole ? least - 0.5 : least, bins[MAX_BINS + 1] = {};
    for (const double *gain = (double *)array->data; gain < (double *)array->data + array->len; gain++) {
        bins[(size_t)fmin((*gain - start) / width, MAX_BINS)]++;
        squares += (*gain - mean) * (*gain - mean);
    }
    double variance = squares / (count - 1), relative_variance = variance / (mean * mean);

    g_autoptr(Figure) figure = figure_create("gain.png", WIDTH, HEIGHT);
    figure_label(figure, "title", "%s: gain %.4g ± %.2g, relative variance %.2g", job->name, mean,
                 sqrt(variance / count), relative_variance);
    figure_label(figure, "xlabel", "gain");
    figure_label(figure, "ylabel", "replicas in a bin of %.3g", width);
    figure_command(figure, "set key inside; set yrange [0:*]; set style fill solid 0.55 noborder");
    figure_command(figure, "set boxwidth %g; set xrange [%g:%g]", 0.92 * width, fmax(start - width, -0.5),
                   most + width);
    g_autofree char *title = g_strdup_printf("%u replicas", array->len);
    figure_curve(figure, title, "boxes", 0);
    for (int i = 0; i <= MAX_BINS && start + i * width <= most; i++)
        figure_point(figure, start + (i + 0.5) * width, bins[i], 0);
    if (relative_variance > 0)
        draw_polya(figure, mean, relative_variance, count * width, fmax(start + width / 2, width / 4), most + width);
    return figure_save(figure, gallery, error);
}
