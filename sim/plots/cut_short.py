"""How figures of a study mark what rests on runs that a limit cut short."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from poolstream.agents.elements import Array
from poolstream.sim.plots.style import legend, look, symbol


def finished(runs: pd.DataFrame) -> Array:
    """Say of each run whether it finished. If the frame does not tell, they all did."""
    return np.full(len(runs), runs.get("finished", True), bool)


def look_of(agent: str, runs: pd.DataFrame) -> dict[str, Any]:
    """An agent's markers are hollow if some of its runs were cut short."""
    return look(agent) | {"fillstyle": "full" if finished(runs).all() else "none"}


def legend_of(ax: Axes, key: dict[str, Any], runs: pd.DataFrame) -> None:
    """Draw a legend, which explains hollow markers if there are any."""
    if not finished(runs).all():
        key["some runs were cut short"] = symbol(marker="o", fillstyle="none")
    legend(ax, key)
