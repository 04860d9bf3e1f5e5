// What a job with replicas reports: their particles, their absorbed rows and their totals.
#include "kernels/replicas/ensemble.h"

static bool has_ended(const Engine *engine, const Replica *replica) {
    return replica->parcel && ensemble_turn(engine, (const ReplicaHead *)replica->parcel) == TURN_ENDED;
}

static void show_absorbed(Engine *engine, const Replica *replica) {
    if (replica->absorbed)
        g_array_append_vals(engine->absorbed, replica->absorbed->data, replica->absorbed->len);
}

void ensemble_release_absorbed(Engine *engine) {
    Ensemble *ensemble = engine->ensemble;
    for (; ensemble->first_running < ensemble->replicas->len; ensemble->first_running++) {
        Replica *replica = ensemble_replica(ensemble, ensemble->first_running);
        show_absorbed(engine, replica);
        g_clear_pointer(&replica->absorbed, g_array_unref);
        ensemble_weigh(engine, replica);
        if (!has_ended(engine, replica))
            return;
    }
}

uint64_t ensemble_particles(const Ensemble *ensemble) {
    uint64_t count = 0;
    for (uint32_t i = 0; i < ensemble->replicas->len; i++)
        count += ensemble_replica(ensemble, i)->head.ledger.count;
    return count;
}

typedef struct {
    const EngineHost *host;
    uint32_t replica, done; // the next particle
} Cursor;

static bool read_particles(Engine *engine, void *context, Particle *particles, Force *forces, uint32_t rows,
                           GError **error) {
    Cursor *cursor = context;
    for (uint32_t filled = 0; filled < rows;) {
        const Replica *replica = ensemble_replica(engine->ensemble, cursor->replica);
        uint32_t count = replica->head.ledger.count, piece = MIN(count - cursor->done, rows - filled);
        if (piece > 0)
            memcpy(particles + filled, replica_parcel(engine, replica).slots + cursor->done, piece * sizeof(Particle));
        if (piece > 0 && forces) {
            bool evaluates = cursor->done == 0 && engine->model.law != LAW_NONE;
            if ((evaluates && !(engine_heartbeat(cursor->host, error) && solo_load(engine, cursor->replica, error) &&
                                engine_evaluate_potentials(engine, false, cursor->host, error))) ||
                !engine_read_forces(engine, particles + filled, forces + filled, cursor->done, piece, error))
                return false;
        }
        filled += piece;
        cursor->done += piece;
        if (cursor->done == count)
            *cursor = (Cursor){cursor->host, cursor->replica + 1, 0};
    }
    return true;
}

bool ensemble_emit_particles(Engine *engine, Nbody__Record__Kind kind, uint64_t step, bool forces,
                             const EngineHost *host, GError **error) {
    Cursor cursor = {host, 0, 0};
    ParticleState state = {kind, step, ensemble_particles(engine->ensemble), forces, read_particles, &cursor};
    return engine_emit_state(engine, &state, host, error);
}

static ReplicaList list_replicas(const Ensemble *ensemble) {
    return (ReplicaList){ensemble->replicas->data, ensemble->replicas->len, sizeof(Replica)};
}

bool ensemble_finish(Engine *engine, bool quick, const EngineHost *host, GError **error) {
    Ensemble *ensemble = engine->ensemble;
    const Nbody__Output *output = engine->job->output;
    if (!ensemble_settle(engine, error))
        return false;
    uint64_t step = 0;
    bool all_ended = ensemble->replicas->len == ensemble->count;
    for (uint32_t i = 0; i < ensemble->replicas->len; i++) {
        const Replica *replica = ensemble_replica(ensemble, i);
        step = MAX(step, replica->head.ledger.step);
        all_ended &= has_ended(engine, replica);
        show_absorbed(engine, replica);
        if (!engine_emit_rows(engine, host, error))
            return false;
    }
    merged_show_rest(engine, all_ended);
    return engine_emit_rows(engine, host, error) &&
           engine_emit_replicas(engine, list_replicas(ensemble), host, error) &&
           (!output->final ||
            ensemble_emit_particles(engine, NBODY__RECORD__KIND__FINAL, step, !quick && output->forces, host, error));
}

void ensemble_report(Engine *engine, Nbody__Progress *progress) {
    const Ensemble *ensemble = engine->ensemble;
    engine_report_replicas(engine, list_replicas(ensemble), progress);
    progress->has_replicas_ended = true;
    for (uint32_t i = 0; i < ensemble->replicas->len; i++) {
        const Replica *replica = ensemble_replica(ensemble, i);
        progress->replicas_ended +=
            replica->parcel && system_end(&engine->model, &replica->head.ledger, &replica->head.ending) != END_NONE;
    }
    if (engine->gas) {
        SwarmHistory history =
            engine->model.measures_swarm && engine->reason ? merged_swarm(engine) : engine->gas->swarm;
        engine_gas_report(engine, &history, progress);
    }
}
