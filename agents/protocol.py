"""The requests that an agent's generator yields. Agents do no input or output of their own.

A generator may return the tickets of its output in order. If it returns nothing, the output is
what it kept, in the order kept.
"""

import enum
from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

from poolstream.agents.elements import Array, Elements
from poolstream.agents.errors import ProtocolError
from poolstream.agents.ledger import Check

Predicate = Callable[[Elements], Array]
"""One boolean per element. Each must depend on that element alone: a block may hold the future."""


@dataclass(slots=True)
class Observe:
    """Watch the stream. The reply is the `n` elements, once the last has arrived.

    Only elements that pass `where` count. The request ends early at the first of those that
    passes `until`, or when `within` elements have gone by. `until` is shown them in order, and
    again only after it has raised, so its answer may depend on those before.

    The remaining fields change no result. `expect` is about how many elements will go by, and
    sizes the scans. A wait past `overdue` elements is implausible on an i.i.d. stream.
    `mark` holds numbers that the rule decided, which a journal compares on recovery. Traces record
    the `purpose`, "reference" or "pool", and may sample the `scores` of what goes by, and the `bar`
    in force. A bar that moves is a function, which gives one for each element.

    A request for the next element may have `wake`. The simulator then calls `wake(x)` as each
    element arrives, and replies with the first for which it is true. A live run does not call it.
    """

    n: int = 1
    where: Predicate | None = None
    until: Predicate | None = None
    within: int | None = None
    expect: int = 0
    overdue: int | None = None
    mark: tuple[float, ...] = ()
    purpose: str | None = None
    scores: Callable[[Elements], Array] | None = None
    bar: float | Callable[[Elements], Array] | None = None
    wake: Callable[[Any], Any] | None = None


@dataclass(slots=True)
class Select:
    """Buy a response for the element just observed. The reply is a ticket, at once.

    An earlier `element` may be named, by its position in the stream, while it is held. The pool
    agent may name any that it observed. A `tentative` selection is discarded unless a `Keep`
    follows. Traces record the element's `score`, and the `bar` that it had to beat. They may sample
    the `scores` of the held elements that it was chosen from. Agents leave `check` unset.
    """

    element: int | None = None
    tentative: bool = False
    score: float | None = None
    bar: float | None = None
    scores: Callable[[Elements], Array] | None = None
    check: Check | None = None


@dataclass(slots=True)
class Keep:
    """Put a tentative selection in the output."""

    ticket: int


@dataclass(slots=True)
class Await:
    """Wait for responses, while elements go by unseen. The reply lists them in this order."""

    tickets: Sequence[int]


@dataclass(slots=True)
class Peek:
    """Read the next `n` coming elements that pass `where`, at most `within` elements ahead.

    The reply also has their `times` and `feeds`. It is short where the lookahead channel's reach,
    the stream or the run ends first. Under a forecast, its values are not those that will come.
    """

    n: int
    where: Predicate | None = None
    within: int | None = None


@dataclass(slots=True)
class Held:
    """Ask which elements can still be selected. It takes no time.

    The reply is None on a stream that holds nothing. Otherwise it has a length, answers `in` for a
    position, and has a `stop`, the position of the next element.
    """


@dataclass(slots=True)
class Recall:
    """Read the newest `n` held elements that pass `where`, from position `start` on.

    It takes no time, and finds those too that went by unwatched.
    """

    n: int
    where: Predicate | None = None
    start: int = 0


@dataclass(slots=True)
class Unanswered:
    """Ask which of some tickets are still out. It takes no time, and the reply lists them."""

    tickets: Sequence[int]


@dataclass(slots=True)
class Remaining:
    """Ask how many elements are left in which to make so many `picks`. It takes no time.

    The reply is an `Outlook` up to the horizon, the deadline or the period's end, whichever is
    first. It is None if the run has none of those.
    """

    picks: int


class Outlook(NamedTuple):
    """What is left of a run. It is exact for a horizon in elements, and otherwise an estimate.

    Attributes:
        elements: The mean number still to come in time to be picked, and labelled by any deadline.
        spare: How many of them can safely go by. Below 0, the element in hand must be taken.
        picks: The picks to plan for. Where only acceptances count, the driver says how many.
    """

    elements: float
    spare: float
    picks: int

    @classmethod
    def exactly(cls, elements: int, picks: int) -> "Outlook":
        """The outlook if just so many elements will come."""
        return cls(max(elements, 0), spare=elements - picks, picks=picks)

    def after(self, count: int) -> "Outlook":
        """The outlook once so many more have gone by.

        Where the next pick is due soon, its `elements` are cut to the pace that this asks for.
        """
        spare = self.spare - count
        elements = min(self.elements - count, self.picks * (spare + 1))
        return Outlook(max(elements, 0), spare, self.picks)

    def sooner(self, other: "Outlook") -> "Outlook":
        """The outlook up to whichever of two ends comes first."""
        return Outlook(min(self.elements, other.elements), min(self.spare, other.spare), self.picks)


@dataclass(slots=True)
class Sample:
    """Ask the simulator for `n` independent draws from the stream's distribution, at no cost.

    They are not the elements that will come, and cannot be selected. `seed` decides the draws.
    """

    n: int
    seed: int = 0


@dataclass(slots=True)
class Attempt:
    """Start afresh. If the last attempt selected nothing, the agent has forgotten all of it.

    This lets a journal drop failed attempts.
    """


@dataclass(slots=True)
class Refit:
    """A fit comes next, and no element is in hand. A live stream need not wait for it."""


@dataclass(slots=True)
class Checkpoint:
    """`Agent.resume` can go on from what `state` returns, so a journal may drop what came before.

    It must make one fit, and then go on with the request that follows this one. `size` is
    about how many elements that state holds. If `resume` also `repeats_fits` of earlier rounds, the
    checkpoint is unused once a label that the episode started from has been corrected.
    """

    state: Callable[[], dict[str, Any]]
    size: int
    repeats_fits: bool = False


@dataclass(slots=True)
class Note:
    """Tell the user something about this run."""

    text: str


_NEW_POOL = "its picks stand, and the run went on from their labels with a new pool"


class Notes(enum.StrEnum):
    """The notes that poolstream itself makes. Each is a string, and prints as one.

    >>> [Notes.STOPPED]
    ['the rule stopped before the budget was spent']
    """

    RELAXED = "patience ran out, so this run is not exact"
    STOPPED = "the rule stopped before the budget was spent"
    COPIED = "new elements ran out, so copies of earlier picks were bought"
    NO_MODEL = "some picks had no model, as it needed more"
    UNSPENT = "a period ended before its budget was spent"
    OVERSPENT = "the agent asked for more labels than a period's budget, and was stopped"
    OVER_BUDGET = "the agent asked for more picks than its budget, and was stopped"
    WENT_BEYOND = "the agent made more picks than its budget"
    PRECISE = "the spot checks reached their precision, so no more labels were bought"
    RAN_OUT = "offers ran out before enough were accepted"
    DISAGREED = f"the journal's steps could not be repeated; {_NEW_POOL}"
    OVERDUE = f"a wait outlasted any that an i.i.d. stream gives; {_NEW_POOL}"
    INTERRUPTED = f"a run without a journal was interrupted; {_NEW_POOL}"
    SET_BACK = "a time lay far from the others, and the run's clock was set back"

    __repr__ = str.__repr__


Remark = Keep | Attempt | Refit | Checkpoint | Note
"""The requests that take no time and have no reply."""

Question = Held | Recall | Unanswered | Remaining | Sample
"""The requests that take no time and have a reply."""

Request = Observe | Select | Await | Peek | Question | Remark
T = TypeVar("T")
Step = Generator[Request, Any, T]
Steps = Step[Sequence[int] | None]


def observe_at(
    position: int, expect: int = 0, scores: Callable[[Elements], Array] | None = None
) -> Step[Elements]:
    """Let the stream go by up to an element seen by a peek."""
    seen: Elements = yield Observe(
        where=lambda block: block.index >= position, expect=expect, scores=scores
    )
    if seen.index[0] != position:
        raise ProtocolError(f"element {position} went by while the agent waited for a response")
    return seen


def select_and_wait(position: int | None = None) -> Step[Any]:
    """Select an element, by default the one just observed, and return its response."""
    ticket = yield Select(position)
    (response,) = yield Await([ticket])
    return response
