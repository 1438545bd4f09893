"""Swap: keep a virtual pool, and replace each pick by a fresh element that would do as well."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np

from poolstream.agents import theory
from poolstream.agents.agent import BatchAgent, Cost, Guarantee, Role
from poolstream.agents.elements import Array, Elements, join
from poolstream.agents.errors import RuleError, require_count
from poolstream.agents.protocol import (
    Await,
    Held,
    Note,
    Notes,
    Observe,
    Predicate,
    Select,
    Step,
    Steps,
)
from poolstream.agents.rule import Picked, Utility
from poolstream.agents.scoring.copies import Copies
from poolstream.agents.scoring.held_pool import Renewal
from poolstream.agents.scoring.picker import Picker
from poolstream.agents.scoring.region import Region
from poolstream.agents.scoring.scorer import Bar, Scorer, runner_up

_FALSE_ALARMS = 0.01
"""The share of runs on an i.i.d. stream in which some wait is called overdue."""

NEEDLESS_RELAXING = 0.001
"""The share of live runs on an i.i.d. stream that give up exactness, unless they wait for ever."""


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
        if not isinstance(self.rule, Utility):
            bound = theory.swap_black_box_bound(self.pool_size, self.budget)
            return Cost(bound, self.budget, "at most")
        mean = self.reference_size + theory.swap_mean(self.pool_size, self.budget, self.round_size)
        return Cost(mean, self.budget, "exactly" if self.exact else "about")

    def cost_with_hold(self, held: float) -> Cost:
        if not held or not isinstance(self.rule, Utility):
            return self.cost()
        rounds = len(self.rounds())
        least, most = theory.swap_elements(self.pool_size, rounds, self.reference_size, held)
        return Cost(most, self.budget, "exactly" if least == most else "at most")

    def elements_left(self, kept: int, observed: int, waited: int) -> float | None:
        if not isinstance(self.rule, Utility):
            return None
        waits = self.pool_size * math.ceil((self.budget - kept) / self.round_size)
        unobserved = self.reference_size + self.pool_size - observed
        if unobserved > 0:
            return waits + unobserved
        return waits + waited  # A wait that has lasted t elements is expected to last m + t more.

    def start(self, rng: np.random.Generator) -> Steps:
        reference = yield from self.observe_reference()
        pool = yield Observe(self.pool_size, purpose="pool")
        held = yield Held()
        renewal = Renewal(held, self.pool_size, self.patience)
        if isinstance(self.rule, Utility):
            return (yield from self._by_score(Region(self.rule, rng, reference), pool, renewal))
        return (yield from self._by_choice(Picker(self.rule, rng), pool, renewal))

    def _by_score(self, region: Region, pool: Elements, renewal: Renewal) -> Steps:
        kind = _DistinctBatch if self.distinct_batches else _Batch
        for size, labels in self.rounds():
            scorer = yield from region.refit(labels)
            if scorer is None:
                break
            if renewal.has_hold and len(pool):
                pool = yield from renewal.renewed(pool, kind.members(region))
            batch = kind(region, scorer, pool, size)
            yield from batch.select_held(renewal)
            while len(batch.picks) < size:
                pick = yield from self._wait(batch)
                renewal.waited(pick)
                yield from batch.select(pick.x(0), scorer.place(pick))
            batch.finish()
            pool = batch.rest_of_pool()
        return region.tickets

    def _wait(self, batch: "_Batch") -> Step[Elements]:
        """Wait for a fresh element that can stand in for one of the pool's best."""
        request = Observe(
            where=batch.substitutes(),
            within=self.patience,
            expect=2 * self.pool_size,
            overdue=theory.swap_wait_quantile(self.pool_size, 1 - _FALSE_ALARMS / self.budget),
            mark=(*batch.slots, batch.bar.score),
            scores=batch.scorer.scores,
        )
        if len(batch.picks) >= len(batch.slots):  # The pool has too few distinct values.
            request = Observe()
        pick: Elements = yield request
        if len(pick):
            return pick
        batch.is_relaxed = True
        return (yield from self._relax(batch.lower_bars(), batch.bought()))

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
                yield Note(Notes.STOPPED)
                break
            yield from renewal.look()
            pick = pool[slot : slot + 1]
            # Earlier picks must be held too. Otherwise their order, which this slot's value may
            # have decided, would decide whether it is swapped.
            positions = pool.index[[*known, slot]].tolist()
            if not all(map(renewal.may_select, positions)):
                where = _first_only(partial(self._fits, picker, pool, known, slot))
                pick = yield Observe(where=where, within=self.patience, mark=(slot,))
                if len(pick):
                    pool = _swapped(pool, slot, pick)
                else:
                    favoured = _first_only(partial(_favoured, picker, pool, picked, slot))
                    pick = yield from self._relax([favoured], bought)
                renewal.waited(pick)
            tickets[slot] = yield Select(pick.index.item(0))
            bought.add(pick.x(0))
            (known[slot],) = yield Await([tickets[slot]])
        return [tickets[slot] for slot, _ in picked]

    def _fits(
        self, picker: Picker, pool: Elements, known: dict[int, Any], slot: int, fresh: Elements
    ) -> bool:
        """Whether, with the element in that slot, the rule repeats its picks and then picks it."""
        pool = _swapped(pool, slot, fresh)
        picked = picker.rerun(pool, known)
        return len(picked) == len(known) and picker.next(pool, picked) == slot

    def _relax(self, demands: Iterable[Predicate], bought: Copies) -> Step[Elements]:
        """Give each weaker demand another `patience` elements, then take whatever comes."""
        yield Note(Notes.RELAXED)
        if self.rule.skips_copies:
            demands = map(bought.only_new, [*demands, None])
        for where in demands:
            pick: Elements = yield Observe(where=where, within=self.patience)
            if len(pick):
                return pick
        anything: Elements = yield Observe()
        return anything


class _Pick(NamedTuple):
    """A selection of this round. Picks sort by their place."""

    place: Bar
    ticket: int
    x: Any


class _Batch:
    """One round of swap with a utility: the pool's `size` best, and what is selected for them.

    Attributes:
        slots: Where those members and the runner-up are in the pool, best first.
        bar: The runner-up's place, which a fresh element must beat.
        picks: The selections so far.
        is_relaxed: Whether a wait has lowered its demands.
    """

    def __init__(self, region: Region, scorer: Scorer, pool: Elements, size: int):
        self.region = region
        self.scorer = scorer
        self.pool = pool
        self.size = size
        self.slots, self.places = self.top()
        self.bar = runner_up(self.places, size)
        self.picks: list[_Pick] = []
        self.is_relaxed = False

    @staticmethod
    def members(region: Region) -> Predicate | None:
        """The test for elements that may join the pool."""
        return region.where

    def top(self) -> tuple[list[int], list[Bar]]:
        """The slots and places of the rule's picks and the runner-up."""
        return self.scorer.top(self.pool, self.size + 1)

    def substitutes(self) -> Predicate:
        """The test for fresh elements that the rule would pick in a member's place."""
        return self.region.above(self.scorer, self.bar)

    def lower_bars(self) -> Iterator[Predicate]:
        """Ever weaker tests, which forget the region and beat ever lower members of the pool."""
        _, places = self.scorer.top(self.pool, len(self.pool))
        rank = self.size
        while rank < len(places):
            yield partial(self.scorer.beats, bar=places[rank])
            rank *= 4

    def bought(self, more: Iterable[Any] = ()) -> Copies:
        """The values of all picks, this round's included, and some more."""
        own = [pick.x for pick in self.picks]
        return self.region.bought([*own, *more])

    def select_held(self, renewal: Renewal) -> Step[None]:
        """Select those of the rule's picks that need no substitute."""
        for slot, place in zip(self.slots[: self.size], self.places, strict=False):
            position = self.pool.index.item(slot)
            if renewal.may_select(position):
                yield from self.select(self.pool.x(slot), place, position)

    def select(self, x: Any, place: Bar, position: int | None = None) -> Step[None]:
        """Select the element just observed, or the one at a position."""
        ticket = yield Select(position, score=place.score, bar=self.bar.score)
        self.picks.append(_Pick(place, ticket, x))

    def in_order(self) -> list[_Pick]:
        """The picks in the order in which the rule would make them."""
        return sorted(self.picks, reverse=True)

    def finish(self) -> None:
        """Give the region the picks, and cut it at the lowest."""
        for pick in self.in_order():
            self.region.add(pick.x, pick.ticket)
        lowest = min(self.picks).place
        if self.is_relaxed:  # Such a pick may rank low, and must not cut off the rest of the pool.
            lowest = self.places[: self.size][-1]
        self.region.cut(self.scorer, lowest)

    def rest_of_pool(self) -> Elements:
        """The next round's pool."""
        return self.pool.without(self.slots[: self.size])


class _DistinctBatch(_Batch):
    """A batch of distinct values. Copies of a pick leave the pool with it, and stay out."""

    @staticmethod
    def members(region: Region) -> Predicate:
        return Copies(region.xs).only_new(region.where)

    def top(self) -> tuple[list[int], list[Bar]]:
        return self.scorer.top_distinct(self.pool, self.size + 1)

    def substitutes(self) -> Predicate:
        # The runner-up stays in the pool, so its value is barred too.
        barred = self.bought(map(self.pool.x, self.slots[self.size :]))
        return barred.only_new(super().substitutes())

    def rest_of_pool(self) -> Elements:
        return self.pool[~self.scorer.beats(self.pool, self.bar)]


def _swapped(pool: Elements, slot: int, fresh: Elements) -> Elements:
    return join([pool[:slot], fresh, pool[slot + 1 :]])


def _favoured(picker: Picker, pool: Elements, picked: Picked, slot: int, fresh: Elements) -> bool:
    """Whether the rule would pick the element now, whatever it would have done earlier."""
    picker.rewind()
    return picker.next(_swapped(pool, slot, fresh), picked) == slot


def _first_only(passes: Callable[[Elements], bool]) -> Predicate:
    """A `where` for one element, from a costly test that takes elements one at a time."""

    def where(block: Elements) -> Array:
        mask = np.zeros(len(block), bool)
        for offset in range(len(block)):
            if passes(block[offset : offset + 1]):
                mask[offset] = True
                break
        return mask

    return where
