"""Each test runs in an empty folder of its own, and reaches no daemon but one that it has started."""

import os
import subprocess
from collections.abc import Iterator
from pathlib import Path

import pytest

pytest.register_assert_rewrite("programs")

from programs import PROGRAMS, call, wait_for  # noqa: E402
from sandbox import Sandbox, open_sandbox  # noqa: E402


@pytest.fixture(autouse=True)
def workplace(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(PROGRAMS), prepend=os.pathsep)
    monkeypatch.setenv("NBODY_SOCKET", str(tmp_path / "socket"))
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    monkeypatch.setenv("G_DEBUG", "fatal-warnings")


@pytest.fixture
def daemon(workplace: None) -> Iterator[None]:
    options = ["--config", os.devnull, "--socket", os.environ["NBODY_SOCKET"], "--state-dir", "state"]
    with subprocess.Popen(["nbodyd", *options, "--backend", "cpu"]) as process:
        try:
            wait_for(lambda: call("nbody", "status").returncode == 0)
            yield
        finally:
            process.terminate()
    assert process.returncode == 0


@pytest.fixture
def sandbox(workplace: None) -> Iterator[Sandbox]:
    with open_sandbox() as opened:
        yield opened
