"""Swap: keep a virtual pool, and replace each pick by a fresh element that would do as well."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from typing import Any, NamedTuple, Self

import numpy as np

from poolstream.agents import theory
from poolstream.agents.agent import BatchAgent, Cost, Guarantee, Role
from poolstream.agents.elements import Array, Elements, join
from poolstream.agents.errors import RuleError, require_count
from poolstream.agents.protocol import (
    Await,
    Checkpoint,
    Held,
    Note,
    Notes,
    Observe,
    Predicate,
    Refit,
    Select,
    Step,
    Steps,
)
from poolstream.agents.rule import Picked, Utility
from poolstream.agents.scoring.contest import Contest, Limits
from poolstream.agents.scoring.copies import Copies
from poolstream.agents.scoring.held_pool import Renewal
from poolstream.agents.scoring.picker import Picker
from poolstream.agents.scoring.region import Region
from poolstream.agents.scoring.scorer import Bar, Scorer, runner_up
from poolstream.agents.seeds import Tape, draw_seed, generator

_FALSE_ALARMS = 0.01
"""The share of runs on an i.i.d. stream in which some wait is called overdue."""

NEEDLESS_RELAXING = 1e-6
"""The share of live runs on an i.i.d. stream that give up exactness, unless they wait for ever."""


@dataclass(frozen=True)
class Swap(BatchAgent):
    """Emulate any pool rule exactly, with exactly q selections.

    Observe m elements and select none. Whenever the rule asks for a slot, select a fresh element
    that has the law of the one in that slot. For a utility's single pick, each candidate takes a
    random seat in the pool, and is selected if it is then the best; see `Contest`. Otherwise the
    pick is the first element that in that slot would leave the earlier picks unchanged and be
    picked now. On a stream with a hold, a pick that is still held is selected as it is; see
    `Renewal`.

    A utility rule costs m elements for the pool, and m on average for each pick or batch. With
    `patience`, a wait of that many elements lowers the demands; the output is then within
    `theory.patience_distance` of the pool's law. The proofs are in docs/proofs.md.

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
        return replace(self, patience=self._longest_wait(NEEDLESS_RELAXING))

    def cost(self) -> Cost:
        if not isinstance(self.rule, Utility):
            bound = theory.swap_black_box_bound(self.pool_size, self.budget)
            return Cost(bound, self.budget, "at most")
        mean = self.reference_size + theory.swap_mean(self.pool_size, self.budget, self.round_size)
        return Cost(mean, self.budget, "exactly" if self.exact else "about")

    def cost_with_hold(self, held: float) -> Cost:
        if not held or not isinstance(self.rule, Utility):
            return self.cost()
        rounds = math.ceil(self.budget / self.round_size)
        least, most = theory.swap_elements(self.pool_size, rounds, self.reference_size, held)
        return Cost(most, self.budget, "exactly" if least == most else "at most")

    def elements_left(self, kept: int, observed: int, waited: int) -> float | None:
        if not isinstance(self.rule, Utility):
            return None
        waits = self.pool_size * math.ceil((self.budget - kept) / self.round_size)
        unobserved = self.reference_size + self.pool_size - observed
        if unobserved > 0:
            return waits + unobserved
        if self.round_size == 1:  # A geometric wait has no memory.
            return waits
        return waits + waited  # A batch that has waited long has a high bar.

    def start(self, rng: np.random.Generator) -> Steps:
        reference = yield from self.observe_reference()
        pool = yield Observe(self.pool_size, purpose="pool")
        held = yield Held()
        renewal = Renewal(held, self.pool_size, self.patience)
        if isinstance(self.rule, Utility):
            region = Region(self.rule, rng, reference)
            pool = pool.without([])  # A copy, as contests change it.
            return (yield from self._by_score(_Emulation(region, renewal, draw_seed(rng)), pool))
        return (yield from self._by_choice(Picker(self.rule, rng), pool, renewal))

    def resume(self, state: dict[str, Any]) -> Steps:
        yield Refit()
        region, scorer = Region.rebuilt(self.utility(), state["region"])
        renewal = Renewal.restored(state["renewal"], self.pool_size, self.patience)
        run = _Emulation(region, renewal, state["seed"])
        pool = yield from self._pick_by_contest(run, scorer, state["pool"], state["requests"])
        return (yield from self._by_score(run, pool))

    def _by_score(self, run: "_Emulation", pool: Elements) -> Steps:
        """Make the rounds that are left."""
        region = run.region
        renewal = run.renewal
        done = math.ceil(len(region.xs) / self.round_size)
        for size, labels in islice(self.rounds(), done, None):
            scorer = yield from region.refit(labels)
            if scorer is None:
                break
            if renewal.has_hold and len(pool):
                pool = yield from renewal.renewed(pool, self._members(region))
            if size == 1 and len(pool) and not renewal.holds_best(pool, scorer):
                pool = yield from self._pick_by_contest(run, scorer, pool)
            else:
                pool = yield from self._pick_batch(run, scorer, pool, size)
        return region.tickets

    def _members(self, region: Region) -> Predicate | None:
        """The test for elements that may join the pool."""
        if self.distinct_batches:
            return Copies(region.xs).only_new(region.where)
        return region.where

    def _pick_by_contest(
        self, run: "_Emulation", scorer: Scorer, pool: Elements, requests: int = 0
    ) -> Step[Elements]:
        """Select one fresh element in place of the pool's best. Return the next round's pool."""
        region = run.region
        # With a hold the clock renews the pool, so the wait must tell nothing of its scores.
        most = None if run.renewal.has_hold else theory.contestants(len(pool))
        contest = Contest(scorer, self._members(region), run.tape, len(region.xs), most)
        limits = Limits(self.pool_size, self._longest_wait(_FALSE_ALARMS), self.patience)

        def checkpoint(pool: Elements, requests: int) -> Checkpoint:
            size = self.reference_size + self.pool_size + self.budget
            return Checkpoint(partial(run.state, pool, requests), size, repeats_fits=True)

        pick, rest, bar = yield from contest.wait(pool, limits, requests, checkpoint)
        if len(pick):
            place = scorer.place(pick)
            ticket = yield Select(score=place.score, bar=bar, scores=scorer.scores)
            region.add(pick.x(0), ticket)
            region.cut(scorer, place)
        else:
            batch = _Batch(region, scorer, rest, size=1)
            pick = yield from self._relax_batch(batch)
            yield from batch.select(pick.x(0), scorer.place(pick))
            batch.finish()
            rest = batch.rest_of_pool()
        run.renewal.waited(pick, tells_of_pool=False)
        return rest

    def _pick_batch(
        self, run: "_Emulation", scorer: Scorer, pool: Elements, size: int
    ) -> Step[Elements]:
        """Select the pool's best, or substitutes for those that are gone. Return the next pool."""
        kind = _DistinctBatch if self.distinct_batches else _Batch
        batch = kind(run.region, scorer, pool, size)
        yield from batch.select_held(run.renewal)
        while len(batch.picks) < size:
            pick = yield from self._wait_above_bar(batch)
            run.renewal.waited(pick)
            yield from batch.select(pick.x(0), scorer.place(pick))
        batch.finish()
        return batch.rest_of_pool()

    def _wait_above_bar(self, batch: "_Batch") -> Step[Elements]:
        """Wait for a fresh element that can stand in for one of a batch's picks."""
        request = Observe(
            where=batch.substitutes(),
            within=self.patience,
            expect=2 * self.pool_size,
            overdue=self._longest_wait(_FALSE_ALARMS),
            mark=(*batch.slots, batch.bar.score),
            scores=batch.scorer.scores,
            bar=batch.bar.score,
        )
        if len(batch.picks) >= len(batch.slots):  # The pool has too few distinct values.
            request = Observe()
        pick: Elements = yield request
        if len(pick):
            return pick
        return (yield from self._relax_batch(batch))

    def _longest_wait(self, chance: float) -> int:
        return theory.swap_longest_wait(self.pool_size, self.budget, chance, self.round_size)

    def _relax_batch(self, batch: "_Batch") -> Step[Elements]:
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


class _Emulation:
    """What swap with a utility carries from round to round, besides its pool.

    Attributes:
        tape: The coins and the draws of its contests, which `seed` decides.
    """

    def __init__(self, region: Region, renewal: Renewal, seed: int):
        self.region = region
        self.renewal = renewal
        self.seed = seed
        self.tape = Tape(generator(seed, "contests"))

    def state(self, pool: Elements, requests: int) -> dict[str, Any]:
        """What a checkpoint stores, once a contest has made so many requests."""
        return {
            "region": self.region.history(),
            "renewal": self.renewal.state(),
            "seed": self.seed,
            "pool": pool,
            "requests": requests,
        }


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
        ticket = yield Select(
            position, score=place.score, bar=self.bar.score, scores=self.scorer.scores
        )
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
