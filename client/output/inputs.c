#include "client/output/inputs.h"

#include "proto/columns.h"

constexpr int BATCH_ROWS = 4096;

static bool write_openpmd(InputWriter *writer, Folder *folder, const Nbody__Job *job, const Nbody__Record *record,
                          GError **error) {
    if (!writer->openpmd) {
        g_autofree char *path = folder_take(folder, INPUT_DRAFT_NAME, error);
        writer->openpmd = path ? openpmd_create(path, job, error) : nullptr;
    }
    return writer->openpmd && openpmd_write(writer->openpmd, record, error);
}

static bool write_csv(InputWriter *writer, Folder *folder, const Nbody__Job *job, const Nbody__Record *record,
                      GError **error) {
    if (!writer->csv)
        writer->csv = csv_create(folder, INPUT_DRAFT_NAME, error);
    return writer->csv && csv_write_inputs(writer->csv, job, record, error);
}

static bool close_draft(InputWriter *writer, GError **error) {
    return writer->openpmd ? openpmd_finish(g_steal_pointer(&writer->openpmd), error)
                           : csv_close(g_steal_pointer(&writer->csv), error);
}

static bool write_batch(InputWriter *writer, Folder *folder, const Nbody__Job *job, const char *name,
                        Nbody__Record record, const uint8_t *rows, GError **error) {
    g_autofree Particle *particles = g_memdup2(rows, record.rows * sizeof(Particle));
    for (size_t i = 0; i < record.rows; i++)
        particles[i].id = writer->written + i; // openPMD keeps each species apart, so the ids record the rows' order
    void *columns = record_set_particles(&record, particles);
    bool written = record_check_species(&record, job->n_species, error) &&
                   (g_str_has_suffix(name, ".h5") ? write_openpmd : write_csv)(writer, folder, job, &record, error);
    g_free(columns);
    return written;
}

bool inputs_write(InputWriter *writer, Folder *folder, const Nbody__Job *job, uint64_t first, const uint8_t *rows,
                  size_t count, GError **error) {
    uint64_t group_end = 0;
    for (size_t i = 0; i < job->n_particles; i++) {
        const Nbody__Group *group = job->particles[i];
        group_end += group->file ? group->count : 0;
        for (uint64_t end = MIN(group_end, first + count); writer->written < end;) {
            Nbody__Record record = NBODY__RECORD__INIT;
            record.rows = (uint32_t)MIN(end - writer->written, BATCH_ROWS);
            record.more = writer->written + record.rows < group_end;
            const uint8_t *batch = rows + (writer->written - first) * sizeof(Particle);
            if (!write_batch(writer, folder, job, group->file, record, batch, error) ||
                (!record.more &&
                 !(close_draft(writer, error) && folder_rename(folder, INPUT_DRAFT_NAME, group->file, error))))
                return false;
            writer->written += record.rows;
        }
    }
    return true;
}

void inputs_close(InputWriter *writer, Folder *folder) {
    close_draft(writer, nullptr);
    folder_remove(folder, INPUT_DRAFT_NAME);
}
