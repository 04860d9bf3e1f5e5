"""The commands and the programs in docs/ run as they are printed. test_install.py has those of the README."""

import re
import shutil

from pages import script_of
from programs import SOURCE, nbody, succeed, table


def run_page(page: str) -> str:
    return succeed("bash", "-eo", "pipefail", "-c", script_of(page))


def test_the_tutorial(daemon: None) -> None:
    run_page("docs/tutorial.md")
    assert table("curve/sweep.csv")["gain.mean"].is_monotonic_increasing


def test_the_python_page(daemon: None) -> None:
    shutil.copytree(SOURCE / "proto", "proto")
    output = run_page("docs/python.md")
    electrons = table("gap/series.csv").electron.iloc[-1]
    assert f"done after 600 steps, with {electrons} electrons" in output
    assert re.search(rf"30 ps: +{electrons} electrons", output)
    nbody("fetch", 8, "-o", "collapse")
    energies = [f"{energy:.4f}" for energy in table("collapse/series.csv").kinetic_energy]
    assert re.findall(r"kinetic energy (\S+)", output) == energies and output.endswith("collapse is done\n")


def test_the_job_at_the_top_of_the_job_file_page() -> None:
    job = re.findall(r"```yaml\n(.*?)```", (SOURCE / "docs/job-file.md").read_text(), re.DOTALL)[0]
    nbody("run", "--local", "-", stdin=job)


def test_links_lead_somewhere() -> None:
    for page in [SOURCE / "README.md", *SOURCE.glob("docs/*.md")]:
        for file, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", page.read_text()):
            target = page.parent / file if file else page
            assert target.exists(), f"{page.name}: {file}"
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE) if anchor else [""]
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
