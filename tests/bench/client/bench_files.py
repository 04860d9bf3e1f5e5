"""Times writing, reading and plotting a large state in both formats, beside `cp`.

    python3 tests/bench/client/bench_files.py BUILD-FOLDER [PARTICLES [REPEATS [FORMAT...]]]

It works in TMPDIR, and needs about 600 bytes a particle there.
"""

import os
import resource
import shutil
import sys
import time
from pathlib import Path

from service import run, serving

# Each particle bounces off the wall, so that its velocity, like its position, takes all 17 digits.
JOB = """
units: natural
time: {step: 1, steps: 1}
interaction: {law: none}
species: {star: {mass: 1}}
particles: [{species: star, count: %d, shape: cube, size: 1, velocity: [0.5, 0.7, 1.5]}]
walls: {radius: {max: 1, kind: reflect}}
"""
FILES = {"openpmd": "particles.h5", "csv": "final.csv"}
READER = "{units: natural, time: {steps: 0}, interaction: {law: none}, particles: [{file: %s}]}"
ENDLESS = (JOB % 100).replace("steps: 1", "steps: 1e13") + "output: {series_every: 1e6}"


def processor_seconds() -> float:
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def measure(line: str, output: str = "") -> tuple[float, float]:
    """Seconds on the clock, and those of the command alone on the processors."""
    run(f"rm -rf {output}")
    clock, used = time.monotonic(), processor_seconds()
    run(line)
    return time.monotonic() - clock, processor_seconds() - used


def time_format(name: str, file: str, particles: int, repeats: int) -> None:
    path = f"{name}/{file}"
    Path("reader.yaml").write_text(READER % path)
    commands = {
        "fetch": (f"nbody fetch 1 --format {name} -o {name}", name),
        "cp": (f"cp --reflink=never {path} copy", "copy"),
        "read": ("nbody check reader.yaml", ""),
    }
    if shutil.which("gnuplot"):
        commands["plot"] = (f"nbody plot {name}", "")
    rounds = [{row: measure(*command) for row, command in commands.items()} for _ in range(repeats)]
    best = {row: min(times[row] for times in rounds) for row in commands}
    run("nbody resume 2")
    best["fetch, while a job runs"] = min(measure(*commands["fetch"]) for _ in range(repeats))
    best["cp, while a job runs"] = min(measure(*commands["cp"]) for _ in range(repeats))
    run("nbody pause 2")
    size = os.path.getsize(path)
    for row, (clock, used) in best.items():
        print(f"| {name} | {row} | {clock:.2f} | {used:.2f} | {size / clock / 1e6:.0f} | {particles / clock:.2g} |")
    shutil.rmtree(name)


def main(build: str, particles: str = "1e7", repeats: str = "3", *formats: str) -> None:
    with serving(build):
        Path("large.yaml").write_text(JOB % float(particles))
        Path("endless.yaml").write_text(ENDLESS)
        for request in ("submit large.yaml", "wait 1", "submit endless.yaml", "pause 2"):
            run(f"nbody {request}")
        print("| format | what | seconds | processor seconds | MB/s | particles/s |\n" + "| --- " * 6 + "|")
        for name in formats or FILES:
            time_format(name, FILES[name], int(float(particles)), int(repeats))


if __name__ == "__main__":
    main(*sys.argv[1:])
