// sweep.png: one result against one swept key. Members that differ only in their seed make one point, and each
// combination of the other keys makes a curve.
#include "client/output/sweep.h"
#include "client/input/number.h"
#include "client/output/terminal.h"
#include "client/plot/plots.h"
#include "proto/spelling.h"

#include <math.h>
#include <string.h>

constexpr int WIDTH = 1000;
constexpr int HEIGHT = 560;

static const char *const default_results[] = {"gain", "swarm.mean_energy_ev", "particles"};

static const struct {
    const char *part, *unit;
} result_units[] = {{"_ev", "eV"},
                    {"_rate", "1/s"},
                    {"_drift", "m/s"},
                    {"_diffusion", "m²/s"},
                    {"seconds.", "s"},
                    {"gain.arrival_time", "s"},
                    {"gain.time_resolution", "s"}};

typedef struct {
    char *curve;         // the other keys' settings
    size_t curve_number; // in order of first appearance
    const char *setting; // of the key on the x axis, as it was written
    double x, y, error;  // `x` starts in SI units; it and `error` may be NaN
} Sample;

static void sample_clear(void *sample) {
    g_free(((Sample *)sample)->curve);
}

static double number_at(const json_t *row, const char *key) {
    return json_is_number(json_object_get(row, key)) ? json_number_value(json_object_get(row, key)) : NAN;
}

// "gain" stands for gain.mean, and "swarm.flux_drift.z" for swarm.flux_drift.value.z. Each has an `error` beside it.
static double find_result(const json_t *row, const char *name, double *error) {
    g_autoptr(GString) key = g_string_new(name);
    g_string_replace(key, ".value", "", 1);
    if (g_str_has_suffix(key->str, ".mean"))
        g_string_truncate(key, key->len - strlen(".mean"));
    int stem = (int)key->len - (key->len > 2 && key->str[key->len - 2] == '.' ? 2 : 0);
    const char *const words[] = {"error", "value", "mean"};
    double found[G_N_ELEMENTS(words)];
    for (size_t i = 0; i < G_N_ELEMENTS(words); i++) {
        g_autofree char *full = g_strdup_printf("%.*s.%s%s", stem, key->str, words[i], key->str + stem);
        found[i] = number_at(row, full);
    }
    *error = found[0];
    return !isnan(found[1]) ? found[1] : !isnan(found[2]) ? found[2] : number_at(row, name);
}

static const char *choose_result(json_t *rows, const char *wanted, GError **error) {
    const char *const *names = wanted ? &wanted : default_results;
    size_t index;
    json_t *row, *value;
    double unused;
    for (size_t i = 0; i < (wanted ? 1 : G_N_ELEMENTS(default_results)); i++) {
        json_array_foreach(rows, index, row) {
            if (!isnan(find_result(row, names[i], &unused)))
                return names[i];
        }
    }
    g_autoptr(GPtrArray) keys = g_ptr_array_new();
    const char *key;
    json_object_foreach(json_array_get(rows, 0), key, value) {
        if (json_is_number(value))
            g_ptr_array_add(keys, (char *)key);
    }
    g_autofree char *advice = spelling_advice(*names, keys);
    g_set_error(error, NBODY_ERROR, NBODY_ERROR_INPUT, "--result: no member has a number '%s'; %s", *names, advice);
    return nullptr;
}

static json_t *settings_of(const Sweep *sweep, const json_t *row) {
    return json_object_get(json_array_get(sweep->members, (size_t)number_at(row, "member")), "settings");
}

// The first swept key but the seed, else the seed, else the member's number.
static const char *choose_key(json_t *settings, const char *wanted, GError **error) {
    g_autoptr(GPtrArray) keys = g_ptr_array_new();
    const char *key;
    json_t *unused;
    json_object_foreach(settings, key, unused) {
        if (wanted ? g_str_equal(key, wanted) : !g_str_equal(key, "seed"))
            return key;
        g_ptr_array_add(keys, (char *)key);
    }
    if (!wanted)
        return keys->len ? "seed" : "member";
    g_autofree char *advice = spelling_advice(wanted, keys);
    g_set_error(error, NBODY_ERROR, NBODY_ERROR_INPUT, "--against: the sweep does not vary '%s'; %s", wanted, advice);
    return nullptr;
}

static size_t number_of(json_t *numbers, const char *text) {
    if (!json_object_get(numbers, text))
        json_object_set_new(numbers, text, json_integer((json_int_t)json_object_size(numbers)));
    return (size_t)json_integer_value(json_object_get(numbers, text));
}

static GArray *collect(const Sweep *sweep, json_t *rows, const char *x_key, const char *result) {
    GArray *samples = g_array_new(false, false, sizeof(Sample));
    g_array_set_clear_func(samples, sample_clear);
    g_autoptr(json_t) curve_numbers = json_object();
    size_t index;
    json_t *row, *text;
    json_array_foreach(rows, index, row) {
        const char *key, *setting = json_string_value(json_object_get(settings_of(sweep, row), x_key));
        Sample sample = {.setting = setting ? setting : "", .x = number_at(row, x_key)};
        sample.y = find_result(row, result, &sample.error);
        if (isnan(sample.y))
            continue;
        GString *curve = g_string_new(nullptr);
        json_object_foreach(settings_of(sweep, row), key, text) {
            if (!g_str_equal(key, x_key) && !g_str_equal(key, "seed") && json_is_string(text))
                g_string_append_printf(curve, "%s%s = %s", curve->len ? ", " : "", key, json_string_value(text));
        }
        sample.curve = g_string_free(curve, false);
        sample.curve_number = number_of(curve_numbers, sample.curve);
        g_array_append_val(samples, sample);
    }
    return samples;
}

// What follows the number in a setting, or null.
static const char *unit_of(const char *setting, double *number) {
    const char *rest = number_parse(setting, setting + strlen(setting), number);
    return rest == setting ? nullptr : rest + strspn(rest, " ");
}

static void label_categories(Figure *figure, Sample *samples, size_t count) {
    g_autoptr(json_t) places = json_object();
    figure_command(figure, "set xtics ()");
    for (Sample *sample = samples; sample < samples + count; sample++) {
        sample->x = (double)number_of(places, sample->setting);
        g_autoptr(GString) format = g_string_new(sample->setting); // which is what gnuplot takes a tic's label for
        g_string_replace(format, "%", "%%", 0);
        g_autofree char *label = figure_quote("%s", format->str);
        figure_command(figure, "set xtics add (%s %g)", label, sample->x);
    }
    figure_command(figure, "set xrange [-0.5:%g]", (double)json_object_size(places) - 0.5);
}

// In the unit that the user wrote if it is always the same, else in SI units, else as words.
static void place_across(Figure *figure, Sample *samples, size_t count, const char *key) {
    double number;
    const char *unit = unit_of(samples[0].setting, &number);
    bool are_numbers = true;
    for (Sample *sample = samples; sample < samples + count; sample++) {
        are_numbers &= !isnan(sample->x);
        unit = g_strcmp0(unit_of(sample->setting, &number), unit) == 0 ? unit : nullptr;
    }
    for (Sample *sample = samples; unit && are_numbers && sample < samples + count; sample++)
        unit_of(sample->setting, &sample->x);
    if (!are_numbers)
        label_categories(figure, samples, count);
    figure_axis(figure, 'x', key,
                (DisplayUnit){!are_numbers || !*samples[0].setting ? nullptr
                              : !unit                              ? "SI units"
                              : *unit                              ? unit
                                                                   : nullptr,
                              1});
}

static void choose_scales(Figure *figure, const Sample *samples, size_t count) {
    for (int axis = 0; axis < 2; axis++) {
        double least = INFINITY, most = -INFINITY;
        for (const Sample *sample = samples; sample < samples + count; sample++) {
            least = fmin(least, axis ? sample->y : sample->x);
            most = fmax(most, axis ? sample->y : sample->x);
        }
        if (least > 0 && most >= 30 * least)
            figure_command(figure, "set logscale %c", "xy"[axis]);
    }
}

static int compare_samples(const void *left, const void *right) {
    const Sample *first = left, *second = right;
    if (first->curve_number != second->curve_number)
        return first->curve_number < second->curve_number ? -1 : 1;
    return (first->x > second->x) - (first->x < second->x);
}

// The error of the mean comes from the members' own errors if they have them, and else from their scatter.
static void draw_mean(Figure *figure, const Sample *samples, size_t count) {
    double n = (double)count, mean = 0, own = 0, scatter = 0;
    for (size_t i = 0; i < count; i++) {
        mean += samples[i].y / n;
        own += samples[i].error * samples[i].error;
    }
    for (size_t i = 0; count > 1 && i < count; i++)
        scatter += (samples[i].y - mean) * (samples[i].y - mean) / (n - 1);
    figure_point(figure, samples[0].x, mean, isnan(own) ? sqrt(scatter / n) : sqrt(own) / n);
}

static bool draw(GArray *array, const char *name, const char *key, const char *result, Gallery *gallery,
                 GError **error) {
    g_autoptr(Figure) figure = figure_create("sweep.png", WIDTH, HEIGHT);
    Sample *samples = (Sample *)array->data;
    DisplayUnit unit = {nullptr, 1};
    for (size_t i = 0; i < G_N_ELEMENTS(result_units); i++)
        unit.symbol = strstr(result, result_units[i].part) ? result_units[i].unit : unit.symbol;
    figure_label(figure, "title", "%s: %s against %s", name ? name : "sweep", result, key);
    figure_axis(figure, 'y', result, unit);
    figure_command(figure, "set autoscale xfix; set offsets graph 0.04, graph 0.04");
    place_across(figure, samples, array->len, key);
    choose_scales(figure, samples, array->len);
    g_array_sort(array, compare_samples);
    for (size_t first = 0, end = 0; first < array->len; first = end) {
        if (first == 0 || samples[first].curve_number != samples[first - 1].curve_number)
            figure_curve(figure, samples[first].curve, "yerrorlines pointtype 7", samples[first].curve_number);
        while (end < array->len && compare_samples(&samples[first], &samples[end]) == 0)
            end++;
        draw_mean(figure, samples + first, end - first);
    }
    return figure_save(figure, gallery, error);
}

bool plot_sweep(const char *folder, const Options *options, Gallery *gallery, GError **error) {
    g_autoptr(Sweep) sweep = sweep_read(folder, error);
    if (!sweep)
        return false;
    g_autoptr(json_t) rows = json_array();
    size_t members = json_array_size(sweep->members);
    for (size_t member = 0; member < members; member++) {
        g_autoptr(json_t) row = sweep_row(sweep, member);
        if (g_strcmp0(json_string_value(json_object_get(row, "state")), "done") == 0)
            json_array_append(rows, row);
    }
    const json_t *first = json_array_get(rows, 0);
    if (!first)
        return refuse(error, NBODY_ERROR_FAILED, "no member of %s is done yet", folder);
    const char *key = choose_key(settings_of(sweep, first), options->against, error);
    const char *result = key ? choose_result(rows, options->result, error) : nullptr;
    if (!result)
        return false;
    g_autoptr(GArray) samples = collect(sweep, rows, key, result);
    if (samples->len < members)
        terminal_note("%zu of %zu members are left out: they are not done, or have no %s", members - samples->len,
                      members, result);
    return draw(samples, json_string_value(json_object_get(first, "name")), key, result, gallery, error);
}
