"""A run without end, as a chain of episodes. Both drivers make their episodes here.

Each episode has a new pool and a new budget, and starts from all the labels so far. Given those,
it is within P(unfinished) of the pool's law. Its regions and scorers end with it, so the work for a
pick does not grow with the run, and the next pool follows any drift.
"""

import math
from collections.abc import Sequence
from dataclasses import replace

from poolstream.agents.agent import Agent
from poolstream.agents.elements import Pair
from poolstream.agents.errors import InputError
from poolstream.agents.scoring.history import NO_LABEL, labelled
from poolstream.agents.seeds import generator

__all__ = [
    "NO_LABEL",
    "episode_agent",
    "episode_seed",
    "labelled",
    "period_of",
    "require_within_budget",
]


def period_of(time: float, period: float) -> int:
    """Periods begin at multiples of their length, so days of Unix time begin at midnight UTC."""
    return math.floor(time / period)


def episode_seed(seed: int, episode: int) -> int:
    """Episodes count from 0, and the first has the run's own seed."""
    return int(generator(seed, f"episode {episode}").integers(2**48)) if episode else seed


def episode_agent(agent: Agent, earlier: Sequence[Pair], budget: int | None = None) -> Agent:
    """The agent of one episode. It takes `NO_LABEL` as the response to any of its own picks.

    Args:
        agent: The run's agent as the user gave it, never that of another episode.
        earlier: The (x, y) of all earlier selections. y is `NO_LABEL` if it is lost or still out.
        budget: The episode's picks, if they are not the agent's.

    >>> from poolstream.agents import Pool, UtilityRule
    >>> from poolstream.sim import simulate
    >>> from poolstream.sim.demo import uniform
    >>> rule = UtilityRule(lambda history: print(history) or (lambda xs: xs))
    >>> agent = episode_agent(Pool(rule, 5, 1), [(0.9, "a"), (0.8, NO_LABEL)])
    >>> run = simulate(agent, uniform, seed=episode_seed(0, 1))
    [(0.9, 'a')]
    """
    return replace(agent.after(earlier), budget=agent.budget if budget is None else budget)


def require_within_budget(agent: Agent) -> None:
    """A period's budget counts every label that is bought, kept or not."""
    cost = agent.cost()
    if cost is not None and cost.selected > agent.budget * (1 + 1e-9):
        raise InputError(
            f"{agent.name} buys about {cost.selected:,.0f} labels to keep {agent.budget:,}, and so"
            " cannot keep to a period's budget. Use swap"
        )
