"""The scenarios of Theorems 6, 7 and 9, in which one element of a pool says what to pick.

An element is a number. Its whole part is its kind, such as "base" or "permutation". A permutation's
fractional part encodes an order in which to pick base elements. A pool is "good" if it has the mix
of kinds that the theorem needs, and otherwise "bad".
"""

from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar

import numpy as np

from poolstream.agents import (
    Agent,
    Await,
    BlackBoxRule,
    Elements,
    InputError,
    Peek,
    Select,
    Setting,
)
from poolstream.agents.elements import Array, Pair
from poolstream.agents.protocol import Predicate, Step, Steps, observe_at
from poolstream.agents.rule import BlackBox, Picked
from poolstream.scenarios import values
from poolstream.scenarios.options import option
from poolstream.scenarios.paper import SUCCESS
from poolstream.scenarios.scenario import Scenario, Trial
from poolstream.sim import Sampler

KIND_CHANCES = np.array([3, 1, 3, 1, 1]) / 9
"""Theorem 9's kinds are base 1, permutation 1, base 2, permutation 2, and a single value, star."""

_STAR = 4


def decode(fraction: float, items: int, length: int) -> list[int]:
    """Return the first entries of a permutation of range(items), uniform if the fraction is."""
    left = list(range(items))
    entries = []
    for _ in range(length):
        digit, fraction = divmod(fraction * len(left), 1.0)
        entries.append(left.pop(int(digit)))
    return entries


def _bad_pool_picks(xs: list[float], budget: int) -> list[int]:
    """Return the first slots that hold the commoner kind of element."""
    mostly_permutations = 2 * sum(x >= 1 for x in xs) > len(xs)
    return [slot for slot, x in enumerate(xs) if (x >= 1) == mostly_permutations][:budget]


def theorem6_rule(budget: int) -> BlackBoxRule:
    """Pick the base elements that the permutation names, and last the permutation itself.

    Base elements lie below 1, and a good pool has just one element above. After any positive
    response, the last pick is the lowest element instead.
    """

    def theorem6(pool: Array, picked: Picked, rng: np.random.Generator) -> int:
        xs = pool.tolist()
        lowest, *base, permutation = sorted(range(len(xs)), key=xs.__getitem__)
        if not xs[base[-1]] < 1 <= xs[permutation]:
            return _bad_pool_picks(xs, budget)[len(picked)]
        if len(picked) < budget - 1:
            return base[decode(xs[permutation] - 1, len(base), len(picked) + 1)[-1]]
        if any(y for _, y in picked):
            return lowest
        return permutation

    return BlackBoxRule(theorem6)


def theorem6_stream(pool_size: int, positives: float = 0) -> Sampler:
    """Make a stream in which one element in `pool_size` is a permutation."""
    return Sampler(partial(_draw_two_kinds, pool_size, positives))


def _draw_two_kinds(
    pool_size: int, positives: float, rng: np.random.Generator, n: int
) -> tuple[Array, Array]:
    xs = rng.random(n) + (rng.random(n) < 1 / pool_size)
    return xs, (rng.random(n) < positives).astype(int)


def is_mixed(output: list[Pair]) -> bool:
    """Say whether an output holds both of Theorem 6's kinds, as only a good pool's can."""
    return len({x >= 1 for x, _ in output}) == 2


@dataclass(frozen=True)
class Foreseer(Agent):
    """Theorem 7's precognitive agent, for Theorem 6's rule only. A good pool costs m^2 + 1.

    It needs the paper's instant responses, since the last pick may follow the others at once.
    """

    @property
    def setting(self) -> Setting:
        """It reads the lookahead channel."""
        return Setting.PRECOGNITIVE

    @property
    def exact(self) -> bool:
        """Its output has the pool's distribution."""
        return True

    def start(self, rng: np.random.Generator) -> Steps:
        """Look ahead for a pool whose elements come in an order that lets it make the picks."""
        window = yield from self._foresee(self.pool_size)
        if not self._is_good(window):
            slots = _bad_pool_picks(window.xs.tolist(), self.budget)
            return (yield from _select_all(window.index[slots].tolist()))
        # Pass over windows until the lowest base element comes last, after all the earlier picks.
        base = window[_is_base(window)]
        while base.index[base.xs.argmin()] != window.index[-1]:
            yield from observe_at(window.index[-1])
            window = base = yield from self._foresee(self.pool_size - 1, _is_base)
        lowest = base.index[-1]
        permutation = yield from self._foresee(
            1, lambda block: (block.index > lowest) & ~_is_base(block)
        )
        ranked = base.index[base.xs.argsort()[1:]]
        entries = decode(permutation.x(0) - 1, len(ranked), self.budget - 1)
        tickets = yield from _select_all(ranked[entries].tolist())
        responses = yield Await(tickets)
        last = lowest if any(responses) else permutation.index[0]
        return tickets + (yield from _select_all([last]))

    def _foresee(self, count: int, where: Predicate | None = None) -> Step[Elements]:
        ahead: Elements = yield Peek(count, where)
        if len(ahead) < count:
            raise InputError(
                "Theorem 7's agent must see as far ahead as it asks, but a reach, a horizon or a"
                " deadline cut its view short. Leave that limit out, or run another agent"
            )
        return ahead

    def _is_good(self, pool: Elements) -> bool:
        return len(pool[~_is_base(pool)]) == 1


def _is_base(block: Elements) -> Array:
    return block.xs < 1


def _select_all(positions: list[int]) -> Step[list[int]]:
    """Select elements as they arrive, and return their tickets in the order given."""
    tickets = {}
    for position in sorted(positions):
        yield from observe_at(position)
        tickets[position] = yield Select()
    return [tickets[position] for position in positions]


def _refuse_periods(settings: Any) -> None:
    if settings.period:
        raise InputError("this construction is of one pool, and takes no period")


class Theorem6(Scenario):
    """Stream agents need exponentially many elements. Success is ending on the permutation."""

    defaults: ClassVar = {"pool_size": 8, "budget": 3, "agents": "pool,swap,general,foreseer"}
    positives: float = option(0, values.share, "The chance that a response is 1.")
    outcome = SUCCESS
    agents: ClassVar = {"foreseer": Foreseer}
    about = (
        "Theorem 6's construction. A run succeeds if it picks base elements and a permutation.",
    )

    def __init__(self, settings: Any, data: None):
        _refuse_periods(settings)
        if settings.budget < 2 or settings.pool_size < 2 * settings.budget - 1:
            raise InputError("this construction needs budget >= 2 and pool_size >= 2 budget - 1")
        if "foreseer" in settings.agents and settings.label_time:
            raise InputError("Theorem 7's agent, foreseer, needs instant responses")

    def trial(self, seed: int) -> Trial:
        """Give the rule and the stream, which are the same for every seed."""
        stream = theorem6_stream(self.settings.pool_size, self.positives)
        return Trial(theorem6_rule(self.settings.budget), stream, is_mixed)


class Theorem7(Theorem6):
    """The same pools, on which a precognitive agent needs about m^2 elements."""

    defaults: ClassVar = {"pool_size": 12, "budget": 4, "agents": "pool,foreseer,swap"}


@dataclass(frozen=True)
class TwoPermutations(BlackBox):
    """Theorem 9's rule: pick from each base as its permutation says, and then the permutations.

    The responses decide which permutation comes first, and whether a star replaces the second.
    The paper leaves bad pools undefined. Here the rule takes their first slots.
    """

    budget: int

    def pick(self, pool: Array, picked: Picked, rng: np.random.Generator) -> int:
        """Return the slot to pick next."""
        quarter = len(pool) // 4
        per_base = self.budget // 2 - 1
        step = len(picked)
        slots = [np.flatnonzero(pool // 1 == kind).tolist() for kind in range(5)]
        if min(len(slots[0]), len(slots[2])) < quarter or not all(slots):
            return step
        # The first slots of an i.i.d. pool are as good as a uniform choice.
        if step < 2 * per_base:
            kind = 2 * (step // per_base)
            base = np.array(slots[kind][:quarter])
            ranked = base[pool[base].argsort()[::-1]]
            entries = decode(pool[slots[kind + 1][0]] % 1, quarter, step % per_base + 1)
            return int(ranked[entries[-1]])
        order = [1, 3]
        if _majority(picked[:per_base]) == _majority(picked[per_base : 2 * per_base]):
            order.reverse()
        if step == 2 * per_base:
            kind = order[0]
        elif picked[-1][1]:
            kind = _STAR
        else:
            kind = order[1]
        return slots[kind][0]


def _majority(picked: Picked) -> bool:
    return bool(2 * sum(y for _, y in picked) > len(picked))


def _draw_five_kinds(rng: np.random.Generator, n: int) -> tuple[Array, Array]:
    kinds = rng.choice(5, n, p=KIND_CHANCES)
    return np.minimum(kinds + rng.random(n), _STAR), rng.integers(2, size=n)


theorem9_stream = Sampler(_draw_five_kinds)
"""The five kinds, whose responses are fair coins."""


class Theorem9(Scenario):
    """Even a precognitive agent cannot know in which order it will need two permutations."""

    defaults: ClassVar = {"pool_size": 24, "budget": 8, "agents": "pool,swap"}
    outcome = SUCCESS
    about = ("Theorem 9's construction. A run succeeds if its picks have a good pool's pattern.",)

    def __init__(self, settings: Any, data: None):
        _refuse_periods(settings)
        if (
            settings.pool_size % 4
            or settings.budget % 4
            or settings.pool_size <= 2 * settings.budget
        ):
            raise InputError("this construction needs multiples of 4, with pool_size > 2 budget")

    def trial(self, seed: int) -> Trial:
        """Give the rule and the stream, which are the same for every seed."""
        return Trial(TwoPermutations(self.settings.budget), theorem9_stream, self._has_pattern)

    def _has_pattern(self, output: list[Pair]) -> float:
        per_base = self.settings.budget // 2 - 1
        kinds = [int(x) for x, _ in output]
        return kinds[:-2] == [0] * per_base + [2] * per_base and kinds[-2] in (1, 3)
