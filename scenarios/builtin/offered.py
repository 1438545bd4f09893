"""Where the values of offers come from: a distribution, or a file."""

import re
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from poolstream.agents import InputError
from poolstream.agents.elements import Array
from poolstream.scenarios import values as v
from poolstream.scenarios.builtin.recording import Recording, ReplayOptions, recording_of
from poolstream.scenarios.options import option
from poolstream.scenarios.readers.columns import ColumnReader
from poolstream.scenarios.readers.format import Format
from poolstream.scenarios.readers.roles import id_column, unfit
from poolstream.scenarios.readers.sheet import read_sheet
from poolstream.scenarios.schema import LeftOut

_PLAIN_NAMES = {"normal": "norm", "exponential": "expon", "lognormal": "lognorm"}
_BY_CENTRE_AND_SPREAD = ("norm", "laplace", "logistic")
_EXAMPLES = {
    "uniform": "uniform(loc=10, scale=20), for 10 to 30: scale is the width",
    "expon": "expon(scale=40), for a mean of 40",
    "gamma": "gamma(2, scale=20), for a shape of 2 and a mean of 2 times 20",
    "lognorm": "lognorm(0.5, scale=40), for a median of 40 and a sigma of 0.5",
}


def distribution(value: Any) -> Any:
    """A frozen scipy distribution, from itself or from text such as "norm(100, 15)"."""
    if hasattr(value, "rvs"):
        return value
    written = re.fullmatch(r"\s*(\w+)\s*(?:\(([^()]*)\))?\s*", str(value).lower()[:2000])
    if written is None:
        raise InputError(f"{value!r:.60} is not a distribution; write it like norm(100, 15)")
    name = _PLAIN_NAMES.get(written[1], written[1])
    family = v.scipy_family(name)
    arguments = v.several(v.text)(written[2] or "")
    if name == "lognorm" and not arguments:
        arguments = ["1"]
    try:
        positional = [float(argument) for argument in arguments if "=" not in argument]
        pairs = [argument.split("=") for argument in arguments if "=" in argument]
        frozen = family(*positional, **{key.strip(): float(text) for key, text in pairs})
    except (TypeError, ValueError):
        raise InputError(f"write {name} like {_example(family)}") from None
    # scipy takes the 40 of expon(40) for a shift, and the 30 of uniform(10, 30) for a width.
    shift_and_scale = positional[family.numargs :]
    is_unshifted = len(shift_and_scale) == 2 and shift_and_scale[0] == 0
    if shift_and_scale and not is_unshifted and name not in _BY_CENTRE_AND_SPREAD:
        raise InputError(f"scipy may misread {value!r}; write it like {_example(family)}")
    return frozen


def _example(family: Any) -> str:
    """How to write a distribution of a family, for a message."""
    parts = [f"{shape}=NUMBER" for shape in re.findall(r"\w+", family.shapes or "")]
    parts.append("loc=SHIFT")
    if hasattr(family, "pdf"):
        parts.append("scale=SCALE")
    return _EXAMPLES.get(family.name, f"{family.name}({', '.join(parts)})")


def _values(value: Any) -> Any:
    """A distribution with a mean, kept as it was written."""
    with np.errstate(all="ignore"):
        mean = distribution(value).mean()
    if not abs(mean) < 1e15:
        raise InputError(f"{value!r:.60} is invalid, or has no mean under 1e15 in size")
    return value


@dataclass(frozen=True, eq=False)
class OffersSource(ReplayOptions, Format):
    """Where the offers' values come from, and their order."""

    values: Any = option(
        "uniform", _values, "The offers' values, a scipy distribution such as 'norm(100, 15)'."
    )
    data: Any = option(None, v.thing, "A table with a row for each offer, in place of values.")
    target: str | None = option(None, v.text, "Its column of values, by name or number from 1.")


class OfferedValues(NamedTuple):
    """A file's values, their rows' ids or places, what messages call them, remarks and times."""

    values: Array
    items: list[Any]
    name: str
    remarks: list[str]
    recording: Recording | None


def read_offered(source: OffersSource) -> OfferedValues | None:
    """The rows that have a value, if there is a file."""
    if source.data is None:
        source.require_only("values", why="there is no data file")
        return None
    if "values" in source.changed():
        raise InputError("give values or data, not both")
    sheet = read_sheet(source.data, source, source.target)
    names = list(sheet.frame.columns)
    if source.target is None and len(names) > 1:
        raise InputError(f"give the column of values as target: {v.first_few(names, 30)}")
    column = sheet.find(source.target or names[0])
    cells = ColumnReader(sheet).numbers(column)
    values = cells.dropna().to_numpy(float)
    if not len(values):
        raise InputError(f"the column {column!r} of {sheet.name} has no values")
    remarks = list(sheet.remarks)
    if len(values) < len(cells):
        remarks.append(f"Left out: {v.counted(len(cells) - len(values), 'row')} with no value.")
    items = np.flatnonzero(cells.notna())
    sheet = sheet.rows(cells.notna())
    reader = ColumnReader(sheet)
    names.remove(column)
    if ids := id_column(reader, names):
        items = sheet.frame[ids].to_numpy(object)
    recording = None
    stamps = (name for name in names if unfit(reader, name) is LeftOut.TIMESTAMP)
    try:
        seconds = source.times_in(reader, stamps)
        if seconds is not None:
            order = source.order_by(seconds)
            if order is not None:
                seconds, values, items = seconds.iloc[order], values[order], items[order]
                remarks.append(f"The rows were sorted by {seconds.name!r}, oldest first.")
            recording = recording_of(sheet, seconds)
    except InputError as error:
        if source.replay:
            error.add_note("For other times name their column as --time-column, or '' for none")
        raise
    name = f"{column!r} in {sheet.name}"
    return OfferedValues(values, items.tolist(), name, remarks, recording)
