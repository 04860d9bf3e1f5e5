# A cluster of 1,000 stars in equilibrium, which loses those that stray past 10 pc.
# Its crossing time is about 0.4 Myr. Close encounters push stars outward; absorbed.csv lists the escapers.
name: plummer
time: {step: 1000 yr, end: 20 Myr}
interaction: {law: gravity, softening: 0.01 pc}
species:
  star: {mass: 1 Msun}
particles:
  - {species: star, count: 1000, shape: plummer, size: 0.25 pc}
walls:
  radius: {max: 10 pc, kind: absorb}
output: {series_every: 20, snapshot_every: 1000}
