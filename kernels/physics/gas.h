// A gas as tables that a device can read. An energy is held as the electron's squared speed, in m2/s2.
//
// Collision rates are constant within narrow bins of energy, which the bits of a float number directly. Bands of bins
// give the null-collision method a trial rate that is close to the real one at every energy. Each band has two rows,
// since an electron that the field is slowing down needs a lower rate than one that it is speeding up.
#pragma once

#include "kernels/physics/single.h"
#include "proto/job_limits.h"

// From 2^18 to 2^55 m2/s2, which is 0.7 ueV to 102 keV. The first and last bins take all that lies beyond.
constexpr int GAS_LOWEST_OCTAVE = 18;
constexpr int GAS_OCTAVES = 37;
constexpr int GAS_BIN_BITS = 8;  // of an octave
constexpr int GAS_BAND_BITS = 4; // the same
constexpr int GAS_BINS = GAS_OCTAVES << GAS_BIN_BITS;
constexpr int GAS_BANDS = GAS_OCTAVES << GAS_BAND_BITS;
constexpr int GAS_BAND_ROWS = 2 * GAS_BANDS; // the second of each pair is for slowing down

// The bin or the band of an energy, whatever its bits.
PORTABLE int32_t gas_cell(float energy, int bits) {
    int32_t cell = (int32_t)(single_bits(energy) >> (23 - bits)) - ((127 + GAS_LOWEST_OCTAVE) << bits);
    int32_t last = (GAS_OCTAVES << bits) - 1;
    cell = cell < last ? cell : last;
    return cell > 0 ? cell : 0;
}

// Its lower edge.
PORTABLE double gas_cell_start(uint32_t cell, int bits) {
    return single_from_bits((cell + ((127 + GAS_LOWEST_OCTAVE) << bits)) << (23 - bits));
}

// The draw that decides a collision is the single_magnitude of a word, so at most this.
constexpr double GAS_DRAW_WORDS = 0x1p31;

// For a flight that starts in this row of a band.
typedef struct __attribute__((aligned(8))) {
    float half_life; // ln 2 / the trial rate
    // The energy up to which that rate bounds the real one; a flight ends if it gets there. Where slower electrons
    // collide more often it is negated: one that is slowing down is then timed as if it were speeding up, so that it
    // loses no more than the gap to the ceiling.
    float ceiling;
} GasBand;

typedef struct __attribute__((aligned(8))) {
    float listed; // of the collisions that are a GasProcess: all but the elastic ones within their table
    float total;
} GasRates;

// Walker's alias method makes a weighted choice with one look-up. Each option has a column, and one is taken at random.
// A draw from 0 to the sum of the weights then picks the column's own option, or its alias.
typedef struct __attribute__((aligned(8))) {
    float own_below;
    uint32_t alias;
} GasColumn;

PORTABLE uint32_t gas_choose(const GasColumn *columns, int32_t first, uint32_t own, float draw) {
    int32_t at = first + (int32_t)own;
    return word_select(draw < columns[at].own_below, own, columns[at].alias);
}

typedef enum { PROCESS_ATTACHMENT, PROCESS_IONIZATION, PROCESS_PENNING, PROCESS_LOSS } ProcessKind;

typedef struct __attribute__((aligned(16))) {
    uint32_t kind;
    float loss;
    float table_end; // GAS_MAX_ENERGY if the table ends at zero
    float secondary; // of an ionisation: Opal's energy, or 0 for equal sharing. Of Penning transfer: the new electron's
} GasProcess;

typedef struct __attribute__((aligned(8))) {
    float recoil;        // the electron's share of the mass in a collision
    float thermal_speed; // RMS along one axis
} GasMolecule;

// Its last process is elastic scattering past the end of that table, which loses nothing but is counted.
typedef struct __attribute__((aligned(8))) {
    uint32_t first_process, process_count;
} GasComponent;

constexpr uint32_t NO_SPECIES = UINT32_MAX;

typedef struct {
    uint32_t component_count; // 0 if the job has no gas
    GasComponent components[GAS_MAX_COMPONENTS];
    GasMolecule molecules[GAS_MAX_COMPONENTS];
    const GasBand *bands;
    // Both have GAS_MAX_COMPONENTS entries for each row of `bands`.
    const GasColumn *component_columns; // which one a trial meets, by weights that sum to GAS_DRAW_WORDS
    const float *rates_per_word;        // its part of the trial rate, over GAS_DRAW_WORDS
    const GasRates *rates;              // by component, then bin
    const GasProcess *processes;
    const GasColumn *process_columns; // by component, bin and process, with weights that sum to GasRates.listed

    uint32_t form;        // of its trials
    Float3 gyration;      // charge / mass times the magnetic field
    float turning_rate;   // its length
    float longest_flight; // in a magnetic field
    double charge_to_mass;

    uint32_t electron, ion, anion; // species; the last two may be NO_SPECIES, and are then only counted
    double greatest_weight;        // of an electron that ionises
    uint64_t swarm_step;           // states from this step on are measured
} Gas;
