"""Job files and --set."""

import math
from pathlib import Path
from typing import Any

import pytest
from programs import AVALANCHE, frugal_refusal, job_file, nbody, nbody_json, refusal

CLEAN = """\
time: {step: 1 ps, steps: 1e3}
interaction:
  law: coulomb
  softening: 100 nm
particles:
  - {species: electron, count: 64, shape: ball, size: 1 um}
  - {species: electron, count: 64, shape: ball, size: 2 um}
"""
LONG_COMMENT = "# a note\n" * 1000


def written(content: str | bytes) -> str:
    Path("gap.yaml").write_bytes(content.encode() if isinstance(content, str) else content)
    return "gap.yaml"


def resolved(job: str, *settings: str) -> Any:
    return nbody_json("check", job, *(word for setting in settings for word in ("--set", setting)))["job"]


def test_the_defaults() -> None:
    job = resolved(written(CLEAN))
    assert (job["name"], job["units"], job["dimensions"]) == ("gap", "si", 3)
    assert "seed" not in job
    assert job["time"] == {"step": 1e-12, "steps": 1000}
    assert job["interaction"] == dict(law="coulomb", softening=1e-7, solver="auto", tolerance=1e-3, precision="mixed")
    assert job["species"] == {"electron": {"mass": 9.1093837015e-31, "charge": -1.602176634e-19}}
    assert job["population"] == {"at_limit": "fail"}
    assert job["output"].items() >= dict(final=True, snapshot_every=0, series_every=1, absorbed=True).items()


@pytest.mark.parametrize(
    "content",
    [
        pytest.param("\ufeff" + CLEAN, id="byte-order mark"),
        pytest.param(CLEAN.encode("utf-16"), id="UTF-16"),
        pytest.param(CLEAN.replace("\n", "\r\n"), id="CRLF"),
        pytest.param(CLEAN.replace("\n", "\r"), id="CR"),
        pytest.param(CLEAN.replace("\n", "  \n\n"), id="blank rows"),
        pytest.param(CLEAN.replace(": ", ":\t"), id="tabs after colons"),
        pytest.param(CLEAN.rstrip(), id="no last newline"),
        pytest.param(f"# A title\n---\n{CLEAN}...\n", id="document marks"),
        pytest.param(f"{CLEAN}---\n# Nothing more\n---\n", id="empty documents"),
        pytest.param(f"{LONG_COMMENT}{CLEAN}---\n", id="a long comment"),
        pytest.param(CLEAN.replace("law: coulomb", "Law: COULOMB").replace("time", "TIME"), id="letter case"),
        pytest.param(CLEAN.replace("1 um", "1µm").replace("2 um", "'2\u00a0μm'"), id="micro signs"),
        pytest.param(
            CLEAN.replace("- {", "- &a {", 1).replace("- {species: electron, count: 64, shape: ball", "- {<<: *a"),
            id="merge",
        ),
    ],
)
def test_a_file_as_people_save_it_is_the_same_job(content: str | bytes) -> None:
    assert resolved(written(content)) == resolved(written(CLEAN))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("softening", "softning", "gap.yaml:4: interaction.softning: unknown key; did you mean 'softening'"),
        ("coulomb", "colomb", "gap.yaml:3: interaction.law: 'colomb' is not one of the choices; did you mean"),
        ("100 nm", "100 ns", "gap.yaml:4: interaction.softening: the unit 'ns' does not convert to m"),
        ("100 nm", "100 blips", "'blips' is not a known unit"),
        ("1 ps", "1 THz", "does not convert to s"),
        ("100 nm", ".nan", "gap.yaml:4: interaction.softening: '.nan' is not a finite number"),
        ("100 nm", "inf", "not a finite number"),
        ("100 nm", "1e999", "not a finite number"),
        ("100 nm", "1,5 nm", "decimal point"),
        ("100 nm", "1 500 nm", "no grouping"),
        ("1 ps", "1,5 ps", "decimal comma"),
        ("100 nm", "-1 nm", "gap.yaml:4: interaction.softening: must not be negative"),
        ("100 nm", "", "gap.yaml:4: interaction.softening: has no value"),
        ("100 nm", "[1, 2]", "takes a single value"),
        ("  softening: 100 nm\n", "", "gap.yaml:2: interaction.softening: is required"),
        ("softening: 100 nm", "law: none", "gap.yaml:4: interaction.law: is given twice"),
        ("  law", "\tlaw", "indent with spaces"),
        ("step: 1 ps", "step:1", "space after the colon"),
        (", steps: 1e3", "", "gap.yaml:1: time: needs `end` or `steps`"),
        ("1e3", "2.5", "not a whole number"),
        ("1e3", "-1", "not a whole number"),
        ("1e3", "1e30", "not a whole number"),
        ("1e3}", "1e3", "not valid YAML"),
        ("electron", "electorn", "gap.yaml:6: particles.0.species: 'electorn' is not declared"),
        ("electron", "Electron", "did you mean 'electron'"),
        ("time:", "units: natural\ntime:", "natural units takes plain numbers"),
        ("time:", "dimensions: 4\ntime:", "must be 2 or 3"),
        ("time:", "field: {electric: [0, 1]}\ntime:", "has 2 numbers"),
        ("time:", "population: {at_limit: stop}\ntime:", "population.limit: is required"),
        ("time:", "population: {limit: 100}\ntime:", "starts with 128"),
        ("time:", "walls: {z: {min: 0, kind: absorb}}\ntime:", "must start inside the walls"),
        ("time:", "walls: {z: {min: -1}}\ntime:", "walls.z.kind"),
        ("time:", "rules: [{species: electron, remove: true}]\ntime:", "per_step"),
        ("time:", "rules: [{species: electron, remove: true, per_step: 2}]\ntime:", "rules.0.per_step"),
        ("time:", "species: {'=1+1': {mass: 1}}\ntime:", "must start with a letter or a digit"),
        ("time:", "species: {time: {mass: 1}}\ntime:", "a column of this name"),
        ("2 um}\n", "2 um}\n---\nseed: 1\n", "a file holds one job"),
    ],
)
def test_a_bad_job_is_refused_with_the_cause(old: str, new: str, message: str) -> None:
    assert message in refusal("check", written(CLEAN.replace(old, new)))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        pytest.param("", "the job is empty", id="empty"),
        pytest.param("x,y,z\n1,2,3\n", "this is not a job", id="a table"),
        pytest.param(b"seed: 1\nname: caf\xe9\n", "gap.yaml:2: ", id="Latin-1"),
        pytest.param("#" * (5 << 20), "at most 4 MiB", id="size"),
        pytest.param("name: " + "[" * 100000, "nested more than 16", id="depth"),
        pytest.param("name: " + "[" * 2000 + "]" * 2000, "takes a single value", id="depth in a short text"),
        pytest.param("{<<: " * 8 + "{time: " + "{<<: " * 8 + "{steps: 1" + "}" * 18, "more than 16", id="deep merges"),
        pytest.param(f"{CLEAN}---\n---\nseed: 1\n", "gap.yaml:10: a second document", id="a second job"),
        pytest.param(f"{LONG_COMMENT}{CLEAN}---\nend\n", "gap.yaml:1009: a second document", id="a late second job"),
        pytest.param(f"{CLEAN}---\n[", "not valid YAML", id="a broken second job"),
        pytest.param("".join(f"- &a{i} 1\n" for i in range(2000)), "more than 1000 anchors", id="anchors"),
        pytest.param("rules: [&a {create: [" + "a," * 999 + "]}" + ",*a" * 999 + "]", "200000 values", id="aliases"),
        pytest.param("rules: [" + "a," * 2000000 + "]", "200000 values", id="values"),
        pytest.param(
            "name: &a " + "n" * 3000000 + "\nrules: {create: [" + "*a," * 9999 + "]}", "200000 values", id="long text"
        ),
        pytest.param("time: &a {<<: *a}", "expected keys with values", id="a merge of itself"),
    ],
)
def test_what_is_no_job_or_past_a_limit_is_refused(content: str | bytes, message: str) -> None:
    assert message in frugal_refusal(written(content))


def test_an_endless_file_is_refused() -> None:
    assert "at most 4 MiB" in frugal_refusal("/dev/zero")


@pytest.mark.parametrize(
    ("key", "text", "value"),
    [
        ("field.electric.2", "−40 kV/cm", -4e6),
        ("field.magnetic.0", "500 G", 0.05),
        ("field.magnetic.0", "2 mT", 2e-3),
        ("species.ion.mass", "39.948 u", 39.948 * 1.66053906660e-27),
        ("species.ion.mass", "2 Msun", 2 * 1.988409870698051e30),
        ("species.ion.charge", "-2 e", -2 * 1.602176634e-19),
        ("interaction.softening", "1 AU", 149597870700),
        ("interaction.softening", "2 kpc", 2e3 * 648000 / math.pi * 149597870700),
        ("interaction.softening", "3 angstrom", 3e-10),
        ("time.end", "1.5 min", 90),
        ("time.end", "1 Myr", 3.15576e13),
        ("rules.0.per_length", "500 cm-1", 5e4),
        ("rules.0.per_length", "500/cm", 5e4),
        ("rules.0.per_length", "500 cm⁻¹", 5e4),
        ("particles.0.velocity.1", "30 km/s", 3e4),
    ],
)
def test_units_convert_to_si(key: str, text: str, value: float) -> None:
    found = resolved(job_file(**AVALANCHE), f"{key}={text}", "time.steps=1")
    for part in key.split("."):
        found = found[int(part) if part.isdigit() else part]
    assert found == pytest.approx(value, rel=1e-15, abs=0)


def test_a_decimal_prefix_gives_the_very_same_double() -> None:
    assert resolved(written(CLEAN), "particles.0.size=10 um")["particles"][0]["size"] == 10e-6


def test_set_reaches_any_key() -> None:
    job = resolved(
        job_file(**AVALANCHE),
        "time.end=1 ns",
        "field.electric.x=5",
        "walls=null",
        "species.anion={mass: 1, charge: -1}",
        "rules.1={species: ion, remove: true, per_time: 7}",
        "name=a=b",
    )
    assert job["time"] == {"step": 2e-13, "end": 1e-9}
    assert job["field"]["electric"] == [5, 0, -4e6]
    assert job["walls"] == {}
    assert job["species"]["anion"] == {"mass": 1, "charge": -1}
    assert job["rules"][1]["per_time"] == 7
    assert job["name"] == "a=b"


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("time.steps", "write KEY=VALUE"),
        ("time.steps=", "has no value"),
        ("time.stpes=1", "--set: time.stpes: unknown key; did you mean 'steps'"),
        ("time.step=-1", "--set: time.step: must be above 0"),
        ("time.step.x=1", "has no keys inside it"),
        ("field.electric.3=1", "not an index from 0 to 2"),
        ("particles.5.count=1", "not an index from 0 to 1"),
    ],
)
def test_a_bad_setting_is_refused(setting: str, message: str) -> None:
    assert message in refusal("check", job_file(), "--set", setting)


@pytest.mark.parametrize("name", ["no", "1e3", "null", "a: b # c", "'q' \"q\"", "Größe ⚡", "- x", "*a"])
def test_a_name_stays_text(name: str) -> None:
    assert resolved(written(nbody("check", job_file(name=name))))["name"] == name
