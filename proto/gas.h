// What can be asked of a job's gas and its cross sections. Energies are in eV, as in the files.
#pragma once

#include "proto/job.h"

G_BEGIN_DECLS

constexpr double BOLTZMANN_CONSTANT = 1.380649e-23;

// One row of CrossSection.table.
typedef struct {
    double energy, area; // eV and m2
} CrossSectionPoint;

size_t cross_section_length(const Nbody__CrossSection *section);
CrossSectionPoint cross_section_point(const Nbody__CrossSection *section, size_t index);
// Appends a cross section that takes over the points.
Nbody__CrossSection *cross_section_add(Nbody__GasComponent *component, Nbody__CrossSection__Kind kind, double parameter,
                                       GArray *points);
// Why a cross section cannot be used, or null.
const char *cross_section_problem(const Nbody__CrossSection *section);
bool cross_section_is_elastic(const Nbody__CrossSection *section);                // ELASTIC or EFFECTIVE
bool cross_section_lies_above(const Nbody__CrossSection *section, double energy); // as an excited level

double gas_density(const Nbody__Gas *gas);                                    // molecules a cubic metre
int gas_component_index(const Nbody__Gas *gas, const char *name);             // or -1
const Nbody__CrossSection *gas_elastic(const Nbody__GasComponent *component); // or null
double gas_ionization_energy(const Nbody__GasComponent *component);           // the lowest, or INFINITY

// An electron is born where its ion is. If the two pull too hard, they start a false discharge; that depends on the
// job's softening, its step and its gas, and on their weight. Each of these is the other's inverse.
double gas_least_softening(const Nbody__Job *job, double weight);
double gas_greatest_weight(const Nbody__Job *job);

// Gives a component the built-in cross sections of argon.
void gas_add_argon(Nbody__GasComponent *component);

G_END_DECLS
