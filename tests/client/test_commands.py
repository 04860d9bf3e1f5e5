"""The commands, their options and their exit statuses."""

import json
import os
import pty
import re
import signal
from pathlib import Path

import pytest
import yaml
from programs import (
    ENDLESS,
    SOURCE,
    background,
    call,
    has_rows,
    job_file,
    nbody,
    nbody_json,
    physics,
    refusal,
    run_locally,
    state_of,
    submit,
    succeed,
    summary,
    table,
    wait_for,
)

DOUBLING = {"rules": [{"species": "star", "create": ["star"], "per_step": 1, "spread": 0.1}]}


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("", "name a command"),
        ("rnu stars.yaml", "did you mean 'run'"),
        ("run", "usage: nbody run"),
        ("run stars.yaml stars.yaml", "usage: nbody run"),
        ("run stars.yaml --froce", "did you mean '--force'"),
        ("run stars.yaml -o", "-o needs a value"),
        ("run stars.yaml --format xls", "'xls' is not a format"),
        ("run stars.yaml --local --backend opencl", "not auto, cuda or cpu"),
        ("run stars.yaml --backend cpu", "needs --local"),
        ("run stars.yaml --local --socket socket", "takes no --socket"),
        ("run stars.yaml --sweep seed=1,2", "has no option --sweep"),
        ("run missing.yaml", "missing.yaml: No such file"),
        ("run .", "Is a directory"),
        ("submit stars.yaml --after soon", "not a job's id"),
        ("show 0", "not a job's id"),
        ("cancel 9-3", "not a job's id"),
        ("wait 1-1000000", "at most 100000"),
        ("list --patience long", "whole number of seconds"),
        ("status --json --prometheus", "not both"),
        ("example dmeo", "did you mean 'demo'"),
        ("plot .", "not a result folder"),
        ("resubmit .", "holds no sweep"),
    ],
)
def test_bad_usage_exits_with_2_and_writes_nothing(line: str, message: str) -> None:
    job_file()
    assert message in refusal(*line.split())
    assert os.listdir() == ["stars.yaml"]


@pytest.mark.parametrize(
    "line",
    ["run stars.yaml", "submit stars.yaml", "list", "status", "drain"]
    + [f"{command} 1" for command in "show watch wait fetch pause resume cancel rm".split()],
)
def test_a_named_daemon_that_is_down_exits_with_3(line: str) -> None:
    job_file()
    assert os.environ["NBODY_SOCKET"] in refusal(*line.split(), status=3)
    assert os.listdir() == ["stars.yaml"]


@pytest.mark.parametrize("line", ["--json check missing.yaml", "check --nonsense --json", "nonsense --json"])
def test_json_reports_errors_too(line: str) -> None:
    done = call("nbody", *line.split())
    error = json.loads(done.stdout)
    assert error["status"] == done.returncode == 2
    assert error["error"] in done.stderr


def test_every_command_and_option_is_documented() -> None:
    page = (SOURCE / "docs/commands.md").read_text()
    commands = re.findall(r"^  ([a-z]+) ", nbody("--help"), re.MULTILINE)
    assert len(commands) >= 16
    for command in commands:
        assert re.search(rf"`(nbody )?{command}\b", page)
        for option in re.findall(r"^ +(?:-\w,)? (--[a-z-]+)", nbody(command, "--help"), re.MULTILINE):
            assert option in page


def test_output_that_cannot_be_written_is_a_failure() -> None:
    assert "No space left" in call("sh", "-ec", "! nbody example demo >/dev/full").stderr


def test_quick_commands_do_not_load_hdf5(daemon: None) -> None:
    assert "libc.so" in call("env", "LD_DEBUG=libs", "true").stderr
    for words in (["submit", job_file()], ["list"], ["wait", 1]):
        libraries = call("env", "LD_DEBUG=libs", "nbody", *words).stderr
        assert "libhdf5" not in libraries


def test_check_prints_the_job_with_its_defaults_and_memory() -> None:
    text = nbody("check", job_file(population={"limit": 1e6}))
    assert yaml.safe_load(text)["interaction"]["precision"] == "mixed"
    assert re.search(r"Device memory at population.limit: about \d+.* MB for 1000000 particles", text)
    assert nbody("check", "-", stdin=text) == text
    checked = nbody_json("check", "stars.yaml")
    assert (checked["steps"], checked["particles"]) == (10, 8)
    assert checked["memory_bytes"]["limit"] > 96e6 > checked["memory_bytes"]["start"]


def test_the_socket_option_wins_over_the_environment(daemon: None) -> None:
    assert "elsewhere" in refusal("list", "--socket", "elsewhere", status=3)
    assert succeed("env", "NBODY_SOCKET=elsewhere", "nbody", "list", "--socket", "socket").split()[0] == "ID"


def test_run_and_fetch_and_a_local_run_agree(daemon: None) -> None:
    assert nbody("run", job_file()) == "stars\n"
    assert nbody("run", "-", stdin=Path("stars.yaml").read_text()) == "job\n"
    assert nbody("run", "stars.yaml") == "stars-2\n"
    assert nbody_json("fetch", 1, "-o", "fetched")["folder"] == "fetched"
    assert physics("stars") == physics("job") == physics("fetched") == physics(run_locally("stars.yaml"))
    assert nbody_json("show", 1) == summary("fetched")
    assert nbody("fetch", 3) == "stars-2\n"


def test_submit_prints_the_id_alone(daemon: None) -> None:
    done = call("nbody", "submit", job_file())
    assert (done.stdout, done.stderr) == ("1\n", "")
    assert nbody_json("submit", "stars.yaml", "--after", 1) == {"id": 2, "ids": [2]}
    assert [job["state"] for job in nbody_json("wait", 1, 2)] == ["done", "done"]
    assert nbody_json("show", 2)["after"] == 1


def test_a_job_without_a_seed_draws_one_and_records_it(daemon: None) -> None:
    first, second = (nbody_json("run", job_file(seed=None)) for _ in range(2))
    assert first["seed"] != second["seed"]
    assert physics(run_locally("stars/job.yaml")) == physics("stars") != physics("stars-2")


def test_list_shows_the_queue_and_recent_jobs(daemon: None) -> None:
    nbody("submit", job_file(), "--sweep", "seed=" + ",".join(map(str, range(25))))
    nbody("wait", "1-25")
    nbody("pause", submit(job_file("long.yaml", **ENDLESS)))
    assert [job["id"] for job in nbody_json("list")] == list(range(6, 27))
    assert len(nbody_json("list", "--all", "--mine")) == 26
    lines = nbody("list").splitlines()
    assert re.fullmatch(r" *25 +\S+ +done +100% +10 +8 .* stars seed=24", lines[-2])
    assert re.fullmatch(r" *26 +\S+ +paused .* long", lines[-1])
    assert re.search(r"^state +done$", nbody("show", 1), re.MULTILINE)


def test_status_has_three_forms(daemon: None) -> None:
    nbody("wait", submit(job_file()))
    assert re.search(r"1 done.*cpu:0.*SHARE", nbody("status"), re.DOTALL)
    assert nbody_json("status")["jobs"] == dict(queued=0, running=0, paused=0, done=1, failed=0, cancelled=0)
    samples = [line for line in nbody("status", "--prometheus").splitlines() if not line.startswith("# ")]
    assert 'nbodyd_jobs{state="done"} 1' in samples
    assert all(re.fullmatch(r'nbodyd_\w+(\{\w+="[^"]*"\})? [-+.e\d]+', sample) for sample in samples)


def test_a_job_is_paused_resumed_cancelled_and_removed(daemon: None) -> None:
    job = submit(job_file(**ENDLESS))
    wait_for(lambda: nbody_json("show", job)["steps"])
    assert nbody_json("pause", job) == {"ok": True, "errors": []}
    assert state_of(job) == "paused"
    nbody("resume", job)
    wait_for(lambda: state_of(job) == "running")
    refusal("rm", job, status=1)
    nbody("cancel", job)
    assert "cancelled" in refusal("wait", job, status=1)
    assert "cancelled" in refusal("watch", job, status=1)
    assert "99" in refusal("rm", job, 99, status=1)
    assert nbody_json("list") == []


@pytest.mark.parametrize("command", "show watch wait fetch pause resume cancel rm".split())
def test_an_unknown_id_exits_with_1(daemon: None, command: str) -> None:
    assert "42" in refusal(command, 42, status=1)


def test_drain_holds_jobs_until_it_is_undone(daemon: None) -> None:
    nbody("drain")
    job = submit(job_file())
    assert "draining" in nbody("status")
    assert nbody_json("fetch", job)["state"] == "queued"
    nbody("drain", "--undo")
    nbody("wait", job)


def test_a_failed_job_keeps_its_results_and_carries_on(daemon: None) -> None:
    job = job_file(**DOUBLING, time={"step": 0.01, "steps": 5}, population={"limit": 100})
    assert "population.limit" in refusal("run", job, "-o", "out", status=1)
    assert summary("out")["state"] == "failed"
    assert list(table("out/series.csv").particles) == [8, 16, 32, 64]
    assert "can change only" in refusal("resume", 1, "--set", "seed=2")
    nbody("resume", 1, "--set", "population.limit=1e3")
    nbody("wait", 1)
    nbody("fetch", 1, "-o", "out")
    assert physics("out") == physics(run_locally(job, "--set", "population.limit=1e3", folder="whole"))


@pytest.mark.skipif(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGESIZE") > 150e9, reason="any job might fit")
def test_a_job_too_large_for_the_device_fails_alone(daemon: None) -> None:
    done = call("nbody", "run", job_file(), "--set", "particles.0.count=2e9", "--set", "time.steps=0")
    assert done.returncode in (1, 2) and "memory" in done.stderr
    nbody("run", "stars.yaml")


def test_fetch_gets_a_running_job_so_far(daemon: None) -> None:
    job = submit(job_file(**ENDLESS))
    wait_for(lambda: nbody("fetch", job, "-o", "out") and has_rows("out/series.csv"))
    assert summary("out")["state"] == state_of(job) == "running"


def test_interrupting_watch_only_detaches(daemon: None) -> None:
    job = submit(job_file(**ENDLESS))
    with background("nbody", "watch", job, "--json") as watch:
        while json.loads(watch.stdout.readline())["state"] != "running":
            pass
        watch.send_signal(signal.SIGINT)
        assert "carries on" in watch.communicate()[1]
    assert state_of(job) == "running"


def test_progress_is_a_bar_on_a_terminal(daemon: None, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv("TERM", "xterm")
    screen, terminal = pty.openpty()
    with background("nbody", "run", job_file(**ENDLESS), stderr=terminal):
        os.close(terminal)
        shown = ""
        while not re.search(r"\r\[ *\] +0% +step \d+ +8 particles +\d+ steps/s .* left", shown):
            shown += os.read(screen, 4096).decode()
    os.close(screen)


def test_progress_is_plain_lines_elsewhere(daemon: None) -> None:
    with background("nbody", "run", job_file(**ENDLESS)) as run:
        while "steps/s" not in (line := run.stderr.readline()):
            assert line.startswith("nbody: job 1") and "\033" not in line
        run.send_signal(signal.SIGINT)
        assert run.communicate()[0] == "stars\n"
        assert run.returncode == 1
    assert summary("stars")["state"] == "cancelled"


def test_messages_cannot_steer_the_terminal() -> None:
    assert "\\x1b[2J" in refusal("check", "\033[2J.yaml")
    assert "control characters" in refusal("check", job_file(name="a\033[2J"))
