"""What a run of promotion or sensors looks like."""

from collections.abc import Sequence
from typing import Any

import networkx as nx
import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from poolstream.agents.elements import Array, Pair
from poolstream.sim.plots.style import legend

_MOST_NODES = 450
_SELECTED = "#D55E00"
_REACHED = "#0072B2"


def cascades(ax: Axes, tails: Array, heads: Array, picks: Sequence[Pair]) -> None:
    """The selected nodes, those that they reached, and as many of their neighbours as fit."""
    seeds = list(dict.fromkeys(node for node, _ in picks))
    reached = sorted({node for _, adopters in picks for node in adopters} - {*seeds})
    adopted = seeds + reached
    neighbours = np.setdiff1d(heads[np.isin(tails, adopted)], adopted)
    others = np.random.default_rng(0).permutation(neighbours).tolist()
    shown = (adopted + others)[:_MOST_NODES]
    inside = np.isin(tails, shown) & np.isin(heads, shown)
    graph = nx.Graph(zip(tails[inside].tolist(), heads[inside].tolist(), strict=True))
    graph.add_nodes_from(shown)
    spread = nx.Graph()
    for seed, adopters in picks:
        if seed in graph:
            spread.add_edges_from(nx.bfs_edges(graph.subgraph(adopters), seed))
    nx.set_edge_attributes(graph, dict.fromkeys(spread.edges, 8), "weight")
    place = nx.spring_layout(graph, seed=0, k=2 / np.sqrt(len(shown) + 1))

    def lines(edges: Any, **style: Any) -> Any:
        return ax.add_collection(LineCollection([(place[a], place[b]) for a, b in edges], **style))

    def dots(nodes: list[int], **style: Any) -> Any:
        xs, ys = np.reshape([place[node] for node in nodes if node in place], (-1, 2)).T
        return ax.scatter(xs, ys, **style)

    lines(graph.edges, color="#E6E6E6", linewidth=0.4, zorder=0)
    key = {
        f"selected ({len(seeds):,})": dots(seeds, s=70, color=_SELECTED, zorder=4),
        f"adopted through them ({len(reached):,})": dots(reached, s=16, color=_REACHED, zorder=3),
        "a shortest way there": lines(spread.edges, color=_REACHED, linewidth=0.8),
        "some neighbours who did not": dots(others, s=5, color="#AAAAAA"),
    }
    ax.set_axis_off()
    legend(ax, key)


def sites(ax: Axes, covariance: Array, errors: Array, sensors: list[int]) -> None:
    """Readings have no coordinates, so sites are placed by their two main patterns."""
    centred = covariance - covariance.mean(0) - covariance.mean(1)[:, None] + covariance.mean()
    sizes, patterns = np.linalg.eigh(centred)
    xs, ys = (patterns[:, :-3:-1] * np.sqrt(np.maximum(sizes[:-3:-1], 0))).T
    dots = ax.scatter(xs, ys, c=errors, cmap="Blues", vmin=0, edgecolor="#777777", s=60)
    chosen = ax.scatter(xs[sensors], ys[sensors], marker="*", s=220, color=_SELECTED)
    ax.figure.colorbar(
        dots, ax=ax, location="bottom", shrink=0.6, label="held-out RMS error at the site"
    )
    ax.set(xticks=[], yticks=[], xlabel="Sites whose readings move together lie close together.")
    ax.spines[:].set_visible(False)
    legend(ax, {"a sensor": chosen, "a site": dots})
