# A few seconds on a laptop: 16 charges multiply to 8,000 and push each other apart.
name: demo
units: natural
dimensions: 2
time: {step: 1e-4, steps: 1e4}
interaction: {law: coulomb, softening: 1e-2}
species:
  particle: {mass: 1, charge: 1}
particles:
  - {species: particle, count: 16, shape: ball, size: 0.1}
rules:
  - {species: particle, create: [particle], per_time: 50, spread: 0.02, born: comoving}
population: {limit: 8000, at_limit: stop}
output: {snapshot_every: 100}
