#include "kernels/tree/sample.h"

#include <stdlib.h>

// Where a value nearly cancels, its error is measured against this share of the median.
#define LEAST_SHARE_OF_MEDIAN 0.01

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

static double relative_error(const Sample *sample, uint32_t count, double (*size)(Field)) {
    double sizes[SAMPLE_BODIES], squares = 0;
    for (uint32_t item = 0; item < count; item++)
        sizes[item] = size(sample->exact[item]);
    qsort(sizes, count, sizeof *sizes, compare_doubles);
    for (uint32_t item = 0; item < count; item++) {
        Field exact = sample->exact[item], opposite = {-exact.x, -exact.y, -exact.z, -exact.potential};
        double miss = size(field_sum(sample->found[item], opposite));
        if (miss != 0)
            squares += pow(miss / fmax(size(exact), LEAST_SHARE_OF_MEDIAN * sizes[count / 2]), 2);
    }
    return isnan(squares) ? INFINITY : sqrt(squares / count);
}

SampleErrors sample_errors(const Sample *sample, uint32_t count) {
    return (SampleErrors){relative_error(sample, count, force_size), relative_error(sample, count, potential_size)};
}
