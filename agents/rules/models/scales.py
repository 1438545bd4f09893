"""Bringing numbers, sparse rows, texts and targets to a common size. Exported models hold these."""

import re
import unicodedata
from collections.abc import Callable
from typing import Any

import numpy as np

from poolstream.agents.elements import Array, as_matrix

Embed = Callable[[list[str]], Array]

LENGTH = 3.0
"""The typical length of a vector, or of a text beside other features. A number's is 1.

At 1, one column of noise costs banking77's texts 4 to 8 points of accuracy; at 3, about 2.
"""

_BAG_DENSITY = 0.05
_FARTHEST = 1e9
"""Scaled numbers are clipped to this size, so that no outlier overflows inside a model."""

_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uff66-\uff9f"
"""Thai, Lao, Burmese, Khmer, Japanese and Chinese, which put no spaces between words."""
_MARKS = "\u0300-\u036f\u05b0-\u05bd\u064b-\u065f\u0900-\u0963\u0966-\u0dff"
r"""Accents, Hebrew and Arabic marks, and the scripts of India, whose vowels are not in `\w`."""
_WORD = re.compile(rf"(?:[^\W{_UNSPACED}]++|[{_MARKS}])+|[{_UNSPACED}]|^\W*$")
_PAIR = re.compile(rf"(?=([{_UNSPACED}]{{2}}))")
_WHOLE_WORD = re.compile(r"\w+|^\W*$")


class Scale:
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

    def __call__(self, numbers: Array) -> Any:
        if self._mean_at is None:
            scaled = (numbers - self._means) * self._scales
            scaled[~np.isfinite(scaled)] = 0
        else:
            scaled = np.where(np.isfinite(numbers), numbers * self._scales, self._mean_at)
        return scaled.clip(-_FARTHEST, _FARTHEST)


class TargetScale:
    """Takes a quantity of any finite size to its standard scores, and back."""

    def __init__(self, known: Array):
        self._peak = np.abs(known).max() or 1.0
        shares = known / self._peak  # Their squares cannot overflow.
        self._mean = shares.mean()
        self._deviation = shares.std() or 1.0

    def scores(self, values: Array) -> Any:
        """The values less the known ones' mean, over their standard deviation."""
        return (values / self._peak - self._mean) / self._deviation

    def values(self, scores: Array) -> Any:
        """The values that have these scores."""
        return (scores * self._deviation + self._mean) * self._peak

    def spreads(self, deviations: Array) -> Any:
        """Standard deviations of scores, in the quantity's unit."""
        return deviations * self._deviation * self._peak


class SparseScale:
    """Scales columns by their peaks, and then rows as a whole. Centring would fill them in.

    Rows that use few of many columns are bags of words or the like, and each gets the same length.
    Otherwise the shortest would be every row's nearest neighbours.
    """

    def __init__(self, known: Array):
        matrix = as_matrix(known)
        peaks = abs(matrix).max(axis=0).toarray().ravel()
        squares = np.square(matrix.data / peaks[matrix.indices]).sum() / len(known)
        self._is_bag = matrix.nnz < _BAG_DENSITY * len(known) * matrix.shape[1]
        is_seen = peaks > 0
        self._scale = is_seen / np.where(is_seen, peaks, 1) * LENGTH / np.sqrt(squares or 1)

    def __call__(self, xs: Array) -> Any:
        matrix = as_matrix(xs)
        matrix.data = (matrix.data * self._scale[matrix.indices]).clip(-_FARTHEST, _FARTHEST)
        if self._is_bag:
            from sklearn.preprocessing import normalize

            return normalize(matrix) * LENGTH
        return matrix


def terms_of(text: str) -> list[str]:
    """A text's words. In a script without spaces, each character and each pair stands for one.

    >>> terms_of("wifi很不好")
    ['wifi', '很', '不', '好', '很不', '不好']
    >>> terms_of("re\N{COMBINING ACUTE ACCENT}sume\N{COMBINING ACUTE ACCENT}")
    ['résumé']
    >>> terms_of("किताब अच्छी है।")
    ['किताब', 'अच्छी', 'है']
    """
    if text.isascii():  # The same words, in half the time.
        return _WHOLE_WORD.findall(text)
    text = unicodedata.normalize("NFC", text)  # An accent that stands apart would split its word.
    return _WORD.findall(text) + _PAIR.findall(text)


class TextScale:
    """One field of text, as an embedding or as TF-IDF rows of the given `length`."""

    def __init__(self, known: list[str], embed: Embed | None, length: float, whole_words: bool):
        self._embed = embed
        self._length = length
        if embed is None:
            from sklearn.feature_extraction.text import TfidfVectorizer

            split = _WHOLE_WORD.findall if whole_words else terms_of
            self._vectoriser = TfidfVectorizer(tokenizer=split, token_pattern=None).fit(known)
        else:
            self._scale = Scale(embed(known), whole=True)

    def __call__(self, texts: list[str]) -> Any:
        if self._embed is None:
            return self._vectoriser.transform(texts) * self._length
        return self._scale(self._embed(texts))
