"""The built-in examples."""

import pytest
from programs import SOURCE, nbody, nbody_json, summary, table

EXAMPLES = sorted(path.stem for path in (SOURCE / "examples").glob("*.yaml"))

# What makes each end in a moment.
SHORTER = {
    "avalanche": ["population.limit=500"],
    "demo": ["population.limit=500"],
    "gain": ["replicas=3"],
    "plummer": ["time.steps=20"],
    "saturation": ["time.steps=10"],
    "space-charge": ["time.steps=10"],
    "swarm": ["particles.0.count=100"],
    "teardrop": ["time.end=0.1 ns"],
    "textbook": ["population.limit=200", "time.steps=9000"],
    "townsend": ["particles.0.count=1"],
}


def run_example(name: str, *settings: str) -> None:
    options = [word for setting in ("seed=1", *settings) for word in ("--set", setting)]
    assert nbody("run", "--local", "-", "--format", "csv", *options, stdin=nbody("example", name)) == f"{name}\n"


def test_each_file_is_listed_and_printed() -> None:
    assert [example["name"] for example in nbody_json("example")] == EXAMPLES
    assert [line.split()[0] for line in nbody("example").splitlines()] == EXAMPLES
    assert nbody("example", "demo") == nbody_json("example", "demo")["text"]
    assert nbody("example", "demo") == (SOURCE / "examples/demo.yaml").read_text()


@pytest.mark.parametrize("name", EXAMPLES)
def test_it_runs_and_can_be_plotted(name: str) -> None:
    nbody("check", "-", stdin=nbody("example", name))
    run_example(name, *SHORTER.get(name, []))
    assert summary(name)["state"] == "done" and summary(name)["steps"] > 0
    assert f"{name}/population.png" in nbody("plot", name)


def test_the_textbook_avalanche_saturates_in_one_place() -> None:
    run_example("textbook", *SHORTER["textbook"])
    final = table("textbook/final.csv")
    assert len(final) == 200 and (final[["x", "y"]] == 5e-4).all(axis=None)
