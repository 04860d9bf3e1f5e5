// What the module's files share.
#pragma once

#include "client/openpmd/openpmd.h"

#include <hdf5.h>

#define UNITS_ATTRIBUTE "nbodyUnits"

// Any HDF5 identifier, which g_auto releases.
typedef hid_t Handle;
void handle_release(Handle handle);
G_DEFINE_AUTO_CLEANUP_FREE_FUNC(Handle, handle_release, H5I_INVALID_HID)

// Sets HDF5 up, and gives the properties with which to open or create a file.
Handle file_access(void);

OpenPmdWriter *writer_create(const char *path, const Nbody__Job *job, GError **error);
bool writer_write(OpenPmdWriter *writer, const Nbody__Record *record, GError **error);
bool writer_finish(OpenPmdWriter *writer, GError **error);

OpenPmdFile *reader_open(const char *path, GError **error);
bool reader_select(OpenPmdFile *file, uint64_t step, GError **error);
bool reader_read(OpenPmdFile *file, size_t species, OpenPmdQuantity quantity, uint64_t first, size_t count,
                 double *values, GError **error);
void reader_close(OpenPmdFile *file);
