// A picture in the making: a script for gnuplot, with its data in line.
#pragma once

#include "client/plot/display_unit.h"

// Where pictures go, and what has gone there.
typedef struct {
    const char *folder;
    bool force;
    GPtrArray *paths;
} Gallery;

typedef struct {
    char *file_name;
    GString *script;
    GString *curves, *points; // the clauses of the `plot` command to come, and their data
} Figure;

// A name that ends in .gif makes an animation, with a frame for each plot or multiplot.
Figure *figure_create(const char *file_name, int width, int height);
void figure_free(Figure *figure);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Figure, figure_free)

// Adds a line to the script. A user's text must have been through figure_quote.
void figure_command(Figure *figure, const char *format, ...) G_GNUC_PRINTF(2, 3);

// The text as a string that gnuplot shows and never runs.
char *figure_quote(const char *format, ...) G_GNUC_PRINTF(1, 2);

// "set SETTING TEXT", as for a title.
void figure_label(Figure *figure, const char *setting, const char *format, ...) G_GNUC_PRINTF(3, 4);

constexpr int COLOUR_BLACK = 6; // the last, after which the colours repeat

// Starts a curve. `style` follows gnuplot's `with`; `title` is null to stay out of the key.
void figure_curve(Figure *figure, const char *title, const char *style, size_t colour);
void figure_point(Figure *figure, double x, double y, double error);

// Draws the curves, if there are any, and runs gnuplot.
bool figure_save(Figure *figure, Gallery *gallery, GError **error);

// Labels the axis 'x' or 'y': "time (ps)".
void figure_axis(Figure *figure, char axis, const char *name, DisplayUnit unit);
