import ast
import configparser
import pkgutil
import subprocess
import sys
from collections import Counter

import networkx as nx
import pytest

from tests.conftest import ROOT

PARTS = ["agents", "sim", "scenarios"]


def imports(path):
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield node.module


@pytest.mark.parametrize("part", PARTS[:2])
def test_imports_run_one_way(part):
    above = tuple(f"poolstream.{other}" for other in PARTS[PARTS.index(part) + 1 :])
    found = {name for path in (ROOT / part).rglob("*.py") for name in imports(path)}
    assert "poolstream.agents.errors" in found
    assert not [name for name in found if name.startswith(above)]


def test_every_package_is_listed_for_installation():
    setup = configparser.ConfigParser()
    setup.read(ROOT / "setup.cfg")
    folders = {path.parent for part in PARTS for path in (ROOT / part).rglob("*.py")}
    packages = {".".join(("poolstream", *folder.relative_to(ROOT).parts)) for folder in folders}
    assert set(setup["options"]["packages"].split()) == packages


@pytest.mark.parametrize("part", PARTS)
def test_a_part_refuses_to_load_under_its_folders_name(part):
    done = subprocess.run([sys.executable, "-c", f"import {part}"], cwd=ROOT, capture_output=True)
    assert f"poolstream.{part}" in done.stderr.decode().splitlines()[-1]


@pytest.mark.parametrize("part", PARTS)
def test_at_most_twelve_files_lie_loose(part):
    assert len([path for path in (ROOT / part).iterdir() if path.is_file()]) <= 12


def modules():
    """The syntax tree of each module of the source, by its name."""
    found = {}
    for part in PARTS:
        for path in (ROOT / part).rglob("*.py"):
            name = ".".join(("poolstream", *path.relative_to(ROOT).with_suffix("").parts))
            found[name.removesuffix(".__init__")] = ast.parse(path.read_text("utf-8"))
    return found


def test_no_files_import_each_other_in_a_circle():
    trees = modules()
    graph = nx.DiGraph()
    for name, tree in trees.items():
        for node in ast.walk(tree):
            for alias in node.names if isinstance(node, ast.ImportFrom) else ():
                inner = f"{node.module}.{alias.name}"
                graph.add_edge(name, inner if inner in trees else node.module)
    assert graph.has_edge("poolstream.sim.simulate", "poolstream.sim.world")
    assert [group for group in nx.strongly_connected_components(graph) if len(group) > 1] == []


def test_no_two_classes_share_a_name():
    nodes = [node for tree in modules().values() for node in ast.walk(tree)]
    names = Counter(node.name.lstrip("_") for node in nodes if isinstance(node, ast.ClassDef))
    assert names["Swap"] == 1
    assert [name for name, count in names.items() if count > 1] == []


@pytest.mark.parametrize(
    "name",
    [
        *(f"agents:{n}" for n in ("Live", "STOP", "Decider", "DriftWarning", "theory.swap_mean")),
        *("agents.elements:Pair", "agents.rule:Score", "agents.rules:VersionSpace"),
        *("sim:Process", "sim.demo:highest", "sim.plots:timeline", "sim.study:audit"),
        *("sim.study.summary:Metric", "scenarios.models:logistic", "scenarios.datasets:messages"),
        *(f"scenarios:{n}" for n in ("Results", "Scenario", "Study", "Trial", "plan")),
    ],
)
def test_import_paths_of_the_released_manual_work(name):
    assert pkgutil.resolve_name(f"poolstream.{name}") is not None
