// Decides which job each device runs. share.c has the policy.
#include "daemon/supervisor.h"

// Small jobs end faster than a slow disk commits them, and their results wait in memory meanwhile.
constexpr int MAX_COMMITTING = 128;

void scheduler_charge(Service *service) {
    double now = seconds_monotonic();
    double seconds = now - service->charged_at;
    service->charged_at = now;
    for (size_t i = 0; i < service->users->len; i++) {
        User *user = service->users->pdata[i];
        unsigned devices = 0;
        for (size_t j = 0; j < service->workers->len; j++) {
            Worker *worker = service->workers->pdata[j];
            if (!worker->entry || worker->entry->user != user)
                continue;
            devices++;
            worker->busy_seconds += seconds;
            worker->entry->stored->device_seconds += seconds;
        }
        user->device_seconds += devices * seconds;
        share_advance(&user->share, seconds, devices, service->config.policy);
        bool has_work = devices > 0 || (g_tree_nnodes(user->runnable) > 0 && !user_hold(user));
        share_set_work(&user->share, has_work, now, service->config.policy);
    }
}

static Entry *first_job(const User *user) {
    return g_tree_node_value(g_tree_node_first(user->runnable));
}

// The user with the best claim, and how many jobs could run.
static User *next_user(const Service *service, size_t *waiting) {
    User *best = nullptr;
    *waiting = 0;
    for (size_t i = 0; i < service->users->len; i++) {
        User *user = service->users->pdata[i];
        if (g_tree_nnodes(user->runnable) == 0 || user_hold(user))
            continue;
        *waiting += g_tree_nnodes(user->runnable);
        if (!best || share_precedes(&user->share, &best->share))
            best = user;
    }
    return best;
}

static void enforce_limits(Worker *worker) {
    const Service *service = worker->service;
    Entry *entry = worker->entry;
    double limit = service->config.max_run_time;
    if (limit > 0 && entry->stored->device_seconds > limit && !state_has_ended(entry->goal)) {
        g_autofree char *reason = g_strdup_printf(
            "it has had the %g s of device time that a job may have; an admin can raise run_time", limit);
        entry_set_goal(entry, STATE(FAILED), reason);
    } else if (service->stopping || service->draining || user_hold(entry->user)) {
        worker_stop_job(worker, NBODY__ORDER__STOP__INTERRUPT);
    }
}

static bool is_idle(const Worker *worker) {
    return worker->phase == WORKER_READY && !worker->entry;
}

static bool may_spawn(const Worker *worker) {
    return worker->phase == WORKER_ABSENT && seconds_monotonic() >= worker->retry_at;
}

static void close_parked_jobs(Service *service) {
    Worker *closer = service->closer;
    if (service->to_close.length == 0)
        return;
    Entry *entry = g_queue_peek_head(&service->to_close);
    if (is_idle(closer))
        worker_assign(closer, entry);
    else if (may_spawn(closer))
        worker_spawn(closer);
    else if (closer->phase == WORKER_ABSENT)
        entry_commit(entry, entry->goal, nullptr);
}

// Returns how many jobs are left waiting with no device on its way to them.
static size_t fill_devices(Service *service) {
    size_t waiting;
    User *user = next_user(service, &waiting);
    for (size_t i = 0; user && i < service->workers->len; i++) {
        Worker *worker = service->workers->pdata[i];
        if (!is_idle(worker))
            continue;
        worker->on_credit = user->share.arrived_at > 0;
        worker_assign(worker, first_job(user));
        user = next_user(service, &waiting);
    }
    for (size_t i = 0; waiting > 0 && i < service->workers->len; i++) {
        Worker *worker = service->workers->pdata[i];
        if (may_spawn(worker))
            worker_spawn(worker);
        bool is_coming = worker->phase == WORKER_STARTING && !worker->error;
        waiting -= is_coming || (worker->entry && worker->stop != NBODY__ORDER__STOP__NONE);
    }
    return waiting;
}

static Tenure tenure_on(const Worker *worker) {
    double load_seconds = worker->started_at - worker->assigned_at;
    return (Tenure){worker->service->charged_at - worker->started_at,
                    load_seconds + worker->entry->stored->save_seconds, worker->on_credit};
}

static void preempt(Service *service) {
    size_t waiting;
    User *user = next_user(service, &waiting);
    bool fresh = !first_job(user)->info->has_started;
    Worker *victim = nullptr;
    for (size_t i = 0; i < service->workers->len; i++) {
        Worker *worker = service->workers->pdata[i];
        if (!worker->entry || worker->started_at == 0)
            continue;
        // One switch at a time: the device that it frees may be all that this user needs.
        if (worker->stop != NBODY__ORDER__STOP__NONE)
            return;
        const Share *holder = &worker->entry->user->share;
        if (share_preempts(&user->share, fresh, holder, tenure_on(worker), service->config.policy) &&
            (!victim || share_precedes(&victim->entry->user->share, holder)))
            victim = worker;
    }
    if (!victim)
        return;
    share_pay_for_switch(&user->share, &victim->entry->user->share, tenure_on(victim));
    worker_stop_job(victim, NBODY__ORDER__STOP__YIELD);
}

void scheduler_run(Service *service) {
    scheduler_charge(service);
    Worker *worker;
    for (size_t i = 0; (worker = worker_at(service, i)); i++) {
        if (worker->entry && worker != service->closer)
            enforce_limits(worker);
        else if (service->stopping || (service->draining && service->serving && worker != service->closer))
            worker_dismiss(worker);
    }
    if (!service->serving || service->stopping)
        return;
    close_parked_jobs(service);
    if (!service->draining && service->committing < MAX_COMMITTING && fill_devices(service) > 0)
        preempt(service);
}
