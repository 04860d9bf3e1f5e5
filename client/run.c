#include "client/run.h"

#include "client/output/json.h"
#include "client/output/progress.h"

// The private daemon ends before the folder is unlocked.
void run_clear(Run *run) {
    g_clear_pointer(&run->connection, connection_close);
    g_clear_pointer(&run->folder, folder_close);
    g_clear_pointer(&run->identity, g_free);
}

Nbody__JobInfo *run_follow(const Run *run, const Options *options, const ParticleFormat *format, Following following,
                           GError **error) {
    g_autoptr(Results) results = results_create(run->folder, run->identity, format);
    following.id = run->id;
    following.results = results;
    Nbody__JobInfo *info = follow_job(run->connection, &following, error);
    if (!info)
        return nullptr;
    progress_report(info);
    if (options->json)
        json_print(json_with_path(json_summary(info), "folder", folder_path(run->folder)));
    else
        puts(folder_path(run->folder));
    return info;
}
