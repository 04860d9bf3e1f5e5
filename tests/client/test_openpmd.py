"""particles.h5, in the openPMD project's own tools and as an input."""

import os
import sys
from pathlib import Path
from typing import Any

import h5py
import numpy
import openpmd_api
import pandas
import pytest
from openpmd_viewer import OpenPMDTimeSeries
from programs import AVALANCHE, ENDLESS, background, call, job_file, physics, refusal, run_locally, table, wait_for

SCALAR = openpmd_api.Record_Component.SCALAR
COMPONENTS = {
    **{prefix + axis: (record, axis) for prefix, record in (("", "position"), ("v", "velocity")) for axis in "xyz"},
    **{"a" + axis: ("acceleration", axis) for axis in "xyz"},
    **{name: (name, SCALAR) for name in "id parent replica mass charge potential".split()},
    "weight": ("weighting", SCALAR),
}

JOBS: dict[str, dict[str, Any]] = {
    "a species that starts empty": {**AVALANCHE, "output": {"snapshot_every": 50, "forces": True}},
    "many chunks": {
        "interaction": {"law": "none"},
        "time": {"step": 1, "steps": 2},
        "species": {"a": {"mass": 1}, "b": {"mass": 2, "charge": 3}},
        "particles": [
            {"species": name, "count": count, "shape": "cube", "size": 1, "velocity": [1, 2, 3]}
            for name, count in (("a", 32768), ("b", 17))
        ],
        "rules": [{"species": "a", "create": ["a", "b"], "per_step": 0.3}],
        "output": {"snapshot_every": 1},
    },
    "states that outgrow HDF5's cache": {
        "time": {"step": 0.01, "steps": 2},
        "species": {name: {"mass": 1} for name in ["star", *(f"s{number}" for number in range(63))]},
        "output": {"snapshot_every": 1},
    },
    "replicas": {**AVALANCHE, "replicas": 3},
    "nothing left": {"rules": [{"species": "star", "remove": True, "per_step": 1}], "output": {"snapshot_every": 1}},
}


def validate(path: Path | str) -> None:
    report = call(Path(sys.executable).with_name("openPMD_check_h5"), "-i", path)
    assert report.returncode == 0 and "Result: 0 Errors" in report.stdout, report.stdout + report.stderr


def run_in_both_formats(keys: dict[str, Any]) -> dict[int, pandas.DataFrame]:
    """Writes out/particles.h5, and gives what the CSV files hold for each step."""
    run_locally(job_file(**keys))
    folder = run_locally("stars.yaml", "--format", "csv", folder="csv")
    states = {int(path.stem.split("-")[1]): table(path) for path in folder.glob("snapshot-*.csv")}
    return {**states, int(table(folder / "series.csv").step.max()): table(folder / "final.csv")}


@pytest.mark.parametrize("name", JOBS)
def test_it_is_valid_and_openpmd_api_reads_what_the_csv_holds(name: str) -> None:
    states = run_in_both_formats(JOBS[name])
    validate("out/particles.h5")
    series = openpmd_api.Series("out/particles.h5", openpmd_api.Access.read_only)
    assert list(series.iterations) == sorted(states)
    times = table("csv/series.csv").set_index("step").time
    for step, rows in states.items():
        iteration = series.iterations[step]
        assert iteration.time * iteration.time_unit_SI == times[step]
        assert sum(species["id"][SCALAR].shape[0] for _, species in iteration.particles.items()) == len(rows)
        for species, expected in rows.groupby("species"):
            for column in expected.columns.drop("species"):
                record, axis = COMPONENTS[column]
                component = iteration.particles[species][record][axis]
                values = component.load_chunk()
                series.flush()
                numpy.testing.assert_array_equal(values * component.unit_SI, expected[column])
            assert iteration.particles[species]["charge"].unit_dimension == [0, 0, 1, 1, 0, 0, 0]
    series.close()


@pytest.mark.parametrize("backend", ["h5py", "openpmd-api"])
def test_openpmd_viewer_reads_what_the_csv_holds(backend: str) -> None:
    states = run_in_both_formats(JOBS["a species that starts empty"])
    series = OpenPMDTimeSeries("out/particles.h5", backend=backend)
    assert list(series.iterations) == sorted(states) and sorted(series.avail_species) == ["electron", "ion"]
    for step, rows in states.items():
        for species, expected in rows.groupby("species"):
            *found, uz = series.get_particle(["x", "y", "z", "id", "w", "charge", "uz"], species, iteration=step)
            numpy.testing.assert_array_equal(found, expected[["x", "y", "z", "id", "weight", "charge"]].to_numpy().T)
            numpy.testing.assert_allclose(uz * 299792458, expected.vz, rtol=1e-14)


def test_it_holds_whole_states_whenever_the_writer_is_killed(daemon: None) -> None:
    particles = [{"species": "star", "count": 20000, "shape": "cube", "size": 1}]
    keys = {**ENDLESS, "particles": particles, "interaction": {"law": "none"}, "output": {"snapshot_every": 1}}
    for job, size in enumerate([3e6, 4.1e6, 5.5e6], 1):
        path = Path(f"out{job}/particles.h5")
        with background("nbody", "run", job_file(**keys), "-o", path.parent):
            wait_for(lambda: path.exists() and path.stat().st_size > size)  # noqa: B023
        call("nbody", "cancel", job)
        validate(path)
        with h5py.File(path) as file:
            assert len(file["data"]) > 0
            for state in file["data"].values():
                numpy.testing.assert_array_equal(state["particles/star/id"], range(20000))


def restart(file: str, entry: dict[str, Any] | None = None, **keys: Any) -> str:
    keys = {**keys, "particles": [{"file": file, **(entry or {})}], "time": {"steps": 0}}
    return job_file("restart.yaml", **keys)


def start_of(job: str, folder: str = "again") -> pandas.DataFrame:
    return table(run_locally(job, "--format", "csv", folder=folder) / "final.csv")


def test_it_is_an_input_like_the_csv() -> None:
    run_in_both_formats(JOBS["a species that starts empty"])
    for entry, text in (({}, "final.csv"), ({"step": 50}, "snapshot-50.csv")):
        found = start_of(restart("out/particles.h5", entry, **AVALANCHE), f"h5-{text}")
        assert found.equals(start_of(restart(f"csv/{text}", {"units": "si"}, **AVALANCHE), f"csv-{text}"))
    assert "its first is 0 and its last 100" in refusal("check", restart("out/particles.h5", {"step": 7}, **AVALANCHE))
    run_locally("stars.yaml", "--set", "replicas=2", folder="two")
    assert "one replica" in refusal("check", restart("two/particles.h5", **AVALANCHE))
    assert "is in SI units" in refusal("check", restart("out/particles.h5"))


def test_a_large_input_keeps_the_order_of_its_species_rows() -> None:
    many = JOBS["many chunks"]
    run_in_both_formats({**many, "particles": [{**many["particles"][0], "count": 110000}], "output": {}})
    keys = {"interaction": many["interaction"], "species": many["species"]}
    found = start_of(restart("out/particles.h5", **keys), "from-h5")
    assert len(found) > 250000 and found.equals(start_of(restart("csv/final.csv", **keys), "from-csv"))


@pytest.mark.parametrize("name", ["Ar+", "a/b", "α 50%", "1e3"])
def test_a_name_stays_text(name: str) -> None:
    keys = {"species": {name: {"mass": 1}}, "particles": [{"species": name}]}
    run_locally(job_file(**keys))
    assert str(start_of(restart("out/particles.h5", species=None)).species[0]) in (name, "1000.0")
    assert f",{name}," in Path("again/final.csv").read_text()


def test_a_file_of_another_program_is_read_in_its_units() -> None:
    series = openpmd_api.Series("other.h5", openpmd_api.Access.create)
    beam = series.iterations[7].particles["beam"]
    vectors = {"position": (1e-6, [1, 2]), "positionOffset": (1e-3, [5, 5]), "momentum": (2, [3, 6])}
    components = [(beam[record][axis], *vectors[record]) for record in vectors for axis in "xyz"]
    components += [(beam["mass"][SCALAR], 1, [20, 40]), (beam["weighting"][SCALAR], 1, [10, 10])]
    for component, unit, values in components:
        component.reset_dataset(openpmd_api.Dataset(numpy.dtype("float32"), [2]))
        component.unit_SI = unit
        component.store_chunk(numpy.array(values, "float32"))
    beam["mass"].set_attribute("macroWeighted", 1)
    beam["mass"].set_attribute("weightingPower", 1.0)
    series.close()
    found = start_of(restart("other.h5", units="si", species=None))
    expected = [[5.001e-3, 3, 2, 10], [5.002e-3, 3, 4, 10]]
    numpy.testing.assert_allclose(found[["z", "vx", "mass", "weight"]], expected, rtol=1e-15)
    assert physics(run_locally("again/job.yaml", "--format", "csv", folder="third")) == physics("again")


@pytest.mark.parametrize("compression", ["gzip", "lzf"])
def test_a_compressed_file_is_read_or_names_its_filter(compression: str) -> None:
    path = run_locally(job_file()) / "particles.h5"
    expected = start_of(restart(str(path)), "plain")
    with h5py.File(path, "r+") as file:
        position = file["data/10/particles/star/position"]
        values = position.pop("x")[:]
        position.create_dataset("x", data=values, chunks=(1000,), maxshape=(None,), compression=compression)
        position["x"].attrs["unitSI"] = 1.0
    if compression == "gzip":
        assert start_of(restart(str(path))).equals(expected)
    else:
        assert "plug-in filter" in refusal("check", restart(str(path)))


def test_a_damaged_file_is_refused() -> None:
    path = run_locally(job_file()) / "particles.h5"
    job = restart(str(path))
    with h5py.File(path, "r+") as file:
        file["data/10/particles/star/position/y"][3] = numpy.nan
    assert "not finite" in refusal("check", job)
    with h5py.File(path, "r+") as file:
        del file["data/10/particles/star/position/y"]
    assert "has no column y" in refusal("check", job)
    os.truncate(path, 3000)
    assert "damaged or cut short" in refusal("check", job)
    h5py.File(path, "w").close()
    assert "no particles in the layout of openPMD" in refusal("check", job)
