#include "client/plot/smoothing.h"

#include <glib.h>

// A cell's weight is spread as far as it takes to find NEIGHBOURS points round it, within limits.
constexpr int NEIGHBOURS = 150;
constexpr int MAX_REACH = 7;
constexpr int MAX_SIDE = 2 * MAX_REACH + 1;

typedef float Kernel[MAX_SIDE][MAX_SIDE];

static void fill_kernel(Kernel kernel, int reach) {
    float total = 0, radius = (float)reach + 0.8F;
    for (int y = -reach; y <= reach; y++) {
        for (int x = -reach; x <= reach; x++) {
            float depth = MAX(1 - (float)(x * x + y * y) / (radius * radius), 0);
            total += kernel[y + reach][x + reach] = depth * depth * depth;
        }
    }
    for (int y = 0; y <= 2 * reach; y++)
        for (int x = 0; x <= 2 * reach; x++)
            kernel[y][x] /= total;
}

// It is not a whole number, since a sudden change of kernel would show as a ring.
static float find_reach(const float *counts, int width, int height, int column, int row) {
    float before = 0;
    for (int reach = 1; reach <= MAX_REACH; reach++) {
        float found = 0;
        for (int y = MAX(row - reach, 0); y <= MIN(row + reach, height - 1); y++)
            for (int x = MAX(column - reach, 0); x <= MIN(column + reach, width - 1); x++)
                found += counts[y * width + x];
        if (found >= NEIGHBOURS)
            return MAX((float)reach - (found - NEIGHBOURS) / (found - before), 1);
        before = found;
    }
    return MAX_REACH;
}

void smooth_histogram(const float *counts, const float *weights, int width, int height, float *density) {
    Kernel kernels[MAX_REACH + 1];
    for (int reach = 1; reach <= MAX_REACH; reach++)
        fill_kernel(kernels[reach], reach);
    for (int cell = 0; cell < width * height; cell++) {
        if (counts[cell] == 0)
            continue;
        int column = cell % width, row = cell / width;
        float wanted = find_reach(counts, width, height, column, row);
        for (int reach = (int)wanted; (float)reach < wanted + 1; reach++) {
            float weight = weights[cell] * (1 - ABS((float)reach - wanted));
            for (int y = MAX(row - reach, 0); y <= MIN(row + reach, height - 1); y++)
                for (int x = MAX(column - reach, 0); x <= MIN(column + reach, width - 1); x++)
                    density[y * width + x] += weight * kernels[reach][y - row + reach][x - column + reach];
        }
    }
}
