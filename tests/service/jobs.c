#include "tests/service/jobs.h"

#include <math.h>

#define NATURAL                                                                                                        \
    "seed: 7\nunits: natural\n"                                                                                        \
    "species: {a: {mass: 1, charge: 1}, b: {mass: 3, charge: -1}}\n"

static const char *write_job(const char *file, const char *contents) {
    if (!g_file_test(file, G_FILE_TEST_EXISTS))
        lab_write(file, contents);
    return file;
}

const char *job_trivial(void) {
    return write_job("trivial.yaml", NATURAL "time: {step: 1e-3, steps: 1}\n"
                                             "interaction: {law: gravity, softening: 0.01}\n"
                                             "particles: [{species: a, count: 2, shape: cube, size: 1}]\n");
}

const char *job_endless(void) {
    return write_job("endless.yaml", NATURAL "time: {step: 1e-6, steps: 1e12}\n"
                                             "interaction: {law: gravity, softening: 0.1}\n"
                                             "particles: [{species: a, count: 200, shape: cube, size: 1}]\n"
                                             "output: {series_every: 10000}\n");
}

const char *job_stuck(void) {
    return write_job("stuck.yaml", text(NATURAL "time: {step: 1e-6, steps: 1e6}\n"
                                                "interaction: {law: gravity, softening: 0.1, solver: direct,"
                                                " precision: double}\n"
                                                "particles: [{species: a, count: %d, shape: cube, size: 1}]\n"
                                                "output: {final: false}\n",
                                        lab_has_gpu() ? 4000000 : 200000));
}

// The particles bounce, so that no two have the same velocity and a record must hold them all.
const char *job_bulky(void) {
    return write_job("bulky.yaml",
                     text(NATURAL
                          "time: {step: 1e-3, steps: 20}\ninteraction: {law: none}\n"
                          "particles: [{species: a, count: %d, shape: cube, size: 1, velocity: [500, 700, 1500]}]\n"
                          "walls: {radius: {max: 1, kind: reflect}}\noutput: {snapshot_every: 1}\n",
                          BULKY_PARTICLES));
}

const char *job_upload(unsigned rows) {
    g_autoptr(GString) table = g_string_new("x,y,z\n");
    for (unsigned i = 0; i < rows; i++)
        g_string_append_printf(table, "%u,%u,%u\n", i % 31, i % 37, i / 7);
    lab_write("rows.csv", table->str);
    return write_job("upload.yaml", NATURAL "time: {step: 1e-3, steps: 0}\ninteraction: {law: none}\n"
                                            "particles: [{file: rows.csv, species: a}]\n");
}

static const struct {
    const char *file, *contents;
} kinds[] = {
    {"rules.yaml", NATURAL "time: {step: 1e-3, steps: 1}\n"
                           "interaction: {law: coulomb, softening: 0.05}\n"
                           "particles: [{species: a, count: 100, shape: ball, size: 0.5}]\n"
                           "sources: [{species: a, per_time: 300, shape: ball, size: 0.5}]\n"
                           "field: {magnetic: [0, 0, 2]}\n"
                           "walls: {radius: {max: 2, kind: absorb}}\n"
                           "rules: [{species: a, create: [a, b], per_time: 3, spread: 0.01},"
                           " {species: b, remove: true, per_time: 10}]\n"
                           "population: {limit: 400, at_limit: saturate}\n"
                           "output: {forces: true}\n"},
    {"direct.yaml", NATURAL "time: {step: 1e-5, steps: 1}\n"
                            "interaction: {law: gravity, softening: 0.05, solver: direct}\n"
                            "particles: [{species: a, count: 2500, shape: plummer, size: 1}]\n"},
    {"tree.yaml", NATURAL "time: {step: 1e-4, steps: 1}\n"
                          "interaction: {law: coulomb, softening: 0.01, solver: tree}\n"
                          "particles: [{species: a, count: 2000, shape: plummer, size: 1},"
                          " {species: b, count: 1000, shape: cube, size: 1}]\n"
                          "rules: [{species: a, create: [a], per_step: 1e-3, spread: 0.01},"
                          " {species: a, remove: true, per_step: 1e-3}]\n"},
    {"gas.yaml", "seed: 7\ntime: {step: 1 ps, steps: 1}\ninteraction: {law: none}\n"
                 "gas: {density: 2.5e25, temperature: 293, components: [Ar]}\nfield: {electric: [0, 0, -5e6]}\n"
                 "particles: [{species: electron, count: 300}]\n"
                 "population: {limit: 600, at_limit: resample}\noutput: {swarm_after: 0}\n"},
    {"replicas.yaml", NATURAL "replicas: 12\ntime: {step: 1e-2, steps: 1}\n"
                              "interaction: {law: coulomb, softening: 0.05}\n"
                              "particles: [{species: a, count: 10, shape: ball, size: 0.5}]\n"
                              "sources: [{species: a, per_time: 30, shape: ball, size: 0.5}]\n"
                              "walls: {z: {min: -1, max: 1, kind: conductor}}\nfield: {electric: [0, 0, 3]}\n"
                              "rules: [{species: a, create: [b], per_time: 0.5, spread: 0.1}]\n"},
};
const size_t job_kinds = G_N_ELEMENTS(kinds);

const char *job_of_kind(size_t kind) {
    return write_job(kinds[kind].file, kinds[kind].contents);
}

static double seconds_of_steps(const char *file, double steps) {
    uint64_t id = submit(ME, "%s --set time.steps=%.0f", file, steps);
    assert_ok(nbody(ME, "wait %" PRIu64, id));
    const Nbody__Progress *progress = wire_show(id)->progress;
    assert_int_equal(progress->steps, steps);
    return progress->running;
}

// It takes the best of three, since a first launch or a busy moment would make the job too short.
const char *job_lasting(const char *file, double seconds) {
    double steps = 1, took = 0;
    while (took < seconds / 8) {
        steps *= 4;
        took = INFINITY;
        for (int i = 0; i < 3 && took >= seconds / 8; i++)
            took = fmin(took, seconds_of_steps(file, steps));
    }
    steps = fmax(12, steps * seconds / took);
    return text("%s --set time.steps=%.0f --set output.snapshot_every=%.0f", file, steps, steps / 3.5);
}

static const char *new_folder(void) {
    static unsigned count;
    return text("results-%u", ++count);
}

const char *results_of_run(const char *arguments) {
    const char *folder = new_folder();
    assert_ok(nbody(ME, "run %s --format csv -o %s", arguments, folder));
    return folder;
}

const char *results_of_job(uint64_t id) {
    const char *folder = new_folder();
    assert_ok(nbody(ME, "wait %" PRIu64, id));
    assert_ok(nbody(ME, "fetch %" PRIu64 " --format csv -o %s", id, folder));
    return folder;
}

static json_t *read_summary(const char *folder) {
    static const char *const own[] = {"id",   "owner", "uid",   "seconds", "submitted", "started",      "ended",
                                      "note", "epoch", "after", "sweep",   "settings",  "stored_bytes", "device"};
    json_t *summary = json_parse(lab_read(text("%s/summary.json", folder)));
    for (size_t i = 0; i < G_N_ELEMENTS(own); i++)
        json_object_del(summary, own[i]);
    return summary;
}

void assert_same_results(const char *folder, const char *expected) {
    assert_contains(lab_read(text("%s/series.csv", expected)), "\n0,");
    const Command *diff = run_program("diff -r -x summary.json -x '.*' %s %s", folder, expected);
    if (diff->status != 0)
        fail_msg("the results differ: %.900s%s", diff->output, diff->errors);
    assert_string_equal(lab_keep(json_dumps(read_summary(folder), 0), free),
                        lab_keep(json_dumps(read_summary(expected), 0), free));
}
