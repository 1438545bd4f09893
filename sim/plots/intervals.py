"""Anytime intervals as they narrow."""

import textwrap
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from poolstream.agents import InputError
from poolstream.agents.estimate import Estimator
from poolstream.sim import Trace
from poolstream.sim.plots.style import BLUE, axes, legend, log_scale, plain, time_unit
from poolstream.sim.trace.events import require_trace


def narrowing(
    values: ArrayLike, estimator: Estimator, ax: Axes | None = None, *, colour: str = BLUE
) -> Axes:
    """Feed values to an estimator, and draw what it says along the way."""
    ax = axes(ax)
    series = np.asarray(values, float)
    counts = np.unique(np.geomspace(1, len(series), 80).round().astype(int))
    states = []
    for part in np.split(series, counts[:-1]):
        estimator.update(part)
        states.append((estimator.estimate, *estimator.interval))
    _band(ax, counts, states, colour, estimator.estimand)
    log_scale(ax, "x")
    ax.set_xlabel("values seen")
    return ax


def monitored(trace: Trace, monitor: str = "monitor", ax: Axes | None = None) -> Axes:
    """Draw a monitor's estimate during a run."""
    require_trace(trace)
    events = trace.of("estimate", monitor)
    if not events:
        raise InputError(f"the trace has no estimates from a monitor named {monitor!r}")
    ax = axes(ax)
    unit, label = time_unit(events[-1].time)
    states = [(event.value, event.lower, event.upper) for event in events]
    estimand = events[-1].detail or "estimate"
    if monitor != "monitor":
        estimand = f"{monitor}: {estimand}"
    _band(ax, [event.time / unit for event in events], states, BLUE, estimand)
    ax.set_xlabel(label)
    return ax


def _band(ax: Axes, xs: ArrayLike, states: Sequence[Any], colour: str, estimand: str) -> None:
    """Draw a line inside a band. Each state is an estimate and the two ends of its interval."""
    estimate, lower, upper = np.array(states, float).T
    band = ax.fill_between(np.asarray(xs), lower, upper, color=colour, alpha=0.2, linewidth=0)
    (line,) = ax.plot(xs, estimate, color=colour)
    ax.set_ylabel(textwrap.fill(plain(estimand), width=30, max_lines=4, placeholder="..."))
    legend(ax, {"estimate": line, "anytime interval": band})
