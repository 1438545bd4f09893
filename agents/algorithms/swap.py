"""Swap: keep a virtual pool, and replace each pick by a fresh element that would do as well."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np

from poolstream.agents import theory
from poolstream.agents.agent import BatchAgent, Cost, Guarantee, Role
from poolstream.agents.elements import Elements, join
from poolstream.agents.errors import RuleError, require_count
from poolstream.agents.protocol import (
    RELAXED,
    STOPPED,
    Await,
    Held,
    Note,
    Observe,
    Predicate,
    Select,
    Step,
    Steps,
    first_only,
)
from poolstream.agents.rule import Utility
from poolstream.agents.scoring.copies import Copies
from poolstream.agents.scoring.held_pool import Renewal
from poolstream.agents.scoring.picker import Picker
from poolstream.agents.scoring.region import Region
from poolstream.agents.scoring.scorer import BOTTOM, Bar, Scorer

FALSE_ALARMS = 0.01
"""The share of runs on an i.i.d. stream in which some wait is called overdue."""

NEEDLESS_RELAXING = 0.001
"""The share of live runs on an i.i.d. stream that give up exactness, unless they wait for ever."""


class _Pick(NamedTuple):
    place: Bar
    ticket: int
    x: Any


@dataclass(frozen=True)
class Swap(BatchAgent):
    """Emulate any pool rule exactly, with exactly q selections.

    Observe m elements and select none. Whenever the rule asks for a slot, select the first fresh
    element that in that slot would leave the earlier picks unchanged and be picked now. On a
    stream with a hold, a pick that is still held is selected as it is; see `Renewal`.

    A utility rule costs m elements for the pool and m on average for each batch, with a heavy
    tail. With `patience`, a wait of that many elements lowers the demands; the output is then
    within `theory.patience_distance` of the pool's law. The proofs are in docs/proofs.md.

    If the rule skips copies, a batch holds distinct values. That is exact where elements never
    repeat, and where they are equally likely and their scores untied, but not on every stream.

    Args:
        patience: The elements after which a wait lowers its demands. None waits for ever.

    >>> from poolstream.sim import simulate
    >>> from poolstream.sim.demo import highest, uniform
    >>> agent = Swap(highest, pool_size=100, budget=10)
    >>> simulate(agent, uniform).selected, agent.cost().observed
    (10, 1100)
    """

    patience: int | None = None

    uses_hold = True

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.patience is not None:
            require_count("patience", self.patience)

    @property
    def exact(self) -> bool:
        return self.patience is None and not self.distinct_batches

    @property
    def guarantee(self) -> Guarantee:
        if self.patience is None and self.distinct_batches:
            return Guarantee.UNLESS_REPEATS
        return super().guarantee

    @property
    def role(self) -> Role:
        return Role.EMULATOR

    @property
    def has_wait_law(self) -> bool:
        return isinstance(self.rule, Utility) and not self.relaxes

    @property
    def has_loose_bound(self) -> bool:
        return not isinstance(self.rule, Utility)

    @property
    def relaxes(self) -> bool:
        return self.patience is not None

    def with_default_patience(self) -> Self:
        if self.relaxes or not isinstance(self.rule, Utility):
            return self
        level = 1 - NEEDLESS_RELAXING / self.budget
        return replace(self, patience=theory.swap_wait_quantile(self.pool_size, level))

    def cost(self) -> Cost:
        m, q = self.pool_size, self.budget
        if not isinstance(self.rule, Utility):
            return Cost(theory.swap_black_box_bound(m, q), q, "at most")
        mean = self.reference_size + theory.swap_mean(m, q, self._picks_a_wait)
        return Cost(mean, q, "exactly" if self.exact else "about")

    def cost_with_hold(self, held: float) -> Cost:
        if not held or not isinstance(self.rule, Utility):
            return self.cost()
        rounds = len(self.rounds())
        least, most = theory.swap_elements(self.pool_size, rounds, self.reference_size, held)
        return Cost(most, self.budget, "exactly" if least == most else "at most")

    @property
    def _picks_a_wait(self) -> int:
        return 1 if self.rule.reads_pending else self.batch

    def default_cap(self) -> int:
        # The bound for black boxes is far above most rules' cost, so it refuses nothing.
        return super().default_cap() if isinstance(self.rule, Utility) else self.fallback_cap()

    def elements_left(self, kept: int, observed: int, waited: int) -> float | None:
        if not isinstance(self.rule, Utility):
            return None
        m, before = self.pool_size, self.reference_size + self.pool_size
        # A wait that has lasted t elements is expected to last m + t more.
        waits = theory.swap_mean(m, self.budget - kept, self._picks_a_wait) - m
        return waits + (before - observed if observed < before else waited)

    def start(self, rng: np.random.Generator) -> Steps:
        reference = yield from self.observe_reference()
        pool = yield Observe(self.pool_size, purpose="pool")
        renewal = Renewal((yield Held()), self.pool_size, self.patience)
        if isinstance(self.rule, Utility):
            return (yield from self._by_score(Region(self.rule, rng, reference), pool, renewal))
        return (yield from self._by_choice(Picker(self.rule, rng), pool, renewal))

    def _by_score(self, region: Region, pool: Elements, renewal: Renewal) -> Steps:
        distinct = self.distinct_batches
        overdue = theory.swap_wait_quantile(self.pool_size, 1 - FALSE_ALARMS / self.budget)
        for size, labels in self.rounds():
            scorer = yield from region.refit(labels)
            if scorer is None:
                break
            if renewal.has_hold and len(pool):
                # Copies of distinct picks have left the pool, and must not come back in.
                members = Copies(region.xs).only_new(region.where) if distinct else region.where
                pool = yield from renewal.renewed(pool, members)
            slots, bars = (scorer.top_distinct if distinct else scorer.top)(pool, size + 1)
            runner_up = bars[size] if len(bars) > size else BOTTOM
            picks, relaxed = list[_Pick](), False
            for slot, place in zip(slots[:size], bars, strict=False):
                if renewal.may_select(position := pool.index.item(slot)):
                    ticket = yield Select(position, False, place.score, runner_up.score)
                    picks.append(_Pick(place, ticket, pool.x(slot)))
            while len(picks) < size:
                where = region.above(scorer, runner_up)
                if distinct:  # The runner-up stays in the pool, so its value is barred too.
                    barred = [*(pick.x for pick in picks), *map(pool.x, slots[size:])]
                    where = region.bought(*barred).only_new(where)
                request = Observe(1, where, None, self.patience, 2 * self.pool_size, overdue)
                request.mark, request.scores = (*slots, runner_up.score), scorer.scores
                # A pool with too few distinct values makes no demand of the last picks.
                found = yield (request if len(picks) < len(slots) else Observe())
                if not len(found):
                    bought, relaxed = region.bought(*(pick.x for pick in picks)), True
                    found = yield from self._relax(_lower_bars(scorer, pool, size), bought)
                renewal.waited(found)
                place = scorer.place(found)
                ticket = yield Select(None, False, place.score, runner_up.score)
                picks.append(_Pick(place, ticket, found.x(0)))
            for pick in sorted(picks, reverse=True):
                region.add(pick.x, pick.ticket)
            # A relaxed pick may rank low, and must not cut the rest of the pool out of the region.
            region.cut(scorer, bars[:size][-1] if relaxed else min(picks).place)
            # Copies of the pool's picks leave with them.
            pool = pool[~scorer.beats(pool, runner_up)] if distinct else pool.without(slots[:size])
        return region.tickets

    def _by_choice(self, picker: Picker, pool: Elements, renewal: Renewal) -> Steps:
        known: dict[int, Any] = {}
        tickets: dict[int, int] = {}
        bought = Copies(x for x, _ in self.rule.known)
        while True:
            picked = picker.rerun(pool, known)
            if len(picked) < len(known):
                raise RuleError(
                    f"rule {self.rule.name!r} picked differently when run again on the same pool."
                    " It must keep no state, and take all its randomness from rng"
                )
            if len(picked) == self.budget:
                break
            slot = picker.next(pool, picked)
            if slot is None:
                yield Note(STOPPED)
                break
            yield from renewal.look()
            pick = pool[slot : slot + 1]
            # Earlier picks must be held too. Otherwise their order, which this slot's value may
            # have decided, would decide whether it is swapped.
            if not all(map(renewal.may_select, pool.index[[*known, slot]].tolist())):
                where = first_only(partial(_fits, picker, pool, known, slot))
                pick = yield Observe(where=where, within=self.patience, mark=(slot,))
                if len(pick):
                    pool = _swapped(pool, slot, pick)
                else:
                    favoured = first_only(partial(_favoured, picker, pool, picked, slot))
                    pick = yield from self._relax([favoured], bought)
                renewal.waited(pick)
            tickets[slot] = yield Select(pick.index.item(0))
            bought.add(pick.x(0))
            (known[slot],) = yield Await([tickets[slot]])
        return [tickets[slot] for slot, _ in picked]

    def _relax(self, demands: Iterable[Predicate], bought: Copies) -> Step[Elements]:
        """Give each weaker demand another `patience` elements, then take whatever comes."""
        yield Note(RELAXED)
        if self.rule.skips_copies:
            demands = map(bought.only_new, [*demands, None])
        for where in demands:
            pick: Elements = yield Observe(where=where, within=self.patience)
            if len(pick):
                return pick
        anything: Elements = yield Observe()
        return anything


def _lower_bars(scorer: Scorer, pool: Elements, rank: int) -> Iterator[Predicate]:
    """Forget the region, then beat ever lower members of the pool."""
    _, bars = scorer.top(pool, len(pool))
    while rank < len(bars):
        yield partial(scorer.beats, bar=bars[rank])
        rank *= 4


def _swapped(pool: Elements, slot: int, fresh: Elements) -> Elements:
    return join([pool[:slot], fresh, pool[slot + 1 :]])


def _fits(
    picker: Picker, pool: Elements, known: dict[int, Any], slot: int, fresh: Elements
) -> bool:
    pool = _swapped(pool, slot, fresh)
    picked = picker.rerun(pool, known)
    return len(picked) == len(known) and picker.next(pool, picked) == slot


def _favoured(
    picker: Picker, pool: Elements, picked: list[tuple[int, Any]], slot: int, fresh: Elements
) -> bool:
    """Whether the rule would pick the element now, whatever it would have done earlier."""
    picker.rewind()
    return picker.next(_swapped(pool, slot, fresh), picked) == slot
