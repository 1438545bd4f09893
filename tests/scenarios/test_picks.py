"""Which items a stored run picked, and the commands that write its records and its page."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest

from poolstream.scenarios import Study
from poolstream.sim import Trace
from poolstream.sim.trace.selections import picked_items

SMALL = {"pool_size": 20, "budget": 15, "runs": 1, "jobs": 1, "agents": "swap,first"}


@pytest.fixture
def table():
    """A quantity as the label tells the rows apart. Every third has none, and all have a twin."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"a": rng.integers(9, size=60), "b": rng.integers(9, size=60)})
    frame = pd.concat([frame, frame], ignore_index=True)
    frame["y"] = rng.permutation(120) + 0.5
    frame.loc[::3, "y"] = np.nan
    return frame


def test_an_item_is_the_row_of_the_file_that_was_drawn(table, tmp_path):
    table.to_csv(path := tmp_path / "rows.csv", index=False)
    picks = Study(data=str(path), target="y", **SMALL).replay(0, "first").trace.selections()
    assert picks["item"].max() >= 60
    assert table["y"][picks["item"]].tolist() == picks["response"].astype(float).tolist()


def test_an_item_is_the_rows_id_and_stays_text_in_the_csv(table, cli, tmp_path):
    table["id"] = [f"=A{row}" for row in range(120)]
    table.to_csv(path := tmp_path / "rows.csv", index=False)
    Study(data=str(path), target="y", out=tmp_path / "study", **SMALL).results()
    cli("replay", tmp_path / "study", "--picks", tmp_path / "picks.csv")
    picks = pd.read_csv(tmp_path / "picks.csv")
    labels = table.set_index("'" + table["id"])["y"]
    assert labels[picks["item"]].tolist() == picks["response"].tolist()


def test_an_item_keeps_its_feed(table):
    table["shop"] = ["north", "south"] * 60
    sources = {"source_column": "shop", "source_rates": {"north": 1, "south": 2}}
    picks = Study(data=table, target="y", **sources, **SMALL).replay(0, "first").trace.selections()
    assert set(picks["feed"]) == {1, 2}
    assert (picks["feed"] == picks["item"] % 2 + 1).all()


def test_promotion_names_nodes():
    graph = nx.relabel_nodes(nx.star_graph(5), lambda node: f"user {5 - node}")
    run = Study("promotion", data=graph, **SMALL | {"pool_size": 60, "budget": 1}).replay(0)
    assert picked_items(run.trace, run.agent) == ["user 5"]


def test_sensors_names_sites():
    run = Study("sensors", **SMALL | {"budget": 3}).replay(0)
    assert picked_items(run.trace, run.agent) == [site for _, site in run.output]


def test_commands_write_pages_and_never_over_a_file(cli, tmp_path):
    Study("sensors", out=tmp_path / "study", **SMALL | {"budget": 3}).results()
    trace = tmp_path / "run.jsonl"
    both = tmp_path / "both.html"
    cli("replay", tmp_path / "study", "--trace", trace, "--page", both)
    assert Trace.load(trace).selections()["item"].str.startswith("site ").all()
    cli("plot", trace)
    alone = tmp_path / "run-figures" / "run.html"
    assert [page.read_text("utf-8").count('"card agent"') for page in (both, alone)] == [2, 1]
    assert "exists already" in cli("plot", trace, "--out", both, status=2).stderr
    assert "exists already" in cli("replay", tmp_path / "study", "--picks", both, status=2).stderr


def test_a_closed_pipe_costs_no_file(cli, tmp_path, monkeypatch):
    def closed(*_):
        raise SystemExit(1)

    Study(data="iris", out=tmp_path / "study", **SMALL).results()
    monkeypatch.setattr("poolstream.scenarios.cli.replay.show", closed)
    cli("replay", tmp_path / "study", "--picks", tmp_path / "picks.csv", status=1)
    assert len(pd.read_csv(tmp_path / "picks.csv")) == 15
