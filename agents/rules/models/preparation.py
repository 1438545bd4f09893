"""Turning elements of any kind into numbers for a model, learning only from the given ones.

Scoring calls a transform hundreds of times a run, mostly on a few rows. scikit-learn's column
transformers take milliseconds a call, which would be most of a run's time.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from operator import call
from typing import Any

import numpy as np

from poolstream.agents.elements import Array, SparseRow
from poolstream.agents.rules.models.features import Transform, columns_of
from poolstream.agents.rules.models.fields import Fields, LoneText, MatrixFields, RecordFields
from poolstream.agents.rules.models.scales import LENGTH, Embed, Scale, SparseScale, TextScale


@dataclass(frozen=True)
class Standardise:
    """Prepares numbers, categories, texts and vectors, alone or together.

    Numbers are scaled, and missing ones filled with the mean. Each category seen gets a column.
    Text becomes TF-IDF. A vector is one feature, and is scaled as a whole. In dicts and lists, a
    field of lists is a vector, and one of strings is text or a category by its looks.

    Args:
        categorical: The columns of a matrix that hold category codes, or the fields of a dict that
            are categories however they look.
        vectors: The runs of a matrix's columns that are one vector each.
        words: For a matrix's columns of codes for text, the string that each code stands for.
        embed: Turns texts into vectors, in place of TF-IDF; see `Embedder`.
        centre: Whether to take the mean off numbers, which makes some of them negative.
        text: The fields of a dict that are text however they look.
        whole_words: Whether to leave Chinese and other text without spaces unsplit.
    """

    categorical: Sequence[Any] = ()
    vectors: Sequence[range] = ()
    words: Mapping[int, Mapping[float, str]] = field(default_factory=dict)
    embed: Embed | None = None
    centre: bool = True
    text: Sequence[Any] = ()
    whole_words: bool = False

    def __call__(self, xs: Array) -> Transform:
        """Learn from these elements, and return the transform for any others."""
        if isinstance(xs[0], SparseRow):
            return SparseScale(xs)
        return Encoder(self._fields(xs), xs, self)

    def _fields(self, xs: Array) -> Fields:
        if isinstance(xs[0], str):
            return LoneText()
        if not isinstance(xs[0], dict | list | tuple):
            return MatrixFields(np.size(xs[0]), self.categorical, self.vectors, self.words)
        categorical = self.categorical if isinstance(xs[0], dict) else ()
        columns = columns_of(xs)
        text = set(self.text)
        for key in columns.keys() - text - set(categorical):
            if is_text([value for value in columns[key] if isinstance(value, str)]):
                text.add(key)
        return RecordFields(columns, categorical, text)


def is_text(strings: Sequence[str]) -> bool:
    """Whether strings are sentences, or phrases that seldom repeat, rather than categories."""
    if sum(string.count(" ") for string in strings) >= 3 * len(strings) > 0:
        return True
    return len(set(strings)) > 0.8 * len(strings) and any(map(_may_be_text, strings))


def _may_be_text(string: str) -> bool:
    """Whether a string has several words. Some languages put no spaces between them."""
    return " " in string or (len(string) > 8 and not string.isascii())


class Encoder:
    """What `Standardise` has learned: from elements to a matrix, which is sparse with TF-IDF."""

    def __init__(self, fields: Fields, known: Array, options: Standardise):
        self._fields = fields
        scalars, texts, vectors = fields.split(known)
        self._numeric = np.delete(np.arange(scalars.shape[1]), list(fields.categorical))
        self._scale = Scale(scalars[:, self._numeric], whole=False, centre=options.centre)
        # Each category seen is a column and a code. A missing one is a category too, coded -1.
        self._columns = []
        codes = []
        for column in fields.categorical:
            for code in np.unique(np.nan_to_num(scalars[:, column], nan=-1)):
                self._columns.append(column)
                codes.append(code)
        self._codes = np.array(codes)
        self._vectors = [Scale(vector, whole=True, centre=options.centre) for vector in vectors]
        length = LENGTH if scalars.size or vectors else 1.0
        self._words = [
            TextScale(column, options.embed, length, options.whole_words) for column in texts
        ]

    def __call__(self, xs: Array) -> Any:
        scalars, texts, vectors = self._fields.split(xs)
        blocks = []
        if len(self._numeric):
            blocks.append(self._scale(scalars[:, self._numeric]))
        if self._columns:
            blocks.append((np.nan_to_num(scalars[:, self._columns], nan=-1) == self._codes) * 1.0)
        blocks += map(call, self._vectors, vectors)
        blocks += map(call, self._words, texts)
        if len(blocks) <= 1:
            return blocks[0] if blocks else np.zeros((len(xs), 1))
        if all(isinstance(block, np.ndarray) for block in blocks):
            return np.hstack(blocks)
        from scipy import sparse

        return sparse.hstack(blocks, format="csr")
