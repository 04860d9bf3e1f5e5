// The built-in gas: the fits of Phelps and Petrovic, Plasma Sources Sci. Technol. 8 (1999) R21, in eV and 1e-20 m2.
#include "proto/gas.h"

#include <math.h>

constexpr double MASS_RATIO = ELECTRON_MASS / (39.948 * 1.66053906660e-27);
constexpr double EXCITATION_ENERGY = 11.5;
constexpr double IONIZATION_ENERGY = 15.8;

// Rows are 2% apart, which keeps straight lines within about 0.02% of the fits.
constexpr double SPACING = 0.02;
constexpr double FINEST_SPACING = 1e-3;
constexpr double LAST_ENERGY = 1e4;

static double elastic(double e) {
    return fabs(6 / pow(1 + e / 0.1 + pow(e / 0.6, 2), 3.3) -
                1.1 * pow(e, 1.4) / (1 + pow(e / 15, 1.2)) / sqrt(1 + pow(e / 5.5, 2.5) + pow(e / 60, 4.1))) +
           0.05 / pow(1 + e / 10, 2) + 0.01 * pow(e, 3) / (1 + pow(e / 12, 6));
}

static double excitation(double e) {
    double x = e - EXCITATION_ENERGY;
    return 0.034 * pow(x, 1.1) * (1 + pow(e / 15, 2.8)) / (1 + pow(e / 23, 5.5)) + 0.023 * x / pow(1 + e / 80, 1.9);
}

static double ionization(double e) {
    double x = e - IONIZATION_ENERGY;
    return 970 * x / pow(70 + e, 2) + 0.06 * x * x * exp(-e / 9);
}

static GArray *tabulate(double (*fit)(double), double threshold) {
    GArray *points = g_array_new(false, false, sizeof(CrossSectionPoint));
    double energy = threshold;
    while (true) {
        CrossSectionPoint point = {energy, 1e-20 * fit(energy)};
        g_array_append_val(points, point);
        if (energy == LAST_ENERGY)
            return points;
        energy = fmin(energy + fmax(SPACING * (energy - threshold / 2), FINEST_SPACING), LAST_ENERGY);
    }
}

void gas_add_argon(Nbody__GasComponent *component) {
    cross_section_add(component, NBODY__CROSS_SECTION__KIND__ELASTIC, MASS_RATIO, tabulate(elastic, 0));
    cross_section_add(component, NBODY__CROSS_SECTION__KIND__EXCITATION, EXCITATION_ENERGY,
                      tabulate(excitation, EXCITATION_ENERGY));
    cross_section_add(component, NBODY__CROSS_SECTION__KIND__IONIZATION, IONIZATION_ENERGY,
                      tabulate(ionization, IONIZATION_ENERGY));
}
