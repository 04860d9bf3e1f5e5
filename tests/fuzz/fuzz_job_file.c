// Any text, as a job file and, after each NUL, a --set: an error, or a job that is written out and read back the same.
// Give libFuzzer a copy of examples/ and cases/job_file/ to start from.
#include "client/input/job_yaml.h"
#include "client/output/yaml.h"
#include "proto/fields.h"
#include "tests/fuzz/fuzz.h"

#include <string.h>

// UDUNITS loses a name's few bytes when a unit does not parse, after which nbody exits.
// NOLINTBEGIN(bugprone-reserved-identifier)
const char *__lsan_default_suppressions(void);
const char *__lsan_default_suppressions(void) {
    return "leak:utlex";
}
// NOLINTEND(bugprone-reserved-identifier)

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    g_autoptr(GString) text = g_string_new_len((const char *)data, (gssize)size);
    g_autoptr(GError) error = nullptr;
    g_autoptr(JobDraft) draft = job_draft_parse(text->str, strlen(text->str), "job", &error);
    bool is_valid = draft != nullptr;
    for (size_t at = strlen(text->str) + 1; is_valid && at < size; at += strlen(text->str + at) + 1)
        is_valid = job_draft_set(draft, text->str + at, &error);
    is_valid = is_valid && job_draft_resolve(draft, &error);
    g_assert_true(is_valid == !error);
    if (!is_valid)
        return 0;
    g_autofree char *written = job_to_yaml(draft->job);
    Nbody__Job *again = job_from_yaml(written, &error);
    g_assert_no_error(error);
    g_autofree char *written_again = job_to_yaml(again);
    g_assert_cmpstr(written, ==, written_again);
    message_free(again);
    return 0;
}
