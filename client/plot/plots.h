// The pictures of a result folder. Each function draws nothing if the folder lacks what it needs.
#pragma once

#include "client/options.h"
#include "client/plot/figure.h"

typedef bool PlotFunction(const char *folder, const Nbody__Job *job, Gallery *gallery, GError **error);

PlotFunction plot_series, plot_signal, plot_gain, plot_density;

bool plot_sweep(const char *folder, const Options *options, Gallery *gallery, GError **error);
