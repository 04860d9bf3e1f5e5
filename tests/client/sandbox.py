"""A machine of a test's own: its own processes and network, an empty /run, and system folders that it may change."""

import os
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pytest
from programs import background, call, succeed

# The first process reaps orphans, and takes every other with it when it ends.
SET_UP = """
mount -t tmpfs run /run
for folder in usr etc var; do
    mkdir -p /run/.layers/$folder/upper /run/.layers/$folder/work
    mount -t overlay overlay /$folder \
        -o lowerdir=/$folder,upperdir=/run/.layers/$folder/upper,workdir=/run/.layers/$folder/work
done
rm -rf /etc/nbodyd /var/lib/nbodyd
ip link set lo up
ip address add 127.0.0.2/8 dev lo # names resolve only where there is an address beside 127.0.0.1
hostname node
echo '127.0.0.1 localhost node' >/run/hosts
mount --bind /run/hosts /etc/hosts
echo ready
read -r _
"""


class Sandbox:
    def __init__(self, pid: int) -> None:
        spaces = {"mount": "mnt", "net": "net", "uts": "uts", "pid": "pid_for_children"}
        self.enter = ["nsenter", *(f"--{option}=/proc/{pid}/ns/{name}" for option, name in spaces.items())]

    def command(self, script: str) -> list[str]:
        return [
            *self.enter,
            "env",
            "-C",
            str(Path.cwd()),
            "-u",
            "NBODY_SOCKET",
            "bash",
            "-eo",
            "pipefail",
            "-c",
            script,
        ]

    def run(self, script: str) -> str:
        """Runs shell commands as root in the test's folder, and gives their output."""
        return succeed(*self.command(script))

    def passes(self, script: str) -> bool:
        return call(*self.command(script)).returncode == 0

    def start(self, line: str, log: str) -> None:
        self.run(f"setsid --fork {line} </dev/null >>{log} 2>&1")


@contextmanager
def open_sandbox() -> Iterator[Sandbox]:
    unshare = ["unshare", "--mount", "--net", "--uts", "--pid", "--mount-proc", "--kill-child"]
    if os.geteuid() != 0 or call(*unshare, "true").returncode != 0:
        pytest.skip("needs root, with the right to make namespaces")
    with background(*unshare, "bash", "-ec", SET_UP, stdin=subprocess.PIPE) as process:
        assert process.stdout.readline() == "ready\n", process.stderr.read()
        yield Sandbox(process.pid)
        process.communicate("\n")
