"""nbody plot. The tests read what gnuplot was asked to draw, as well as the pictures that it drew."""

import os
import re
import shutil
from pathlib import Path

import numpy
import pytest
from PIL import Image
from programs import AVALANCHE, GAP, job_file, nbody, nbody_json, refusal, run_locally, summary, table


@pytest.fixture(autouse=True)
def keep_scripts(workplace: None, monkeypatch: pytest.MonkeyPatch) -> None:
    spy = Path("spy/gnuplot").resolve()
    spy.parent.mkdir()
    spy.write_text(f'#!/bin/sh\ncat >"$0.in" && cat "$0.in" >>"$0.all" && exec {shutil.which("gnuplot")} "$@" <"$0.in"')
    spy.chmod(0o755)
    monkeypatch.setenv("PATH", str(spy.parent), prepend=os.pathsep)


def script(title: str) -> str:
    """The last with this in its text, with the escapes undone."""
    raw = re.sub(rb"\\0([0-7]{3})", lambda escape: bytes([int(escape[1], 8)]), Path("spy/gnuplot.all").read_bytes())
    return [text for text in raw.decode(errors="replace").split("set encoding") if title in text][-1]


def curves(title: str) -> dict[str, numpy.ndarray]:
    """Rows of x, y and error, by the curve's name."""
    clauses, data = script(title).split("\nplot ")[1].split("\n", 1)
    blocks = [numpy.loadtxt(block.splitlines(), ndmin=2) for block in data.split("e\n")[:-1]]
    return dict(zip(re.findall(r'title "(.*?)" with', clauses), blocks, strict=True))


@pytest.mark.parametrize("particle_format", ["openpmd", "csv"])
def test_a_result_folder_is_drawn_with_labels_and_units(particle_format: str) -> None:
    run_locally(job_file("gap.yaml", **AVALANCHE, output={"snapshot_every": 25}), "--format", particle_format)
    names = ["population.png", "energy.png", "density.png", "animation.gif"]
    assert nbody("plot", "out").split() == [f"out/{name}" for name in names]
    assert all(len(Image.open(f"out/{name}").convert("RGB").getcolors(1 << 24)) > 50 for name in names)
    assert Image.open("out/animation.gif").n_frames == 5
    series = table("out/series.csv")
    numpy.testing.assert_allclose(curves("gap: population")["ion"][:, :2].T, [series.time * 1e12, series.ion])
    numpy.testing.assert_allclose(curves("gap: energy")["kinetic"][:, 1], series.kinetic_energy / 1.602176634e-16)
    assert 'xlabel "time (ps)"' in script("gap: energy") and 'ylabel "energy (keV)"' in script("gap: energy")
    assert all(f'"{label}"' in script("gap at t = 20 ps") for label in ["z (µm)", "ion", "particles per µm²"])


def test_the_density_adds_up_to_the_weights() -> None:
    points = numpy.random.default_rng(1).uniform(0, [3, 2, 1, 10], (5000, 4))
    numpy.savetxt("p.csv", points, header="x y z weight")
    nbody("plot", run_locally(job_file(particles=[{"file": "p.csv"}], time={"steps": 0})))
    command, image = Path("spy/gnuplot.in").read_bytes().split(b" with image\n")
    width, height, dx, dy = map(float, re.search(rb"array=\((\d+),(\d+)\).* dx=(\S+) dy=(\S+)", command).groups())
    density = 10.0 ** numpy.frombuffer(image, numpy.float32, int(width * height))
    assert density[density > density.min()].sum() * dx * dy == pytest.approx(points[:, 3].sum(), rel=0.01)


@pytest.mark.parametrize(
    "keys",
    [
        pytest.param({"particles": [{"species": "star"}], "time": {"steps": 0}}, id="one particle"),
        pytest.param(
            {"particles": [{"species": "star", "shape": "line", "to": [1e-200, 0, 0], "count": 9}]}, id="tiny"
        ),
        pytest.param({"rules": [{"species": "star", "remove": True, "per_step": 1}]}, id="none left"),
        pytest.param({"output": {"final": False}}, id="no particles written"),
    ],
)
def test_odd_results_are_drawn(keys: dict[str, object]) -> None:
    assert "out/population.png" in nbody("plot", run_locally(job_file(**keys, interaction={"law": "none"})))


def test_a_job_with_a_gas_file_is_drawn() -> None:
    Path("gas.txt").write_text("ELASTIC\nX\n1e-4\n-----\n0 1e-19\n1000 1e-19\n-----\n")
    gas = {"pressure": "1 bar", "temperature": 293, "components": [{"name": "X", "fraction": 1, "file": "gas.txt"}]}
    assert "out/density.png" in nbody("plot", run_locally(job_file(**{**AVALANCHE, "rules": None}, gas=gas)))


def test_the_gain_histogram_counts_every_replica() -> None:
    run_locally(job_file())
    gains = numpy.random.default_rng(1).gamma(2.5, 60, 4000).round()
    Path("out/replicas.csv").write_text("replica,gain\n" + "".join(f"{i},{gain}\n" for i, gain in enumerate(gains)))
    nbody("plot", "out")
    bars, polya = curves(f"gain {gains.mean():.4g}").values()
    assert bars[:, 1].sum() == 4000
    assert numpy.abs(numpy.interp(bars[:, 0], *polya[:, :2].T) - bars[:, 1]).max() < 4 * bars[:, 1].max() ** 0.5


def test_replicas_between_plates_show_their_gain_and_signal() -> None:
    assert {"out/gain.png", "out/signal.png"} < set(nbody("plot", run_locally(job_file("gap.yaml", **GAP))).split())
    gain = summary("out")["gain"]
    assert curves(f"gain {gain['mean']:.4g} ± {gain['error']:.2g}")["300 replicas"][:, 1].sum() == 300
    peak = table("out/signal.csv").current.abs().max()
    assert curves("gap: signal")["total"][:, 1].max() == pytest.approx(peak * 1e9)


def test_a_sweep_shows_the_gain_with_its_own_error(daemon: None) -> None:
    nbody("submit", job_file(**GAP), "--set", "replicas=40", "--sweep", "field.electric.z=-60 kV/cm,-50 kV/cm,-4e6")
    nbody("wait", "1-3")
    nbody("plot", nbody("fetch", "1-3").strip())
    expected = table("stars/sweep.csv")[["field.electric.z", "gain.mean", "gain.error"]]
    numpy.testing.assert_allclose(curves("gain against field.electric.z")[""], expected, rtol=1e-9)


def test_a_long_signal_keeps_its_spike() -> None:
    run_locally(job_file("gap.yaml", **AVALANCHE))
    time = numpy.arange(1, 100001) * 1e-12
    electron, ion = numpy.where(time == time[400], -3e-6, 0), numpy.full(len(time), -1e-8)
    columns = numpy.transpose([time, electron + ion, ion, electron])
    numpy.savetxt("out/signal.csv", columns, delimiter=",", header="time,current,ion,electron", comments="")
    nbody("plot", "out")
    drawn = curves("gap: signal")
    assert set(drawn) == {"total", "ion", "electron"} and "current (µA)" in script("gap: signal")
    assert len(drawn["total"]) < 6000 and drawn["total"][:, 1].max() == pytest.approx(3.01)


def test_a_sweep_shows_means_and_standard_errors(daemon: None) -> None:
    sweeps = ["field.electric.z=-40 kV/cm,-30 kV/cm", "time.steps=40,50", "seed=1,2,3"]
    nbody("submit", job_file(**AVALANCHE), *(f"--sweep={sweep}" for sweep in sweeps))
    nbody("wait", "1-12")
    nbody("fetch", "1-12", "-o", "scan")
    assert nbody_json("plot", "scan", "--result", "created") == [{"file": "scan/sweep.png"}]
    expected = table("scan/sweep.csv").query("steps == 50").groupby("field.electric.z").created.agg(["mean", "sem"])
    drawn = curves("created against field.electric.z")["time.steps = 50"]
    numpy.testing.assert_allclose(drawn, expected.reset_index() * [1e-5, 1, 1], rtol=1e-9)
    assert 'xlabel "field.electric.z (kV/cm)"' in script("created against")
    nbody("plot", "scan", "--against", "time.steps", "--result", "particles")
    assert len(curves("particles against time.steps")) == 2
    assert "did you mean 'created'" in refusal("plot", "scan", "--result", "craeted")
    assert "does not vary" in refusal("plot", "scan", "--against", "time.step")


def test_names_stay_text(daemon: None) -> None:
    name = "a`touch ran`\"'@x_1^2 %s \\"
    nbody("submit", job_file(name=name, species={name: {"mass": 1}}, particles=[{"species": name}]))
    nbody("submit", "stars.yaml", "--sweep", f"name={name},b")
    nbody("wait", "1-3")
    nbody("plot", nbody("fetch", 1, "-o", "`touch ran`").strip())
    nbody("plot", nbody("fetch", 2, 3, "-o", "scan").strip())
    assert f'title "{name}: population"' in script("population")
    assert name.replace("%", "%%") in script("against name")
    assert b"`" not in re.sub(rb"(?s)with image\n.*?unset", b"", Path("spy/gnuplot.all").read_bytes())
    assert not list(Path().rglob("ran"))


def test_a_picture_of_the_user_is_replaced_only_by_force() -> None:
    run_locally(job_file())
    Path("out/energy.png").write_text("mine")
    assert "--force" in refusal("plot", "out")
    assert nbody("plot", "out", "-o", "pictures") == nbody("plot", "out", "-o", "pictures")
    assert Path("out/energy.png").read_text() == "mine"
    nbody("plot", "out", "--force")
    assert Image.open("out/energy.png").size == (1000, 560)


def test_a_missing_gnuplot_is_named(monkeypatch: pytest.MonkeyPatch) -> None:
    run_locally(job_file())
    monkeypatch.setenv("PATH", str(Path(shutil.which("nbody")).parent))
    assert "install the package gnuplot" in refusal("plot", "out", status=1)
