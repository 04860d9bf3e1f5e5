// One electron in a gas, by the null-collision method: a trial is an exact free flight, and then perhaps a collision.
#pragma once

#include "kernels/physics/gas.h"
#include "kernels/physics/random.h"

// A flight turns by at most this many radians, so that short series give its path to fp32's precision.
#define ELECTRON_MAX_TURN 0.5f

// Keeps roots and their reciprocals finite at rest. It is far below the least energy that a table resolves.
#define ELECTRON_ENERGY_FLOOR 1e-20f

// Places and times count from the start of a leg, a short run of trials, which lets fp32 hold them.
typedef struct {
    Float3 shift, velocity, acceleration;
    float pull, per_pull; // the acceleration's length, and its reciprocal
    float elapsed, left;  // `left` is from the leg's start to the step's end
    Float3 clearance;     // no wall is nearer than this along each axis, at the leg's start
    uint64_t lineage;     // names its random numbers within the step
    uint32_t draws;       // blocks of them that it has used
} Electron;

// What names the random numbers of all the electrons in a step.
typedef struct {
    philox4x32_key_t key;
    uint32_t step;
} Dice;

typedef struct {
    uint32_t real, beyond_tables;
} CollisionCount;

// How a trial ends. All but TRIAL_DONE end the leg.
enum {
    TRIAL_DONE,
    TRIAL_AT_STEP_END,
    TRIAL_NEAR_WALL, // the flight might touch one, and has not been made
    TRIAL_PAUSED,
    TRIAL_PROCESS, // plus the index of a process that makes particles. The electron has lost its energy and scattered
};

PORTABLE Dice dice_make(uint64_t seed, uint32_t replica, uint64_t step) {
    Dice dice = {random_stream(seed, replica, 0, 0).key, (uint32_t)step};
    dice.key.v[1] ^= 0x6a09e667 + (uint32_t)(step >> 32); // apart from every other stream
    return dice;
}

// Seven rounds are the fewest with which Philox passes all of TestU01 (Salmon et al. 2011).
PORTABLE philox4x32_ctr_t electron_random(const Electron *electron, Dice dice) {
    philox4x32_ctr_t counter = {
        {(uint32_t)electron->lineage, electron->draws, (uint32_t)(electron->lineage >> 32), dice.step}};
    return philox4x32_R(7, counter, dice.key);
}

typedef struct {
    Float3 shift, velocity; // at its end
    float duration;
    float bulge; // the most that it strays from the straight line between its ends
    bool is_cut; // by the band's ceiling or the step's end, so no collision follows
    bool ends_step;
    uint32_t band;
} FreeFlight;

PORTABLE void flight_fall(FreeFlight *flight, const Electron *electron, float ceiling, float energy) {
    Float3 velocity = electron->velocity, acceleration = electron->acceleration;
    flight->velocity = float3_add_scaled(velocity, flight->duration, acceleration);
    // The energy is convex in time, so it is highest at one end of the flight.
    if (float3_add_dot(0, flight->velocity, flight->velocity) > ceiling) {
        float along = float3_add_dot(0, velocity, acceleration) * electron->per_pull;
        flight->duration = (single_rough_root(MUL_ADD(along, along, ceiling - energy)) - along) * electron->per_pull;
        flight->velocity = float3_add_scaled(velocity, flight->duration, acceleration);
        flight->is_cut = true;
        flight->ends_step = false;
    }
    flight->shift = float3_add_scaled(electron->shift, flight->duration / 2, float3_add(velocity, flight->velocity));
    flight->bulge = electron->pull / 8 * flight->duration * flight->duration;
}

// The acceleration itself turns about the magnetic field, so the velocity and the place are integrals of a rotation.
PORTABLE void flight_gyrate(FreeFlight *flight, const Electron *electron, const Gas *gas, float ceiling, float energy) {
    float top_speed = single_rough_root(ceiling), speed = single_rough_root(energy);
    float longest = (top_speed - speed) * electron->per_pull;
    longest = longest < gas->longest_flight ? longest : gas->longest_flight;
    if (flight->duration > longest) {
        flight->duration = longest;
        flight->is_cut = true;
        flight->ends_step = false;
    }
    float time = flight->duration, angle = gas->turning_rate * time, q = angle * angle;
    Float3 turn = float3_scale(gas->gyration, time);
    Float3 kick = float3_add_scaled(float3_cross(electron->velocity, turn), time, electron->acceleration);
    Float3 once = float3_cross(kick, turn), twice = float3_cross(once, turn);
    // The nth is the sum over k of (-q)^k / (2k + n)!.
    float fourth = MUL_ADD(q, MUL_ADD(q, 1.0f / 40320, -1.0f / 720), 1.0f / 24);
    float third = MUL_ADD(q, MUL_ADD(q, MUL_ADD(q, -1.0f / 362880, 1.0f / 5040), -1.0f / 120), 1.0f / 6);
    float second = MUL_ADD(-q, fourth, 0.5f);
    flight->velocity =
        float3_add(electron->velocity, float3_add_scaled(float3_add_scaled(kick, second, once), third, twice));
    Float3 mean = float3_add_scaled(float3_add_scaled(electron->velocity, 0.5f, kick), third, once);
    flight->shift = float3_add_scaled(electron->shift, time, float3_add_scaled(mean, fourth, twice));
    flight->bulge = MUL_ADD(speed, gas->turning_rate, electron->pull) / 8 * time * time;
}

PORTABLE FreeFlight electron_flight(const Electron *electron, const Gas *gas, uint32_t word) {
    FreeFlight flight;
    float energy = float3_add_dot(0, electron->velocity, electron->velocity);
    flight.band = gas_cell(energy, GAS_BAND_BITS);
    GasBand band = gas->bands[flight.band];
    float free_time = single_halvings(word) * band.half_life, left = electron->left - electron->elapsed;
    flight.is_cut = flight.ends_step = !(free_time < left);
    flight.duration = free_time < left ? free_time : left;
    if (gas->magnetic)
        flight_gyrate(&flight, electron, gas, band.ceiling, energy);
    else
        flight_fall(&flight, electron, band.ceiling, energy);
    return flight;
}

PORTABLE bool flight_is_clear(const FreeFlight *flight, const Electron *electron) {
    Float3 from = electron->shift, to = flight->shift, room = electron->clearance;
    return !(fmaxf(fabsf(from.x), fabsf(to.x)) + flight->bulge > room.x) &
           !(fmaxf(fabsf(from.y), fabsf(to.y)) + flight->bulge > room.y) &
           !(fmaxf(fabsf(from.z), fabsf(to.z)) + flight->bulge > room.z);
}

// The first of `count` running rates that is above `draw`. The last one is.
PORTABLE uint32_t process_search(const float *running, uint32_t count, float draw) {
    uint32_t first = 0;
    while (count > 1) {
        uint32_t half = count / 2;
        first += running[first + half - 1] <= draw ? half : 0;
        count -= half;
    }
    return first;
}

// Scatters isotropically in the frame of the centre of mass, where `energy` is left of the relative motion.
PORTABLE Float3 electron_scatter(Float3 molecule, Float3 relative, float recoil, float energy, uint32_t word) {
    Float3 direction = single_direction(word), centre = float3_add_scaled(molecule, recoil, relative);
    float speed = single_root(energy), excess = float3_add_dot(-1, direction, direction);
    // The small terms are summed first, so that the last rounding is the only one that matters, and has no bias.
    return float3_add_scaled(float3_add_scaled(centre, -speed * MUL_ADD(0.5f, excess, recoil), direction), speed,
                             direction);
}

// The collision, real or null, that ends a flight from this band.
PORTABLE uint32_t electron_collide(Electron *electron, const Gas *gas, uint32_t band, philox4x32_ctr_t words,
                                   CollisionCount *count) {
    const GasShare *shares = gas->shares + band * gas->component_count;
    uint32_t index = 0;
    GasShare share = shares[0];
    if (gas->component_count > 1)
        while (words.v[3] > share.last_word)
            share = shares[++index];
    const GasComponent *component = &gas->components[index];

    // A molecule is hundreds of times slower than an electron, so only the variance of its velocity has any effect.
    // Each component is therefore plus or minus the thermal speed, which also keeps the relative speed bounded.
    Float3 molecule = float3_make(0, 0, 0), relative = electron->velocity;
    if (gas->thermal) {
        float speed = component->thermal_speed;
        molecule = float3_make(single_signed(speed, words.v[0] << 31), single_signed(speed, words.v[0] << 30),
                               single_signed(speed, words.v[0] << 29));
        relative = float3_add_scaled(relative, -1, molecule);
    }
    float energy = float3_add_dot(ELECTRON_ENERGY_FLOOR, relative, relative);
    uint32_t bin = gas_cell(energy, GAS_BIN_BITS), end = TRIAL_DONE;
    GasRates rates = gas->rates[index * GAS_BINS + bin];
    float draw = (float)words.v[1] * share.rate_per_word;
    if (!(draw < rates.total))
        return TRIAL_DONE;

    bool is_beyond = energy > component->table_end;
    if (draw < rates.inelastic) {
        const float *running =
            gas->running_rates + component->first_process * GAS_BINS + bin * component->process_count;
        uint32_t chosen = component->first_process + process_search(running, component->process_count, draw);
        GasProcess process = gas->processes[chosen];
        if (!(energy > process.loss))
            return TRIAL_DONE; // the threshold lies in this bin
        is_beyond = energy > process.table_end;
        energy -= process.loss;
        end = process.kind == PROCESS_EXCITATION ? (uint32_t)TRIAL_DONE : TRIAL_PROCESS + chosen;
    }
    count->real++;
    count->beyond_tables += is_beyond;
    electron->velocity = electron_scatter(molecule, relative, component->recoil, energy, words.v[2]);
    return end;
}

// Makes the flight and its collision. With `checks_walls` it first tests the clearance.
PORTABLE uint32_t electron_trial(Electron *electron, const Gas *gas, Dice dice, bool checks_walls,
                                 CollisionCount *count) {
    philox4x32_ctr_t words = electron_random(electron, dice);
    FreeFlight flight = electron_flight(electron, gas, words.v[0]);
    if (checks_walls && !flight_is_clear(&flight, electron))
        return TRIAL_NEAR_WALL;
    electron->draws++;
    electron->shift = flight.shift;
    electron->velocity = flight.velocity;
    electron->elapsed += flight.duration;
    if (flight.is_cut)
        return flight.ends_step ? TRIAL_AT_STEP_END : TRIAL_DONE;
    return electron_collide(electron, gas, flight.band, words, count);
}

// The electron that a process frees. After an ionisation, its energy is taken from the one that caused it.
typedef struct {
    Float3 velocity;
    uint64_t lineage;
} Secondary;

PORTABLE Secondary electron_release(Electron *electron, GasProcess process, Dice dice) {
    philox4x32_ctr_t words = electron_random(electron, dice);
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
