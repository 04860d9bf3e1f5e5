#include "client/openpmd/handle.h"

constexpr int CACHE_BYTES = 256 << 10;

void handle_release(Handle handle) {
    if (handle > 0)
        H5Idec_ref(handle);
}

Handle file_access(void) {
    H5dont_atexit(); // its clean-up crashes on a file that a full disk kept from closing
    H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr);
    Handle access = H5Pcreate(H5P_FILE_ACCESS);
    // The result folder has a lock of its own, and HDF5's would keep readers out for as long as a job runs.
    H5Pset_file_locking(access, false, true);
    // Each flush walks the whole cache, which by default grows to hold every state's groups.
    H5AC_cache_config_t cache = {.version = H5AC__CURR_CACHE_CONFIG_VERSION};
    H5Pget_mdc_config(access, &cache);
    cache.initial_size = cache.min_size = cache.max_size = CACHE_BYTES;
    H5Pset_mdc_config(access, &cache);
    return access;
}
