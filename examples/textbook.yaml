# The classic toy avalanche, as it is usually written, for a GPU.
# Each particle is born at rest exactly where its parent is, so all of them coincide and none ever moves.
# The `avalanche` example gives newborns a `spread`, which is what makes it a simulation.
name: textbook
units: natural
dimensions: 2
time: {step: 5e-14, steps: 15000}
interaction: {law: gravity, softening: 1e-12}
species:
  particle: {mass: 1}
particles:
  - {species: particle, count: 1, center: [5e-4, 5e-4]}
rules:
  - {species: particle, create: [particle], per_step: 1e-3, born: at_rest}
population: {limit: 262144, at_limit: saturate}
