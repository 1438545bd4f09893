"""Every example in the docs, the docstrings and scenarios/examples runs."""

import doctest
import importlib
import os
import pkgutil
import re
import runpy
import shlex
import subprocess

import pytest

from tests import options_page
from tests.conftest import COMMAND, ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
EXAMPLES = sorted((ROOT / "scenarios" / "examples").glob("[!_]*.*"))
BLOCK = re.compile(r'^```(\w+)(?: title="(.+?)")?\n(.*?)^```', re.MULTILINE | re.DOTALL)
FEWER = {
    **dict.fromkeys(("compare", "run", "plan"), "--runs 1 --jobs 1"),
    "audit": "--pairs 1 --jobs 1",
    "paper": "--effort 0.1 --jobs 1",
}
"""The commands run as written, but with fewer replications."""


def run_line(cli, line):
    if re.search(r"[|<]", line):
        script = line.replace("poolstream", shlex.join(COMMAND))
        subprocess.run(["bash", "-o", "pipefail", "-c", script], check=True, capture_output=True)
    elif found := re.search(r"(?:^|bin/)poolstream (\w+)(.*)", line):
        fewer = FEWER.get(found[1], "")
        fewer = fewer.replace("--runs", "--max-runs") if "--until-clear" in line else fewer
        cli(found[1], *shlex.split(found[2]), *fewer.split())
    else:  # CI runs the README's test command itself, and benchmarks are not timed here.
        assert re.search(r"bin/pytest$|-m tests\.benchmarks\.", line)


def timed(page):
    is_slow = page.stem in ("studies", "proofs", "tutorial")
    return pytest.param(page, id=page.name, marks=[pytest.mark.slow] * is_slow)


@pytest.mark.parametrize("page", [timed(page) for page in PAGES])
def test_a_pages_examples_run_and_its_links_lead_somewhere(page, cli, tmp_path):
    text, namespace = page.read_text("utf-8"), {"__name__": "__main__"}
    for language, name, code in BLOCK.findall(text):
        if name:
            (tmp_path / name).write_text(code)
        elif language == "python":
            exec(code, namespace)
        else:
            assert language == "sh"
            for line in code.splitlines():
                run_line(cli, line)
    for target, anchor in re.findall(r"\]\(([\w./-]+)(?:#([\w-]+))?\)", text):
        assert (page.parent / target).exists()
        if anchor:
            headings = re.findall(
                r"^#+ (.*)", (page.parent / target).read_text("utf-8"), re.MULTILINE
            )
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


PRINTED = {
    "annotators.toml": r"\nswap +3 +4 .* min",
    "rough_day.toml": r"(?s)usual.*quiet_spells.*tired_annotator.*one_annotator_for_both",
    "messages.py": r"simulated: 8 labels after \d{2,4} messages\nlive: 8 labels after \d{2,4} mess",
    "own_rule.py": r"pool: 200 elements, 8 labels, 3\d\d s\nswap: \d+ elements, 8 labels",
    "shared_desk.py": r"(?s)swap: \d+ s, of which [1-9]\d* s in the queue.*at least [1-9]\d%",
}


@pytest.mark.parametrize("path", EXAMPLES, ids=lambda path: path.name)
def test_an_example_prints_what_it_is_there_to_show(path, cli, capsys):
    if path.suffix == ".toml":
        printed = cli("run", path, *FEWER["run"].split()).stdout
    else:
        runpy.run_path(os.fspath(path), run_name="__main__")
        printed = capsys.readouterr().out
    assert re.search(PRINTED[path.name], printed)


def test_the_script_of_the_page_on_foresight_draws_its_figure(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (_, _, script), *_ = BLOCK.findall((ROOT / "docs" / "foresight.md").read_text("utf-8"))
    exec(script.replace("runs=200", "runs=1, jobs=1"), {})
    assert (tmp_path / "foresight.png").stat().st_size > 10_000


def test_docstring_examples():
    attempted = 0
    for part in ("agents", "sim", "scenarios"):
        package = importlib.import_module(f"poolstream.{part}")
        for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
            if not module.name.endswith("__main__"):
                result = doctest.testmod(importlib.import_module(module.name))
                assert not result.failed, module.name
                attempted += result.attempted
    assert attempted > 50


def test_the_options_page_is_current():
    assert options_page.PAGE.read_text("utf-8") == options_page.page()
