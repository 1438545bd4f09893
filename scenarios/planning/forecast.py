"""How long an agent will take, from the theory alone: no data is read and no model fitted."""

import math
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from poolstream.agents.agent import Agent, Round
from poolstream.agents.elements import Array
from poolstream.agents.theory import AFRESH, swap_chances
from poolstream.sim.oracle.queue import Queue

_SAMPLES = 1000

HOPEFUL = 0.8
"""An agent whose elements are known only roughly is taken to need this share of them."""

SURE = 0.99
"""The share of runs that `largest_pool` wants finished."""

_SAMPLES_FOR_A_TAIL = 10_000


def durations(
    agent: Agent,
    rate: float,
    queue: Queue,
    held: float = 0,
    *,
    runs: int = _SAMPLES,
    is_poisson: bool = False,
    starts: Sequence[float] = (0,),
    limit: float = math.inf,
) -> Array:
    """Draw a sample of run times, if the hold spans `held` elements.

    Where the theory is rough it errs on the fast side. So it counts only the first oracle, and
    unless arrivals are a Poisson process takes them to be regular. The runs take turns at the
    `starts`, the times on the staff's clock at which they begin. They are cut short once all are
    past the `limit`.
    """
    rng = np.random.default_rng(0)

    def seconds_for(elements: float | Array) -> Array:
        counts = np.broadcast_to(elements, runs)
        return (rng.gamma(counts) if is_poisson else counts) / rate

    size = agent.pool_size
    cost = agent.cost()
    rounds = list(agent.rounds())
    if cost and not agent.waits_for_labels:
        rounds = [Round(picks=round(cost.selected), labels=0)]
    first = agent.reference_size  # The elements before any pick.
    each = 0.0 if held else 1.0  # Those for each pick, if the law of its wait is not known.
    if agent.has_wait_law:
        first += size
    elif cost and cost.kind != "at most" and agent.exact:
        each = (cost.observed - first) / sum(picks for picks, _ in rounds)
    elif cost and cost.kind == "about" and not held:
        each = max(HOPEFUL * (cost.observed - first) / agent.budget, 1)
    chances = swap_chances(size, agent.budget, rng, runs, batch=rounds[0].picks)
    ready = seconds_for(first)
    last_wait = np.full(runs, -np.inf)  # What came before its end counts as gone.
    answered = [np.zeros(runs)]  # When the first so many labels are all back.
    clock = np.resize(starts, runs)
    queue.open(size, runs, resources={})
    for picks, labels in rounds:
        if answered[-1].min() > limit:
            break
        now = np.maximum(ready, answered[labels])
        share_held = np.minimum(held, (now - last_wait) * rate) / size
        chance = next(chances) if agent.has_wait_law else None
        has_waited = np.zeros(runs, bool)
        for _ in range(picks):
            if chance is None:
                now += seconds_for(each)
            else:
                is_gone = rng.random(runs) >= share_held
                now += seconds_for(is_gone * rng.geometric(chance))
                has_waited |= is_gone
            answered.append(np.maximum(answered[-1], queue.answer(clock + now, rng) - clock))
        last_wait[has_waited] = now[has_waited]
        ready = now + has_waited * _renewal(size, picks, held) / rate
    return answered[-1]


def largest_pool(
    agent: Agent,
    rate: float,
    queue: Queue,
    held: float,
    deadline: float,
    starts: Sequence[float] = (0,),
) -> int | None:
    """Return the largest pool with which 99% of runs finish by the deadline, or None if none does.

    Arrivals are Poisson, and the agent has a law for its waits. The answer is rounded down to two
    significant digits, which is as much as the sample behind it can tell.
    """

    def is_late(size: int) -> bool:
        resized = replace(agent, pool_size=size)
        times = durations(
            resized,
            rate,
            queue,
            held,
            runs=_SAMPLES_FOR_A_TAIL,
            is_poisson=True,
            starts=starts,
            limit=deadline,
        )
        return bool(np.mean(times <= deadline) < SURE)

    rounded = {digits * 10**power for power in range(12) for digits in range(1, 100)}
    sizes = sorted(size for size in rounded if agent.budget <= size <= rate * deadline)
    fitting = bisect_left(sizes, True, key=is_late)
    return sizes[fitting - 1] if fitting else None


def _renewal(size: int, picks: int, held: float) -> float:
    """The new elements that swap needs for its pool after a round in which it has waited."""
    if held >= AFRESH * size:
        return size
    return held if picks > 1 else 0
