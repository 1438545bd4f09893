"""All that a live run must know to go on after a crash, which is what its journal holds."""

import enum
import uuid
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from poolstream.agents.elements import Array, Pair
from poolstream.agents.episodes.chain import ChainState
from poolstream.agents.episodes.traffic import Traffic
from poolstream.agents.ledger import Ledger, Ticket
from poolstream.agents.live.clock import Clock
from poolstream.agents.live.element_type import ElementType
from poolstream.agents.live.journal.schema import VERSION
from poolstream.agents.live.recent import HeldElements, RecentIds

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
    """What changes with every element."""

    offered: int
    observed: int
    now: float | None
    is_callers_clock: bool


@dataclass
class RunState:
    """A live run without its rule. `read_journal` gives one.

    Attributes:
        settings: The agent's name and sizes, the seed, and any hold, period and expiry.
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
    def notes(self) -> list[str]:
        """What the user should know of the run."""
        return self.ledger.notes

    @property
    def cursor(self) -> Cursor:
        """How far the stream and the clock have got."""
        clock = self.clock
        return Cursor(self.ledger.position, self.ledger.observed, clock.now, clock.is_callers)
