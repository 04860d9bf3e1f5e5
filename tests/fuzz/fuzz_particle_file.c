// Any bytes, as a text file of particles: an error, or finite rows that a comment at the end does not change.
// Give libFuzzer a copy of cases/particle_file/ to start from.
#include "client/input/job_file.h"
#include "tests/fuzz/fuzz.h"

#include <math.h>

static const char *const jobs[] = {
    "{units: natural, time: {steps: 0}, interaction: {law: none}, species: {star: {mass: 1}},"
    " particles: {file: p.csv}, walls: {x: {max: 1e6, kind: absorb}}}",
    "{dimensions: 2, time: {steps: 0}, interaction: {law: coulomb, softening: 0}, particles: {file: p.csv,"
    " species: electron, units: {system: si, length: pc}, columns: {a: x, note: ignore}, center: [1, 2]}}",
};

static void save(const char *path, const char *text, size_t size) {
    g_assert_true(g_file_set_contents_full(path, text, (gssize)size, G_FILE_SET_CONTENTS_CONSISTENT, 0600, nullptr));
}

// The rows, or null if the file is refused.
static GBytes *load(const GString *text) {
    save("p.csv", text->str, text->len);
    g_autoptr(GError) error = nullptr;
    g_autoptr(GPtrArray) loaded = job_file_load("job.yaml", nullptr, nullptr, &error);
    g_assert_true((loaded == nullptr) == g_error_matches(error, NBODY_ERROR, NBODY_ERROR_INPUT));
    return loaded ? g_bytes_ref(((LoadedJob *)loaded->pdata[0])->rows) : nullptr;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static bool has_folder;
    if (!has_folder)
        fuzz_enter_scratch_folder();
    has_folder = true;
    const char *job = jobs[size % G_N_ELEMENTS(jobs)];
    save("job.yaml", job, strlen(job));
    g_autoptr(GString) text = g_string_new_len((const char *)data, (gssize)size);
    g_autoptr(GBytes) rows = load(text);
    if (!rows)
        return 0;
    size_t bytes;
    const Particle *particles = g_bytes_get_data(rows, &bytes);
    for (size_t i = 0; i < bytes / sizeof *particles; i++)
        g_assert_true(isfinite(particles[i].position[0]) && particles[i].weight > 0);
    bool is_utf16 = data[0] >= 0xfe;
    g_autoptr(GBytes) again = load(g_string_append(text, is_utf16 ? "" : "\r\n# the end\n"));
    g_assert_true(again && g_bytes_equal(rows, again));
    return 0;
}
