// A gas as tables that a device can read. An energy is held as the electron's squared speed, in m2/s2.
//
// Collision rates are constant within narrow bins of energy, which the bits of a float number directly. Bands of bins
// give the null-collision method a trial rate that is close to the real one at every energy.
#pragma once

#include "kernels/physics/single.h"
#include "proto/job_limits.h"

// From 2^18 to 2^55 m2/s2, which is 0.7 ueV to 102 keV. The first and last bins take all that lies beyond.
enum {
    GAS_LOWEST_OCTAVE = 18,
    GAS_OCTAVES = 37,
    GAS_BIN_BITS = 8,  // of an octave
    GAS_BAND_BITS = 4, // the same
    GAS_BINS = GAS_OCTAVES << GAS_BIN_BITS,
    GAS_BANDS = GAS_OCTAVES << GAS_BAND_BITS,
};

// The bin or the band of an energy, whatever its bits.
PORTABLE int32_t gas_cell(float energy, int bits) {
    int32_t cell = (int32_t)(single_bits(energy) >> (23 - bits)) - ((127 + GAS_LOWEST_OCTAVE) << bits);
    int32_t last = (GAS_OCTAVES << bits) - 1;
    cell = cell < last ? cell : last;
    return cell > 0 ? cell : 0;
}

// The values that the draw which decides a collision can take.
#define GAS_DRAW_WORDS 0x1p31

// For a flight that starts in this band.
typedef struct __attribute__((aligned(8))) {
    float half_life; // ln 2 / the trial rate
    float ceiling;   // the energy up to which that rate bounds the real one; a flight ends if it gets there
} GasBand;

// One component's part of a band's trials. Trials are dealt by a random word.
typedef struct __attribute__((aligned(8))) {
    uint32_t last_word;
    float rate_per_word; // this part of the trial rate, over GAS_DRAW_WORDS
} GasShare;

typedef struct __attribute__((aligned(8))) {
    float inelastic, total;
} GasRates;

typedef enum { PROCESS_ATTACHMENT, PROCESS_IONIZATION, PROCESS_PENNING, PROCESS_EXCITATION } ProcessKind;

typedef struct __attribute__((aligned(16))) {
    uint32_t kind;
    float loss;
    float table_end; // INFINITY if the table ends at zero
    float secondary; // of an ionisation: Opal's energy, or 0 for equal sharing. Of Penning transfer: the new electron's
} GasProcess;

typedef struct __attribute__((aligned(16))) {
    float recoil;        // the electron's share of the mass in a collision
    float thermal_speed; // RMS of a molecule along one axis
    float table_end;     // of the elastic cross section
    uint32_t first_process, process_count;
} GasComponent;

#define NO_SPECIES UINT32_MAX

typedef struct {
    uint32_t component_count; // 0 if the job has no gas
    GasComponent components[GAS_MAX_COMPONENTS];
    const GasBand *bands;
    const GasShare *shares; // GAS_MAX_COMPONENTS for each band
    const GasRates *rates;  // by component, then bin
    const GasProcess *processes;
    // The inelastic rates, each summed with those before it: by component, then bin, then process. Rare kinds come
    // first, where floats and the random number have most resolution.
    const float *running_rates;

    uint32_t form;        // of its trials
    Float3 gyration;      // charge / mass times the magnetic field
    float turning_rate;   // its length
    float longest_flight; // in a magnetic field
    double charge_to_mass;

    uint32_t electron, ion, anion; // species; the last two may be NO_SPECIES, and are then only counted
    uint64_t swarm_step;           // states from this step on are measured
} Gas;
