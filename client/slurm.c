#include "client/slurm.h"

#include "client/input/file_names.h"
#include "client/input/job_file.h"
#include "client/local_run.h"
#include "client/output/inputs.h"
#include "client/output/terminal.h"
#include "client/output/yaml.h"

#include <string.h>

static const char staged_identity[] = "jobs of a sweep";

static bool write_inputs(Folder *folder, const LoadedJob *loaded, GError **error) {
    size_t size;
    const uint8_t *rows = g_bytes_get_data(loaded->rows, &size);
    InputWriter writer = {};
    bool written = inputs_write(&writer, folder, loaded->job, 0, rows, size / sizeof(Particle), error);
    inputs_close(&writer, folder);
    return written;
}

// A folder in jobs/ that is new, since tasks may still be reading the others.
static Folder *create_stage(const Sweep *sweep, GError **error) {
    for (size_t number = 0;; number++) {
        g_autofree char *path = g_strdup_printf("%s/jobs/%zu", sweep->path, number);
        if (g_file_test(path, G_FILE_TEST_EXISTS))
            continue;
        g_autoptr(Folder) folder = folder_open(path, nullptr, nullptr, false, error);
        return folder && folder_claim(folder, staged_identity, 0, error) ? g_steal_pointer(&folder) : nullptr;
    }
}

// Jobs that share their rows share a folder, and one copy of them.
bool slurm_stage(Sweep *sweep, const GPtrArray *jobs, const size_t *members, GError **error) {
    g_autoptr(Folder) stage = nullptr;
    const GBytes *staged_rows = nullptr;
    for (guint i = 0; i < jobs->len; i++) {
        const LoadedJob *loaded = jobs->pdata[i];
        job_adopt_inputs(loaded->job);
        if (!stage || (loaded->rows != staged_rows && g_bytes_get_size(loaded->rows) > 0)) {
            g_clear_pointer(&stage, folder_close);
            staged_rows = loaded->rows;
            if (!(stage = create_stage(sweep, error)) || !write_inputs(stage, loaded, error))
                return false;
        }
        g_autofree char *name = g_strdup_printf("%zu.yaml", members[i]);
        g_autofree char *text = job_to_yaml(loaded->job);
        if (!folder_write(stage, name, text, error))
            return false;
        json_object_set_new(json_array_get(sweep->members, members[i]), "job_file",
                            json_sprintf("jobs%s/%s", strrchr(folder_path(stage), '/'), name));
    }
    return true;
}

char *slurm_job_path(const Sweep *sweep, size_t member) {
    const char *file = json_string_value(json_object_get(json_array_get(sweep->members, member), "job_file"));
    return file ? g_build_filename(sweep->path, file, nullptr) : nullptr;
}

static void append_word(GString *script, const char *prefix, const char *word) {
    g_autofree char *quoted = word ? g_shell_quote(word) : nullptr;
    if (word)
        g_string_append_printf(script, " %s%s", prefix, quoted);
}

bool slurm_write_script(const Sweep *sweep, const Options *options, const char *job_name, GError **error) {
    g_autofree char *self = g_file_read_link("/proc/self/exe", error);
    if (!self)
        return false;
    g_autofree char *name = file_name_from(job_name);
    g_autoptr(GString) script = g_string_new(nullptr);
    g_string_printf(script,
                    "#!/bin/sh\n"
                    "# Runs one member of the sweep in the working directory, or carries it on from its checkpoint.\n"
                    "#SBATCH --job-name=%s\n"
                    "#SBATCH --output=logs/%%a.log\n"
                    "#SBATCH --open-mode=append\n"
                    "#SBATCH --requeue\n"
                    "#SBATCH --signal=B:USR1@60\n"
                    "exec",
                    name);
    append_word(script, "", self);
    g_string_append(script, options->force ? " task --force" : " task");
    append_word(script, "--format ", options->format);
    append_word(script, "--backend ", options->backend);
    g_string_append(script, " . \"$SLURM_ARRAY_TASK_ID\"\n");
    g_autofree char *path = g_build_filename(sweep->path, "task.sh", nullptr);
    g_autofree char *logs = g_build_filename(sweep->path, "logs", nullptr);
    if (g_mkdir_with_parents(logs, 0777) != 0)
        return refuse(error, NBODY_ERROR_FAILED, "cannot create the folder %s", logs);
    return g_file_set_contents(path, script->str, -1, error);
}

// Gives the program's standard output. Its messages go to our standard error.
static char *run_program(char **command, GError **error) {
    g_autofree char *output = nullptr;
    g_autoptr(GError) cause = nullptr;
    int status;
    if (g_spawn_sync(nullptr, command, nullptr, G_SPAWN_SEARCH_PATH, nullptr, nullptr, &output, nullptr, &status,
                     &cause) &&
        g_spawn_check_wait_status(status, &cause))
        return g_steal_pointer(&output);
    g_set_error(error, NBODY_ERROR, NBODY_ERROR_FAILED, "Slurm's %s failed: %s", *command, cause->message);
    return nullptr;
}

// "--array=0-3,7"
static char *array_option(const size_t *members, size_t count) {
    GString *option = g_string_new("--array=");
    for (size_t i = 0; i < count; i++) {
        bool follows = i > 0 && members[i] == members[i - 1] + 1;
        bool is_followed = i + 1 < count && members[i + 1] == members[i] + 1;
        if (!follows || !is_followed)
            g_string_append_printf(option, "%s%zu", follows ? "-" : i ? "," : "", members[i]);
    }
    return g_string_free(option, false);
}

bool slurm_submit(Sweep *sweep, const Options *options, const size_t *members, size_t count, char **sbatch_options,
                  GError **error) {
    json_t *earlier = json_object_get(json_object_get(sweep->root, "slurm"), "options"), *word;
    g_autoptr(json_t) words = json_is_array(earlier) ? json_copy(earlier) : json_array();
    for (; *sbatch_options; sbatch_options++)
        if (json_array_append_new(words, json_string(*sbatch_options)) != 0)
            return refuse(error, NBODY_ERROR_INPUT, "an option for sbatch is not UTF-8");
    g_autofree char *folder = g_canonicalize_filename(sweep->path, nullptr);
    g_autofree char *script = g_build_filename(folder, "task.sh", nullptr);
    g_autofree char *array = array_option(members, count);
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_add(builder, "sbatch");
    size_t index;
    json_array_foreach(words, index, word) {
        g_strv_builder_add(builder, json_string_value(word));
    }
    g_strv_builder_add_many(builder, "--parsable", array, "--chdir", folder, script, nullptr);
    g_auto(GStrv) command = g_strv_builder_end(builder);
    g_autofree char *output = sweep_save(sweep, error) ? run_program(command, error) : nullptr;
    if (!output)
        return false;
    json_int_t id = g_ascii_strtoll(output, nullptr, 10);
    json_object_set_new(sweep->root, "slurm", json_pack("{sIsO}", "id", id, "options", words));
    if (options->json)
        json_print(json_with_path(json_pack("{sIsI}", "id", id, "tasks", (json_int_t)count), "folder", sweep->path));
    else
        printf("%" JSON_INTEGER_FORMAT "\n", id);
    for (size_t i = 0; i < count; i++) {
        g_autofree char *path = sweep_member_path(sweep, members[i]);
        if (!local_run_clear(path, error))
            return false;
    }
    return sweep_save(sweep, error);
}

// SLURM_JOB_ID will not do: one task has the id of the whole array.
bool slurm_requeue(GError **error) {
    const char *array = g_getenv("SLURM_ARRAY_JOB_ID"), *task = g_getenv("SLURM_ARRAY_TASK_ID");
    if (!array || !task)
        return refuse(error, NBODY_ERROR_FAILED, "this is not a task of a Slurm array, and so cannot be requeued");
    g_autofree char *id = g_strconcat(array, "_", task, nullptr);
    terminal_note("the time limit is near; requeueing task %s", id);
    g_autofree char *output = run_program((char *[]){"scontrol", "requeue", id, nullptr}, error);
    return output != nullptr;
}
