"""Installing, on a machine that then has neither the checkout nor the build folder."""

import os
import shlex
import shutil
from pathlib import Path

import pytest
from pages import script_of
from programs import BUILD, SOURCE, succeed, wait_for
from sandbox import Sandbox

DEMO = "nbody example demo | nbody run - && nbody plot demo && test -s demo/density.png"


@pytest.fixture
def machine(sandbox: Sandbox, monkeypatch: pytest.MonkeyPatch) -> Sandbox:
    tools = [str(Path(shutil.which(tool)).parent) for tool in ("gcc", "cmake")]
    monkeypatch.setenv("PATH", os.pathsep.join([*tools, "/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"]))
    monkeypatch.delenv("BUILD", raising=False)
    for name in ("CUDACXX", "CUDA_PATH"):
        monkeypatch.delenv(name, raising=False)
    sandbox.run('for nvcc in $(type -ap nvcc); do mount --bind /dev/null "$nvcc"; done')  # as with no CUDA toolkit
    sandbox.run("rm -rf /usr/local/bin/nbody* /usr/local/libexec/nbodyd")
    sandbox.run("useradd --create-home --home-dir /run/ada ada")
    return sandbox


def as_user(script: str) -> str:
    return f"runuser -u ada -- env -C /run/ada bash -o pipefail -c {shlex.quote(script)}"


def hide_the_project(machine: Sandbox) -> None:
    machine.run(f"mount -t tmpfs none {shlex.quote(str(BUILD))}; mount -t tmpfs none {shlex.quote(str(SOURCE))}")


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="systemd is not installed")
def test_from_the_package(machine: Sandbox) -> None:
    succeed("cpack", "--config", BUILD / "CPackConfig.cmake", "-B", Path.cwd())
    hide_the_project(machine)
    machine.run("dpkg --install nbodyd_*.deb")
    assert "libuv1" in machine.run("dpkg-query --show --showformat '${Depends}' nbodyd")
    libraries = machine.run("ldd /usr/bin/nbodyd /usr/libexec/nbodyd/nbody-worker")
    assert not [name for name in ("libgcc_s", "libgomp", "libstdc++") if name in libraries]
    machine.run(as_user(DEMO))
    machine.run("systemd-analyze verify nbodyd.service nbodyd.socket")
    for page, words in {"nbody": "resubmit", "nbody-job": "softening", "nbodyd": "time_slice"}.items():
        assert words in machine.run(f"man {page}")

    # Once an admin has set the service up, `run` never takes the device for itself.
    machine.run("install -D -m 644 /usr/share/nbodyd/nbodyd.conf /etc/nbodyd/nbodyd.conf")
    assert "/run/nbodyd/nbodyd.sock" in machine.run(as_user("nbody example demo | nbody run - 2>&1; test $? = 3"))
    machine.run("install -d -o nbodyd /run/nbodyd; install -d -o nbodyd -m 700 /var/lib/nbodyd")
    machine.start("runuser -u nbodyd -g nbody -- nbodyd", "daemon.log")
    wait_for(lambda: machine.passes("nbody status"))
    assert "group nbody" in machine.run(as_user("nbody list 2>&1; test $? = 1"))
    machine.run("usermod -aG nbody ada; rm -r /run/ada/demo")
    machine.run(as_user(DEMO))
    assert '"owner": "ada"' in machine.run("nbody show 1 --json")

    machine.run('dpkg --purge nbodyd; test ! -e /usr/bin/nbody; test -n "$(ls /var/lib/nbodyd)"')


def test_from_a_fresh_clone_as_the_readme_says(machine: Sandbox) -> None:
    succeed("git", "-c", "safe.directory=*", "clone", "--quiet", SOURCE.as_uri(), "clone")
    hide_the_project(machine)
    os.truncate("clone/scripts/test", 0)  # which is what runs this test
    machine.run("cd clone\n" + script_of("README.md"))
    machine.run("cmake --install clone/build; rm -r clone")
    assert machine.run("command -v nbody") == "/usr/local/bin/nbody\n"
    machine.run(as_user(DEMO))


@pytest.mark.parametrize(
    ("line", "choices"),
    [
        ("nbody re", "resubmit resume relay"),
        ("nbody fetch --f", "--format --force"),
        ("nbody run --backend c", "cuda cpu"),
        ("nbody example tex", "textbook"),
        ("nbody run ga", ""),
    ],
)
def test_completion(line: str, choices: str) -> None:
    words = line.split()
    script = f"""
        . {shlex.quote(str(SOURCE / "packaging/nbody.bash"))}
        COMP_WORDS=({line}) COMP_CWORD={len(words) - 1}
        _nbody nbody {words[-1]} {words[-2]}
        echo "${{COMPREPLY[*]}}"
    """
    assert succeed("bash", "-c", script) == choices + "\n"
