#include "client/output/folder.h"

#include "client/input/file_names.h"
#include "client/output/results.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

// Its lines: the heading, the job's identity, the epoch, and then a file each.
static const char list_name[] = ".nbody-files";
static const char list_heading[] = "nbody result files 1";
enum { LINE_HEADING, LINE_IDENTITY, LINE_EPOCH, LINE_FIRST_FILE };

struct Folder {
    char *path, *list_path;
    int list;          // holds the lock
    char **lines;      // of the list as it was found, or null
    GHashTable *files; // those in the list
    bool force;
};

static bool refuse_system(GError **error, const char *action, const char *path) {
    return refuse(error, NBODY_ERROR_FAILED, "cannot %s %s: %s", action, path, g_strerror(errno));
}

static bool refuse_overwrite(const Folder *folder, const char *name, GError **error) {
    return refuse(
        error, NBODY_ERROR_INPUT,
        "%s/%s exists and is not this job's result; choose another folder with -o, or overwrite it with --force",
        folder->path, name);
}

static bool exists(const char *path) {
    struct stat status;
    return lstat(path, &status) == 0;
}

bool write_fully(int fd, const void *bytes, size_t size) {
    for (size_t done = 0; done < size;) {
        ssize_t written = write(fd, (const char *)bytes + done, size - done);
        if (written < 0 && errno != EINTR)
            return false;
        done += (size_t)MAX(written, 0);
    }
    return true;
}

static char **read_list(const char *folder_path) {
    g_autofree char *path = g_build_filename(folder_path, list_name, nullptr);
    g_autofree char *text = nullptr;
    if (!g_file_get_contents(path, &text, nullptr, nullptr))
        return nullptr;
    g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
    bool is_valid = g_strv_length(lines) > LINE_FIRST_FILE && g_str_equal(lines[LINE_HEADING], list_heading);
    return is_valid ? g_steal_pointer(&lines) : nullptr;
}

char *folder_identity(const char *path) {
    g_auto(GStrv) lines = read_list(path);
    return lines ? g_strdup(lines[LINE_IDENTITY]) : nullptr;
}

// A file system without locks is used without them.
static bool is_locked(int list) {
    return flock(list, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;
}

bool folder_is_busy(const char *path) {
    g_autofree char *list_path = g_build_filename(path, list_name, nullptr);
    int list = open(list_path, O_RDWR | O_CLOEXEC | O_NOFOLLOW);
    if (list < 0)
        return false;
    bool is_busy = is_locked(list);
    close(list);
    return is_busy;
}

static char *numbered(const char *base, unsigned number) {
    return number == 1 ? g_strdup(base) : g_strdup_printf("%s-%u", base, number);
}

// A free number that follows a taken one. Doubling and then halving finds it quickly among thousands of folders.
static unsigned next_number(const char *base) {
    unsigned taken = 0, vacant = 0;
    while (vacant != taken + 1) {
        unsigned number = vacant ? taken + (vacant - taken) / 2 : MAX(2 * taken, taken + 1);
        g_autofree char *path = numbered(base, number);
        *(exists(path) ? &taken : &vacant) = number;
    }
    return vacant;
}

char *folder_choose(const char *name, bool (*accept)(const char *path, const void *context), const void *context,
                    GError **error) {
    g_autofree char *base = file_name_from(name);
    for (unsigned number = accept ? 1 : next_number(base);; number++) {
        g_autofree char *path = numbered(base, number);
        if (mkdir(path, 0777) == 0)
            return g_steal_pointer(&path);
        if (errno != EEXIST) {
            refuse_system(error, "create the folder", path);
            return nullptr;
        }
        if (accept && accept(path, context) && !folder_is_busy(path))
            return g_steal_pointer(&path);
    }
}

// The list says what may be deleted, so it is believed only about names that results can have.
static bool is_input_name(const char *name) {
    return g_str_has_prefix(name, "inputs/") && !strchr(name + strlen("inputs/"), '/');
}

// A draft lasts only as long as the nbody that writes it.
static bool is_draft_name(const char *name) {
    return name[0] == '.';
}

static void take_listed(Folder *folder, const char *name) {
    if (!is_input_name(name) && (!results_may_write(name) || strchr(name, '/')))
        return;
    g_hash_table_add(folder->files, g_strdup(name));
    if (is_draft_name(name)) {
        folder_remove(folder, name);
        g_hash_table_remove(folder->files, name);
    }
}

static bool check_name(const Folder *folder, const char *name, bool is_same_job, GError **error) {
    g_autofree char *path = g_build_filename(folder->path, name, nullptr);
    return folder->force || (is_same_job && g_hash_table_contains(folder->files, name)) || !exists(path) ||
           refuse_overwrite(folder, name, error);
}

static bool check_names(const Folder *folder, const char *identity, const Nbody__Job *job, GError **error) {
    bool is_same_job = folder->lines && g_strcmp0(folder->lines[LINE_IDENTITY], identity) == 0;
    g_autoptr(GDir) entries = g_dir_open(folder->path, 0, nullptr);
    for (const char *name; entries && (name = g_dir_read_name(entries));)
        if (results_may_write(name) && !check_name(folder, name, is_same_job, error))
            return false;
    for (size_t i = 0; job && i < job->n_particles; i++)
        if (job->particles[i]->file && !check_name(folder, job->particles[i]->file, is_same_job, error))
            return false;
    for (size_t i = 0; job && job->gas && i < job->gas->n_components; i++)
        if (job->gas->components[i]->file && !check_name(folder, job->gas->components[i]->file, is_same_job, error))
            return false;
    // What is left of another job's results is the user's to keep.
    if (!is_same_job && !folder->force)
        g_hash_table_remove_all(folder->files);
    return true;
}

static bool lock_list(Folder *folder, GError **error) {
    if (g_mkdir_with_parents(folder->path, 0777) != 0)
        return refuse(error, NBODY_ERROR_INPUT, "cannot create the folder %s: %s", folder->path, g_strerror(errno));
    int list = open(folder->list_path, O_RDWR | O_CREAT | O_APPEND | O_CLOEXEC | O_NOFOLLOW, 0666);
    if (list < 0)
        return refuse(error, NBODY_ERROR_INPUT, "cannot write in %s: %s", folder->path, g_strerror(errno));
    if (is_locked(list)) {
        close(list);
        return refuse(error, NBODY_ERROR_INPUT, "another nbody is writing in %s; choose another folder", folder->path);
    }
    folder->list = list;
    return true;
}

Folder *folder_open(const char *path, const char *identity, const Nbody__Job *job, bool force, GError **error) {
    g_autoptr(Folder) folder = g_new(Folder, 1);
    *folder = (Folder){.path = g_strdup(path),
                       .list_path = g_build_filename(path, list_name, nullptr),
                       .list = -1,
                       .files = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, nullptr),
                       .force = force};
    if (!lock_list(folder, error))
        return nullptr;
    folder->lines = read_list(path);
    for (char **name = folder->lines ? folder->lines + LINE_FIRST_FILE : nullptr; name && *name; name++)
        take_listed(folder, *name);
    return check_names(folder, identity, job, error) ? g_steal_pointer(&folder) : nullptr;
}

void folder_close(Folder *folder) {
    if (folder->list >= 0) {
        if (lseek(folder->list, 0, SEEK_END) == 0)
            unlink(folder->list_path);
        close(folder->list);
    }
    g_free(folder->path);
    g_free(folder->list_path);
    g_strfreev(folder->lines);
    g_hash_table_unref(folder->files);
    g_free(folder);
}

const char *folder_path(const Folder *folder) {
    return folder->path;
}

static bool is_job_description(const char *name) {
    return is_input_name(name) || g_str_equal(name, "job.yaml");
}

static bool delete_files(Folder *folder, bool keeps_description, GError **error) {
    GHashTableIter files;
    g_hash_table_iter_init(&files, folder->files);
    for (void *name; g_hash_table_iter_next(&files, &name, nullptr);) {
        if (is_draft_name(name) || (keeps_description && is_job_description(name)))
            continue;
        g_autofree char *path = g_build_filename(folder->path, name, nullptr);
        if (unlink(path) != 0 && errno != ENOENT)
            return refuse_system(error, "remove", path);
        g_hash_table_iter_remove(&files);
    }
    return true;
}

bool folder_discard_results(Folder *folder, GError **error) {
    return delete_files(folder, true, error);
}

bool folder_is_intact(const Folder *folder, const char *identity, uint32_t epoch, const char *const *patterns) {
    if (!folder->lines || !g_str_equal(folder->lines[LINE_IDENTITY], identity) ||
        g_ascii_strtoull(folder->lines[LINE_EPOCH], nullptr, 10) != epoch)
        return false;
    bool matches = false;
    GHashTableIter files;
    g_hash_table_iter_init(&files, folder->files);
    for (void *name; g_hash_table_iter_next(&files, &name, nullptr);) {
        g_autofree char *path = g_build_filename(folder->path, name, nullptr);
        if (!exists(path))
            return false;
        for (const char *const *pattern = patterns; *pattern; pattern++)
            matches |= fnmatch(*pattern, name, 0) == 0;
    }
    return matches;
}

bool folder_claim(Folder *folder, const char *identity, uint32_t epoch, GError **error) {
    g_autofree char *epoch_text = g_strdup_printf("%" PRIu32, epoch);
    bool is_same_job = folder->lines && g_str_equal(folder->lines[LINE_IDENTITY], identity);
    if (is_same_job && g_str_equal(folder->lines[LINE_EPOCH], epoch_text))
        return true;
    if (!delete_files(folder, is_same_job, error))
        return false;
    g_autoptr(GString) text = g_string_new(nullptr);
    g_string_printf(text, "%s\n%s\n%s\n", list_heading, identity, epoch_text);
    GHashTableIter files;
    g_hash_table_iter_init(&files, folder->files);
    for (void *name; g_hash_table_iter_next(&files, &name, nullptr);)
        g_string_append_printf(text, "%s\n", (char *)name);
    g_strfreev(folder->lines);
    folder->lines = g_strsplit(text->str, "\n", LINE_FIRST_FILE + 1);
    // ext4 starts writing a file to the disk when it is closed after a truncation, even if it was empty.
    bool is_empty = lseek(folder->list, 0, SEEK_END) == 0 || ftruncate(folder->list, 0) == 0;
    return (is_empty && write_fully(folder->list, text->str, text->len)) ||
           refuse_system(error, "write", folder->list_path);
}

static char *enlist(Folder *folder, const char *name, GError **error) {
    if (!check_name(folder, name, true, error))
        return nullptr;
    g_autofree char *line = g_strconcat(name, "\n", nullptr);
    if (g_hash_table_add(folder->files, g_strdup(name)) && !write_fully(folder->list, line, strlen(line))) {
        refuse_system(error, "write", folder->list_path);
        return nullptr;
    }
    g_autofree char *path = g_build_filename(folder->path, name, nullptr), *parent = g_path_get_dirname(path);
    if (is_input_name(name) && g_mkdir_with_parents(parent, 0777) != 0) {
        refuse_system(error, "write", path);
        return nullptr;
    }
    return g_steal_pointer(&path);
}

// Removing first means that a link is replaced, and never written through.
char *folder_take(Folder *folder, const char *name, GError **error) {
    g_autofree char *path = enlist(folder, name, error);
    if (!path)
        return nullptr;
    if (unlink(path) != 0 && errno != ENOENT) {
        refuse_system(error, "write", path);
        return nullptr;
    }
    return g_steal_pointer(&path);
}

int folder_create(Folder *folder, const char *name, GError **error) {
    g_autofree char *path = folder_take(folder, name, error);
    int fd = path ? open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666) : -1;
    if (path && fd < 0)
        refuse_system(error, "write", path);
    return fd;
}

bool folder_rename(Folder *folder, const char *name, const char *new_name, GError **error) {
    g_autofree char *from = g_build_filename(folder->path, name, nullptr);
    g_autofree char *to = enlist(folder, new_name, error);
    return to && (rename(from, to) == 0 || refuse_system(error, "write", to));
}

void folder_remove(const Folder *folder, const char *name) {
    g_autofree char *path = g_build_filename(folder->path, name, nullptr);
    if (g_hash_table_contains(folder->files, name))
        unlink(path);
}

// g_file_set_contents would add an fsync, which takes longer than a small job does.
bool folder_write(Folder *folder, const char *name, const char *text, GError **error) {
    g_autofree char *path = enlist(folder, name, error);
    if (!path)
        return false;
    g_autofree char *draft = g_build_filename(folder->path, ".nbody-XXXXXX", nullptr);
    int fd = g_mkstemp_full(draft, O_WRONLY | O_CLOEXEC, 0666);
    if (fd < 0)
        return refuse_system(error, "write", path);
    bool written = write_fully(fd, text, strlen(text));
    if (close(fd) == 0 && written && rename(draft, path) == 0)
        return true;
    refuse_system(error, "write", path);
    unlink(draft);
    return false;
}
