"""Who answers selections, how fast, how well and at what price. `Desk` puts that to work."""

import enum
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from typing import Any, Final, NamedTuple

import numpy as np

from poolstream.agents.errors import InputError, is_number, require_amount, require_count
from poolstream.sim.oracle.shifts import HOUR, Shifts
from poolstream.sim.times import Law, Times

Respond = Callable[[Any, Any, np.random.Generator], Any]


class Fate(enum.StrEnum):
    """Why a selection got no response."""

    DECLINED = "declined"
    LEFT = "left the queue"
    LOST = "never answered"
    EXPIRED = "expired"
    TAKEN = "taken by another agent"


DECLINED: Final = Fate.DECLINED
"""Returned by a `respond` for an offer that is turned down, or an element that is screened out."""


@dataclass(frozen=True)
class Staff:
    """One person, or `count` who are alike. Whatever is left out is as the oracle has it.

    Work that is begun on duty is finished, even after the shift ends.

    Args:
        name: What traces and reports call them.
        shift: Such as "09:00-17:00" or "Mon-Fri 22:00-06:00". Time 0 is midnight on a Monday.
        label_time: Their speed; see `Oracle`.
        spread: As for `Oracle`.
        price: What each of their responses costs.
        hourly_wage: What each of them is paid for an hour on duty, busy or not.
        respond: Their skill, such as `LabelNoise(0.05, classes)`, in place of the oracle's.
        loss: The chance that they never send a response.
        count: How many such people there are.
    """

    name: str | None = None
    shift: str | Sequence[str] | None = None
    label_time: Law = None
    _: KW_ONLY
    spread: float | None = None
    price: float | None = None
    hourly_wage: float | None = None
    respond: Respond | None = None
    loss: float | None = None
    count: int = 1


class Team(NamedTuple):
    """Staff who are alike, with nothing left out."""

    name: str | None
    size: int
    shifts: Shifts
    times: Times
    price: float
    hourly_wage: float
    respond: Respond | None
    loss: float


@dataclass(frozen=True)
class Oracle:
    """People who answer from one queue, first come first served unless there is a `priority`.

    Args:
        annotators: How many selections can be answered at once.
        label_time: The seconds for one: a mean, a scipy distribution, a measured sample, or a
            function `(x, rng)`.
        spread: With a mean, the coefficient of variation of lognormal times; 0 fixes them.
        price: What each selection costs, unless it is declined or leaves the queue.
        respond: `respond(x, y, rng)` turns the stream's response into another, such as a noisy
            label, or into `DECLINED`. It must not depend on earlier selections.
        staff: People with shifts, speeds, prices or skills of their own, in place of `annotators`.
        hourly_wage: What each person is paid for an hour on duty during a run, beside any price.
            Agents that run at the same time split it equally.
        priority: The waiting selection with the highest `priority(x)` is served next, and the
            oldest among equals. Work that has begun is not interrupted.
        decline: The chance that a selection is declined at once, or a function of the element that
            gives that chance.
        max_wait: How long a selection stays in the queue, in any form that `label_time` has.
        loss: The chance that the work is done and paid for, but no response comes.
        expiry: The seconds after which the agent gives up on a response. Without it, the agent
            learns of a lost one when it would have come.
        refer: With several oracles, `refer(x, y)` says whether this one's response goes on to the
            next. By default all do.
    """

    annotators: int = 1
    label_time: Law = 0.0
    spread: float = 0.0
    price: float = 0.0
    respond: Respond | None = None
    _: KW_ONLY
    staff: Sequence[Staff] | None = None
    hourly_wage: float = 0.0
    priority: Callable[[Any], float] | None = None
    decline: float | Callable[[Any], float] = 0.0
    max_wait: Law = None
    loss: float = 0.0
    expiry: float | None = None
    refer: Callable[[Any, Any], bool] | None = None

    def __post_init__(self) -> None:
        require_count("annotators", self.annotators)
        require_amount("price", self.price)
        require_amount("hourly_wage", self.hourly_wage)
        if self.priority is not None and not callable(self.priority):
            raise InputError(f"priority must be a function of the element, not {self.priority!r}")
        if self.staff is not None:
            if self.annotators != 1:
                raise InputError("give staff or annotators, not both; staff take a count")
            if not self.staff or not all(isinstance(entry, Staff) for entry in self.staff):
                raise InputError("staff must list one or more Staff, or nobody is ever on duty")
        if not callable(self.decline):
            require_chance("decline", self.decline)
        if self.expiry is not None:
            require_amount("expiry", self.expiry, positive=True)
        for name, count in Counter(team.name for team in self.teams).items():
            if name is not None and count > 1:
                raise InputError(f"two of the staff are named {name!r}")
        self.patience  # noqa: B018 (It checks max_wait.)

    @cached_property
    def teams(self) -> list[Team]:
        """Its staff, or its annotators as one team."""
        return [self._team(entry) for entry in self.staff or [Staff(count=self.annotators)]]

    @cached_property
    def _usual_times(self) -> Times:
        """Shared by the teams that have no speed of their own."""
        return Times("label_time", self.label_time, self.spread)

    @cached_property
    def patience(self) -> Times | None:
        """How long a selection stays in the queue, if it ever leaves."""
        if self.max_wait is None:
            return None
        return Times("max_wait", self.max_wait, may_be_endless=True)

    @property
    def may_give_nothing(self) -> bool:
        """Whether a selection may end with no response."""
        by_people = any(team.loss or team.respond for team in self.teams)
        return bool(self.decline or self.patience or self.expiry or by_people)

    @property
    def size(self) -> int:
        """How many people there are."""
        return sum(team.size for team in self.teams)

    def wages(self, start: float, end: float) -> float:
        """What all its people are paid for their time on duty between two moments."""
        return sum(
            team.size * team.hourly_wage * team.shifts.seconds(start, end) / HOUR
            for team in self.teams
            if team.hourly_wage
        )

    def _team(self, staff: Staff) -> Team:
        def own(name: str) -> Any:
            value = getattr(staff, name)
            return getattr(self, name) if value is None else value

        require_count("a staff's count", staff.count)
        require_amount("spread", own("spread"))
        require_amount("price", own("price"))
        require_amount("hourly_wage", own("hourly_wage"))
        require_chance("loss", own("loss"))
        if staff.label_time is None and staff.spread is None:
            times = self._usual_times
        else:
            times = Times("label_time", own("label_time"), own("spread"))
        return Team(
            name=staff.name,
            size=staff.count,
            shifts=Shifts() if staff.shift is None else Shifts.parse(staff.shift),
            times=times,
            price=own("price"),
            hourly_wage=own("hourly_wage"),
            respond=own("respond"),
            loss=own("loss"),
        )


@dataclass(frozen=True)
class LabelNoise:
    """A `respond` that gives one of the other classes, uniformly, with probability `rate`."""

    rate: float
    classes: Sequence[Any]

    def __post_init__(self) -> None:
        if not 0 <= self.rate <= 1 or len(self.classes) < 2:
            raise InputError("label noise needs a rate from 0 to 1, and at least two classes")

    def __call__(self, x: Any, y: Any, rng: np.random.Generator) -> Any:
        others = [label for label in self.classes if label != y]
        wrong, which = rng.random(2)
        return others[int(which * len(others))] if wrong < self.rate else y


def require_chance(name: str, value: Any) -> None:
    """Raise `InputError` unless a value is a number from 0 to 1."""
    if not is_number(value) or not 0 <= value <= 1:
        raise InputError(f"{name} is a chance from 0 to 1, not {value!r}")
