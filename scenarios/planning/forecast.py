"""How long an agent will take, from the theory alone: no data is read and no model fitted."""

import numpy as np

from poolstream.agents import Agent, First, NoWait, Swap, Utility, theory
from poolstream.agents.agent import Round
from poolstream.agents.elements import Array
from poolstream.sim.oracle.staff import Oracle, Team
from poolstream.sim.times import Times

_SAMPLES = 1000


def durations(agent: Agent, rate: float, queue: "Queue", held: float = 0) -> Array:
    """A sample of run times, if the hold spans `held` elements.

    Where the theory is rough it errs on the fast side. So it counts only the first oracle.
    """
    rng, rounds, m = np.random.default_rng(0), agent.rounds(), agent.pool_size
    if isinstance(agent, First | NoWait):
        rounds = [Round(round(agent.cost().selected), 0)]
    has_wait_law = isinstance(agent, Swap) and isinstance(agent.rule, Utility)
    has_wait_law = has_wait_law and getattr(agent, "patience", None) is None
    first, each = _steady_elements(agent, sum(picks for picks, _ in rounds), held)
    if has_wait_law:
        first = agent.reference_size + m
    ready, answered = np.full(_SAMPLES, first / rate), [np.zeros(_SAMPLES)]
    queue.open(m)
    for picks, labels in rounds:
        now = np.maximum(ready, answered[labels])  # When the first so many labels are all back.
        # What beats the pool's (b+1)-th best has a Beta(b+1, m-b) share of the stream.
        share = rng.beta(picks + 1, max(m - picks, 1e-9), _SAMPLES)
        has_waited = np.zeros(_SAMPLES, bool)
        for _ in range(picks):
            if has_wait_law:
                is_gone = rng.random(_SAMPLES) >= held / m
                now, has_waited = now + is_gone * rng.geometric(share) / rate, has_waited | is_gone
            else:
                now = now + each / rate
            answered.append(np.maximum(answered[-1], queue.answer(now, rng)))
        ready = now + has_waited * (m if held >= theory.AFRESH * m else held) / rate
    return np.asarray(answered[-1])


class Queue:
    """An oracle's queue in many runs at once. `teams` and `patience` stand in for its own."""

    def __init__(
        self, oracle: Oracle, teams: list[Team] | None = None, patience: Times | None = None
    ):
        self._oracle, self._teams = oracle, teams or oracle.teams
        self._patience = patience or oracle.patience

    def open(self, most: int) -> None:
        """Start new runs, which have at most so many selections."""
        self._free = [np.zeros((_SAMPLES, min(team.size, most))) for team in self._teams]

    def answer(self, now: Array, rng: np.random.Generator) -> Array:
        """When selections that are made at these times are done with."""
        oracle, every = self._oracle, np.arange(_SAMPLES)
        starts = [
            team.shifts.next_on_duty(np.maximum(now, free.min(axis=1)))
            for team, free in zip(self._teams, self._free, strict=True)
        ]
        done = now + (np.inf if self._patience is None else self._patience.draw_many(rng, _SAMPLES))
        if not callable(oracle.decline):
            done[rng.random(_SAMPLES) < oracle.decline] = -np.inf
        is_served, chosen = np.min(starts, axis=0) <= done, np.argmin(starts, axis=0)
        for number, (team, free) in enumerate(zip(self._teams, self._free, strict=True)):
            own = every[is_served & (chosen == number)]
            done[own] = starts[number][own] + team.times.draw_many(rng, len(own))
            free[own, free[own].argmin(axis=1)] = done[own]
        return np.asarray(np.clip(done, now, now + (oracle.expiry or np.inf)))


def _steady_elements(agent: Agent, picks: int, held: float) -> tuple[float, float]:
    """The elements before the first pick and for each, of an agent whose waits have no law."""
    cost, first = agent.cost(), agent.reference_size
    if cost is not None and cost.kind != "at most" and agent.exact:
        return first, (cost.observed - first) / picks
    return first, 0 if held else 1
