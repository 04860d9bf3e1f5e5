// final.csv and snapshot-STEP.csv.
#include "client/output/csv.h"
#include "client/output/particle_format.h"

#include <inttypes.h>

typedef struct {
    Folder *folder;
    CsvFile *file;
    Nbody__Record__Kind kind; // with the step, of what `file` holds
    uint64_t step;
} Writer;

static void *open_writer(Folder *folder, GError **error) {
    (void)error;
    Writer *writer = g_new0(Writer, 1);
    writer->folder = folder;
    return writer;
}

static bool write_record(void *context, const Nbody__Job *job, const Nbody__Record *record, GError **error) {
    Writer *writer = context;
    if (!writer->file || writer->kind != record->kind || writer->step != record->step) {
        if (!csv_close(g_steal_pointer(&writer->file), error))
            return false;
        g_autofree char *name = record->kind == NBODY__RECORD__KIND__FINAL
                                    ? g_strdup("final.csv")
                                    : g_strdup_printf("snapshot-%" PRIu64 ".csv", record->step);
        *writer = (Writer){writer->folder, csv_create(writer->folder, name, error), record->kind, record->step};
    }
    return writer->file && csv_write_particles(writer->file, job, record, error);
}

static bool close_writer(void *context, GError **error) {
    g_autofree Writer *writer = context;
    return csv_close(writer->file, error);
}

const ParticleFormat particle_format_csv = {
    "csv", {"final.csv", "snapshot-*.csv"}, open_writer, write_record, close_writer};
