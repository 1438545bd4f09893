"""The actor graph of a run."""

import textwrap

import networkx as nx
from matplotlib.axes import Axes

from poolstream.sim.plots.style import GREY, axes, colour, legend, plain, symbol
from poolstream.sim.trace.events import Trace
from poolstream.sim.trace.graph import graph_of

_COLUMNS = ("feed", "source", "lookahead", "agent", "oracle", "monitor")
_LINES = {"lookahead": ":", "responses": "--", "reports": "-."}


def actor_graph(trace: Trace, ax: Axes | None = None) -> Axes:
    """Draw a box for each actor, and an arrow for each channel between two of them."""
    ax = axes(ax)
    graph = graph_of(trace)
    roles = dict(graph.nodes(data="role"))
    columns = [[node for node in graph if roles[node] == role] for role in _COLUMNS]
    occupied = [column for column in columns if column]
    place = nx.multipartite_layout(graph, subset_key=dict(enumerate(occupied)))
    for node, role in roles.items():
        if role == "lookahead":  # Beyond its agent, so that no element's arrow crosses it.
            (agent,) = graph.successors(node)
            place[node][1] = place[agent][1] + 0.4
    boxes = {}
    for node, role in roles.items():
        edge = colour(node) if role == "agent" else GREY
        box = {"boxstyle": "round,pad=0.6", "facecolor": "white", "edgecolor": edge, "linewidth": 2}
        x, y = place[node]
        name = textwrap.fill(node, width=20)
        boxes[node] = ax.text(x, y, plain(name), ha="center", va="center", bbox=box)
    key = {}
    for sender, receiver, channel in graph.edges(keys=True):
        if channel == "future":
            channel = "lookahead"
        line = _LINES.get(channel, "-")
        is_beside_another = graph.number_of_edges(sender, receiver) > 1 and channel == "lookahead"
        bend = 0.2 if is_beside_another or channel in ("selections", "responses") else 0
        arrow = {
            "arrowstyle": "-|>",
            "color": GREY,
            "linestyle": line,
            "connectionstyle": f"arc3,rad={-bend}",
            "patchA": boxes[sender].get_bbox_patch(),
            "patchB": boxes[receiver].get_bbox_patch(),
        }
        ax.annotate("", xy=place[receiver], xytext=place[sender], arrowprops=arrow, zorder=4)
        name = channel if channel in _LINES else trace.words.format("{elements}, selections")
        key[name] = symbol(linestyle=line)
    ax.set(xlim=(-1.3, 1.3), ylim=(-1.2, 1.2))
    ax.set_axis_off()
    legend(ax, key)
    return ax
