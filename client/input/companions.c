#include "client/input/companions.h"

#include "client/openpmd/openpmd.h"

#include <dlfcn.h>

char *companion_find(const char *name, const char *folder) {
    const char *const places[] = {".", folder};
    g_autofree char *self = g_file_read_link("/proc/self/exe", NULL);
    for (size_t i = 0; self && i < G_N_ELEMENTS(places); i++) {
        g_autofree char *relative = g_build_filename("..", places[i], name, NULL);
        g_autofree char *path = g_canonicalize_filename(relative, self);
        if (g_file_test(path, G_FILE_TEST_IS_REGULAR))
            return g_steal_pointer(&path);
    }
    return NULL;
}

const OpenPmd *openpmd_load(GError **error) {
    static const OpenPmd *loaded;
    if (loaded)
        return loaded;
    g_autofree char *path = companion_find("nbody-openpmd.so", MODULE_FOLDER);
    void *module = path ? dlopen(path, RTLD_LAZY) : NULL;
    loaded = module ? dlsym(module, "nbody_openpmd") : NULL;
    if (!loaded)
        g_set_error(error, NBODY_ERROR, NBODY_ERROR_FAILED, "cannot load nbody-openpmd.so, which handles openPMD: %s",
                    path ? dlerror() : "it is not installed with this program");
    return loaded;
}
