# A Townsend avalanche of electrons and ions across a 128 um gap, in SI units.
# Each electron ionises once in 20 um of path, so the gain is about exp(500/cm x 120 um) = 400. A rule stands in for the
# gas: nothing slows the electrons, which fall freely to the anode in 18 ps and leave the ions behind.
name: townsend
time: {step: 0.05 ps, end: 80 ps}
interaction: {law: coulomb, softening: 100 nm}
species:
  ion: {mass: 39.948 u, charge: 1 e}
particles:
  - {species: electron, count: 10, shape: gaussian, center: [0, 0, 8 um], size: 1 um}
field: {electric: [0, 0, -40 kV/cm]}
walls:
  z: {min: 0, max: 128 um, kind: absorb}
rules:
  - {species: electron, create: [electron, ion], per_length: 500 cm-1, spread: 200 nm, born: at_rest}
population: {limit: 1e6}
output: {snapshot_every: 100}
