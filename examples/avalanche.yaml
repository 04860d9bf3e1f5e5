# One charge multiplies to 262,144 under its own repulsion: the benchmark, for a GPU.
# It takes about 13,000 steps, most of them with fewer than 1,000 particles.
name: avalanche
units: natural
dimensions: 2
time: {step: 1e-5, steps: 1e6}
interaction: {law: coulomb, softening: 1e-3}
species:
  particle: {mass: 1, charge: 1}
particles:
  - {species: particle, count: 1}
rules:
  - {species: particle, create: [particle], per_step: 1e-3, spread: 0.01, born: at_rest}
population: {limit: 262144, at_limit: stop}
