// The simulation engine. It opens no socket or file: results and checkpoints leave through callbacks.
// One thread at a time may use a device and the engines on it.
#pragma once

#include "proto/job.h"
#include "proto/results.pb-c.h"

G_BEGIN_DECLS

typedef enum { BACKEND_CPU, BACKEND_CUDA } BackendKind;

typedef struct Device Device;
typedef struct Engine Engine;

// The number of GPUs: 0 in a build without CUDA and on a machine without an NVIDIA GPU.
// A GPU that is present but does not start is an error, and gives -1.
int device_count_gpus(GError **error);

// `index` picks the GPU. `threads` is for the CPU: 0 takes OpenMP's default.
// `host_limit` is the memory that the process may use, in bytes; UINT64_MAX for all that the host has.
Device *device_open(BackendKind kind, int index, int threads, uint64_t host_limit, GError **error);
void device_close(Device *device);
const char *device_name(const Device *device);
uint64_t device_memory(const Device *device); // bytes in all

// For tests of recovery: makes a kernel write to an illegal address, which ruins a CUDA context. Aborts on the CPU.
void device_provoke_fault(Device *device);

// No record packs to more than this.
constexpr int ENGINE_MAX_RECORD_BYTES = 1 << 20;

typedef struct {
    // Takes a record, which is valid during the call alone. Returning false interrupts.
    bool (*emit)(void *context, const Nbody__Record *record);
    // Called about every 100 ms or sooner, inside a long step too. Returning false interrupts. May be null.
    bool (*heartbeat)(void *context);
    void *context;
} EngineHost;

typedef enum {
    ENGINE_RUNNING,     // there is more to do
    ENGINE_DONE,        // the job has reached its end: engine_reason says which
    ENGINE_INTERRUPTED, // a callback asked to stop. The step under way is dropped; records not taken will come again
    ENGINE_FAILED,      // see the error. Unless it is NBODY_ERROR_DEVICE, the engine holds the last good state
} EngineStatus;

// `job` is resolved and outlives the engine. `file_rows` are the job_file_row_count rows of its particle files, in the
// job's order, with position, velocity, mass, charge, weight and species set; they outlive the engine too.
// `memory_limit` bounds the engine's device memory in bytes; 0 leaves that to the device.
Engine *engine_create(Device *device, const Nbody__Job *job, const Particle *file_rows, uint64_t memory_limit,
                      GError **error);
void engine_free(Engine *engine);

// Runs whole steps for about `seconds`, at least one and at most `max_steps`, and emits their records.
// With replicas, `max_steps` bounds one piece of the work, and a bound ends the call after that piece.
// Neither bound has any effect on the results.
EngineStatus engine_advance(Engine *engine, double seconds, uint64_t max_steps, const EngineHost *host, GError **error);

// Emits the records that close a job that is done, failed or cancelled: the last row of the series and the final state.
// It changes no state, so a checkpoint taken just before or after it carries the job on as if it had never been called.
// With `quick` it evaluates no forces, and leaves out the potential energy and `output.forces`. Gives ENGINE_DONE.
EngineStatus engine_finish(Engine *engine, bool quick, const EngineHost *host, GError **error);

// Both are valid until the next call on the engine.
const Nbody__Progress *engine_progress(Engine *engine);
const char *engine_reason(const Engine *engine); // why the job is done: "reached time.end"

// A checkpoint is a stream of bytes that starts with its format version. Checksums and files are the caller's.
// A callback moves exactly `size` bytes or fails.
typedef bool (*EngineWrite)(void *context, const void *bytes, size_t size, GError **error);
typedef bool (*EngineRead)(void *context, void *bytes, size_t size, GError **error);

uint64_t engine_save_size(Engine *engine);
bool engine_save(Engine *engine, EngineWrite write, void *context, GError **error);

// As engine_create, but from a checkpoint, made on any device, of this job or of one that it extends.
Engine *engine_load(Device *device, const Nbody__Job *job, const Particle *file_rows, uint64_t memory_limit,
                    EngineRead read, void *context, GError **error);

G_END_DECLS
