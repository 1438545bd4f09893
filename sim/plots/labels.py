"""What a study's frame calls its columns. `Results.frame` leaves that in the frame's `attrs`."""

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from poolstream.agents.errors import InputError
from poolstream.sim.estimate import Interval
from poolstream.sim.plots.style import plain, time_unit
from poolstream.sim.study.confidence import ANYTIME, FIXED
from poolstream.sim.study.summary import Metric
from poolstream.sim.trace.words import Words

_AXES = {
    "observed": "{elements} observed",
    "missed": "{elements} missed",
    "selected": "{labels} bought",
    "annotator_use": "{annotator} use (share of their time)",
    "reach": "reach ({elements})",
    "annotators": "{annotators}",
    "pool_size": "pool size ({elements})",
    "budget": "budget ({picks})",
    "batch": "batch ({picks})",
    "lag": "lag ({picks})",
    "rate": "arrival rate ({elements} a second)",
    "label_time": "{label} time (s)",
    "hold": "hold (s)",
    "deadline": "deadline (s)",
    "patience": "patience ({elements})",
    "horizon": "horizon ({elements})",
    "service_level": "service level",
    "accuracy": "held-out accuracy",
    "error": "held-out RMS error",
}


def words_of(runs: pd.DataFrame) -> Words:
    """Return what the runs' scenario calls its things."""
    return Words(**runs.attrs.get("words", {}))


def outcome_column(runs: pd.DataFrame, given: str | None) -> str:
    """Return the column that was asked for, or else the first outcome."""
    outcomes = (c.removesuffix("_all_labels") for c in runs if str(c).endswith("_all_labels"))
    name: str = given or runs.attrs.get("outcome") or next(outcomes, "accuracy")
    if name not in runs:
        raise InputError(f"the runs have no column {name!r}; name an outcome")
    return name


def is_lower_better(runs: pd.DataFrame, column: str) -> bool:
    """Say whether a column is a cost, or an outcome that is better when lower."""
    costs = ("duration", "money", "observed", "wait")
    is_cost = column in costs and column != runs.attrs.get("outcome")
    return is_cost or column in runs.attrs.get("lower_is_better", ())


def is_share(runs: pd.DataFrame, column: str) -> bool:
    """Say whether a column is shown as a percentage."""
    return column in runs.attrs.get("shares", ())


def unit_and_label(runs: pd.DataFrame, column: str) -> tuple[float, str]:
    """Return what to divide a column by, and the label of its axis."""
    if column == "duration" or column in runs.attrs.get("times", ()):
        unit, label = time_unit(runs[column].median() or runs[column].mean())
        return unit, label if column == "duration" else plain(label.replace("time", column, 1))
    if column.removeprefix("setting_") == "reach" and runs[column].map(type).eq(str).any():
        return 1, "reach"
    if column == "money":
        return 1, plain(f"money ({runs.attrs.get('currency', '$')})")
    label = column.removeprefix("setting_")
    is_users = f"{column}_all_labels" in runs and column not in ("accuracy", "error")
    if label in _AXES and not is_users:
        label = words_of(runs).format(_AXES[label])
    if column in runs.attrs.get("lower_is_better", ()):
        label += " (lower is better)"
    return 1, plain(label)


def interval_of(runs: pd.DataFrame, column: str) -> Interval:
    """Return the interval for a column's mean, as the study's table has it."""
    values = runs[column]
    if "run" in runs:  # Runs of one number share a seed, so are not independent.
        values = values.groupby(runs["run"]).mean()
    confidence = ANYTIME if runs.attrs.get("is_anytime") else FIXED
    lower, upper = Metric(column).interval(values.to_numpy(float), confidence)
    if values.min() >= 0:
        lower = max(lower, 0)
    return Interval(lower, min(upper, 1) if is_share(runs, column) else upper)


def label_axis(ax: Axes, which: str, runs: pd.DataFrame, column: str) -> None:
    """Label the "x" or the "y" axis as showing the means of a column."""
    _, label = unit_and_label(runs, column)
    axis = getattr(ax, f"{which}axis")
    axis.set_label_text(f"mean {label}")
    if is_share(runs, column):
        axis.set_major_formatter(PercentFormatter(1))
