// The files of the state folder, which is the working directory of the daemon and its workers.
#pragma once

#include "daemon/common.h"

#define FOLDER_JOBS "jobs"
#define FOLDER_ROWS "rows"

typedef enum {
    FILE_SPOOL,
    FILE_CHECKPOINT,
    FILE_PREVIOUS, // the checkpoint before the last
    FILE_PARTIAL,  // a checkpoint that is being written
    FILE_KINDS
} JobFile;

typedef struct {
    char text[48];
} Path;

Path path_of_job(uint64_t id, JobFile file);
Path path_of_rows(uint64_t submission);

// Sets *error from errno, in the domain G_FILE_ERROR, and returns false.
bool file_fail(GError **error, const char *doing, const char *path);

int file_open_to_write(const char *path, GError **error);
bool file_write_at(int fd, const char *path, const void *bytes, size_t size, uint64_t offset, GError **error);
bool file_sync(int fd, const char *path, GError **error);
bool folder_sync(const char *path, GError **error);

// False on an error or at the end of the file.
bool file_read_at(int fd, void *bytes, size_t size, uint64_t offset);

// 0 for a file that does not exist.
uint64_t file_size(const char *path);
