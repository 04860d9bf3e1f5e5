# Sixty electrons multiply to half a million in argon, and leave a teardrop of ions behind: a picture for `nbody plot`.
# The field is 200 Td. With `law: coulomb` and a softening of 100 nm, the charges act on each other too.
name: teardrop
time: {step: 2 ps, end: 0.7 ns}
interaction: {law: none}
species:
  ion: {mass: 39.948 u, charge: 1 e}
particles:
  - {species: electron, count: 60}
field: {electric: [0, 0, -50 kV/cm]}
gas: {pressure: 1 bar, temperature: 293 K, components: [Ar]}
output: {snapshot_every: 25}
