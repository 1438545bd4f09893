"""All that a live run must know to go on after a crash, which is what its journal holds."""

import enum
import uuid
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from poolstream.agents.elements import Array, Pair
from poolstream.agents.episodes.chain import ChainState
from poolstream.agents.episodes.quality import Alarm, PeriodSummary, Quality, Scorecard
from poolstream.agents.episodes.traffic import Traffic
from poolstream.agents.ledger import Ledger, Ticket, period_of
from poolstream.agents.live.clock import Clock
from poolstream.agents.live.element_type import ElementType
from poolstream.agents.live.journal.schema import VERSION
from poolstream.agents.live.recent import HeldElements, RecentIds, Reservoir

Record = dict[str, Any]


class Awaited(enum.StrEnum):
    """What a run can wait for."""

    ELEMENTS = "elements"
    LABELS = "labels"
    PERIOD = "period"
    NOTHING = "nothing"


@dataclass
class CurrentWait:
    """What the run waits for, with the time and the ledger's counts when it began to."""

    what: Awaited = Awaited.ELEMENTS
    tickets: list[int] = field(default_factory=list)
    since: float | None = None
    offered: int = 0
    observed: int = 0
    issued: int = 0
    stalled: bool = False


@dataclass
class EpisodeMemory:
    """What serves only the running episode.

    Attributes:
        steps: The kind and the JSON of steps that have just been read, or are yet to be written.
        held: The elements that it can still select.
        block_end: The position after the last block that was offered to it.
    """

    steps: list[tuple[str, str]] = field(default_factory=list)
    held: HeldElements = field(default_factory=HeldElements)
    block_end: int = 0


class Cursor(NamedTuple):
    """How far the stream, the clock and the ledger have got. The defaults are a new run's."""

    offered: int = 0
    observed: int = 0
    now: float | None = None
    is_callers_clock: int = 0
    tickets: int = 0
    answers: int = 0


@dataclass
class RunState:
    """A live run without its rule. `read_journal` gives one.

    Attributes:
        settings: The agent's name and sizes, the seed, and any hold, period, expiry and checks.
        name: Unique to the run.
        first: The first element, in an array of one.
        about: What was given to `Live.describe`.
        versions: Of the libraries that last wrote the journal.
        version: The journal's format.
    """

    settings: Record
    name: str = field(default_factory=lambda: uuid.uuid4().hex[:12])
    ledger: Ledger = field(default_factory=Ledger)
    clock: Clock = field(default_factory=Clock)
    chain: ChainState = field(default_factory=ChainState)
    wait: CurrentWait = field(default_factory=CurrentWait)
    memory: EpisodeMemory = field(default_factory=EpisodeMemory)
    ids: RecentIds = field(default_factory=RecentIds)
    element_type: ElementType = field(default_factory=ElementType)
    traffic: Traffic = field(default_factory=Traffic)
    reservoir: Reservoir = field(default_factory=Reservoir)
    first: Array | None = None
    about: Record = field(default_factory=dict)
    versions: Record = field(default_factory=dict)
    version: int = VERSION

    @property
    def tickets(self) -> list[Ticket]:
        """Every selection, oldest first."""
        return self.ledger.tickets

    @property
    def labels(self) -> list[Pair]:
        """The starting labels, and the latest label of each ticket that has one."""
        return self.ledger.labels()

    @property
    def current_labels(self) -> list[Pair]:
        """Those of the labels that fits use: all but those from before an alarm."""
        return self._scorecard.current_labels

    @property
    def quality(self) -> Quality:
        """How good the model is, by the spot checks since the last alarm."""
        return self._scorecard.quality

    @property
    def alarms(self) -> list[Alarm]:
        """Each time that the spot checks showed the model to have become worse."""
        return self._scorecard.alarms

    def periods(self, last: int = 1000) -> list[PeriodSummary]:
        """The picks, labels and quality of each of the `last` periods, up to the current one."""
        current = self.chain.period
        if current is None:
            return []
        length = self.settings["period"]
        times = [ticket.time for ticket in self.tickets if ticket.time is not None]
        began = [current, self.chain.first_period, period_of(min(times), length) if times else None]
        first = min(number for number in began if number is not None)
        return self._scorecard.periods(length, range(first, current + 1)[-last:])

    @property
    def sample(self) -> Array:
        """A random sample of all that was offered, if the rule's model can learn from one."""
        return self.reservoir.elements()

    @property
    def notes(self) -> list[str]:
        """What the user should know of the run."""
        return self.ledger.notes

    @property
    def cursor(self) -> Cursor:
        """What a journal writes after every call."""
        ledger = self.ledger
        return Cursor(
            ledger.position,
            ledger.observed,
            self.clock.now,
            int(self.clock.is_callers),
            len(ledger.tickets),
            len(ledger.answers),
        )

    @property
    def _scorecard(self) -> Scorecard:
        limits = self.about.get("label_limits", {})
        return Scorecard(self.ledger, limits, self.settings.get("estimator"))
