#include "tests/engine/suite.h"

Device *suite_device;
const char *suite_backend;

int suite_run(int argc, char **argv, const struct CMUnitTest *tests, size_t count) {
    suite_backend = argc > 1 ? argv[1] : "cpu";
    if (argc > 2)
        cmocka_set_test_filter(argv[2]);
    suite_device = harness_open(suite_backend, 2);
    if (!suite_device) {
        g_print("skipped: there is no GPU\n");
        return 77;
    }
    int failures = _cmocka_run_group_tests(suite_backend, tests, count, nullptr, nullptr);
    device_close(suite_device);
    return failures > 0;
}

void suite_near(double value, double expected, double margin, const char *text, const char *file, int line) {
    if (fabs(value - expected) <= margin)
        return;
    print_error("%s is %.12g, not %.12g within %.3g\n", text, value, expected, margin);
    _fail(file, line);
}

void suite_ended(const Run *run, const char *words, const char *file, int line) {
    if (words ? run->status == ENGINE_FAILED && strstr(run->error->message, words) : run->status == ENGINE_DONE)
        return;
    print_error("expected %s, but got %s\n", words ? words : "done", run->error ? run->error->message : "no error");
    _fail(file, line);
}
