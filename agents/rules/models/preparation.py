"""Turning elements of any kind into numbers for a model, learning only from the given ones.

Scoring calls a transform hundreds of times a run, mostly on a few rows. scikit-learn's column
transformers take milliseconds a call, which would be most of a run's time.
"""

import zlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Real
from typing import Any

import numpy as np

from poolstream.agents.elements import Array, SparseRow, as_matrix
from poolstream.agents.errors import InputError
from poolstream.agents.rules.models.layout import Layout, Numbers, Records, Texts

Embed = Callable[[list[str]], Array]

LENGTH = 3.0
"""The typical length of a vector, or of a text beside other features. A number's is 1.

At 1, one column of noise costs banking77's texts 4 to 8 points of accuracy; at 3, about 2.
"""

_BAG_DENSITY = 0.05
_FARTHEST = 1e9
"""Scaled numbers are clipped to this size, so that no outlier overflows inside a model."""


@dataclass(frozen=True)
class Standardise:
    """Prepares numbers, categories, texts and vectors, alone or together.

    Numbers are scaled, and missing ones filled with the mean. Each category seen gets a column.
    Text becomes TF-IDF. A vector is one feature, and is scaled as a whole. In dicts and lists, a
    field of strings is text or a category by its looks, and a field of lists is a vector.

    Args:
        categorical: The columns of a matrix that hold category codes, or the fields of a dict that
            are categories whatever they look like.
        vectors: The runs of a matrix's columns that are one vector each.
        words: For columns of codes that may be text, the string that each code stands for.
        embed: Turns texts into vectors, in place of TF-IDF; see `Embedder`.
        centre: Whether to take the mean off numbers, which makes some of them negative.
        text: The fields of a dict, or the columns in `words`, that are text however they look.
    """

    categorical: Sequence[Any] = ()
    vectors: Sequence[range] = ()
    words: Mapping[int, Mapping[float, str]] = field(default_factory=dict)
    embed: Embed | None = None
    centre: bool = True
    text: Sequence[Any] = ()

    def __call__(self, xs: Array) -> Callable[[Array], Any]:
        if isinstance(xs[0], SparseRow):
            return _SparseScale(xs)
        fields: _Fields
        if isinstance(xs[0], str):
            fields = _LoneText()
        elif isinstance(xs[0], dict | list | tuple):
            fields = _Records(xs, self.categorical, self.text)
        else:
            fields = _Columns(xs, self)
        return _Encoder(fields, xs, self)


def category_code(text: str) -> float:
    return float(zlib.crc32(text.encode(errors="surrogatepass")))


def is_text(strings: Sequence[str]) -> bool:
    """Whether strings are sentences, or phrases that seldom repeat, rather than categories."""
    if sum(string.count(" ") for string in strings) >= 3 * len(strings) > 0:
        return True
    return len(set(strings)) > 0.8 * len(strings) and any(map(may_be_text, strings))


def may_be_text(string: str) -> bool:
    """Some languages put no spaces between words."""
    return " " in string or (len(string) > 8 and not string.isascii())


class _Fields:
    """How to take elements apart. `categorical` lists the scalars that are category codes."""

    categorical: Sequence[int] = ()

    def scalars(self, xs: Array) -> Array:
        return np.empty((len(xs), 0))

    def texts(self, xs: Array) -> list[list[str]]:
        return []

    def vectors(self, xs: Array) -> list[Array]:
        return []


class _LoneText(_Fields):
    def texts(self, xs: Array) -> list[list[str]]:
        return [xs.tolist()]


class _Columns(_Fields):
    def __init__(self, known: Array, spec: Standardise):
        matrix = _floats(known)
        self._vectors = spec.vectors
        self._words = {
            column: words
            for column, words in spec.words.items()
            if column in spec.text
            or is_text([words[code] for code in matrix[:, column].tolist() if code in words])
        }
        apart = [*self._words, *(column for run in spec.vectors for column in run)]
        self._scalars = np.delete(np.arange(matrix.shape[1]), apart) if apart else None
        kept = range(matrix.shape[1]) if self._scalars is None else self._scalars
        self.categorical = [place for place, c in enumerate(kept) if c in spec.categorical]

    def scalars(self, xs: Array) -> Array:
        return _floats(xs) if self._scalars is None else _floats(xs)[:, self._scalars]

    def texts(self, xs: Array) -> list[list[str]]:
        return [
            [words.get(code, "") for code in _floats(xs)[:, column].tolist()]
            for column, words in self._words.items()
        ]

    def vectors(self, xs: Array) -> list[Array]:
        return [_floats(xs)[:, run.start : run.stop] for run in self._vectors]


class _Records(_Fields):
    def __init__(self, known: Array, categorical: Sequence[Any], text: Sequence[Any]):
        records = _as_dicts(known)
        self._scalars: list[Any] = []
        self._texts: list[Any] = []
        self._widths: dict[Any, int] = {}
        self._forced = categorical if isinstance(known[0], dict) else ()
        coded = []
        for key in sorted({key for record in records for key in record}, key=str):
            values = [record.get(key) for record in records]
            strings = [value for value in values if isinstance(value, str)]
            if vectors := [v for v in values if isinstance(v, list | tuple | np.ndarray)]:
                self._widths[key] = np.size(vectors[0])
            elif key in text or (is_text(strings) and key not in self._forced):
                self._texts.append(key)
            else:
                if strings or key in self._forced:
                    coded.append(len(self._scalars))
                self._scalars.append(key)
        self.categorical = coded

    def kinds(self) -> dict[Any, str | None]:
        """What each field held. One that was always missing passes for numbers."""
        kinds: dict[Any, str | None] = dict.fromkeys(self._scalars, "number")
        kinds |= {self._scalars[place]: None for place in self.categorical}
        return kinds | dict.fromkeys(self._texts, "string") | dict.fromkeys(self._widths, "vector")

    def scalars(self, xs: Array) -> Array:
        rows = [[_number(record.get(key)) for key in self._scalars] for record in _as_dicts(xs)]
        return np.array(rows).reshape(len(xs), len(self._scalars))

    def texts(self, xs: Array) -> list[list[str]]:
        values = ([record.get(key) for record in _as_dicts(xs)] for key in self._texts)
        return [["" if v is None or v != v else str(v) for v in column] for column in values]

    def vectors(self, xs: Array) -> list[Array]:
        return [
            np.array([_vector(key, record.get(key), width) for record in _as_dicts(xs)])
            for key, width in self._widths.items()
        ]


def _as_dicts(xs: Array) -> Any:
    return xs if isinstance(xs[0], dict) else [dict(enumerate(x)) for x in xs]


def _floats(xs: Array) -> Array:
    return np.asarray(xs, float).reshape(len(xs), -1)


def _number(value: Any) -> float:
    if isinstance(value, str):
        return category_code(value)
    return float(value) if isinstance(value, Real | np.bool_) else np.nan


def _vector(key: Any, value: Any, width: int) -> Array:
    if not isinstance(value, list | tuple | np.ndarray):
        return np.full(width, np.nan)
    try:
        return np.asarray(value, float).reshape(width)
    except (TypeError, ValueError):
        raise InputError(f"field {key!r} must be a list of {width} numbers") from None


class _Scale:
    """Centres numbers and scales them, column by column or as a `whole`. Gaps get the mean."""

    def __init__(self, known: Array, *, whole: bool, centre: bool = True):
        present = np.isfinite(known)
        counts = np.maximum(present.sum(axis=0), 1)
        # Numbers are divided by a power of two near their peak, so that no square overflows.
        known = np.where(present, known, 0)
        peaks = np.abs(known).max(axis=None if whole else 0, initial=0)
        units = np.ldexp(0.5, np.frexp(peaks)[1])
        means = (known / units).sum(axis=0) / counts
        variances = (np.where(present, known / units - means, 0) ** 2).sum(axis=0) / counts
        spreads = np.sqrt(variances.sum()) / LENGTH if whole else np.sqrt(variances)
        varies = spreads > 1e-12 * np.abs(means)  # What has not varied says nothing.
        self._means = means * units
        self._scales = varies / np.where(varies, spreads * units, 1)
        self._mean_at = None if centre else self._means * self._scales

    def __call__(self, numbers: Array) -> Array:
        if self._mean_at is not None:
            scaled = np.where(np.isfinite(numbers), numbers * self._scales, self._mean_at)
            return np.asarray(scaled.clip(-_FARTHEST, _FARTHEST))
        scaled = (numbers - self._means) * self._scales
        scaled[~np.isfinite(scaled)] = 0
        return np.asarray(scaled.clip(-_FARTHEST, _FARTHEST))


class _SparseScale:
    """Scales columns by their peaks, and then rows as a whole. Centring would fill them in.

    Rows that use few of many columns are bags of words or the like, and each gets the same length.
    Otherwise the shortest would be every row's nearest neighbours.
    """

    _is_bag = False

    def __init__(self, known: Array):
        matrix = as_matrix(known)
        peaks = abs(matrix).max(axis=0).toarray().ravel()
        squares = np.square(matrix.data / peaks[matrix.indices]).sum() / len(known)
        self._is_bag = matrix.nnz < _BAG_DENSITY * len(known) * matrix.shape[1]
        is_seen = peaks > 0
        self._scale = is_seen / np.where(is_seen, peaks, 1) * LENGTH / np.sqrt(squares or 1)

    def __call__(self, xs: Array) -> Any:
        matrix = as_matrix(xs)
        scales = np.broadcast_to(self._scale, matrix.shape[1])  # A stored model may have just one.
        matrix.data = (matrix.data * scales[matrix.indices]).clip(-_FARTHEST, _FARTHEST)
        if self._is_bag:
            from sklearn.preprocessing import normalize

            return normalize(matrix) * LENGTH
        return matrix


class _Words:
    """One field of text, as an embedding or as TF-IDF."""

    def __init__(self, known: list[str], embed: Embed | None, length: float):
        self._embed, self._length = embed, length
        if embed is not None:
            self._scale = _Scale(embed(known), whole=True)
        else:
            from sklearn.feature_extraction.text import TfidfVectorizer

            self._vectoriser = TfidfVectorizer(token_pattern=r"\w+|^\W*$").fit(known)

    def __call__(self, texts: list[str]) -> Any:
        if self._embed is not None:
            return self._scale(self._embed(texts))
        return self._vectoriser.transform(texts) * self._length


class _Encoder:
    def __init__(self, fields: _Fields, known: Array, spec: Standardise):
        self._fields = fields
        scalars, texts, vectors = fields.scalars(known), fields.texts(known), fields.vectors(known)
        self._numeric = np.delete(np.arange(scalars.shape[1]), list(fields.categorical))
        self._scale = _Scale(scalars[:, self._numeric], whole=False, centre=spec.centre)
        # A missing category is a category of its own, coded -1.
        codes = np.nan_to_num(scalars, nan=-1)
        seen = [(c, code) for c in fields.categorical for code in np.unique(codes[:, c])]
        self._columns = [column for column, _ in seen]
        self._codes = np.array([code for _, code in seen])
        self._vectors = [_Scale(vector, whole=True, centre=spec.centre) for vector in vectors]
        alone = not scalars.shape[1] and not vectors
        self._words = [_Words(column, spec.embed, 1.0 if alone else LENGTH) for column in texts]

    def layout(self) -> Layout:
        """The layout of the elements that it learned from."""
        fields = self._fields
        if isinstance(fields, _LoneText):
            return Texts()
        if isinstance(fields, _Records):
            return Records(fields.kinds())
        scalars = len(self._numeric) + len(fields.categorical)
        return Numbers(scalars + len(self._words) + sum(len(v._means) for v in self._vectors))

    def __call__(self, xs: Array) -> Any:
        scalars = self._fields.scalars(xs)
        blocks = [self._scale(scalars[:, self._numeric])] if len(self._numeric) else []
        if self._columns:
            blocks.append((np.nan_to_num(scalars[:, self._columns], nan=-1) == self._codes) * 1.0)
        if self._vectors:
            blocks += [f(v) for f, v in zip(self._vectors, self._fields.vectors(xs), strict=True)]
        if self._words:
            blocks += [f(t) for f, t in zip(self._words, self._fields.texts(xs), strict=True)]
        if len(blocks) <= 1:
            return blocks[0] if blocks else np.zeros((len(xs), 1))
        if all(isinstance(block, np.ndarray) for block in blocks):
            return np.hstack(blocks)
        from scipy import sparse

        return sparse.hstack(blocks, format="csr")
