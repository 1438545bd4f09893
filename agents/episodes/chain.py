"""A run as a chain of episodes: how much may be spent, when one begins, and what it starts from.

A run without periods is usually one episode. With periods, each has an episode with a new pool and
a new budget, which starts from all the labels so far. Given those, it is within P(unfinished) of
the pool's law. Its regions and scorers end with it, so the work for a pick does not grow with the
run, and the next pool follows any drift.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from poolstream.agents.agent import Agent
from poolstream.agents.elements import Array
from poolstream.agents.episodes.episode import Driver, Episode, EpisodeStart
from poolstream.agents.episodes.model import Fitter, studies_unlabelled
from poolstream.agents.episodes.quality import PeriodSummary, Scorecard
from poolstream.agents.episodes.reference import SeenSample
from poolstream.agents.episodes.spot_checks import CheckedEpisode, SpotChecks
from poolstream.agents.errors import InputError, require_amount
from poolstream.agents.estimate import Interval
from poolstream.agents.ledger import Ledger, State, Ticket, period_of
from poolstream.agents.protocol import Notes
from poolstream.agents.rule import REFERENCE
from poolstream.agents.scoring.copies import Copies
from poolstream.agents.scoring.history import History
from poolstream.agents.seeds import Tags, draw_seed, episode_seed, generator

_LEAST_REFERENCE = 0.1
"""An episode observes no reference sample once earlier ones have seen this share of one."""


@dataclass
class ChainState:
    """Where a chain stands. A journal stores this.

    Attributes:
        episodes: The number of the next episode.
        running: The episode that is running, if one is.
        period: The number of the current period; see `period_of`.
        extra: The budget that was added to this period, or to a run without periods.
        stopped: Whether the rule wants no more of that budget.
        first_period: The number of the run's first period.
        reference: A sample of what the episodes before the running one saw.
    """

    episodes: int = 0
    running: EpisodeStart | None = None
    period: int | None = None
    extra: int = 0
    stopped: bool = False
    first_period: int | None = None
    reference: Array | None = None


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
        spot_checks: How it measures its model.
        most_periods: How many periods a simulation runs.
    """

    agent: Agent
    ledger: Ledger
    seed: int
    period: float | None
    state: ChainState
    adapt: Callable[[Agent], Agent]
    may_lose_labels: bool = True
    purpose: str = "agent"
    spot_checks: SpotChecks = field(default_factory=SpotChecks)
    most_periods: int | None = None

    def __post_init__(self) -> None:
        self._fitted: tuple[object, Any] = (None, None)
        self._seen: SeenSample | None = None
        self._last_history = (0, History())
        times = (ticket.time for ticket in self.ledger.tickets if ticket.time is not None)
        self._latest_time = max(times, default=-math.inf)
        self._count_period()

    @cached_property
    def scorecard(self) -> Scorecard:
        """What the spot checks say."""
        return Scorecard(self.ledger, self.agent.rule.label_limits(), self.spot_checks.estimator)

    def periods(self) -> list[PeriodSummary]:
        """The picks, labels and quality of each period so far."""
        state = self.state
        if self.period is None or state.period is None or state.first_period is None:
            return []
        numbers = range(state.first_period, state.period + 1)[: self.most_periods]
        return self.scorecard.periods(self.period, numbers)

    def is_precise(self) -> bool:
        """Whether the spot checks have reached the precision at which the picks end."""
        if self.spot_checks.precision is None:
            return False
        quality = self.scorecard.quality
        return Interval(quality.lower, quality.upper).precision <= self.spot_checks.precision

    @property
    def budget(self) -> int:
        """That of the period or of the run."""
        return self.agent.budget + self.state.extra

    @property
    def allowance(self) -> int:
        """The picks that are left, of the period or of the run."""
        spent = self.ledger.kept if self.period is None else self._tickets_of_period()
        return self.budget - len(spent)

    @property
    def wants_more(self) -> bool:
        """Whether there is budget that an episode would spend."""
        has_begun = self.period is None or self.state.period is not None
        return has_begun and not self.state.stopped and self.allowance > 0 and not self.is_precise()

    def owed(self) -> list[int]:
        """The open tickets that the next episode waits for. Those of earlier periods are not."""
        if self.period is None:
            return sorted(self.ledger.unanswered(self.ledger.kept))
        if self.agent.meets_horizon:  # Waiting could cost it the rest of its budget.
            return []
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
        if state.first_period is None:
            state.first_period = period
        state.period = period
        state.stopped = False
        self._drop_running()
        self._count_period()

    def extend(self, picks: int) -> None:
        """Add to the budget of the run, or of the current period."""
        self.state.extra += picks
        self.state.stopped = False

    def begin(self) -> EpisodeStart:
        """Start an episode with what is left of the budget, or as much as a pool holds."""
        ledger = self.ledger
        budget = min(self.allowance, self.agent.pool_size)
        self.state.running = EpisodeStart(
            number=self.state.episodes,
            budget=budget,
            offered=ledger.position,
            observed=ledger.observed,
            tickets=len(ledger.tickets),
            answers=len(ledger.answers),
            kept=len(ledger.kept),
            checks=min(self._checks_due(), budget),
            left_out=self.scorecard.left_out if ledger.tickets else 0,
        )
        self.state.episodes += 1
        return self.state.running

    def episode(self, start: EpisodeStart, driver: Driver, ledger: Ledger | None = None) -> Episode:
        """An episode at its first step. The same start always gives the same episode.

        A replay gives it a `ledger` of its own, which is wound back to that start.
        """
        history = self._history(start)
        agent = self._with_reference(self.agent)
        if history or self.may_lose_labels:
            agent = agent.after(history)
        picks = max(start.budget - start.checks, 1)
        if picks != agent.budget:
            agent = replace(agent, budget=picks)
        is_checked = bool(start.checks or self.spot_checks.share)
        self._seen = self._new_sample(is_checked=is_checked)
        seed = episode_seed(self.seed, start.number)
        episode = (CheckedEpisode if is_checked else Episode)(
            agent=self.adapt(agent),
            start=start,
            history=history,
            rng=generator(seed, self.purpose),
            ledger=ledger or self.ledger,
            driver=driver,
            is_capped=self.period is not None,
            seen=self._seen,
        )
        if isinstance(episode, CheckedEpisode):
            episode.is_precise = self.is_precise
            episode.predict = self._predict
            episode.coins = Tags(draw_seed(generator(seed, f"{self.purpose}'s spot checks")))
        return episode

    def end(self, episode: Episode) -> None:
        """The running episode has ended, by itself or as the checks are precise."""
        self.state.stopped = len(episode.kept) < episode.start.budget and not self.is_precise()
        self._drop_running()

    def abandon(self) -> None:
        """Give up the running episode. Labels that it had not decided on count as its picks."""
        start = self.state.running
        if start is not None:
            kept = self.ledger.kept[start.kept :]
            undecided = range(max([start.tickets, *kept]) + 1, len(self.ledger.tickets) + 1)
            self.ledger.kept[start.kept :] = [*kept, *undecided][: start.budget]
            self._drop_running()

    def _drop_running(self) -> None:
        self.state.running = None
        if self._seen is not None:
            self.state.reference = self._seen.renew(self.state.reference)

    def _history(self, start: EpisodeStart) -> History:
        """Its set of elements is built on the last episode's, since a run may have thousands."""
        history = History(self.ledger.history(start.tickets, start.answers)[start.left_out :])
        left_out, last = self._last_history
        if last and left_out == start.left_out:
            history.bought = last.bought.copy()
            for x, _ in history[len(last) :]:
                history.bought.add(x)
        else:
            history.bought = Copies(x for x, _ in [*self.agent.rule.known, *history])
        self._last_history = (start.left_out, history)
        return history

    def _new_sample(self, *, is_checked: bool) -> SeenSample | None:
        """What an episode sees serves later periods' rules, and the model that checks judge."""
        size = self.agent.reference_size
        if is_checked and studies_unlabelled(self.agent.rule):
            return SeenSample(size or REFERENCE)
        if size and self.period is not None:
            return SeenSample(size)
        return None

    def _with_reference(self, agent: Agent) -> Agent:
        reference = self.state.reference
        if reference is None or not 0 < _LEAST_REFERENCE * agent.reference_size <= len(reference):
            return agent
        return replace(agent, rule=agent.utility().with_reference(reference), reference=0)

    def _checks_due(self) -> int:
        if not self.spot_checks.share:
            return 0
        made = self.ledger.tickets if self.period is None else self._tickets_of_period()
        wanted = self.spot_checks.count(self.budget, self.state.period)
        return max(wanted - sum(ticket.check is not None for ticket in made), 0)

    @cached_property
    def _fitter(self) -> Fitter:
        return Fitter(self.agent.rule, self.seed)

    def _predict(self, x: Any) -> Any:
        """What the model of the labels that are back says of an element."""
        position = self.ledger.position if studies_unlabelled(self.agent.rule) else 0
        stage = (len(self.ledger.answers), position)
        fitted_at, model = self._fitted
        if fitted_at != stage:
            unlabelled: Any = self.state.reference
            if unlabelled is None:
                unlabelled = () if self._seen is None else self._seen.elements().xs
            model = self._fitter.fit(self.scorecard.current_labels, unlabelled)
            self._fitted = (stage, model)
        return self._fitter.predict(model, x)

    def _count_period(self) -> None:
        """A period may have tickets already, after a restart or if the clock was set back."""
        self._counted = len(self.ledger.tickets)
        self._earlier: list[Ticket] = []
        number = self.state.period
        if self.period is not None and number is not None:
            if number * self.period <= self._latest_time:
                self._earlier = tickets_in_period(self.ledger, self.period, number)
            self._latest_time = max(self._latest_time, number * self.period)

    def _tickets_of_period(self) -> list[Ticket]:
        return self._earlier + self.ledger.tickets[self._counted :]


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
