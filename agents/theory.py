"""What each algorithm costs, and what none can beat. m is the pool size and q the budget.

>>> swap_mean(100, 10), round(secretary_cost(100, 10, classic_cutoff(100))[0])
(1100, 2695)
"""

import math
from bisect import bisect_left
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from poolstream.agents.elements import Array
from poolstream.agents.errors import InputError

AFRESH = 2 / 3
"""After a wait, swap draws a whole new pool if the hold spans this share of one."""

_CONTESTANTS = 250

_SAMPLED_RUNS = 100_000


class Bounds(NamedTuple):
    """Limits on a mean."""

    least: float
    most: float


def success_probability(n: int, cutoff: int) -> float:
    """p_s: the chance that SecPr[cutoff] selects the best of n numbers."""
    if not 1 <= cutoff <= n:
        raise InputError(f"the cutoff must be from 1 to {n}, not {cutoff}")
    return _success(_harmonics(n), n, cutoff)


def success_select_ratio(n: int, cutoff: int) -> float:
    """sr: the chance that a number which SecPr[cutoff] selects is the best."""
    return success_probability(n, cutoff) / (1 - (cutoff - 1) / n)


@lru_cache
def classic_cutoff(n: int) -> int:
    """The cutoff with the highest p_s, about n/e."""
    harmonic = _harmonics(n)
    return 1 + int(np.argmax(harmonic[n - 1] - harmonic[:n] <= 1))


@lru_cache
def secretary_cost(m: int, q: int, cutoff: int) -> tuple[float, float]:
    """Mean elements and selections of Algorithm 6. Theorem 11 gives them only for q <= cutoff."""
    harmonic = _harmonics(m)
    attempts = 0.0
    for n in range(m, m - q, -1):
        success = 0.0
        for k in range(max(0, n - (m - cutoff + 1)), min(n - 1, cutoff - 1) + 1):
            ways = _log_comb(cutoff - 1, k) + _log_comb(m - cutoff + 1, n - k) - _log_comb(m, n)
            success += math.exp(ways) * _success(harmonic, n, k + 1)
        attempts += 1 / success
    return m * attempts, (1 - (cutoff - 1) / m) * attempts


def contestants(n: int) -> int:
    """How many of the best of n members decide swap's wait, without a hold.

    Leaving out the rest saves scoring them, which pays once they are more than half.
    """
    return n if n <= 2 * _CONTESTANTS else _CONTESTANTS


def swap_mean(m: int, q: int, batch: int = 1) -> int:
    """Mean elements of swap with a utility rule: m for the pool, and m for each batch."""
    return m * (math.ceil(q / batch) + 1)


def swap_elements(m: int, waits: int, reference: int = 0, held: float = 0) -> Bounds:
    """Mean elements of swap with so many rounds of `waits`, if its hold spans `held` elements.

    With no hold or an unlimited one the ends agree, at any lag. Between, a round may cost both a
    wait and a new pool.
    """
    first = reference + m
    if not held:
        return Bounds(first + m * waits, first + m * waits)
    if held == math.inf:
        return Bounds(first, first)
    return Bounds(first, first + 2 * m * waits)


def run_seconds(
    elements: Bounds, first: int, rate: float, q: int, label_time: float, out: int, annotators: int
) -> Bounds:
    """The mean time of a run that observes `first` elements before it selects any.

    At most `out` labels are out at once, which is lag + batch - 1. At 1, watching and labelling
    take turns, and their times add up. Otherwise they overlap, and the sum is an upper bound.
    """
    labelling = q * label_time
    most = elements.most / rate + labelling
    if out == 1:
        return Bounds(elements.least / rate + labelling, most)
    busy = first / rate + labelling / min(out, annotators)
    return Bounds(max(elements.least / rate + label_time, busy), most)


def swap_wait_survival(m: int, t: int, done: int = 0, batch: int = 1) -> float:
    """P(W > t) for swap's wait W for one pick, in a round of `batch` picks after `done` others.

    >>> round(swap_wait_survival(100, 500), 4), round(swap_wait_survival(100, 500, done=99), 4)
    (0.0066, 0.0275)
    """
    chances, weights = _chance_law(m, done, batch)
    return float(weights @ (1 - chances) ** t)


def swap_wait_truncated_mean(m: int, t: int, done: int = 0, batch: int = 1) -> float:
    """E min(W, t)."""
    chances, weights = _chance_law(m, done, batch)
    ended = 1 - (1 - chances) ** t
    return float(weights @ (ended / chances))


def swap_wait_quantile(m: int, level: float, done: int = 0, batch: int = 1) -> int:
    """The smallest t with P(W <= t) >= level."""
    return _first_at_most(lambda t: swap_wait_survival(m, t, done, batch), 1 - level)


def patience_distance(m: int, q: int, patience: int, batch: int = 1) -> float:
    """A bound on the chance that some wait of a run is longer than `patience`.

    That bounds the total variation between swap with this patience and the pool.
    """
    return min(1.0, _waits_beyond(m, q, batch)(patience))


@lru_cache
def swap_longest_wait(m: int, q: int, chance: float, batch: int = 1) -> int:
    """A length that some wait of a run exceeds with at most this chance.

    >>> swap_longest_wait(100, 10, chance=1e-6)
    1610
    """
    return _first_at_most(_waits_beyond(m, q, batch), chance)


def swap_deviation(m: int, q: int) -> float:
    """The standard deviation of the elements of a run of single picks. It is infinite at q = m.

    Where only some members compete it is about the most that any rule gives; see `swap_chances`.

    >>> round(swap_deviation(100, 10))
    315
    """
    if q == m > 1:
        return math.inf
    k = contestants(m)
    variance = q * m * (m - 1) + q * (q + 1) * m * (m - k) / k
    for done in range(1, q):
        variance += 2 * (q - done) * m * done / (m - done - 1)
    return math.sqrt(variance)


def swap_chances(
    m: int, q: int, rng: np.random.Generator, runs: int, batch: int = 1
) -> Iterator[Array]:
    """For each round in turn, the chance that an element ends a wait, in a sample of runs.

    Given those chances, the waits are independent and geometric. For single picks this is the law
    of a whole run. For batches, and where only some members compete, each round has its law, but
    how they vary together depends on the rule. The contestants' share of the stream is taken to
    last through a run, as it nearly does under scores that never change.
    """
    mass = np.ones(runs)  # The region's share of the stream.
    k = contestants(m)
    luck = rng.beta(k + 1, m - k, runs) * m / k if k < m else 1
    for done in range(0, q, batch):
        n = m - done
        picks = min(batch, q - done)
        if picks == 1:
            yield luck * mass / n
        elif picks == n:
            yield mass
        else:
            yield mass * rng.beta(picks + 1, n - picks, runs)
        mass = mass * rng.beta(n - picks + 1, picks, runs)


def swap_run_quantile(m: int, q: int, level: float) -> int:
    """The elements within which this share of runs of single picks end, from 100,000 draws.

    >>> round(swap_run_quantile(100, 10, 0.99), -2)
    2000
    """
    rng = np.random.default_rng(0)
    waits = sum(map(rng.geometric, swap_chances(m, q, rng, _SAMPLED_RUNS)))
    return m + int(np.quantile(waits, level, method="inverted_cdf"))


def swap_black_box_bound(m: int, q: int) -> float:
    """A bound on the mean elements of swap with any rule."""
    return m + _replay_bound(m, q, 1)


def general_bound(m: int, q: int) -> float:
    """A bound on the mean elements of Algorithm 3 (Theorem 4, before its last step)."""
    return _replay_bound(m, q, 2)


@lru_cache
def lookahead_mean(m: int, q: int, reach: int | None = None) -> float:
    """Mean elements of lookahead: exact at reach 0 and unlimited, an approximation between."""
    if reach == 0:
        return ordered_lower_bound(m, q)
    if reach is not None and reach < m:
        share = reach / m
        return m * (q * (1 - share**2 / 2) + 1 - share)
    gaps = np.ones(m)
    total = 0.0
    for n in range(m, m - q, -1):
        total += float(gaps @ np.arange(n, 0, -1)) / n
        later = np.cumsum(gaps[::-1])[::-1][1:]
        gaps = (later + np.arange(1, n) * m / max(n - 1, 1)) / n
    return total


def ordered_lower_bound(m: int, q: int) -> int:
    """No exact stream agent that selects just the q picks, in order, observes fewer on average.

    It needs untied scores: where values repeat, waiting for a copy can cost far less.
    """
    return m * (q + 1) - 1


def theorem6_lower_bound(m: int, q: int) -> float:
    """Stream agents, any rule. Stated for large q and m > 16 q^2 ln(4q)."""
    return float(((m - 1) / (8 * q * q * math.log(4 * q))) ** ((q - 1) / 2) / 1000)


def theorem6_least_pool(q: int) -> int:
    """The smallest m for which Theorems 6 and 7 are stated."""
    return math.ceil(16 * q * q * math.log(4 * q) + 1)


def theorem6_last_wait(m: int, q: int) -> int:
    """Swap's mean wait for a permutation that names the q - 1 base elements it has picked."""
    return m * math.comb(m - 2, q - 1)


def theorem6_swap_mean(m: int, q: int) -> float:
    """Mean elements of swap on Theorem 6's pools if every response is 0, to within about one."""
    permutations = np.arange(m + 1)
    waits = q * np.where(2 * permutations > m, m, m / (m - 1))
    waits[1] = m * (q - 1) + theorem6_last_wait(m, q)
    return m + _mean_over_pools(waits)


def theorem7_mean(m: int, q: int) -> float:
    """Mean elements of Theorem 7's agent on the same pools. A good pool costs m^2 + 1."""
    permutations = np.arange(m + 1)
    costs = q * (m + 1) / (np.maximum(permutations, m - permutations) + 1)
    costs[1] = m * m + 1
    return _mean_over_pools(costs)


def theorem9_lower_bound(m: int, q: int) -> float:
    """Precognitive agents, any rule, as printed. Its proof needs a false part of Lemma 5."""
    return float((m / (8 * q * q * math.log(2 * q))) ** (q / 8) / 600)


def theorem12_lower_bound(m: int, q: int) -> float:
    """Utility rules, exactly q selections, precognitive or not."""
    return q / 32 * math.floor(m / (2 * math.log(4 * q)))


def theorem13_lower_bound(m: int, q: int, beta: float = 1.0) -> float:
    """Utility rules, at most beta q selections, precognitive or not."""
    return q / (256 * beta) * math.floor(m / math.log(2 * q))


def theorem16_lower_bound(m: int, q: int) -> float:
    """Active learners of Example 1. Stated for q > 22."""
    return q / 512 * math.floor(m / (7 * math.log(2 * q)))


def _chance_law(m: int, done: int, batch: int) -> tuple[Array, Array]:
    """Values and weights for the chance that an element ends a wait. Given it, W is geometric."""
    if not 0 <= done <= m - batch:
        raise InputError(f"a pool of {m} has no round of {batch} after {done} picks")
    if batch > 1:
        return _beta_points(batch + 1, m - batch)
    n = contestants(m - done)
    masses, weights = _beta_points(n + 1, m - n)
    return masses / n, weights


def _beta_points(a: int, b: int) -> tuple[Array, Array]:
    """Points and weights that integrate over Beta(a, b): the trapezoid rule, in log odds."""
    if b == 0:
        return np.ones(1), np.ones(1)
    log_odds = math.log(a / b) + math.sqrt(1 / a + 1 / b) * np.linspace(-30, 30, 241)
    log_points = -np.logaddexp(0, -log_odds)
    log_weights = (a + b) * log_points - b * log_odds
    weights = np.exp(log_weights - log_weights.max())
    return np.exp(log_points), weights / weights.sum()


def _waits_beyond(m: int, q: int, batch: int) -> Callable[[int], float]:
    """The mean number of a run's waits that are longer than t, as a function of t."""
    misses = []
    counts = []
    for done in range(0, q, batch):
        picks = min(batch, q - done)
        chances, weights = _chance_law(m, done, picks)
        misses.append(1 - chances)
        counts.append(picks * weights)
    all_misses = np.concatenate(misses)
    all_counts = np.concatenate(counts)
    # With @, BLAS would wake its threads for each call.
    return lambda t: float((all_counts * all_misses**t).sum())


def _first_at_most(falling: Callable[[int], float], limit: float) -> int:
    """The smallest t from 1 on at which a falling function is at most a positive limit."""
    if limit <= 0:
        raise InputError("no wait is certain to end, so give a level below 1")
    end = 1
    while falling(end) > limit:
        end *= 2
    return bisect_left(range(end), True, lo=max(end // 2, 1), key=lambda t: falling(t) <= limit)


def _harmonics(n: int) -> Array:
    return np.concatenate([[0.0], np.cumsum(1 / np.arange(1, n + 1))])


def _success(harmonic: Array, n: int, cutoff: int) -> float:
    if cutoff == 1:
        return 1 / n
    return (cutoff - 1) / n * float(harmonic[n - 1] - harmonic[cutoff - 2])


def _log_comb(n: int, k: int) -> float:
    return math.lgamma(n + 1) - math.lgamma(k + 1) - math.lgamma(n - k + 1)


def _mean_over_pools(costs: Array) -> float:
    """Average over Theorem 6's pools, where `costs[k]` is for one that holds k permutations."""
    from scipy.stats import binom

    m = len(costs) - 1
    return float(costs @ binom.pmf(range(m + 1), m, 1 / m))


def _replay_bound(m: int, q: int, power: int) -> float:
    total = 0
    for i in range(q):
        total += (m - i) ** power * math.comb(m, i)
        if total > 1e300:
            return math.inf
    return float(total)
