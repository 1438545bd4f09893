"""Promotion: which visitors get a free item, judged by how many people adopt it.

Visitors are nodes of a graph. A selected visitor starts an independent cascade, and the response
is everyone whom it reaches. That depends on the visitor alone, never on earlier picks, so exact
agents stay exact; the outcome is the size of the union.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import networkx as nx
import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from poolstream.agents import InputError, Utility
from poolstream.agents.elements import Array, Pair, as_pandas
from poolstream.agents.rule import Score
from poolstream.scenarios import values as v
from poolstream.scenarios.options import option
from poolstream.scenarios.readers.edges import read_graph
from poolstream.scenarios.readers.format import Format
from poolstream.scenarios.report.wording import number
from poolstream.scenarios.scenario import Metric, Scenario, Trial, digest
from poolstream.scenarios.settings import Settings
from poolstream.sim import Run, Table, Words

_WORLDS = 100
_MAX_NODES = 200_000
_MAX_PAIRS = 50_000_000


@dataclass(frozen=True, eq=False)
class NetworkSource(Format):
    """Which graph, and how things spread on it."""

    data: Any = option(None, v.thing, "An edge list; by default a generated network.")
    directed: bool | None = option(
        None,
        v.flag,
        "Whether edges have a direction; by default, if some pair is listed both ways.",
    )
    columns: list[str] | None = option(
        None, v.several(v.text), "The edge list's two ends, and perhaps its probability."
    )
    probability: float = option(
        0.03, v.share, "The chance of passing along an edge without its own."
    )


@dataclass(frozen=True, eq=False)
class PromotionSettings(NetworkSource, Settings):
    """The usual settings, and the network's."""

    defaults: ClassVar = {"pool_size": 200, "budget": 10}


class Cascades:
    """Independent cascades on a graph whose nodes are numbered in the order of their names.

    Arc i leads from `tails[i]` to `heads[i]`, and passes the item on with `chances[i]`.
    """

    def __init__(self, graph: nx.Graph, probability: float):
        if not 2 <= len(graph) <= _MAX_NODES:
            raise InputError(
                f"the graph has {len(graph):,} nodes; from 2 to {_MAX_NODES:,} can be used"
            )
        self.names = sorted(graph, key=lambda name: (len(str(name)), str(name)))
        number = {name: i for i, name in enumerate(self.names)}
        listed = graph.edges(data="probability", default=probability)
        arcs = {(number[a], number[b], float(p)) for a, b, p in listed if a != b}
        self.directed = graph.is_directed()
        if not self.directed:
            arcs |= {(b, a, p) for a, b, p in arcs}
        self.arcs = np.array(sorted(arcs)).reshape(-1, 3)
        self.tails, self.heads = self.arcs[:, :2].T.astype(np.intp)
        self.chances = self.arcs[:, 2]
        self._starts = self.tails.searchsorted(np.arange(len(graph) + 1))

    def __call__(self, visitor: int, _: Any, rng: np.random.Generator) -> frozenset[int]:
        """The adopters of one cascade."""
        adopters = {visitor}
        waiting = [visitor]
        while waiting:
            node = waiting.pop()
            out = slice(self._starts[node], self._starts[node + 1])
            reached = self.heads[out][rng.random(out.stop - out.start) < self.chances[out]]
            new = [other for other in reached.tolist() if other not in adopters]
            adopters.update(new)
            waiting += new
        return frozenset(adopters)


class NewReach(Utility):
    """Score a visitor by how many people who have not adopted its cascade is expected to reach.

    The expectation is over a fixed sample of worlds, each a draw of which edges pass the item on.
    In a world, nodes that reach each other form a group with one reach.
    """

    skips_copies = True

    def __init__(self, cascades: Cascades):
        rng = np.random.default_rng(0)
        # An undirected edge has two arcs, and is drawn once.
        edges = np.flatnonzero(cascades.directed | (cascades.tails < cascades.heads))
        groups = []
        reaches = []
        start = 0
        for _ in range(_WORLDS):
            live = edges[rng.random(len(edges)) < cascades.chances[edges]]
            group, reach = _reach(cascades, live)
            groups.append(group + start)
            reaches.append(reach)
            start += reach.shape[0]
        self._groups = np.transpose(groups).copy()
        self._reach = sparse.vstack(reaches).tocsc()
        self._sizes = np.bincount(self._reach.indices, minlength=start).astype(np.int32)

    def train(self, history: list[Pair], seed: int) -> Score:
        adopters = sorted(_adopted(history))
        new = self._sizes.copy()
        np.subtract.at(new, self._reach[:, adopters].indices, np.int32(1))
        return lambda visitors: new[self._groups[visitors]].mean(axis=1)


def _reach(cascades: Cascades, live: Array) -> tuple[Array, Any]:
    """Each node's group, and a matrix of the nodes that each group reaches by the `live` arcs."""
    n = len(cascades.names)
    edges = _matrix(cascades.tails[live], cascades.heads[live], (n, n))
    count, group = connected_components(edges, cascades.directed, connection="strong")
    reach = frontier = _matrix(group, np.arange(n), (count, n))
    while cascades.directed and frontier.nnz:
        frontier = (frontier @ edges) > reach
        reach = reach + frontier
        if reach.nnz * _WORLDS > _MAX_PAIRS + n * _WORLDS:
            raise InputError("cascades on this directed graph are too large; lower the probability")
    return group, reach


def _matrix(rows: Array, columns: Array, shape: tuple[int, int]) -> Any:
    return sparse.csr_array((np.ones(len(rows), bool), (rows, columns)), shape=shape)


class Network(NamedTuple):
    """A loaded graph, its rule, and what to tell users of it."""

    cascades: Cascades
    rule: NewReach
    facts: dict[str, Any]
    remarks: list[str]


class Promotion(Scenario):
    """Visitors are the nodes of a graph, drawn uniformly. The outcome is how many people adopt."""

    options = PromotionSettings
    reads = NetworkSource
    runs = 400
    words = Words("visitors", "promoters", "offers", "picks")

    @classmethod
    def load(cls, source: NetworkSource) -> Network:
        graph = _graph(source)
        cascades = Cascades(graph, source.probability)
        remarks = list(graph.graph.get("remarks", []))
        if columns := graph.graph.get("columns"):
            chance = f"in {columns[2]!r}" if len(columns) == 3 else f"{source.probability:g}"
            remarks.append(
                f"Edges join {columns[0]!r} to {columns[1]!r}; the probability is {chance}."
            )
        facts = {
            "name": Path(source.data).name if isinstance(source.data, str) else "the network",
            "nodes": len(graph),
            "edges": graph.number_of_edges(),
            "directed": cascades.directed,
            "names_items": True,
        }
        return Network(cascades, NewReach(cascades), facts, remarks)

    def __init__(self, settings: PromotionSettings, data: Network):
        self._cascades, self._rule, self.facts, remarks = data
        nodes = len(self._cascades.names)
        self._table = Table(np.arange(nodes), np.zeros(nodes), names=self._cascades.names)
        best = np.asarray(self._rule.train([], 0)(np.arange(nodes))).max()
        limit = min(nodes, int(np.ceil(max(settings.budget, 4) * best)))
        self.outcome = Metric("adopters", limit, bounded=limit == nodes)
        self.fingerprint = digest(self._cascades.arcs, [nodes])
        kind = "directed" if self._cascades.directed else "undirected"
        self.about = [
            f"{self.facts['name']}: {nodes:,} nodes and {self.facts['edges']:,} {kind} edges."
            f" One cascade from the best node reaches about {number(best)} people.",
            *remarks,
        ]

    def trial(self, seed: int) -> Trial:
        table = self._table
        return Trial(self._rule, table, outcome=_adopters, respond=self._cascades, rows=len(table))

    def picture(self, run: Run, ax: Any) -> None:
        from poolstream.scenarios.builtin.pictures import cascades

        cascades(ax, self._cascades.tails, self._cascades.heads, run.output)


def _adopted(picks: list[Pair]) -> frozenset[int]:
    return frozenset().union(*(adopted for _, adopted in picks))


def _adopters(output: list[Pair]) -> float:
    return len(_adopted(output))


def _graph(source: NetworkSource) -> nx.Graph:
    if isinstance(as_pandas(source.data), str | pd.DataFrame):
        return read_graph(source.data, source, source.directed, source.columns)
    source.require_only("data", "probability", why="the network is not read from a file")
    if source.data is None:
        return nx.powerlaw_cluster_graph(3000, 5, 0.3, seed=0)
    if not isinstance(source.data, nx.Graph):
        raise InputError(
            f"data must be a path, a frame or a graph, not {type(source.data).__name__}"
        )
    return source.data
