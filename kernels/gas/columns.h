// Builds the columns of a weighted choice.
#pragma once

#include "kernels/physics/gas.h"

constexpr int GAS_MAX_COLUMNS = 2 * GAS_MAX_CROSS_SECTIONS; // Penning transfer splits a level in two

// `sum` is that of the weights, which it overwrites.
void gas_columns_fill(double *weights, uint32_t count, double sum, GasColumn *columns);
