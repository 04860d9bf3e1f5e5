// The workers' processes: starting them, watching them, and seeing them go.
#include "daemon/supervisor.h"

#include "daemon/log.h"

#include <string.h>
#include <unistd.h>

// Loading, and waiting for the disk, give no heartbeat, so they may take this many times the hang timeout.
constexpr double PATIENCE = 10;
constexpr double RESTART_SECONDS = 5;

// An admin or the kernel sends SIGKILL, and most often the job is not the reason.
constexpr double BLAME_FOR_SIGKILL = 0.2;

static Worker *worker_new(Service *service, const char *backend, unsigned index) {
    Worker *worker = g_new(Worker, 1);
    *worker = (Worker){.service = service, .backend = g_strdup(backend), .index = index};
    return worker;
}

// Keeps the first cause, since the later ones follow from it.
static void set_cause(Worker *worker, const char *cause, double blame) {
    if (worker->cause)
        return;
    worker->cause = g_strdup(cause);
    worker->blame = blame;
}

static void kill_worker(Worker *worker, const char *cause) {
    set_cause(worker, cause, 1);
    worker->phase = WORKER_LEAVING;
    if (!worker->exited)
        uv_process_kill(&worker->process, SIGKILL);
}

static void add_other_devices(Service *service, const Nbody__Report *report) {
    uint64_t count = g_str_equal(report->backend, "cuda") ? report->gpus : service->config.cpu_workers;
    for (unsigned index = 1; index < count && !service->config.private_daemon; index++) {
        g_ptr_array_add(service->workers, worker_new(service, report->backend, index));
        worker_spawn(service->workers->pdata[index]);
    }
}

static void take_first_report(Worker *worker, const Nbody__Report *report) {
    Service *service = worker->service;
    bool first = !service->serving && worker == service->workers->pdata[0];
    text_replace(&worker->backend, report->backend);
    if (first && service->workers->len == 1)
        add_other_devices(service, report);
    if (report->kind == NBODY__REPORT__KIND__UNUSABLE) {
        set_cause(worker, report->text, 0);
        return;
    }
    if (!worker->device && worker != service->closer)
        log_line(LOG_INFO, "device %s:%u is %s", worker->backend, worker->index, report->device);
    text_replace(&worker->device, report->device);
    text_replace(&worker->error, nullptr);
    worker->memory = report->memory;
    worker->opened = true;
    if (worker->phase == WORKER_STARTING)
        worker->phase = WORKER_READY;
    if (first)
        service_serve(service);
}

static void on_reports(void *context) {
    Worker *worker = context;
    g_autoptr(GError) error = nullptr;
    for (Nbody__Report *report; (report = channel_next(&worker->channel, &nbody__report__descriptor, &error));) {
        worker->silence = 0;
        worker->patient = report->patient;
        if (report->kind <= NBODY__REPORT__KIND__UNUSABLE)
            take_first_report(worker, report);
        else if (report->kind == NBODY__REPORT__KIND__FAULT)
            kill_worker(worker, report->text);
        else if (worker->entry)
            worker_take_report(worker, report);
        frame_free(report);
        service_wake(worker->service);
    }
    if (error) {
        kill_worker(worker, error->message);
        channel_close(&worker->channel);
    }
}

// A device that does not open is tried again, unless the daemon would then have nothing to offer.
static void note_failed_start(Worker *worker) {
    Service *service = worker->service;
    text_replace(&worker->error, worker->cause);
    worker->retry_at = seconds_monotonic() + RESTART_SECONDS;
    bool was_killed = worker->blame == BLAME_FOR_SIGKILL;
    if (was_killed)
        worker->retry_at = 0;
    if (worker == service->closer || (service->serving && (was_killed || !service->config.private_daemon)))
        return;
    if (was_killed)
        worker_spawn(worker);
    else if (service->workers->len == 1)
        service_fail(service, worker->error);
    else if (worker->index == 0)
        service_serve(service);
}

// Runs when the process has exited and all that it said has been read.
static void on_handle_closed(void *context) {
    Worker *worker = context;
    if (worker->phase != WORKER_LEAVING)
        worker->silence = 0;
    worker->phase = WORKER_LEAVING;
    if (--worker->open_handles > 0)
        return;
    worker->phase = WORKER_ABSENT;
    if (!worker->dismissed)
        set_cause(worker, "the worker exited", 1);
    if (worker->cause) {
        worker->failures++;
        if (worker->service->serving && g_strcmp0(worker->cause, worker->error) != 0)
            log_line(LOG_WARNING, "device %s:%u: %s", worker->backend, worker->index, worker->cause);
    }
    if (worker->entry)
        worker_lose_job(worker);
    if (!worker->opened && !worker->dismissed)
        note_failed_start(worker);
    service_wake(worker->service);
}

static void on_process_closed(uv_handle_t *process) {
    on_handle_closed(process->data);
}

static void on_exit_status(uv_process_t *process, int64_t status, int signal_number) {
    Worker *worker = process->data;
    worker->exited = true;
    // What the worker said last tells more than its exit status does, and may not have been read yet.
    g_autofree char *cause = signal_number ? g_strdup_printf("the worker died: %s", strsignal(signal_number))
                                           : g_strdup_printf("the worker exited with status %d", (int)status);
    if (signal_number || status > 1)
        set_cause(worker, cause, signal_number == SIGKILL ? BLAME_FOR_SIGKILL : 1);
    worker->phase = WORKER_LEAVING;
    uv_close((uv_handle_t *)process, on_process_closed);
}

static unsigned thread_count(const Worker *worker) {
    const Config *config = &worker->service->config;
    if (worker == worker->service->closer)
        return 1;
    if (config->cpu_threads > 0 || config->cpu_workers == 1)
        return config->cpu_threads;
    return MAX(1, g_get_num_processors() / config->cpu_workers);
}

void worker_spawn(Worker *worker) {
    Service *service = worker->service;
    g_clear_pointer(&worker->cause, g_free);
    worker->phase = WORKER_STARTING;
    worker->exited = worker->opened = worker->dismissed = false;
    worker->patient = true;
    worker->silence = 0;
    worker->open_handles = 2;
    channel_init(&worker->channel, &service->loop, on_reports, on_handle_closed, worker);

    g_autofree char *index = g_strdup_printf("%u", worker->index);
    g_autofree char *threads = g_strdup_printf("%u", thread_count(worker));
    uv_stdio_container_t descriptors[] = {
        [WORKER_CHANNEL_FD] = {UV_CREATE_PIPE | UV_READABLE_PIPE | UV_WRITABLE_PIPE,
                               {.stream = (uv_stream_t *)&worker->channel.pipe}},
        [STDOUT_FILENO] = {UV_IGNORE, {}},
        [STDERR_FILENO] = {UV_INHERIT_FD, {.fd = STDERR_FILENO}},
        [WORKER_LOCK_FD] = {UV_INHERIT_FD, {.fd = service->worker_lock}},
    };
    uv_process_options_t options = {.exit_cb = on_exit_status,
                                    .file = service->worker_program,
                                    .args =
                                        (char *[]){service->worker_program, worker->backend, index, threads, nullptr},
                                    .stdio_count = G_N_ELEMENTS(descriptors),
                                    .stdio = descriptors};
    int status = uv_spawn(&service->loop, &worker->process, &options);
    worker->process.data = worker;
    if (status == 0) {
        channel_start(&worker->channel);
        return;
    }
    g_autofree char *cause = g_strdup_printf("cannot start %s: %s", service->worker_program, uv_strerror(status));
    worker->exited = true;
    kill_worker(worker, cause);
    channel_close(&worker->channel);
    uv_close((uv_handle_t *)&worker->process, on_process_closed);
}

void worker_dismiss(Worker *worker) {
    if (worker->entry || worker->phase == WORKER_ABSENT || worker->phase == WORKER_LEAVING)
        return;
    worker->phase = WORKER_LEAVING;
    worker->dismissed = true;
    worker->silence = 0;
    channel_close(&worker->channel);
}

// It is beside the daemon in a build folder, and under libexec once installed.
static char *find_worker_program(void) {
    g_autofree char *self = g_file_read_link("/proc/self/exe", nullptr);
    g_autofree char *folder = g_path_get_dirname(self ? self : "");
    g_autofree char *beside = g_build_filename(folder, "nbody-worker", nullptr);
    if (g_file_test(beside, G_FILE_TEST_EXISTS))
        return g_steal_pointer(&beside);
    return g_canonicalize_filename(WORKER_FOLDER "/nbody-worker", folder);
}

void workers_start(Service *service) {
    service->worker_program = find_worker_program();
    service->closer = worker_new(service, "cpu", 0);
    service->workers = g_ptr_array_new();
    g_ptr_array_add(service->workers, worker_new(service, service->config.backend, 0));
    worker_spawn(service->workers->pdata[0]);
}

Worker *worker_at(const Service *service, size_t index) {
    size_t devices = service->workers->len;
    return index < devices ? service->workers->pdata[index] : index == devices ? service->closer : nullptr;
}

void workers_supervise(Service *service, double seconds) {
    const Config *config = &service->config;
    Worker *worker;
    for (size_t i = 0; (worker = worker_at(service, i)); i++) {
        double silence = worker->silence += seconds;
        if (worker->phase == WORKER_READY && !worker->entry) {
            if (silence > config->idle_timeout)
                worker_dismiss(worker);
        } else if (worker->phase != WORKER_ABSENT &&
                   silence > config->hang_timeout * (worker->patient ? PATIENCE : 1)) {
            g_autofree char *cause = g_strdup_printf("the worker hung: it gave no sign of life for %.0f s", silence);
            kill_worker(worker, cause);
        }
    }
}

bool workers_are_gone(Service *service) {
    const Worker *worker;
    for (size_t i = 0; (worker = worker_at(service, i)); i++)
        if (worker->phase != WORKER_ABSENT)
            return false;
    return true;
}
