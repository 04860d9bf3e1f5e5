# Transport coefficients of electrons in argon at 200 Td, which end up under `swarm` in summary.json.
# Expect 7.76 eV, a flux drift of 1.43e5 m/s, a bulk drift of 1.69e5 m/s and a growth rate of 1.29e10 /s.
# For a table, add --sweep 'field.electric.2=-25 kV/cm,-50 kV/cm,-100 kV/cm'. More electrons give smaller errors.
name: swarm
time: {step: 5 ps, end: 0.6 ns}
interaction: {law: none}
gas: {density: 2.5e25, temperature: 293 K, components: [Ar]}
field: {electric: [0, 0, -50 kV/cm]}
particles:
  - {species: electron, count: 1e4}
population: {limit: 2e4, at_limit: resample}
output: {swarm_after: 0.1 ns, final: false}
