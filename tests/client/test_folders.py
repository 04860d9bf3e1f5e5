"""What a result folder holds, and what may be overwritten in it."""

import os
import signal
from pathlib import Path

import numpy
import pytest
from programs import (
    AVALANCHE,
    ENDLESS,
    background,
    call,
    has_rows,
    job_file,
    nbody,
    physics,
    refusal,
    run_locally,
    submit,
    summary,
    table,
    wait_for,
)

PARTICLE_COLUMNS = "id parent replica species x y z vx vy vz mass charge weight".split()


def visible(folder: Path | str) -> set[str]:
    return {name for name in os.listdir(folder) if not name.startswith(".")}


def test_the_files_and_their_columns() -> None:
    job = job_file(**AVALANCHE, output={"snapshot_every": 60, "series_every": 20, "forces": True})
    assert visible(run_locally(job, folder="h5")) == set(
        "job.yaml summary.json series.csv replicas.csv absorbed.csv particles.h5".split()
    )
    out = run_locally(job, "--format", "csv")
    assert visible(out) - visible("h5") == {"snapshot-0.csv", "snapshot-60.csv", "final.csv"}
    result, series, final = summary(out), table(out / "series.csv"), table(out / "final.csv")
    absorbed = table(out / "absorbed.csv")

    assert set(result) >= set("id name owner reason seed time backend device version".split())
    assert result["seconds"]["queued"] >= 0 and result["seconds"]["running"] > 0
    assert (result["state"], result["steps"], result["particles"]) == ("done", 100, len(final))
    assert result["removed"] == len(absorbed) == 10 + result["created"] - len(final) > 0

    assert list(series)[:7] == "step time particles created removed kinetic_energy removed_energy".split()
    assert list(series.step) == [0, 20, 40, 60, 80, 100]
    assert list(series.step[series.potential_energy.notna()]) == [0, 60, 100]
    assert series.iloc[-1][["electron", "ion"]].to_dict() == final.groupby("species").weight.sum().to_dict()
    kinetic = (final.mass * (final.vx**2 + final.vy**2 + final.vz**2)).sum() / 2
    numpy.testing.assert_allclose(series.kinetic_energy.iloc[-1], kinetic, rtol=1e-9)

    assert list(final) == [*PARTICLE_COLUMNS, "ax", "ay", "az", "potential"]
    assert list(absorbed) == [*PARTICLE_COLUMNS, "time"]
    assert sorted([*final.id, *absorbed.id]) == list(range(10 + result["created"]))
    assert (absorbed.z == 100e-6).all()


def test_outputs_can_be_turned_off() -> None:
    out = run_locally(job_file(**AVALANCHE, output={"final": False, "absorbed": False}))
    assert visible(out) == {"job.yaml", "summary.json", "series.csv", "replicas.csv"}


@pytest.mark.parametrize("name", ["series.csv", "job.yaml", "particles.h5", "snapshot-3.csv"])
@pytest.mark.parametrize("command", ["run stars.yaml", "run --local stars.yaml", "fetch 1"])
def test_a_file_of_the_user_is_overwritten_only_by_force(daemon: None, command: str, name: str) -> None:
    nbody("run", job_file())
    Path("out").mkdir()
    Path("out/notes.txt").write_text("mine")
    Path("out", name).write_text("mine")
    assert name in refusal(*command.split(), "-o", "out")
    assert sorted(os.listdir("out")) == sorted(["notes.txt", name]) and Path("out", name).read_text() == "mine"
    assert len(nbody("list").splitlines()) == 2
    nbody(*command.split(), "-o", "out", "--force")
    assert Path("out/series.csv").read_text() == Path("stars/series.csv").read_text()
    assert Path("out/notes.txt").read_text() == "mine"


def test_another_job_replaces_results_only_by_force_and_leaves_none_behind(daemon: None) -> None:
    nbody("run", job_file(output={"snapshot_every": 5}), "-o", "out", "--format", "csv")
    before = physics("out")
    assert "--force" in refusal("run", job_file(seed=2), "-o", "out")
    assert physics("out") == before
    nbody("run", "stars.yaml", "-o", "out", "--force")
    assert set(physics("out")) == {"series.csv", "particles.h5"}


def test_a_link_is_replaced_and_not_written_through() -> None:
    Path("out").mkdir()
    Path("thesis").write_text("mine")
    Path("out/series.csv").symlink_to("../thesis")
    run_locally(job_file(), "--force")
    assert Path("thesis").read_text() == "mine" and has_rows("out/series.csv")


@pytest.mark.parametrize(("name", "folder"), [("../up", "_._up"), ("-rf", "_rf"), ("Größe 2", "Größe_2")])
def test_a_name_makes_a_plain_folder(name: str, folder: str) -> None:
    assert nbody("run", "--local", job_file(name=name)) == folder + "\n"
    assert summary(folder)["name"] == name


def test_a_folder_takes_one_writer_at_a_time(daemon: None) -> None:
    with background("nbody", "run", job_file(**ENDLESS), "-o", "out"):
        wait_for(lambda: has_rows("out/series.csv"))
        assert "another nbody is writing" in refusal("fetch", 1, "-o", "out", "--force")


@pytest.mark.parametrize("count", [8, 40000])
def test_a_write_that_fails_is_reported_and_can_be_done_again(daemon: None, count: int) -> None:
    particles = [{"species": "star", "count": count, "shape": "cube", "size": 1}]
    job = job_file(particles=particles, interaction={"law": "none"}, output={"snapshot_every": 2})
    # HDF5 does not free all that it holds for a file that it could not write.
    done = call("bash", "-c", f"ulimit -f 20; ASAN_OPTIONS=detect_leaks=0 nbody run {job} -o out")
    assert "HDF5" not in done.stderr
    assert done.returncode == 1 and "particles.h5: File too large" in done.stderr and "nbody fetch 1" in done.stderr
    nbody("wait", 1)
    nbody("fetch", 1, "-o", "out")
    assert physics("out") == physics(run_locally(job, folder="whole"))


@pytest.mark.parametrize("count", [20000, 110000])
def test_an_input_is_copied_whole_or_not_at_all(daemon: None, count: int) -> None:
    Path("stars.csv").write_text("x,y,z\n" + "".join(f"{number},0,0\n" for number in range(count)))
    job = job_file(particles=[{"species": "star", "file": "stars.csv"}], interaction={"law": "none"})
    done = call("bash", "-c", f"ulimit -f 100; ASAN_OPTIONS=detect_leaks=0 nbody run {job} -o out")
    assert done.returncode == 1 and "File too large" in done.stderr
    assert {path.name for path in Path("out").rglob("*")} - {"summary.json"} == {".nbody-files", "job.yaml"}
    nbody("wait", 1)
    nbody("fetch", 1, "-o", "out")
    assert physics("out") == physics(run_locally("out/job.yaml", folder="again"))


def test_a_fetch_carries_on_if_the_results_start_again_while_it_copies_an_input(daemon: None) -> None:
    Path("stars.csv").write_text("x,y,z\n" + "".join(f"{number},0,0\n" for number in range(200000)))
    job = job_file(particles=[{"species": "star", "file": "stars.csv"}], interaction={"law": "none"})
    nbody("wait", submit(job))
    draft = Path("out/.nbody-input").absolute()
    stopping = ["strace", "-D", "-EASAN_OPTIONS=detect_leaks=0", f"-P{draft}", "-einject=pwrite64:signal=STOP:when=1"]
    with background(*stopping, "-otrace", "nbody", "fetch", 1, "-o", draft.parent) as fetch:
        wait_for(lambda: draft.exists() and draft.stat().st_size > 0)
        nbody("resume", 1, "--set", "time.steps=12")
        nbody("wait", 1)
        wait_for(lambda: os.kill(fetch.pid, signal.SIGCONT) or fetch.poll() is not None)
        assert fetch.returncode == 0
    assert summary("out")["state"] == "done" and table("out/series.csv").step.max() == 12
    assert physics("out") == physics(run_locally("out/job.yaml", folder="again"))


def test_the_draft_of_a_killed_run_does_not_block_its_folder(daemon: None) -> None:
    with background("nbody", "run", job_file(**ENDLESS), "-o", "out"):
        wait_for(lambda: has_rows("out/series.csv"))
    nbody("cancel", 1)
    assert Path("out/.nbody-openpmd").exists()
    for name in ["job.yaml", "series.csv", "summary.json"]:
        Path("out", name).unlink()
    nbody("run", job_file(), "-o", "out", "--format", "csv")
    assert [path.name for path in Path("out").glob(".*")] == [".nbody-files"]


def test_the_same_command_carries_an_interrupted_local_run_on() -> None:
    job = job_file(**ENDLESS, seed=None)
    with background("nbody", "run", "--local", job) as run:
        wait_for(lambda: has_rows("stars/series.csv"))
        run.send_signal(signal.SIGINT)
        assert "the same command carries on" in run.communicate()[1]
    steps = summary("stars")["steps"]
    done = call("nbody", "run", "--local", job, "--set", f"time.steps={steps + 5}")
    assert done.returncode == 0 and f"carrying on the run in stars from step {steps}" in done.stderr
    assert physics("stars") == physics(run_locally("stars/job.yaml"))


def test_a_local_run_is_extended_but_never_mixed_with_another() -> None:
    job = job_file()
    before = physics(run_locally(job))
    assert "--force" in refusal("run", "--local", job, "-o", "out", "--set", "time.step=0.02")
    assert "past this job's end" in refusal("run", "--local", job, "-o", "out", "--set", "time.steps=5")
    assert physics("out") == before
    longer = ["--set", "time.steps=20"]
    assert physics(run_locally(job, *longer)) == physics(run_locally(job, *longer, folder="whole")) != before


def test_a_backend_that_is_not_there_is_an_error() -> None:
    done = call("nbody", "run", "--local", "--backend", "cuda", job_file())
    assert done.returncode == 1 and "use --backend cpu" in done.stderr
