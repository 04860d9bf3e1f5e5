#include "tests/fuzz/fuzz.h"

#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

uint8_t fuzz_take(FuzzInput *input) {
    if (input->size == 0)
        return 0;
    input->size--;
    return *input->data++;
}

void fuzz_edit(FuzzInput *input, GByteArray *bytes, size_t count) {
    for (; count > 0 && input->size > 0 && bytes->len > 0; count--) {
        uint8_t kind = fuzz_take(input) % 16, value = fuzz_take(input), low = fuzz_take(input);
        guint at = (low + 256U * fuzz_take(input)) % bytes->len;
        if (kind == 15)
            g_byte_array_set_size(bytes, at);
        else if (kind == 14)
            g_byte_array_remove_index(bytes, at);
        else if (kind == 13)
            g_array_insert_val((GArray *)bytes, at, value);
        else
            bytes->data[at] = value;
    }
}

static char *scratch;

static int remove_entry(const char *path, [[maybe_unused]] const struct stat *status, [[maybe_unused]] int type,
                        struct FTW *) {
    return remove(path);
}

static void remove_scratch(void) {
    nftw(scratch, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
}

void fuzz_enter_scratch_folder(void) {
    scratch = g_dir_make_tmp("nbodyd-fuzz-XXXXXX", nullptr);
    g_assert_true(scratch && chdir(scratch) == 0 && atexit(remove_scratch) == 0);
}
