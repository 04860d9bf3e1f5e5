// particles.h5.
#include "client/openpmd/openpmd.h"
#include "client/output/particle_format.h"

static void *open_writer(Folder *folder, const Nbody__Job *job, GError **error) {
    const OpenPmd *module = openpmd_load(error);
    g_autofree char *path = module ? folder_take(folder, "particles.h5", error) : NULL;
    return path ? module->create(path, job, error) : NULL;
}

static bool write_record(void *writer, const Nbody__Job *job, const Nbody__Record *record, GError **error) {
    (void)job;
    return openpmd_load(NULL)->write(writer, record, error);
}

static bool close_writer(void *writer, GError **error) {
    return openpmd_load(NULL)->finish(writer, error);
}

const ParticleFormat particle_format_openpmd = {"openpmd", {"particles.h5"}, open_writer, write_record, close_writer};
