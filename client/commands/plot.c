// plot: pictures of a result folder or of a sweep.
#include "client/commands/commands.h"
#include "client/input/job_file.h"
#include "client/output/sweep.h"
#include "client/plot/plots.h"
#include "client/requests.h"

static PlotFunction *const plots[] = {plot_series, plot_density, plot_gain, plot_signal};

static bool plot_results(const char *folder, const Options *options, Gallery *gallery, GError **error) {
    g_autofree char *path = g_build_filename(folder, "job.yaml", nullptr);
    if (!g_file_test(path, G_FILE_TEST_IS_REGULAR))
        return refuse(error, NBODY_ERROR_INPUT, "%s is not a result folder: it has no job.yaml or sweep.json", folder);
    if (options->result || options->against)
        return refuse(error, NBODY_ERROR_INPUT, "--result and --against are for a sweep, and %s holds one job", folder);
    g_autoptr(Nbody__Job) job = job_file_load_without_rows(path, error);
    if (!job)
        return false;
    for (size_t i = 0; i < G_N_ELEMENTS(plots); i++)
        if (!plots[i](folder, job, gallery, error))
            return false;
    return gallery->paths->len > 0 || refuse(error, NBODY_ERROR_FAILED, "%s holds nothing to draw yet", folder);
}

bool command_plot(const Options *options, char **arguments, GError **error) {
    const char *folder = arguments[0];
    g_autoptr(GPtrArray) paths = g_ptr_array_new_with_free_func(g_free);
    Gallery gallery = {options->output ? options->output : folder, options->force, paths};
    if (!(sweep_exists(folder) ? plot_sweep : plot_results)(folder, options, &gallery, error))
        return false;
    g_autoptr(json_t) list = json_array();
    for (guint i = 0; i < paths->len; i++) {
        if (options->json)
            json_array_append_new(list, json_with_path(json_object(), "file", paths->pdata[i]));
        else
            puts(paths->pdata[i]);
    }
    if (options->json)
        json_print(g_steal_pointer(&list));
    return true;
}
