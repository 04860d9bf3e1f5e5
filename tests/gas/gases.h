// Model gases, whose cross sections are powers of the energy, as a file in LXCat's format.
#pragma once

// Changes to a scratch folder that holds the file `gases`. gases.c lists the gases in it.
void gases_enter_folder(void);

// The value of a job's `gas`, for one of them at 1e25 m-3.
#define MODEL_GAS(name, kelvin, more)                                                                                  \
    "{density: 1e25, temperature: " #kelvin ", components: [{name: " #name ", file: gases}]" more "}"

// Collisions a second at that density, for a cross section of 1e-20 m2 over the root of the energy in eV.
constexpr double UNIT_RATE = 5.930969e10;
