# An avalanche in argon that its own field holds back, between plates 128 um apart.
# The ions that it leaves weaken the field where most of its electrons are. Run it again with
# --set interaction.law=none to see the gain without them, about 60% higher.
# Past the limit, each particle stands for many.
name: saturation
time: {step: 2 ps, end: 1 us}
interaction: {law: coulomb, softening: 1 um}
gas:
  pressure: 1 bar
  temperature: 293 K
  components: [Ar]
species:
  ion: {mobility: 1.5 cm2/V/s}
particles:
  - {species: electron, count: 200, shape: gaussian, center: [0, 0, 8 um], size: 1 um}
field: {electric: [0, 0, -50 kV/cm]}
walls:
  z: {min: 0, max: 128 um, kind: conductor}
population: {limit: 200000, at_limit: resample}
