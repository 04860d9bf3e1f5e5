"""Sweeps as job arrays, under a real Slurm of one node."""

import os
import re
import time
from pathlib import Path

import pytest
from programs import has_rows, job_file, nbody, physics, run_locally, summary, table, wait_for
from sandbox import Sandbox

pytestmark = pytest.mark.skipif(not Path("/usr/sbin/slurmctld").exists(), reason="Slurm is not installed")

CONFIGURATION = """
ClusterName=test
SlurmctldHost=node
SlurmUser=root
StateSaveLocation=/run/slurm-state
SlurmdSpoolDir=/run/slurm-spool
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
JobAcctGatherType=jobacct_gather/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0,sched_interval=1
AuthInfo=cred_expire=5
NodeName=node CPUs=3
PartitionName=all Nodes=node Default=YES
"""


@pytest.fixture
def slurm(sandbox: Sandbox, monkeypatch: pytest.MonkeyPatch) -> Sandbox:
    Path("slurm.conf").write_text(CONFIGURATION)
    monkeypatch.setenv("SLURM_CONF", str(Path("slurm.conf").resolve()))
    monkeypatch.setenv("PATH", os.environ["PATH"] + ":/usr/sbin")
    sandbox.run("mkdir /run/munge /run/slurm-state /run/slurm-spool; mungekey --create --keyfile /run/munge/key")
    sandbox.start("munged --foreground --force --key-file /run/munge/key", "slurm.log")
    wait_for(lambda: sandbox.passes("munge --no-input"))
    sandbox.start("slurmctld -D", "slurm.log")
    sandbox.start("slurmd -D", "slurm.log")
    wait_for(lambda: sandbox.passes("sinfo --noheader --format %t | grep -x idle"))
    return sandbox


def wait_for_the_queue(slurm: Sandbox) -> None:
    wait_for(lambda: not slurm.run("squeue --noheader; sleep 0.2"))


def long_job(seconds: float) -> str:
    """One that takes about this long here."""
    job = job_file(particles=[{"species": "star", "count": 300, "shape": "plummer", "size": 1}])
    started = time.monotonic()
    run_locally(job, "--set", "time.steps=3000", folder="trial")
    steps = round(3000 * seconds / (time.monotonic() - started))
    return f"{job} --set time.steps={steps} --set output.series_every=50 --set output.snapshot_every={steps // 5}"


@pytest.mark.parametrize(
    "interruption",
    ["scontrol requeue {}", "scancel --batch --signal USR1 {}"],
    ids=["requeued by Slurm", "warned of its time limit"],
)
def test_a_sweep_with_an_interrupted_task_matches_local_runs(slurm: Sandbox, interruption: str) -> None:
    job = long_job(4)
    array = slurm.run(f"nbody sbatch {job} -o 'my scan' --sweep seed=1,2 --backend cpu -- --time=30").strip()
    wait_for(lambda: has_rows("my scan/1/series.csv"))
    slurm.run(interruption.format(f"{array}_1"))
    wait_for(lambda: slurm.passes(f"squeue --noheader --jobs {array}_1 --format %T | grep -x PENDING"))
    slurm.run(f"scontrol update JobId={array}_1 StartTime=now+3")  # and not in two minutes
    wait_for_the_queue(slurm)

    resumed = re.search(r"carrying on the run in \S+ from step (\d+)", Path("my scan/logs/1.log").read_text())
    assert resumed and 0 < int(resumed[1]) < summary("my scan/1")["steps"]
    rows = table("my scan/sweep.csv")
    assert list(zip(rows.seed, rows.state, strict=True)) == [(1, "done"), (2, "done")]
    for member, seed in enumerate(rows.seed):
        local = run_locally(*job.split(), "--set", f"seed={seed}", folder=f"local{seed}")
        assert physics(f"my scan/{member}") == physics(local)
    assert nbody("plot", "my scan") == "my scan/sweep.png\n"


def test_failed_tasks_are_resubmitted(slurm: Sandbox) -> None:
    Path("p.csv").write_text("x,y,z\n0,0,0\n1,0,0\n")
    rules = [{"species": "star", "create": ["star"], "per_step": 1, "spread": 0.1}]
    job = job_file(name="`touch ran`", particles=[{"file": "p.csv"}], rules=rules, population={"limit": 20})
    line = f"nbody sbatch {job} -o scan --format csv --sweep time.steps=4,2,5"
    assert not slurm.passes(f"{line} -- --partition=none")
    slurm.run(f"{line}; rm p.csv")
    wait_for_the_queue(slurm)
    assert list(table("scan/sweep.csv").state) == ["failed", "done", "failed"]
    untouched = summary("scan/1")
    assert not slurm.passes(f"nbody sbatch {job_file()} -o scan")
    slurm.run("nbody resubmit scan --set population.limit=100")
    wait_for_the_queue(slurm)
    assert list(table("scan/sweep.csv").particles) == [32, 8, 64] and len(table("scan/2/final.csv")) == 64
    assert summary("scan/1") == untouched and not list(Path().rglob("ran"))
