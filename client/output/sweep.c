#include "client/output/sweep.h"

#include "client/output/csv.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

static const char list_name[] = "sweep.json", table_name[] = "sweep.csv";
constexpr int SWEEP_FORMAT = 1;

static json_t *load_list(const char *path) {
    g_autoptr(json_t) root = json_load_in(path, list_name);
    bool is_ours = json_integer_value(json_object_get(root, "nbody_sweep")) == SWEEP_FORMAT &&
                   json_is_array(json_object_get(root, "members"));
    return is_ours ? g_steal_pointer(&root) : nullptr;
}

bool sweep_exists(const char *path) {
    g_autoptr(json_t) root = load_list(path);
    return root != nullptr;
}

static Sweep *sweep_create(const char *path, int lock, json_t *root) {
    Sweep *sweep = g_new(Sweep, 1);
    *sweep = (Sweep){g_strdup(path), lock, root, json_object_get(root, "members")};
    return sweep;
}

Sweep *sweep_read(const char *path, GError **error) {
    json_t *root = load_list(path);
    if (!root)
        g_set_error(error, NBODY_ERROR, NBODY_ERROR_INPUT,
                    "%s holds no sweep; `nbody fetch --whole-sweep` and `nbody sbatch` write one", path);
    return root ? sweep_create(path, -1, root) : nullptr;
}

static bool check_unused(const char *folder, const char *name, GError **error) {
    g_autofree char *path = g_build_filename(folder, name, nullptr);
    return !g_file_test(path, G_FILE_TEST_EXISTS) ||
           refuse(error, NBODY_ERROR_INPUT,
                  "%s exists and is not this sweep's; choose another folder with -o, or overwrite it with --force",
                  path);
}

Sweep *sweep_open(const char *path, bool creates, bool force, GError **error) {
    if (!sweep_exists(path) && !creates)
        return sweep_read(path, error);
    if (!sweep_exists(path) && !force &&
        !(check_unused(path, list_name, error) && check_unused(path, table_name, error)))
        return nullptr;
    g_autofree char *lock_path = g_build_filename(path, ".nbody-lock", nullptr);
    int lock =
        g_mkdir_with_parents(path, 0777) == 0 ? open(lock_path, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0666) : -1;
    if (lock < 0) {
        g_set_error(error, NBODY_ERROR, NBODY_ERROR_INPUT, "cannot write in %s: %s", path, g_strerror(errno));
        return nullptr;
    }
    flock(lock, LOCK_EX); // a file system without locks is used without them
    json_t *root = load_list(path);
    return sweep_create(path, lock, root ? root : json_pack("{sis[]}", "nbody_sweep", SWEEP_FORMAT, "members"));
}

void sweep_close(Sweep *sweep) {
    if (sweep->lock >= 0)
        close(sweep->lock);
    json_decref(sweep->root);
    g_free(sweep->path);
    g_free(sweep);
}

// The number or word that a key such as "field.electric.z" has in the job, or null.
static json_t *find_value(json_t *tree, const char *key) {
    g_auto(GStrv) parts = g_strsplit(key, ".", -1);
    for (char **part = parts; *part; part++) {
        size_t index = **part >= 'x' ? (size_t)(**part - 'x') : g_ascii_strtoull(*part, nullptr, 10);
        tree = json_is_array(tree) ? json_array_get(tree, index) : json_object_get(tree, *part);
    }
    return json_is_array(tree) || json_is_object(tree) ? nullptr : tree;
}

json_t *sweep_add(Sweep *sweep, char *const *settings, size_t count, const Nbody__Job *job) {
    g_autoptr(json_t) tree = json_from_message(job);
    json_t *texts = json_object(), *values = json_object();
    for (size_t i = 0; i < count; i++) {
        g_auto(GStrv) sides = g_strsplit(settings[i], "=", 2);
        if (g_strv_length(sides) != 2)
            continue;
        json_t *value = find_value(tree, sides[0]);
        json_object_set_new(texts, sides[0], json_string(sides[1]));
        json_object_set(values, sides[0], value ? value : json_object_get(texts, sides[0]));
    }
    json_t *member = json_pack("{soso}", "settings", texts, "values", values);
    json_array_append_new(sweep->members, member);
    return member;
}

void sweep_add_attempt(json_t *member, uint64_t id, const char *identity) {
    json_object_update_missing_new(member, json_pack("{s[]}", "jobs"));
    json_array_append_new(json_object_get(member, "jobs"),
                          json_pack("{sIss}", "id", (json_int_t)id, "identity", identity));
}

char **sweep_settings(const Sweep *sweep, size_t member) {
    g_autoptr(GStrvBuilder) settings = g_strv_builder_new();
    const char *key;
    json_t *text;
    json_object_foreach(json_object_get(json_array_get(sweep->members, member), "settings"), key, text) {
        g_autofree char *setting = g_strconcat(key, "=", json_string_value(text), nullptr);
        g_strv_builder_add(settings, setting);
    }
    return g_strv_builder_end(settings);
}

char *sweep_member_path(const Sweep *sweep, size_t member) {
    g_autofree char *name = g_strdup_printf("%zu", member);
    return g_build_filename(sweep->path, name, nullptr);
}

static void flatten(json_t *row, const char *prefix, json_t *value) {
    const char *key;
    size_t index;
    json_t *part;
    if (!json_is_object(value) && !json_is_array(value) && !json_object_get(row, prefix))
        json_object_set(row, prefix, value);
    json_object_foreach(value, key, part) {
        g_autofree char *path = g_strconcat(prefix, *prefix ? "." : "", key, nullptr);
        flatten(row, path, part);
    }
    json_array_foreach(value, index, part) {
        g_autofree char *path = json_array_size(value) == 3 && json_is_number(part)
                                    ? g_strdup_printf("%s.%c", prefix, "xyz"[index])
                                    : g_strdup_printf("%s.%zu", prefix, index);
        flatten(row, path, part);
    }
}

json_t *sweep_row(const Sweep *sweep, size_t member) {
    static const char *const left_out[] = {"owner",   "uid",   "settings", "sweep",       "submitted",
                                           "started", "ended", "format",   "stored_bytes"};
    json_t *row = json_pack("{sI}", "member", (json_int_t)member);
    json_object_update(row, json_object_get(json_array_get(sweep->members, member), "values"));
    g_autofree char *path = sweep_member_path(sweep, member);
    g_autoptr(json_t) summary = json_load_in(path, "summary.json");
    if (!json_is_object(summary)) {
        json_object_set_new(row, "state", json_string("queued"));
        return row;
    }
    for (size_t i = 0; i < G_N_ELEMENTS(left_out); i++)
        json_object_del(summary, left_out[i]);
    flatten(row, "", summary);
    return row;
}

static void append_value(GString *text, const json_t *value) {
    if (json_is_integer(value))
        g_string_append_printf(text, "%" JSON_INTEGER_FORMAT ",", json_integer_value(value));
    else if (json_is_real(value))
        csv_append_number(text, json_real_value(value));
    else
        csv_append_text(text, json_is_string(value)    ? json_string_value(value)
                              : json_is_boolean(value) ? json_is_true(value) ? "true" : "false"
                                                       : "");
}

static char *table_text(const Sweep *sweep) {
    g_autoptr(json_t) rows = json_array();
    g_autoptr(json_t) columns = json_pack("{sn}", "member");
    for (size_t i = 0; i < json_array_size(sweep->members); i++) {
        json_array_append_new(rows, sweep_row(sweep, i));
        json_object_update_missing(columns, json_array_get(rows, i));
    }
    GString *text = g_string_new(nullptr);
    for (size_t line = 0; line <= json_array_size(rows); line++) {
        const char *key;
        json_t *unused;
        json_object_foreach(columns, key, unused) {
            if (line == 0)
                csv_append_text(text, key);
            else
                append_value(text, json_object_get(json_array_get(rows, line - 1), key));
        }
        text->str[text->len - 1] = '\n';
    }
    return g_string_free(text, false);
}

static bool save_text(const Sweep *sweep, const char *name, char *text, GError **error) {
    g_autofree char *path = g_build_filename(sweep->path, name, nullptr);
    bool saved = g_file_set_contents(path, text, -1, error);
    g_free(text);
    return saved;
}

bool sweep_save(const Sweep *sweep, GError **error) {
    return save_text(sweep, list_name, json_text(sweep->root), error) &&
           save_text(sweep, table_name, table_text(sweep), error);
}
