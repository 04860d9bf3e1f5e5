// The bulk rows of the protocol. They travel and are stored as these very bytes: little-endian, with no padding.
#pragma once

#include <stdint.h>

constexpr int64_t NO_PARENT = -1;

typedef struct {
    double position[3];
    double velocity[3];
    double mass;      // of one real particle
    double charge;    // of one real particle
    double weight;    // how many real particles this one stands for
    uint64_t id;      // unique within its replica
    int64_t parent;   // id of the particle that created it, or NO_PARENT
    uint32_t species; // index into the job's species
    uint32_t replica;
} Particle;

// What the other particles do to one particle.
typedef struct {
    double acceleration[3];
    double potential; // per unit of charge or mass: V or J/kg
} Force;

static_assert(sizeof(Particle) == 96 && sizeof(Force) == 32, "rows have no padding");
static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "rows are little-endian");
