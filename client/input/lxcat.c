#include "client/input/lxcat.h"

#include "client/input/lxcat_blocks.h"
#include "client/input/number.h"
#include "proto/fields.h"

#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

// An energy may fall back by this share, which digitised curves do at a step.
constexpr double SLIGHT_DECREASE = 0.02;
// No two-body attachment peaks below the first, and no molecule is larger than the second at LARGEST_AREA_FROM eV.
constexpr double LEAST_TWO_BODY_PEAK = 1e-30;
constexpr double LARGEST_AREA = 2e-17;
constexpr double LARGEST_AREA_FROM = 5.0;

// What the lines between a block's target and its table say.
typedef struct {
    double parameter; // NAN if none gives it
    bool says_three_body;
    size_t rule; // the line that opens the table
} Heading;

static bool mentions(const char *line, const char *const *phrases) {
    g_autofree char *lower = g_ascii_strdown(line, -1);
    for (; *phrases; phrases++)
        if (strstr(lower, *phrases))
            return true;
    return false;
}

// LXCat repeats the parameter in a comment: "PARAM.:  E = 11.5 eV" or "PARAM.:  m/M = 0.0000136, complete set".
static double parameter_in_comment(const char *line, bool is_elastic) {
    const char *label = is_elastic ? "m/M = " : " E = ", *found = strstr(line, label);
    if (!g_str_has_prefix(line, "PARAM.:") || !found)
        return NAN;
    double value;
    const char *start = found + strlen(label), *end = number_parse(start, start + strlen(start), &value);
    bool ends_well = is_elastic ? !*end || g_str_has_prefix(end, ", ") : g_str_has_prefix(end, " eV");
    return end > start && ends_well ? value : NAN;
}

static bool read_heading(const LxcatFile *file, const LxcatBlock *block, Heading *heading) {
    static const char *const three_body[] = {"3-body", "3 body", "3body", "three-body", "three body", nullptr};
    static const char *const other_units[] = {"cm2", "cm^2", "m5", "m^5", "kev", nullptr};
    bool is_elastic = block->kind <= NBODY__CROSS_SECTION__KIND__EFFECTIVE;
    bool is_attachment = block->kind == NBODY__CROSS_SECTION__KIND__ATTACHMENT;
    size_t first = lxcat_skip_blank(file, block->target + 1);
    *heading = (Heading){is_attachment ? 0 : NAN, mentions(lxcat_line(file, block->target), three_body), first};
    for (; heading->rule < block->end; heading->rule++) {
        const char *line = lxcat_line(file, heading->rule), *rest;
        if (lxcat_is_rule(line))
            return !isnan(heading->parameter) ||
                   lxcat_refuse(file, first, "the block lacks its parameter; add a line here with just %s",
                                is_elastic ? "the mass ratio m/M" : "the energy loss in eV");
        double numbers[2];
        int count = lxcat_numbers(line, numbers, 2, &rest);
        bool is_pair = count == 2 && (!*rest || *rest == '/');
        if (is_pair && block->is_rotational)
            return lxcat_refuse(
                file, block->keyword,
                "this ROTATIONAL block is between two states, whose populations are not known; use a set "
                "with rotation as an EXCITATION of the whole gas");
        if (heading->rule == first && count > 0 && !is_attachment)
            heading->parameter = numbers[0];
        else if (is_pair && (numbers[0] != 1 || numbers[1] != 1))
            return lxcat_refuse(file, heading->rule,
                                "two numbers stand before the table; if they are its first row, put a line of dashes "
                                "above them, and if they are scale factors, apply and remove them");
        else if (isnan(heading->parameter))
            heading->parameter = parameter_in_comment(line, is_elastic);
        if (g_str_has_prefix(line, "COLUMNS:") && mentions(line, other_units))
            return lxcat_refuse(file, heading->rule, "the columns must be in eV and m2; convert the table");
        heading->says_three_body |= mentions(line, three_body);
    }
    return lxcat_refuse(file, block->keyword,
                        "the block has no table between lines of dashes; download the file again");
}

static bool read_table(const LxcatFile *file, const LxcatBlock *block, size_t rule, GArray *points) {
    double highest = 0;
    for (size_t i = lxcat_skip_blank(file, rule + 1); i < block->end; i = lxcat_skip_blank(file, i + 1)) {
        const char *line = lxcat_line(file, i), *rest;
        if (lxcat_is_rule(line))
            return true;
        double row[2];
        if (lxcat_numbers(line, row, 2, &rest) < 2 || *rest)
            return lxcat_refuse(
                file, i,
                "expected an energy and a cross section, as in `1.5 2.1e-20`, or the line of dashes that "
                "ends the table");
        if (row[0] < 0 || row[1] < 0)
            return lxcat_refuse(file, i, "an energy or a cross section is negative; correct or remove the row");
        if (row[0] < highest && row[0] > GAS_MAX_ENERGY)
            continue; // out of order, but where nothing depends on it
        if (row[0] < highest * (1 - SLIGHT_DECREASE))
            return lxcat_refuse(file, i, "the energy falls from %g to %g eV; put the rows in order", highest, row[0]);
        if (row[0] >= LARGEST_AREA_FROM && row[1] > LARGEST_AREA)
            return lxcat_refuse(file, i, "%g m2 is too large for a molecule; if the table is in cm2, convert it",
                                row[1]);
        highest = fmax(highest, row[0]);
        CrossSectionPoint point = {highest, row[1]};
        g_array_append_val(points, point);
    }
    return lxcat_refuse(file, rule,
                        "this table has no closing line of dashes, so it may be cut short; download the file again");
}

static double peak_area(const Nbody__CrossSection *section) {
    double peak = 0;
    for (size_t i = 0; i < cross_section_length(section); i++)
        peak = fmax(peak, cross_section_point(section, i).area);
    return peak;
}

static bool read_block(const LxcatFile *file, const LxcatBlock *block, Nbody__GasComponent *component) {
    if (block->keyword == block->target)
        return lxcat_refuse(
            file, block->target,
            "a table for %s follows, but the line above this one is not ELASTIC, EFFECTIVE, EXCITATION, "
            "IONIZATION or ATTACHMENT; say which it is, or remove it",
            component->name);
    Heading heading;
    g_autoptr(GArray) points = g_array_new(false, false, sizeof(CrossSectionPoint));
    if (!read_heading(file, block, &heading) || !read_table(file, block, heading.rule, points))
        return false;
    Nbody__CrossSection *section =
        cross_section_add(component, block->kind, heading.parameter, g_steal_pointer(&points));
    const char *arrow = strstr(lxcat_line(file, block->target), "->");
    section->product = arrow ? lxcat_plain(arrow + 2) : nullptr;
    double peak = peak_area(section);
    if (block->kind == NBODY__CROSS_SECTION__KIND__ATTACHMENT && peak > 0 && peak < LEAST_TWO_BODY_PEAK) {
        section->has_three_body = section->three_body = true;
        if (!heading.says_three_body)
            return lxcat_refuse(file, block->keyword,
                                "this attachment is too small for a two-body one; if it is to be multiplied by the gas "
                                "density in cm-3, add the line `COMMENT: 3-body` above its table");
    }
    const char *problem = cross_section_problem(section);
    return !problem || lxcat_refuse(file, block->keyword, "in this block, %s", problem);
}

static bool is_same_process(const Nbody__CrossSection *a, const Nbody__CrossSection *b) {
    return a->kind == b->kind &&
           (cross_section_is_elastic(a) ||
            (a->parameter == b->parameter && g_strcmp0(a->product, b->product) == 0 && a->table.len == b->table.len &&
             !memcmp(a->table.data, b->table.data, a->table.len)));
}

// Where a set has both, ELASTIC says outright what EFFECTIVE only implies.
static void drop_effective_beside_elastic(GArray *blocks) {
    bool has_elastic = false;
    for (size_t i = 0; i < blocks->len; i++)
        has_elastic |= g_array_index(blocks, LxcatBlock, i).kind == NBODY__CROSS_SECTION__KIND__ELASTIC;
    size_t effective_count = 0, effective = 0;
    for (size_t i = 0; i < blocks->len; i++) {
        if (g_array_index(blocks, LxcatBlock, i).kind == NBODY__CROSS_SECTION__KIND__EFFECTIVE) {
            effective_count++;
            effective = i;
        }
    }
    if (has_elastic && effective_count == 1)
        g_array_remove_index(blocks, (guint)effective);
}

// Two sets for one gas, with no DATABASE line between them, show as two blocks for one process.
static bool check_repeats(const LxcatFile *file, const GArray *blocks, const Nbody__GasComponent *component) {
    size_t last = component->n_cross_sections - 1;
    for (size_t i = 0; i < last; i++)
        if (is_same_process(component->cross_sections[i], component->cross_sections[last]))
            return lxcat_refuse(file, g_array_index(blocks, LxcatBlock, last).keyword,
                                "%s has this process already, on line %zu; keep one set of cross sections for it",
                                component->name, g_array_index(blocks, LxcatBlock, i).keyword + 1);
    return true;
}

bool lxcat_parse(const char *text, size_t size, const char *origin, Nbody__GasComponent *component, GError **error) {
    field_clear(&component->base,
                protobuf_c_message_descriptor_get_field_by_name(component->base.descriptor, "cross_sections"));
    g_auto(LxcatFile) file = {.origin = origin, .error = error};
    g_autoptr(GArray) blocks = lxcat_file_open(&file, text, size) ? lxcat_find_blocks(&file, component) : nullptr;
    if (!blocks)
        return false;
    drop_effective_beside_elastic(blocks);
    for (size_t i = 0; i < blocks->len; i++) {
        const LxcatBlock *block = &g_array_index(blocks, LxcatBlock, i);
        if (i == GAS_MAX_CROSS_SECTIONS)
            return lxcat_refuse(&file, block->keyword, "a gas can have at most %d cross sections",
                                GAS_MAX_CROSS_SECTIONS);
        if (!read_block(&file, block, component) || !check_repeats(&file, blocks, component))
            return false;
    }
    return gas_elastic(component) ||
           lxcat_refuse(&file, g_array_index(blocks, LxcatBlock, 0).keyword,
                        "%s, which starts here, has no ELASTIC or EFFECTIVE block; download a complete set",
                        component->name);
}

bool lxcat_read(const char *path, Nbody__GasComponent *component, GError **error) {
    FILE *stream = fopen(path, "re");
    g_autofree char *text = g_malloc(LXCAT_MAX_BYTES + 1);
    size_t size = stream ? fread(text, 1, LXCAT_MAX_BYTES + 1, stream) : 0;
    int failure = !stream || ferror(stream) ? errno : 0;
    if (stream)
        fclose(stream);
    if (failure || size > LXCAT_MAX_BYTES)
        return refuse(error, NBODY_ERROR_INPUT, "cannot read %s: %s", path,
                      failure ? g_strerror(failure) : "a file of cross sections can be at most 64 MiB");
    return lxcat_parse(text, size, path, component, error);
}
