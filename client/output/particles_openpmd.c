// particles.h5. It is written under a hidden name until it holds a state.
#include "client/openpmd/openpmd.h"
#include "client/output/particle_format.h"

#include <unistd.h>

#define FILE_NAME "particles.h5"
#define DRAFT_NAME ".nbody-openpmd"

typedef struct {
    Folder *folder;
    OpenPmdWriter *file;
    char *draft, *path; // the second is null until a record comes
} Writer;

static bool close_writer(void *context, GError **error) {
    g_autofree Writer *writer = context;
    bool closed = !writer->file || openpmd_finish(writer->file, error);
    if (writer->draft)
        unlink(writer->draft);
    g_free(writer->draft);
    g_free(writer->path);
    return closed;
}

static void *open_writer(Folder *folder, const Nbody__Job *job, GError **error) {
    Writer *writer = g_new(Writer, 1);
    *writer = (Writer){.folder = folder, .draft = folder_take(folder, DRAFT_NAME, error)};
    if (writer->draft && (writer->file = openpmd_create(writer->draft, job, error)))
        return writer;
    close_writer(writer, nullptr);
    return nullptr;
}

static bool write_record(void *context, const Nbody__Job *, const Nbody__Record *record, GError **error) {
    Writer *writer = context;
    if (!writer->path) {
        if (!(writer->path = folder_take(writer->folder, FILE_NAME, error)))
            return false;
        openpmd_name(writer->file, writer->path);
    }
    return openpmd_write(writer->file, record, error);
}

const ParticleFormat particle_format_openpmd = {
    "openpmd", {FILE_NAME, DRAFT_NAME}, open_writer, write_record, close_writer};
