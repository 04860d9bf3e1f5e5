// The worker owns one device and runs one job at a time on it, as the daemon orders. Only the daemon starts it:
//     nbody-worker auto|cuda|cpu DEVICE-INDEX CPU-THREADS
#include "daemon/worker/cgroup.h"
#include "daemon/worker/turn.h"

#include <linux/sched/types.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

constexpr uint64_t SLICE_NANOSECONDS = 5000000; // Linux gives 3 ms at most by default

static void want_fault([[maybe_unused]] int signal_number) {
    fault_wanted = true;
}

static void set_up_signals(void) {
    // If the daemon died before this call, the first report finds the channel closed.
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    // A terminal, systemd or Slurm may signal every process at once. The daemon then orders a checkpoint.
    const int ignored[] = {SIGTERM, SIGINT, SIGHUP, SIGPIPE, SIGXFSZ};
    for (size_t i = 0; i < G_N_ELEMENTS(ignored); i++)
        (void)signal(ignored[i], SIG_IGN);
    (void)signal(SIGUSR1, want_fault);
}

// So that a job does not keep the daemon, or the client that submitted it, off a processor. A batch task takes it from
// no one as it wakes, and from Linux 6.12 on, tasks with shorter slices go first. Its share of the time stays the same.
static void give_way(void) {
    struct sched_attr wanted = {.size = sizeof wanted,
                                .sched_policy = SCHED_BATCH,
                                .sched_nice = getpriority(PRIO_PROCESS, 0),
                                .sched_runtime = SLICE_NANOSECONDS};
    syscall(SYS_sched_setattr, 0, &wanted, 0);
}

static Device *open_and_report(const char *backend, int index, int threads) {
    g_autoptr(GError) error = nullptr;
    int gpus = g_str_equal(backend, "cpu") ? 0 : device_count_gpus(&error);
    bool cuda = gpus != 0 || g_str_equal(backend, "cuda");
    Device *device =
        error ? nullptr
              : device_open(cuda ? BACKEND_CUDA : BACKEND_CPU, index, threads, cgroup_memory_limit("/"), &error);

    Nbody__Report report = NBODY__REPORT__INIT;
    report.kind = device ? NBODY__REPORT__KIND__READY : NBODY__REPORT__KIND__UNUSABLE;
    report.backend = cuda ? "cuda" : "cpu";
    SET_FIELD(&report, gpus, MAX(gpus, 0));
    if (device) {
        report.device = (char *)device_name(device);
        SET_FIELD(&report, memory, device_memory(device));
    } else if (error) {
        report.text = error->message;
    }
    report_send(&report);
    return device;
}

int main(int argc, char **argv) {
    if (argc != 4) {
        (void)fputs("nbody-worker is started by nbodyd, not by hand\n", stderr);
        return 2;
    }
    set_up_signals();
    give_way();
    Device *device = open_and_report(argv[1], (int)strtol(argv[2], nullptr, 10), (int)strtol(argv[3], nullptr, 10));
    if (!device)
        return 1;
    // The daemon closes the channel of a worker that has been idle, and the exit gives the device's memory back.
    for (Nbody__Order *order; (order = frame_receive(WORKER_CHANNEL_FD, &nbody__order__descriptor, nullptr));) {
        if (order->assignment && !turn_take(device, order))
            _exit(1);
        frame_free(order);
    }
    device_close(device);
    return 0;
}
