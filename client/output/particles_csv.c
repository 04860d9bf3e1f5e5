// final.csv and snapshot-STEP.csv. A state is written under a hidden name, and gets its own once it is whole.
#include "client/output/csv.h"
#include "client/output/particle_format.h"

#include <inttypes.h>

#define DRAFT_NAME ".nbody-state"

typedef struct {
    Folder *folder;
    CsvFile *draft;
} Writer;

static void *open_writer(Folder *folder, const Nbody__Job *, GError **) {
    Writer *writer = g_new0(Writer, 1);
    writer->folder = folder;
    return writer;
}

static bool write_record(void *context, const Nbody__Job *job, const Nbody__Record *record, GError **error) {
    Writer *writer = context;
    if (!writer->draft)
        writer->draft = csv_create(writer->folder, DRAFT_NAME, error);
    if (!writer->draft || !csv_write_particles(writer->draft, job, record, error))
        return false;
    if (record->more)
        return true;
    g_autofree char *name = record->kind == NBODY__RECORD__KIND__FINAL
                                ? g_strdup("final.csv")
                                : g_strdup_printf("snapshot-%" PRIu64 ".csv", record->step);
    return csv_close(g_steal_pointer(&writer->draft), error) && folder_rename(writer->folder, DRAFT_NAME, name, error);
}

static bool close_writer(void *context, GError **) {
    g_autofree Writer *writer = context;
    csv_close(writer->draft, nullptr);
    folder_remove(writer->folder, DRAFT_NAME);
    return true;
}

const ParticleFormat particle_format_csv = {
    "csv", {"final.csv", "snapshot-*.csv", DRAFT_NAME}, open_writer, write_record, close_writer};
