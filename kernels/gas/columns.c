#include "kernels/gas/columns.h"

// Each option that is rarer than the mean has its column filled up by one that is not.
void gas_columns_fill(double *weights, uint32_t count, double sum, GasColumn *columns) {
    uint32_t order[GAS_MAX_COLUMNS]; // the first kind lies below `rare`, and the second from `common` on
    uint32_t rare = 0, common = count;
    for (uint32_t i = 0; i < count; i++) {
        weights[i] *= count;
        order[weights[i] < sum ? rare++ : --common] = i;
        columns[i] = (GasColumn){INFINITY, i};
    }
    while (rare > 0 && common < count) {
        uint32_t own = order[--rare], alias = order[common];
        columns[own] = (GasColumn){(float)weights[own], alias};
        weights[alias] -= sum - weights[own];
        if (weights[alias] < sum)
            order[rare++] = order[common++];
    }
}
