#include "client/openpmd/object.h"

#include <string.h>

constexpr int ATTRIBUTE_MAX_COUNT = 7;
constexpr int COMPACT_MAX_COUNT = 256; // of a dataset that is kept in its header

Handle object_properties(Handle kind) {
    Handle properties = H5Pcreate(kind);
    H5Pset_obj_track_times(properties, false);
    return properties;
}

void object_reserve(Handle properties, unsigned bytes) {
    constexpr int LINK_BYTES = 16; // with a name of one letter
    H5Pset_link_phase_change(properties, JOB_MAX_SPECIES, 0);
    H5Pset_est_link_info(properties, bytes / LINK_BYTES, 1);
}

// Making properties or a dataspace takes about as long as using them, so the usual ones are made once.
typedef struct {
    Handle groups[GROUP_LARGE + 1], compact, contiguous, spaces[ATTRIBUTE_MAX_COUNT + 1];
} Stock;

static void *make_stock(void *pointer) {
    Stock *stock = pointer;
    for (size_t size = 0; size < G_N_ELEMENTS(stock->groups); size++) {
        stock->groups[size] = object_properties(H5P_GROUP_CREATE);
        object_reserve(stock->groups[size], size == GROUP_SMALL ? 208 : 480);
    }
    stock->contiguous = object_properties(H5P_DATASET_CREATE);
    stock->compact = H5Pcopy(stock->contiguous);
    H5Pset_layout(stock->compact, H5D_COMPACT);
    for (hsize_t count = 0; count <= ATTRIBUTE_MAX_COUNT; count++)
        stock->spaces[count] = count ? H5Screate_simple(1, &count, nullptr) : H5Screate(H5S_SCALAR);
    return stock;
}

static const Stock *stock(void) {
    static GOnce once = G_ONCE_INIT;
    static Stock made;
    return g_once(&once, make_stock, &made);
}

Handle group_create(Handle parent, const char *name, GroupSize size) {
    return name ? H5Gcreate2(parent, name, H5P_DEFAULT, stock()->groups[size], H5P_DEFAULT)
                : H5Gcreate_anon(parent, stock()->groups[size], H5P_DEFAULT);
}

Handle dataset_create(Handle parent, const char *name, Handle type, const void *values, hsize_t count) {
    g_auto(Handle) space = H5Screate_simple(1, &count, nullptr);
    Handle properties = count <= COMPACT_MAX_COUNT ? stock()->compact : stock()->contiguous;
    Handle dataset = H5Dcreate2(parent, name, type, space, H5P_DEFAULT, properties, H5P_DEFAULT);
    if (H5Dwrite(dataset, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, values) >= 0)
        return dataset;
    handle_release(dataset);
    return H5I_INVALID_HID;
}

bool attribute_write(Handle object, const char *name, Handle type, const void *values, hsize_t count) {
    g_assert(count <= ATTRIBUTE_MAX_COUNT);
    g_auto(Handle) attribute = H5Acreate2(object, name, type, stock()->spaces[count], H5P_DEFAULT, H5P_DEFAULT);
    return H5Awrite(attribute, type, values) >= 0;
}

// openPMD's readers need strings of a fixed length.
bool attribute_write_text(Handle object, const char *name, const char *text) {
    g_auto(Handle) type = H5Tcopy(H5T_C_S1);
    return H5Tset_size(type, strlen(text) + 1) >= 0 && attribute_write(object, name, type, text, 0);
}

bool attribute_write_real(Handle object, const char *name, double value) {
    return attribute_write(object, name, H5T_NATIVE_DOUBLE, &value, 0);
}
