"""The simulated world: streams, actors and traces."""

if __name__ != "poolstream.sim":
    raise ImportError("import this package as poolstream.sim, after `pip install .`")

from poolstream.sim.agent.causality import check_causality
from poolstream.sim.agent.port import Port
from poolstream.sim.agent.process import Process
from poolstream.sim.lookahead import Foresight
from poolstream.sim.oracle.shifts import DAY, HOUR
from poolstream.sim.oracle.staff import DECLINED, Fate, LabelNoise, Oracle, Staff
from poolstream.sim.run import Run
from poolstream.sim.simulate import simulate
from poolstream.sim.source.arrivals import Poisson, Regular, Schedule, Timestamps
from poolstream.sim.source.chunks import Feed
from poolstream.sim.source.streams import Sampler, Table
from poolstream.sim.trace.analysis import analyse, queue_length
from poolstream.sim.trace.events import Event, Trace
from poolstream.sim.trace.export import save_chrome_trace
from poolstream.sim.trace.words import Words
from poolstream.sim.world import World

__all__ = [
    "DAY",
    "DECLINED",
    "HOUR",
    "Event",
    "Fate",
    "Feed",
    "Foresight",
    "LabelNoise",
    "Oracle",
    "Poisson",
    "Port",
    "Process",
    "Regular",
    "Run",
    "Sampler",
    "Schedule",
    "Staff",
    "Table",
    "Timestamps",
    "Trace",
    "Words",
    "World",
    "analyse",
    "check_causality",
    "queue_length",
    "save_chrome_trace",
    "simulate",
]
