"""The actor graph: who talks to whom, over which channel."""

from itertools import pairwise
from typing import TYPE_CHECKING

from poolstream.sim.trace.events import Trace

if TYPE_CHECKING:
    import networkx as nx

_ROLES: dict[str | None, tuple[str, str]] = {
    "feed": ("feed", "source"),
    "elements": ("source", "agent"),
    "future": ("source", "lookahead"),
    "lookahead": ("lookahead", "agent"),
    "selections": ("agent", "oracle"),
    "responses": ("oracle", "agent"),
    "reports": ("oracle", "monitor"),
}
"""The roles of the sender and the receiver on each kind of channel."""


def graph_of(trace: Trace) -> "nx.MultiDiGraph":
    """The actors in a trace. Nodes have a `role`, and each edge's key is its channel."""
    import networkx as nx

    graph = nx.MultiDiGraph()
    for link in trace.of("link"):
        sender, receiver = _ROLES[link.detail]
        if link.actor not in graph:  # In older traces, a source is its own lookahead channel.
            graph.add_node(link.actor, role=sender)
        graph.add_node(link.peer, role=receiver)
        graph.add_edge(link.actor, link.peer, key=link.detail)
    for agent in trace.agents:
        stages = [link.peer for link in trace.of("link", agent) if link.detail == "selections"]
        graph.add_edges_from((first, then, "referrals", {}) for first, then in pairwise(stages))
    return graph
