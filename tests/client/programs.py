"""Runs the programs of the build folder that BUILD names, and reads what they write."""

import json
import os
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas
import yaml

SOURCE = Path(__file__).resolve().parents[2]
BUILD = SOURCE / os.environ.get("BUILD", "build")
PROGRAMS = BUILD / "bin"
PATIENCE = 600  # seconds; nothing takes this long unless it has hung

# Eight stars for ten steps.
STARS: dict[str, Any] = {
    "seed": 1,
    "units": "natural",
    "time": {"step": 0.01, "steps": 10},
    "interaction": {"law": "gravity", "softening": 0.1},
    "species": {"star": {"mass": 1}},
    "particles": [{"species": "star", "count": 8, "shape": "ball", "size": 1}],
}

# Two species in SI units, with births and a wall.
AVALANCHE: dict[str, Any] = {
    "seed": 1,
    "units": "si",
    "time": {"step": "0.2 ps", "steps": 100},
    "interaction": {"law": "coulomb", "softening": "100 nm"},
    "species": {"ion": {"mass": "40 u", "charge": "1 e"}},
    "particles": [{"species": "electron", "count": 10, "shape": "ball", "center": [0, 0, "8 um"], "size": "1 um"}],
    "field": {"electric": [0, 0, "-40 kV/cm"]},
    "walls": {"z": {"min": 0, "max": "100 um", "kind": "absorb"}},
    "rules": [{"species": "electron", "create": ["electron", "ion"], "per_length": "300 cm-1", "spread": "200 nm"}],
}

# Replicas of one electron that crosses argon between two plates, and of the ions that then drift back.
GAP: dict[str, Any] = {
    "units": "si",
    "replicas": 300,
    "time": {"step": "5 ps", "end": "1 us"},
    "interaction": {"law": "none"},
    "species": {"ion": {"mass": "40 u", "charge": "1 e", "mobility": "1.5 cm2/V/s"}},
    "particles": [{"species": "electron", "center": [0, 0, "8 um"]}],
    "field": {"electric": [0, 0, "-50 kV/cm"]},
    "walls": {"z": {"min": 0, "max": "48 um", "kind": "conductor"}},
    "gas": {"pressure": "1 bar", "temperature": 293, "components": ["Ar"]},
}

ENDLESS: dict[str, Any] = {"time": {"step": 0.01, "steps": 10**13}, "output": {"series_every": 100000}}


def call(*words: object, stdin: str = "") -> subprocess.CompletedProcess[str]:
    command = [str(word) for word in words]
    done = subprocess.run(command, input=stdin, capture_output=True, errors="replace", timeout=PATIENCE)
    assert "Sanitizer" not in done.stderr and "runtime error" not in done.stderr, done.stderr
    return done


def succeed(*words: object, stdin: str = "") -> str:
    """Gives the standard output."""
    done = call(*words, stdin=stdin)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def nbody(*words: object, stdin: str = "") -> str:
    return succeed("nbody", *words, stdin=stdin)


def nbody_json(*words: object) -> Any:
    return json.loads(nbody(*words, "--json"))


def refusal(*words: object, status: int = 2) -> str:
    """Gives the message."""
    done = call("nbody", *words)
    assert done.returncode == status, done.stdout + done.stderr
    return done.stderr


def frugal_refusal(job: str) -> str:
    """Checks a job within 300 MB and 10 s of processor time. AddressSanitizer takes more than both for itself."""
    limits = [] if b"__asan_init" in (PROGRAMS / "nbody").read_bytes() else ["--data=300000000", "--cpu=10"]
    done = call("prlimit", *limits, "nbody", "check", job)
    assert done.returncode == 2, done.stderr
    return done.stderr


@contextmanager
def background(*words: object, **options: Any) -> Iterator[subprocess.Popen[str]]:
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True, **options}
    with subprocess.Popen([str(word) for word in words], **options) as process:
        try:
            yield process
        finally:
            process.kill()


def wait_for(condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.02)


def job_file(file_name: str = "stars.yaml", /, **keys: Any) -> str:
    """Writes STARS with these keys replaced, or left out if None, and gives the file's name."""
    job = {key: value for key, value in {**STARS, **keys}.items() if value is not None}
    Path(file_name).write_text(yaml.safe_dump(job, sort_keys=False, allow_unicode=True))
    return file_name


def run_locally(job: object, *options: object, folder: str = "out") -> Path:
    nbody("run", "--local", job, "-o", folder, *options)
    return Path(folder)


def submit(*words: object) -> int:
    return int(nbody("submit", *words).split()[0])


def state_of(job_id: int) -> str:
    return nbody_json("show", job_id)["state"]


def summary(folder: Path | str) -> Any:
    return json.loads(Path(folder, "summary.json").read_text())


def table(path: Path | str) -> pandas.DataFrame:
    return pandas.read_csv(path, float_precision="round_trip")


def has_rows(path: Path | str, count: int = 2) -> bool:
    return Path(path).exists() and Path(path).read_text().count("\n") > count


def physics(folder: Path | str) -> dict[str, bytes]:
    """The files that the same job must give byte for byte."""
    files = {path.name: path.read_bytes() for path in Path(folder).iterdir() if path.suffix in (".csv", ".h5")}
    assert "series.csv" in files
    return files
