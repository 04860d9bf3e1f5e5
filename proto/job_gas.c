// The `gas` section, and the species that a gas brings.
#include "proto/gas.h"
#include "proto/job_section.h"

#include <math.h>
#include <string.h>

constexpr double SUM_TOLERANCE = 1e-6;

static bool resolve_state(JobCheck *check, const Nbody__Gas *gas) {
    if (!gas->has_pressure == !gas->has_density)
        return job_refuse(check, nullptr, "needs exactly one of `pressure` and `density`");
    if (!gas->has_temperature)
        return job_refuse(check, "temperature", "is required; with `density` it may be 0");
    if (gas->temperature < 0 || gas->temperature > GAS_MAX_TEMPERATURE)
        return job_refuse(check, "temperature", "must be between 0 and %g K", GAS_MAX_TEMPERATURE);
    if (gas->has_pressure && gas->temperature == 0)
        return job_refuse(check, "temperature", "must be above 0 with `pressure`; give `density` for a gas at 0 K");
    double density = gas_density(gas);
    if (!(density >= GAS_MIN_DENSITY && density <= GAS_MAX_DENSITY))
        return job_refuse(check, gas->has_pressure ? "pressure" : "density",
                          "gives %g molecules a cubic metre, which must be between %g and %g; check the unit", density,
                          GAS_MIN_DENSITY, GAS_MAX_DENSITY);
    return true;
}

static bool check_cross_sections(JobCheck *check, const Nbody__GasComponent *component) {
    size_t momentum_transfers = 0;
    for (size_t i = 0; i < component->n_cross_sections; i++) {
        const char *problem = cross_section_problem(component->cross_sections[i]);
        if (problem)
            return job_refuse(check, "file", "cross section %zu of %s: %s", i + 1, component->name, problem);
        momentum_transfers += cross_section_is_elastic(component->cross_sections[i]);
    }
    return momentum_transfers == 1 ||
           job_refuse(check, "file", "%s needs exactly one ELASTIC or EFFECTIVE cross section", component->name);
}

static bool resolve_component(JobCheck *check, const Nbody__Gas *gas, size_t index) {
    Nbody__GasComponent *component = gas->components[index];
    if (!component->name || !*component->name)
        return job_refuse(check, "name", "is required");
    if (gas_component_index(gas, component->name) != (int)index)
        return job_refuse(check, "name", "%s is in the gas twice", component->name);
    if (!component->has_fraction && gas->n_components == 1) {
        component->has_fraction = true;
        component->fraction = 1;
    }
    if (!component->has_fraction || component->fraction < 0 || component->fraction > 1)
        return job_refuse(check, "fraction", "must be given, and between 0 and 1");
    if (component->has_opal_energy &&
        !(component->opal_energy >= 1e-3 * ELEMENTARY_CHARGE && component->opal_energy <= 1e3 * ELEMENTARY_CHARGE))
        return job_refuse(check, "opal_energy", "must be between 1 meV and 1 keV; write its unit, as in 13 eV");
    if (component->database && !component->file)
        return job_refuse(check, "database", "picks one of the databases in a `file`, and there is none");
    if (!component->file && !g_str_equal(component->name, "Ar"))
        return job_refuse(check, "name", "only Ar is built in; give %s a `file` of cross sections from www.lxcat.net",
                          component->name);
    if (!component->file && component->n_cross_sections == 0)
        gas_add_argon(component);
    return check_cross_sections(check, component);
}

static bool resolve_components(JobCheck *check, const Nbody__Gas *gas) {
    if (gas->n_components < 1 || gas->n_components > GAS_MAX_COMPONENTS)
        return job_refuse(check, "components", "must list 1 to %d gases, as in [{name: Ar}]", GAS_MAX_COMPONENTS);
    double sum = 0;
    size_t cross_sections = 0;
    for (size_t i = 0; i < gas->n_components; i++) {
        job_enter(check, "gas.components.%zu", i);
        if (!resolve_component(check, gas, i))
            return false;
        sum += gas->components[i]->fraction;
        cross_sections += gas->components[i]->n_cross_sections;
    }
    job_enter(check, "gas");
    if (cross_sections > GAS_MAX_CROSS_SECTIONS)
        return job_refuse(check, "components", "have %zu cross sections, and the most is %d", cross_sections,
                          GAS_MAX_CROSS_SECTIONS);
    return fabs(sum - 1) <= SUM_TOLERANCE ||
           job_refuse(check, "components", "the fractions sum to %.9g, and must sum to 1", sum);
}

static bool find_partner(JobCheck *check, const char *key, const char *name, const Nbody__GasComponent **component) {
    int index = name ? gas_component_index(check->job->gas, name) : -1;
    if (index < 0)
        return job_refuse(check, key, "must be the name of one of gas.components");
    *component = check->job->gas->components[index];
    return true;
}

static bool resolve_penning(JobCheck *check, const Nbody__Penning *penning) {
    const Nbody__GasComponent *from, *to;
    job_enter(check, "gas.penning");
    if (!find_partner(check, "from", penning->from, &from) || !find_partner(check, "to", penning->to, &to))
        return false;
    if (!penning->has_probability || penning->probability < 0 || penning->probability > 1)
        return job_refuse(check, "probability", "must be given, and between 0 and 1");
    if (to->fraction == 0 && penning->probability > 0)
        return job_refuse(check, "to", "the gas has no %s, since its fraction is 0", to->name);
    double threshold = gas_ionization_energy(to);
    if (isinf(threshold))
        return job_refuse(check, "to", "%s has no IONIZATION cross section, so its ionisation energy is not known",
                          to->name);
    for (size_t i = 0; i < from->n_cross_sections; i++)
        if (cross_section_lies_above(from->cross_sections[i], threshold))
            return true;
    return job_refuse(check, "from",
                      "%s has no excited level above the ionisation energy of %s, %g eV; give it a `file` that "
                      "resolves its levels",
                      from->name, to->name, threshold);
}

static bool is_near(double value, double expected) {
    return fabs(value / expected - 1) < 1e-3;
}

// An ion takes the mass of the commonest molecule, unless the job gives it one.
static bool resolve_product(JobCheck *check, const char *name, double charge, bool is_made) {
    Nbody__Job *job = check->job;
    bool has_space_charge = job->interaction->law == NBODY__INTERACTION__LAW__COULOMB;
    bool gives_signal = is_made && job_has_signal(job);
    if (job_species_index(job, name) < 0 && !(is_made && has_space_charge) && !gives_signal)
        return true;
    int index = job_species_declare(job, name);
    Nbody__Species *species = job->species[index];
    job_enter(check, "species.%s", name);
    if (gives_signal && !species->has_mobility)
        return job_refuse(check, "mobility",
                          "is required between conductors, where ions carry most of the signal: write, say, "
                          "species: {%s: {mobility: 1.5 cm2/V/s}}, or 0 to hold them in place",
                          name);
    if (species->has_charge && !is_near(species->charge, charge))
        return job_refuse(check, "charge", "must be %g e, or the gas would not conserve charge",
                          charge / ELEMENTARY_CHARGE);
    const Nbody__GasComponent *commonest = job->gas->components[0];
    for (size_t i = 1; i < job->gas->n_components; i++)
        if (job->gas->components[i]->fraction > commonest->fraction)
            commonest = job->gas->components[i];
    species->charge = charge;
    species->mass = species->has_mass ? species->mass : ELECTRON_MASS / gas_elastic(commonest)->parameter;
    species->has_mass = species->has_charge = true;
    return job_make_species(check, nullptr, name);
}

static bool has_process(const Nbody__Gas *gas, Nbody__CrossSection__Kind kind) {
    for (size_t i = 0; i < gas->n_components; i++)
        for (size_t j = 0; j < gas->components[i]->n_cross_sections; j++)
            if (gas->components[i]->cross_sections[j]->kind == kind)
                return true;
    return false;
}

static bool resolve_species(JobCheck *check) {
    Nbody__Job *job = check->job;
    int index = job_species_declare(job, "electron");
    Nbody__Species *electron = job->species[index];
    job_enter(check, "species.electron");
    if (!is_near(electron->mass, ELECTRON_MASS) || !is_near(electron->charge, -ELEMENTARY_CHARGE))
        return job_refuse(check, nullptr, "cross sections are for real electrons; leave out this mass and charge");
    if (electron->has_mobility)
        return job_refuse(check, "mobility", "the gas's collisions give electrons their drift; leave it out");
    electron->mass = ELECTRON_MASS;
    electron->charge = -ELEMENTARY_CHARGE;
    return resolve_product(check, "ion", ELEMENTARY_CHARGE,
                           has_process(job->gas, NBODY__CROSS_SECTION__KIND__IONIZATION)) &&
           resolve_product(check, "anion", -ELEMENTARY_CHARGE,
                           has_process(job->gas, NBODY__CROSS_SECTION__KIND__ATTACHMENT));
}

static bool check_softening(JobCheck *check) {
    const Nbody__Job *job = check->job;
    if (job->interaction->law != NBODY__INTERACTION__LAW__COULOMB ||
        !has_process(job->gas, NBODY__CROSS_SECTION__KIND__IONIZATION) || gas_greatest_weight(job) >= 1)
        return true;
    job_enter(check, "interaction");
    return job_refuse(check, "softening",
                      "must be at least %.2g m with this gas and step, or each electron's own ion would heat it",
                      1.05 * gas_least_softening(job, 1));
}

bool job_resolve_gas(JobCheck *check) {
    const Nbody__Job *job = check->job;
    if (!job->gas)
        return true;
    if (job->units != NBODY__JOB__UNITS__SI)
        return job_refuse(check, nullptr, "natural units have no gas; use `units: si`");
    if (job->dimensions != 3)
        return job_refuse(check, nullptr, "collisions scatter out of any plane; use `dimensions: 3`");
    if (job->n_rules > 0)
        return job_refuse(check, nullptr, "replaces `rules`, and a job cannot have both; remove one of them");
    if (job->interaction->law == NBODY__INTERACTION__LAW__GRAVITY)
        return job_refuse(check, nullptr, "needs interaction.law to be coulomb or none");
    return resolve_state(check, job->gas) && resolve_components(check, job->gas) &&
           (!job->gas->penning || resolve_penning(check, job->gas->penning)) && resolve_species(check) &&
           check_softening(check);
}

bool job_check_gas_row(const Nbody__Job *job, const Particle *row, GError **error) {
    return !g_str_equal(job->species[row->species]->name, "electron") ||
           (is_near(row->mass, ELECTRON_MASS) && is_near(row->charge, -ELEMENTARY_CHARGE)) ||
           refuse(error, NBODY_ERROR_INPUT,
                  "an electron in a gas has the real mass and charge; use `weight` for one that stands for many");
}
