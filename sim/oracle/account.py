"""What one agent's selections cost it at its oracles, in money and in time."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from poolstream.sim.oracle.actor import Desk, Submission


class Statement(NamedTuple):
    """A closed account. `Run` explains the fields."""

    money: float
    queue_times: list[float]
    response_times: list[float]


class Account:
    """It is open for the length of an agent's run, and collects the agent's `submissions`."""

    def __init__(self, agent: str, desks: Sequence[Desk], now: float):
        self.submissions: list[Submission] = []
        self._agent = agent
        self._desks = list(dict.fromkeys(desks))  # A selection may pass one oracle twice.
        for desk in self._desks:
            desk.payroll.join(agent, now)

    def close(self, now: float) -> Statement:
        """Add up the prices and the agent's share of the wages, and end the selections' waits."""
        jobs = self.submissions
        self.submissions = []  # They refer to the agent, which would keep a finished run in memory.
        amounts = [job.paid + job.owed for job in jobs]
        for desk in self._desks:
            amounts += desk.payroll.leave(self._agent, now)
        for job in jobs:
            job.stop_waiting(now)
        return Statement(
            money=math.fsum(amounts),
            queue_times=[job.waited for job in jobs],
            response_times=[job.response_time for job in jobs],
        )
