// Reads cross sections in the format that www.lxcat.net gives out.
#pragma once

#include "proto/gas.h"

constexpr int LXCAT_MAX_BYTES = 64 << 20;

// Replaces the component's cross sections by those of its `name`, and its `database` if it has one. Blocks of other
// gases are not looked into. `origin` names the text in errors.
bool lxcat_parse(const char *text, size_t size, const char *origin, Nbody__GasComponent *component, GError **error);

bool lxcat_read(const char *path, Nbody__GasComponent *component, GError **error);
