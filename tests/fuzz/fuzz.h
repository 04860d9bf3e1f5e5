// What the fuzz targets share.
#pragma once

#include <glib.h>
#include <stdint.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

// The part of an input that has not been used yet.
typedef struct {
    const uint8_t *data;
    size_t size;
} FuzzInput;

// 0 once the input has run out.
uint8_t fuzz_take(FuzzInput *input);

// Makes up to `count` edits to good bytes, so that a target reaches deep code with no stored seeds to go stale.
void fuzz_edit(FuzzInput *input, GByteArray *bytes, size_t count);

// Changes to an empty folder, which is removed at exit.
void fuzz_enter_scratch_folder(void);
