"""Times whole steps on the CPU beside REBOUND, on the same particles and the same core.

    pip install rebound numpy
    python3 tests/bench/tree/beside_rebound.py build/bin/nbody

REBOUND's package is built without OpenMP, so both programs get one core. For a tree, REBOUND runs first, and its
error becomes our tolerance.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import rebound
from numpy.typing import NDArray

SOFTENING = 1e-4
STEP = 1e-9  # so short that errors can be measured where the particles started
SAMPLE = 1024

Points = NDArray[np.float64]


@dataclass
class Timing:
    seconds: float  # a step
    error: float


def draw(shape: str, count: int) -> Points:
    random = np.random.default_rng(count)
    if shape == "cube":
        return random.uniform(-0.5, 0.5, (count, 3))
    directions = random.normal(size=(count, 3))
    radii = (random.uniform(1e-12, 0.999, count) ** (-2 / 3) - 1) ** -0.5
    return np.asarray(directions * (radii / np.linalg.norm(directions, axis=1))[:, None])


def force_error(points: Points, accelerations: Points) -> float:
    misses = []
    for index in range(0, len(points), len(points) // SAMPLE):
        offsets = points - points[index]
        exact = (np.einsum("ij,ij->i", offsets, offsets) + SOFTENING**2) ** -1.5 @ offsets / len(points)
        misses.append(np.linalg.norm(accelerations[index] - exact) / np.linalg.norm(exact))
    return float(np.sqrt(np.mean(np.square(misses))))


def time_rebound(points: Points, opening_angle: float | None) -> Timing:
    simulation = rebound.Simulation()
    simulation.integrator = "leapfrog"
    simulation.dt = STEP
    simulation.softening = SOFTENING
    if opening_angle:
        simulation.root_size = 2.1 * np.abs(points).max()
        simulation.gravity = "tree"
        simulation.opening_angle2 = opening_angle**2
    for x, y, z in points:
        simulation.add(m=1 / len(points), x=x, y=y, z=z)
    start = time.perf_counter()
    simulation.steps(1)
    seconds = time.perf_counter() - start
    rows = np.array([(p.x, p.y, p.z, p.ax, p.ay, p.az) for p in simulation.particles])
    return Timing(seconds, force_error(rows[:, :3], rows[:, 3:]))


def time_nbody(program: str, points: Points, interaction: dict[str, Any], steps: int) -> Timing:
    job = {
        "units": "natural",
        "time": {"step": STEP, "steps": steps},
        "interaction": {"law": "gravity", "softening": SOFTENING, **interaction},
        "species": {"star": {"mass": 1 / len(points)}},
        "particles": [{"file": "stars.csv"}],
        "output": {"final": False},
    }
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        np.savetxt(folder / "stars.csv", points, delimiter=",", header="x,y,z")
        (folder / "job.yaml").write_text(json.dumps(job))
        options = ["--local", "--backend", "cpu", "--json", "-o", f"{name}/out"]
        subprocess.run([program, "run", f"{name}/job.yaml", *options], check=True, stdout=subprocess.DEVNULL)
        summary = json.loads((folder / "out/summary.json").read_text())
    return Timing(summary["seconds"]["running"] / steps, summary.get("force_error", 0))


def print_row(label: str, peer: Timing, ours: Timing) -> None:
    errors = f"{peer.error:.1e} | {ours.error:.1e}" if ours.error else " | "
    times = f"{1e3 * peer.seconds:.0f} | {1e3 * ours.seconds:.1f} | {peer.seconds / ours.seconds:.1f}"
    print(f"| {label} | {times} | {errors} |", flush=True)


def main(program: str) -> None:
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    print(f"| particles | REBOUND {rebound.__version__}, ms | nbodyd, ms | ratio | its error | ours |")
    print("| --- " * 6 + "|")
    for count in (4096, 16384):
        points = draw("cube", count)
        peer = time_rebound(points, None)
        for precision in ("mixed", "double"):
            ours = time_nbody(program, points, {"solver": "direct", "precision": precision}, 5)
            print_row(f"direct, {count:,}, `{precision}`", peer, ours)
    for shape, opening_angle in (("Plummer", 0.5), ("cube", 0.5), ("Plummer", 0.3)):
        points = draw(shape, 50_000)
        peer = time_rebound(points, opening_angle)
        ours = time_nbody(program, points, {"solver": "tree", "tolerance": peer.error}, 20)
        print_row(f"tree, {shape} {len(points):,}, angle {opening_angle}", peer, ours)


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(sys.argv[1])
