"""Sweeps on a daemon: fetching them whole, and resubmitting what failed."""

from pathlib import Path

import pytest
from programs import AVALANCHE, job_file, nbody, nbody_json, physics, refusal, run_locally, summary, table

FIELDS = "field.electric.z=-30 kV/cm,-40 kV/cm"


def test_a_sweep_is_fetched_whole_with_a_row_for_each_job(daemon: None) -> None:
    job = job_file(**AVALANCHE)
    assert nbody("submit", job, "--sweep", FIELDS, "--sweep", "seed=5,6") == "1\n2\n3\n4\n"
    nbody("wait", "1-4")
    assert nbody("fetch", "--whole-sweep", 3, "-o", "scan") == "scan\n"
    rows = table("scan/sweep.csv")
    assert list(zip(rows["field.electric.z"], rows.seed, strict=True)) == [(-3e6, 5), (-3e6, 6), (-4e6, 5), (-4e6, 6)]
    assert list(rows.created) == [summary(f"scan/{member}")["created"] for member in rows.member]
    assert physics("scan/2") == physics(run_locally(job, "--set", "seed=5"))
    assert len(nbody_json("fetch", "--whole-sweep", 1, "-o", "scan")["members"]) == 4


def test_fetching_again_brings_the_folder_up_to_date(daemon: None) -> None:
    nbody("drain")
    nbody("submit", job_file(), "--sweep", "particles.0.velocity=[1, 0, 0],[0, 2, 0]")
    assert nbody("fetch", "1-2") == "stars\n"
    assert list(table("stars/sweep.csv").state) == ["queued"] * 2
    nbody("drain", "--undo")
    nbody("submit", "stars.yaml")
    nbody("wait", "1-3")
    assert nbody("fetch", "1-3") == "stars\n"
    rows = table("stars/sweep.csv")
    assert list(rows.state) == ["done"] * 3 and rows["particles.0.velocity"][1] == "[0, 2, 0]"


def test_only_members_that_have_changed_are_fetched_again(daemon: None) -> None:
    nbody("submit", job_file(), "--sweep", "seed=1,2,3")
    nbody("wait", "1-3")
    nbody("fetch", "1-3", "-o", "scan")
    untouched = Path("scan/0/particles.h5").stat().st_mtime_ns
    Path("scan/1/series.csv").unlink()
    nbody("resume", 3, "--set", "time.steps=12")
    nbody("wait", 3)
    nbody("fetch", "1-3", "-o", "scan")
    assert Path("scan/0/particles.h5").stat().st_mtime_ns == untouched
    assert [len(table(f"scan/{member}/series.csv")) for member in range(3)] == [11, 11, 13]
    nbody("fetch", "1-3", "-o", "scan", "--format", "csv")
    assert len(table("scan/0/final.csv")) == 8


def test_members_with_and_without_a_particle_file_get_their_own_particles(daemon: None) -> None:
    Path("p.csv").write_text("x,y,z\n0,0,0\n1,0,0\n")
    from_file, from_shape = "{file: p.csv}", "{species: star, count: 5, shape: cube, size: 1}"
    nbody("submit", job_file(), "--sweep", f"particles.0={from_file},{from_shape},{from_file}")
    nbody("wait", "1-3")
    nbody("fetch", "1-3", "-o", "scan")
    assert list(table("scan/sweep.csv").particles) == [2, 5, 2]
    assert physics("scan/0") == physics("scan/2")


def test_only_failed_members_are_resubmitted(daemon: None) -> None:
    Path("p.csv").write_text("x,y,z\n0,0,0\n1,0,0\n")
    rules = [{"species": "star", "create": ["star"], "per_step": 1, "spread": 0.1}]
    job = job_file(particles=[{"file": "p.csv"}], rules=rules, population={"limit": 20}, seed=None)
    nbody("submit", job, "--sweep", "time.steps=4,2,5")
    refusal("wait", "1-3", status=1)
    nbody("fetch", "--whole-sweep", 1, "-o", "scan")
    before = table("scan/sweep.csv")
    assert list(before.state) == ["failed", "done", "failed"]
    Path("p.csv").unlink()
    assert "the sweep varies this key" in refusal("resubmit", "scan", "--set", "time.steps=1")
    assert nbody("resubmit", "scan", "--set", "population.limit=100") == "4\n5\n"
    assert nbody("resubmit", "scan") == ""
    nbody("wait", 4, 5)
    nbody("fetch", "--whole-sweep", 1, "-o", "scan")
    after = table("scan/sweep.csv")
    assert list(after.id) == [4, 2, 5] and list(after.particles) == [32, 8, 64] and after.seed.equals(before.seed)


@pytest.mark.parametrize(
    ("sweeps", "message"),
    [
        (["seed"], "write KEY=A,B,C"),
        (["seed=1,,2"], "has no value"),
        (["time.step=1,-1"], "with time.step=-1: "),
        (["seed=1", "seed=2"], "given twice"),
        ([f"{key}={','.join(['1'] * 400)}" for key in ("seed", "time.steps")], "at most 100000 jobs"),
    ],
)
def test_a_bad_sweep_queues_nothing(daemon: None, sweeps: list[str], message: str) -> None:
    assert message in refusal("submit", job_file(), *(f"--sweep={sweep}" for sweep in sweeps))
    assert nbody_json("list") == []


def test_the_table_holds_no_formula_and_replaces_no_file_of_the_user(daemon: None) -> None:
    nbody("submit", job_file(), "--sweep", "name==1+1,a;b")
    nbody("wait", 1, 2)
    Path("sweep.csv").write_text("mine")
    assert "--force" in refusal("fetch", 1, 2, "-o", ".")
    assert Path("sweep.csv").read_text() == "mine"
    nbody("fetch", 1, 2, "-o", "scan")
    assert list(table("scan/sweep.csv").name) == ["'=1+1", "a;b"]
