// Edits a job's checkpoint or its spool. The checksums must catch every change; and if the checksum is put right, the
// engine must refuse the checkpoint or step on from it in bounds.
#include "client/input/job_yaml.h"
#include "daemon/spool.h"
#include "daemon/worker/checkpoint.h"
#include "tests/fuzz/fuzz.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

constexpr int MEMORY_LIMIT = 64 << 20;

#define NATURAL "seed: 1\nunits: natural\ntime: {step: 0.1, steps: 9}\nspecies: {a: {mass: 1, charge: 1}}\n"
static const char *const texts[] = {
    NATURAL "interaction: {law: coulomb, softening: 0.1}\nparticles: [{species: a, count: 3, shape: ball, size: 0.9}]\n"
            "sources: [{species: a, per_time: 5}]\nwalls: {radius: {max: 1, kind: absorb}}\n"
            "rules: [{species: a, create: [a], per_step: 0.3, spread: 0.01}]\n"
            "population: {limit: 6, at_limit: saturate}\noutput: {snapshot_every: 1, forces: true}\n",
    NATURAL "interaction: {law: gravity, softening: 0, solver: tree}\n"
            "particles: [{species: a, count: 5, shape: cube, size: 1}]\nwalls: {x: {min: -1, max: 1, kind: reflect}}\n",
    NATURAL "replicas: 3\ninteraction: {law: coulomb, softening: 0.1}\n"
            "particles: [{species: a, count: 2, shape: ball, size: 0.9}]\nsources: [{species: a, per_time: 5}]\n"
            "walls: {z: {min: -1, max: 1, kind: conductor}}\noutput: {snapshot_every: 2}\n",
    "seed: 1\ntime: {step: 1 ps, steps: 9}\ninteraction: {law: none}\nfield: {electric: [0, 0, -5e6]}\n"
    "gas: {density: 2.5e25, temperature: 293, components: [Ar]}\nparticles: [{species: electron, count: 3}]\n"
    "population: {limit: 4, at_limit: resample}\noutput: {swarm_after: 0}\n",
};

typedef struct {
    Nbody__Job *job;
    GBytes *checkpoint, *spool;
} Sample;

static Device *device;
static Sample samples[G_N_ELEMENTS(texts)];

static bool keep_record(void *spool, const Nbody__Record *record) {
    spool_append(spool, record);
    return true;
}

static void write_file(uint64_t id, JobFile file, const void *bytes, size_t size) {
    Path path = path_of_job(id, file);
    unlink(path.text);
    g_assert_true(g_file_set_contents_full(path.text, bytes, size, G_FILE_SET_CONTENTS_CONSISTENT, 0600, nullptr));
}

static void set_up(void) {
    fuzz_enter_scratch_folder();
    mkdir(FOLDER_JOBS, 0700);
    device = device_open(BACKEND_CPU, 0, 1, UINT64_MAX, nullptr);
    for (size_t id = 0; id < G_N_ELEMENTS(texts); id++) {
        g_autoptr(GError) error = nullptr;
        Nbody__Job *job = job_from_yaml(texts[id], &error);
        g_assert_no_error(error);
        Engine *engine = engine_create(device, job, nullptr, 0, nullptr);
        SpoolWriter spool;
        spool_writer_open(&spool, id, 0, nullptr);
        g_assert_cmpint(engine_advance(engine, 100, 3, &(EngineHost){keep_record, nullptr, &spool}, nullptr), ==,
                        ENGINE_RUNNING);
        samples[id] = (Sample){job, checkpoint_pack(id, engine, spool_length(&spool), nullptr),
                               g_bytes_new(spool.buffer->data, spool.buffer->len)};
        write_file(id, FILE_SPOOL, spool.buffer->data, spool.buffer->len);
        spool_writer_close(&spool);
        engine_free(engine);
    }
}

static GByteArray *frames_of(GBytes *spool) {
    GByteArray *frames = g_byte_array_new();
    spool_read(&(SpoolReader){}, 0, spool, g_bytes_get_size(spool), frames);
    return frames;
}

static void check_spool(GBytes *spool, GBytes *good) {
    g_autoptr(GByteArray) read = frames_of(spool);
    g_autoptr(GByteArray) all = frames_of(good);
    g_assert_true(read->len == 0 || (read->len <= all->len && memcmp(read->data, all->data, read->len) == 0));
}

static void carry_on(const Sample *sample, Checkpoint *checkpoint) {
    g_autoptr(GError) error = nullptr;
    Engine *engine = engine_load(device, sample->job, nullptr, MEMORY_LIMIT, checkpoint_read, checkpoint, &error);
    g_assert_true(!engine == !!error);
    if (!engine)
        return;
    SpoolWriter spool = {.fd = -1, .buffer = g_byte_array_new()};
    EngineHost host = {keep_record, nullptr, &spool};
    EngineStatus status = engine_advance(engine, 100, 2, &host, nullptr);
    engine_finish(engine, status == ENGINE_FAILED, &host, nullptr);
    engine_progress(engine);
    spool_writer_close(&spool);
    engine_free(engine);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (!device)
        set_up();
    FuzzInput input = {data, size};
    uint8_t id = fuzz_take(&input) % G_N_ELEMENTS(texts), mode = fuzz_take(&input) % 8;
    const Sample *sample = &samples[id];
    GBytes *good = mode == 0 ? sample->spool : sample->checkpoint;
    GByteArray *bytes = g_bytes_unref_to_array(g_bytes_ref(good));
    fuzz_edit(&input, bytes, SIZE_MAX);
    if (mode > 1 && bytes->len >= sizeof(uint64_t)) {
        size_t end = bytes->len - sizeof(uint64_t);
        memcpy(bytes->data + end, &(uint64_t){XXH3_64bits(bytes->data, end)}, sizeof(uint64_t));
    }
    g_autoptr(GBytes) edited = g_byte_array_free_to_bytes(bytes);
    if (mode == 0) {
        check_spool(edited, good);
        return 0;
    }
    write_file(id, FILE_CHECKPOINT, g_bytes_get_data(edited, nullptr), g_bytes_get_size(edited));
    Checkpoint checkpoint;
    bool damaged = false;
    checkpoint_open(&checkpoint, id, &damaged, nullptr);
    if (mode == 1)
        g_assert_true(damaged == !checkpoint.bytes && damaged != g_bytes_equal(edited, good));
    if (checkpoint.bytes)
        carry_on(sample, &checkpoint);
    checkpoint_close(&checkpoint);
    return 0;
}
