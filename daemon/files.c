#include "daemon/files.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

constexpr int WRITEBACK_BYTES = 8 << 20;

Path path_of_job(uint64_t id, JobFile file) {
    static const char *const endings[FILE_KINDS] = {"spool", "checkpoint", "previous", "partial"};
    Path path;
    g_snprintf(path.text, sizeof path.text, FOLDER_JOBS "/%" PRIu64 ".%s", id, endings[file]);
    return path;
}

Path path_of_rows(uint64_t submission) {
    Path path;
    g_snprintf(path.text, sizeof path.text, FOLDER_ROWS "/%" PRIu64, submission);
    return path;
}

bool file_fail(GError **error, const char *doing, const char *path) {
    int cause = errno;
    g_set_error(error, G_FILE_ERROR, g_file_error_from_errno(cause), "cannot %s %s: %s", doing, path,
                g_strerror(cause));
    return false;
}

int file_open_to_write(const char *path, GError **error) {
    int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    if (fd < 0)
        file_fail(error, "create", path);
    return fd;
}

static void write_back(void *descriptor, void *) {
    int fd = GPOINTER_TO_INT(descriptor);
    sync_file_range(fd, 0, 0, SYNC_FILE_RANGE_WRITE);
    close(fd);
}

// Every file is synced in the end, and that waits less if the disk has been at work meanwhile. Asking it blocks while
// it is busy, so a thread does that.
static void start_writeback(int fd) {
    static GThreadPool *thread;
    if (g_once_init_enter(&thread))
        g_once_init_leave(&thread, g_thread_pool_new(write_back, nullptr, 1, false, nullptr));
    int copy = g_thread_pool_unprocessed(thread) == 0 ? fcntl(fd, F_DUPFD_CLOEXEC, 1) : -1;
    if (copy > 0)
        g_thread_pool_push(thread, GINT_TO_POINTER(copy), nullptr);
}

bool file_write_at(int fd, const char *path, const void *bytes, size_t size, uint64_t offset, GError **error) {
    for (size_t done = 0; done < size;) {
        ssize_t moved = TEMP_FAILURE_RETRY(pwrite(fd, (const char *)bytes + done, size - done, offset + done));
        if (moved < 0)
            return file_fail(error, "write", path);
        done += moved;
    }
    if ((offset + size) / WRITEBACK_BYTES > offset / WRITEBACK_BYTES)
        start_writeback(fd);
    return true;
}

bool file_sync(int fd, const char *path, GError **error) {
    return fdatasync(fd) == 0 || file_fail(error, "write", path);
}

bool folder_sync(const char *path, GError **error) {
    int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0)
        return file_fail(error, "open", path);
    // Some network file systems cannot sync a folder, and have no need to.
    bool synced = fsync(fd) == 0 || errno == EINVAL || file_fail(error, "write", path);
    close(fd);
    return synced;
}

bool file_read_at(int fd, void *bytes, size_t size, uint64_t offset) {
    for (size_t done = 0; done < size;) {
        ssize_t moved = TEMP_FAILURE_RETRY(pread(fd, (char *)bytes + done, size - done, offset + done));
        if (moved <= 0)
            return false;
        done += moved;
    }
    return true;
}

uint64_t file_size(const char *path) {
    struct stat status;
    return stat(path, &status) == 0 ? status.st_size : 0;
}
