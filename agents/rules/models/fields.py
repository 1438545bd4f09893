"""Taking elements apart into single values, texts and vectors. Exported models hold these."""

import zlib
from collections.abc import Collection, Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np

from poolstream.agents.elements import Array
from poolstream.agents.errors import InputError
from poolstream.agents.rules.models.features import as_record
from poolstream.agents.rules.models.layout import SEQUENCES

Split = tuple[Array, list[list[str]], list[Array]]
"""A matrix of single values, a list for each field of text, and a matrix for each vector."""


def category_code(text: str) -> float:
    """The number that stands for a category."""
    return float(zlib.crc32(text.encode(errors="surrogatepass")))


class LoneText:
    """Elements that are bare strings."""

    categorical: Sequence[int] = ()

    def split(self, xs: Array) -> Split:
        """The elements' single values, texts and vectors."""
        return np.empty((len(xs), 0)), [xs.tolist()], []


class MatrixFields:
    """Elements that are rows of numbers. The arguments are those of `Standardise`."""

    def __init__(
        self,
        width: int,
        categorical: Collection[int],
        vectors: Sequence[range],
        words: Mapping[int, Mapping[float, str]],
    ):
        self._vectors = vectors
        self._words = words
        apart = {*words}.union(*vectors)
        singles = [column for column in range(width) if column not in apart]
        self._scalars = np.array(singles, np.intp) if apart else None
        self.categorical = [place for place, column in enumerate(singles) if column in categorical]

    def split(self, xs: Array) -> Split:
        """The elements' single values, texts and vectors."""
        matrix = np.asarray(xs, float).reshape(len(xs), -1)
        if self._scalars is None:
            return matrix, [], []
        texts = []
        for column, words in self._words.items():
            texts.append([words.get(code, "") for code in matrix[:, column].tolist()])
        vectors = [matrix[:, run.start : run.stop] for run in self._vectors]
        return matrix[:, self._scalars], texts, vectors


class RecordFields:
    """Elements that are dicts or lists.

    Args:
        columns: The values that each field has held. A field of lists is a vector.
        categorical: The fields that are categories, beside all others that hold strings.
        text: The fields that are text.
    """

    def __init__(
        self, columns: dict[Any, list[Any]], categorical: Collection[Any], text: Collection[Any]
    ):
        self._scalars: list[Any] = []
        self._texts = []
        self._widths = {}
        self.categorical = []
        for key in sorted(columns, key=str):
            vectors = [value for value in columns[key] if isinstance(value, SEQUENCES)]
            if vectors:
                self._widths[key] = np.size(vectors[0])
            elif key in text:
                self._texts.append(key)
            else:
                if key in categorical or any(isinstance(value, str) for value in columns[key]):
                    self.categorical.append(len(self._scalars))
                self._scalars.append(key)

    def split(self, xs: Array) -> Split:
        """The elements' single values, texts and vectors."""
        records = list(map(as_record, xs))
        scalars = np.empty((len(records), len(self._scalars)))
        for place, key in enumerate(self._scalars):
            scalars[:, place] = _numbers([x.get(key) for x in records])
        texts = [[_text(x.get(key)) for x in records] for key in self._texts]
        vectors = []
        for key, width in self._widths.items():
            vectors.append(np.array([_vector(key, x.get(key), width) for x in records]))
        return scalars, texts, vectors


Fields = LoneText | MatrixFields | RecordFields
"""Each has `categorical`, the places of the single values that are category codes."""


def _numbers(values: list[Any]) -> list[float]:
    if {float, int}.issuperset(map(type, values)):
        return values
    return list(map(_number, values))


def _number(value: Any) -> float:
    if type(value) in (float, int):  # Asking for `Real` takes several times as long.
        return float(value)
    if isinstance(value, str):
        return category_code(value)
    return float(value) if isinstance(value, Real | np.bool_) else np.nan


def _text(value: Any) -> str:
    return "" if value is None or value != value else str(value)


def _vector(key: Any, value: Any, width: int) -> Array:
    if not isinstance(value, SEQUENCES):
        return np.full(width, np.nan)
    try:
        return np.asarray(value, float).reshape(width)
    except (TypeError, ValueError):
        raise InputError(f"field {key!r} must be a list of {width} numbers") from None
