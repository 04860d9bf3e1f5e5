// What the engine's test programs share. Each runs as `PROGRAM cpu|cuda [PATTERN]`.
#pragma once

#include "tests/engine/harness.h"

#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <string.h>

#include <cmocka.h>

extern Device *suite_device;
extern const char *suite_backend;

// Gives the program's exit status: 77 if the back end is not there.
int suite_run(int argc, char **argv, const struct CMUnitTest *tests, size_t count);

// NaN fails both.
#define assert_near(value, expected, margin) suite_near((value), (expected), (margin), #value, __FILE__, __LINE__)
#define assert_small(value, bound) assert_near(value, 0, bound)
void suite_near(double value, double expected, double margin, const char *text, const char *file, int line);

#define assert_done(run) suite_ended((run), nullptr, __FILE__, __LINE__)
#define assert_failed(run, words) suite_ended((run), (words), __FILE__, __LINE__)
void suite_ended(const Run *run, const char *words, const char *file, int line);
