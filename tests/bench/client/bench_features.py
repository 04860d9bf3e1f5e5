"""Times each feature as a whole `nbody run` through a daemon, on a small job and a large one.

    python3 tests/bench/client/bench_features.py BUILD-FOLDER cpu|cuda [FEATURE...]

A row whose steps cost far more than its neighbours', or with much time outside them, is a slow corner.
"""

import json
import random
import shutil
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from service import run, serving

Job = dict[str, Any]
SIZES = {"cpu": (307, 20011), "cuda": (307, 700001)}
GAP = {"z": {"min": 0, "max": "128 um", "kind": "conductor"}}


def cloud(species: str, count: int, **keys: Any) -> Job:
    return {"species": species, "count": max(count, 1), "shape": "gaussian", "size": 1, **keys}


def charges(groups: list[Job], law: str = "coulomb", **keys: Any) -> Job:
    names = sorted({group["species"] for group in groups})
    return {
        "units": "natural",
        "time": {"step": 1e-5, "steps": 20},
        "interaction": {"law": law, "softening": 1e-3},
        "species": {name: {"mass": 1 + i, "charge": 1e-2 * (-1) ** i} for i, name in enumerate(names)},
        "particles": groups,
        **keys,
    }


def electrons(count: int, law: str = "none", **keys: Any) -> Job:
    return {
        "time": {"step": "2 ps", "steps": 20},
        "interaction": {"law": law, "softening": "1 um"},
        "gas": {"pressure": "1 bar", "temperature": "293 K", "components": ["Ar"]},
        "species": {"ion": {"mobility": "1.5 cm2/V/s"}},
        "field": {"electric": [0, 0, "-45 kV/cm"]},
        "particles": [cloud("electron", count, size="3 um", center=[0, 0, "40 um"])],
        **keys,
    }


def clumps(count: int) -> Job:
    draw = random.Random(1)
    places = [{"size": 10 ** draw.uniform(-2, 0), "center": [draw.gauss(0, 5) for _ in "xyz"]} for _ in range(30)]
    return charges([cloud("ab"[i % 2], count // 30, **place) for i, place in enumerate(places)])


def mixture(count: int) -> Job:
    blocks = [("ELASTIC", 2e-5, 0.0, 8e-20), ("IONIZATION", 14, 14.0, 2e-20)]
    blocks += [("EXCITATION", 0.1 * 1.05**i, 0.1 * 1.05**i, 2e-22) for i in range(98)]
    Path("gas.txt").write_text("".join(f"{k}\nX\n{p}\n-----\n{e} {s}\n1000 {s}\n-----\n\n" for k, p, e, s in blocks))
    job = electrons(count)
    job["gas"]["components"] = [{"name": "Ar", "fraction": 0.8}, {"name": "X", "fraction": 0.2, "file": "gas.txt"}]
    return job


def csv_input(count: int) -> Job:
    draw = random.Random(1).random
    Path("in.csv").write_text("x,y,z\n" + "".join(f"{draw()},{draw()},{draw()}\n" for _ in range(count)))
    return charges([{"species": "a", "file": "in.csv"}], "none")


def churn(limit: int, at_limit: str) -> Job:
    rules = [{"species": "a", "create": ["a"], "per_step": 0.5, "spread": 0.1}]
    rules += [{"species": "a", "remove": True, "per_step": 0.3}]
    return charges([cloud("a", limit // 2)], "none", rules=rules, population={"limit": limit, "at_limit": at_limit})


FEATURES: dict[str, Callable[[int], Job]] = {
    "gravity": lambda n: charges([cloud("a", n, shape="plummer")], "gravity"),
    "clumps": clumps,
    "species": lambda n: charges([cloud(f"s{i}", n // 60) for i in range(60)]),
    "plane": lambda n: charges([cloud("a", n)], dimensions=2),
    "forces": lambda n: charges([cloud("a", n)], output={"forces": True, "snapshot_every": 5}),
    "magnetic": lambda n: charges([cloud("a", n)], "none", field={"magnetic": [0, 1, 3]}),
    "saturate": lambda n: churn(n, "saturate"),
    "resample": lambda n: churn(n, "resample"),
    "absorbed": lambda n: charges(
        [cloud("a", n, shape="cube", velocity=[0, 0, 8000])], "none", walls={"z": {"max": 1, "kind": "absorb"}}
    ),
    "source": lambda n: charges(
        [cloud("a", 1)], "none", sources=[{"species": "a", "per_time": n / 20e-5, "shape": "ball", "size": 1}]
    ),
    "snapshots": lambda n: charges([cloud("a", n // 2), cloud("b", n // 2)], "none", output={"snapshot_every": 1}),
    "csv": csv_input,
    "gas": electrons,
    "mixture": mixture,
    "plates": lambda n: electrons(n, "coulomb", walls=GAP),
    "replicas": lambda n: electrons(10, replicas=n // 10),
    "charged-replicas": lambda n: electrons(100, "coulomb", replicas=n // 100, walls=GAP),
}


def time_job(job: Job) -> str:
    Path("job.yaml").write_text(json.dumps({"seed": 1, **job}))
    start = time.monotonic()
    run("nbody run job.yaml -o out")
    seconds = time.monotonic() - start
    summary = json.loads(Path("out/summary.json").read_text())
    shutil.rmtree("out")
    run(f"nbody rm {summary['id']}")
    stepping = summary["seconds"]["running"]
    return f"{1e3 * stepping / summary['steps']:.3g} | {1e3 * (seconds - stepping):.0f}"


def main(build: str, backend: str, *wanted: str) -> None:
    with serving(build, backend):
        time_job(clumps(SIZES[backend][0]))  # starts the worker
        print("| feature |", *(f"{size}: a step, ms | all else, ms |" for size in SIZES[backend]))
        for name in wanted or FEATURES:
            print(f"| {name} |", *(f"{time_job(FEATURES[name](size))} |" for size in SIZES[backend]), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
