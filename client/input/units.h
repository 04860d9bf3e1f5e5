// Quantities with units, such as "40 kV/cm".
#pragma once

#include "proto/error.h"

// Reads a number with an optional unit, and converts it to `si_unit`, which is null for a pure number.
// Sets *has_unit if the text had one.
bool quantity_parse(const char *text, const char *si_unit, double *value, bool *has_unit, GError **error);

// A value in SI units is value * multiplier / divisor. A unit such as um has an exact divisor but no exact multiplier.
typedef struct {
    double multiplier, divisor;
} UnitScale;

// `unit` may have a factor: "1e10 Msun".
bool unit_scale(const char *unit, const char *si_unit, UnitScale *scale, GError **error);
