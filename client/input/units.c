#include "client/input/units.h"

#include "client/input/number.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <udunits2.h>

static const char *const base_units[] = {"m", "kg", "s", "A", "K"};

static const struct {
    const char *symbol;
    double factor;
} prefixes[] = {{"f", 1e-15}, {"p", 1e-12}, {"n", 1e-9}, {"u", 1e-6}, {"μ", 1e-6}, {"m", 1e-3},
                {"c", 1e-2},  {"k", 1e3},   {"M", 1e6},  {"G", 1e9},  {"T", 1e12}};

// The units of this field, by CODATA 2018 and the IAU. They replace the database's older values, and its readings of
// Td as a tera-day and of yr as the tropical year.
static const struct {
    const char *symbol, *name, *definition;
} own_units[] = {
    {"g", nullptr, "0.001 kg"},
    {"Hz", nullptr, "1/s"},
    {"C", nullptr, "A s"},
    {"J", nullptr, "kg m2/s2"},
    {"V", nullptr, "J/C"},
    {"T", nullptr, "V s/m2"},
    {"Pa", nullptr, "J/m3"},
    {"bar", nullptr, "1e5 Pa"},
    {"G", "gauss", "1e-4 T"},
    {"e", "elementary_charge", "1.602176634e-19 C"},
    {"eV", "electronvolt", "1.602176634e-19 J"},
    {"u", "dalton", "1.66053906660e-27 kg"},
    {"amu", "atomic_mass_unit", "u"},
    {"Da", nullptr, "u"},
    {"Td", "townsend", "1e-21 V m2"},
    {"Hx", "huxley", "1e-27 T m3"},
    {"AU", "astronomical_unit", "149597870700 m"},
    {"au", nullptr, "AU"},
    {"pc", "parsec", "3.0856775814913673e16 m"},
    {"ly", "light_year", "9.4607304725808e15 m"},
    {"yr", "year", "31557600 s"},
    {"Msun", "solar_mass", "1.988409870698051e30 kg"},
    {"Mjup", nullptr, "1.8981245973360505e27 kg"},
    {"Mearth", nullptr, "5.972167867791379e24 kg"},
    {"Rsun", nullptr, "6.957e8 m"},
};

static void define_unit(ut_system *system, const char *symbol, const char *name, ut_unit *unit) {
    ut_unmap_symbol_to_unit(system, symbol, UT_UTF8);
    ut_unmap_name_to_unit(system, symbol, UT_UTF8);
    ut_map_symbol_to_unit(symbol, UT_UTF8, unit);
    if (name) {
        g_autofree char *plural = g_strconcat(name, "s", nullptr);
        const char *forms[] = {name, plural};
        for (size_t i = 0; i < G_N_ELEMENTS(forms); i++) {
            ut_unmap_name_to_unit(system, forms[i], UT_UTF8);
            ut_map_name_to_unit(forms[i], UT_UTF8, unit);
        }
    }
    ut_free(unit);
}

static ut_system *create_small_system(void) {
    ut_system *system = ut_new_system();
    for (size_t i = 0; i < G_N_ELEMENTS(base_units); i++)
        define_unit(system, base_units[i], nullptr, ut_new_base_unit(system));
    for (size_t i = 0; i < G_N_ELEMENTS(prefixes); i++)
        ut_add_symbol_prefix(system, prefixes[i].symbol, prefixes[i].factor);
    return system;
}

// Reading the whole database takes longer than the rest of a `submit`, so it waits for a unit that is not our own.
static ut_system *unit_system(bool whole_database) {
    static ut_system *systems[2];
    if (!systems[whole_database]) {
        ut_set_error_message_handler(ut_ignore);
        ut_system *system = whole_database ? ut_read_xml(nullptr) : create_small_system();
        for (size_t i = 0; system && i < G_N_ELEMENTS(own_units); i++)
            define_unit(system, own_units[i].symbol, own_units[i].name,
                        ut_parse(system, own_units[i].definition, UT_UTF8));
        systems[whole_database] = system;
    }
    return systems[whole_database];
}

G_DEFINE_AUTOPTR_CLEANUP_FUNC(ut_unit, ut_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(cv_converter, cv_free)

// Word processors and web pages write a minus as U+2212.
static char *with_plain_minus(const char *text) {
    GString *plain = g_string_new(text);
    g_string_replace(plain, "−", "-", 0);
    return g_strstrip(g_string_free(plain, false));
}

static char *normalize_unit(const char *text) {
    g_autofree char *compatible = g_utf8_normalize(text, -1, G_NORMALIZE_NFKC);
    g_autofree char *unit = with_plain_minus(compatible ? compatible : "?");
    return g_strconcat(*unit == '/' ? "1" : "", unit, nullptr);
}

// value in SI = value * factor + offset
static bool find_conversion(const char *text, const char *si_text, double *factor, double *offset, GError **error) {
    g_autoptr(ut_unit) unit = nullptr;
    g_autoptr(ut_unit) si = nullptr;
    for (int whole_database = 0; whole_database <= 1 && !(unit && si); whole_database++) {
        ut_system *system = unit_system(whole_database);
        if (!system)
            return refuse(error, NBODY_ERROR_INPUT, "the unit '%s' needs the UDUNITS database (libudunits2-data)",
                          text);
        ut_free(unit);
        ut_free(si);
        unit = ut_parse(system, text, UT_UTF8);
        si = ut_parse(system, si_text, UT_UTF8);
    }
    if (!unit)
        return refuse(error, NBODY_ERROR_INPUT, "'%s' is not a known unit; give one that converts to %s", text,
                      si_text);
    // UDUNITS would also convert a unit to its reciprocal, Hz to s.
    g_autoptr(ut_unit) ratio = ut_divide(unit, si);
    g_autoptr(cv_converter) converter = ratio && ut_is_dimensionless(ratio) ? ut_get_converter(unit, si) : nullptr;
    if (!converter)
        return refuse(error, NBODY_ERROR_INPUT, "the unit '%s' does not convert to %s", text, si_text);
    *offset = cv_convert_double(converter, 0);
    *factor = *offset == 0 ? cv_convert_double(converter, 1) : (cv_convert_double(converter, 1e9) - *offset) / 1e9;
    return true;
}

static bool is_power_of_ten(double factor, int *exponent) {
    *exponent = factor > 0 ? (int)lround(log10(factor)) : 0;
    return fabs(factor / pow(10, *exponent) - 1) < 1e-14;
}

// Shifts the decimal exponent, so that "10 um" is the very double that 10e-6 is.
static double times_power_of_ten(double value, int exponent) {
    char digits[NUMBER_MAX_TEXT + 1], shifted[2 * NUMBER_MAX_TEXT];
    *number_format(digits, value) = 0;
    char *mark = strchr(digits, 'e');
    if (mark) {
        exponent += (int)strtol(mark + 1, nullptr, 10);
        *mark = 0;
    }
    g_snprintf(shifted, sizeof shifted, "%se%d", digits, exponent);
    return g_ascii_strtod(shifted, nullptr);
}

bool quantity_parse(const char *text, const char *si_unit, double *value, bool *has_unit, GError **error) {
    g_autofree char *plain = with_plain_minus(text);
    const char *rest = number_parse(plain, plain + strlen(plain), value);
    if (rest == plain || !isfinite(*value))
        return refuse(error, NBODY_ERROR_INPUT, "'%s' is not a finite number", text);
    g_autofree char *unit = *rest ? normalize_unit(rest) : nullptr;
    if (!unit || !*unit)
        return true;
    // UDUNITS would read the "500 m" of "1 500 m" as a unit.
    bool spaced_reciprocal = g_str_has_prefix(unit, "1/");
    if (!spaced_reciprocal && (g_ascii_isdigit(*unit) || strchr(",._'^*+-", *unit)))
        return refuse(error, NBODY_ERROR_INPUT,
                      "'%s' is not a number; write it like 1500.5 or 1.5e3, with a decimal point and no grouping",
                      text);
    if (!si_unit)
        return refuse(error, NBODY_ERROR_INPUT, "'%s' must be a plain number, with no unit", text);
    double factor, offset;
    if (!find_conversion(unit, si_unit, &factor, &offset, error))
        return false;
    int exponent;
    *value = is_power_of_ten(factor, &exponent) ? times_power_of_ten(*value, exponent) : *value * factor;
    if (offset != 0)
        *value += offset;
    *has_unit = true;
    return isfinite(*value) || refuse(error, NBODY_ERROR_INPUT, "'%s' is too large", text);
}

bool unit_scale(const char *unit, const char *si_unit, UnitScale *scale, GError **error) {
    g_autofree char *normalized = normalize_unit(unit);
    double factor, offset;
    if (!find_conversion(normalized, si_unit, &factor, &offset, error))
        return false;
    int exponent;
    if (is_power_of_ten(factor, &exponent))
        *scale = (UnitScale){pow(10, MAX(exponent, 0)), pow(10, MAX(-exponent, 0))};
    else
        *scale = (UnitScale){factor, 1};
    return true;
}
