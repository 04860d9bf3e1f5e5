"""particles.h5 holds whole states wherever its writer stops."""

import codecs
import io
import itertools
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import h5py
import pytest
from programs import call, job_file, nbody, submit, succeed

PAGE = 4096  # SIGKILL can cut a write short between pages
CHANGE = re.compile(r'(pwrite64|ftruncate|rename)\w*\((?:\d+<([^>]*)>, (?:"([^"]*)", \d+, )?(\d+))?')

JOBS: dict[str, dict[str, Any]] = {
    "enough states to split and move the index": {"time": {"step": 0.01, "steps": 40}},
    "many species": {
        "time": {"step": 0.01, "steps": 2},
        "species": {name: {"mass": 1} for name in ["star", *"abcdefghi"]},
    },
    "columns that HDF5 would buffer": {
        "time": {"step": 0.01, "steps": 1},
        "particles": [{"species": "star", "count": 1000, "shape": "cube", "size": 1}],
    },
    "chunks": {
        "time": {"step": 0.01, "steps": 2},
        "interaction": {"law": "none"},
        "particles": [{"species": "star", "count": 17000, "shape": "cube", "size": 1}],
    },
}


@pytest.fixture(autouse=True)
def no_leak_check(daemon: None, monkeypatch: pytest.MonkeyPatch) -> None:
    """LeakSanitizer cannot work under strace, and a file that could not be written is never closed."""
    monkeypatch.setenv("ASAN_OPTIONS", "detect_leaks=0")


def finished_job(name: str) -> int:
    job = submit(job_file(**JOBS[name], output={"snapshot_every": 1}))
    nbody("wait", job)
    return job


def contents(item: h5py.Group | h5py.Dataset) -> Any:
    attributes = {name: repr(value) for name, value in item.attrs.items()}
    if isinstance(item, h5py.Dataset):
        return attributes, item[:].tobytes()
    return attributes, {name: contents(child) for name, child in item.items()}


def steps_of(file: h5py.File) -> list[int]:
    """They are the first few, each once."""
    steps = sorted(int(name) for name, state in file["data"].items() if "time" in state.attrs)
    assert steps and steps == list(range(len(file["data"]))) and list(file) == ["data"]
    return steps


def every_version(trace: str) -> Iterator[bytearray]:
    """Replays the system calls, and gives the file as each of them leaves it once it has its name."""
    file, has_name = bytearray(), False
    for kind, path, text, number in CHANGE.findall(trace):
        if kind == "rename":
            has_name = True
        else:
            has_name |= codecs.decode(path, "unicode_escape").endswith("/particles.h5")
            start, data = int(number), bytes.fromhex(text.replace("\\x", ""))
            file += bytes(max(0, start - len(file)))
            if kind == "ftruncate":
                del file[start:]
            first = PAGE - start % PAGE
            if len(data) > first:
                file[start : start + first] = data[:first]
                if has_name:
                    yield file
            file[start : start + len(data)] = data
        if has_name:
            yield file


@pytest.mark.parametrize("name", JOBS)
def test_it_holds_whole_states_after_every_write(name: str) -> None:
    paths = [f"-P{Path('out', file).absolute()}" for file in ("particles.h5", ".nbody-openpmd")]
    tracing = ["strace", "-f", "-y", "-xx", "-s1000000", "-etrace=pwrite64,ftruncate,/^rename", *paths, "-otrace"]
    succeed(*tracing, "nbody", "fetch", finished_job(name), "-o", Path("out").absolute())
    with h5py.File("out/particles.h5") as whole:
        expected = {step: contents(whole[f"data/{step}"]) for step in steps_of(whole)}
    counts = [0]
    for version in every_version(Path("trace").read_text()):
        with h5py.File(io.BytesIO(version)) as file:
            steps = steps_of(file)
            if len(steps) != counts[-1]:
                counts.append(len(steps))
                assert contents(file[f"data/{steps[-1]}"]) == expected[steps[-1]]
    assert counts == list(range(JOBS[name]["time"]["steps"] + 2))
    assert version == Path("out/particles.h5").read_bytes()


@pytest.mark.parametrize("name", ["many species", "chunks"])
def test_it_keeps_its_states_when_it_cannot_grow(name: str) -> None:
    job = finished_job(name)
    nbody("fetch", job, "-o", "whole")
    size = Path("whole/particles.h5").stat().st_size
    with h5py.File("whole/particles.h5") as whole:
        expected = [contents(whole[f"data/{step}"]) for step in range(2)]
    for limit in [size // 5, size // 2, size * 5 // 6, size - 100, size - 1]:
        path = Path(f"out{limit}/particles.h5")
        done = call("prlimit", f"--fsize={limit}", "nbody", "fetch", job, "-o", path.parent)
        assert done.returncode == 1 and "particles.h5: File too large" in done.stderr
        if limit < size // 3:
            assert not path.exists() and [left.name for left in path.parent.glob(".*")] == [".nbody-files"]
            continue
        with h5py.File(path) as file:
            assert [contents(file[f"data/{step}"]) for step in steps_of(file)] == expected[: 3 * limit // size]


def test_no_write_fails_unnoticed() -> None:
    job = finished_job("columns that HDF5 would buffer")
    nbody("fetch", job, "-o", "whole")
    with h5py.File("whole/particles.h5") as whole:
        expected = [contents(whole[f"data/{step}"]) for step in range(2)]
    for number in itertools.count(1):
        path = Path(f"out{number}/particles.h5")
        failing = ["strace", "-f", "-etrace=pwrite64", f"-einject=pwrite64:error=ENOSPC:when={number}", "-otrace"]
        done = call(*failing, "nbody", "fetch", job, "-o", path.parent)
        if "INJECTED" not in Path("trace").read_text():
            break
        assert done.returncode == 1 and "No space left on device" in done.stderr
        if path.exists():
            with h5py.File(path) as file:
                assert all(contents(file[f"data/{step}"]) == expected[step] for step in steps_of(file))
    assert number > 20 and done.returncode == 0
