#include "client/signals.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stddef.h>

static volatile sig_atomic_t pending;
static sigset_t caught;

static void note_signal(int number) {
    pending = number;
}

void signals_catch(void) {
    static const int numbers[] = {SIGINT, SIGTERM, SIGHUP, SIGUSR1};
    struct sigaction action = {.sa_handler = note_signal, .sa_flags = SA_RESTART}, before;
    for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++) {
        sigaction(numbers[i], &action, &before);
        sigaddset(&caught, numbers[i]);
        if (numbers[i] == SIGHUP && before.sa_handler == SIG_IGN) // under nohup
            sigaction(SIGHUP, &before, nullptr);
    }
}

int signals_pending(void) {
    return pending;
}

void signals_dismiss(void) {
    pending = 0;
}

// The signals are blocked between the test and the wait, so that none is slept through.
bool signals_wait(int fd, double seconds) {
    struct pollfd wanted = {.fd = fd, .events = POLLIN};
    struct timespec limit = {(time_t)seconds, (long)((seconds - (double)(time_t)seconds) * 1e9)};
    sigset_t usual;
    sigprocmask(SIG_BLOCK, &caught, &usual);
    int ready = -1;
    for (errno = EINTR; !pending && ready < 0 && errno == EINTR;)
        ready = ppoll(&wanted, 1, seconds < 0 ? nullptr : &limit, &usual);
    sigprocmask(SIG_SETMASK, &usual, nullptr);
    return ready > 0 && !pending;
}

void signals_obey(void) {
    if (!pending)
        return;
    signal(pending, SIG_DFL);
    raise(pending);
}
