// Groups, datasets and attributes. They leave out the times at which HDF5 would stamp each object, so that the same
// results are the same bytes.
#pragma once

#include "client/openpmd/handle.h"

// New properties of a file, group or dataset.
Handle object_properties(Handle kind);
// Makes a group's header about this large from the start, and keeps all of its links there.
void object_reserve(Handle properties, unsigned bytes);

// How many links and attributes a group is to have: up to four, or more.
typedef enum { GROUP_SMALL, GROUP_LARGE } GroupSize;
Handle group_create(Handle parent, const char *name, GroupSize size); // with no name, the group is not yet linked

// Its values are 8 bytes each.
Handle dataset_create(Handle parent, const char *name, Handle type, const void *values, hsize_t count);

// A `count` of 0 is a scalar.
bool attribute_write(Handle object, const char *name, Handle type, const void *values, hsize_t count);
bool attribute_write_text(Handle object, const char *name, const char *text);
bool attribute_write_real(Handle object, const char *name, double value);
