"""The options of labelling."""

from dataclasses import dataclass
from typing import Any

from poolstream.agents.errors import InputError
from poolstream.scenarios import values as v
from poolstream.scenarios.builtin.recording import ReplayOptions
from poolstream.scenarios.job import DataOptions, JobOptions
from poolstream.scenarios.options import Use, option
from poolstream.scenarios.settings import Settings


def _source_rates(value: Any) -> dict[str, v.Rate]:
    if not isinstance(value, dict):
        entries = [entry.rpartition("=") for entry in v.several(v.text)(value)]
        value = {name: rate for name, _, rate in entries}
    return {str(name).strip(): v.rate(rate) for name, rate in value.items()}


def _scorers(value: Any) -> dict[str, Any]:
    """By name. That of module:object is the object's."""
    if not isinstance(value, dict):
        specs = v.several(v.thing)(value)
        value = {}
        for spec in specs:
            name = spec if isinstance(spec, str) else getattr(spec, "__name__", "score")
            value[name.rpartition(":")[2]] = spec
        if len(value) < len(specs):
            raise InputError("two have one name; in Python, give them as a dict")
    if not value:
        raise InputError("the list is empty")
    return dict(value)


@dataclass(frozen=True, eq=False)
class TableSource(ReplayOptions, DataOptions):
    """Which table, and which of its columns."""

    data: Any = option("digits", v.thing, "A file, or a built-in table such as digits.")
    labels: str | None = option(None, v.thing, "The file of labels for a .npy of features.")
    group: str | None = option(
        None,
        v.text,
        "A column whose rows stay on one side of the split, and which is no feature. By default one"
        " named like an id, whose values repeat; '' for none.",
    )


@dataclass(frozen=True, eq=False)
class LabellingSettings(TableSource, JobOptions, Settings):
    """The table, the job, and how its picks are judged."""

    outcome: dict[str, Any] | None = option(
        None,
        _scorers,
        "scikit-learn scorers, or module:object; the first is the headline. By default what suits.",
        use=Use.CODE,
    )
    records: bool = option(False, v.flag, "Give rules each row as a dict, not an array.")
    holdout: float = option(1 / 3, v.positive(v.share), "The share of rows that judges the model.")
    initial_labels: int = option(0, v.whole(0), "Random rows whose labels are known at the start.")
    initial_per_class: int = option(0, v.whole(0), "The same, but so many rows of each class.")
    label_noise: float = option(0, v.share, "The chance that a label bought is wrong.")
    source_column: str | None = option(None, v.text, "A column that names each row's source.")
    source_rates: dict[str, v.Rate] | None = option(
        None, _source_rates, "Each source's rate: north=3/s,south=1/s."
    )
