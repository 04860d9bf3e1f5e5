// HDF5 adds a link to a group with several writes, in no safe order. So there are two lists of the states. A state is
// added to the one that readers cannot reach, and one write to the root group then makes that list /data.
//
// A flush can also cut the file short before it records the new length. It does so only after a flush that had to place
// the blocks of a group with "dense" storage, and therefore no group here has any.
#include "client/openpmd/state_file.h"

#include "client/openpmd/object.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

static bool describe(Handle file, const Nbody__Job *job) {
    const char *const texts[][2] = {
        {"openPMD", "1.1.0"},
        {"basePath", "/data/%T/"},
        {"particlesPath", "particles/"},
        {"iterationEncoding", "groupBased"},
        {"iterationFormat", "/data/%T/"},
        {"software", "nbodyd"},
        {"softwareVersion", NBODY_VERSION},
        {UNITS_ATTRIBUTE, job->units == NBODY__JOB__UNITS__SI ? "si" : "natural"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        if (!attribute_write_text(file, texts[i][0], texts[i][1]))
            return false;
    return attribute_write(file, "openPMDextension", H5T_NATIVE_UINT32, &(uint32_t){}, 0);
}

bool state_file_create(StateFile *file, const char *draft, const Nbody__Job *job) {
    g_auto(Handle) access = file_access();
    g_auto(Handle) root = object_properties(H5P_FILE_CREATE);
    g_auto(Handle) list = object_properties(H5P_GROUP_CREATE);
    // These keep the root's link in its header, and the whole header in the file's first page.
    H5Pset_link_creation_order(root, H5P_CRT_ORDER_TRACKED);
    object_reserve(root, 512);
    errno = 0;
    *file = (StateFile){.file = H5Fcreate(draft, H5F_ACC_EXCL, root, access), .draft = g_strdup(draft)};
    file->shown = H5Gcreate2(file->file, "data", H5P_DEFAULT, list, H5P_DEFAULT);
    file->spare = H5Gcreate_anon(file->file, list, H5P_DEFAULT);
    // The extra counts keep a list while it has no link. The lists have HDF5's oldest format, which has no dense
    // storage. The states take that of HDF5 1.8, in which a small group is a tenth of the size.
    return H5Oincr_refcount(file->shown) >= 0 && H5Oincr_refcount(file->spare) >= 0 && describe(file->file, job) &&
           H5Fset_libver_bounds(file->file, H5F_LIBVER_V18, H5F_LIBVER_V18) >= 0;
}

// HDF5 records the new length even if the file cannot grow to it, so that is tried first.
static bool flush(const StateFile *file) {
    hsize_t size;
    void *fd;
    return H5Fget_filesize(file->file, &size) >= 0 && H5Fget_vfd_handle(file->file, H5P_DEFAULT, &fd) >= 0 &&
           ftruncate(*(int *)fd, (off_t)size) == 0 && H5Fflush(file->file, H5F_SCOPE_LOCAL) >= 0;
}

static bool link_state(Handle list, Handle state, uint64_t step) {
    g_autofree char *name = g_strdup_printf("%" PRIu64, step);
    return H5Olink(state, list, name, H5P_DEFAULT, H5P_DEFAULT) >= 0;
}

static bool show_spare(StateFile *file) {
    Handle list = file->spare;
    file->spare = file->shown;
    file->shown = list;
    return H5Ldelete(file->file, "data", H5P_DEFAULT) >= 0 &&
           H5Olink(list, file->file, "data", H5P_DEFAULT, H5P_DEFAULT) >= 0 &&
           H5Fflush(file->file, H5F_SCOPE_LOCAL) >= 0;
}

// The extra count must come at once. A header with a count of 0 that leaves HDF5's cache comes back with 1, and is then
// deleted when it is closed, whatever links it has. Later the count stands for the state's link from the second list,
// so that its header never changes once readers can reach it.
bool state_file_begin(StateFile *file) {
    file->state = group_create(file->file, nullptr, GROUP_SMALL);
    return H5Oincr_refcount(file->state) >= 0;
}

bool state_file_add(StateFile *file, uint64_t step, const char *path) {
    g_auto(Handle) before = file->last;
    uint64_t step_before = file->last_step;
    Handle state = file->last = file->state;
    file->last_step = step;
    file->state = 0;
    if (!before)
        return link_state(file->shown, state, step) && flush(file) && rename(file->draft, path) == 0;
    return link_state(file->spare, before, step_before) && H5Odecr_refcount(before) >= 0 &&
           link_state(file->spare, state, step) && flush(file) && show_spare(file);
}

// After a failure the file is left open, since closing it would record blocks that could not be written.
bool state_file_close(StateFile *file, bool has_failed) {
    g_free(file->draft);
    if (has_failed)
        return false;
    if (file->state)
        H5Odecr_refcount(file->state);
    handle_release(file->state);
    handle_release(file->shown);
    handle_release(file->spare);
    handle_release(file->last);
    errno = 0;
    return H5Fclose(file->file) >= 0;
}
