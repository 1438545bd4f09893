"""The default estimators' widths against the best peer's, and their speed against ville's.

python -m tests.benchmarks.estimators
"""

from functools import partial

import numpy as np
import ville

from poolstream.sim.estimate import BetaBinomial, Betting, FrequencyEstimator, ThreePhaseEstimator
from tests.benchmarks.timing import ratio, report

SIZES = (10**3, 10**4, 10**5, 10**6)
STREAMS = 21
# The narrowest half-width, times 1,000, among the anytime methods of confseq 0.0.11, ville 0.1.0,
# savvi 0.3.1 and expectation 0.6.1, at each size. They are medians of five other streams.
LAWS = {
    "Bernoulli 0.5": (BetaBinomial, lambda rng, n: rng.random(n) < 0.5, (45.7, 16.2, 5.63, 1.94)),
    "Bernoulli 0.1": (BetaBinomial, lambda rng, n: rng.random(n) < 0.1, (27.7, 9.83, 3.39, 1.16)),
    "Bernoulli 0.01": (
        BetaBinomial,
        lambda rng, n: rng.random(n) < 0.01,
        (9.24, 3.22, 1.12, 0.384),
    ),
    "Beta(10, 30)": (Betting, lambda rng, n: rng.beta(10, 30, n), (6.74, 2.26, 0.808, 0.274)),
}


def half_widths(kind, values):
    estimator, widths = kind(), []
    for part in np.split(values, SIZES[:-1]):
        estimator.update(part)
        widths.append(500 * (estimator.interval.upper - estimator.interval.lower))
    return widths


def trials_to_five_percent(kind, values):
    estimator = kind()
    while estimator.interval.precision > 0.05 and estimator.count < len(values):
        estimator.update(values[estimator.count : int(1.02 * estimator.count) + 1])
    return estimator.count


def widths():
    for name, (kind, draw, peers) in LAWS.items():
        streams = [draw(np.random.default_rng(seed), 2 * SIZES[-1]) for seed in range(STREAMS)]
        ours = np.median([half_widths(kind, values[: SIZES[-1]]) for values in streams], axis=0)
        for size, width, peer in zip(SIZES, ours, peers, strict=True):
            report(
                f"{name}, {size:,} trials: width over the best peer's", width / peer, at_most=1.1
            )
        paper = ThreePhaseEstimator if kind is Betting else FrequencyEstimator
        theirs, default = (
            np.median([trials_to_five_percent(k, v) for v in streams]) for k in (paper, kind)
        )
        report(f"{name}: trials to 5%, {paper.__name__} over default", theirs / default)


def singly(kind, values, read):
    estimator = kind()
    for value in values.tolist():
        estimator.update(value)
        if read:
            _ = estimator.interval
    return len(values)


def at_once(kind, values):
    estimator = kind()
    estimator.update(values)
    return len(values) if estimator.interval is not None else 0


def speeds():
    rng = np.random.default_rng(0)
    pairs = [
        (BetaBinomial, ville.BernoulliCS, 1.0 * (rng.random(50_000) < 0.1)),
        (Betting, ville.BettingCS, rng.beta(10, 30, 50_000)),
    ]
    for ours, theirs, values in pairs:
        forms = {
            "batch": partial(at_once, values=values),
            "one at a time": partial(singly, values=values[:1000], read=False),
            "with an interval each time": partial(singly, values=values[:1000], read=True),
        }
        for form, work in forms.items():
            gain, slow, fast = ratio(partial(work, theirs), partial(work, ours), repeats=3)
            detail = f"{1e6 * fast:.3g} against {1e6 * slow:.3g} us a value"
            report(f"{ours.__name__}, {form}: times ville", gain, detail=detail)


if __name__ == "__main__":
    widths()
    speeds()
