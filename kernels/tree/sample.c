#include "kernels/tree/sample.h"

#include <stdlib.h>

// Where a value nearly cancels, its error is measured against this share of the median.
constexpr double LEAST_SHARE_OF_MEDIAN = 0.01;

static int compare_doubles(const void *a, const void *b) {
    double first = *(const double *)a, second = *(const double *)b;
    return (first > second) - (first < second);
}

static double force_size(Field field) {
    return hypot(hypot(field.x, field.y), field.z);
}

static double potential_size(Field field) {
    return fabs(field.potential);
}

static Field miss_of(const Sample *sample, uint32_t item) {
    Field exact = sample->exact[item], opposite = {-exact.x, -exact.y, -exact.z, -exact.potential};
    return field_sum(sample->found[item], opposite);
}

// A value under a share of the median is measured against that share.
static double relative_error(const Sample *sample, uint32_t count, double (*size)(Field), double share) {
    double sizes[SAMPLE_BODIES], squares = 0;
    for (uint32_t item = 0; item < count; item++)
        sizes[item] = size(sample->exact[item]);
    qsort(sizes, count, sizeof *sizes, compare_doubles);
    for (uint32_t item = 0; item < count; item++) {
        double miss = size(miss_of(sample, item));
        if (miss != 0)
            squares += pow(miss / fmax(size(sample->exact[item]), share * sizes[count / 2]), 2);
    }
    return isnan(squares) ? INFINITY : sqrt(squares / count);
}

double sample_force_error(const Sample *sample, uint32_t count) {
    return relative_error(sample, count, force_size, LEAST_SHARE_OF_MEDIAN);
}

// Where the potential passes through 0, most of the error comes from the few bodies that are near 0, and a sample has
// too few of those. Their share is known, though, and makes it about this many times the rest's.
constexpr double CANCELLING_POTENTIALS = 12;
double sample_potential_error(const Sample *sample, uint32_t count) {
    double error = relative_error(sample, count, potential_size, LEAST_SHARE_OF_MEDIAN);
    for (uint32_t item = 1; item < count; item++)
        if ((sample->exact[item].potential < 0) != (sample->exact[0].potential < 0))
            return fmax(error, CANCELLING_POTENTIALS * relative_error(sample, count, potential_size, 1));
    return error;
}
