// The trial rates of the null-collision method, chosen to waste few trials in the job's field.
#pragma once

#include "kernels/step/model.h"

// Fills in host copies of Gas.bands, Gas.component_columns and Gas.rates_per_word, given one of Gas.rates.
void gas_bands_fill(const Model *model, double density, const GasRates *rates, GasBand *bands, GasColumn *columns,
                    float *rates_per_word);
