"""Draws the picture in architecture.md from a world's actor graph: python docs/actors.py"""

from pathlib import Path

import matplotlib.pyplot as plt

from poolstream.agents import Lookahead, Pool, Swap
from poolstream.sim import Feed, World, plots
from poolstream.sim.demo import highest, uniform

world = World(allow_leak=True)
source = world.source(Feed(uniform))
oracle = world.oracle()
world.agent(Pool(highest, 5, 2), source, oracle, name="pool agent")
world.agent(Swap(highest, 5, 2), source, oracle, name="stream agent")
world.agent(Lookahead(highest, 5, 2), source, oracle, name="precognitive agent")
world.monitor(lambda x, y: y, on=oracle)

figure, ax = plt.subplots(figsize=(10, 4), dpi=90, layout="constrained")
plots.actor_graph(world.trace, ax)
figure.savefig(Path(__file__).with_suffix(".png"))
