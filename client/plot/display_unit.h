// The units in which pictures show numbers.
#pragma once

#include "proto/job.h"

typedef enum { QUANTITY_TIME, QUANTITY_LENGTH, QUANTITY_ENERGY, QUANTITY_CURRENT } Quantity;

typedef struct {
    const char *symbol; // null for plain numbers
    double size;
} DisplayUnit;

// The unit in which values up to `largest` read best.
DisplayUnit display_unit(const Nbody__Job *job, Quantity quantity, double largest);

// "0.01", "10⁶".
const char *display_power_of_ten(int power);
