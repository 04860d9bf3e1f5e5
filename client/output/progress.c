#include "client/output/progress.h"

#include "client/output/json.h"
#include "client/output/terminal.h"

#include <inttypes.h>
#include <math.h>
#include <sys/ioctl.h>
#include <unistd.h>

constexpr int BAR_CELLS = 20;
constexpr int DEFAULT_COLUMNS = 80;
constexpr double FIRST_LINE_SECONDS = 1;
constexpr double LONGEST_LINE_SECONDS = 300;
constexpr double RATE_WINDOW_SECONDS = 0.5;
static const Nbody__Progress no_progress = NBODY__PROGRESS__INIT;

static void update_rate(ProgressView *view, const Nbody__Progress *progress) {
    double elapsed = progress->running - view->sample_running;
    bool went_back = elapsed < 0 || progress->steps < view->sample_steps; // to a checkpoint
    bool is_due = elapsed >= RATE_WINDOW_SECONDS &&
                  (progress->steps > view->sample_steps || progress->fraction > view->sample_fraction);
    if (!went_back && elapsed > 0 && (is_due || view->sample_steps == 0)) {
        view->rate = (double)(progress->steps - view->sample_steps) / elapsed;
        view->pace = (progress->fraction - view->sample_fraction) / elapsed;
    }
    if (went_back || is_due) {
        view->sample_running = progress->running;
        view->sample_steps = progress->steps;
        view->sample_fraction = progress->fraction;
    }
}

static void describe(GString *line, const ProgressView *view, const Nbody__JobInfo *info) {
    const Nbody__Progress *progress = info->progress ? info->progress : &no_progress;
    g_string_append_printf(line, "%3.0f%%  ", 100 * progress->fraction);
    if (progress->has_replicas_ended) // each is at a step of its own
        g_string_append_printf(line, "%" PRIu32 " replicas done", progress->replicas_ended);
    else
        g_string_append_printf(line, "step %" PRIu64, progress->steps);
    if (progress->has_particles)
        g_string_append_printf(line, "  %" PRIu64 " particles", progress->particles);
    if (info->state != NBODY__JOB_INFO__STATE__RUNNING) {
        g_autofree char *state = enum_word(&nbody__job_info__state__descriptor, info->state);
        g_string_append_printf(line, "  %s", state);
        return;
    }
    if (view->rate > 0 && !progress->has_replicas_ended)
        g_string_append_printf(line, view->rate < 100 ? "  %.3g steps/s" : "  %.0f steps/s", view->rate);
    if (view->pace > 0) { // the recent one, since the steps of a growing population get longer
        g_autofree char *left = terminal_duration(MAX(1 - progress->fraction, 0) / view->pace);
        g_string_append_printf(line, "  %s left", left);
    }
}

static void draw_bar(ProgressView *view, const Nbody__JobInfo *info) {
    struct winsize size;
    int columns = ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col ? size.ws_col : DEFAULT_COLUMNS;
    g_autoptr(GString) text = g_string_new(nullptr);
    describe(text, view, info);
    int cells = CLAMP(columns - (int)text->len - 4, 0, BAR_CELLS);
    int filled = info->progress ? (int)(CLAMP(info->progress->fraction, 0, 1) * cells) : 0;
    g_autofree char *bar = g_strnfill((size_t)filled, '#');
    fprintf(stderr, "\r[%-*s] %.*s\033[K", cells, bar, MAX(columns - cells - 4, 0), text->str);
    view->has_bar = true;
}

void progress_clear(ProgressView *view) {
    if (view->has_bar)
        fputs("\r\033[K", stderr);
    view->has_bar = false;
}

// Taking turns on the device is not news; a pause, or a reason for being held, is.
static void announce(ProgressView *view, const Nbody__JobInfo *info) {
    bool takes_turns = info->state <= NBODY__JOB_INFO__STATE__RUNNING && view->state == NBODY__JOB_INFO__STATE__RUNNING;
    unsigned reason_hash = info->reason ? g_str_hash(info->reason) : 0;
    if (view->has_started && (takes_turns || info->state == view->state) && reason_hash == view->reason_hash)
        return;
    progress_clear(view);
    g_autofree char *state = enum_word(&nbody__job_info__state__descriptor, info->state);
    bool has_device = info->state == NBODY__JOB_INFO__STATE__RUNNING && info->device;
    terminal_note("job %" PRIu64 " is %s%s%s%s%s", info->id, state, has_device ? " on " : "",
                  has_device ? info->device : "", info->reason ? ": " : "", info->reason ? info->reason : "");
    view->state = info->state;
    view->reason_hash = reason_hash;
}

void progress_show(ProgressView *view, const Nbody__JobInfo *info) {
    if (info->state >= NBODY__JOB_INFO__STATE__DONE)
        return;
    announce(view, info);
    double now = (double)g_get_monotonic_time() / G_USEC_PER_SEC;
    if (!view->has_started) {
        view->line_interval = FIRST_LINE_SECONDS;
        view->next_line = now + FIRST_LINE_SECONDS;
        view->has_started = true;
    }
    update_rate(view, info->progress ? info->progress : &no_progress);
    if (isatty(STDERR_FILENO) && g_strcmp0(g_getenv("TERM"), "dumb") != 0) {
        draw_bar(view, info);
    } else if (now >= view->next_line) {
        g_autoptr(GString) line = g_string_new(nullptr);
        describe(line, view, info);
        terminal_note("job %" PRIu64 ": %s", info->id, line->str);
        view->line_interval = MIN(view->line_interval * 1.5, LONGEST_LINE_SECONDS);
        view->next_line = now + view->line_interval;
    }
}

void progress_report(const Nbody__JobInfo *info) {
    const Nbody__Progress *progress = info->progress ? info->progress : &no_progress;
    g_autofree char *state = enum_word(&nbody__job_info__state__descriptor, info->state);
    g_autofree char *duration = terminal_duration(progress->running);
    g_autofree char *particles =
        progress->has_particles ? g_strdup_printf(", %" PRIu64 " particles", progress->particles) : g_strdup("");
    terminal_note("job %" PRIu64 " %s (%" PRIu64 " steps%s, %s)%s%s", info->id, state, progress->steps, particles,
                  duration, info->reason ? ": " : "", info->reason ? info->reason : "");
    if (progress->gain && isnan(progress->gain->error))
        terminal_note("job %" PRIu64 ": gain %.6g", info->id, progress->gain->mean);
    else if (progress->gain)
        terminal_note("job %" PRIu64 ": gain %.6g +- %.3g", info->id, progress->gain->mean, progress->gain->error);
    if (info->note)
        terminal_note("job %" PRIu64 ": %s", info->id, info->note);
    for (size_t i = 0; i < progress->n_notes; i++)
        terminal_note("job %" PRIu64 ": %s", info->id, progress->notes[i]);
}
