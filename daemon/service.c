#include "daemon/service.h"

#include "daemon/log.h"
#include "daemon/requests/requests.h"
#include "daemon/supervisor.h"

#include <grp.h>
#include <sys/statvfs.h>
#include <systemd/sd-daemon.h>
#include <unistd.h>

constexpr int TICK_MILLISECONDS = 250;
constexpr int USAGE_SAVE_SECONDS = 10;

static void on_wake(uv_idle_t *wake) {
    Service *service = wake->data;
    uv_idle_stop(wake);
    scheduler_run(service);
    entries_notify(service);
    drain_answer(service);
    if (service->stopping && workers_are_gone(service))
        uv_stop(&service->loop);
}

void service_wake(Service *service) {
    uv_idle_start(&service->wake, on_wake);
}

void service_check_disk(Service *service) {
    struct statvfs disk;
    service->free_bytes = statvfs(".", &disk) == 0 && disk.f_blocks > 0 ? disk.f_bavail * disk.f_frsize : INT64_MAX;
    bool full = service->free_bytes < service->config.keep_free;
    if (full == service->disk_full)
        return;
    service->disk_full = full;
    if (full) {
        log_line(LOG_WARNING, "the disk of %s is full: jobs are paused until there is room", service->config.state_dir);
    } else {
        log_line(LOG_NOTICE, "the disk has room again");
        store_post(service->store, STORE_TRY, store_refill_reserve, nullptr, nullptr);
    }
    entries_all_changed(service);
}

static void on_tick(uv_timer_t *tick) {
    Service *service = tick->data;
    double now = seconds_monotonic();
    uint64_t watchdog_microseconds;
    if (now >= service->watchdog_due_at && sd_watchdog_enabled(false, &watchdog_microseconds) > 0) {
        sd_notify(false, "WATCHDOG=1");
        service->watchdog_due_at = now + (double)watchdog_microseconds / G_USEC_PER_SEC / 4;
    }
    if (now - service->usage_saved_at >= USAGE_SAVE_SECONDS) {
        service->usage_saved_at = now;
        users_save_usage(service);
    }
    if (service->config.retention > 0 && now >= service->retention_due_at)
        retention_apply(service);
    service_check_disk(service);
    entries_retry_delayed(service);
    // Ticks are counted, not the clock: time spent stopped by Ctrl-Z or a batch system is no worker's silence.
    workers_supervise(service, TICK_MILLISECONDS / 1000.0);
    connections_supervise(service);
    service_wake(service);
}

void service_stop(Service *service) {
    if (service->stopping)
        return;
    service->stopping = true;
    sd_notify(false, "STOPPING=1");
    log_line(LOG_INFO, "stopping");
    service_stop_listening(service);
    service_wake(service);
}

static void report_failure(Service *service, const char *message) {
    service->exit_status = 1;
    // A private daemon's client is waiting for the answer to its Hello, and tells the user itself.
    Nbody__Error error = NBODY__ERROR__INIT;
    error.code = NBODY__ERROR__CODE__FAILED;
    error.message = (char *)message;
    Nbody__Reply reply = REPLY(ERROR, error, &error);
    if (!service->config.private_daemon || service->serving || !frame_send(STDIN_FILENO, &reply.base, nullptr))
        log_line(LOG_ERR, "%s", message);
}

void service_fail(Service *service, const char *message) {
    report_failure(service, message);
    service_stop(service);
}

void service_serve(Service *service) {
    g_autoptr(GError) error = nullptr;
    if (service->stopping)
        return;
    if (!service_listen(service, &error)) {
        service_fail(service, error->message);
        return;
    }
    service->serving = true;
    sd_notify(false, "READY=1");
    log_line(LOG_INFO, "nbodyd " NBODY_VERSION " is ready%s", service->draining ? ", and drained" : "");
    service_wake(service);
}

static void on_signal(uv_signal_t *handle, [[maybe_unused]] int signal_number) {
    service_stop(handle->data);
}

static bool find_admin_group(Service *service, GError **error) {
    const char *name = service->config.admin_group;
    const struct group *group = *name ? getgrnam(name) : nullptr;
    service->admin_gid = group ? (int64_t)group->gr_gid : -1;
    return group || !*name || refuse(error, NBODY_ERROR_INPUT, "admin_group: there is no group '%s'", name);
}

static void start_handles(Service *service) {
    uv_loop_init(&service->loop);
    uv_idle_init(&service->loop, &service->wake);
    uv_timer_init(&service->loop, &service->tick);
    service->wake.data = service->tick.data = service;
    uv_timer_start(&service->tick, on_tick, TICK_MILLISECONDS, TICK_MILLISECONDS);
    const int stopping_signals[] = {SIGTERM, SIGINT};
    // Ctrl-C reaches a private daemon too, but is for its client to act on.
    for (int i = 0; i < (service->config.private_daemon ? 1 : 2); i++) {
        uv_signal_init(&service->loop, &service->signals[i]);
        service->signals[i].data = service;
        uv_signal_start(&service->signals[i], on_signal, stopping_signals[i]);
    }
}

bool service_start(Service *service) {
    g_autoptr(GError) error = nullptr;
    service->started_at = service->charged_at = service->usage_saved_at = seconds_monotonic();
    service->users = g_ptr_array_new();
    service->entries = g_hash_table_new(g_int64_hash, g_int64_equal);
    start_handles(service);
    if (!find_admin_group(service, &error) || !service_recover(service, &error)) {
        report_failure(service, error->message);
        g_clear_pointer(&service->store, store_close);
        return false;
    }
    service_check_disk(service);
    workers_start(service);
    return true;
}

int service_run(Service *service) {
    uv_run(&service->loop, UV_RUN_DEFAULT);
    users_save_usage(service);
    store_close(service->store);
    return service->exit_status;
}
