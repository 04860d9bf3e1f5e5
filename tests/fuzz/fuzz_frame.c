// Any bytes, as any message that crosses a socket: an error or a message, and that packs to one that is taken again.
#include "client/input/job_yaml.h"
#include "daemon/common.h"
#include "proto/job.h"
#include "tests/fuzz/fuzz.h"

// Random bytes seldom make a job that gets far in its checks, so some inputs are edits of these.
static const char *const texts[] = {
    "{seed: 1, replicas: 2, time: {step: 1e-12, end: 1e-9}, interaction: {law: coulomb, softening: 1e-6},"
    " gas: {pressure: 1e5, temperature: 293, components: [{name: Ar, fraction: 1}]}, field: {electric: [0, 0, -4e6]},"
    " species: {ion: {mass: 6.6e-26, charge: 1.602176634e-19, mobility: 1.5e-4}}, particles: [{species: electron}],"
    " walls: {z: {min: 0, max: 1e-4, kind: conductor}}, population: {limit: 99, at_limit: resample}}",
    "{seed: 1, units: natural, dimensions: 2, time: {step: 0.1, steps: 9}, interaction: {law: gravity, softening: 0},"
    " species: {a: {mass: 1}, b: {mass: 2}}, walls: {radius: {max: 3, kind: absorb}}, output: {snapshot_every: 2},"
    " particles: [{species: a, count: 3, shape: line, from: [0, 0, 0], to: [1, 0, 0]}, {file: a.csv, count: 2}],"
    " sources: [{species: b, per_time: 5, shape: ball, size: 1}], rules: [{species: a, create: [b], per_step: 0.3}]}",
};

static GByteArray *packed_job(size_t index) {
    static GBytes *packed[G_N_ELEMENTS(texts)];
    if (!packed[index]) {
        g_autoptr(GError) error = nullptr;
        Nbody__Job *job = job_from_yaml(texts[index], &error);
        g_assert_no_error(error);
        packed[index] = bytes_from_message(&job->base);
        frame_free(job);
    }
    return g_bytes_unref_to_array(g_bytes_ref(packed[index]));
}

static void check_bytes(const ProtobufCMessageDescriptor *type, const uint8_t *bytes, size_t size) {
    g_autoptr(GError) error = nullptr;
    ProtobufCMessage *message = frame_unpack(type, bytes, size, &error);
    g_assert_true(!message == !!error);
    if (!message)
        return;
    Nbody__Job *job = type == &nbody__job__descriptor ? (Nbody__Job *)message : nullptr;
    if (job && job_resolve(job, nullptr, nullptr))
        g_assert_true(job_resolve(job, nullptr, nullptr)); // as the worker does with what the daemon took
    g_assert_true(protobuf_c_message_check(message));
    g_autoptr(GByteArray) frame = g_byte_array_new();
    frame_append(frame, message);
    size_t length;
    g_assert_true(frame_read_header(frame->data, &length, nullptr) && length == frame->len - FRAME_HEADER_BYTES);
    ProtobufCMessage *again = frame_unpack(type, frame->data + FRAME_HEADER_BYTES, length, &error);
    g_assert_no_error(error);
    frame_free(again);
    frame_free(message);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static const ProtobufCMessageDescriptor *const types[] = {&nbody__request__descriptor, &nbody__reply__descriptor,
                                                              &nbody__job__descriptor, &nbody__report__descriptor};
    FuzzInput input = {data, size};
    size_t choice = fuzz_take(&input) % (G_N_ELEMENTS(types) + G_N_ELEMENTS(texts));
    if (choice < G_N_ELEMENTS(types)) {
        check_bytes(types[choice], input.data, input.size);
        return 0;
    }
    g_autoptr(GByteArray) job = packed_job(choice - G_N_ELEMENTS(types));
    fuzz_edit(&input, job, SIZE_MAX);
    check_bytes(&nbody__job__descriptor, job->data, job->len);
    return 0;
}
