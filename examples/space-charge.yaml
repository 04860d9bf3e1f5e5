# An avalanche in argon that grows until its own charge bends the field.
# The electrons first multiply at 1.29e10 /s. Past a million of them, the ions that they leave hold them back.
# Compare the `electron` column of series.csv with that of --set interaction.law=none.
# Resampling makes a particle stand for over a thousand, and the softening keeps a pair of those below 1 eV.
name: space-charge
time: {step: 2 ps, end: 1 ns}
interaction: {law: coulomb, softening: 4 um}
gas: {density: 2.5e25, temperature: 293 K, components: [Ar]}
field: {electric: [0, 0, -50 kV/cm]}
particles:
  - {species: electron, count: 30}
population: {limit: 1e4, at_limit: resample}
output: {snapshot_every: 50}
