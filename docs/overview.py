"""Draws the README's picture: python docs/overview.py STUDY, with the reference job's folder."""

import sys
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

from poolstream.agents import Swap
from poolstream.scenarios import Results
from poolstream.sim import Table, plots, simulate
from poolstream.sim.demo import highest
from poolstream.sim.plots.style import GREY, axes, colour

POOL, BUDGET = 15, 3

figure, (left, right) = plt.subplots(1, 2, figsize=(12, 3.8), dpi=90, layout="constrained")

scores = np.random.default_rng(1).random(500)
run = simulate(Swap(highest, POOL, BUDGET), Table(scores, scores, in_order=True))
picks = [event.element for event in run.trace.of("select")]
axes(left).axvspan(-1, POOL - 0.5, color=GREY, alpha=0.15, linewidth=0)
left.plot(scores[: run.observed], ".", color=GREY, label="passed")
wanted = scores[:POOL].argsort()[::-1][:BUDGET]
left.plot(wanted, scores[wanted], "s", color="black", label="the rule's picks, already gone")
left.plot(
    picks, scores[picks], "o", color=colour("swap"), markersize=9, label="selected in their place"
)
for slot, pick in zip(wanted, picks, strict=True):
    arrow = {"arrowstyle": "->", "color": colour("swap"), "shrinkB": 6, "alpha": 0.6}
    left.annotate("", (pick, scores[pick]), (slot, scores[slot]), arrowprops=arrow)
left.text(POOL / 2 - 0.5, 1.04, "pool", ha="center")
left.set(xlabel="position in the stream", ylabel="the rule's score", ylim=(0, 1.12))
left.set_title("Swap gives a stream the pool rule's law...", loc="left")
left.legend(
    loc="upper center", bbox_to_anchor=(0.5, -0.17), ncols=3, frameon=False, columnspacing=0.6
)

plots.frontier(Results.load(sys.argv[1]).frame(), ax=right)
right.set_title("...and compare shows what that costs", loc="left")
figure.savefig(Path(__file__).with_suffix(".png"))
