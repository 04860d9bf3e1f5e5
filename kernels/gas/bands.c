#include "kernels/gas/bands.h"

#include "kernels/gas/columns.h"
#include "kernels/physics/electron.h"

#include <glib.h>

typedef struct {
    const Gas *gas;
    float *up_to_bin; // the highest rate of each component at or below each bin
    float *in_band;   // and within each band
} Peaks;

static Peaks peaks_find(const Gas *gas, const GasRates *rates) {
    Peaks peaks = {gas, g_new(float, (size_t)GAS_BINS * gas->component_count),
                   g_new0(float, (size_t)GAS_BANDS * gas->component_count)};
    for (uint32_t i = 0; i < gas->component_count * GAS_BINS; i++) {
        float *in_band = &peaks.in_band[i >> (GAS_BIN_BITS - GAS_BAND_BITS)];
        peaks.up_to_bin[i] = MAX(rates[i].total, i % GAS_BINS == 0 ? 0 : peaks.up_to_bin[i - 1]);
        *in_band = MAX(rates[i].total, *in_band);
    }
    return peaks;
}

// Bounds each component's rate for an electron between two energies, whatever the molecule does. Gives the sum.
static double bound_rates(const Peaks *peaks, double lowest, double ceiling, double *bounds) {
    const double least = 1e-3; // even in a gas that lets electrons through
    double sum = 0;
    for (uint32_t i = 0; i < peaks->gas->component_count; i++) {
        double thermal = sqrt(3) * peaks->gas->molecules[i].thermal_speed;
        double slowest = fmax(sqrt(lowest) - thermal, 0) * (1 - 1e-5), fastest = (sqrt(ceiling) + thermal) * (1 + 1e-5);
        float highest = peaks->up_to_bin[i * GAS_BINS + gas_cell((float)(fastest * fastest), GAS_BIN_BITS)], within = 0;
        int32_t first = gas_cell((float)(slowest * slowest), GAS_BAND_BITS);
        for (int32_t band = gas_cell((float)(fastest * fastest), GAS_BAND_BITS); band >= first && within < highest;
             band--)
            within = MAX(within, peaks->in_band[i * GAS_BANDS + band]);
        sum += bounds[i] = least + MIN(highest, within);
    }
    return sum;
}

// The least energy of a flight from this row, with a ceiling as GasBand holds it.
static double lowest_energy(const Gas *gas, uint32_t row, double ceiling) {
    double start = row < 2 ? 0 : gas_cell_start(row / 2, GAS_BAND_BITS);
    if (row % 2 == 0 && !(gas->form & FORM_MAGNETIC))
        return start;
    bool is_held = row % 2 == 0 || ceiling < 0;
    return is_held ? fmax(2 * start - fabs(ceiling) * (1 + 1e-5), 0) : 0;
}

// Trials a second, counting the flights that are cut at `top_speed`. `speed` is negative for one that is slowing down.
static double trial_cost(double rate, double speed, double top_speed, double acceleration) {
    constexpr int DIRECTIONS = 3;
    double uncut = 0;
    for (int i = 0; i < DIRECTIONS; i++) {
        double along = speed * (i + 0.5) / DIRECTIONS;
        double time = (sqrt(along * along + top_speed * top_speed - speed * speed) - along) / acceleration;
        uncut -= expm1(-rate * time) / DIRECTIONS;
    }
    return rate / uncut;
}

// A low ceiling wastes few trials on null collisions, and a high one cuts few flights. The choice only affects speed.
static double choose_ceiling(const Peaks *peaks, uint32_t row, double acceleration) {
    uint32_t band = row / 2;
    double bounds[GAS_MAX_COMPONENTS], speed = sqrt(gas_cell_start(band, GAS_BAND_BITS)), best = INFINITY;
    double least_cost = bound_rates(peaks, lowest_energy(peaks->gas, row, best), best, bounds);
    for (int sign = 1; sign >= (row % 2 == 1 ? -1 : 1); sign -= 2) {
        for (uint32_t above = 2; band + above < GAS_BANDS; above += 1 + above / 8) {
            double ceiling = gas_cell_start(band + above, GAS_BAND_BITS);
            double rate = bound_rates(peaks, lowest_energy(peaks->gas, row, sign * ceiling), ceiling, bounds);
            if (rate >= least_cost)
                break;
            double cost = trial_cost(rate, row % 2 == 1 ? -sign * speed : speed, sqrt(ceiling), acceleration);
            if (cost < least_cost) {
                least_cost = cost;
                best = sign * ceiling;
            }
        }
    }
    return best;
}

void gas_bands_fill(const Model *model, double density, const GasRates *rates, GasBand *bands, GasColumn *columns,
                    float *rates_per_word) {
    const Gas *gas = &model->gas;
    Peaks peaks = peaks_find(gas, rates);
    const double townsend = 1e-21; // V m2: a guess at the least field that space charge makes
    double field = fmax(vector_length(model->electric), model->law == LAW_NONE ? 1e-9 : townsend * density);
    for (uint32_t row = 0; row < GAS_BAND_ROWS; row++) {
        double bounds[GAS_MAX_COMPONENTS] = {};
        double ceiling = choose_ceiling(&peaks, row, field * fabs(gas->charge_to_mass));
        double rate = bound_rates(&peaks, lowest_energy(gas, row, ceiling), fabs(ceiling), bounds);
        bands[row] = (GasBand){(float)(M_LN2 / rate), (float)ceiling};
        for (uint32_t i = 0; i < GAS_MAX_COMPONENTS; i++) {
            *rates_per_word++ = (float)(bounds[i] / GAS_DRAW_WORDS);
            bounds[i] *= GAS_DRAW_WORDS / rate;
        }
        gas_columns_fill(bounds, GAS_MAX_COMPONENTS, GAS_DRAW_WORDS, columns + row * GAS_MAX_COMPONENTS);
    }
    g_free(peaks.up_to_bin);
    g_free(peaks.in_band);
}
