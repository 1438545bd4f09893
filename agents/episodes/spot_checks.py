"""Spot checks: random elements, on which the model is judged before their labels are bought.

They are made in the gaps of the agent's requests to observe, and after its last pick. The agent
never sees a checked element, and which elements are checked depends on none of their values. So on
an i.i.d. stream the agent still sees an i.i.d. stream, and its picks keep their law.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np

from poolstream.agents.agent import Agent, Setting
from poolstream.agents.elements import NOTHING, Array, Elements
from poolstream.agents.episodes.episode import Episode
from poolstream.agents.episodes.model import is_fixed, learner_of
from poolstream.agents.episodes.watch import Watch
from poolstream.agents.errors import InputError, require_amount
from poolstream.agents.estimate import METHODS
from poolstream.agents.ledger import Check
from poolstream.agents.protocol import (
    Notes,
    Observe,
    Outlook,
    Recall,
    Remaining,
    Select,
    Step,
    Steps,
)
from poolstream.agents.seeds import Tags

_LONGEST_GAP = 250_000
"""The most coins that are tossed at once."""

_LULL = 8
"""By the time an element comes, so many that were expected before it may have failed to."""


@dataclass(frozen=True)
class SpotChecks:
    """How a run measures its model. Where this is asked for, the share alone will do.

    Args:
        share: The part of the budget that goes to random elements, from 0 to 1.
        precision: End the picks once the interval's (upper - lower) / (upper + lower) is this.
        estimator: For a trained model that learns no more, a key of `estimate.METHODS`.
    """

    share: float = 0
    precision: float | None = None
    estimator: str | None = None

    def __post_init__(self) -> None:
        share = self.share
        if isinstance(share, bool) or not (isinstance(share, Real) and 0 <= float(share) <= 1):
            raise InputError(f"spot_checks is a share of the budget, from 0 to 1, not {share!r}")
        if self.precision is not None:
            require_amount("precision", self.precision, positive=True)
        if self.estimator not in (None, *METHODS):
            raise InputError(f"the estimator is one of {', '.join(METHODS)}: {self.estimator!r}")
        if not share and (self.precision or self.estimator):
            raise InputError("a precision or an estimator needs spot checks")

    def count(self, budget: int, period: int | None) -> int:
        """The checks in a budget. Periods take turns at a fraction of one."""
        checks = self.share * budget
        if period is None:
            return max(round(checks), 1) if checks else 0
        whole, fraction = divmod(round(checks, 9), 1)
        return int(whole + (period + 1) * fraction // 1 - period * fraction // 1)


def spot_checks_for(agent: Agent, given: "float | SpotChecks | None") -> SpotChecks:
    """What a user gave, with its estimator settled. It raises if the agent cannot have it."""
    checks = given if isinstance(given, SpotChecks) else SpotChecks(0 if given is None else given)
    if not checks.share:
        return checks
    if agent.setting is not Setting.STREAM:
        raise InputError(
            f"spot checks take elements from the stream as they come, and {agent.name} is a"
            f" {agent.setting.value} agent"
        )
    if learner_of(agent.rule) is None:
        raise InputError(f"spot checks measure a model, and the rule {agent.rule.name!r} has none")
    if is_fixed(agent.rule):
        return replace(checks, estimator=checks.estimator or "auto")
    if checks.estimator:
        raise InputError(
            f"the estimator {checks.estimator!r} needs a trained model that learns no more"
        )
    return checks


class CheckedEpisode(Episode):
    """An episode with `start.checks` spot checks. They are kept, as the agent's picks are.

    The next check follows from the position and the ledger, so a checkpoint stores nothing of it.

    Attributes:
        is_precise: Whether the checks have reached their precision, which ends all picks.
        predict: What the model now says of an element.
        coins: A uniform number for each position.
    """

    is_precise: Callable[[], bool]
    predict: Callable[[Any], Any]
    coins: Tags
    _is_agent_stopped = False

    def follow(self, steps: Steps) -> None:
        tickets = self.ledger.tickets[self.start.tickets :]
        self.checked = [ticket.position for ticket in tickets if ticket.check]
        self.steps = self._with_checks(steps)

    def _select(self, request: Select) -> int | None:
        if self.is_precise():
            self._stop(Notes.PRECISE)
            return None
        return super()._select(request)

    def _stop(self, why: Notes) -> None:
        """An agent that is stopped for its budget does not take the checks with it."""
        super()._stop(why)
        self._is_agent_stopped = True
        self.has_ended = why is Notes.PRECISE or not self._left

    @property
    def _left(self) -> int:
        return self.start.checks - len(self.checked)

    def _with_checks(self, steps: Steps) -> Steps:
        order = None
        if self.start.checks < self.start.budget:
            order = yield from self._beside(steps)
        while self._left:
            if gap := (yield from self._gap()):
                yield Observe(where=_none, within=gap)
            else:
                yield from self._check_by_chance(Observe())
        if order is None:
            return None
        return [*order, *(number for number in self.kept if self.ledger.find(number).check)]

    def _beside(self, steps: Steps) -> Steps:
        """Pass the agent's requests on, with the checks hidden from it."""
        reply: Any = None
        while not self._is_agent_stopped:
            try:
                request = steps.send(reply)
            except StopIteration as end:
                return end.value  # type: ignore[no-any-return]
            match request:
                case Observe() if self._left:
                    reply = yield from self._observe(request)
                case Remaining(picks) if picks > 0:
                    reply = yield Remaining(picks + self._left)
                    if reply is not None:
                        elements = max(reply.elements - self._left, 0)
                        reply = Outlook(elements, reply.spare, picks)
                case Recall():
                    reply = yield self._without_checked(request)
                case _:
                    reply = yield request
        return None

    def _observe(self, request: Observe) -> Step[Elements]:
        """Serve a request in parts, with checks between them."""
        watch = self.whole_watch = Watch(request)
        one = Observe(purpose=request.purpose, scores=request.scores, bar=request.bar)
        while not watch.done:
            gap = None
            if self._left:
                gap = yield from self._gap()
            if gap != 0:
                start = self.ledger.position
                part = yield watch.next_part(gap)
                watch.add_part(part, self.ledger.position - start)
            elif len(unchecked := (yield from self._check_by_chance(one))):
                watch.advance(unchecked)
        self.whole_watch = None
        return watch.reply()

    def _gap(self) -> Step[int]:
        """How many elements may go by, as their coins rule out a check however the traffic goes."""
        expected = yield from self._to_come()
        passed = self.ledger.position - self.start.offered
        size = int(min(expected / self._left / 2, passed, _LONGEST_GAP)) + 1
        coins, _ = self.coins.at(self.ledger.position, size)
        may_be_checked = coins * (expected / 4 - _LULL) < self._left
        return int(may_be_checked.argmax()) if may_be_checked.any() else size

    def _check_by_chance(self, request: Observe) -> Step[Elements]:
        """Observe an element, and return it unless it is checked.

        With k checks left and r elements expected after it, its chance is k / (r + 1). So all are
        as likely, whether r is known or the mean of a Poisson count. An r from before the element
        came would be too high after a lull, and late elements would be checked too seldom.
        """
        element: Elements = yield request
        position = element.index.item(0)
        expected = yield from self._to_come()
        (coin,), _ = self.coins.at(position, 1)
        if coin * (expected + 1) >= self._left:
            return element
        yield Select(check=Check(self.predict(element.x(0))))
        self.checked.append(position)
        return NOTHING

    def _to_come(self) -> Step[float]:
        outlook: Outlook | None = yield Remaining(self._left)
        if outlook is not None:
            return outlook.elements
        passed = self.ledger.position - self.start.offered
        return max(self._expected_elements() - passed, 0)

    def _expected_elements(self) -> int:
        """The stretch that the checks are spread over, where the run has no end of its own."""
        cost = self.agent.cost()
        if cost is None or cost.kind == "at most" or self.start.checks == self.start.budget:
            return self.agent.pool_size
        return int(cost.observed) + self.start.checks

    def _without_checked(self, request: Recall) -> Recall:
        checked = np.array(self.checked)

        def where(block: Elements) -> Array:
            is_unchecked = ~np.isin(block.index, checked)
            if request.where is None:
                return is_unchecked
            return np.asarray(is_unchecked & request.where(block))

        return replace(request, where=where)


def _none(block: Elements) -> Array:
    return np.zeros(len(block), bool)
