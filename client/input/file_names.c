#include "client/input/file_names.h"

#include "proto/fields.h"

#include <string.h>

constexpr int MAX_FILE_NAME_CHARACTERS = 60;
constexpr int MAX_CSV_INPUT_ROWS = 100000;

char *file_stem(const char *path) {
    char *stem = g_path_get_basename(path);
    char *dot = strrchr(stem, '.');
    if (dot && dot != stem)
        *dot = 0;
    return stem;
}

char *file_name_from(const char *name) {
    g_autofree char *valid = g_utf8_make_valid(name, -1);
    GString *safe = g_string_new(nullptr);
    const char *at = valid;
    for (int i = 0; *at && i < MAX_FILE_NAME_CHARACTERS; i++, at = g_utf8_next_char(at)) {
        gunichar c = g_utf8_get_char(at);
        bool is_kept = g_unichar_isalnum(c) || (i > 0 && c < 128 && strchr(".+-=", (int)c));
        g_string_append_unichar(safe, is_kept ? c : '_');
    }
    if (!safe->len)
        g_string_append_c(safe, '_');
    return g_string_free(safe, false);
}

static void adopt_gas_files(const Nbody__Gas *gas) {
    for (size_t i = 0; i < gas->n_components; i++) {
        Nbody__GasComponent *component = gas->components[i];
        if (!component->file)
            continue;
        g_autofree char *name = file_name_from(component->name);
        g_free(component->file);
        component->file = g_strdup_printf("inputs/gas-%zu-%s.txt", i, name);
        g_clear_pointer(&component->database, g_free);
    }
}

void job_adopt_inputs(Nbody__Job *job) {
    if (job->gas)
        adopt_gas_files(job->gas);
    g_autoptr(GHashTable) taken = g_hash_table_new(g_str_hash, g_str_equal);
    for (size_t i = 0; i < job->n_particles; i++) {
        Nbody__Group *group = job->particles[i];
        if (!group->file)
            continue;
        g_autofree char *stem = file_stem(group->file);
        g_autofree char *name = file_name_from(stem);
        const char *suffix = group->count > MAX_CSV_INPUT_ROWS ? "h5" : "csv";
        g_free(group->file);
        group->file = g_strdup_printf("inputs/%s.%s", name, suffix);
        for (size_t number = i + 1; g_hash_table_contains(taken, group->file); number++) {
            g_free(group->file);
            group->file = g_strdup_printf("inputs/%zu.%s", number, suffix);
        }
        g_hash_table_add(taken, group->file);
        memset(group->center, 0, group->n_center * sizeof *group->center);
        memset(group->velocity, 0, group->n_velocity * sizeof *group->velocity);
        field_clear(&group->base, protobuf_c_message_descriptor_get_field_by_name(group->base.descriptor, "columns"));
        group->has_step = false;
        message_free(group->units);
        group->units = message_create(&nbody__file_units__descriptor);
        group->units->has_system = true;
        group->units->system = job->units;
    }
}
