"""A daemon of a build's own in a scratch folder, for benchmarks that go through `nbody`."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


def run(line: str) -> None:
    done = subprocess.run(line.split(), capture_output=True, text=True)
    if done.returncode != 0:
        sys.exit(f"{line}: {done.stderr}")


@contextmanager
def serving(build: str, backend: str = "auto") -> Iterator[None]:
    os.environ["PATH"] = f"{Path(build).resolve()}/bin:{os.environ['PATH']}"
    os.environ["NBODY_SOCKET"] = "socket"
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        line = f"nbodyd --config /dev/null --socket socket --state-dir state --backend {backend}"
        with subprocess.Popen(line.split(), stderr=subprocess.DEVNULL) as daemon:
            try:
                while daemon.poll() is None and not Path("socket").exists():
                    time.sleep(0.01)
                yield
            finally:
                daemon.terminate()
