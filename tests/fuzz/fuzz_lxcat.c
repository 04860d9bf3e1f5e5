// Any bytes, or a good file with edits, as cross sections: an error, or a gas that is stored faithfully and that
// electrons can fly through.
#include "client/input/lxcat.h"
#include "client/output/lxcat.h"
#include "proto/fields.h"
#include "tests/engine/harness.h"
#include "tests/fuzz/fuzz.h"

#include <string.h>

static const char good[] = "DATABASE: One (1)\n"
                           "EFFECTIVE\nX\n2e-5\n-----\n0 1e-19\n1 2e-19\n1 3e-19\n99 1e-20\n-----\n"
                           "EXCITATION\nX <-> X*\nPARAM.:  E = 1.5 eV\n-----\n1 0\n9 1e-20\n-----\n"
                           "ROTATIONAL\nX\n0.02 / loss\n-----\n0 0\n1 1e-20\n99 0\n-----\n"
                           "IONIZATION\nX -> X^+\n12\nCOLUMNS: eV m2\n-----\n12 0\n99 2e-20\n-----\n"
                           "ATTACHMENT\nX\nCOMMENT: 3-body\n-----\n0 0\n1 1e-41\n-----\n"
                           "DATABASE: Two\n"
                           "ELASTIC\nY\n1e-4\n-----\n0 1e-19\n9 1e-19\n-----\n";

static Nbody__GasComponent *parse(const char *text, size_t size, const char *database, GError **error) {
    Nbody__GasComponent *component = message_create(&nbody__gas_component__descriptor);
    component->name = g_strdup("X");
    component->database = g_strdup(database);
    if (!lxcat_parse(text, size, "gas.txt", component, error))
        g_clear_pointer(&component, message_free);
    return component;
}

// At which a step holds a few collisions, however large the cross sections are.
static double fitting_density(const Nbody__GasComponent *component) {
    double peak = 1e-22;
    for (size_t i = 0; i < component->n_cross_sections; i++)
        for (size_t row = 0; row < cross_section_length(component->cross_sections[i]); row++)
            peak = MAX(peak, cross_section_point(component->cross_sections[i], row).area);
    return 3e6 / peak;
}

static void fly_through(const char *text, double density) {
    static Device *device;
    if (!device) {
        fuzz_enter_scratch_folder();
        device = harness_open("cpu", 1);
    }
    g_assert_true(g_file_set_contents_full("gas", text, -1, G_FILE_SET_CONTENTS_CONSISTENT, 0600, nullptr));
    g_autoptr(Run) run = run_job(device, nullptr,
                                 "{seed: 1, time: {step: 0.1 ps, steps: 2}, interaction: {law: none},"
                                 " gas: {density: %g, temperature: 300, components: [{name: X, file: gas}]},"
                                 " field: {electric: [0, 0, 1e7]}, population: {limit: 1000},"
                                 " particles: [{species: electron, count: 20, velocity: [3e6, 0, 0]}]}",
                                 density);
    g_assert_true(run->status == ENGINE_DONE || !strstr(run->error->message, "finite"));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    FuzzInput input = {data, size};
    uint8_t form = fuzz_take(&input);
    g_autoptr(GByteArray) text = g_byte_array_new();
    if (form % 4 == 0) {
        g_byte_array_append(text, input.data, (guint)input.size);
    } else {
        g_byte_array_append(text, (const uint8_t *)good, sizeof good - 1);
        fuzz_edit(&input, text, 1 + form / 32);
    }
    g_autoptr(GError) error = nullptr;
    Nbody__GasComponent *component = parse((const char *)text->data, text->len, form & 4 ? "One" : nullptr, &error);
    g_assert_true(component ? !error : error && g_utf8_validate(error->message, -1, nullptr));
    if (!component)
        return 0;
    g_autofree char *stored = lxcat_format(component);
    Nbody__GasComponent *again = parse(stored, strlen(stored), nullptr, &error);
    g_assert_no_error(error);
    g_autofree char *stored_again = lxcat_format(again);
    g_assert_cmpstr(stored, ==, stored_again);
    if (form & 8)
        fly_through(stored, fitting_density(component));
    message_free(again);
    message_free(component);
    return 0;
}
