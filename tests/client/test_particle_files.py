"""Particle files as text. test_openpmd.py has the other format."""

import io
import os
from pathlib import Path
from typing import Any

import numpy
import pandas
import pytest
from programs import frugal_refusal, job_file, nbody, physics, refusal, run_locally, table

CLEAN = "x,y,z,vx,mass\n1.5,-2.25,3,0.125,2\n-4,5.5,6e-3,0,1234.5\n"
FRAME = pandas.read_csv(io.StringIO(CLEAN))


def job_for(content: str | bytes, entry: dict[str, Any] | None = None, **keys: Any) -> str:
    Path("p.csv").write_bytes(content.encode() if isinstance(content, str) else content)
    return job_file(particles=[{"file": "p.csv", **(entry or {})}], time={"steps": 0}, **keys)


def loaded(job: str) -> pandas.DataFrame:
    return table(run_locally(job, "--format", "csv") / "final.csv")


def from_numpy(**options: str) -> str:
    text = io.StringIO()
    numpy.savetxt(text, FRAME.to_numpy(), **options)
    return text.getvalue()


SAVED = {
    "clean": CLEAN,
    "byte-order mark": "\ufeff" + CLEAN,
    "UTF-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "UTF-16, high byte first": ("\ufeff" + CLEAN).encode("utf-16-be"),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no last newline": CLEAN.rstrip(),
    "tabs": CLEAN.replace(",", "\t"),
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "runs of spaces": "  " + CLEAN.replace(",", "    ").replace("\n", " \n "),
    "spaces after commas": CLEAN.replace(",", ", "),
    "quotes": FRAME.to_csv(index=False, quoting=1),
    "numpy": from_numpy(header="x y z vx mass"),
    "numpy with commas in the header alone": from_numpy(header="x, y, z, vx, mass"),
    "numpy with a title": from_numpy(header="Stars by x and y\nx,y,z,vx,mass", delimiter=","),
    "pandas' index": FRAME.to_csv(),
    "pandas' index twice": pandas.read_csv(io.StringIO(FRAME.to_csv())).to_csv(),
    "another order": FRAME[["mass", "z", "vx", "y", "x"]].to_csv(index=False),
    "upper case": CLEAN.upper(),
    "blank rows": "\n" + CLEAN.replace("\n", "\n\n,,,,\n"),
    "comments": CLEAN.replace("\n-4", "\n# the second\n-4"),
    "a title": "Cluster 7, saved 2024,,,,\n\n" + CLEAN,
    "Excel's sep line": "sep=;\n" + CLEAN.replace(",", ";"),
    "empty columns at the end": CLEAN.replace("\n", ",,\n"),
    "Fortran": CLEAN.replace("6e-3", "6.0D-03").replace("1.5", "+1.5"),
    "a typeset minus": CLEAN.replace("-", "−"),
}


@pytest.mark.parametrize("form", SAVED)
def test_a_file_as_people_save_it_gives_the_same_particles(form: str) -> None:
    found = loaded(job_for(SAVED[form]))
    assert found[FRAME.columns].to_numpy().tolist() == FRAME.to_numpy().tolist()
    assert list(found.id) == [0, 1] and list(found.weight) == [1, 1] and list(found.vy) == [0, 0]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "p.csv is empty"),
        ("x,y,z\n", "p.csv has no particles"),
        ("1,2,3\n", "has no header"),
        ("x,y\n1,2\n", "has no column z"),
        ("x,y,z,X\n1,2,3,4\n", "p.csv:1: two columns hold x"),
        ("x,y,z,v_x\n1,2,3,4\n", "p.csv:1: unknown column 'v_x'"),
        ("x,y,z\n1,2,3\n1,2\n", "p.csv:3: the row has 2 cells, and the header has 3"),
        ("x,y,z\n1,2,3\n1,2,3,4\n", "p.csv:3: the row has 4 cells"),
        ("x,y,z\r\n\r\n1,,3\r\n", "p.csv:3: column y is empty"),
        ("x,y,z\n1,nan,3\n", "p.csv:2: column y: 'nan' is not a finite number"),
        ("x,y,z\n1,1e999,3\n", "not a finite number"),
        ("x,y,z\n1,2,3\n#N/A,2,3\n", "p.csv:3: column x: '#N/A'"),
        ("x,y,z\n1,2 m,3\n", "column y: '2 m'"),
        ('x,y,z\n1,"2,3\n', "a quote is not closed"),
        ("x;y;z\n1,234;2;3\n", "could mark decimals or thousands"),
        ("x;y;z\n1,5;2;3\n1.5;2;3\n", "one decimal mark"),
        ("x,y,z,mass\n1,2,3,1\n1,2,3,-1\n", "p.csv:3: the mass must not be negative"),
        ("x,y,z,weight\n1,2,3,0\n", "p.csv:2: the weight must be above 0"),
        ("x,y,z,species\n1,2,3,planet\n", "species 'planet' has no mass"),
        ("x,y,z,mass,species\n1,2,3,1,=1+1\n", "must start with a letter or a digit"),
        ("x,y,z,replica\n1,2,3,0\n1,2,3,1\n", "p.csv:3: a second replica"),
        ("x,y,z\n1,2,3\n1,2,300\n", "p.csv:3: the particle at (1, 2, 300) is outside"),
        ("PK\3\4\0\0", "is not text"),
        pytest.param("x,y,z" + ",id" * 2000 + "\n", "more than 1024 columns", id="columns"),
        pytest.param("x,y,z\n" + "1," * 10000000, "the row has 10000000 cells", id="a long row"),
        pytest.param('"\n' * 900 + "a" * 2000000, "has no header", id="quotes above the header"),
        pytest.param("title\n" * 2000 + CLEAN, "has no header", id="lines above the header"),
    ],
)
def test_a_bad_or_ambiguous_file_is_refused_with_its_line(content: str, message: str) -> None:
    assert message in frugal_refusal(job_for(content, walls={"z": {"max": 100, "kind": "absorb"}}))


def test_only_a_regular_file_is_read() -> None:
    job = job_file(particles=[{"file": "p.csv"}])
    assert "stars.yaml:13: particles.0.file: cannot read p.csv: No such file" in refusal("check", job)
    os.mkfifo("p.csv")
    assert "not a regular file" in refusal("check", job)


def test_an_si_job_must_be_told_the_units() -> None:
    assert "give `units: si`" in refusal("check", job_for(CLEAN, units="si"))
    assert "column vx" in refusal("check", job_for(CLEAN, {"units": {"length": "pc"}}, units="si"))
    assert list(loaded(job_for(CLEAN, {"units": "si"}, units="si")).x) == [1.5, -4]


def test_units_columns_and_offsets_apply() -> None:
    entry = {
        "units": {"length": "um", "velocity": "km/s", "mass": "Msun"},
        "columns": {"v_x": "vx", "age": "ignore"},
        "center": [0, 0, 1],
        "velocity": [1, 0, 0],
    }
    row = loaded(job_for("x,y,z,v_x,mass,age\n10,0,0,2,1,old\n", entry, units="si")).iloc[0]
    assert (row.x, row.z, row.vx, row.mass) == (10e-6, 1, 2001, 1.988409870698051e30)


def test_rows_name_their_species() -> None:
    species = {"Ar+": {"mass": 3}, 'a,"b"': {"mass": 4}}
    found = loaded(job_for('x,y,z,species\n1,0,0,AR+\n2,0,0,"a,""b"""\n', species=species))
    assert list(zip(found.species, found.mass, strict=True)) == [("Ar+", 3), ('a,"b"', 4)]


def test_paths_are_relative_to_the_job_and_ids_follow_the_input() -> None:
    Path("jobs").mkdir()
    Path("jobs/p.csv").write_text(CLEAN)
    groups = [{"file": "p.csv"}, {"species": "star", "center": [9, 0, 0]}, {"file": "p.csv", "center": [1, 0, 0]}]
    assert list(loaded(job_file("jobs/a.yaml", particles=groups, time={"steps": 0})).x) == [1.5, -4, 9, 2.5, -3]
    assert physics(run_locally("out/job.yaml", "--format", "csv", folder="again")) == physics("out")


def test_a_final_state_is_an_input() -> None:
    first = run_locally(job_file(output={"forces": True}), "--format", "csv", folder="first")
    again = loaded(job_file(particles=[{"file": "first/final.csv"}], time={"steps": 0}))
    assert again.equals(table(first / "final.csv")[again.columns])


def large_frame() -> pandas.DataFrame:
    random = numpy.random.default_rng(1)
    frame = pandas.DataFrame(random.normal(size=(120000, 3)) * 10.0 ** random.integers(-20, 20, (120000, 3)))
    frame.columns = ["x", "y", "z"]
    return frame.assign(mass=1, species=numpy.where(frame.index < 90000, "b", random.choice(["c", "a"], len(frame))))


def test_a_large_file_keeps_every_bit_and_its_order() -> None:
    frame = large_frame()
    job = job_for(frame.to_csv(), species=None, interaction={"law": "none"})
    assert loaded(job)[frame.columns].equals(frame)
    assert physics(run_locally("out/job.yaml", "--format", "csv", folder="again")) == physics("out")


@pytest.mark.parametrize(
    ("row", "message"),
    [("1,2", "the row has 2"), ("1,2,3,-1,a", "the mass must not"), ('"1,5",2,3,1,a', "a number has a comma")],
)
def test_a_fault_deep_in_a_large_file_names_its_line(row: str, message: str) -> None:
    lines = large_frame().to_csv(index=False).splitlines()
    lines[100000] = lines[119000] = row
    assert f"p.csv:100001: {message}" in refusal("check", job_for("\r\n".join(lines)))


def test_cells_of_many_lines_in_a_large_file_are_not_taken_for_rows() -> None:
    frame = large_frame()[:50000].assign(note="\n1,2,3,1,a,\n" * 10)
    job = job_for(frame.to_csv(index=False), {"columns": {"note": "ignore"}})
    assert "for 50000 particles" in nbody("check", job)
