"""What the agents share that spend their budget by a horizon. Each only says where its bar is.

An element is taken if it is at or above the bar, or if no more may go by. A wait is one request,
which ends at the first element that beats the lowest bar that could hold during it. That element
is then judged by the bar of its own moment. So where the elements to come are known in number, the
picks do not depend on how waits are cut up.
"""

import math
from dataclasses import asdict, dataclass
from functools import partial
from typing import Any, ClassVar

import numpy as np

from poolstream.agents.agent import Cost, LaggingAgent, Role
from poolstream.agents.elements import NOTHING, Array, Elements, join
from poolstream.agents.episodes.model import is_fixed
from poolstream.agents.protocol import (
    Checkpoint,
    Held,
    Observe,
    Outlook,
    Predicate,
    Recall,
    Remaining,
    Select,
    Step,
    Steps,
    Unanswered,
)
from poolstream.agents.scoring.learning import Learning
from poolstream.agents.scoring.scorer import BOTTOM, Bar, Scorer
from poolstream.agents.scoring.seen import NEWEST, Seen

TOP = Bar(math.inf, 2.0)
"""The place that no element beats."""

_MOST_LEAD = 1.0
"""How many picks ahead of an even pace a rule that learns may get."""

_MOST_LAG = 2.0
"""How many picks behind that pace it may fall."""

_WORTH_A_FIT = 0.05
"""A model is refitted once the new labels are this share of those that it started from."""

_LONGEST_WAIT = 20_000
"""The most elements in one request, which bounds the memory that its reply takes."""


@dataclass(frozen=True)
class HorizonAgent(LaggingAgent):
    """An agent that makes all of its picks by a horizon, a deadline or the end of a period.

    Elements go on coming while a label is out, so it does not wait for one. Each fit has the labels
    that are back. Where the run has no such end, the horizon is `pool_size` observed elements, and
    it waits for labels as `lag` says.

    It passes copies of earlier picks, unless nothing else is left to take. If the end is too near
    for a whole reference sample, it begins with part of one, and adds elements that it has passed.
    """

    uses_hold: ClassVar[bool] = True

    def __post_init__(self) -> None:
        super().__post_init__()
        self.utility()

    def pacer(self, learning: Learning) -> "Pacer":
        """The state and the decisions of one run."""
        raise NotImplementedError

    @property
    def role(self) -> Role:
        return Role.RIVAL

    @property
    def meets_horizon(self) -> bool:
        return True

    def cost(self) -> Cost:
        return Cost(self.reference_size + self.pool_size, self.budget, "about")

    def default_cap(self) -> int:
        """Its horizon ends every run, and may be far longer than its pool."""
        return 10**15

    def start(self, rng: np.random.Generator) -> Steps:
        reference = yield from self.observe_reference()
        pacer = self.pacer(Learning(self.utility(), rng, reference))
        yield from pacer.prepare(rng)
        if (yield from pacer.fit()):
            yield from pacer.run(in_hand=NOTHING)
        return None

    def observe_reference(self) -> Step[Array | None]:
        """It is read in parts, since a guess at the traffic may turn out far too high."""
        outlook = (yield Remaining(self.budget)) if self.reference_size else None
        if outlook is None:
            return (yield from super().observe_reference())
        size = min(self.reference_size, _room_for_reference(outlook, taken=0))
        sample = NOTHING
        while len(sample) < size:
            count = min(len(sample) // 4 + 1, size - len(sample))
            sample = join([sample, (yield Observe(count, purpose="reference"))])
            room = _room_for_reference((yield Remaining(self.budget)), taken=len(sample))
            if len(sample) > 1.5 * room:
                break
        return sample.xs if len(sample) else None

    def resume(self, state: dict[str, Any]) -> Steps:
        pacer = self.pacer(Learning.restored(self.utility(), state["learning"]))
        pacer.restore(state)
        if (yield from pacer.fit()):
            size, bar, takes_copy = state["wait"]
            in_hand = yield from pacer.watch(size, Bar(*bar), takes_copy=takes_copy)
            yield from pacer.run(in_hand)
        return None


def _room_for_reference(outlook: Outlook, taken: int) -> int:
    """The most elements that a reference may have, once it has `taken` some."""
    return int(min((outlook.spare + taken) / 2, (outlook.elements + taken) / 4))


@dataclass
class Tally:
    """A run's counts.

    Attributes:
        observed: The elements that it has seen, besides a reference sample.
        observed_at_pick: That count at its last pick.
        copies_in_a_row: How many of the last elements were copies of picks.
        longest_gap: The most elements that have gone by unseen at once, as during a slow fit.
        labels: The labels that the last fit had.
        picks: The picks that had been made by then.
        has_horizon: Whether the driver knows of an end. If not, the pool size is the horizon.
    """

    observed: int = 0
    observed_at_pick: int = 0
    copies_in_a_row: int = 0
    longest_gap: int = 0
    labels: int = 0
    picks: int = 0
    has_horizon: bool = False


class Pacer:
    """One run of a `HorizonAgent`. Subclasses write `bar`."""

    scorer: Scorer

    def __init__(self, agent: HorizonAgent, learning: Learning):
        self.agent = agent
        self.learning = learning
        self.seen = Seen(learning.bought(), best=100 + agent.budget)
        self.tally = Tally()
        self._labels_for_a_fit = 0.0
        self._learns = False
        if hasattr(agent.rule, "learner"):
            self._learns = not is_fixed(agent.rule)
            self._labels_for_a_fit = _WORTH_A_FIT * len(agent.rule.known)

    def bar(self, outlook: Outlook, ahead: int) -> Bar:
        """The bar for the element just seen, or else the lowest for any of the next `ahead`."""
        raise NotImplementedError

    def prepare(self, rng: np.random.Generator) -> Step[None]:
        """Whatever must be done once, before the first fit."""
        yield from ()

    def look(self, outlook: Outlook) -> Step[None]:
        """Whatever must be done before `bar` is asked, each time that the stream has moved on."""
        yield from ()

    def longest_wait(self, outlook: Outlook) -> float:
        """How many elements may go by before it looks again. The outlook may be an estimate."""
        between_picks = outlook.elements / outlook.picks
        return min(outlook.spare / 4, between_picks / 2, self.tally.observed + 1, _LONGEST_WAIT)

    def state(self) -> dict[str, Any]:
        """What a checkpoint stores."""
        return {
            "learning": self.learning.state(),
            "seen": self.seen.state(),
            "tally": asdict(self.tally),
        }

    def restore(self, state: dict[str, Any]) -> None:
        """Go back to a `state`, whose `learning` it has already."""
        self.seen = Seen.restored(self.learning.bought(), state["seen"])
        self.tally = Tally(**state["tally"])

    def run(self, in_hand: Elements) -> Step[None]:
        """Make the picks that are left. `in_hand` is the element just seen, if that may be one."""
        while True:
            outlook = yield from self.outlook()
            yield from self.look(outlook)
            has_picked = yield from self._pick(outlook, in_hand)
            in_hand = NOTHING
            if len(self.learning.xs) == self.agent.budget:
                return
            if (yield from self._is_fit_due(outlook)):
                self._add_to_reference()
                if not (yield from self.fit()):
                    return
            elif not has_picked:
                in_hand = yield from self._wait(outlook)

    def outlook(self) -> Step[Outlook]:
        """What is left of the horizon, and of the budget."""
        picks = self.agent.budget - len(self.learning.xs)
        outlook: Outlook | None = yield Remaining(picks)
        self.tally.has_horizon = outlook is not None
        if outlook is None:
            return Outlook.exactly(self.agent.pool_size - self.tally.observed, picks)
        return outlook

    def fit(self) -> Step[bool]:
        """Train the rule, and say whether it goes on."""
        scorer = yield from self.learning.refit(self.tally.labels)
        if scorer is None:
            return False
        self.scorer = scorer
        self.seen.rescore(scorer)
        self.tally.picks = len(self.learning.xs)
        return True

    def watch(self, size: int, bar: Bar, *, takes_copy: bool) -> Step[Elements]:
        """The first of so many elements that beats a bar, if one does."""
        until: Predicate = partial(self.scorer.beats, bar=bar)
        if not takes_copy:
            until = self.seen.bought.only_new(until)
        block: Elements = yield Observe(
            size,
            until=until,
            within=size,
            mark=(bar.score,),
            scores=self.scorer.scores,
            bar=bar.score,
        )
        if not len(block):  # Other agents took them all.
            return NOTHING
        tally = self.tally
        if tally.observed:
            gap = block.index.item(0) - self.seen.last_position - 1
            tally.longest_gap = max(tally.longest_gap, gap)
        tally.observed += len(block)
        tally.copies_in_a_row += len(block)
        if self.seen.add(block, self.scorer):
            tally.copies_in_a_row = 0
        last = block[-1:]
        return last[until(last)]

    def _pick(self, outlook: Outlook, in_hand: Elements) -> Step[bool]:
        """Select the best that can still be selected, if that is good enough."""
        held = None
        if self.agent.uses_hold:
            held = yield Held()
        if not (held or len(in_hand)):
            return False
        bar = self._bar_or_bottom(outlook, ahead=0)
        pick, place = self.seen.best_of(held or in_hand.index.tolist(), bar)
        if held and self._has_missed_any(before=held.stop):
            pick, place = yield from self._or_best_missed(pick, max(place, bar), held.stop)
        if not len(pick) and len(in_hand) and self._takes_copy(outlook):
            pick = in_hand
            place = self.scorer.place(pick)
        if not len(pick) or (bar != BOTTOM and self._is_too_soon(pick, outlook)):
            return False
        ticket = yield Select(
            pick.index.item(0), score=place.score, bar=bar.score, scores=self.scorer.scores
        )
        self.learning.add(pick.x(0), ticket)
        self.seen.took(pick)
        self.tally.observed_at_pick = self.tally.observed
        return True

    def _has_missed_any(self, before: int) -> bool:
        is_behind = before > self.seen.last_position + 1
        return bool(self.tally.observed and (self.tally.longest_gap or is_behind))

    def _or_best_missed(self, pick: Elements, place: Bar, stop: int) -> Step[tuple[Elements, Bar]]:
        """A pick and its place, unless a held element that went by unseen beats that.

        Those never join the sample, as what stays longest may be unlike the rest of the stream.
        """
        ranked = self.seen.elements.index

        def is_better(block: Elements) -> Array:
            passes = ~np.isin(block.index, ranked)  # The others need not be scored again.
            passes[passes] = self.scorer.beats(block[passes], place)
            return passes

        start = max(stop - NEWEST, ranked.item(0))  # After any reference.
        better: Elements = yield Recall(NEWEST, self.seen.bought.only_new(is_better), start)
        if not len(better):
            return pick, place
        (best,), (its_place,) = self.scorer.top(better, 1)
        return better[best : best + 1], its_place

    def _is_too_soon(self, pick: Elements, outlook: Outlook) -> bool:
        """A rule that learns finds new favourites after each refit, so its pace is held even.

        It may be a little ahead, but not for an element that it passed before the refit.
        """
        if self.seen.changed_at < 0:
            return False
        lead = _MOST_LEAD if pick.index.item(0) > self.seen.changed_at else 0
        made = len(self.learning.xs)
        elapsed = self.tally.observed / (self.tally.observed + outlook.elements)
        return made + 0.5 - lead > elapsed * (made + outlook.picks)

    def _is_fit_due(self, outlook: Outlook) -> Step[bool]:
        """Count the labels for the next fit. Those that are back go first in the history."""
        tally = self.tally
        learning = self.learning
        labels = max(len(learning.xs) - self.agent.lag + 1, 0)
        if tally.has_horizon:
            if tally.longest_gap and outlook.spare <= 2 * tally.longest_gap:
                return False  # A fit could take the time that the picks need.
            out = yield Unanswered(learning.tickets[tally.labels :])
            labels = len(learning.xs) - len(out)
            if labels - tally.labels < self._labels_for_a_fit:
                labels = tally.labels
            if out and labels > tally.labels:
                order = np.argsort([ticket in out for ticket in learning.tickets], kind="stable")
                learning.xs = [learning.xs[offset] for offset in order]
                learning.tickets = [learning.tickets[offset] for offset in order]
        has_new_labels = labels > tally.labels
        tally.labels = labels
        return has_new_labels or (self.agent.rule.reads_pending and len(learning.xs) > tally.picks)

    def _add_to_reference(self) -> None:
        """The elements leave the ranked sample, since a rule may favour its own reference."""
        reference = self.learning.reference
        parts = [] if reference is None else [reference]
        size = sum(map(len, parts))
        count = min(self.agent.reference_size - size, len(self.seen.elements) // 2)
        if count > 0 and (count >= size or size + count == self.agent.reference_size):
            self.learning.reference = np.concatenate([*parts, self.seen.take_oldest(count).xs])

    def _wait(self, outlook: Outlook) -> Step[Elements]:
        tally = self.tally
        hurried = self._hurried(outlook)
        # Once a pick is overdue, the bar can fall no further during a wait.
        longest = self.longest_wait(hurried if hurried.spare >= 0 else outlook)
        if tally.has_horizon and tally.labels < len(self.learning.xs):
            # It then notices a label within twice the time that the label took.
            longest = min(longest, tally.observed - tally.observed_at_pick)
        size = max(int(longest), 1)
        bar = self._bar_or_bottom(outlook, ahead=size)
        takes_copy = self._takes_copy(outlook.after(size))
        if tally.has_horizon and not tally.observed:
            # A live period begins only with this element, so the outlook before it must not count.
            bar = BOTTOM
            takes_copy = True

        def state() -> dict[str, Any]:
            return self.state() | {"wait": [size, list(bar), takes_copy]}

        yield Checkpoint(state, self.agent.reference_size + NEWEST + self.agent.budget)
        return (yield from self.watch(size, bar, takes_copy=takes_copy))

    def _bar_or_bottom(self, outlook: Outlook, ahead: int) -> Bar:
        """Anything new will do once the new elements to come may be fewer than the picks left."""
        share = self.seen.share_new
        needed = outlook.picks + 3 * math.sqrt(outlook.picks * (1 - share))
        if (outlook.spare - ahead + outlook.picks) * share < needed:
            return BOTTOM
        return self.bar(self._hurried(outlook), ahead)

    def _hurried(self, outlook: Outlook) -> Outlook:
        """The next pick has an end of its own, so that a rule that learns never falls far behind.

        Under drift, nothing may beat the early elements again until the horizon forces the picks.
        """
        if not self._learns and self.seen.changed_at < 0:
            return outlook
        made = len(self.learning.xs)
        observed = self.tally.observed
        due = (made + 0.5 + _MOST_LAG) / (made + outlook.picks) * (observed + outlook.elements)
        return outlook._replace(spare=min(outlook.spare, due - observed - 1))

    def _takes_copy(self, outlook: Outlook) -> bool:
        """A stream with no end may yet bring something new, until m copies have come in a row."""
        if self.tally.has_horizon:
            return outlook.spare < 0
        return self.tally.copies_in_a_row >= self.agent.pool_size
