// density.png and animation.gif: where the particles are, with a panel for each species.
#include "client/plot/plots.h"
#include "client/plot/smoothing.h"
#include "client/plot/states.h"

#include <math.h>
#include <stdlib.h>

constexpr int MAX_PANELS = 6;
constexpr int MAX_FRAMES = 40;
constexpr int STILL_POINTS = 4000000;
constexpr int FRAME_POINTS = 200000;
constexpr int RANGE_POINTS = 20000;
constexpr int FRAME_BUDGET = 100000000; // particles, over all the frames
// Pixels round and between the panels.
constexpr int LEFT = 85;
constexpr int RIGHT = 145;
constexpr int BOTTOM = 62;
constexpr int TOP = 72;
constexpr int GAP = 42;

constexpr int BIN_PIXELS = 2;
// The view holds all but this share of the points on each side, and those too if they lie within a margin of the rest.
constexpr double STRAY_SHARE = 0.002;
constexpr double STRAY_MARGIN = 0.3;

// What all the frames of a picture share.
typedef struct {
    const Nbody__Job *job;
    int axes[2];
    double low[2], high[2];
    DisplayUnit length, time;
    int pixels[2], bins[2], columns, rows; // the first two are those of one panel
    size_t panel_count;
    uint32_t species[MAX_PANELS];
} View;

// Across the page along the electric field, if there is one.
static void choose_axes(const Nbody__Job *job, int axes[2]) {
    const double *field = job->field->electric;
    axes[0] = 0;
    for (int axis = 1; axis < 3; axis++)
        axes[0] = fabs(field[axis]) > fabs(field[axes[0]]) ? axis : axes[0];
    axes[1] = axes[0] == 0 ? 1 : 0;
}

static int compare_doubles(const void *first, const void *second) {
    return (*(const double *)first > *(const double *)second) - (*(const double *)first < *(const double *)second);
}

static void widen_to_hold(View *view, const GArray *points) {
    size_t count = MIN(points->len, RANGE_POINTS), strays = (size_t)(STRAY_SHARE * (double)count);
    g_autofree double *values = g_new(double, count);
    for (int axis = 0; count && axis < 2; axis++) {
        for (size_t i = 0; i < count; i++)
            values[i] = g_array_index(points, Point, i * points->len / count).place[axis];
        qsort(values, count, sizeof *values, compare_doubles);
        double least = INFINITY, most = -INFINITY;
        for (guint i = 0; i < points->len; i++) {
            least = MIN(least, g_array_index(points, Point, i).place[axis]);
            most = MAX(most, g_array_index(points, Point, i).place[axis]);
        }
        double low = values[strays], high = values[count - 1 - strays], margin = STRAY_MARGIN * (high - low);
        view->low[axis] = fmin(view->low[axis], fmax(low - margin, least));
        view->high[axis] = fmax(view->high[axis], fmin(high + margin, most));
    }
}

// The most numerous species, in the job's order.
static void choose_species(View *view, const Cloud *clouds, size_t count) {
    size_t counts[JOB_MAX_SPECIES] = {};
    for (const Cloud *cloud = clouds; cloud < clouds + count; cloud++)
        for (guint i = 0; i < cloud->points->len; i++)
            counts[g_array_index(cloud->points, Point, i).species]++;
    for (uint32_t species = 0; species < JOB_MAX_SPECIES; species++) {
        size_t ahead = 0;
        for (uint32_t other = 0; other < JOB_MAX_SPECIES; other++)
            ahead += counts[other] > counts[species] || (counts[other] == counts[species] && other < species);
        if (counts[species] && ahead < MAX_PANELS)
            view->species[view->panel_count++] = species;
    }
}

// A roundish cloud is drawn to scale in square panels, and a long one is stretched to fill wide ones.
static void lay_out(View *view, const Cloud *clouds, size_t count) {
    for (int axis = 0; axis < 2; axis++)
        view->low[axis] = INFINITY, view->high[axis] = -INFINITY;
    for (size_t i = 0; i < count; i++)
        widen_to_hold(view, clouds[i].points);
    choose_species(view, clouds, count);
    double spans[] = {view->high[0] - view->low[0], view->high[1] - view->low[1]};
    bool is_long = spans[0] > 2.5 * spans[1] && spans[1] > 0;
    int panels = (int)view->panel_count;
    view->columns = is_long ? 1 : panels <= 3 ? panels : (panels + 1) / 2;
    view->rows = (panels + view->columns - 1) / view->columns;
    view->pixels[0] = is_long ? 800 : panels == 1 ? 560 : 400;
    view->pixels[1] = is_long ? 240 : view->pixels[0];
    for (int axis = 0; axis < 2; axis++) {
        double middle = view->low[axis] / 2 + view->high[axis] / 2;
        double half = 0.55 * (is_long ? spans[axis] : fmax(spans[0], spans[1]));
        half = half > 0 ? fmax(half, 1e-9 * fabs(middle)) : middle != 0 ? fabs(middle) : 1;
        view->low[axis] = middle - half;
        view->high[axis] = middle + half;
        view->bins[axis] = view->pixels[axis] / BIN_PIXELS;
    }
    view->length = display_unit(view->job, QUANTITY_LENGTH, view->high[0] - view->low[0]);
    view->time = display_unit(view->job, QUANTITY_TIME, clouds[count - 1].time);
}

static double bin_size(const View *view, int axis) {
    return (view->high[axis] - view->low[axis]) / view->bins[axis];
}

static size_t panel_cells(const View *view) {
    return (size_t)view->bins[0] * view->bins[1];
}

// Fills an image for each panel with particles per bin.
static void bin_cloud(const View *view, const Cloud *cloud, float *images) {
    size_t cells = panel_cells(view), starts[JOB_MAX_SPECIES] = {}; // 0 for a species that has no panel
    g_autofree float *counts = g_new0(float, (view->panel_count + 1) * cells);
    g_autofree float *weights = g_new0(float, (view->panel_count + 1) * cells);
    for (size_t panel = 0; panel < view->panel_count; panel++)
        starts[view->species[panel]] = (panel + 1) * cells;
    double scales[] = {1 / bin_size(view, 0), 1 / bin_size(view, 1)};
    for (guint i = 0; i < cloud->points->len; i++) {
        const Point *point = &g_array_index(cloud->points, Point, i);
        double across = (point->place[0] - view->low[0]) * scales[0], up = (point->place[1] - view->low[1]) * scales[1];
        if (across >= 0 && across < view->bins[0] && up >= 0 && up < view->bins[1]) {
            size_t cell = starts[point->species] + (size_t)up * view->bins[0] + (size_t)across;
            counts[cell]++;
            weights[cell] += point->weight;
        }
    }
    for (size_t start = cells; start <= view->panel_count * cells; start += cells)
        smooth_histogram(counts + start, weights + start, view->bins[0], view->bins[1], images + start - cells);
}

static int page_size(const View *view, int axis) {
    return axis == 0 ? LEFT + view->columns * (view->pixels[0] + GAP) - GAP + RIGHT
                     : BOTTOM + view->rows * (view->pixels[1] + GAP) - GAP + TOP;
}

// The scale runs from the densest bin down to well below a lone particle, which then shows against the background.
// It becomes particles per unit of area here, as a logarithm, which no choice of units can overflow.
static void set_up_scale(Figure *figure, const View *view, float *images, size_t cells, float least_weight) {
    float most = 0;
    for (size_t i = 0; i < cells; i++)
        most = fmaxf(most, images[i]);
    float floor = fminf(fmaxf(least_weight / 250, most / 1e6F), most / 20);
    double log_area = log10(bin_size(view, 0) / view->length.size) + log10(bin_size(view, 1) / view->length.size);
    for (size_t i = 0; i < cells; i++)
        images[i] = (float)(log10f(fmaxf(images[i], floor)) - log_area);
    double low = log10f(floor) - log_area, high = log10f(most) - log_area;
    figure_command(figure, "set cbrange [%g:%g]; set cbtics ()", low, high);
    for (int power = (int)ceil(low); power <= high; power++) {
        g_autofree char *label = figure_quote("%s", display_power_of_ten(power));
        figure_command(figure, "set cbtics add (%s %d)", label, power);
    }
    figure_label(figure, "cblabel", view->length.symbol ? "particles per %s²" : "particles per unit area",
                 view->length.symbol);
    figure_command(figure, "set cblabel offset 1.5,0");
}

static void set_up_page(Figure *figure, const View *view) {
    double width = page_size(view, 0), height = page_size(view, 1);
    figure_command(figure, "unset grid; unset key; set border 15; set title font ',12' offset 0,-0.6");
    figure_command(
        figure, "set palette defined (0 '#05030f', 1 '#3b0f70', 2 '#8c2981', 3 '#de4968', 4 '#fe9f6d', 5 '#fcfdbf')");
    figure_command(figure, "set colorbox user origin %g,%g size %g,%g", 1 - (RIGHT - 20) / width, BOTTOM / height,
                   18 / width, 1 - (BOTTOM + TOP) / height);
    for (int axis = 0; axis < 2; axis++)
        figure_command(figure, "set %crange [%.15g:%.15g]", axis ? 'y' : 'x', view->low[axis] / view->length.size,
                       view->high[axis] / view->length.size);
}

static void draw_panel(Figure *figure, const View *view, int panel, const float *image) {
    int column = panel % view->columns, row = panel / view->columns;
    double width = page_size(view, 0), height = page_size(view, 1), unit = view->length.size;
    double left = LEFT + column * (view->pixels[0] + GAP), top = height - TOP - row * (view->pixels[1] + GAP);
    figure_command(figure, "set margins at screen %g, at screen %g, at screen %g, at screen %g", left / width,
                   (left + view->pixels[0]) / width, (top - view->pixels[1]) / height, top / height);
    bool is_labelled[] = {panel + view->columns >= (int)view->panel_count, column == 0};
    for (int axis = 0; axis < 2; axis++) {
        char letter = "xy"[axis], name[] = {"xyz"[view->axes[axis]], 0};
        figure_command(figure, "unset %clabel; set format %c '%s'", letter, letter, is_labelled[axis] ? "%g" : "");
        if (is_labelled[axis])
            figure_axis(figure, letter, name, view->length);
    }
    figure_label(figure, "title", "%s", view->job->species[view->species[panel]]->name);
    figure_command(figure,
                   "plot '-' binary array=(%d,%d) format='%%float32' dx=%.15g dy=%.15g origin=(%.15g,%.15g) with image",
                   view->bins[0], view->bins[1], bin_size(view, 0) / unit, bin_size(view, 1) / unit,
                   (view->low[0] + bin_size(view, 0) / 2) / unit, (view->low[1] + bin_size(view, 1) / 2) / unit);
    g_string_append_len(figure->script, (const char *)image, (gssize)(panel_cells(view) * sizeof *image));
}

static bool draw(View view, const char *file_name, const Cloud *clouds, size_t count, Gallery *gallery,
                 GError **error) {
    lay_out(&view, clouds, count);
    size_t frame_cells = view.panel_count * panel_cells(&view);
    g_autofree float *images = g_new0(float, count *frame_cells);
    float least_weight = INFINITY;
    for (size_t frame = 0; frame < count; frame++) {
        bin_cloud(&view, &clouds[frame], images + frame * frame_cells);
        least_weight = fminf(least_weight, clouds[frame].least_weight);
    }
    g_autoptr(Figure) figure = figure_create(file_name, page_size(&view, 0), page_size(&view, 1));
    set_up_page(figure, &view);
    set_up_scale(figure, &view, images, count * frame_cells, least_weight);
    for (size_t frame = 0; frame < count; frame++) {
        g_autofree char *title =
            figure_quote("%s at t = %.4g %s%s", view.job->name, clouds[frame].time / view.time.size,
                         view.time.symbol && g_ascii_isdigit(*view.time.symbol) ? "× " : "",
                         view.time.symbol ? view.time.symbol : "");
        figure_command(figure, "set multiplot; set label 1 %s center font ',14' at screen 0.5,%g", title,
                       1 - 22.0 / page_size(&view, 1));
        for (size_t panel = 0; panel < view.panel_count; panel++) {
            draw_panel(figure, &view, (int)panel, images + frame * frame_cells + panel * panel_cells(&view));
            figure_command(figure, "unset label 1");
        }
        figure_command(figure, "unset multiplot");
    }
    return figure_save(figure, gallery, error);
}

static void cloud_clear(void *cloud) {
    g_array_unref(((Cloud *)cloud)->points);
}

static Cloud *add_cloud(GArray *clouds) {
    Cloud cloud = {.points = g_array_new(false, false, sizeof(Point))};
    return &g_array_index(g_array_append_val(clouds, cloud), Cloud, clouds->len - 1);
}

// The still is of the last state that has particles, and the animation ends with that one.
bool plot_density(const char *folder, const Nbody__Job *job, Gallery *gallery, GError **error) {
    g_autoptr(States) states = states_open(folder, job, error);
    if (!states)
        return false;
    View view = {.job = job};
    choose_axes(job, view.axes);
    g_autoptr(GArray) clouds = g_array_new(false, false, sizeof(Cloud));
    g_array_set_clear_func(clouds, cloud_clear);
    Cloud *still = add_cloud(clouds);
    size_t last = states_count(states);
    while (last > 0 && still->points->len == 0)
        if (!states_sample(states, --last, view.axes, STILL_POINTS, still, error))
            return false;
    if (still->points->len == 0)
        return true;
    if (!draw(view, "density.png", still, 1, gallery, error))
        return false;

    size_t frames = MIN(last + 1, CLAMP(FRAME_BUDGET / still->particles, 2, MAX_FRAMES));
    g_array_set_size(clouds, 0);
    for (size_t frame = 0; frames > 1 && frame < frames; frame++)
        if (!states_sample(states, frame * last / (frames - 1), view.axes, FRAME_POINTS, add_cloud(clouds), error))
            return false;
    return frames < 2 || draw(view, "animation.gif", (Cloud *)clouds->data, frames, gallery, error);
}
