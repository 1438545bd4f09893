"""The result of one agent's run."""

import enum
import statistics
from dataclasses import dataclass, field

from poolstream.agents.elements import Pair
from poolstream.agents.episodes.quality import Alarm, PeriodSummary, Quality, Scorecard
from poolstream.agents.errors import require_amount
from poolstream.agents.ledger import Ledger, Ticket
from poolstream.sim.oracle.staff import Fate
from poolstream.sim.trace.events import Trace

_ROUNDING = 1e-6
"""A response time is a difference of clock readings, and may be off by this share of itself."""


class Ending(enum.StrEnum):
    """Why a run ended before its agent did."""

    CAP = "cap"
    DEADLINE = "deadline"
    STREAM = "end of stream"
    INTERRUPT = "interrupt"
    TIME_LIMIT = "time limit"
    PRECISE = "precise enough"

    def __repr__(self) -> str:
        return repr(self.value)

    @property
    def is_normal(self) -> bool:
        """Whether the run did what it was for, and so counts as finished."""
        return self is Ending.PRECISE


@dataclass(frozen=True)
class Run:
    """What an agent got and what it cost.

    Attributes:
        output: The (x, y) that it kept. For an unfinished run, those answered by its end.
        bought: Every selection that was answered, discarded ones too.
        observed: The elements that went by while it watched, the paper's N_iter.
        missed: Those that went by while it did not.
        selected: Its selections, discarded ones too, the paper's N_sel.
        money: The prices of its selections, and its share of the staff's wages.
        reason: Why it is unfinished: "cap", "deadline", "end of stream", "interrupt" or
            "time limit". It is "precise enough" for a finished run that a monitor stopped.
        fates: By ticket, why a selection got no response. It is in neither `output` nor `bought`.
        queue_times: For each selection, the seconds that it waited for work on it to begin, at all
            its oracles together, up to the end of the run.
        response_times: For each selection, the seconds until its response; infinite if none came
            during the run.
        periods: The picks, labels and quality of each period.
        scorecard: Follows its spot checks.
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
    queue_times: list[float] = field(default_factory=list, repr=False)
    response_times: list[float] = field(default_factory=list, repr=False)
    periods: list[PeriodSummary] = field(default_factory=list, repr=False)
    scorecard: Scorecard = field(default=Scorecard(Ledger(), {}), repr=False, compare=False)

    @property
    def tickets(self) -> list[Ticket]:
        """Every selection, oldest first."""
        return self.scorecard.ledger.tickets

    @property
    def quality(self) -> Quality:
        """How good the model was, by the spot checks since the last alarm."""
        return self.scorecard.quality

    @property
    def alarms(self) -> list[Alarm]:
        """Each time that the spot checks showed the model to have become worse."""
        return self.scorecard.alarms

    @property
    def current_labels(self) -> list[Pair]:
        """Those of the labels that a fit should use: all but those from before an alarm."""
        return self.scorecard.current_labels

    @property
    def exact(self) -> bool:
        """Whether its output is a draw from the pool rule's law.

        Under a deadline, a period or another limit it is not, even if this run finished.
        """
        return not self.why_not_exact

    @property
    def finished(self) -> bool:
        """Whether the agent or a monitor brought it to an end, and all it kept was answered."""
        return self.reason is None or self.reason.is_normal

    @property
    def wait(self) -> float:
        """The mean seconds that a selection spent in the queue; 0 if there was none."""
        return statistics.fmean(self.queue_times or [0.0])

    def service_level(self, within: float) -> float:
        """The share of selections that were answered within so many seconds; 1 if there was none.

        One that got no response, for whatever reason, was not answered in time.
        """
        require_amount("within", within)
        on_time = [time <= within * (1 + _ROUNDING) for time in self.response_times]
        return statistics.fmean(on_time or [True])
