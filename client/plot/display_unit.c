#include "client/plot/display_unit.h"

#include <math.h>

constexpr double YEAR = 31557600.0;
constexpr double PARSEC = 3.0856775814913673e16;

static const DisplayUnit natural = {nullptr, 1};

// Each row ascends.
static const DisplayUnit units[][12] = {
    [QUANTITY_TIME] = {{"fs", 1e-15},
                       {"ps", 1e-12},
                       {"ns", 1e-9},
                       {"µs", 1e-6},
                       {"ms", 1e-3},
                       {"s", 1},
                       {"h", 3600},
                       {"days", 86400},
                       {"yr", YEAR},
                       {"Myr", 1e6 * YEAR},
                       {"Gyr", 1e9 * YEAR}},
    [QUANTITY_LENGTH] = {{"pm", 1e-12},
                         {"nm", 1e-9},
                         {"µm", 1e-6},
                         {"mm", 1e-3},
                         {"m", 1},
                         {"km", 1e3},
                         {"AU", 149597870700},
                         {"pc", PARSEC},
                         {"kpc", 1e3 * PARSEC},
                         {"Mpc", 1e6 * PARSEC}},
    [QUANTITY_ENERGY] = {{"eV", ELEMENTARY_CHARGE},
                         {"keV", 1e3 * ELEMENTARY_CHARGE},
                         {"MeV", 1e6 * ELEMENTARY_CHARGE},
                         {"GeV", 1e9 * ELEMENTARY_CHARGE},
                         {"µJ", 1e-6},
                         {"mJ", 1e-3},
                         {"J", 1}},
    [QUANTITY_CURRENT] = {{"fA", 1e-15}, {"pA", 1e-12}, {"nA", 1e-9}, {"µA", 1e-6}, {"mA", 1e-3}, {"A", 1}},
};

const char *display_power_of_ten(int power) {
    static const char *const plain[] = {"0.001", "0.01", "0.1", "1", "10", "100", "1000"};
    static const char *const raised[] = {"⁰", "¹", "²", "³", "⁴", "⁵", "⁶", "⁷", "⁸", "⁹"};
    if (ABS(power) <= 3)
        return plain[power + 3];
    g_autofree char *digits = g_strdup_printf("%d", power);
    g_autoptr(GString) text = g_string_new("10");
    for (const char *digit = digits; *digit; digit++)
        g_string_append(text, *digit == '-' ? "⁻" : raised[*digit - '0']);
    return g_intern_string(text->str);
}

DisplayUnit display_unit(const Nbody__Job *job, Quantity quantity, double largest) {
    const DisplayUnit *unit = job->units == NBODY__JOB__UNITS__NATURAL ? &natural : units[quantity];
    while (unit->symbol && unit[1].symbol && largest >= 0.5 * unit[1].size)
        unit++;
    double number = largest / unit->size;
    if (!isnormal(number) || (number >= 1e-3 && number < 1e5) || quantity == QUANTITY_LENGTH)
        return *unit;
    int power = (int)floor(log10(number));
    g_autofree char *symbol = g_strjoin(" ", display_power_of_ten(power), unit->symbol, nullptr);
    return (DisplayUnit){g_intern_string(symbol), unit->size * pow(10, power)};
}
