// The `species` section, and the keys elsewhere that name a species.
#include "proto/job_section.h"
#include "proto/spelling.h"

#include <string.h>

// Each species has a column beside these in series.csv and signal.csv.
static const char *const reserved_names[] = {"step",    "time",           "particles",      "created",
                                             "removed", "kinetic_energy", "removed_energy", "potential_energy",
                                             "current", nullptr};

int job_species_index(const Nbody__Job *job, const char *name) {
    for (size_t i = 0; i < job->n_species; i++)
        if (g_strcmp0(job->species[i]->name, name) == 0)
            return (int)i;
    return -1;
}

static void fill_built_in(const Nbody__Job *job, Nbody__Species *species) {
    if (job->units != NBODY__JOB__UNITS__SI || g_strcmp0(species->name, "electron") != 0)
        return;
    if (!species->has_mass)
        species->mass = ELECTRON_MASS;
    if (!species->has_charge)
        species->charge = -ELEMENTARY_CHARGE;
    species->has_mass = species->has_charge = true;
}

int job_species_declare(Nbody__Job *job, const char *name) {
    int index = job_species_index(job, name);
    if (index < 0) {
        index = (int)job->n_species++;
        job->species = g_renew(Nbody__Species *, job->species, job->n_species);
        job->species[index] = message_create(&nbody__species__descriptor);
        job->species[index]->name = g_strdup(name);
    }
    fill_built_in(job, job->species[index]);
    return index;
}

bool job_use_species(JobCheck *check, const char *key, const char *name) {
    Nbody__Job *job = check->job;
    if (!name)
        return job_refuse(check, key, "is required");
    if (job_species_index(job, name) >= 0)
        return true;
    bool si = job->units == NBODY__JOB__UNITS__SI;
    if (g_str_equal(name, "electron")) {
        if (!si)
            return job_refuse(check, key, "natural units have no built-in electron; declare it under `species`");
        job_species_declare(job, name);
        return true;
    }
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    for (size_t i = 0; i < job->n_species; i++)
        g_ptr_array_add(names, job->species[i]->name);
    if (si && job_species_index(job, "electron") < 0)
        g_ptr_array_add(names, "electron");
    g_autofree char *advice = spelling_advice(name, names);
    return job_refuse(check, key, "'%s' is not declared under `species`; %s", name, advice);
}

bool job_make_species(JobCheck *check, const char *key, const char *name) {
    if (!job_use_species(check, key, name))
        return false;
    const Nbody__Species *species = check->job->species[job_species_index(check->job, name)];
    if (species->has_mass && (species->mass > 0 || species->charge == 0 || !job_accelerates_charges(check->job)))
        return true;
    job_enter(check, "species.%s", name);
    return job_refuse(check, "mass", "%s",
                      species->has_mass ? "must be above 0, because a field acts on this species' charge"
                                        : "is required, because the job makes particles of this species");
}

bool job_accelerates_charges(const Nbody__Job *job) {
    return job->interaction->law == NBODY__INTERACTION__LAW__COULOMB || !vector_is_zero(job->field->electric) ||
           !vector_is_zero(job->field->magnetic);
}

const char *job_species_name_fault(const char *name) {
    if (!job_text_is_plain(name))
        return "a species' name must be UTF-8 text with no control characters";
    if (strlen(name) > JOB_MAX_SPECIES_NAME_BYTES)
        return "a species' name can be at most " G_STRINGIFY(JOB_MAX_SPECIES_NAME_BYTES) " bytes long";
    // A spreadsheet would run a cell that starts with = + - or @, and CSV readers trim spaces.
    if (!g_unichar_isalnum(g_utf8_get_char(name)) || g_str_has_suffix(name, " "))
        return "a species' name must start with a letter or a digit and not end in a space";
    if (g_strv_contains(reserved_names, name))
        return "the results have a column of this name already; choose another for the species";
    return nullptr;
}

static bool check_name(JobCheck *check, const char *name, size_t index) {
    const char *fault = job_species_name_fault(name);
    if (fault)
        return job_refuse(check, nullptr, "%s", fault);
    return job_species_index(check->job, name) == (int)index || job_refuse(check, nullptr, "is declared twice");
}

static bool check_count(JobCheck *check) {
    return check->job->n_species <= JOB_MAX_SPECIES ||
           job_refuse(check, nullptr, "a job can have at most %d species", JOB_MAX_SPECIES);
}

bool job_resolve_species(JobCheck *check) {
    if (!check_count(check))
        return false;
    for (size_t i = 0; i < check->job->n_species; i++) {
        Nbody__Species *species = check->job->species[i];
        const char *name = species->name ? species->name : "";
        job_enter(check, "species.%s", name);
        if (!check_name(check, name, i))
            return false;
        fill_built_in(check->job, species);
        if (species->mass < 0)
            return job_refuse(check, "mass", "must not be negative");
        if (species->mobility < 0)
            return job_refuse(check, "mobility", "must not be negative: the charge gives the direction");
        if (species->mobility > 0 && check->job->interaction->law == NBODY__INTERACTION__LAW__GRAVITY)
            return job_refuse(check, "mobility", "is a drift in the electric field, and has no meaning under gravity");
    }
    return true;
}

// Runs last, when the other sections have added the species that they bring.
bool job_complete_species(JobCheck *check) {
    if (!check_count(check))
        return false;
    for (size_t i = 0; i < check->job->n_species; i++) {
        Nbody__Species *species = check->job->species[i];
        species->has_charge = species->has_mass = true;
    }
    return true;
}
