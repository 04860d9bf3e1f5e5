// Stands in for libFuzzer: gives a target the files that are named, and then seeded random inputs.
#include "tests/fuzz/fuzz.h"

constexpr int RANDOM_INPUTS = 150;
constexpr int MOST_BYTES = 96;

int main(int argc, char **argv) {
    for (int i = 1; i < argc; i++) {
        g_autofree char *contents = nullptr;
        size_t size;
        g_print("%s\n", argv[i]);
        g_assert_true(g_file_get_contents(argv[i], &contents, &size, nullptr));
        LLVMFuzzerTestOneInput((const uint8_t *)contents, size);
    }
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (size_t i = 0; i < RANDOM_INPUTS; i++) {
        size_t size = 1 + i % MOST_BYTES;
        g_autofree uint8_t *data = g_malloc(size);
        for (size_t j = 0; j < size; j++)
            data[j] = g_rand_int(random);
        LLVMFuzzerTestOneInput(data, size);
    }
    return 0;
}
