"""Figures. Each function draws on the `Axes` that it is given, or on a new one, and returns it.

The exception is `page`, which makes a web page on which a run can be played.
"""

from poolstream.sim.plots.actors import actor_graph
from poolstream.sim.plots.intervals import monitored, narrowing
from poolstream.sim.plots.player.document import page
from poolstream.sim.plots.runs import distribution, frontier, learning_curves
from poolstream.sim.plots.scores import scores
from poolstream.sim.plots.sweeps import heat_map, sweep
from poolstream.sim.plots.timeline import timeline

__all__ = [
    "actor_graph",
    "distribution",
    "frontier",
    "heat_map",
    "learning_curves",
    "monitored",
    "narrowing",
    "page",
    "scores",
    "sweep",
    "timeline",
]
