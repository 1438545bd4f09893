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

    `observed` elements went by while it watched (the paper's N_iter) and `missed` ones while it
    did not. `selected` includes discarded selections (N_sel), and `bought` has all of those that
    were answered. An unfinished run has a `reason`: "cap", "deadline", "end of stream",
    "interrupt" or "time limit". Its output is what had been kept and answered by then. `fates`
    says, by ticket, why a selection got no response; that is in neither `output` nor `bought`.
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
        return self.reason is None
