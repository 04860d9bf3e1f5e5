// The daemon's settings. docs/administration.md says what each means.
#pragma once

#include "daemon/share.h"
#include "proto/error.h"

#include <stdint.h>

#define CONFIG_PATH "/etc/nbodyd/nbodyd.conf"

// Times are in seconds and sizes in bytes. A limit of 0 is no limit.
typedef struct {
    bool private_daemon; // serves one client, on standard input
    char *socket;
    char *socket_group;
    uint64_t socket_mode;
    char *state_dir;
    char *admin_group;
    char *backend;
    uint64_t cpu_workers;
    uint64_t cpu_threads;
    Policy policy;
    double checkpoint_interval;
    double idle_timeout;
    double hang_timeout;
    uint64_t worker_failures;
    uint64_t keep_free;
    double retention;

    uint64_t max_jobs; // these are per user
    uint64_t max_stored;
    uint64_t max_connections;
    double max_run_time; // these are per job
    uint64_t max_device_memory;

    GHashTable *weights; // user name or uid -> double
} Config;

typedef enum { VALUE_TEXT, VALUE_BACKEND, VALUE_MODE, VALUE_COUNT, VALUE_SIZE, VALUE_TIME, VALUE_WEIGHT } ValueKind;

typedef struct {
    const char *section;
    const char *key;
    size_t offset; // in a Config
    const char *initial;
    ValueKind kind;
    bool positive;
} Setting;

// It ends with one that has no key.
extern const Setting config_settings[];

void config_init(Config *config, bool private_daemon);
bool config_read(Config *config, const char *path, GError **error);
bool config_set(Config *config, const char *section, const char *key, const char *text, GError **error);
