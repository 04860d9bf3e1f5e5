#include "daemon/config.h"

#include "daemon/common.h"

#include <math.h>
#include <string.h>

const Setting config_settings[] = {
    {"daemon", "socket", offsetof(Config, socket), "/run/nbodyd/nbodyd.sock", VALUE_TEXT, true},
    {"daemon", "socket_group", offsetof(Config, socket_group), "", VALUE_TEXT, false},
    {"daemon", "socket_mode", offsetof(Config, socket_mode), "0660", VALUE_MODE, true},
    {"daemon", "state_dir", offsetof(Config, state_dir), "/var/lib/nbodyd", VALUE_TEXT, true},
    {"daemon", "admin_group", offsetof(Config, admin_group), "", VALUE_TEXT, false},
    {"daemon", "backend", offsetof(Config, backend), "auto", VALUE_BACKEND, true},
    {"daemon", "cpu_workers", offsetof(Config, cpu_workers), "1", VALUE_COUNT, true},
    {"daemon", "cpu_threads", offsetof(Config, cpu_threads), "0", VALUE_COUNT, false},
    {"daemon", "time_slice", offsetof(Config, policy.time_slice), "5 s", VALUE_TIME, true},
    {"daemon", "half_life", offsetof(Config, policy.half_life), "10 min", VALUE_TIME, true},
    {"daemon", "checkpoint_interval", offsetof(Config, checkpoint_interval), "30 s", VALUE_TIME, true},
    {"daemon", "idle_timeout", offsetof(Config, idle_timeout), "60 s", VALUE_TIME, true},
    {"daemon", "hang_timeout", offsetof(Config, hang_timeout), "60 s", VALUE_TIME, true},
    {"daemon", "worker_failures", offsetof(Config, worker_failures), "3", VALUE_COUNT, true},
    {"daemon", "keep_free", offsetof(Config, keep_free), "512 MB", VALUE_SIZE, false},
    {"daemon", "retention", offsetof(Config, retention), "0", VALUE_TIME, false},
    {"limits", "jobs", offsetof(Config, max_jobs), "10000", VALUE_COUNT, false},
    {"limits", "stored", offsetof(Config, max_stored), "100 GB", VALUE_SIZE, false},
    {"limits", "connections", offsetof(Config, max_connections), "256", VALUE_COUNT, false},
    {"limits", "run_time", offsetof(Config, max_run_time), "0", VALUE_TIME, false},
    {"limits", "device_memory", offsetof(Config, max_device_memory), "0", VALUE_SIZE, false},
    {},
};

static const struct {
    ValueKind kind;
    const char *name;
    double scale;
} units[] = {
    {VALUE_TIME, "ms", 1e-3},    {VALUE_TIME, "s", 1},        {VALUE_TIME, "min", 60},     {VALUE_TIME, "h", 3600},
    {VALUE_TIME, "d", 86400},    {VALUE_SIZE, "B", 1},        {VALUE_SIZE, "kB", 1e3},     {VALUE_SIZE, "MB", 1e6},
    {VALUE_SIZE, "GB", 1e9},     {VALUE_SIZE, "TB", 1e12},    {VALUE_SIZE, "KiB", 0x1p10}, {VALUE_SIZE, "MiB", 0x1p20},
    {VALUE_SIZE, "GiB", 0x1p30}, {VALUE_SIZE, "TiB", 0x1p40},
};

static const char *const expected[] = {
    [VALUE_TEXT] = "a path",
    [VALUE_BACKEND] = "auto, cuda or cpu",
    [VALUE_MODE] = "an octal mode such as 0660",
    [VALUE_COUNT] = "a whole number",
    [VALUE_SIZE] = "a size such as 20 GB",
    [VALUE_TIME] = "a time such as 30 s, 10 min, 2 h or 90 d",
    [VALUE_WEIGHT] = "a number",
};

// NaN if the text is not a number of this kind.
static double parse_number(ValueKind kind, const char *text) {
    char *unit;
    double value = kind == VALUE_MODE ? (double)g_ascii_strtoull(text, &unit, 8) : g_ascii_strtod(text, &unit);
    if (unit == text || (kind == VALUE_COUNT && value != floor(value)) || (kind == VALUE_MODE && value > 0777))
        return NAN;
    unit += strspn(unit, " ");
    for (size_t i = 0; i < G_N_ELEMENTS(units); i++)
        if (units[i].kind == kind && g_str_equal(units[i].name, unit))
            return value * units[i].scale;
    return *unit ? NAN : value;
}

static bool parse_value(const Setting *setting, const char *text, void *value, GError **error) {
    bool good;
    if (setting->kind == VALUE_TEXT || setting->kind == VALUE_BACKEND) {
        good = setting->kind == VALUE_TEXT ? *text || !setting->positive
                                           : g_strv_contains((const char *[]){"auto", "cuda", "cpu", nullptr}, text);
        text_replace(value, text);
    } else {
        double number = parse_number(setting->kind, text);
        good = (setting->positive ? number > 0 : number >= 0) && number < 0x1p62;
        if (good && (setting->kind == VALUE_TIME || setting->kind == VALUE_WEIGHT))
            *(double *)value = number;
        else if (good)
            *(uint64_t *)value = (uint64_t)ceil(number);
    }
    return good ||
           refuse(error, NBODY_ERROR_INPUT, "%s is '%s', but must be %s%s", setting->key, text, expected[setting->kind],
                  setting->positive && setting->kind >= VALUE_COUNT ? ", above 0" : "");
}

bool config_set(Config *config, const char *section, const char *key, const char *text, GError **error) {
    if (g_str_equal(section, "weights")) {
        double *weight = g_new0(double, 1);
        g_hash_table_insert(config->weights, g_strdup(key), weight);
        return parse_value(&(Setting){.key = key, .kind = VALUE_WEIGHT, .positive = true}, text, weight, error);
    }
    for (const Setting *setting = config_settings; setting->key; setting++)
        if (g_str_equal(setting->section, section) && g_str_equal(setting->key, key))
            return parse_value(setting, text, (char *)config + setting->offset, error);
    return refuse(error, NBODY_ERROR_INPUT, "there is no key '%s' in [%s]", key, section);
}

void config_init(Config *config, bool private_daemon) {
    *config = (Config){.private_daemon = private_daemon,
                       .weights = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free)};
    for (const Setting *setting = config_settings; setting->key; setting++)
        parse_value(setting, setting->initial, (char *)config + setting->offset, nullptr);
    if (private_daemon)
        config->max_jobs = config->max_stored = config->keep_free = 0;
}

bool config_read(Config *config, const char *path, GError **error) {
    g_autofree char *contents = nullptr;
    size_t size;
    if (!g_file_get_contents(path, &contents, &size, error))
        return false;
    g_autoptr(GKeyFile) file = g_key_file_new();
    bool good = g_key_file_load_from_data(file, contents, size, G_KEY_FILE_NONE, error);
    g_auto(GStrv) sections = g_key_file_get_groups(file, nullptr);
    for (char **section = sections; good && *section; section++) {
        g_auto(GStrv) keys = g_key_file_get_keys(file, *section, nullptr, nullptr);
        for (char **key = keys; good && *key; key++) {
            g_autofree char *text = g_key_file_get_value(file, *section, *key, nullptr);
            good = config_set(config, *section, *key, g_strstrip(text), error);
        }
    }
    if (!good)
        g_prefix_error(error, "%s: ", path);
    return good;
}
