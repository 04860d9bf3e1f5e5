// particles.h5. It is written under a hidden name until it holds a state.
#include "client/openpmd/openpmd.h"
#include "client/output/particle_format.h"

#define FILE_NAME "particles.h5"
#define DRAFT_NAME ".nbody-openpmd"

typedef struct {
    Folder *folder;
    OpenPmdWriter *file;
    bool is_named;
} Writer;

static void *open_writer(Folder *folder, const Nbody__Job *job, GError **error) {
    g_autofree char *draft = folder_take(folder, DRAFT_NAME, error);
    Writer writer = {.folder = folder, .file = draft ? openpmd_create(draft, job, error) : nullptr};
    if (writer.file)
        return g_memdup2(&writer, sizeof writer);
    folder_remove(folder, DRAFT_NAME);
    return nullptr;
}

static bool write_record(void *context, const Nbody__Job *, const Nbody__Record *record, GError **error) {
    Writer *writer = context;
    if (!writer->is_named) {
        g_autofree char *path = folder_take(writer->folder, FILE_NAME, error);
        if (!path)
            return false;
        openpmd_name(writer->file, path);
        writer->is_named = true;
    }
    return openpmd_write(writer->file, record, error);
}

static bool close_writer(void *context, GError **error) {
    g_autofree Writer *writer = context;
    bool closed = openpmd_finish(writer->file, error);
    folder_remove(writer->folder, DRAFT_NAME);
    return closed;
}

const ParticleFormat particle_format_openpmd = {
    "openpmd", {FILE_NAME, DRAFT_NAME}, open_writer, write_record, close_writer};
