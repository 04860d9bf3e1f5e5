// Writes a gas component's cross sections in LXCat's format, so that reading them gives the same numbers.
#pragma once

#include "proto/gas.h"

char *lxcat_format(const Nbody__GasComponent *component);
