// A static program cannot safely load modules, as the C library does to look up a user and HDF5 for a filter's plug-in.
// The linker sends the libraries' calls here, where they find nothing. For the same reason nbody must not use iconv.
#include <pwd.h>
#include <stdint.h>

void *find_nothing(void) __asm__("__wrap_dlopen");
void *find_no_user(void) __asm__("__wrap_getpwuid") __attribute__((alias("__wrap_dlopen")));
int find_no_id(uid_t id, struct passwd *user, char *text, size_t size,
               struct passwd **found) __asm__("__wrap_getpwuid_r");
int find_no_name(const char *name, struct passwd *user, char *text, size_t size,
                 struct passwd **found) __asm__("__wrap_getpwnam_r");
intptr_t find_no_origin(void) __asm__("__wrap__dl_get_origin");

void *find_nothing(void) {
    return nullptr;
}

// The C library would look in /proc at each start for the folder to load modules from, which takes 0.15 ms.
intptr_t find_no_origin(void) {
    return -1;
}

int find_no_id(uid_t, struct passwd *, char *, size_t, struct passwd **found) {
    *found = nullptr;
    return 0;
}

int find_no_name(const char *, struct passwd *user, char *text, size_t size, struct passwd **found) {
    return find_no_id(0, user, text, size, found);
}
