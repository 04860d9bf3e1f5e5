// particles.h5.
#include "client/openpmd/openpmd.h"
#include "client/output/particle_format.h"

static void *open_writer(Folder *folder, const Nbody__Job *job, GError **error) {
    g_autofree char *path = folder_take(folder, "particles.h5", error);
    return path ? openpmd_create(path, job, error) : nullptr;
}

static bool write_record(void *writer, const Nbody__Job *, const Nbody__Record *record, GError **error) {
    return openpmd_write(writer, record, error);
}

static bool close_writer(void *writer, GError **error) {
    return openpmd_finish(writer, error);
}

const ParticleFormat particle_format_openpmd = {"openpmd", {"particles.h5"}, open_writer, write_record, close_writer};
