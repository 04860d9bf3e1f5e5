// What the reader and the writer share.
#pragma once

#include "client/openpmd/openpmd.h"

#include <hdf5.h>

#define UNITS_ATTRIBUTE "nbodyUnits"

// Any HDF5 identifier, which g_auto releases. 0 is none, and a negative one is a failure.
typedef hid_t Handle;
void handle_release(Handle handle);
G_DEFINE_AUTO_CLEANUP_FREE_FUNC(Handle, handle_release, H5I_INVALID_HID)

// Sets HDF5 up, and gives the properties with which to open or create a file.
Handle file_access(void);
