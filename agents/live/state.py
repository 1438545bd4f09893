"""Where a live run stands, apart from its tickets and its current episode's steps."""

import enum
from dataclasses import dataclass, field
from typing import NamedTuple


@dataclass(slots=True)
class Cursor:
    """What changes with every element. `now` never runs back, and is None before the first."""

    offered: int = 0
    observed: int = 0
    now: float | None = None
    is_callers_clock: bool = False


class Episode(NamedTuple):
    """An episode's `number` and `budget`, and the run's counts when it began."""

    number: int
    budget: int
    offered: int = 0
    observed: int = 0
    tickets: int = 0
    answers: int = 0
    kept: int = 0


@dataclass
class Plan:
    """The episodes begun so far, and the one that is `running`.

    `period` is the number of the current period, and `extra` the budget added to it or to the run.
    `stopped` says that the rule wants no more of that budget.
    """

    episodes: int = 0
    running: Episode | None = None
    period: int | None = None
    extra: int = 0
    stopped: bool = False


class Awaited(enum.StrEnum):
    ELEMENTS = "elements"
    LABELS = "labels"
    PERIOD = "period"
    NOTHING = "nothing"


@dataclass
class Wait:
    """What the run waits for, and the clock and the counts when it began to."""

    what: Awaited = Awaited.ELEMENTS
    tickets: list[int] = field(default_factory=list)
    since: float | None = None
    offered: int = 0
    observed: int = 0
    issued: int = 0
    stalled: bool = False
