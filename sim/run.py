"""The result of one agent's run."""

import enum
from dataclasses import dataclass, field

from poolstream.agents.elements import Pair
from poolstream.sim.oracle.staff import Fate
from poolstream.sim.trace.events import Trace


class Ending(enum.StrEnum):
    """Why a run ended unfinished."""

    CAP = "cap"
    DEADLINE = "deadline"
    STREAM = "end of stream"
    INTERRUPT = "interrupt"
    TIME_LIMIT = "time limit"

    def __repr__(self) -> str:
        return repr(self.value)


@dataclass(frozen=True)
class Run:
    """What an agent got and what it cost.

    Attributes:
        output: The (x, y) that it kept. For an unfinished run, those answered by its end.
        bought: Every selection that was answered, discarded ones too.
        observed: The elements that went by while it watched, the paper's N_iter.
        missed: Those that went by while it did not.
        selected: Its selections, discarded ones too, the paper's N_sel.
        reason: Why it is unfinished: "cap", "deadline", "end of stream", "interrupt" or
            "time limit".
        fates: By ticket, why a selection got no response. It is in neither `output` nor `bought`.
    """

    agent: str
    output: list[Pair] = field(repr=False)
    bought: list[Pair] = field(repr=False)
    observed: int
    missed: int
    selected: int
    duration: float
    money: float
    reason: Ending | None
    notes: list[str]
    open_tickets: list[int]
    trace: Trace
    fates: dict[int, Fate] = field(default_factory=dict)
    why_not_exact: list[str] = field(default_factory=list)

    @property
    def exact(self) -> bool:
        """Whether its output is a draw from the pool rule's law.

        Under a deadline, a period or another limit it is not, even if this run finished.
        """
        return not self.why_not_exact

    @property
    def finished(self) -> bool:
        """Whether the agent came to its own end, and all that it kept was answered."""
        return self.reason is None
