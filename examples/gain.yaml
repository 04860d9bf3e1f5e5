# Gain distribution, timing and pulse of a 128 um Micromegas-like gap in argon.
# Each replica is the avalanche of one electron from the mesh. The electrons arrive at about 1 ns, and the ions take
# 210 ns to drift back. Avalanches this small are not held back by their own charge, so the job leaves it out.
name: gain
replicas: 1000
time: {step: 10 ps, end: 1 us}
interaction: {law: none}
gas:
  pressure: 1 bar
  temperature: 293 K
  components: [Ar]
species:
  ion: {mobility: 1.5 cm2/V/s}
particles:
  - {species: electron, count: 1, center: [0, 0, 1 um]}
field: {electric: [0, 0, -40 kV/cm]}
walls:
  z: {min: 0, max: 128 um, kind: conductor}
