// One electron in a gas, by the null-collision method: a trial is an exact free flight, and then perhaps a collision.
#pragma once

#include "kernels/physics/gas.h"
#include "kernels/physics/random.h"

// A flight turns by at most this many radians, so that short series give its path to fp32's precision.
constexpr float ELECTRON_MAX_TURN = 0.5f;

// Keeps roots and their reciprocals finite at rest. It is far below the least energy that a table resolves.
constexpr float ELECTRON_ENERGY_FLOOR = 1e-20f;

// Names a stream of random numbers: a step's, or one electron's in that step.
typedef struct {
    uint32_t low, middle, high;
} Dice;

// Places and times count from the start of a leg, a short run of trials, which lets fp32 hold them.
typedef struct {
    Float3 shift, velocity, acceleration;
    float pull, per_pull; // the acceleration's length, and its reciprocal
    float elapsed, left;  // `left` is from the leg's start to the step's end
    Float3 clearance;     // no wall is nearer than this along each axis, at the leg's start
    Dice dice;
    uint32_t draws; // the blocks of random numbers that it has used
} Electron;

typedef struct {
    uint32_t real, beyond_tables;
} CollisionCount;

// How a trial ends. From TRIAL_AT_STEP_END on, it ends the leg too.
enum {
    TRIAL_DONE,
    TRIAL_INELASTIC, // the electron has scattered in a listed process, and electron_lose_energy comes next
    TRIAL_AT_STEP_END,
    TRIAL_NEAR_WALL, // the flight might touch one, and has not been made
    TRIAL_PAUSED,
    TRIAL_PROCESS, // plus the index of a process that makes particles. The electron has lost its energy
};

// What a trial has to allow for. Callers in a hurry pass a constant, so that the rest is not built.
constexpr int FORM_MAGNETIC = 1;
constexpr int FORM_MIXTURE = 2;
constexpr int FORM_WALLS = 4;

PORTABLE Dice dice_make(uint64_t seed, uint32_t replica, uint64_t step) {
    Random random = random_stream(seed, replica, RANDOM_SUBJECT_GAS, step);
    philox4x32_ctr_t words = random_block(&random);
    Dice dice = {words.v[0], words.v[1], words.v[2]};
    return dice;
}

// `lineage` sets an electron apart from the others in its step.
PORTABLE Dice dice_of_electron(Dice step, uint64_t lineage) {
    Dice dice = {step.low ^ (uint32_t)lineage, step.middle ^ (uint32_t)(lineage >> 32), step.high};
    return dice;
}

// Seven rounds are the fewest with which Philox passes all of TestU01 (Salmon et al. 2011). The key is a constant,
// which keeps the rounds' keys out of registers.
PORTABLE philox4x32_ctr_t electron_random(const Electron *electron) {
    philox4x32_ctr_t counter = {{electron->dice.low, electron->draws, electron->dice.middle, electron->dice.high}};
    philox4x32_key_t key = {{0x243f6a88, 0x85a308d3}};
    return philox4x32_R(7, counter, key);
}

typedef struct {
    Float3 shift, velocity; // at its end
    float duration;
    float bulge; // the most that it strays from the straight line between its ends
} FreeFlight;

// The acceleration itself turns about a magnetic field, so the velocity and the place are integrals of a rotation.
PORTABLE FreeFlight electron_fly(const Electron *electron, const Gas *gas, uint32_t form, float time) {
    FreeFlight flight;
    Float3 velocity = electron->velocity;
    flight.duration = time;
    if (!(form & FORM_MAGNETIC)) {
        flight.shift =
            float3_add_scaled(electron->shift, time, float3_add_scaled(velocity, time / 2, electron->acceleration));
        flight.velocity = float3_add_scaled(velocity, time, electron->acceleration);
        flight.bulge = electron->pull / 8 * time * time;
        return flight;
    }
    float angle = gas->turning_rate * time, q = angle * angle;
    Float3 turn = float3_scale(gas->gyration, time);
    Float3 kick = float3_add_scaled(float3_cross(velocity, turn), time, electron->acceleration);
    Float3 once = float3_cross(kick, turn), twice = float3_cross(once, turn);
    // The nth is the sum over k of (-q)^k / (2k + n)!.
    float fourth = MUL_ADD(q, MUL_ADD(q, 1.0f / 40320, -1.0f / 720), 1.0f / 24);
    float third = MUL_ADD(q, MUL_ADD(q, MUL_ADD(q, -1.0f / 362880, 1.0f / 5040), -1.0f / 120), 1.0f / 6);
    float second = MUL_ADD(-q, fourth, 0.5f);
    flight.velocity = float3_add(velocity, float3_add_scaled(float3_add_scaled(kick, second, once), third, twice));
    Float3 mean = float3_add_scaled(float3_add_scaled(velocity, 0.5f, kick), third, once);
    flight.shift = float3_add_scaled(electron->shift, time, float3_add_scaled(mean, fourth, twice));
    flight.bulge = single_rough_root(float3_add_dot(0, kick, kick)) / 8 * time;
    return flight;
}

// How long the electron surely stays below a ceiling: INFINITY or NaN if that is infinite. `along` is its speed along
// its acceleration.
PORTABLE float electron_time_below(const Electron *electron, const Gas *gas, uint32_t form, float energy, float along,
                                   float ceiling) {
    float gap = ceiling - energy;
    if (!(form & FORM_MAGNETIC))
        return (single_rough_root(MUL_ADD(along, along, gap)) - along) * electron->per_pull;
    // Turning changes `along` at a bounded rate. Nor can the speed rise faster than straight down the field.
    float top_speed = single_rough_root(ceiling);
    float haste = MUL_ADD(gas->turning_rate * top_speed, electron->per_pull, 1.0f);
    float turning = single_rough_ratio(gap, along + single_rough_root(MUL_ADD(along, along, haste * gap)));
    return single_max(turning, top_speed - single_rough_root(energy)) * electron->per_pull;
}

// How long the next flight lasts, and why it ends.
typedef struct {
    float duration;
    int32_t row;              // of Gas.bands
    bool collides, ends_step; // neither holds if it is cut at the band's ceiling
} FlightPlan;

PORTABLE FlightPlan electron_plan(const Electron *electron, const Gas *gas, uint32_t form, uint32_t word) {
    float energy = float3_add_dot(0, electron->velocity, electron->velocity);
    float along = float3_add_dot(0, electron->velocity, electron->acceleration) * electron->per_pull;
    int32_t row = 2 * gas_cell(energy, GAS_BAND_BITS) + (int32_t)(single_bits(along) >> 31);
    GasBand bound = {gas->bands[row].half_life, gas->bands[row].ceiling};
    float free_time = single_halvings(word) * bound.half_life, left = electron->left - electron->elapsed;
    float longest = electron_time_below(electron, gas, form, energy, single_signed(along, single_bits(bound.ceiling)),
                                        fabsf(bound.ceiling));
    if (form & FORM_MAGNETIC)
        longest = single_min(longest, gas->longest_flight);
    longest = single_min(longest, left);
    FlightPlan plan = {single_min(free_time, longest), row, free_time < longest, false};
    plan.ends_step = !(plan.duration < left);
    return plan;
}

PORTABLE bool flight_is_clear(const FreeFlight *flight, const Electron *electron) {
    Float3 from = electron->shift, to = flight->shift, room = electron->clearance;
    bool nears_x = single_max(fabsf(from.x), fabsf(to.x)) + flight->bulge > room.x;
    bool nears_y = single_max(fabsf(from.y), fabsf(to.y)) + flight->bulge > room.y;
    bool nears_z = single_max(fabsf(from.z), fabsf(to.z)) + flight->bulge > room.z;
    return !(nears_x | nears_y | nears_z);
}

// The component that a trial from this row meets. It leaves the word's top bit for another use.
PORTABLE int32_t gas_pick_component(const Gas *gas, int32_t row, uint32_t word) {
    return (int32_t)gas_choose(gas->component_columns, row * GAS_MAX_COMPONENTS, word % GAS_MAX_COMPONENTS,
                               single_magnitude(word));
}

// Scatters isotropically in the frame of the centre of mass. `energy` is that of the relative motion.
PORTABLE Float3 electron_scatter(Float3 molecule, Float3 relative, float recoil, float energy, uint32_t word) {
    Float3 direction = single_direction(word), centre = float3_add_scaled(molecule, recoil, relative);
    float speed = single_root(energy), excess = float3_add_dot(-1, direction, direction);
    // The small terms are summed first, so that the last rounding is the only one that matters, and has no bias.
    return float3_add_scaled(float3_add_scaled(centre, -speed * MUL_ADD(0.5f, excess, recoil), direction), speed,
                             direction);
}

// What a trial leaves for electron_lose_energy.
typedef struct {
    int32_t cell; // in Gas.rates
    float draw;
    uint32_t word; // a random one
} Impact;

// Makes a flight and the collision, real or null, that ends it. It has no branch, so that a CPU can make several side
// by side; for the same reason it takes an electron that is not live, and leaves that as it is.
PORTABLE uint32_t electron_trial(Electron *electron, const Gas *gas, uint32_t form, bool is_live, Impact *impact,
                                 CollisionCount *count) {
    philox4x32_ctr_t words = electron_random(electron);
    FlightPlan plan = electron_plan(electron, gas, form, words.v[0]);
    FreeFlight flight = electron_fly(electron, gas, form, single_select(is_live, plan.duration, 0));
    bool is_clear = !(form & FORM_WALLS) || flight_is_clear(&flight, electron);
    electron->draws += is_live & is_clear;
    electron->shift = float3_select(is_clear, flight.shift, electron->shift);
    electron->elapsed += single_select(is_clear, flight.duration, 0);
    Float3 velocity = float3_select(is_clear, flight.velocity, electron->velocity);

    int32_t index = form & FORM_MIXTURE ? gas_pick_component(gas, plan.row, words.v[3]) : 0;
    float rate_per_word = form & FORM_MIXTURE
                              ? gas->rates_per_word[plan.row * GAS_MAX_COMPONENTS + index]
                              : single_rough_ratio((float)(M_LN2 / GAS_DRAW_WORDS), gas->bands[plan.row].half_life);
    // A molecule is hundreds of times slower than an electron, so only the variance of its velocity has any effect.
    // Each component is therefore plus or minus the thermal speed, which also keeps the relative speed bounded.
    float speed = gas->molecules[index].thermal_speed;
    Float3 molecule = float3_make(single_signed(speed, words.v[0]), single_signed(speed, words.v[1]),
                                  single_signed(speed, words.v[3]));
    Float3 relative = float3_add_scaled(velocity, -1, molecule);
    float energy = float3_add_dot(ELECTRON_ENERGY_FLOOR, relative, relative);
    impact->cell = index * GAS_BINS + gas_cell(energy, GAS_BIN_BITS);
    impact->draw = single_magnitude(words.v[1]) * rate_per_word;
    impact->word = words.v[3];
    GasRates rates = {gas->rates[impact->cell].listed, gas->rates[impact->cell].total};

    bool is_real = is_live & is_clear & plan.collides & (impact->draw < rates.total);
    bool is_inelastic = is_real & (impact->draw < rates.listed);
    Float3 scattered = electron_scatter(molecule, relative, gas->molecules[index].recoil, energy, words.v[2]);
    electron->velocity = float3_select(is_real, scattered, velocity);
    count->real += is_real;
    uint32_t end = word_select(plan.ends_step, TRIAL_AT_STEP_END, TRIAL_DONE);
    end = word_select(is_inelastic, TRIAL_INELASTIC, end);
    return word_select(is_clear, end, TRIAL_NEAR_WALL);
}

// Finishes an inelastic collision. If the threshold lies in the electron's bin and above its energy, that was elastic.
PORTABLE uint32_t electron_lose_energy(Float3 *velocity, const Gas *gas, uint32_t form, Impact impact,
                                       CollisionCount *count) {
    uint32_t index = form & FORM_MIXTURE ? (uint32_t)impact.cell / GAS_BINS : 0,
             bin = (uint32_t)impact.cell - index * GAS_BINS;
    const GasComponent *component = &gas->components[index];
    // The word has picked the component and a sign. Times the golden ratio, it is even over what those leave of it.
    uint32_t columns = component->process_count, own = (uint32_t)((uint64_t)(impact.word * 0x9e3779b9) * columns >> 32);
    uint32_t first = component->first_process * GAS_BINS + bin * columns;
    uint32_t chosen = component->first_process + gas_choose(gas->process_columns, (int32_t)first, own, impact.draw);
    GasProcess process = gas->processes[chosen];
    float energy = float3_add_dot(ELECTRON_ENERGY_FLOOR, *velocity, *velocity);
    if (!(energy > process.loss))
        return TRIAL_DONE;
    count->beyond_tables += energy > process.table_end;
    *velocity = float3_scale(*velocity, single_rough_root(single_rough_ratio(energy - process.loss, energy)));
    return process.kind == PROCESS_LOSS ? (uint32_t)TRIAL_DONE : TRIAL_PROCESS + chosen;
}

// The electron that a process frees. After an ionisation, its energy is taken from the one that caused it.
typedef struct {
    Float3 velocity;
    uint64_t lineage;
} Secondary;

PORTABLE Secondary electron_release(Electron *electron, GasProcess process) {
    philox4x32_ctr_t words = electron_random(electron);
    electron->draws++;
    float energy = process.secondary;
    if (process.kind == PROCESS_IONIZATION) {
        float both = float3_add_dot(ELECTRON_ENERGY_FLOOR, electron->velocity, electron->velocity);
        // Opal, Peterson and Beaty: the slower one's energy e has the density 1 / (1 + (e / w)^2), up to half of both.
        float w = process.secondary;
        energy = w > 0 ? w * tanf(single_uniform(words.v[3]) * atanf(both / (2 * w))) : both / 2;
        electron->velocity = float3_scale(electron->velocity, single_rough_root(1 - energy / both));
    }
    // The top bit sets a newborn's lineage apart from any id.
    Secondary secondary = {float3_scale(single_direction(words.v[2]), single_rough_root(energy)),
                           (uint64_t)(words.v[0] | 0x80000000) << 32 | words.v[1]};
    return secondary;
}
