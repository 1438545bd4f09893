"""Problems small enough to enumerate, and the exact law of a pool rule on them.

The enumeration shares no code with the product.
"""

from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import product

import numpy as np
from scipy import stats

from poolstream.agents import STOP, BlackBoxRule, UtilityRule
from poolstream.sim import Sampler

LEVEL = 1e-4
"""A right sampler fails one law test with this probability."""


@dataclass(frozen=True)
class Problem:
    masses: tuple
    positive: tuple
    fit: object = None
    choices: object = None
    """For a black box: (pool, picked) -> the slots that it picks among, uniformly."""
    skips_copies: bool = False
    reference: int = 0
    """If it is set, `fit` also takes the pending picks and so many reference elements."""

    @property
    def stream(self):
        cumulative, positive = (
            np.cumsum(np.array(self.masses, float)),
            np.array(self.positive, float),
        )

        def draw(rng, n):
            xs = cumulative[:-1].searchsorted(rng.random(n))
            return xs, (rng.random(n) < positive[xs]).astype(int)

        return Sampler(draw)

    @property
    def rule(self):
        if self.fit:
            return UtilityRule(self.fit, self.skips_copies)

        def choose(pool, picked, rng):
            slots = self.choices(pool.tolist(), picked)
            return slots[int(rng.random() * len(slots))]

        return BlackBoxRule(choose)

    def law(self, pool_size, budget, batch=1, lag=1):
        law = defaultdict(Fraction)

        def extend(pool, picked, chance):
            history = [(pool[slot], y) for slot, y in picked]
            seen = max(len(picked) - len(picked) % batch - (lag - 1), 0)
            slots = [STOP] if len(picked) == budget else self._next(pool, picked, seen, reference)
            for slot in slots:
                if slot is STOP:
                    law[tuple(history)] += chance / len(slots)
                    continue
                p = self.positive[pool[slot]]
                for y, odds in ((0, 1 - p), (1, p)):
                    if odds:
                        extend(pool, [*picked, (slot, y)], chance * odds / len(slots))

        for drawn in product(range(len(self.masses)), repeat=self.reference + pool_size):
            reference = drawn[: self.reference]
            extend(list(drawn[self.reference :]), [], np.prod([self.masses[x] for x in drawn]))
        return dict(law)

    def _next(self, pool, picked, seen, reference):
        if self.choices:
            return self.choices(pool, picked)
        history = [(pool[slot], y) for slot, y in picked]
        more = ([x for x, _ in history[seen:]], reference) if self.reference else ()
        score = self.fit(history[:seen], *more)
        if score is STOP:
            return [STOP]
        bought = {x for x, _ in history} if self.skips_copies else set()

        def rank(slot):
            return -np.inf if pool[slot] in bought else score(np.array([pool[slot]]))[0]

        return [max(free(pool, picked), key=rank)]


def free(pool, picked):
    return [slot for slot in range(len(pool)) if slot not in dict(picked)]


def tenths(*numbers):
    return tuple(Fraction(number, 10) for number in numbers)


def _reference_fit(history):
    centre = (history[-1][0] + (1 if history[-1][1] else 2)) % 4 if history else 1.5
    return lambda xs: -np.abs(xs - centre)


def _signed_fit(history):
    """Ties between different elements, scores of both signs, and an order that responses turn."""
    tables = [[2, 2, -1], [-3, 0, 0], [1, -1, 1]]
    table = np.array(tables[(len(history) + sum(y for _, y in history)) % 3])
    return lambda xs: table[xs]


def _informed_fit(history, pending, reference):
    """Responses, pending picks and the reference each turn the order."""
    turns = sum(y for _, y in history) + sum(pending) + 2 * sum(reference)
    table = np.roll([2, 0, 1], int(turns))
    return lambda xs: table[xs]


def _stopping_fit(history):
    return STOP if history and history[-1][1] else _signed_fit(history)


def _rarest(pool, picked):
    """Depends on the whole pool, and breaks ties by position."""
    sign = -1 if picked and picked[-1][1] else 1
    return [min(free(pool, picked), key=lambda slot: sign * pool.count(pool[slot]))]


def _extremes(pool, picked):
    """Tosses a coin between the highest and the lowest, loaded by the last response."""
    low, high = (pick(free(pool, picked), key=pool.__getitem__) for pick in (min, max))
    return [high, high, low] if picked and picked[-1][1] else [low, high]


def _until_alike(pool, picked):
    """Stops when the rest of the pool is all one value."""
    rest = free(pool, picked)
    alike = picked and len({pool[slot] for slot in rest}) == 1
    return [STOP] if alike else [max(rest, key=pool.__getitem__)]


REFERENCE = Problem(tenths(4, 3, 2, 1), tenths(2, 5, 7, 9), _reference_fit)
TIED = Problem(tenths(5, 3, 2), tenths(0, 5, 10), _signed_fit)
RARE_BEST = Problem(tenths(8, 2), tenths(0, 0), lambda history: lambda xs: xs)
SKIPPING = replace(TIED, skips_copies=True)
INFORMED = Problem(tenths(5, 3, 2), tenths(0, 5, 10), _informed_fit, reference=1)
STOPPING = Problem(tenths(5, 3, 2), tenths(2, 5, 10), _stopping_fit)
POOL_DEPENDENT = Problem(tenths(5, 3, 2), tenths(0, 5, 10), choices=_rarest)
RANDOMISED = Problem(tenths(5, 3, 2), tenths(0, 5, 10), choices=_extremes)
POOL_STOPPING = Problem(tenths(5, 3, 2), tenths(0, 5, 10), choices=_until_alike)


def p_value(law, outputs):
    """Pearson's test, with the rare outputs in one cell. An impossible output gives 0."""
    counts = Counter(map(tuple, outputs))
    if not counts.keys() <= law.keys():
        return 0.0
    runs = counts.total()
    common = sorted(law, key=law.get, reverse=True)[:-1]
    common = [output for output in common if law[output] * runs >= 10]
    seen = [counts[output] for output in common]
    expected = [float(law[output] * runs) for output in common]
    return stats.chisquare([*seen, runs - sum(seen)], [*expected, runs - sum(expected)]).pvalue


def is_near(values, mean):
    """A z-test at `LEVEL`, for light tails."""
    error = np.std(values, ddof=1) / np.sqrt(len(values))
    return abs(np.mean(values) - mean) <= stats.norm.isf(LEVEL / 2) * error + 1e-9
