"""What spot checks say of a model: how good it is, and whether it has become worse.

All of it follows from the ledger, with the checks in the order of their tickets. So it does not
depend on the order in which labels come, and a correction can withdraw an alarm.
"""

import math
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from poolstream.agents.elements import Array, Pair, labelled
from poolstream.agents.estimate import METHODS, DriftingMean, Interval
from poolstream.agents.ledger import Ledger, State, Ticket, period_of

_LOOK_BACK = 300
"""A change is looked for among so many of the last checks."""

_EVIDENCE = 8.0
_EARLY = 160
"""The log of the evidence for an alarm. With no change, 1% of runs reach it in the early checks.

After those the bar rises with the square of their number, so that false alarms stay rare for ever.
"""

_DOUBT = 2.0
"""A change is put at the last place whose log evidence is this near the best."""

_LARGE = (0.5, 0.7, 0.9)
"""For the alarm, a quantity's misses are its errors above each of these quantiles in turn."""

_SCALE_CHECKS = 5
_CAP = 3
"""In the interval, an error counts as at most so many times the largest of the first few."""


class Quality(NamedTuple):
    """The `mean` over `count` spot checks, with a 95% interval that holds at all times.

    The `measure` is "accuracy", or for a quantity its mean absolute "error". `missing` checks have
    no label. The interval allows for any label that is still out, and leaves out lost ones.
    """

    mean: float | None
    lower: float
    upper: float
    count: int  # type: ignore[assignment]
    missing: int
    measure: str

    def __str__(self) -> str:
        if self.mean is None:
            return f"{self.measure} not known yet"
        style = ",.0f" if self.mean >= 1000 else ".3g"
        if self.measure == "accuracy":
            style = ".1%"
        interval = f"{self.lower:{style}} to {self.upper:{style}}"
        return f"{self.measure} {self.mean:{style}} ({interval}) on {self.count:,} spot checks"


class Alarm(NamedTuple):
    """The check `ticket`, picked at `time`, showed a drop. Fits use the tickets from `since` on."""

    ticket: int
    time: float | None
    since: int


class PeriodSummary(NamedTuple):
    """The period from `start`: its `picks`, the `labels` that are back, and its own `quality`."""

    start: float
    picks: int
    labels: list[Any]
    quality: Quality


class Scorecard:
    """Follows the spot checks in a ledger.

    Args:
        ledger: The run's ledger.
        limits: The rule's `label_limits`, which say whether labels are quantities.
        estimator: A key of `METHODS`, for a model that is fixed.
    """

    def __init__(self, ledger: Ledger, limits: Mapping[str, Any], estimator: str | None = None):
        self.ledger = ledger
        self._is_quantity = limits.get("task") == "regression"
        self._estimator = DriftingMean if estimator is None else METHODS[estimator]
        self._answers_read = 0
        self._numbers: list[int] = []
        self._losses: list[float] = []
        self._alarms: list[Alarm] = []
        self._latest: tuple[object, Quality] | None = None

    @property
    def alarms(self) -> list[Alarm]:
        """Each time that the model became worse, oldest first."""
        self._catch_up()
        return list(self._alarms)

    @property
    def quality(self) -> Quality:
        """That of the checks since the last alarm."""
        stage = (len(self.ledger.tickets), len(self.ledger.answers))
        if self._latest is None or self._latest[0] != stage:
            self._catch_up()
            self._latest = (stage, self._quality_of(self.ledger.tickets[self._last_alarm :]))
        return self._latest[1]

    @property
    def left_out(self) -> int:
        """How many of the oldest entries of the ledger's history fits leave out."""
        self._catch_up()
        if not self._alarms:
            return 0
        return len(self.ledger.known) + self._alarms[-1].since - 1

    @property
    def current_labels(self) -> list[Pair]:
        """The (x, y) that fits use."""
        ledger = self.ledger
        return labelled(ledger.history(len(ledger.tickets), len(ledger.answers))[self.left_out :])

    def periods(self, length: float, numbers: range) -> list[PeriodSummary]:
        """A summary of each of some periods."""
        picks = defaultdict(list)
        for ticket in self.ledger.tickets:
            if ticket.time is not None:
                picks[period_of(ticket.time, length)].append(ticket)
        summaries = []
        for number in numbers:
            tickets = picks[number]
            labels = [ticket.y for ticket in tickets if ticket.answered]
            quality = self._quality_of(tickets)
            summaries.append(PeriodSummary(number * length, len(tickets), labels, quality))
        return summaries

    @property
    def _last_alarm(self) -> int:
        return self._alarms[-1].ticket if self._alarms else 0

    def _catch_up(self) -> None:
        """Go through the checks again from the first whose label has changed."""
        tickets = self.ledger.tickets
        answers = self.ledger.answers[self._answers_read :]
        changed = [answer.ticket for answer in answers if tickets[answer.ticket - 1].check]
        if changed:
            first = min(changed)
            same = bisect_left(self._numbers, first)
            del self._numbers[same:], self._losses[same:]
            self._alarms = [alarm for alarm in self._alarms if alarm.ticket < first]
            for ticket in _judged(tickets[first - 1 :]):
                if ticket.answered:
                    self._add(ticket)
        self._answers_read += len(answers)

    def _add(self, ticket: Ticket) -> None:
        since_alarm = bisect_right(self._numbers, self._last_alarm)
        oldest = max(since_alarm, len(self._numbers) - _LOOK_BACK)
        self._numbers.append(ticket.ticket)
        self._losses.append(self._loss(ticket))
        losses = np.array(self._losses[oldest:])
        bars = np.quantile(losses, _LARGE) if self._is_quantity else np.zeros(1)
        at_each_bar = [evidence_of_rise(losses > bar) for bar in bars]
        evidence = np.logaddexp.reduce(at_each_bar) - math.log(len(bars))
        lateness = max((len(self._numbers) - since_alarm) / _EARLY, 1)
        if np.logaddexp.reduce(evidence) > _EVIDENCE + 2 * math.log(lateness):
            before = int(np.flatnonzero(evidence >= evidence.max() - _DOUBT)[-1]) + 1
            self._alarms.append(Alarm(ticket.ticket, ticket.time, self._numbers[oldest + before]))

    def _loss(self, ticket: Ticket) -> float:
        assert ticket.check is not None
        if self._is_quantity:
            return abs(float(ticket.check.prediction) - float(ticket.y))
        return float(ticket.check.prediction != ticket.y)

    def _quality_of(self, tickets: Sequence[Ticket]) -> Quality:
        checks = _judged(tickets)
        losses = np.array([self._loss(ticket) for ticket in checks if ticket.answered])
        out = sum(ticket.state is State.OPEN for ticket in checks)
        if self._is_quantity:
            measure = "error"
            values = losses
            lower, upper = self._error_interval(losses, out)
        else:
            measure = "accuracy"
            values = 1 - losses
            lower, upper = self._interval(values, 1.0, out)
        mean = float(values.mean()) if len(values) else None
        return Quality(mean, lower, upper, len(values), len(checks) - len(values), measure)

    def _error_interval(self, errors: Array, out: int) -> Interval:
        """An interval needs a bound on the values, and the first few errors give the scale for one.

        What the cap cuts off is added to the upper end.
        """
        if not errors.any():
            return Interval(0.0, math.inf)
        first, rest = np.split(errors, [max(_SCALE_CHECKS, int((errors > 0).argmax()) + 1)])
        if not len(rest):
            return Interval(0.0, math.inf)
        cap = _CAP * float(first.max())
        lower, upper = self._interval(np.minimum(rest, cap), cap, out)
        upper += float(np.maximum(rest - cap, 0).mean())
        mean = float(errors.mean())
        return Interval(min(lower, mean), max(upper, mean))

    def _interval(self, values: Array, high: float, out: int) -> Interval:
        """Hard elements may take longest, so each label that is `out` may be the worst or best."""
        intervals = []
        for unknown in (0.0, high) if out else (0.0,):
            estimator = self._estimator(0.0, high)
            estimator.update(np.append(values, np.full(out, unknown)))
            intervals.append(estimator.interval)
        return Interval(float(intervals[0].lower), float(intervals[-1].upper))


def evidence_of_rise(misses: Array) -> Array:
    """The log Bayes factor of a rise in the rate of misses after 1 check, after 2 and so on.

    >>> np.exp(evidence_of_rise(np.array([0, 0, 1, 1]))).round(2).tolist()
    [1.25, 3.33, 1.25]
    """
    from scipy.special import betaln

    def log_chance(missed: Any, checks: Any) -> Any:
        return betaln(missed + 1, checks - missed + 1)

    size = len(misses)
    total = misses.sum()
    count = np.arange(1, size)
    before = misses.cumsum()[:-1]
    apart = log_chance(before, count) + log_chance(total - before, size - count)
    is_rise = before * size < total * count
    return np.where(is_rise, apart - log_chance(total, size), -np.inf)


def _judged(tickets: Sequence[Ticket]) -> list[Ticket]:
    """The spot checks for which there was a model."""
    return [ticket for ticket in tickets if ticket.check and ticket.check.prediction is not None]
