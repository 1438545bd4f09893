"""How figures show the columns of a study's frame, which its `attrs` describe."""

import numpy as np
import pandas as pd
from matplotlib.axis import Axis
from matplotlib.ticker import PercentFormatter, ScalarFormatter

from poolstream.agents import InputError
from poolstream.agents.elements import Array
from poolstream.sim import Words
from poolstream.sim.plots.style import plain, time_unit
from poolstream.sim.study.confidence import Confidence
from poolstream.sim.study.summary import TITLES, Metric, Unit

_TITLES = TITLES | {
    "annotators": "{annotators}",
    "rate": "arrival rate",
    "label_time": "{label} time",
}
_UNITS = {
    "rate": "{elements} a second",
    "reach": "{elements}",
    "label_time": "s",
    "hold": "s",
    "deadline": "s",
}
"""Those of settings that are plain numbers. As text, each value has its own."""


class RunColumn:
    """An outcome, a cost or a setting of some runs; by default their first outcome.

    Attributes:
        unit: What its values are divided by, so that times read well.
        label: For its axis.
        written: For a swept number, each value with its unit, such as "10min".
        words: What the runs' scenario calls its things.
    """

    def __init__(self, runs: pd.DataFrame, name: str | None = None):
        about = runs.attrs
        outcomes = [
            column.removesuffix("_all_labels") for column in runs.filter(like="_all_labels")
        ]
        self.name: str = name or about.get("outcome") or next(iter(outcomes), "accuracy")
        if self.name not in runs:
            raise InputError(f"the runs have no column {self.name!r}; name an outcome")
        self.words = Words(**about.get("words", {}))
        self.metric = Metric(**about.get("metrics", {}).get(self.name, {"name": self.name}))
        self.is_share = self.metric.unit == Unit.SHARE
        self._confidence = Confidence(is_anytime=about.get("is_anytime", False))
        self.unit = 1.0
        label = self.name.removeprefix("setting_")
        is_number = pd.to_numeric(runs[self.name].dropna(), errors="coerce").notna().all()
        self.written: dict[float, str] = about.get("written", {}).get(self.name, {})
        if not runs[self.name].dropna().isin(self.written).all():  # The user has changed them.
            self.written = {}
        unit = _UNITS.get(label) if is_number and not self.written else None
        if self.name not in outcomes and (label in _TITLES or unit):
            label = self.words.format(_TITLES.get(label, label) + (f" ({unit})" if unit else ""))
        if self.name == "duration" or self.metric.unit == Unit.SECONDS:
            self.unit, in_units = time_unit(runs[self.name].median() or runs[self.name].mean())
            label += in_units.removeprefix("time")
        if self.name == "money":
            label += f" ({about.get('currency', '$')})"
        if self.name in outcomes and not self.metric.higher_is_better:
            label += " (lower is better)"
        self.label = plain(label)

    def values(self, runs: pd.DataFrame) -> pd.Series:
        """Return its values in some of the runs, in its unit."""
        return runs[self.name] / self.unit

    def interval(self, runs: pd.DataFrame) -> Array:
        """Return the interval for their mean in its unit, as the study's table has it."""
        values = runs[self.name]
        if "run" in runs:  # Runs of one number share a seed, so are not independent.
            values = values.groupby(runs["run"]).mean()
        return np.divide(self.metric.interval(values.to_numpy(float), self._confidence), self.unit)

    def label_means(self, axis: Axis) -> None:
        """Label an axis as showing its means."""
        axis.set_label_text(f"mean {self.label}")
        if self.is_share:
            axis.set_major_formatter(PercentFormatter(1))
        elif axis.get_scale() == "linear":  # Nobody sees an offset in the corner.
            axis.set_major_formatter(ScalarFormatter(useOffset=False))
