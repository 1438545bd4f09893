"""The practical baseline: take an element if it scores well among recent ones."""

import math
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Any, Self

import numpy as np

from poolstream.agents.agent import BatchAgent, Cost, Role
from poolstream.agents.elements import NOTHING, Array, Elements, join
from poolstream.agents.errors import JournalMismatch
from poolstream.agents.protocol import Checkpoint, Held, Observe, Recall, Select, Step, Steps
from poolstream.agents.scoring.copies import Copies
from poolstream.agents.scoring.learning import Learning
from poolstream.agents.scoring.scorer import BOTTOM, Bar, Scorer

_GROWTH = 3
"""The window grows to so many times its first size, which steadies the bar."""

_WIDEST = 3
"""The share widens to at most so many times q/m, so that no burst of picks follows a gap."""


@dataclass(frozen=True)
class QuantileFilter(BatchAgent):
    """Select an element whose score is in the top share q/m of a window of recent ones. Not exact.

    It waits for each batch's labels, and then rescores the window with the new model. Picks keep
    the scores that they were picked with: a model is sure of what it has learned, so rescoring them
    would sink the bar. The share widens while picks are behind q in m, and narrows while they are
    ahead, so with any rule it observes a window and about m elements more.

    It passes copies of earlier picks, until m of them have come in a row. On a stream with a hold
    it first tries the best of the newest m held elements.

    >>> from poolstream.sim.demo import highest
    >>> QuantileFilter(highest, pool_size=500, budget=30).window
    100
    """

    uses_hold = True

    def __post_init__(self) -> None:
        super().__post_init__()
        self.utility()

    @property
    def name(self) -> str:
        return "quantile"

    @property
    def window(self) -> int:
        """The first window: enough for six elements in the top share, and at most the pool."""
        return min(self.pool_size, round(6 * self.pool_size / self.budget))

    @property
    def rank(self) -> int:
        """At first, a selected element ranks above the window's element of this rank."""
        return max(1, round(self.window * self.budget / self.pool_size))

    @property
    def role(self) -> Role:
        return Role.RIVAL

    def cost(self) -> Cost:
        return Cost(self.reference_size + self.window + self.pool_size, self.budget, "about")

    def cost_with_hold(self, held: float) -> Cost | None:
        return None if held else self.cost()

    def start(self, rng: np.random.Generator) -> Steps:
        reference = yield from self.observe_reference()
        learning = Learning(self.utility(), rng, reference)
        recent = yield Observe(self.window)
        window = _Window(self, recent, learning.bought())
        has_hold = (yield Held()) is not None
        return (yield from self._filter(learning, window, has_hold, is_watching=False))

    def resume(self, state: dict[str, Any]) -> Steps:
        learning = Learning.restored(self.utility(), state["learning"])
        window = _Window.restored(self, state["window"], learning)
        return (yield from self._filter(learning, window, state["has_hold"], is_watching=True))

    def _filter(
        self, learning: Learning, window: "_Window", has_hold: bool, *, is_watching: bool
    ) -> Steps:
        """Make the picks that are left. `is_watching` goes on in the middle of a wait."""

        def state() -> dict[str, Any]:
            return {"learning": learning.state(), "window": window.state(), "has_hold": has_hold}

        checkpoint = Checkpoint(state, self.reference_size + _GROWTH * self.window + self.budget)
        done = len(learning.xs) // min(self.round_size, self.budget)
        for size, labels in islice(self.rounds(), done, None):
            scorer = yield from learning.refit(labels)
            if scorer is None:
                break
            while len(window.batch) < size:
                pick = NOTHING
                if has_hold and not is_watching:
                    pick = yield from window.best_held(scorer)
                while not len(pick):
                    yield checkpoint
                    pick = yield from window.watch(scorer)
                place = scorer.place(pick)
                ticket = yield Select(
                    pick.index.item(0),
                    score=place.score,
                    bar=window.bar.score,
                    scores=scorer.scores,
                )
                window.took(pick, place, ticket)
                is_watching = False
            for x, ticket in window.batch:
                learning.add(x, ticket)
            window.batch = []
        return None


class _Window:
    """The recent elements that set the bar, and the picks that must not be made again.

    `batch` has the element and the ticket of each pick since the last fit, and `bar` is the
    last that was set.
    """

    def __init__(self, agent: QuantileFilter, recent: Elements, bought: Copies):
        self._agent = agent
        self._recent = recent
        self._bought = bought
        self._picks: dict[int, Bar] = {}  # By position, the place that each had when it was picked.
        self._rank = float(agent.rank)  # The bar's rank, in a window of the first size.
        self._copies_in_a_row = 0
        self.bar = BOTTOM
        self.batch: list[tuple[Any, int]] = []

    def state(self) -> list[Any]:
        """What a checkpoint stores."""
        picks = [[position, *place] for position, place in self._picks.items()]
        return [self._recent, self.batch, picks, self._copies_in_a_row, self._rank]

    @classmethod
    def restored(cls, agent: QuantileFilter, state: list[Any], learning: Learning) -> Self:
        """The window that had this `state`."""
        try:
            recent, batch, picks, copies_in_a_row, rank = state
        except ValueError:
            raise JournalMismatch("its checkpoint was of an earlier quantile filter") from None
        window = cls(agent, recent, learning.bought(x for x, _ in batch))
        window.batch = batch
        window._picks = {position: Bar(score, tag) for position, score, tag in picks}
        window._copies_in_a_row = copies_in_a_row
        window._rank = rank
        return window

    def best_held(self, scorer: Scorer) -> Step[Elements]:
        """The best of the newest m held elements, if it is over the bar."""
        held: Elements = yield Recall(self._agent.pool_size)
        self._slide(held[held.index > self._recent.index.item(-1)])
        held = held[self._barred.new(held.keys) & ~self._are_picks(held)]
        offsets, places = scorer.top(held, 1)
        if offsets and places[0] >= self._bar(scorer):
            return held[np.array(offsets)]
        return NOTHING

    def watch(self, scorer: Scorer) -> Step[Elements]:
        """The next element over the bar, if one comes before the bar is due to be set again."""
        agent = self._agent
        bar = self._bar(scorer)
        until = self._barred.only_new(partial(scorer.beats, bar=bar))
        stretch = math.ceil(agent.pool_size / agent.budget)
        seen: Elements = yield Observe(
            stretch, until=until, mark=(bar.score,), scores=scorer.scores, bar=bar.score
        )
        pick = seen[-1:]
        pick = pick[until(pick)]
        self._slide(seen)
        if self._barred is self._bought:
            self._copies_in_a_row += len(seen)
            if self._bought.new(seen.keys).any():
                self._copies_in_a_row = 0
        return pick

    def took(self, pick: Elements, place: Bar, ticket: int) -> None:
        """Record a selection, and narrow the share."""
        self.batch.append((pick.x(0), ticket))
        self._picks[pick.index.item(0)] = place
        self._bought.add(pick.x(0))
        self._rank = max(self._rank - 1, 1)

    @property
    def _barred(self) -> Copies:
        """The values to pass: earlier picks, until m copies have come in a row."""
        return self._bought if self._copies_in_a_row < self._agent.pool_size else Copies()

    def _are_picks(self, elements: Elements) -> Array:
        return np.fromiter(map(self._picks.__contains__, elements.index.tolist()), bool)

    def _slide(self, newer: Elements) -> None:
        """Add elements to the window, and widen the share by the picks that they were due."""
        agent = self._agent
        self._recent = join([self._recent, newer])[-_GROWTH * agent.window :]
        picks_due = len(newer) * agent.budget / agent.pool_size
        self._rank = min(self._rank + picks_due, _WIDEST * agent.rank)

    def _bar(self, scorer: Scorer) -> Bar:
        """A copy cannot be taken, so it must not hold the bar up."""
        recent = self._recent
        rank = round(self._rank * len(recent) / self._agent.window)
        is_pick = self._are_picks(recent)
        _, places = scorer.top(recent[self._barred.new(recent.keys) & ~is_pick], rank)
        places += [self._picks[position] for position in recent.index[is_pick].tolist()]
        self.bar = sorted(places)[-rank] if len(places) >= rank else BOTTOM
        return self.bar
