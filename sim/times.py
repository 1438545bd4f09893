"""How long something takes: a number, a distribution, a measured sample, or a function."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from numbers import Real
from typing import Any

import numpy as np

from poolstream.agents.elements import Array
from poolstream.agents.errors import InputError, is_number

Law = Any
"""Seconds, as `Times` takes them."""

_MOST_NEGATIVE = 0.05
"""The largest share of a distribution that may lie below 0."""


class Times:
    """Random lengths of time, in seconds.

    Args:
        name: What errors call it.
        law: A number; a scipy distribution, whose negative draws count as 0; a sample to draw
            from; or a function `(x, rng)` of the element.
        spread: Makes a number the mean of a lognormal with this coefficient of variation.
        may_be_endless: Whether infinity is a valid length.

    Attributes:
        fixed: The one length, if there is no randomness.
        mean: None if it depends on the element. Where the mean is infinite, the median.

    >>> Times("label_time", [30, 40, 80]).mean
    50.0
    """

    fixed: float | None = None
    mean: float | None = None

    def __init__(self, name: str, law: Law, spread: float = 0, *, may_be_endless: bool = False):
        self.law = law
        self._name = name
        self._may_be_endless = may_be_endless
        self._variance = math.log1p(spread**2)
        if isinstance(law, Real):
            self.law = self.mean = self._checked(law)
            if not (spread and law):
                self.fixed = self.mean
        elif hasattr(law, "cdf"):
            if not law.cdf(-1e-300) <= _MOST_NEGATIVE:
                raise InputError(f"{name}: this distribution is invalid, or often below 0")
            mean = law.mean()
            self.mean = float(mean if np.isfinite(mean) else law.median())
        elif not callable(law):
            if isinstance(law, str) or not hasattr(law, "__len__") or not len(law):
                raise InputError(
                    f"{name} must be seconds, a scipy distribution, a sample of seconds or a"
                    f" function (x, rng), not {law!r:.60}"
                )
            self.law = np.array([self._checked(seconds) for seconds in law])
            self.mean = float(self.law.mean())

    @property
    def is_by_element(self) -> bool:
        """Whether a length depends on the element."""
        return self.mean is None

    def draw(self, rng: np.random.Generator, x: Any) -> float:
        """A length for the element `x`."""
        if self.is_by_element:
            return self._checked(self.law(x, rng))
        return float(self.draw_many(rng, 1)[0])

    def drawer(self, rng: np.random.Generator, *, ahead: int) -> Callable[[Any], float]:
        """A function like `draw`, which draws up to so many lengths before they are needed."""
        if self.is_by_element:
            return partial(self.draw, rng)

        def lengths() -> Iterator[float]:
            size = 1
            while True:
                yield from self.draw_many(rng, size).tolist()
                size = min(4 * size, ahead)

        drawn = lengths()
        return lambda x: next(drawn)

    def draw_many(self, rng: np.random.Generator, n: int) -> Array:
        """Lengths that do not depend on the element."""
        law = self.law
        if self.fixed is not None:
            return np.full(n, self.fixed)
        if isinstance(law, float):
            return law * rng.lognormal(-self._variance / 2, math.sqrt(self._variance), n)
        if isinstance(law, np.ndarray):
            return rng.choice(law, n)
        drawn = law.rvs(size=n, random_state=rng) if hasattr(law, "rvs") else law.sample(n, rng=rng)
        return np.asarray(np.maximum(drawn, 0), float)

    def _checked(self, seconds: Any) -> float:
        is_length = is_number(seconds) and seconds >= 0
        if not is_length or (seconds == math.inf and not self._may_be_endless):
            raise InputError(f"{self._name} must be a finite number of at least 0, not {seconds!r}")
        return float(seconds)
