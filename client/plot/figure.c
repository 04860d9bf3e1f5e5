#include "client/plot/figure.h"

#include "client/output/folder.h"
#include "client/output/terminal.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

static const char list_name[] = ".nbody-pictures"; // those that may be replaced, a line each

// Okabe and Ito's, which colour-blind readers can tell apart.
static const char *const colours[] = {"#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#303030"};

static const char house_style[] = "set border 3 linecolor '#606060'\n"
                                  "set tics out nomirror scale 0.6, 0.3 textcolor '#303030'\n"
                                  "set grid linetype 1 linecolor '#e6e6e6'\n"
                                  "set key outside right top Left reverse samplen 2 spacing 1.2\n"
                                  "set title font ',14'\n"
                                  "set format '%g'\n";

Figure *figure_create(const char *file_name, int width, int height) {
    Figure *figure = g_new(Figure, 1);
    *figure = (Figure){g_strdup(file_name), g_string_new("set encoding utf8\n"), g_string_new(nullptr),
                       g_string_new(nullptr)};
    figure_command(figure, "set terminal %s noenhanced size %d,%d",
                   g_str_has_suffix(file_name, ".gif") ? "gif animate delay 10 font 'Sans,11'"
                                                       : "pngcairo font 'Sans,12'",
                   width, height);
    g_string_append(figure->script, house_style);
    return figure;
}

void figure_free(Figure *figure) {
    g_free(figure->file_name);
    g_string_free(figure->script, true);
    g_string_free(figure->curves, true);
    g_string_free(figure->points, true);
    g_free(figure);
}

void figure_command(Figure *figure, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    g_string_append_vprintf(figure->script, format, arguments);
    va_end(arguments);
    g_string_append_c(figure->script, '\n');
}

// gnuplot runs backquoted text and expands @macros before it reads escapes, so every mark is written as one.
static char *quote(const char *format, va_list arguments) {
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    g_autofree char *safe = terminal_safe(text);
    GString *quoted = g_string_new("\"");
    for (const unsigned char *at = (unsigned char *)safe; *at; at++)
        g_string_append_printf(quoted, g_ascii_isalnum(*at) ? "%c" : "\\0%03o", *at);
    return g_string_free(g_string_append_c(quoted, '"'), false);
}

char *figure_quote(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char *quoted = quote(format, arguments);
    va_end(arguments);
    return quoted;
}

void figure_label(Figure *figure, const char *setting, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *quoted = quote(format, arguments);
    va_end(arguments);
    figure_command(figure, "set %s %s", setting, quoted);
}

void figure_curve(Figure *figure, const char *title, const char *style, size_t colour) {
    g_autofree char *quoted = figure_quote("%s", title ? title : "");
    if (figure->curves->len)
        g_string_append(figure->points, "e\n");
    g_string_append_printf(figure->curves, "%s '-' using 1:2%s title %s with %s linewidth 2 linecolor '%s'",
                           figure->curves->len ? "," : "plot", strstr(style, "error") ? ":3" : "", quoted, style,
                           colours[colour % G_N_ELEMENTS(colours)]);
}

void figure_point(Figure *figure, double x, double y, double error) {
    g_string_append_printf(figure->points, "%.10g %.10g %.10g\n", x, y, error);
}

// gnuplot warns of much that is harmless, such as a range that it has widened, so only a failure shows its messages.
static bool run_gnuplot(const GString *script, int picture, GError **error) {
    int input = memfd_create("script", MFD_CLOEXEC), messages = memfd_create("messages", MFD_CLOEXEC), status = 0;
    char *command[] = {"gnuplot", "--default-settings", nullptr};
    GPid child;
    bool started = write_fully(input, script->str, script->len) && lseek(input, 0, SEEK_SET) == 0 &&
                   g_spawn_async_with_fds(nullptr, command, nullptr, G_SPAWN_SEARCH_PATH | G_SPAWN_DO_NOT_REAP_CHILD,
                                          nullptr, nullptr, &child, input, picture, messages, nullptr);
    if (started)
        waitpid(child, &status, 0);
    char last[300] = "";
    off_t length = lseek(messages, 0, SEEK_END);
    bool has_message = pread(messages, last, sizeof last - 1, MAX(length - (off_t)sizeof last + 1, 0)) > 0;
    close(input);
    close(messages);
    if (!started)
        return refuse(error, NBODY_ERROR_FAILED, "cannot start gnuplot; install the package gnuplot-nox");
    const char *line = strrchr(g_strchomp(last), '\n');
    return status == 0 || refuse(error, NBODY_ERROR_FAILED, "gnuplot failed: %s",
                                 !has_message ? "it gave no reason"
                                 : line       ? line + 1
                                              : last);
}

static bool claim_name(const Gallery *gallery, const char *name, const char *path, GError **error) {
    g_autofree char *list_path = g_build_filename(gallery->folder, list_name, nullptr);
    g_autofree char *list = nullptr;
    g_file_get_contents(list_path, &list, nullptr, nullptr);
    if (list && strstr(list, name))
        return true;
    if (!gallery->force && g_file_test(path, G_FILE_TEST_EXISTS))
        return refuse(error, NBODY_ERROR_INPUT,
                      "%s exists and is not a picture of nbody's; choose another folder with -o, or use --force", path);
    g_autofree char *longer = g_strconcat(list ? list : "", name, "\n", nullptr);
    return (g_mkdir_with_parents(gallery->folder, 0777) == 0 && g_file_set_contents(list_path, longer, -1, nullptr)) ||
           refuse(error, NBODY_ERROR_INPUT, "cannot write in %s; choose another folder with -o", gallery->folder);
}

bool figure_save(Figure *figure, Gallery *gallery, GError **error) {
    if (figure->curves->len)
        figure_command(figure, "%s\n%se", figure->curves->str, figure->points->str);
    g_autofree char *path = g_build_filename(gallery->folder, figure->file_name, nullptr);
    if (!claim_name(gallery, figure->file_name, path, error))
        return false;
    unlink(path);
    int picture = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (picture < 0)
        return refuse(error, NBODY_ERROR_FAILED, "cannot write %s: %s", path, g_strerror(errno));
    bool drawn = run_gnuplot(figure->script, picture, error);
    close(picture);
    if (drawn)
        g_ptr_array_add(gallery->paths, g_steal_pointer(&path));
    else
        unlink(path);
    return drawn;
}

void figure_axis(Figure *figure, char axis, const char *name, DisplayUnit unit) {
    figure_label(figure, axis == 'x' ? "xlabel" : "ylabel", unit.symbol ? "%s (%s)" : "%s", name, unit.symbol);
}
