#include "client/output/lxcat.h"

#include "client/input/number.h"

static void append_number(GString *text, double value, char after) {
    char digits[NUMBER_MAX_TEXT];
    g_string_append_len(text, digits, number_format(digits, value) - digits);
    g_string_append_c(text, after);
}

char *lxcat_format(const Nbody__GasComponent *component) {
    static const char rule[] = "-----------------------------\n";
    GString *text = g_string_new("The cross sections that a job used, in the format of www.lxcat.net.\n"
                                 "The terms and the references of the file that they came from still apply.\n");
    for (size_t i = 0; i < component->n_cross_sections; i++) {
        const Nbody__CrossSection *section = component->cross_sections[i];
        const char *keyword =
            protobuf_c_enum_descriptor_get_value(&nbody__cross_section__kind__descriptor, section->kind)->name;
        g_string_append_printf(text, "\n%s\n%s%s%s\n", keyword, component->name, section->product ? " -> " : "",
                               section->product ? section->product : "");
        if (section->kind != NBODY__CROSS_SECTION__KIND__ATTACHMENT)
            append_number(text, section->parameter, '\n');
        if (section->three_body)
            g_string_append(text, "COMMENT: 3-body, to be multiplied by the gas density in cm-3\n");
        g_string_append_printf(text, "COLUMNS: Energy (eV) | Cross section (m2)\n%s", rule);
        for (size_t row = 0; row < cross_section_length(section); row++) {
            append_number(text, cross_section_point(section, row).energy, '\t');
            append_number(text, cross_section_point(section, row).area, '\n');
        }
        g_string_append(text, rule);
    }
    return g_string_free(text, false);
}
