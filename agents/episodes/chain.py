"""A run as a chain of episodes: how much may be spent, when one begins, and what it starts from.

A run without periods is usually one episode. With periods, each has an episode with a new pool and
a new budget, which starts from all the labels so far. Given those, it is within P(unfinished) of
the pool's law. Its regions and scorers end with it, so the work for a pick does not grow with the
run, and the next pool follows any drift.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

from poolstream.agents.agent import Agent
from poolstream.agents.episodes.episode import Driver, Episode, EpisodeStart
from poolstream.agents.errors import InputError, require_amount
from poolstream.agents.ledger import Ledger, State, Ticket
from poolstream.agents.protocol import Notes
from poolstream.agents.seeds import episode_seed, generator


@dataclass
class ChainState:
    """Where a chain stands. A journal stores this.

    Attributes:
        episodes: The number of the next episode.
        running: The episode that is running, if one is.
        period: The number of the current period; see `period_of`.
        extra: The budget that was added to this period, or to a run without periods.
        stopped: Whether the rule wants no more of that budget.
    """

    episodes: int = 0
    running: EpisodeStart | None = None
    period: int | None = None
    extra: int = 0
    stopped: bool = False


@dataclass
class Episodes:
    """The episodes of one run. The driver says when a period begins, and runs each episode.

    Args:
        agent: The agent as the user gave it.
        ledger: The run's ledger.
        seed: The run's seed.
        period: The seconds after which the budget renews, if it does.
        state: Where it stands.
        adapt: Makes any change that the driver wants in an episode's agent.
        may_lose_labels: Whether a response may be `NO_LABEL`, which the rule must never see.
        purpose: Names the agent's randomness, beside the seed.
    """

    agent: Agent
    ledger: Ledger
    seed: int
    period: float | None
    state: ChainState
    adapt: Callable[[Agent], Agent]
    may_lose_labels: bool = True
    purpose: str = "agent"

    def __post_init__(self) -> None:
        self._count_period()

    @property
    def allowance(self) -> int:
        """The picks that are left, of the period or of the run."""
        spent = self.ledger.kept if self.period is None else self._tickets_of_period()
        return self.agent.budget + self.state.extra - len(spent)

    @property
    def wants_more(self) -> bool:
        """Whether there is budget that an episode would spend."""
        has_begun = self.period is None or self.state.period is not None
        return has_begun and not self.state.stopped and self.allowance > 0

    def owed(self) -> list[int]:
        """The open tickets that the next episode waits for. Those of earlier periods are not."""
        if self.period is None:
            return sorted(self.ledger.unanswered(self.ledger.kept))
        return [ticket.ticket for ticket in self._tickets_of_period() if ticket.state is State.OPEN]

    def new_period(self, now: float) -> int | None:
        """The number of the period at a time, unless that is the current one."""
        if self.period is None or period_of(now, self.period) == self.state.period:
            return None
        return period_of(now, self.period)

    def turn(self, period: int) -> None:
        """Begin a period. An episode that is still running is dropped."""
        state = self.state
        if state.period is not None:
            # A period in which nothing happened has its seed too, as on a driver that has a timer.
            state.episodes += max(period - state.period - 1, 0)
            if state.running is not None:
                self.ledger.note(Notes.UNSPENT)
        if state.period is not None or self.ledger.tickets:
            state.extra = 0
        state.period = period
        state.stopped = False
        state.running = None
        self._count_period()

    def extend(self, picks: int) -> None:
        """Add to the budget of the run, or of the current period."""
        self.state.extra += picks
        self.state.stopped = False

    def begin(self) -> EpisodeStart:
        """Start an episode with what is left of the budget, or as much as a pool holds."""
        ledger = self.ledger
        self.state.running = EpisodeStart(
            number=self.state.episodes,
            budget=min(self.allowance, self.agent.pool_size),
            offered=ledger.position,
            observed=ledger.observed,
            tickets=len(ledger.tickets),
            answers=len(ledger.answers),
            kept=len(ledger.kept),
        )
        self.state.episodes += 1
        return self.state.running

    def episode(self, start: EpisodeStart, driver: Driver) -> Episode:
        """An episode at its first step. The same start always gives the same episode."""
        history = self.ledger.history(start.tickets, start.answers)
        agent = self.agent
        if history or self.may_lose_labels:
            agent = agent.after(history)
        if start.budget != agent.budget:
            agent = replace(agent, budget=start.budget)
        return Episode(
            agent=self.adapt(agent),
            start=start,
            history=history,
            rng=generator(episode_seed(self.seed, start.number), self.purpose),
            ledger=self.ledger,
            driver=driver,
            is_capped=self.period is not None,
        )

    def end(self, episode: Episode) -> None:
        """The running episode has ended by itself."""
        self.state.stopped = len(episode.kept) < episode.start.budget
        self.state.running = None

    def abandon(self) -> None:
        """Give up the running episode. Labels that it had not decided on count as its picks."""
        start = self.state.running
        if start is not None:
            kept = self.ledger.kept[start.kept :]
            undecided = range(max([start.tickets, *kept]) + 1, len(self.ledger.tickets) + 1)
            self.ledger.kept[start.kept :] = [*kept, *undecided][: start.budget]
            self.state.running = None

    def _count_period(self) -> None:
        """A period may have tickets already, after a restart or if the clock was set back."""
        self._counted = len(self.ledger.tickets)
        self._earlier = tickets_in_period(self.ledger, self.period, self.state.period)

    def _tickets_of_period(self) -> list[Ticket]:
        return self._earlier + self.ledger.tickets[self._counted :]


def period_of(time: float, period: float) -> int:
    """Periods begin at multiples of their length, so days of Unix time begin at midnight UTC."""
    return math.floor(time / period)


def tickets_in_period(ledger: Ledger, period: float | None, number: int | None) -> list[Ticket]:
    """The tickets that were issued in one of the periods of a length."""
    if period is None:
        return []
    return [
        ticket
        for ticket in ledger.tickets
        if ticket.time is not None and period_of(ticket.time, period) == number
    ]


def require_period(agent: Agent, period: float) -> None:
    """A period's budget counts every label that is bought, kept or not."""
    require_amount("period", period, positive=True)
    cost = agent.cost()
    if cost is not None and cost.selected > agent.budget * (1 + 1e-9):
        raise InputError(
            f"{agent.name} buys about {cost.selected:,.0f} labels to keep {agent.budget:,}, and so"
            " cannot keep to a period's budget. Use swap"
        )
