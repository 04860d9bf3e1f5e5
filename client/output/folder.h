// A result folder, and the right to overwrite files in it. A hidden list names the job whose results the folder holds
// and each file that was written for it. No other file is replaced unless the user forces it.
#pragma once

#include "proto/job.h"

typedef struct Folder Folder;

// The job whose results are in the folder, as given to folder_claim, or null.
char *folder_identity(const char *path);

// Whether another nbody is writing there.
bool folder_is_busy(const char *path);

// Creates a folder named after a job: NAME, NAME-2, and so on. An existing one will do if `accept`, which may be null,
// says so.
char *folder_choose(const char *name, bool (*accept)(const char *path, const void *context), const void *context,
                    GError **error);

// Creates the folder if need be, and locks it. It fails if writing the results of the job called `identity` could
// replace another's file. `identity` is null for a new job; `job`, which names the input files, is null if not known.
Folder *folder_open(const char *path, const char *identity, const Nbody__Job *job, bool force, GError **error);

// A folder that was never claimed is left as it was found, but for the drafts of an nbody that was killed.
void folder_close(Folder *folder);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Folder, folder_close)

const char *folder_path(const Folder *folder);

// Gives the folder to a job. The files written before are deleted, unless they are of the same job and epoch.
bool folder_claim(Folder *folder, const char *identity, uint32_t epoch, GError **error);

// Whether the folder has every file that was written for this job and epoch, and one that matches any of `patterns`.
bool folder_is_intact(const Folder *folder, const char *identity, uint32_t epoch, const char *const *patterns);

// Deletes the job's results, and keeps job.yaml, inputs/ and the drafts that are being written.
bool folder_discard_results(Folder *folder, GError **error);

// Takes a name in the claimed folder, removing the file that has it. Gives the path at which to create the new file.
char *folder_take(Folder *folder, const char *name, GError **error);

// Takes a name and creates the file. Gives its descriptor, or -1.
int folder_create(Folder *folder, const char *name, GError **error);

// Gives a file that was taken another name.
bool folder_rename(Folder *folder, const char *name, const char *new_name, GError **error);

// Removes a draft, if this folder has taken its name.
void folder_remove(const Folder *folder, const char *name);

// Writes a whole file, so that a reader sees the old text or the new.
bool folder_write(Folder *folder, const char *name, const char *text, GError **error);

// Writes all the bytes, or fails with errno set.
bool write_fully(int fd, const void *bytes, size_t size);
