// One line an event on standard error. Under systemd a line starts with its priority, and the journal adds the time.
#pragma once

#include <glib.h>
#include <syslog.h>

// Drops lines that matter less than `priority`.
void log_limit(int priority);
void log_line(int priority, const char *format, ...) G_GNUC_PRINTF(2, 3);
