"""The actor graph of a run."""

import textwrap
from collections import defaultdict

import networkx as nx
from matplotlib.axes import Axes

from poolstream.sim import Trace
from poolstream.sim.plots.style import GREY, axes, colour, legend, plain, symbol
from poolstream.sim.trace.events import require_trace
from poolstream.sim.trace.graph import graph_of

_COLUMNS = ("feed", "source", "lookahead", "agent", "oracle", "monitor")
_LINES = {"future": ":", "lookahead": ":", "responses": "--", "reports": "-."}


def graph_height(trace: Trace) -> float:
    """The inches that leave room for a box of two lines for each agent."""
    return max(0.9 * len(trace.agents), 3)


def actor_graph(trace: Trace, ax: Axes | None = None) -> Axes:
    """Draw a box for each actor, and an arrow for each channel between two of them."""
    require_trace(trace)
    ax = axes(ax, height=graph_height(trace))
    graph = graph_of(trace)
    roles = dict(graph.nodes(data="role"))
    stages = dict.fromkeys(graph, 0)
    used = {(event.actor, event.peer) for event in trace.of("select")}
    for agent in trace.agents:
        used.add((agent, next(iter(graph.successors(agent)))))  # Its first oracle.
    for first, then, channel in list(graph.edges(keys=True)):
        if channel == "referrals":  # An agent's selections reach a later stage through the first.
            stages[then] = stages[first] + 1
            graph.remove_edges_from(
                (agent, then, "selections") for agent in trace.agents if (agent, then) not in used
            )
    columns = defaultdict(list)
    for node, role in roles.items():
        columns[_COLUMNS.index(role), stages[node]].append(node)
    place = nx.multipartite_layout(graph, columns)
    widest = max(abs(x) for x, _ in place.values()) or 1
    for point in place.values():  # Many rows would draw the columns together.
        point[0] /= widest
    boxes = {}
    for node, role in roles.items():
        if role == "lookahead":  # Beyond its agent, so that no element's arrow crosses it.
            (agent,) = graph.successors(node)
            height = place[agent][1]
            place[node][1] = height + (0.4 if height >= 0 else -0.4)
        edge = colour(node) if role == "agent" else GREY
        box = {"boxstyle": "round,pad=0.6", "facecolor": "white", "edgecolor": edge, "linewidth": 2}
        x, y = place[node]
        name = plain(textwrap.fill(node, width=20))
        boxes[node] = ax.text(x, y, name, ha="center", va="center", bbox=box).get_bbox_patch()
    key = {trace.words.format("{elements}, selections"): symbol(linestyle="-")}
    for sender, receiver, channel in graph.edges(keys=True):
        bend = -0.2 if channel in ("selections", "responses", "lookahead") else 0
        if channel == "responses" and stages[sender]:  # Around the earlier stages.
            bend = -0.4
        arrow = {
            "arrowstyle": "-|>",
            "color": GREY,
            "linestyle": _LINES.get(channel, "-"),
            "connectionstyle": f"arc3,rad={bend}",
            "patchA": boxes[sender],
            "patchB": boxes[receiver],
        }
        ax.annotate("", xy=place[receiver], xytext=place[sender], arrowprops=arrow, zorder=4)
        if channel in ("lookahead", "responses", "reports"):
            key[channel] = symbol(linestyle=_LINES[channel])
    ax.set(xlim=(-1.3, 1.3), ylim=(-1.3, 1.3))
    ax.set_axis_off()
    legend(ax, key)
    return ax
