#include "kernels/gas/bands.h"

#include "kernels/gas/columns.h"

#include <glib.h>

// The highest rate of each component at or below each bin.
static float *highest_rates(const Gas *gas, const GasRates *rates) {
    float *highest = g_new(float, (size_t)GAS_BINS * gas->component_count);
    for (uint32_t i = 0; i < gas->component_count * GAS_BINS; i++)
        highest[i] = fmaxf(rates[i].total, i % GAS_BINS == 0 ? 0 : highest[i - 1]);
    return highest;
}

// Bounds each component's rate for an electron no faster than `speed`, whatever the molecule does. Gives the sum.
static double bound_rates(const Gas *gas, const float *highest, double speed, double *bounds) {
    const double least = 1e-3; // even in a gas that lets electrons through
    double sum = 0;
    for (uint32_t i = 0; i < gas->component_count; i++) {
        double relative = (speed + sqrt(3) * gas->molecules[i].thermal_speed) * (1 + 1e-5);
        sum += bounds[i] = least + highest[i * GAS_BINS + gas_cell((float)(relative * relative), GAS_BIN_BITS)];
    }
    return sum;
}

// Trials a second, counting the flights that are cut at `top_speed`. `speed` is negative for one that is slowing down.
static double trial_cost(double rate, double speed, double top_speed, double acceleration) {
    enum { DIRECTIONS = 3 };
    double uncut = 0;
    for (int i = 0; i < DIRECTIONS; i++) {
        double along = speed * (i + 0.5) / DIRECTIONS;
        double time = (sqrt(along * along + top_speed * top_speed - speed * speed) - along) / acceleration;
        uncut -= expm1(-rate * time) / DIRECTIONS;
    }
    return rate / uncut;
}

// A low ceiling wastes few trials on null collisions, and a high one cuts few flights. The choice only affects speed.
static double choose_ceiling(const Gas *gas, const float *highest, uint32_t row, double acceleration) {
    uint32_t band = row / 2;
    double bounds[GAS_MAX_COMPONENTS], speed = (row % 2 == 1 ? -1 : 1) * sqrt(gas_cell_start(band, GAS_BAND_BITS));
    double best = INFINITY, least_cost = bound_rates(gas, highest, INFINITY, bounds);
    for (uint32_t above = 2; band + above < GAS_BANDS; above += 1 + above / 8) {
        double ceiling = gas_cell_start(band + above, GAS_BAND_BITS);
        double rate = bound_rates(gas, highest, sqrt(ceiling), bounds);
        if (rate >= least_cost)
            break;
        double cost = trial_cost(rate, speed, sqrt(ceiling), acceleration);
        if (cost < least_cost) {
            least_cost = cost;
            best = ceiling;
        }
    }
    return best;
}

void gas_bands_fill(const Model *model, double density, const GasRates *rates, GasBand *bands, GasColumn *columns,
                    float *rates_per_word) {
    const Gas *gas = &model->gas;
    g_autofree float *highest = highest_rates(gas, rates);
    const double townsend = 1e-21; // V m2: a guess at the least field that space charge makes
    double field = fmax(vector_length(model->electric), model->law == LAW_NONE ? 1e-9 : townsend * density);
    for (uint32_t row = 0; row < GAS_BAND_ROWS; row++) {
        double bounds[GAS_MAX_COMPONENTS] = {0};
        double ceiling = choose_ceiling(gas, highest, row, field * fabs(gas->charge_to_mass));
        double rate = bound_rates(gas, highest, sqrt(ceiling), bounds);
        bands[row] = (GasBand){(float)(M_LN2 / rate), (float)ceiling};
        for (uint32_t i = 0; i < GAS_MAX_COMPONENTS; i++) {
            *rates_per_word++ = (float)(bounds[i] / GAS_DRAW_WORDS);
            bounds[i] *= GAS_DRAW_WORDS / rate;
        }
        gas_columns_fill(bounds, GAS_MAX_COMPONENTS, GAS_DRAW_WORDS, columns + row * GAS_MAX_COMPONENTS);
    }
}
