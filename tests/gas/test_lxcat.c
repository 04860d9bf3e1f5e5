// The forms that files of cross sections come in, and the gases that a job may not have.
#include "client/input/job_yaml.h"
#include "client/input/lxcat.h"
#include "client/output/lxcat.h"
#include "proto/fields.h"
#include "tests/engine/suite.h"

#define RULE "-----------------------------\n"
#define TABLE(rows) RULE rows RULE "\n"
#define FLAT TABLE(" 0 1e-19\n 100 1e-19\n")
#define ELASTIC(gas) "ELASTIC\n" gas "\n 2e-5\n" FLAT
#define LEVEL(gas) "EXCITATION\n" gas " -> " gas "*\n 6\n" TABLE(" 6 0\n 50 2e-21\n")
#define PLAIN ELASTIC("N2") LEVEL("N2")

typedef Nbody__GasComponent Component;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Component, message_free)

static Component *parse(const char *text, const char *name, const char *database, GError **error) {
    g_autoptr(Component) component = message_create(&nbody__gas_component__descriptor);
    component->name = g_strdup(name);
    component->database = g_strdup(database);
    return lxcat_parse(text, strlen(text), "gas.txt", component, error) ? g_steal_pointer(&component) : nullptr;
}

// A line for each cross section.
static char *describe(const Component *component) {
    GString *text = g_string_new(nullptr);
    for (size_t i = 0; i < component->n_cross_sections; i++) {
        const Nbody__CrossSection *section = component->cross_sections[i];
        g_string_append_printf(
            text, "%s %g%s:",
            protobuf_c_enum_descriptor_get_value(&nbody__cross_section__kind__descriptor, section->kind)->name,
            section->parameter, section->three_body ? " three-body" : "");
        for (size_t row = 0; row < cross_section_length(section); row++)
            g_string_append_printf(text, " %g %g", cross_section_point(section, row).energy,
                                   cross_section_point(section, row).area);
        g_string_append_c(text, '\n');
    }
    return g_string_free(text, false);
}

// What a job stores of it reads the same too.
static void assert_reads(const char *text, const char *name, const char *database, const char *expected) {
    g_autoptr(GError) error = nullptr;
    g_autoptr(Component) component = parse(text, name, database, &error);
    assert_string_equal(error ? error->message : "", "");
    g_autofree char *found = describe(component), *stored = lxcat_format(component);
    assert_string_equal(found, expected);
    g_autoptr(Component) again = parse(stored, name, nullptr, nullptr);
    assert_non_null(again);
    g_autofree char *found_again = describe(again);
    assert_string_equal(found_again, expected);
}

static void assert_says(const GError *error, const char *words) {
    if (!error || !strstr(error->message, words))
        fail_msg("expected \"%s\", but got %s", words, error ? error->message : "no error");
}

static void assert_refused(const char *text, const char *database, const char *words) {
    g_autoptr(GError) error = nullptr;
    assert_null(parse(text, "N2", database, &error));
    assert_says(error, words);
}

#define READ_ELASTIC "ELASTIC 2e-05: 0 1e-19 100 1e-19\n"
#define READ_PLAIN READ_ELASTIC "EXCITATION 6: 6 0 50 2e-21\n"

static void momentum_is_effective_and_elastic_wins(void **) {
    assert_reads("EFFECTIVE\nN2\n 2e-5\n" FLAT, "N2", nullptr, "EFFECTIVE 2e-05: 0 1e-19 100 1e-19\n");
    assert_reads("MOMENTUM\nN2\n 2e-5\n" FLAT, "N2", nullptr, "EFFECTIVE 2e-05: 0 1e-19 100 1e-19\n");
    assert_reads("EFFECTIVE\nN2\n 3e-5\n" FLAT PLAIN, "N2", nullptr, READ_PLAIN);
}

static void three_body_attachment_is_known_by_its_comment(void **) {
    assert_reads(ELASTIC("O2") "ATTACHMENT\nO2 -> O2^-\nCOMMENT: Three-body, per density\n" TABLE("0 0\n1 3e-41\n"),
                 "O2", nullptr, READ_ELASTIC "ATTACHMENT 0 three-body: 0 0 1 3e-41\n");
    assert_reads(ELASTIC("O2") "ATTACHMENT\nO2\nCOMMENT: not the 3-body one\n" TABLE("0 0\n1 3e-22\n"), "O2", nullptr,
                 READ_ELASTIC "ATTACHMENT 0: 0 0 1 3e-22\n");
    assert_refused(ELASTIC("N2") "ATTACHMENT\nN2\n" TABLE("0 0\n1 3e-41\n"), nullptr,
                   "gas.txt:9: this attachment is too");
}

static void databases_are_never_summed(void **) {
    const char *text =
        "DATABASE:  First database\n" PLAIN "DATABASE:  Second (version 2)\n" ELASTIC("N2") ELASTIC("He");
    assert_refused(text, nullptr,
                   "gas.txt:19: a second database for N2 starts here; pick one with `database:`, from "
                   "'First', 'Second'");
    assert_refused(text, "Third", "choose from 'First', 'Second'");
    assert_reads(text, "N2", "first", READ_PLAIN);
    assert_reads(text, "N2", "Second", READ_ELASTIC);
    assert_reads(text, "He", nullptr, READ_ELASTIC);
    assert_refused(PLAIN PLAIN, nullptr, "gas.txt:17: N2 has this process already, on line 1");
}

static void names_match_exactly(void **) {
    const char *text = LEVEL("N2O") ELASTIC("N2O") PLAIN ELASTIC("N2(A3)") ELASTIC("Ar(4p[3/2]2)") ELASTIC("O^-");
    assert_reads(text, "N2", nullptr, READ_PLAIN);
    assert_reads(text, "Ar(4p[3/2]2)", nullptr, READ_ELASTIC);
    assert_reads(text, "O^-", nullptr, READ_ELASTIC);
    assert_refused(ELASTIC("N2O"), nullptr, "no cross sections for 'N2'");
}

static void prose_comments_and_line_ends_change_nothing(void **) {
    const char *text = "\xef\xbb\xbfNotes on ELASTIC blocks, by M\xfcller and S\xc3\xa1nchez\n" RULE
                       "ELASTIC\nN2\n 2.0E-05 / mass ratio\nCOMMENT: N2 <-> N2*, 10 \xc2\xb0\n" FLAT "xxxxxxxx\n"
                       "EXCITATION\nN2 <-> N2*\n 6.0  3.0\nCOLUMNS: Energy (eV) | Cross section (m2)\n" RULE
                       "6\t0\n+5.0e+1\t2e-21\n-----";
    assert_reads(text, "N2", nullptr, READ_PLAIN);
    g_autoptr(GString) windows = g_string_new(text);
    g_string_replace(windows, "\n", "\r\n", 0);
    assert_reads(windows->str, "N2", nullptr, READ_PLAIN);
}

static void a_long_label_in_another_encoding_is_stored_stably(void **) {
    g_autofree char *label = g_strnfill(100, '\xfc');
    g_autofree char *text = g_strconcat(ELASTIC("N2") "EXCITATION\nN2 ->", label, "\n6\n" FLAT, nullptr);
    g_autoptr(Component) first = parse(text, "N2", nullptr, nullptr);
    g_autofree char *stored = lxcat_format(first);
    g_autoptr(Component) second = parse(stored, "N2", nullptr, nullptr);
    assert_string_equal(first->cross_sections[1]->product, second->cross_sections[1]->product);
}

static void steps_in_a_table_are_accepted(void **) {
    assert_reads(ELASTIC("N2") "EXCITATION\nN2\n6\n" TABLE("5 1e-22\n7 1e-21\n7 2e-21\n6.99 3e-21\n9 0\n"), "N2",
                 nullptr, READ_ELASTIC "EXCITATION 6: 5 1e-22 7 1e-21 7 2e-21 7 3e-21 9 0\n");
    assert_reads("ELASTIC\nN2\n2e-5\n" TABLE("0 1e-19\n1e6 1e-23\n3e5 3e-23\n8e5 2e-23\n"), "N2", nullptr,
                 "ELASTIC 2e-05: 0 1e-19 1e+06 1e-23\n");
    assert_refused("ELASTIC\nN2\n2e-5\n" TABLE("0 1e-19\n9 1e-19\n3 1e-19\n"), nullptr, "gas.txt:7: the energy falls");
}

static void a_missing_parameter_is_used_only_if_certain(void **) {
    assert_reads("ELASTIC\nN2\nPARAM.:  m/M = 0.00002, complete set\n" FLAT, "N2", nullptr, READ_ELASTIC);
    assert_refused(ELASTIC("N2") "IONIZATION\nN2\nCOMMENT: none\n" FLAT, nullptr,
                   "gas.txt:11: the block lacks its param");
    assert_reads("IONIZATION\nHe\n" FLAT PLAIN "ELASTIC\nXe\n" RULE "broken", "N2", nullptr, READ_PLAIN);
}

static void rotation_is_used_only_if_certain(void **) {
    assert_reads(ELASTIC("N2") "ROTATIONAL\nN2\n 0.02\n" FLAT, "N2", nullptr,
                 READ_ELASTIC "EXCITATION 0.02: 0 1e-19 100 1e-19\n");
    assert_refused(ELASTIC("N2") "ROTATIONAL\nN2\n 0 6\n 0.0015 30\n" FLAT, nullptr,
                   "gas.txt:9: this ROTATIONAL block");
}

static void a_broken_file_is_refused_with_its_line(void **) {
    const char *cases[][2] = {
        {"", "has no cross sections for 'N2'"},
        {LEVEL("N2"), "gas.txt:1: N2, which starts here, has no ELASTIC"},
        {"ELASTIC\nN2\n2e-5\n" RULE "0 1e-19\n5 1e-1", "gas.txt:6: 0.1 m2 is too large"},
        {"ELASTIC\nN2\n2e-5\n" RULE "0 1e-19\n5 1e-19\n", "gas.txt:4: this table has no closing line"},
        {"ELASTIC\nN2\n2e-5\n", "gas.txt:1: the block has no table"},
        {"ELASTIC\nN2\n28\n" FLAT, "gas.txt:1: in this block, the parameter must be the electron's mass over"},
        {"ELASTIC\nN2\n2e-5\n" TABLE("0 1e-19\n1,5 1e-19\n"), "gas.txt:6: expected an energy"},
        {"ELASTIC\nN2\n2e-5\n" TABLE("0 1e-19\n1 nan\n"), "gas.txt:6: expected an energy"},
        {"ELASTIC\nN2\n2e-5\n" TABLE("0 1e-19\n1 -1e-19\n"), "gas.txt:6: an energy or a cross section is negative"},
        {"ELASTIC\nN2\n2e-5\n" TABLE("0 1e-15\n10 1e-15\n"), "if the table is in cm2"},
        {"ELASTIC\nN2\n2e-5\nCOLUMNS: Energy (keV)\n" FLAT, "gas.txt:4: the columns must be in eV"},
        {ELASTIC("N2") "IONISATION\nN2 -> N2^+\n15.6\n" FLAT, "gas.txt:10: a table for N2 follows"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        assert_refused(cases[i][0], nullptr, cases[i][1]);
}

static void a_gas_that_makes_no_sense_is_refused(void **) {
#define ARGON "gas: {density: 1e25, temperature: 0, components: [Ar]"
    const char *cases[][2] = {
        {ARGON ", penning: {from: Ar, to: Ar, probability: 0.5}}", "no excited level above the ionisation energy"},
        {ARGON ", pressure: 1 bar}", "exactly one of `pressure` and `density`"},
        {ARGON "}, rules: [{species: electron, remove: true, per_time: 1}]", "replaces `rules`"},
        {ARGON "}, species: {ion: {mass: 40 u, charge: 2 e}}", "would not conserve charge"},
        {ARGON "}, output: {swarm_after: 1 ns}", "before the job's end"},
        {"gas: {pressure: 1 bar, temperature: 0, components: [Ar]}", "must be above 0 with `pressure`"},
        {"gas: {pressure: 1 bar, components: [Ar]}", "temperature: is required"},
        {"gas: {density: 1e25, temperature: 0, components: [CO2]}", "only Ar is built in"},
        {"gas: {density: 1e25, temperature: 0, components: [{name: Ar, fraction: 0.9}]}", "must sum to 1"},
        {"output: {swarm_after: 0}", "the job has no `gas`"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *yaml = g_strdup_printf(
            "{time: {step: 1 ps, steps: 9}, interaction: {law: none}, particles: [{species: electron}], %s}",
            cases[i][0]);
        g_autoptr(GError) error = nullptr;
        assert_null(job_from_yaml(yaml, &error));
        assert_says(error, cases[i][1]);
    }
    g_autoptr(GError) error = nullptr;
    assert_null(job_from_yaml("{time: {step: 1 ps, steps: 9}, interaction: {law: coulomb, softening: 1 nm},"
                              " particles: [{species: electron}], " ARGON "}}",
                              &error));
    assert_says(error, "interaction.softening: must be at least 1e-08 m");
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(momentum_is_effective_and_elastic_wins),
        cmocka_unit_test(three_body_attachment_is_known_by_its_comment),
        cmocka_unit_test(databases_are_never_summed),
        cmocka_unit_test(names_match_exactly),
        cmocka_unit_test(prose_comments_and_line_ends_change_nothing),
        cmocka_unit_test(a_long_label_in_another_encoding_is_stored_stably),
        cmocka_unit_test(steps_in_a_table_are_accepted),
        cmocka_unit_test(a_missing_parameter_is_used_only_if_certain),
        cmocka_unit_test(rotation_is_used_only_if_certain),
        cmocka_unit_test(a_broken_file_is_refused_with_its_line),
        cmocka_unit_test(a_gas_that_makes_no_sense_is_refused),
    };
    return suite_run(argc, argv, tests, G_N_ELEMENTS(tests));
}
