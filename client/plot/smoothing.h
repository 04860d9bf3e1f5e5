// Turns a histogram into a smooth density that keeps fine detail where there are many points.
#pragma once

// Each holds `height` rows of `width` cells. `counts` are of points, and `weights` what they stand for. Adds to
// `density` the same total as `weights` has, less what spills over the edges.
void smooth_histogram(const float *counts, const float *weights, int width, int height, float *density);
