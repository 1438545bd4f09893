"""Looking for evidence that a score depends on the other candidates."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from poolstream.agents.elements import Elements, as_array, item
from poolstream.agents.errors import InputError
from poolstream.agents.rule import Knowledge, Utility
from poolstream.agents.scoring.scorer import Scorer


@dataclass(frozen=True)
class Probed:
    """`dependence` describes a counter-example. None is not a proof that there is none."""

    pools: int
    dependence: str | None

    def __str__(self) -> str:
        if self.dependence is None:
            return f"no dependence on the other candidates found in {self.pools} pools"
        return f"{self.dependence}. It is not a utility rule: run it as a black box"


def probe(rule: Utility, xs: Any, ys: Any, *, seed: int = 0) -> Probed:
    """Score the same elements in resized and skewed pools, after histories of several lengths.

    Args:
        rule: Any utility.
        xs: At least 20 elements.
        ys: Their responses.
        seed: Decides the histories and the pools.

    >>> from poolstream.agents import UtilityRule
    >>> central = UtilityRule(lambda history: lambda xs: -abs(xs - xs.mean()))
    >>> probe(central, np.arange(50.0), np.zeros(50)).dependence is None
    False
    """
    values = as_array(xs)
    labels = as_array(ys)
    rng = np.random.default_rng(seed)
    if not isinstance(rule, Utility) or len(values) < 20:
        raise InputError("the probe needs a utility rule and at least 20 elements")
    pools = 0
    for length in (0, 1, 4, min(len(values) // 2, 25)):
        rows = rng.permutation(len(values))
        history = [(item(values, row), item(labels, row)) for row in rows[:length]]
        reference = values[rows[-rule.reference :]] if rule.reference else None
        scorer = Scorer.fit(rule, Knowledge(history, seed, reference=reference))
        if scorer is None:
            continue
        rest = rows[length : length + 60]
        pool = Elements(values[rest], tags=np.zeros(len(rest)), index=rest)
        scores = scorer.scores(pool)
        ranked = scores.argsort()
        skewed = [ranked[: len(rest) // 3], ranked[-len(rest) // 3 :], np.repeat(ranked[:4], 5)]
        for part in [*skewed, ranked[::-1], ranked[::2], ranked[-1:]]:
            pools += 1
            again = scorer.scores(pool[part])
            differs = ~np.isclose(again, scores[part], rtol=1e-4, atol=1e-7)
            if differs.any():
                i = differs.argmax()
                return Probed(
                    pools,
                    f"after {length} labels, {rule.name} scored an element {scores[part][i]:.6g}"
                    f" among {len(rest)} candidates and {again[i]:.6g} among {len(part)}",
                )
    return Probed(pools, None)
