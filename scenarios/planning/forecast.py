"""How long an agent will take, from the theory alone: no data is read and no model fitted."""

import numpy as np

from poolstream.agents.agent import Agent, Round
from poolstream.agents.elements import Array
from poolstream.agents.theory import AFRESH
from poolstream.sim.oracle.staff import Oracle, Team
from poolstream.sim.times import Times

_SAMPLES = 1000


class Queue:
    """An oracle's queue in many runs at once. `teams` and `patience` stand in for its own."""

    def __init__(
        self, oracle: Oracle, teams: list[Team] | None = None, patience: Times | None = None
    ):
        self._oracle = oracle
        self._teams = teams or oracle.teams
        self._patience = patience or oracle.patience

    def open(self, most: int) -> None:
        """Start new runs, which have at most so many selections."""
        # Each team, and when each of its people is next free in each run.
        self._free = [(team, np.zeros((_SAMPLES, min(team.size, most)))) for team in self._teams]

    def answer(self, now: Array, rng: np.random.Generator) -> Array:
        """Return when selections that are made at these times are done with."""
        starts = [
            team.shifts.next_on_duty(np.maximum(now, free.min(axis=1))) for team, free in self._free
        ]
        done = now + np.inf
        if self._patience:
            done = now + self._patience.draw_many(rng, _SAMPLES)
        if not callable(self._oracle.decline):
            done[rng.random(_SAMPLES) < self._oracle.decline] = -np.inf
        is_served = np.min(starts, axis=0) <= done
        soonest = np.argmin(starts, axis=0)
        for number, (team, free) in enumerate(self._free):
            own = np.flatnonzero(is_served & (soonest == number))
            done[own] = starts[number][own] + team.times.draw_many(rng, len(own))
            free[own, free[own].argmin(axis=1)] = done[own]
        return np.asarray(np.clip(done, now, now + (self._oracle.expiry or np.inf)))


def durations(agent: Agent, rate: float, queue: Queue, held: float = 0) -> Array:
    """Draw a sample of run times, if the hold spans `held` elements.

    Where the theory is rough it errs on the fast side. So it counts only the first oracle.
    """
    rng = np.random.default_rng(0)
    size = agent.pool_size
    cost = agent.cost()
    rounds = agent.rounds()
    if cost and not agent.waits_for_labels:
        rounds = [Round(picks=round(cost.selected), labels=0)]
    first = agent.reference_size  # The elements before any pick.
    each = 0.0 if held else 1.0  # Those for each pick, if the law of its wait is not known.
    if agent.has_wait_law:
        first += size
    elif cost and cost.kind != "at most" and agent.exact:
        each = (cost.observed - first) / sum(picks for picks, _ in rounds)
    after_wait = size if held >= AFRESH * size else held
    ready = np.full(_SAMPLES, first / rate)
    answered = [np.zeros(_SAMPLES)]  # When the first so many labels are all back.
    queue.open(size)
    for picks, labels in rounds:
        now = np.maximum(ready, answered[labels])
        # What beats the pool's (b+1)-th best has a Beta(b+1, m-b) share of the stream.
        share = rng.beta(picks + 1, max(size - picks, 1e-9), _SAMPLES)
        has_waited = np.zeros(_SAMPLES, bool)
        for _ in range(picks):
            if agent.has_wait_law:
                is_gone = rng.random(_SAMPLES) >= held / size
                now += is_gone * rng.geometric(share) / rate
                has_waited |= is_gone
            else:
                now += each / rate
            answered.append(np.maximum(answered[-1], queue.answer(now, rng)))
        ready = now + has_waited * after_wait / rate
    return answered[-1]
