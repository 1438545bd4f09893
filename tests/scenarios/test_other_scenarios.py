"""Promotion and sensors."""

import os

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from scipy import stats

from poolstream.agents import STOP
from poolstream.agents.protocol import Notes
from poolstream.scenarios import Study
from poolstream.scenarios.builtin import SCENARIOS
from poolstream.scenarios.builtin.promotion import Cascades, NewReach
from poolstream.scenarios.builtin.sensors import Field, VarianceReduction
from tests.conftest import python
from tests.problems import LEVEL


@pytest.mark.parametrize("name", [name for name in SCENARIOS if name != "labelling"])
def test_every_scenario_runs_by_name(name):
    assert Study(name, jobs=1).run(runs=1)["finished"].all()


def test_edge_direction_is_kept_and_the_counts_are_printed(tmp_path):
    (path := tmp_path / "edges.txt").write_text("# who tells whom\na b 1\nb a 0\n")
    (cell,) = Study("promotion", data=path, pool_size=2, budget=1).cells
    trial, rng = cell.trial(0), np.random.default_rng(0)
    assert [len(trial.respond(node, None, rng)) for node in (0, 1)] == [2, 1]
    assert trial.rule.train([], 0)(np.arange(2)).tolist() == [2, 1]
    assert "2 nodes and 2 directed edges" in cell.scenario.about[0]


@pytest.mark.parametrize("kind", [nx.Graph, nx.DiGraph])
def test_cascades_and_scores_have_the_reach_of_a_path(kind):
    cascades, rng = Cascades(nx.path_graph(4, kind), 0.5), np.random.default_rng(0)
    sizes = np.bincount([len(cascades(0, None, rng)) for _ in range(2000)])[1:]
    assert stats.chisquare(sizes, [1000, 500, 250, 250]).pvalue > LEVEL
    certain = NewReach(Cascades(nx.path_graph(4, kind), 1))
    expected = [2, 1, 0, 0] if kind is nx.DiGraph else [2] * 4
    assert certain.train([(2, frozenset({2, 3}))], 0)(np.arange(4)).tolist() == expected


@pytest.mark.slow
def test_string_node_names_give_one_trace_under_any_hash_seed():
    code = """
import networkx as nx
from poolstream.scenarios import Study
graph = nx.Graph({(f"n{a}", f"n{b}") for a, b in nx.karate_club_graph().edges})
print(Study("promotion", data=graph, pool_size=9, budget=3, probability=0.2).replay(0).trace.events)
"""
    assert len({python(code, env=os.environ | {"PYTHONHASHSEED": seed}) for seed in "12"}) == 1


def test_the_gain_of_a_site_is_the_drop_in_total_variance():
    factor = np.random.default_rng(0).normal(size=(5, 8))
    covariance = factor @ factor.T

    def left(sites):
        cross = covariance[:, sites]
        return np.trace(covariance - cross @ np.linalg.solve(cross[sites], cross.T))

    gains = VarianceReduction(covariance).train([(1, None), (1, None)], 0)(np.arange(5))
    assert gains == pytest.approx(
        [0 if site == 1 else left([1]) - left([1, site]) for site in range(5)]
    )
    assert VarianceReduction(covariance).train([(site, None) for site in range(5)], 0) is STOP


def test_the_error_is_that_of_predicting_held_out_readings():
    past = pd.DataFrame({"a": [-1.0, 1], "b": [-2.0, 2]})
    field = Field(past, pd.DataFrame({"a": [3, np.nan], "b": [6.0, 3]}))
    assert field.error([(0, "a")]) == pytest.approx(np.sqrt(9 / 3))
    assert field.error([]) == pytest.approx(np.sqrt(54 / 3))


def test_more_sensors_than_the_readings_support():
    readings = pd.DataFrame(np.random.default_rng(0).normal(size=(3, 4)), columns=[*"abcd"])
    study = Study(
        "sensors", data=readings.assign(e=readings["a"], f=7.0), pool_size=6, budget=5, jobs=1
    )
    runs = study.run(runs=3).query("agent != 'first'")
    assert np.isfinite(runs["error"]).all()
    assert (runs["notes"] == Notes.STOPPED).all()
    assert "gains run out" in study.cells[0].scenario.about[-1]
