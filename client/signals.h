// Lets a command finish what it is writing before a signal ends it.
#pragma once

// From now on SIGINT, SIGTERM, SIGHUP and SIGUSR1 are only noted.
void signals_catch(void);

// The signal that is yet to be dealt with, or 0.
int signals_pending(void);
void signals_dismiss(void);

// Waits until `fd`, which may be -1, can be read. Gives false if a signal is pending or the time is up first.
// A negative time has no end.
bool signals_wait(int fd, double seconds);

// Ends the process by the pending signal, if there is one, so that a shell loop round it stops too.
void signals_obey(void);
