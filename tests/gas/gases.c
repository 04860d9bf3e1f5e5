#include "tests/gas/gases.h"

#include "tests/fuzz/fuzz.h"

#include <math.h>

// A cross section of `scale` (e - threshold)^power in 1e-20 m2, up to `last` eV.
typedef struct {
    const char *gas, *keyword;
    double parameter, scale, power, last;
    int more_levels; // of an excitation, each 5% above the one before
} Law;

static const Law laws[] = {
    // Reid, Aust. J. Phys. 32 (1979) 231.
    {"Reid", "ELASTIC", 1.37145e-4, 6, 0, 20, 0},
    {"Reid", "EXCITATION", 0.2, 10, 1, 20, 0},
    // Lucas and Saelee, J. Phys. D 8 (1975) 640, with F = 0 and F = 0.5.
    {"LS0", "ELASTIC", 1e-3, 4, -0.5, 500, 0},
    {"LS0", "EXCITATION", 15.6, 0.1, 1, 500, 0},
    {"LS5", "ELASTIC", 1e-3, 4, -0.5, 500, 0},
    {"LS5", "EXCITATION", 15.6, 0.05, 1, 500, 0},
    {"LS5", "IONIZATION", 15.6, 0.05, 1, 500, 0},

    // Every rate of these is the same at all energies, which gives exact answers.
    {"Maxwell", "ELASTIC", 0.01, 10, -0.5, 500, 0},
    {"Heavy", "ELASTIC", 0.002, 30, -0.5, 500, 0},
    {"Sticky", "ELASTIC", 0.01, 10, -0.5, 500, 0},
    {"Sticky", "ATTACHMENT", 0, 0.05, -0.5, 500, 0},
    {"Crowded", "ELASTIC", 0.01, 10, -0.5, 500, 0},
    {"Crowded", "ATTACHMENT", 0, 0.05e-19, -0.5, 500, 0}, // three-body
    {"Lumped", "EFFECTIVE", 0.01, 10, -0.5, 500, 0},
    {"Lumped", "EXCITATION", 0, 4, -0.5, 500, 0},
    {"Overdrawn", "EFFECTIVE", 0.01, 10, -0.5, 500, 0},
    {"Overdrawn", "EXCITATION", 0, 15, -0.5, 500, 0},
    {"Short", "ELASTIC", 0.01, 10, -0.5, 2, 0},

    {"Spheres", "ELASTIC", 0.005, 10, 0, 500, 0},
    // Slow electrons collide far more often than fast ones, as in water vapour.
    {"Polar", "ELASTIC", 3e-5, 40, -0.9, 500, 0},
    {"Polar", "EXCITATION", 7, 1, 0.5, 500, 0},
    {"Void", "ELASTIC", 0.01, 0, 0, 500, 0},
    // Nothing but one inelastic process, with no recoil.
    {"Brittle", "ELASTIC", 1e-12, 0, 0, 500, 0},
    {"Brittle", "IONIZATION", 40, 10, 0, 500, 0},
    {"Metastable", "ELASTIC", 1e-12, 0, 0, 500, 0},
    {"Metastable", "EXCITATION", 45, 10, 0, 500, 0},

    // As many processes as real sets have: 98 in these two.
    {"Triatomic", "ELASTIC", 1.25e-5, 8, 0, 1000, 0},
    {"Triatomic", "EXCITATION", 0.1, 0.02, 0, 1000, 23},
    {"Triatomic", "EXCITATION", 7, 0.015, 0.25, 1000, 21},
    {"Triatomic", "IONIZATION", 13.8, 0.2, 0.5, 1000, 0},
    {"Triatomic", "ATTACHMENT", 0, 1e-3, 0, 1000, 0},
    {"Diatomic", "ELASTIC", 1.95e-5, 10, 0, 1000, 0},
    {"Diatomic", "EXCITATION", 0.3, 0.02, 0, 1000, 24},
    {"Diatomic", "EXCITATION", 6, 0.02, 0.25, 1000, 21},
    {"Diatomic", "IONIZATION", 15.6, 0.15, 0.5, 1000, 0},
};

static void append_block(GString *text, const Law *law, double parameter) {
    bool is_attachment = g_str_equal(law->keyword, "ATTACHMENT");
    bool has_threshold = g_str_equal(law->keyword, "EXCITATION") || g_str_equal(law->keyword, "IONIZATION");
    double threshold = has_threshold ? parameter : 0;
    g_string_append_printf(text, "%s\n%s\n", law->keyword, law->gas);
    if (!is_attachment)
        g_string_append_printf(text, "%.9g\n", parameter);
    else if (law->scale < 1e-10)
        g_string_append(text, "COMMENT: 3-body\n");
    g_string_append(text, "-----\n");
    double above = law->power < 0 ? 1e-7 : 0;
    while (true) {
        g_string_append_printf(text, "%.9g %.9g\n", threshold + above, 1e-20 * law->scale * pow(above, law->power));
        if (above == law->last)
            break;
        above = law->power == floor(law->power) ? law->last : fmin(fmax(1.03 * above, above > 0 ? 0 : 0.1), law->last);
    }
    g_string_append(text, "-----\n\n");
}

void gases_enter_folder(void) {
    g_autoptr(GString) text = g_string_new(nullptr);
    for (size_t i = 0; i < G_N_ELEMENTS(laws); i++)
        for (int level = 0; level <= laws[i].more_levels; level++)
            append_block(text, &laws[i], laws[i].parameter * pow(1.05, level));
    fuzz_enter_scratch_folder();
    g_assert_true(g_file_set_contents("gases", text->str, -1, nullptr));
}
