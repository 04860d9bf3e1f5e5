#include "proto/gas.h"

#include "proto/fields.h"

#include <math.h>
#include <string.h>

// The largest real cross sections, of polar molecules at zero energy, are below 1e-14 m2. Three-body ones are near
// 1e-40.
constexpr double MAX_AREA = 1e-12;
constexpr double MAX_THREE_BODY_AREA = 1e-30;
constexpr double MAX_MASS_RATIO = 0.02;
constexpr double MIN_MASS_RATIO = 1e-30;
constexpr double MAX_ENERGY = 1e12;

size_t cross_section_length(const Nbody__CrossSection *section) {
    return section->table.len / sizeof(CrossSectionPoint);
}

CrossSectionPoint cross_section_point(const Nbody__CrossSection *section, size_t index) {
    CrossSectionPoint point;
    memcpy(&point, section->table.data + index * sizeof point, sizeof point);
    return point;
}

Nbody__CrossSection *cross_section_add(Nbody__GasComponent *component, Nbody__CrossSection__Kind kind, double parameter,
                                       GArray *points) {
    Nbody__CrossSection *section = message_create(&nbody__cross_section__descriptor);
    section->kind = kind;
    section->parameter = parameter;
    section->table.len = points->len * sizeof(CrossSectionPoint);
    section->table.data = (uint8_t *)g_array_free(points, false);
    component->cross_sections =
        g_renew(Nbody__CrossSection *, component->cross_sections, component->n_cross_sections + 1);
    return component->cross_sections[component->n_cross_sections++] = section;
}

bool cross_section_is_elastic(const Nbody__CrossSection *section) {
    return section->kind == NBODY__CROSS_SECTION__KIND__ELASTIC ||
           section->kind == NBODY__CROSS_SECTION__KIND__EFFECTIVE;
}

bool cross_section_lies_above(const Nbody__CrossSection *section, double energy) {
    return section->kind == NBODY__CROSS_SECTION__KIND__EXCITATION && section->parameter > energy;
}

const char *cross_section_problem(const Nbody__CrossSection *section) {
    if (cross_section_is_elastic(section) &&
        !(section->parameter >= MIN_MASS_RATIO && section->parameter <= MAX_MASS_RATIO))
        return "the parameter must be the electron's mass over the molecule's, such as 1.37e-5 for argon";
    if (section->kind == NBODY__CROSS_SECTION__KIND__IONIZATION && !(section->parameter > 0))
        return "the ionisation energy must be above 0";
    if (!(fabs(section->parameter) <= MAX_ENERGY))
        return "the energy loss must be in eV";
    if (section->three_body && section->kind != NBODY__CROSS_SECTION__KIND__ATTACHMENT)
        return "only an attachment can be three-body";
    if (section->table.len % sizeof(CrossSectionPoint) != 0 || cross_section_length(section) < 2)
        return "the table needs at least two rows";
    double energy = 0;
    for (size_t i = 0; i < cross_section_length(section); i++) {
        CrossSectionPoint point = cross_section_point(section, i);
        if (!(point.energy >= energy && point.energy <= MAX_ENERGY))
            return "the energies must be in eV, and rise from 0 or above";
        if (!(point.area >= 0 && point.area <= (section->three_body ? MAX_THREE_BODY_AREA : MAX_AREA)))
            return "the cross sections must be in m2, and not negative";
        energy = point.energy;
    }
    return energy > 0 ? nullptr : "the table must reach an energy above 0";
}

double gas_density(const Nbody__Gas *gas) {
    return gas->has_density ? gas->density : gas->pressure / (BOLTZMANN_CONSTANT * gas->temperature);
}

int gas_component_index(const Nbody__Gas *gas, const char *name) {
    for (size_t i = 0; i < gas->n_components; i++)
        if (g_strcmp0(gas->components[i]->name, name) == 0)
            return (int)i;
    return -1;
}

const Nbody__CrossSection *gas_elastic(const Nbody__GasComponent *component) {
    for (size_t i = 0; i < component->n_cross_sections; i++)
        if (cross_section_is_elastic(component->cross_sections[i]))
            return component->cross_sections[i];
    return nullptr;
}

double gas_ionization_energy(const Nbody__GasComponent *component) {
    double lowest = INFINITY;
    for (size_t i = 0; i < component->n_cross_sections; i++)
        if (component->cross_sections[i]->kind == NBODY__CROSS_SECTION__KIND__IONIZATION)
            lowest = fmin(lowest, component->cross_sections[i]->parameter);
    return lowest;
}

// A pair's binding energy may reach the first. Its strongest field is held for a whole step, and is harmless if a free
// fall in it gives less than the second, or if over the gas density it is below the third. At ten times the weight that
// these allow, avalanches in argon run away.
constexpr double PAIR_BINDING_EV = 2.0;
constexpr double PAIR_FALL_EV = 3.0;
constexpr double PAIR_REDUCED_FIELD = 250e-21;
constexpr double PAIR_STRENGTH = COULOMB_CONSTANT * ELEMENTARY_CHARGE;

// The squared softening at which one real pair has the strongest harmless field.
static double pair_area(const Nbody__Job *job) {
    double falling = sqrt(2 * PAIR_FALL_EV * ELECTRON_MASS / ELEMENTARY_CHARGE) / job->time->step;
    return 2 / sqrt(27) * PAIR_STRENGTH / fmax(falling, PAIR_REDUCED_FIELD * gas_density(job->gas));
}

double gas_least_softening(const Nbody__Job *job, double weight) {
    return fmax(weight * PAIR_STRENGTH / PAIR_BINDING_EV, sqrt(weight * pair_area(job)));
}

double gas_greatest_weight(const Nbody__Job *job) {
    double softening = job->interaction->softening;
    return fmin(softening * PAIR_BINDING_EV / PAIR_STRENGTH, softening * softening / pair_area(job));
}
