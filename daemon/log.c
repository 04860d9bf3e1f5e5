#include "daemon/log.h"

#include <stdio.h>
#include <time.h>

static int least_priority = LOG_INFO;

void log_limit(int priority) {
    least_priority = priority;
}

void log_line(int priority, const char *format, ...) {
    if (priority > least_priority)
        return;
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    // A reason can quote a user's text, which must not forge a line or drive a terminal.
    g_autofree char *escaped = g_strescape(text, "\"\\");

    char prefix[32] = "nbodyd: ";
    struct tm calendar;
    time_t now = time(nullptr);
    if (g_log_writer_is_journald(fileno(stderr)))
        g_snprintf(prefix, sizeof prefix, "<%d>", priority);
    else if (least_priority >= LOG_INFO)
        (void)strftime(prefix, sizeof prefix, "%FT%TZ ", gmtime_r(&now, &calendar));
    (void)fprintf(stderr, "%s%s\n", prefix, escaped);
}
