// uv_get_constrained_memory reads no version 2 before libuv 1.45, and no ancestors, which is where Slurm sets limits.
#include "daemon/worker/cgroup.h"

#include <glib.h>
#include <string.h>

// Cuts `group` down as it goes.
static uint64_t least_on_path(const char *root, const char *mount, char *group, const char *name) {
    uint64_t least = UINT64_MAX;
    for (char *end = group + strlen(group); end; end = strrchr(group, '/')) {
        *end = '\0';
        g_autofree char *path = g_build_filename(root, mount, group, name, nullptr), *text = nullptr;
        if (g_file_get_contents(path, &text, nullptr, nullptr) && g_ascii_isdigit(text[0])) // or it is "max"
            least = MIN(least, g_ascii_strtoull(text, nullptr, 10));
    }
    return least;
}

uint64_t cgroup_memory_limit(const char *root) {
    g_autofree char *path = g_build_filename(root, "proc/self/cgroup", nullptr), *text = nullptr;
    g_auto(GStrv) lines = g_strsplit(g_file_get_contents(path, &text, nullptr, nullptr) ? text : "", "\n", 0);
    uint64_t least = UINT64_MAX;
    for (char **line = lines; *line; line++) {
        g_auto(GStrv) fields = g_strsplit(*line, ":", 3); // a number, version 1's controllers, the group
        if (g_strv_length(fields) < 3 || (*fields[1] && !strstr(fields[1], "memory")))
            continue;
        uint64_t limit = *fields[1] ? least_on_path(root, "sys/fs/cgroup/memory", fields[2], "memory.limit_in_bytes")
                                    : least_on_path(root, "sys/fs/cgroup", fields[2], "memory.max");
        least = MIN(least, limit);
    }
    return least;
}
